"""The fields of TVM's objects as plain Python values."""

from collections.abc import Mapping, Sequence
from typing import Any

from opscope.ir import Dim, Span
from opscope.ir.limits import check_nesting

_INFIX = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/", "FloorDiv": "//", "Mod": "%", "FloorMod": "%"}
_SUMS = ("Add", "Sub")
_LITERALS = ("IntImm", "FloatImm", "StringImm")


def class_of(item: Any) -> str:
    return type(item).__name__


def is_a(item: Any, class_name: str) -> bool:
    return any(cls.__name__ == class_name and cls.__module__.startswith("tvm") for cls in type(item).__mro__)


def identity(item: Any) -> int:
    """What `same_as` compares. Each access to a field makes a new Python wrapper, so `id` will not do."""
    handle: int = item.__chandle__()
    return handle


def span_of(*items: Any) -> Span | None:
    """The first span that any of `items` has. A fused one stands for its first part."""
    for item in items:
        span = item.span
        while class_of(span) == "SequentialSpan":
            span = next(iter(span.spans), None)
        if span is not None and span.source_name is not None:
            return Span(str(span.source_name.name), span.line or None, span.column or None)
    return None


def dimension(expression: Any) -> Dim:
    return int(expression.value) if class_of(expression) == "IntImm" else formula(expression)


def formula(expression: Any, depth: int = 0) -> str:
    """A scalar expression as people write it: `n * 2 + 1`, where TVM prints `n * T.int64(2) + T.int64(1)`."""
    check_nesting(depth, "the terms of a dimension")
    kind = class_of(expression)
    if kind in _LITERALS:
        return str(expression.value)
    if kind.endswith("Var"):
        return str(expression.name)
    if kind == "Cast":
        return formula(expression.value, depth + 1)
    if kind not in _INFIX and kind not in ("Min", "Max"):
        return _script(expression)
    left, right = formula(expression.a, depth + 1), formula(expression.b, depth + 1)
    if kind not in _INFIX:
        return f"{kind.lower()}({left}, {right})"
    if kind not in _SUMS and _operator(expression.a) in _SUMS:
        left = f"({left})"
    if _operator(expression.b) in (_SUMS if kind in _SUMS else _INFIX):
        right = f"({right})"
    return f"{left} {_INFIX[kind]} {right}"


def _operator(expression: Any) -> str:
    while class_of(expression) == "Cast":
        expression = expression.value
    return class_of(expression)


def plain_attrs(attrs: Any) -> dict[str, Any]:
    """A DictAttrs, or an operator's attribute object."""
    if attrs is None:
        return {}
    if hasattr(attrs, "items"):
        # Sorted, as a Map's order is that of its hash table.
        return dict(sorted((str(key), plain(value)) for key, value in attrs.items()))
    return {name: plain(getattr(attrs, name)) for name in _field_names(attrs)}


def plain(value: Any) -> Any:
    if value is None or isinstance(value, bool | int | float | bytes):
        return value
    if isinstance(value, str):
        return "".join(value)  # A dtype is a subclass of str, and str() would keep it so.
    kind = class_of(value)
    if kind == "IntImm" and str(value.ty.dtype) == "bool":
        return bool(value.value)
    if kind in _LITERALS:
        return plain(value.value)
    if kind == "Tensor":
        return f"Tensor({tuple(value.shape)}, {value.dtype})"
    if kind == "GlobalVar":
        return f"@{value.name_hint}"
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if isinstance(value, Sequence):
        return [plain(item) for item in value]
    if is_a(value, "Attrs") or is_a(value, "GlobalInfo"):
        return plain_attrs(value)
    return formula(value) if is_a(value, "Expr") else _script(value)


def _field_names(item: Any) -> list[str]:
    names: list[str] = []
    info = type(item).__tvm_ffi_type_info__
    while info is not None:
        names[:0] = (field.name for field in info.fields)
        info = info.parent_type_info
    return names


def _script(item: Any) -> str:
    """TVM's own spelling, less the comments in which it lists imports."""
    return "\n".join(line for line in str(item).splitlines() if line and not line.startswith("#"))
