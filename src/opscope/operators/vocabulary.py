"""The words that every format's operators are translated into, and what a format answers about each.

A format fills `words`, and overrides a method only where the default is wrong for it. A method raises
UnknownError where the node does not tell.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from opscope.ir import Dim, Value
from opscope.operators.reading import Reading, UnknownError, fixed

# They leave the numbers as they are, or only store them another way.
PLUMBING = frozenset({"identity", "cast", "reshape", "transpose", "expand", "quantize", "dequantize"})
ACTIVATIONS = frozenset(
    {"relu", "relu6", "leaky_relu", "prelu", "elu", "selu", "gelu", "silu", "mish", "sigmoid", "tanh"}
    | {"hardsigmoid", "hardswish", "softplus"}
)
NORMS = frozenset({"layernorm", "rmsnorm", "batchnorm", "groupnorm", "instancenorm"})
PRIMITIVES = frozenset(
    (PLUMBING | ACTIVATIONS | NORMS)
    | {"concat", "split", "slice", "gather", "scatter", "pad", "resize", "repeat", "roll", "flip", "triangle"}
    | {"one_hot", "nonzero", "fill", "range", "shape", "assert", "dropout"}
    | {"add", "sub", "mul", "div", "neg", "pow", "square", "sqrt", "rsqrt", "reciprocal", "exp", "log"}
    | {"erf", "erfc", "sin", "cos", "abs", "maximum", "minimum", "clip", "squared_difference"}
    | {"where", "equal", "less", "less_equal", "greater", "greater_equal", "compare", "and", "or", "not"}
    | {"to_complex", "to_real", "all", "expm1", "log1p"}
    | {"mean", "sum", "max", "variance", "topk", "argmax", "sort", "cumsum", "softmax", "log_softmax"}
    # The second operand of a `linear` is a matrix of weights by definition; that of a `matmul` may be one.
    | {"matmul", "linear", "einsum", "conv", "pool", "embedding", "lstm", "gru", "rnn"}
    # `dot_product` is attention without its projections, and `attention` has some of them.
    | {"dot_product", "attention", "rotary", "moe", "grouped_matmul", "glu"}
    # A vector's Euclidean `length`, and the vector divided by it.
    | {"length", "l2norm"}
    | {"add_layernorm", "add_rmsnorm", "embedding_layernorm"}
)

Word = str | Callable[[Reading], str]
# A number where the format keeps it as an attribute, and None where an optional operand is left out.
Operand = Value | float | None


@dataclass(frozen=True)
class Heads:
    """What an attention operator tells of itself. None where it does not."""

    count: Dim = None
    for_keys: Dim = None
    size: Dim = None
    is_causal: bool = False
    window: int | None = None


@dataclass(frozen=True)
class Experts:
    count: int
    chosen: int
    weights: tuple[Value, ...]


class Vocabulary:
    # By the table's key.
    words: ClassVar[Mapping[str, Word]] = {}

    def __init__(self) -> None:
        # By operator and domain, as every pass asks this of every node.
        self.known: dict[tuple[str, str], Word] = {}

    def short_name(self, name: str) -> str:
        """An operator's name without what all of the format's have in common."""
        return name

    def operands(self, op: Reading, word: str) -> list[Operand]:
        """In the arithmetic's order, without scales and zero points.

        That is data, weight and bias for a layer; query, key, value and mask for a `dot_product`;
        condition, then and else for `where`; table and indices for an `embedding` or a `gather`.
        """
        return [*op.node.inputs]

    def activation(self, op: Reading) -> str:
        """The word of an activation that is fused into the operator."""
        return ""

    def axes(self, op: Reading) -> list[int]:
        """Those that a reduction removes, counted from the front or from the back."""
        raise UnknownError("its axes are unknown")

    def bounds(self, op: Reading) -> tuple[float, float]:
        """Of a `clip`."""
        return op.number("min", -math.inf, slot=1), op.number("max", math.inf, slot=2)

    def slope(self, op: Reading) -> float:
        """Of a `hardsigmoid`."""
        return 1 / 6

    def is_upper(self, op: Reading) -> bool:
        """Whether a `triangle` keeps what is on its diagonal and above."""
        return op.flag("upper", "tril" not in op.node.op or "trilu" in op.node.op)

    def diagonal(self, op: Reading) -> int:
        """How far above the main one that of a `triangle` is."""
        return op.integer("diagonal" if op.given("diagonal") else "k", 0, slot=1)

    def chosen(self, op: Reading) -> int:
        """The k of a `topk`."""
        return op.integer("k", slot=1)

    def is_weight_transposed(self, op: Reading) -> bool:
        """Whether the second operand of a product has its outputs first."""
        return False

    def features(self, op: Reading, weight: Value) -> tuple[int, int]:
        """How many go into a linear layer, and how many come out."""
        shape = weight.shape or ()
        if len(shape) < 2 or any(size != 1 for size in shape[:-2]):
            raise UnknownError("its weight is no matrix")
        rows, columns = fixed(shape[-2:])
        return (columns, rows) if self.is_weight_transposed(op) else (rows, columns)

    def window(self, op: Reading) -> list[int]:
        """Of a convolution. That of a pool is a uniform attribute."""
        raise UnknownError("its window is unknown")

    def dilations(self, op: Reading) -> list[int]:
        return op.integers("dilations" if op.given("dilations") else "dilation", 1)

    def is_transposed(self, op: Reading) -> bool:
        """Whether a convolution is."""
        return "transpose" in op.node.op.lower()

    def is_separable(self, op: Reading) -> bool:
        """Whether a convolution is a depthwise one and a pointwise one together."""
        return False

    def pooling(self, op: Reading) -> str:
        """A name that says what a `pool` takes: `max`, `avg` or `sum`, and whether it is `global`."""
        return op.node.op

    def heads(self, op: Reading) -> Heads:
        return Heads()

    def projects_result(self, op: Reading) -> bool:
        """Whether an `attention` holds the projection after the dot-product too."""
        return True

    def experts(self, op: Reading) -> Experts:
        raise UnknownError("its experts are unknown")

    def equation(self, op: Reading) -> str:
        """Of an `einsum`."""
        return op.text("equation")


def spelled(**names: str) -> dict[str, Word]:
    """From each word to its operators, parted by white space. A word that Python reserves ends in `_`."""
    return {name: word.rstrip("_") for word, operators in names.items() for name in operators.split()}
