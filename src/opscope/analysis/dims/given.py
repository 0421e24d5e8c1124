"""What `dims` may say: a size for a symbol or for `"?"`, and a whole shape for an input."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from opscope.formats import format_of
from opscope.ir import Model, Node, OpscopeError, Shape, Value
from opscope.ir.errors import UnknownNameError, WrongTypeError, printable, quoted, suggestion
from opscope.ir.expressions import evaluated, names_in, substituted
from opscope.operators.sizes import UNNAMED, tensors_of

MOST_NAMES_LISTED = 12
_LONGEST_LEGEND = 48

Dims = Mapping[str, int | Sequence[int]]
CheckedDims = dict[str, int | tuple[int, ...]]


def symbolic_dims(values: Iterable[Value]) -> list[str]:
    shapes = dict.fromkeys(tuple(part.shape or ()) for value in values for part in tensors_of(value))
    return list(
        dict.fromkeys(dim or UNNAMED for shape in shapes for dim in shape if not isinstance(dim, int))
    )


def symbols_of(nodes: list[Node]) -> list[str]:
    dims = symbolic_dims(value for node in nodes for value in node.outputs)
    return list(dict.fromkeys(name for dim in dims for name in names_in(dim)))


def listed(names: list[str]) -> str:
    more = len(names) - MOST_NAMES_LISTED
    return ", ".join(map(quoted, names[:MOST_NAMES_LISTED])) + (f" and {more:,} more" if more > 0 else "")


def dims_text(dims: Dims) -> str:
    """Like `batch=1, x=1×3×48×160`."""
    sizes = (size if isinstance(size, int) else "×".join(map(str, size)) or "()" for size in dims.values())
    return ", ".join(f"{printable(name)}={size}" for name, size in zip(dims, sizes, strict=True))


def brief_dims_text(model: Model, dims: Dims) -> str:
    """For a legend. Where the symbols' names are long, the inputs' whole shapes say the same in less."""
    text = dims_text(dims)
    if len(text) <= _LONGEST_LEGEND:
        return text
    sized = zip(model.main.inputs, input_shapes(model, checked_dims(model, dims)), strict=True)
    shapes = {
        value.producer.id: [size for size in shape if isinstance(size, int)]
        for value, shape in sized
        if shape is not None and shape != value.shape
    }
    return min(text, dims_text(shapes) or text, key=len)


def inputs_by_name(model: Model) -> dict[str, Value]:
    """An input goes by its node's id, its node's name or its value's name."""
    inputs = model.main.inputs
    return {
        **{value.name: value for value in inputs if value.name},
        **{value.producer.name: value for value in inputs if value.producer.name},
        **{value.producer.id: value for value in inputs},
    }


def checked_dims(model: Model, dims: Dims | None) -> CheckedDims:
    if dims is None:
        return {}
    if not isinstance(dims, Mapping):
        raise WrongTypeError(f'dims must be a mapping such as {{"seq": 128}}, not {type(dims).__name__}')
    inputs = inputs_by_name(model)
    of_inputs = {UNNAMED, *symbolic_dims(model.main.inputs)}
    checked: CheckedDims = {}
    for name, size in dims.items():
        if name not in of_inputs and name not in inputs:
            _check_symbol(model, name)
        if name in inputs and (name not in of_inputs or _is_shape(size)):
            checked[name] = _checked_shape(name, inputs[name], size)
        else:
            checked[name] = _checked_size(name, size)
    symbol_sizes(model, checked)
    return checked


def _is_shape(size: Any) -> bool:
    return isinstance(size, tuple | list) or getattr(size, "ndim", 0) == 1


def _check_symbol(model: Model, name: str) -> None:
    symbols = symbols_of(model.nodes())
    if name in symbols or name in format_of(model).replaced_symbols(model):
        return
    inputs = [value.producer.id for value in model.main.inputs]
    known = f"Its symbols are {listed(symbols)}." if symbols else "It has no symbolic dimensions."
    if symbols and inputs:
        known += f" An input's name takes its whole shape: {listed(inputs)}."
    is_cut_short = max(len(symbols), len(inputs)) > MOST_NAMES_LISTED
    hint = suggestion(str(name), [*symbols, *inputs]) if is_cut_short else ""
    raise UnknownNameError(f"{quoted(model.name)} has no dimension {quoted(str(name))}. {known}{hint}")


def _checked_size(name: str, size: Any) -> int:
    if isinstance(size, bool) or not isinstance(size, Integral) or not 0 <= int(size) < 2**63:
        raise OpscopeError(
            f"the size of {quoted(name)} must be a whole number, 0 or more: {printable(repr(size))}"
        )
    return int(size)


def _checked_shape(name: str, value: Value, sizes: Any) -> tuple[int, ...]:
    described = f"the input {quoted(name)}" + (f" is {printable(value.type)}" if value.type else "")
    if not _is_shape(sizes) and len(value.shape or ()) == 1:
        sizes = [sizes]
    if not _is_shape(sizes):
        raise OpscopeError(f"{described}: give its whole shape, not {printable(repr(sizes))}")
    shape = tuple(_checked_size(name, size) for size in sizes)
    if value.shape is None and value._type and not value.dtype:
        raise OpscopeError(f"{described}, which is no tensor and takes no shape")
    declared = shape if value.shape is None else value.shape
    if len(declared) != len(shape) or any(
        isinstance(dim, int) and dim != size for dim, size in zip(declared, shape, strict=True)
    ):
        raise OpscopeError(f"{described}, so it cannot have the shape {printable(repr(shape))}")
    return shape


def symbol_sizes(model: Model, dims: CheckedDims) -> dict[str, int]:
    """The size of each symbol that `dims` names, or that an input's whole shape settles."""
    inputs = inputs_by_name(model)
    sizes = {name: size for name, size in dims.items() if isinstance(size, int)}
    stated = [
        (name, dim, size)
        for name, shape in dims.items()
        if isinstance(shape, tuple)
        for dim, size in zip(inputs[name].shape or (), shape, strict=False)
        if isinstance(dim, str)
    ]
    # Plain names go first, so that an expression of them is checked and not taken on trust.
    for name, dim, size in sorted(stated, key=lambda entry: names_in(entry[1]) != (entry[1],)):
        other = evaluated(dim, sizes)
        if (other := sizes.setdefault(dim, size) if other is None else other) != size:
            raise OpscopeError(
                f"the shape of {quoted(name)} makes {quoted(dim)} {size}, and elsewhere in dims it is {other}"
            )
    return sizes


def input_shapes(model: Model, dims: CheckedDims) -> list[Shape | None]:
    """The shape of each input of the main function, as far as `dims` tells it."""
    inputs, sizes = inputs_by_name(model), symbol_sizes(model, dims)
    whole = {inputs[name]: shape for name, shape in dims.items() if isinstance(shape, tuple)}
    return [whole.get(value, input_shape(value.shape, sizes)) for value in model.main.inputs]


def input_shape(shape: Shape | None, sizes: Mapping[str, int]) -> Shape | None:
    if shape is None:
        return None
    return tuple(sizes.get(UNNAMED) if dim is None else substituted(dim, sizes) for dim in shape)
