"""Whether two values have the same type. What one model does not know is no difference."""

from collections.abc import Mapping

from opscope.ir import Dim, Node, Value


def same_results(old: Node, new: Node) -> bool:
    """Whether the first results could be the same tensor, whatever their symbols stand for."""
    return not old.outputs or not new.outputs or not types_differ(old.outputs[0], new.outputs[0], {})


def types_differ(old: Value, new: Value, symbols: Mapping[str, str]) -> bool:
    """`symbols` gives the new name of each symbol of the old inputs. Other symbols are taken as unknown."""
    if old._fields and new._fields:
        return len(old._fields) != len(new._fields) or any(
            types_differ(*fields, symbols) for fields in zip(old._fields, new._fields, strict=True)
        )
    if not (_is_typed(old) and _is_typed(new)):
        return False
    if old.quantization != new.quantization or (old.dtype and new.dtype and old.dtype != new.dtype):
        return True
    if old.shape is None or new.shape is None:
        # Tensors of unknown rank have a dtype. Sequences, tuples and functions have only their spelling.
        return not (old.dtype and new.dtype) and _sort(old) != _sort(new)
    if old.shape == new.shape and all(
        symbols.get(dim, dim) == dim for dim in old.shape if isinstance(dim, str)
    ):
        return False
    # Where a format spells its types, as Relay does, an unknown dimension is a dynamic one.
    is_exact = bool(old._type and new._type) or (_is_input(old) and _is_input(new))
    return len(old.shape) != len(new.shape) or any(
        _dims_differ(*dims, symbols, is_exact) for dims in zip(old.shape, new.shape, strict=True)
    )


def _is_typed(value: Value) -> bool:
    """As `bool(value.type)`, with no text built."""
    return value.shape is not None or bool(value.dtype or value._type)


def _dims_differ(old: Dim, new: Dim, symbols: Mapping[str, str], is_exact: bool) -> bool:
    if isinstance(old, int) and isinstance(new, int):
        return old != new
    if isinstance(old, int) or isinstance(new, int):
        return is_exact
    if old is None or new is None or old not in symbols:
        return False
    return symbols[old] != new and (is_exact or new in symbols.values())


def _sort(value: Value) -> str:
    """Like `sequence` or `fn`: the spelling up to its first bracket, after which symbols may come."""
    return (
        "tensor" if value.dtype or value.shape is not None else value.type.replace("(", "[").partition("[")[0]
    )


def _is_input(value: Value) -> bool:
    return hasattr(value, "producer") and value.producer.kind == "input"


def renamed_symbols(inputs: list[tuple[Value, Value]]) -> dict[str, str]:
    """Each symbol of the old inputs, with the new symbol that first stands in its place. No two share one."""
    symbols: dict[str, str] = {}
    taken: set[str] = set()
    for old, new in inputs:
        for old_dim, new_dim in zip(old.shape or (), new.shape or (), strict=False):
            if isinstance(old_dim, str) and isinstance(new_dim, str) and old_dim not in symbols:
                # Where two symbols became one, the second maps to nothing, and so differs.
                symbols[old_dim] = "" if new_dim in taken else new_dim
                taken.add(new_dim)
    return symbols
