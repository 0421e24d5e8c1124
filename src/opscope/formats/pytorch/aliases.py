"""Which operands an operator writes to, and whether its result is a view of its first operand.

ATen's schemas and the traced tensors tell exactly. A graph from `symbolic_trace` has neither, so there
PyTorch's naming rules decide.
"""

import operator
from typing import Any

import torch
from torch import fx

from opscope.formats.pytorch.arguments import aten_overloads, named_arguments, nodes_in, schema_of
from opscope.formats.pytorch.marks import MODULE, PLACE, Seen

_ASSIGNING = {
    "setitem",
    "iadd",
    "isub",
    "imul",
    "itruediv",
    "ifloordiv",
    "imod",
    "ipow",
    "iand",
    "ior",
    "ixor",
}
_ONLY_NAMED_SO = {"and_", "or_", "not_", "is_"}
_CHANGE_NO_DATA = {"detach_", "requires_grad_", "squeeze_", "unsqueeze_", "t_", "transpose_", "as_strided_"}
# These give a view where they can, and else a copy.
_RESHAPES = {"reshape", "reshape_as", "flatten", "ravel"}
_CONVERSIONS = {"to", "contiguous", "type_as"}
# Outside training these return their operand, though tracing records a copy.
_DROPOUTS = {"dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"}


def base_name(node: fx.Node) -> str:
    """`add_` for `aten.add_.Tensor`, `Tensor.add_` and the like; empty for what is not a call."""
    if node.op == "call_method":
        return str(node.target)
    return getattr(node.target, "__name__", "").partition(".")[0] if node.op == "call_function" else ""


def rebinds(node: fx.Node) -> bool:
    """Whether it changes its operand's shape or flags in place, and none of the data."""
    return base_name(node) in _CHANGE_NO_DATA


def written_operands(node: fx.Node) -> list[fx.Node]:
    if (schema := schema_of(node)) is not None:
        if not schema.is_mutable:
            return []
        given = named_arguments(node)
        written = [a.name for a in schema.arguments if a.alias_info is not None and a.alias_info.is_write]
        return nodes_in([given.get(name) for name in written])
    if node.kwargs.get("out") is not None:
        return nodes_in(node.kwargs["out"])
    name = base_name(node)
    in_place = (
        name in _ASSIGNING
        or (name.endswith("_") and not name.endswith("__") and name not in _ONLY_NAMED_SO)
        or node.kwargs.get("inplace") is True
        or getattr(node.meta.get(MODULE), "inplace", False) is True
    )
    return nodes_in(node.args[:1]) if in_place else []


def returns_written_operand(node: fx.Node) -> bool:
    if (schema := schema_of(node)) is not None:
        return len(schema.returns) == 1 and schema.returns[0].alias_info is not None
    given = node.kwargs.get("out") or node.args[0]
    return isinstance(given, fx.Node) and node.target is not operator.setitem


def are_storages_known(nodes: list[fx.Node]) -> bool:
    """False for a program that was saved and loaded: its traced tensors keep only their strides."""
    return any(
        PLACE in node.meta or _shares_storage(node) for node in nodes if node.target is not operator.getitem
    )


def _shares_storage(node: fx.Node) -> bool:
    """Whether the traced result lies in the first operand's memory."""
    if not node.args or not isinstance(node.args[0], fx.Node):
        return False
    result, source = _first_tensor(node), _first_tensor(node.args[0])
    if result is None or source is None:
        return False
    if isinstance(result, Seen):
        return bool(result.memory == source.memory)
    return bool(result.untyped_storage()._cdata == source.untyped_storage()._cdata)


def is_view(node: fx.Node, storages_known: bool) -> bool:
    if not node.args or not isinstance(node.args[0], fx.Node):
        return False
    name = base_name(node)
    result, source = _first_tensor(node), _first_tensor(node.args[0])
    if result is None or source is None:
        return "val" not in node.meta and _is_view_by_name(node, name)
    if name in _DROPOUTS:
        given = named_arguments(node)
        return given.get("train") is False or given.get("p") == 0
    if storages_known:
        return _shares_storage(node)
    if name in _RESHAPES:
        return _is_contiguous(source) or not _is_contiguous(result)
    if name in _CONVERSIONS:
        return same_layout(node, node.args[0]) and not named_arguments(node).get("copy")
    return node.target is operator.getitem or rebinds(node) or bool(getattr(node.target, "is_view", False))


def same_layout(first: fx.Node, second: fx.Node) -> bool:
    if isinstance(seen := first.meta.get("val"), Seen):
        return bool(seen == second.meta.get("val"))
    layouts = [
        (val.dtype, val.device, val.is_conj(), str(val.shape), str(val.stride()), str(val.storage_offset()))
        for val in (first.meta.get("val"), second.meta.get("val"))
        if isinstance(val, torch.Tensor)
    ]
    return len(layouts) == 2 and layouts[0] == layouts[1]


def _is_view_by_name(node: fx.Node, name: str) -> bool:
    if node.target is operator.getitem:
        index = node.args[1]
        parts = index if isinstance(index, tuple) else (index,)
        return not any(isinstance(part, fx.Node | list) for part in parts)
    if node.target is getattr:
        return node.args[1] in ("T", "mT", "data")
    return rebinds(node) or (name not in _CONVERSIONS and any(each.is_view for each in aten_overloads(name)))


def _first_tensor(node: fx.Node) -> Any:
    val = node.meta.get("val")
    if isinstance(val, tuple | list) and val:
        val = val[0]
    return (
        val
        if isinstance(val, Seen) or (isinstance(val, torch.Tensor) and torch._C._has_storage(val))
        else None
    )


def _is_contiguous(tensor: Any) -> bool:
    """Unlike `Tensor.is_contiguous`, this adds no guard to the user's program."""
    # Slow to import, and a real run never comes here.
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    expected = 1
    for size, stride in reversed(list(zip(tensor.shape, tensor.stride(), strict=True))):
        if not statically_known_true(size == 1) and not statically_known_true(stride == expected):
            return False
        expected *= size
    return True
