"""softmax(Q·Kᵀ)·V, with what is done to the scores on the way, or the one operator that stands for it."""

from contextlib import suppress
from dataclasses import dataclass, replace

from opscope.ir import Dim, Value
from opscope.operators.primitives import uniform_attr
from opscope.operators.reading import UnknownError
from opscope.operators.titles import NAMES
from opscope.operators.vocabulary import Heads, Operand
from opscope.structure.concepts.concept import Concept
from opscope.structure.concepts.constants import long_axes, shape_of
from opscope.structure.concepts.masks import Masks
from opscope.structure.concepts.steps import Step, Steps, by_position

_PRODUCTS = ("matmul", "einsum")
# Scales, masks, biases, soft caps, sinks, and the subtraction of the largest score.
_ON_SCORES = frozenset({"mul", "div", "add", "sub", "where", "tanh", "clip", "maximum", "max", "concat"})
_ON_WEIGHTS = frozenset({"mul", "where", "slice", "compare"})
_MOST_STEPS = 12


@dataclass(slots=True)
class DotProduct:
    step: Step
    # Those that make each, or None where one is no data.
    query: Step | None
    key: Step | None
    value: Step | None
    heads: Heads
    value_size: Dim
    masks: list[Operand]


def find_dot_products(steps: Steps, masks: Masks) -> list[DotProduct]:
    fused = [_fused(steps, step, masks) for step in steps.having("dot_product")]
    spelled_out = [_spelled_out(steps, step, masks) for step in steps.having("softmax")]
    return sorted([*fused, *filter(None, spelled_out)], key=lambda it: it.step.position)


def sight_words(heads: Heads) -> list[str]:
    return ["causal"] * heads.is_causal + [f"window {heads.window}"] * bool(heads.window)


def _concept(heads: Heads) -> Concept:
    size = [f"head size {heads.size}"] if isinstance(heads.size, int) else []
    return Concept("dot_product", NAMES["dot_product"], "attention", " · ".join(sight_words(heads) + size))


def _fused(steps: Steps, step: Step, masks: Masks) -> DotProduct:
    heads = Heads()
    with suppress(UnknownError):
        heads = steps.vocabulary.heads(steps.reading(step))
    query, key, value = [*step.args, None, None, None][:3]
    given = [*step.values, None, None, None, None]
    if given[1] is None:
        key = value = query
    heads = _with_mask(_with_shared_keys(steps, heads, key, given[1]), masks, given[3:4])
    steps.name(step, _concept(heads))
    shape = shape_of(given[2])
    return DotProduct(step, query, key, value, heads, shape[-1] if len(shape) > 3 else heads.size, given[3:4])


def _spelled_out(steps: Steps, softmax: Step, masks: Masks) -> DotProduct | None:
    before, after = _scores(softmax), _weights(softmax)
    if not before or not after:
        return None
    scores, result = before[0], after[-1]
    parts = [*before, softmax, *after]
    place = int(result.args[0] not in parts)
    value, value_operand = result.args[1 - place], result.values[1 - place]
    if value in parts or not _is_over_keys(steps, softmax, result, place):
        return None
    sides = [*scores.args[:2]]
    query_shape = shape_of(scores.values[0])
    key_operand = scores.values[1]
    for at, side in enumerate(sides):
        if (
            side
            and side.word in ("mul", "div")
            and side.user is scores
            and long_axes(side.fixed_operand()) == ()
        ):
            parts.append(side)
            sides[at] = side.source
            key_operand = side.values[side.args.index(side.source)] if at else key_operand
    given = [
        operand
        for step in parts
        if step.word in ("add", "where") or step is scores
        for slot, (arg, operand) in enumerate(zip(step.args, step.values, strict=True))
        if arg not in parts and (slot > 1 or step is not scores)
    ]
    parts += _guards(parts)
    shape = shape_of(softmax.values[0])
    is_plain = scores.word == "matmul"
    heads = Heads(
        shape[1] if len(shape) == 4 and is_plain else None, size=query_shape[-1] if query_shape else None
    )
    heads = _with_mask(_with_shared_keys(steps, heads, sides[1], key_operand), masks, given)
    if not is_plain and heads.size not in shape_of(scores.values[1])[-1:]:
        heads = replace(heads, size=None)
    value_size = shape_of(value_operand)[-1:] if result.word == "einsum" or not place else ()
    merged = steps.merge(parts, "dot_product", _concept(heads), [scores, softmax, result], may_leak=True)
    size = value_size[0] if value_size and heads.size else None
    return DotProduct(merged, sides[0], sides[1], value, heads, size, given) if merged else None


