"""Embeddings, and the ways in which a model is told where a token is."""

from collections.abc import Callable

from opscope.ir import Value
from opscope.ir.constants import small_data
from opscope.operators.facts import family
from opscope.operators.primitives import operands, primitive
from opscope.operators.titles import NAMES
from opscope.operators.vocabulary import PLUMBING, Operand
from opscope.structure.concepts.concept import Concept
from opscope.structure.concepts.constants import long_axes, shape_of
from opscope.structure.concepts.patterns import Pattern, anything, data, either, match, op
from opscope.structure.concepts.side_inputs import name_side_inputs
from opscope.structure.concepts.spelled import with_guards
from opscope.structure.concepts.steps import Step, Steps

_MOST_POSITIONS = 1 << 16
_LONGEST_INDEX_CHAIN = 16
_KEEPS_POSITIONS = PLUMBING | {"slice", "repeat", "add", "sub", "mul"}
_MAKES_ANGLES = PLUMBING | {
    "matmul",
    "einsum",
    "mul",
    "div",
    "add",
    "sub",
    "concat",
    "slice",
    "split",
    "repeat",
}
_MAKES_ANGLES |= {"sin", "cos", "gather", "embedding", "cumsum", "where", "equal"}


def _half(name: str) -> Pattern:
    return op("slice split", data("x"), name=name)


def _listed_half(name: str) -> Pattern:
    return op("slice", op("split", data("x")), name=name)


def _times(name: str) -> Pattern:
    return op("mul", _half(name), anything)


def _swapped(half: Callable[[str], Pattern]) -> Pattern:
    """x·cos + (−x₂, x₁)·sin"""
    turned = op("concat", op("neg", half("second")), half("first"))
    return op("add", op("mul", turned, anything), op("mul", data("x"), anything))


_ROTARY = either(
    _swapped(_half),
    _swapped(_listed_half),
    # (x₁·cos − x₂·sin, x₂·cos + x₁·sin)
    op("concat", op("sub", _times("first"), _times("second")), op("add", _times("second"), _times("first"))),
    op("to_real", op("mul", op("to_complex", data("x")), anything)),
)


def find_rotary(steps: Steps) -> None:
    for step in steps.having("add", "concat", "to_real"):
        if (
            step.source is None
            or step.source.word not in ("mul", "sub")
            or not (found := match(_ROTARY, step))
        ):
            continue
        first, second = found.named.get("first"), found.named.get("second")
        if first is not None and first is second and first.word != "split":
            continue
        if merged := steps.merge(found.steps, "rotary", _rotary(), [step]):
            # The angles may be data too. Those who walk back from here want what is turned.
            place = merged.args.index(found.named["x"])
            merged.args.insert(0, merged.args.pop(place))
            merged.values.insert(0, merged.values.pop(place))
    for step in steps.having("rotary"):
        _with_unturned_rest(steps, step)
    angles = {
        steps.flow.source(value).producer
        for step in steps.having("rotary")
        for arg, value in zip(step.args, step.values, strict=True)
        if arg is not None and arg is not step.args[0] and isinstance(value, Value)
    }
    named = len(steps.found)
    name_side_inputs(
        steps,
        angles,
        _MAKES_ANGLES,
        lambda: Concept("rotary_angles", "Rotary angles", "embedding"),
        as_one=True,
    )
    # A table of sines that is looked up is no embedding.
    tables = {node for concept in steps.found[named:] for node in concept.nodes}
    for step in steps.having("embedding", "gather") if tables else ():
        if step.node in tables:
            step.word = "table"


def _with_unturned_rest(steps: Steps, rotary: Step) -> None:
    """Some models turn only the first features of a head, and join the others on again."""
    concat, turned = rotary.user, rotary.source
    if concat is None or turned is None or concat.word != "concat" or len(concat.args) != 2:
        return
    rest = concat.args[1]
    if concat.args[0] is not rotary or rest is None or rest.word not in ("slice", "split"):
        return
    is_cut_too = rest is turned or (turned.word == "slice" and turned.source is rest.source)
    if is_cut_too or rest.source is turned:
        alone, concept = rotary.concept, _rotary()
        part, whole = (shape_of(it.node.outputs[0])[-1:] for it in (rotary, concat))
        concept.detail = f"{part[0]} of {whole[0]} features" if part and whole and part != whole else ""
        if steps.merge([rotary, concat, rest, *[turned] * is_cut_too], "rotary", concept, [rotary]) and alone:
            steps.withdrawn.add(alone)


