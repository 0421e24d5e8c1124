"""What most formats have as one operator, and XLA spells out: activations, lookups and dropouts."""

from opscope.operators.primitives import primitive
from opscope.operators.titles import NAMES
from opscope.structure.concepts.concept import Concept
from opscope.structure.concepts.patterns import constant, data, either, match, op
from opscope.structure.concepts.steps import Step, Steps

# A negative index counts from the end. The other axes' starts may be put beside it.
_WRAPPED = op("where", op("less", data("i"), constant), op("add", data("i"), constant), data("i"))
_INDEX = either(op("concat", _WRAPPED), _WRAPPED)
_BOUNDS = op("and", op("greater_equal", data("i")), op("less_equal", data("i")))
# Rows for indices that are out of bounds are filled with NaN.
_FILLED = op("where", op("all", _BOUNDS), op("gather", constant, data("i")), constant)
_FILLED_POSITIONS = op("where", constant, op("gather", constant, constant), constant)

_X = data("x")
_IS_POSITIVE = op("greater greater_equal", _X, constant, name="knee")
_NEGATIVE_PART = op("where", op("greater", _X, constant), constant, _X)
_GAP = op("sub", _X, constant, name="knee")
_SMOOTHED = op("add", op("relu", _X), op("log1p", op("exp", op("neg", op("abs", _GAP)))))
# Each with the number that its step `knee` has.
_ACTIVATIONS = (
    ("relu6", 6, op("minimum", op("relu", _X), constant, name="knee", in_any_order=True)),
    ("leaky_relu", 0, op("where", _IS_POSITIVE, _X, op("mul", _X, constant, name="slope"))),
    ("elu", 0, op("where", _IS_POSITIVE, _X, op("mul", op("expm1", _NEGATIVE_PART), constant, name="slope"))),
    ("softplus", 0, op("where", op("compare", _GAP, _GAP), op("add", _X, constant), _SMOOTHED)),
)


def find_activations(steps: Steps) -> None:
    for step in steps.having("minimum", "where"):
        for word, knee, pattern in _ACTIVATIONS:
            found = match(pattern, step)
            if found and steps.constants.number(found.named["knee"].fixed_operand()) == knee:
                slope = found.named.get("slope")
                if slope is None or steps.constants.number(slope.fixed_operand()) is not None:
                    steps.merge(found.steps, word, Concept(word, NAMES[word], "activation"), [step])


def with_guards(lookup: Step) -> list[Step]:
    """A lookup, and the steps round it that only deal with negative or too large indices."""
    index = lookup.args[1]
    filled = match(_FILLED if index else _FILLED_POSITIONS, lookup.user) if lookup.user else None
    wrapped = match(_INDEX, index) if index else None
    return [*(wrapped.steps if wrapped else ()), *(filled.steps if filled else (lookup,))]


def find_dropouts(steps: Steps) -> None:
    """The scaling and the masking are both plumbing to the patterns, and one box to the reader."""
    for node, word in steps.plumbing.items():
        if word == "dropout" and len(users := steps.flow.users[node]) == 1:
            is_scaling = len(node.inputs) == 2 and len(users[0].inputs) == 3
            if is_scaling and users[0].op != node.op and primitive(steps.model, users[0]) == "dropout":
                steps.record(Concept("dropout", "Dropout", "other", core=(node,)), [node, *users])
