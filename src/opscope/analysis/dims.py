"""A model's symbolic dimensions, and the sizes that a user gives them."""

from collections.abc import Mapping
from numbers import Integral

from opscope.ir import Model, Node, OpscopeError
from opscope.ir.errors import UnknownNameError, WrongTypeError, printable, quoted, suggestion
from opscope.ir.expressions import names_in
from opscope.operators.sizes import UNNAMED, tensors_of

MOST_NAMES_LISTED = 12


def _symbolic_dims(nodes: list[Node]) -> list[str]:
    shapes = (part.shape or () for node in nodes for value in node.outputs for part in tensors_of(value))
    return list(
        dict.fromkeys(dim or UNNAMED for shape in shapes for dim in shape if not isinstance(dim, int))
    )


def symbols_of(nodes: list[Node]) -> list[str]:
    return list(dict.fromkeys(name for dim in _symbolic_dims(nodes) for name in names_in(dim)))


def listed(names: list[str]) -> str:
    more = len(names) - MOST_NAMES_LISTED
    return ", ".join(map(quoted, names[:MOST_NAMES_LISTED])) + (f" and {more:,} more" if more > 0 else "")


def checked_dims(model: Model, dims: Mapping[str, int] | None) -> dict[str, int]:
    if dims is None:
        return {}
    if not isinstance(dims, Mapping):
        raise WrongTypeError(f'dims must be a mapping such as {{"seq": 128}}, not {type(dims).__name__}')
    symbols = symbols_of(model.nodes()) if dims else []
    for name, size in dims.items():
        if name not in symbols:
            known = f"Its symbols are {listed(symbols)}." if symbols else "It has no symbolic dimensions."
            hint = suggestion(str(name), symbols) if len(symbols) > MOST_NAMES_LISTED else ""
            raise UnknownNameError(
                f"{quoted(model.name)} has no dimension {quoted(str(name))}. {known}{hint}"
            )
        if isinstance(size, bool) or not isinstance(size, Integral) or not 0 <= int(size) < 2**63:
            raise OpscopeError(
                f"the size of {quoted(name)} must be a whole number, 0 or more: {printable(repr(size))}"
            )
    return {name: int(size) for name, size in dims.items()}
