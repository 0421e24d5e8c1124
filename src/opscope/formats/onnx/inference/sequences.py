"""Rules for sequences of tensors, as which PyTorch's lists are exported."""

from collections.abc import Sequence
from functools import reduce

from opscope.formats.onnx.inference import movement
from opscope.formats.onnx.inference.facts import MAX_CONTENTS, Facts, Operation, Rule, common, tensor
from opscope.formats.onnx.types import dtype_name, element_fields, spell
from opscope.ir import Dim, dims


def _sequence(members: Sequence[Facts]) -> Facts:
    spelling = f"sequence<{spell(reduce(common, members)[:3])}>"
    return Facts(type=spelling, members=tuple(members) if len(members) <= MAX_CONTENTS else None)


def length_of(sequence: Facts) -> Dim:
    return sequence.count_of_members if sequence.members is None else len(sequence.members)


def _any_member(sequence: Facts) -> Facts:
    return Facts(*element_fields(sequence.type))


def _split(node: Operation) -> Facts:
    shape, dtype = node[0].dims, node[0].dtype
    axis = range(len(shape))[node.integer("axis", 0)]
    length, keeps = shape[axis], node.has(1) or node.integer("keepdims", 1)

    def part(size: Dim) -> Facts:
        return tensor(dtype, [*shape[:axis], *[size] * bool(keeps), *shape[axis + 1 :]])

    if node.has(1) and node[1].dims:
        return _sequence([part(size) for size in node.vector(1) or [None]])
    size = node.scalar(1) if node.has(1) else 1
    count = dims.divide_up(length, size)
    if isinstance(count, int) and 0 < count <= MAX_CONTENTS:
        return _sequence(
            [*[part(size)] * (count - 1), part(dims.subtract(length, dims.multiply(size, count - 1)))]
        )
    # The last part is shorter, unless the size divides the axis.
    is_even = length is not None and dims.multiply(count, size) == length
    return _sequence([part(size if is_even else None)])._replace(members=None)


def _at(node: Operation) -> Facts:
    members, position = node[0].members, node.scalar(1)
    return members[position] if members and isinstance(position, int) else _any_member(node[0])


def _insert(node: Operation) -> Facts:
    members = node[0].members
    if members is None or node.has(2):
        return _sequence([node[1]] if members == () else [_any_member(node[0]), node[1]])._replace(
            members=None
        )
    return _sequence([*members, node[1]])


def _concat(node: Operation) -> Facts:
    axis, members = node.integer("axis", 0), node[0].members
    parts = list(members or [_any_member(node[0])])
    if parts[0].shape is None:
        return Facts(parts[0].dtype)
    if node.attrs.get("new_axis"):
        at = range(len(parts[0].dims) + 1)[axis]
        parts = [tensor(it.dtype, (*it.dims[:at], 1, *it.dims[at:]), it.contents) for it in parts]
    joined = movement.concat(Operation("Concat", tuple(parts), {"axis": axis}, 1, node.opset))
    if members:
        return joined
    shape = list(joined.dims)
    shape[axis] = dims.multiply(shape[axis], node[0].count_of_members)
    return tensor(joined.dtype, shape)


RULES: dict[str, Rule] = {
    "ConcatFromSequence": _concat,
    "SequenceAt": _at,
    "SequenceConstruct": lambda node: _sequence(node.operands()),
    "SequenceEmpty": lambda node: Facts(type=f"sequence<{dtype_name(node.integer('dtype', 1))}>", members=()),
    "SequenceInsert": _insert,
    "SequenceLength": lambda node: tensor("int64", (), [length_of(node[0])]),
    "SplitToSequence": _split,
}
