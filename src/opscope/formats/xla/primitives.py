"""XLA's operators in the shared vocabulary. It has few, so the operands tell a ReLU or a causal mask."""

import math
from typing import ClassVar

from opscope.formats.xla import geometry
from opscope.formats.xla.keys import CHOSEN_BY_ATTRIBUTE, key
from opscope.formats.xla.operands import KEEPS_NUMBERS, MOST_STEPS_BEHIND, behind, is_weight, number
from opscope.ir import Node, Value
from opscope.operators.reading import Reading, UnknownError, fixed, require
from opscope.operators.vocabulary import Operand, Vocabulary, Word, spelled

_ORDERINGS = {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"}
_SCALING = frozenset({"max", "add", "mul", "sub"})
_POWERS = {2: "square", -1: "reciprocal"}


def _weight_slot(op: Reading) -> int:
    return 0 if is_weight(op.operand(0)) and not is_weight(op.operand(1)) else 1


def _product(op: Reading) -> str:
    left, right = geometry.side(op, 0), geometry.side(op, 1)
    if not left.summed:
        return "einsum"
    leading = list(range(len(left.shape) - 2))
    is_stack_of_matrices = left.batch == right.batch == leading and left.summed == [len(left.shape) - 1]
    return "matmul" if not left.batch or (is_stack_of_matrices and len(right.free) == 1) else "einsum"


def _broadcast(op: Reading) -> str:
    if op.shape() == () and op.operand(0).producer.kind == "constant":
        return "expand"
    before, after = ([size for size in shape if size != 1] for shape in (op.shape(), op.result()))
    return "reshape" if before == after else "expand"


def is_relu(node: Node) -> bool:
    is_maximum = key(node) == "max" and any("float" in value.dtype for value in node.outputs)
    return is_maximum and any(value and number(value) == 0 for value in node.inputs)


def _is_dropout(select: Node) -> bool:
    """Whether it zeroes elements by chance: by a comparison of random numbers with a constant."""
    if key(select) not in ("select", "select_n") or len(select.inputs) != 3 or None in select.inputs:
        return False
    test, *sides = filter(None, select.inputs)
    comparison = behind(test, KEEPS_NUMBERS).producer
    if key(comparison) != "lt" or not comparison.inputs[0] or number(sides[key(select) == "select"]) != 0:
        return False
    # A uniform number is random bits that are read as a float, and then scaled.
    nodes = [comparison.inputs[0].producer]
    for node in nodes:
        if key(node) in _SCALING and len(nodes) < 4 * MOST_STEPS_BEHIND:
            nodes += (value.producer for value in node.inputs if value)
    return any(key(node) == "bitcast_convert_type" for node in nodes)


def _selection(op: Reading) -> str:
    return "identity" if number(op.operand(0)) is not None else "dropout" if _is_dropout(op.node) else "where"


def _division(op: Reading) -> str:
    users = [user for value in op.node.outputs for user in value.consumers]
    return "dropout" if len(users) == 1 and _is_dropout(users[0]) else "div"


def _counted_axis(value: Value) -> int | None:
    """The axis, from the back, along which a value is 0, 1, 2 … if it is the same along the others."""
    spreads: list[Reading] = []
    for _ in range(MOST_STEPS_BEHIND):
        op = Reading(None, value.producer)  # type: ignore[arg-type]
        name = key(op.node)
        if name == "iota":
            axis = op.integer("dimension" if op.given("dimension") else "iota_dimension")
            for spread in reversed(spreads):
                places = spread.integers("broadcast_dimensions")
                require(0 <= axis < len(places))
                axis = places[axis]
            return axis - len((spreads[0] if spreads else op).result())
        if name == "broadcast_in_dim":
            spreads.append(op)
        elif name != "convert_element_type" and not (name == "add" and number(op.operand(1)) == 0):
            return None
        value = op.operand(0)
    return None


def _ordering(op: Reading) -> str:
    is_triangle = {_counted_axis(op.operand(0)), _counted_axis(op.operand(1))} == {-1, -2}
    return "triangle" if is_triangle else _ORDERINGS[key(op.node)]


_WORDS: dict[str, Word] = {
    **spelled(
        identity="""copy copy_p stop_gradient name device_put sharding_constraint optimization_barrier
            pvary reshard Sharding sdy.sharding_constraint""",
        cast="convert_element_type reduce_precision",
        reshape="reshape squeeze expand_dims",
        transpose="transpose",
        expand="broadcast",
        quantize="uniform_quantize",
        dequantize="uniform_dequantize",
        concat="concatenate stack",
        split="split unstack",
        slice="slice dynamic_slice",
        gather="gather",
        scatter="scatter scatter-add scatter_add dynamic_update_slice",
        pad="pad dynamic_pad",
        repeat="tile",
        flip="rev",
        range="iota",
        shape="get_dimension_size dim_as_value",
        assert_="shape_assertion",
        add="add add_any",
        minimum="min",
        clip="clamp",
        equal="eq",
        compare="compare",
        and_="and",
        or_="or",
        not_="not",
        sigmoid="logistic",
        all="reduce_and",
        sum="reduce_sum",
        max="reduce_max",
        topk="top_k",
        conv="conv_general_dilated",
        pool="reduce_window_max reduce_window_sum",
        batchnorm="batch_norm_inference batch_norm_training",
        grouped_matmul="ragged_dot ragged_dot_general",
    ),
    **{
        name: name
        for name in """sub mul neg pow square sqrt rsqrt exp expm1 log log1p erf erfc sin cos abs tanh
            argmax sort cumsum""".split()  # noqa: SIM905
    },
    **dict.fromkeys(_ORDERINGS, _ordering),
    **dict.fromkeys(("select", "select_n"), _selection),
    "ne": lambda op: "cast" if number(op.operand(1)) == 0 else "compare",
    "div": _division,
    "integer_pow": lambda op: _POWERS.get(op.integer("y"), "pow"),
    "dot_general": _product,
    "broadcast_in_dim": _broadcast,
    "max": lambda op: "relu" if is_relu(op.node) else "maximum",
}


def _by_attribute(op: Reading) -> str:
    word = _WORDS.get(key(op.node), "")
    return word if isinstance(word, str) else word(op)


class XlaVocabulary(Vocabulary):
    words: ClassVar[dict[str, Word]] = _WORDS | dict.fromkeys(CHOSEN_BY_ATTRIBUTE, _by_attribute)

    def short_name(self, name: str) -> str:
        return name.removeprefix("stablehlo.")

    def operands(self, op: Reading, word: str) -> list[Operand]:
        name = key(op.node)
        if word == "matmul" and _weight_slot(op) == 0:
            return [op.operand(1), op.operand(0)]
        if word == "relu":
            return [op.operand(int(number(op.operand(0)) == 0))]
        if word == "pow" and name == "integer_pow":
            return [op.operand(0), op.number("y")]
        if word in ("sum", "max", "all", "pool", "triangle"):
            return [op.operand(0)]
        if word == "div" and op.operand(1).producer.kind == "op":
            return [op.operand(0), number(op.operand(1)) or op.operand(1)]
        if name == "clamp":
            return [op.operand(1)]
        if name == "select_n" and len(op.node.inputs) == 3:
            return [op.operand(0), op.operand(2), op.operand(1)]
        return [*op.node.inputs]

    def axes(self, op: Reading) -> list[int]:
        return op.integers("axes" if op.given("axes") else "dimensions")

    def bounds(self, op: Reading) -> tuple[float, float]:
        low, high = number(op.operand(0)), number(op.operand(2))
        if low is None or high is None:
            raise UnknownError("an operand is computed at run time")
        return low, high

    def is_upper(self, op: Reading) -> bool:
        return (_counted_axis(op.operand(0)) == -1) == (key(op.node) in ("gt", "ge"))

    def diagonal(self, op: Reading) -> int:
        return 0 if key(op.node) in ("le", "ge") else 1 if self.is_upper(op) else -1

    def features(self, op: Reading, weight: Value) -> tuple[int, int]:
        side = geometry.side(op, _weight_slot(op))
        require(not side.batch and bool(side.free))
        taken, given = (fixed(geometry.sizes_at(side.shape, axes)) for axes in (side.summed, side.free))
        return math.prod(taken), math.prod(given)

    def window(self, op: Reading) -> list[int]:
        is_pool = op.given("window_dimensions")
        return geometry.pool_setting(op, "window_dimensions") if is_pool else geometry.kernel(op)

    def dilations(self, op: Reading) -> list[int]:
        return geometry.per_axis(op, "rhs_dilation")

    def is_transposed(self, op: Reading) -> bool:
        return geometry.is_transposed(op)

    def pooling(self, op: Reading) -> str:
        return key(op.node)

    def equation(self, op: Reading) -> str:
        return geometry.equation(op)
