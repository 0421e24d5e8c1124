"""The form of one format's table. Its keys are what `key` makes of a node."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from opscope.ir import Graph, Model, Node
from opscope.ir.polynomial import Polynomial
from opscope.operators.reading import Reading
from opscope.operators.vocabulary import Vocabulary

T = TypeVar("T")

FAMILIES = (
    "convolution",
    "linear",
    "attention",
    "recurrent",
    "embedding",
    "normalization",
    "activation",
    "pooling",
    "reduction",
    "elementwise",
    "shape",
    "quantization",
    "control",
    "other",
)
# Only these multiply and accumulate. One of them with no formula is listed as not counted.
CONTRACTIONS = frozenset(FAMILIES[:4])

# Each uniform attribute has its own rule, so that one which cannot be told leaves the others.
# The rule for "Padding" gives the pair of "Padding before" and "Padding after".
Rules = Mapping[str, Callable[[Reading], Any]]
Formula = Callable[[Reading], Polynomial]


@dataclass(frozen=True)
class Table:
    key: Callable[[Node], str]
    families: Mapping[str, str]
    # The family of an operator that `families` lacks, or None. An operator with a family is known.
    guess_family: Callable[[Node], str | None] = lambda node: None
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    attrs: Mapping[str, Rules] = field(default_factory=dict)
    macs: Mapping[str, Formula] = field(default_factory=dict)
    describe: Callable[[Model, Node], str] = lambda model, node: ""
    # Where an operator is a whole layer, the name that its box is to show, if any.
    layer_name: Callable[[Node], str] | None = None
    # The attributes that a node may leave out, where tools differ in whether they write them.
    defaults: Callable[[Model, Node], Mapping[str, Any]] = lambda model, node: {}
    # Operators that are embeddings when they pick rows of a 2-D weight, and the axis along which they pick.
    lookups: Mapping[str, Callable[[Reading], int]] = field(default_factory=dict)
    shape_only: Collection[str] = ()
    sources: Collection[str] = ()
    shape_only_operands: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    # Slots whose constants are not learned: scales, zero points, masks, statistics, sizes.
    settings: Mapping[str, Collection[int]] = field(default_factory=dict)
    # How many weights an operator packs into the operand in a slot.
    packed: Mapping[str, Mapping[int, Formula]] = field(default_factory=dict)
    # The attributes that hold an operator's weights, and the bytes of an element: 0 if as in its operand.
    weight_attributes: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    # How often a loop runs its body.
    trips: Mapping[str, Formula] = field(default_factory=dict)
    # Whether a loop runs through stacked layers. Its body's ports stand for its last operands and results.
    is_over_layers: Callable[[Node], bool] = lambda loop: False
    # Which inputs of a loop's body its first outputs become in the next turn, where not all do.
    loop_state: Mapping[str, Callable[[Reading], slice]] = field(default_factory=dict)
    # Control operators that run one of their regions.
    branching: Collection[str] = ()
    # Where the table serves several spellings, the name by which a diff pairs an operator across them.
    pairs_as: Callable[[Node], str] = lambda node: ""
    # Whether the order of a node's regions, and that of a function's inputs and outputs, mean anything.
    orders_regions: bool = True
    orders_signature: bool = True
    # A graph drawn by hand: nothing in it is folded, and a node may state its own size.
    is_drawn: bool = False
    # Whether a constant was learned, where the format says so itself.
    is_parameter: Callable[[Node], bool] | None = None
    # Whether a function's input is a weight, where weights may be passed in.
    is_weight_input: Callable[[Node], bool] = lambda node: False
    # Whether an operator outside `shape_only` reads nothing but its operands' types.
    reads_types: Callable[[Node], bool] = lambda node: False
    # Whether a function is one operator, so that its calls take its family.
    is_fused: Callable[[Graph], bool] = lambda function: False
    # Whether a call that is named like an operator is that operator.
    names_calls_as_operators: bool = False
    # Whether a call of nothing that the model holds only builds a value of a data type.
    is_constructor: Callable[[Node], bool] = lambda call: False
    # The source of a kernel, less what only names it.
    nameless_script: Callable[[str], str] = lambda script: script


def by_name(rows: Mapping[str, T]) -> dict[str, T]:
    """Spread rows whose key is several names, parted by white space."""
    return {name: row for names, row in rows.items() for name in names.split()}


def families(**names: str) -> dict[str, str]:
    return by_name({operators: family for family, operators in names.items()})


def words(names: str) -> frozenset[str]:
    return frozenset(names.split())


def first_sentence(doc: str | None) -> str:
    """The opening sentence of a schema's documentation, as one line of plain text."""
    paragraph = " ".join((doc or "").strip().partition("\n\n")[0].split())
    # Of Markdown's links and code and of reStructuredText's roles, only the text is kept.
    paragraph = re.sub(r"\[([^]]*)\]\(http[^)]*\)", r"\1", paragraph)
    paragraph = re.sub(r"(:\w+:)?`+~?", "", paragraph)
    sentence, stop, _ = paragraph.replace("i.e. ", "i.e.\t").replace("e.g. ", "e.g.\t").partition(". ")
    # A colon would promise the formula, the list or the address that follows it.
    return re.sub(r":( http\S+)?$", ".", (sentence + stop).replace("\t", " ").strip())