def _rotary() -> Concept:
    return Concept("rotary", NAMES["rotary"], "elementwise", tags=("rope",))


def find_embeddings(steps: Steps) -> None:
    for step in steps.having("embedding", "gather"):
        if len(step.values) < 2 or (step.word == "gather" and step.args[0] is not None):
            continue
        if family(steps.model, step.node) != "embedding":
            continue
        table, indices = step.values[:2]
        size = "×".join(map(str, shape_of(table)))
        if _counts_up(steps, indices):
            concept = Concept("position_embedding", "Position embedding", "embedding", size, ("embedding",))
        else:
            concept = Concept("embedding", NAMES["embedding"], "embedding", size)
        if len(parts := with_guards(step)) == 1 or not steps.merge(parts, "embedding", concept, [step]):
            steps.name(step, concept, "embedding")
    for step in steps.having("add"):
        if size := _added_table(steps, step):
            detail = f"{size}, added"
            steps.name(step, Concept("position_embedding", "Position embedding", "embedding", detail))


def _added_table(steps: Steps, step: Step) -> str:
    """The size of a learned row for each position, if that is what is added to the tokens."""
    table = step.fixed_operand()
    sizes = long_axes(table)
    if not sizes or len(sizes) < 2 or not isinstance(table, Value):
        return ""
    # Attention adds tables to its scores, which never come straight from an embedding.
    tokens = step.source
    if tokens is not None and tokens.word in ("concat", "mul"):
        tokens = next(
            (arg for arg in tokens.args if arg and arg.word in ("embedding", "conv", "linear")), None
        )
    if tokens is None or tokens.word not in ("embedding", "conv", "linear", "layernorm"):
        return ""
    result = shape_of(step.node.outputs[0])
    if len(result) - len(sizes) > 1 or result[-len(sizes) :] != sizes:
        return ""
    weights = steps.constants.weights_behind([table])
    is_table = len(weights) == 1 and len(long_axes(weights[0].outputs[0]) or ()) > 1
    if not is_table or not _is_stored_as_it_is(steps, table):
        return ""
    return "×".join(map(str, long_axes(weights[0].outputs[0]) or ()))


def _is_stored_as_it_is(steps: Steps, table: Value) -> bool:
    """Whether no embedding picks its rows, which might be those of a token's type."""
    for _ in range(_LONGEST_INDEX_CHAIN):
        node = steps.flow.source(table).producer
        word = primitive(steps.model, node)
        if word in ("embedding", "gather"):
            return _counts_up(steps, [*operands(steps.model, node, word), None, None][1])
        if not node.inputs or node.inputs[0] is None:
            return True
        table = node.inputs[0]
    return False


def _counts_up(steps: Steps, indices: Operand) -> bool:
    """Whether indices are 0, 1, 2 and so on, perhaps from an offset or past the padding."""
    pending = [indices]
    for value in pending:
        if not isinstance(value, Value) or len(pending) > _LONGEST_INDEX_CHAIN:
            continue
        node = steps.flow.source(value).producer
        word = primitive(steps.model, node)
        if word in ("range", "cumsum"):
            return True
        if node.kind == "constant" and "int" in value.dtype:
            stored = small_data(node.outputs[0], _MOST_POSITIONS)
            row = [] if stored is None else stored.ravel().tolist()
            if len(row) > 2 and row == list(range(row[0], row[0] + len(row))):
                return True
        elif word == "where" and not steps.flow.carries(value):
            pending += operands(steps.model, node, word)[2:]
        elif word in _KEEPS_POSITIONS:
            pending += operands(steps.model, node, word)[:1]
    return False