def _is_product(step: Step) -> bool:
    return step.word in _PRODUCTS and len(step.args) > 1 and None not in step.args[:2]


def _scores(softmax: Step) -> list[Step]:
    """From the nearest product to just before the softmax. Empty if there is none."""
    reached = [arg for arg in softmax.args if arg]
    for step in reached:
        if _is_product(step):
            return _leading_from(step, reached)
        if step.word in _ON_SCORES and len(reached) < 2 * _MOST_STEPS:
            reached += [arg for arg in dict.fromkeys(step.args) if arg and arg not in reached]
    return []


def _leading_from(product: Step, reached: list[Step]) -> list[Step]:
    found = [product]
    for step in sorted(reached, key=by_position):
        if step.word in _ON_SCORES and any(arg in found for arg in step.args):
            found.append(step)
    return found


def _weights(softmax: Step) -> list[Step]:
    """From just after the softmax to the product with the values. Empty if there is none."""
    reached = [*softmax.users][:_MOST_STEPS]
    for step in reached:
        if _is_product(step):
            found = [step]
            for earlier in sorted(reached, key=by_position, reverse=True):
                if earlier.word in _ON_WEIGHTS and any(user in found for user in earlier.users):
                    found.append(earlier)
            return found[::-1]
        if step.word in _ON_WEIGHTS and len(reached) + len(step.users) < _MOST_STEPS:
            reached += [user for user in step.users if user not in reached]
    return []


def _guards(parts: list[Step]) -> list[Step]:
    """What leaves the scores and comes back within a few steps, as a test for rows that are all hidden."""
    inside, found = set(parts), []
    last = max(parts, key=by_position)
    for start in parts:
        for step in start.users if start is not last and not inside.issuperset(start.users) else ():
            path: list[Step] = []
            at: Step | None = step
            while at is not None and at not in inside and at.concept is None and len(path) < 6:
                path.append(at)
                at = at.user
            if at in inside:
                found += path
    return found


def _is_over_keys(steps: Steps, softmax: Step, result: Step, place: int) -> bool:
    """Whether the weights that are summed over are those that add up to 1."""
    weights = result.values[place]
    if softmax.concept is not None or result.word == "einsum" or not isinstance(weights, Value):
        return True
    if result.args[place] is softmax and steps.view(weights).producer is not softmax.node:
        return True
    axis, rank = uniform_attr(steps.model, softmax.node, "Axis"), len(shape_of(softmax.values[0]))
    return axis is None or not rank or axis in (-1 - place, rank - 1 - place)


def _with_mask(heads: Heads, masks: Masks, given: list[Operand]) -> Heads:
    sight = masks.sight(given)
    if not sight.is_causal:
        return heads
    return Heads(heads.count, heads.for_keys, heads.size, True, heads.window or sight.window)


def _with_shared_keys(steps: Steps, heads: Heads, key: Step | None, operand: Operand) -> Heads:
    """Grouped queries share a key, which is repeated for each of them."""
    if not isinstance(heads.count, int):
        return heads
    nodes = [node for node in steps.plumbing_before(operand) if steps.plumbing[node] == "expand"]
    for node in [*nodes, key.node] if key is not None and key.word == "repeat" else nodes:
        before, after = shape_of(node.inputs[0]), shape_of(node.outputs[0])
        if len(before) == len(after) > 3:
            for one, many in zip(before[1:-1], after[1:-1], strict=True):
                if (
                    isinstance(one, int)
                    and isinstance(many, int)
                    and 0 < one < many
                    and heads.count * one % many == 0
                ):
                    return Heads(
                        heads.count, heads.count * one // many, heads.size, heads.is_causal, heads.window
                    )
    shape = shape_of(operand)
    return (
        replace(heads, for_keys=1) if heads.for_keys is None and len(shape) == 4 and shape[1] == 1 else heads
    )
