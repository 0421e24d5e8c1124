"""XLA's operators in the shared vocabulary. It has few, so the operands tell a ReLU or a causal mask."""

import math
from typing import ClassVar

from opscope.formats.xla import geometry
from opscope.formats.xla.keys import CHOSEN_BY_ATTRIBUTE, key
from opscope.formats.xla.operands import MOST_STEPS_BEHIND, is_weight, number
from opscope.ir import Value
from opscope.operators.reading import Reading, UnknownError, fixed, require
from opscope.operators.vocabulary import Operand, Vocabulary, Word, spelled

_ORDERINGS = {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"}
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


def _maximum(op: Reading) -> str:
    is_real = "float" in op.operand(0).dtype
    return "relu" if is_real and 0 in (number(op.operand(0)), number(op.operand(1))) else "maximum"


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
        for name in """sub mul div neg pow square sqrt rsqrt exp log erf erfc sin cos abs tanh argmax sort
            cumsum""".split()  # noqa: SIM905
    },
    **dict.fromkeys(_ORDERINGS, _ordering),
    **dict.fromkeys(
        ("select", "select_n"), lambda op: "where" if number(op.operand(0)) is None else "identity"
    ),
    "ne": lambda op: "cast" if number(op.operand(1)) == 0 else "compare",
    "integer_pow": lambda op: _POWERS.get(op.integer("y"), "pow"),
    "dot_general": _product,
    "broadcast_in_dim": _broadcast,
    "max": _maximum,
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
        if word in ("sum", "max", "pool", "triangle"):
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
        return geometry.kernel(op)

    def dilations(self, op: Reading) -> list[int]:
        return geometry.per_axis(op, "rhs_dilation")

    def is_transposed(self, op: Reading) -> bool:
        return geometry.is_transposed(op)

    def pooling(self, op: Reading) -> str:
        return key(op.node)

    def equation(self, op: Reading) -> str:
        return geometry.equation(op)
