"""Norms and activations that are spelled out in arithmetic.

They are known by the numbers that they give, so the order and choice of operators does not matter.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from statistics import fmean, pstdev

from opscope.ir import Value
from opscope.operators.reading import UnknownError
from opscope.operators.titles import NAMES
from opscope.operators.vocabulary import NORMS
from opscope.structure.concepts.arithmetic import (
    POINTWISE,
    REDUCTIONS,
    SAMPLES,
    Line,
    Program,
    Vector,
    agree,
    clip,
    sigmoid,
)
from opscope.structure.concepts.concept import Concept
from opscope.structure.concepts.constants import long_axes, shape_of
from opscope.structure.concepts.steps import Step, Steps, by_position

# From the samples, and the length of the axis that they stand for.
Function = Callable[[Vector, int], Vector]


def _each(function: Callable[[float], float]) -> Function:
    return lambda xs, length: [function(x) for x in xs]


FORMULAS: list[tuple[str, Function]] = [
    ("gelu", _each(lambda x: x * (1 + math.erf(x / math.sqrt(2))) / 2)),
    ("gelu", _each(lambda x: x * sigmoid(1.702 * x))),
    ("silu", _each(lambda x: x * sigmoid(x))),
    ("mish", _each(lambda x: x * math.tanh(math.log1p(math.exp(x))))),
    ("hardswish", _each(lambda x: x * clip(x + 3, 0, 6) / 6)),
    ("hardsigmoid", _each(lambda x: clip(x + 3, 0, 6) / 6)),
    ("layernorm", lambda xs, length: [(x - fmean(xs)) / pstdev(xs) for x in xs]),
    ("rmsnorm", lambda xs, length: [x / math.sqrt(fmean(x * x for x in xs)) for x in xs]),
    ("l2norm", lambda xs, length: [x / math.sqrt(fmean(x * x for x in xs) * max(1, length)) for x in xs]),
    ("log_softmax", lambda xs, length: [x - math.log(fmean(map(math.exp, xs)) * max(1, length)) for x in xs]),
    ("softmax", lambda xs, length: [math.exp(x) / fmean(map(math.exp, xs)) / max(1, length) for x in xs]),
]
# Every formula has one of these.
_ANCHORS = {"sqrt", "rsqrt", "pow", "length", "exp"}
_ANCHORS |= {"erf", "erfc", "tanh", "sigmoid", "hardsigmoid", "relu6", "clip"}
_ARITHMETIC = frozenset({*POINTWISE, *REDUCTIONS})
_AFFINE = frozenset({"add", "sub", "mul", "div"})
_NEUTRAL = {"mul": 1.0, "add": 0.0, "sub": 0.0}
_MOST_STEPS = 16
# For an axis of unknown length: one that no model divides by.
_ANY_LENGTH = 937


@dataclass(slots=True)
class _Expression:
    """Steps, last first, that compute from the one result of `start` and from constants."""

    steps: list[Step]
    start: Step


def find_formulas(steps: Steps) -> None:
    for anchor in steps.having(*_ANCHORS):
        if anchor.word != "pow" or steps.constants.number(anchor.values[-1]) in (0.5, -0.5):
            _find_around(steps, anchor)
    # TFLite fuses the knee of a hard sigmoid into its addition.
    for anchor in steps.having("add"):
        if anchor.node.attrs and _activation(steps, anchor) == "relu6":
            _find_around(steps, anchor)


def _find_around(steps: Steps, anchor: Step) -> None:
    """A formula meets its input again soon after its anchor. Only a hard sigmoid is a plain chain."""
    pending = set(anchor.users)
    for _ in range(_MOST_STEPS // 2):
        end = min(pending, key=by_position, default=None)
        if end is None or end.word not in _ARITHMETIC:
            break
        if len(end.args) == 2 and None not in end.args and _try(steps, anchor, end):
            return
        if len(end.users) > _MOST_STEPS:
            break
        pending.remove(end)
        pending.update(end.users)
    if anchor.word in ("relu6", "clip", "add"):
        _try(steps, anchor, anchor)


def _try(steps: Steps, anchor: Step, end: Step) -> bool:
    found = [_expression([], end)]
    while (last := found[-1]) and len(found) < 3 and _may_belong(last.start, anchor, end):
        found.append(_expression(last.steps, last.start))
    # Without its first subtraction, a LayerNorm is an RMSNorm, so the widest is tried first.
    for expression in found if end is anchor else reversed(found):
        if expression is None or anchor not in expression.steps:
            continue
        parts = expression.steps[::-1]
        for _ in range(3):
            if _name(steps, anchor, parts, expression.start):
                return True
            after = steps.follower(parts[-1])
            if after is None or after.word not in ("mul", "div") or long_axes(after.fixed_operand()) != ():
                break
            parts.append(after)
    return False


def _may_belong(before: Step, anchor: Step, end: Step) -> bool:
    """A norm ignores a scale before it, and an activation a tiny shift, so agreeing is not enough."""
    if end is anchor:
        return before.word in _AFFINE
    return before is anchor or (before.word == "sub" and None not in before.args)


def _expression(later: list[Step], end: Step) -> _Expression | None:
    """Back from `end` to the nearest step through which all of its data comes."""
    found, inside, pending = [*later], set(later), {end}
    while len(found) < _MOST_STEPS and pending:
        step = max(pending, key=by_position)
        if step.word not in _ARITHMETIC or (found and not inside.issuperset(step.users)):
            return None
        found.append(step)
        inside.add(step)
        pending.remove(step)
        pending.update(filter(None, step.args))
        if len(pending) == 1:
            return _Expression(found, pending.pop())
    return None


def _name(steps: Steps, anchor: Step, parts: list[Step], start: Step) -> bool:
    lines = _lines(steps, anchor, parts, start)
    if lines is None:
        return False
    reductions = [step for step in parts if step.word in REDUCTIONS]
    found = {reduced_axes(steps, step) for step in reductions}
    if len(found) > 1 or () in found:
        return False
    axes, shape = (found.pop(), shape_of(reductions[0].values[0])) if found else ((), ())
    sizes = [shape[axis] if shape else None for axis in axes]
    length = math.prod([size if isinstance(size, int) else 0 for size in sizes])
    word = _recognised(lines, length or _ANY_LENGTH)
    if word == "layernorm" and _is_of_groups(steps, reductions[0], axes):
        word, parts = "groupnorm", parts + _scale_and_shift(steps, parts[-1])
    elif word in NORMS:
        word, parts = _as_norm(steps, word, parts, axes, len(shape))
    elif any(long_axes(step.fixed_operand()) for step in parts):
        return False
    if not word:
        return False
    concept = Concept(
        word, NAMES[word], "normalization" if word in NORMS or word == "l2norm" else "activation"
    )
    return steps.merge(parts, word, concept, [*reductions, anchor]) is not None


@lru_cache(maxsize=1024)
def _recognised(lines: tuple[Line, ...], length: int) -> str:
    found = Program(lines, length).run()
    return next((word for word, it in FORMULAS if found and agree(found, it(SAMPLES, length))), "")


def _lines(steps: Steps, anchor: Step, parts: list[Step], start: Step) -> tuple[Line, ...] | None:
    lines: list[Line] = []
    places = {start: "0"}
    entry = None
    for step in parts:
        word = step.word
        operands: list[str | float] = []
        count = 1 if word in REDUCTIONS or word in ("clip", "relu6", "softplus") else len(step.args)
        for arg, value in zip(step.args[:count], step.values, strict=False):
            if arg is not None and isinstance(value, Value):
                # Two halves of a split, or a tensor and its transpose, are not one input.
                if arg is start:
                    entry = entry or steps.view(value)
                    if steps.view(value) is not entry:
                        return None
                elif value.producer is not arg.node and steps.is_transposed(value):
                    return None
                operands.append(places[arg])
            elif long_axes(value) and word in _NEUTRAL and step.position > anchor.position:
                operands.append(_NEUTRAL[word])
            elif (number := steps.constants.number(value)) is not None:
                operands.append(number)
            else:
                return None
        try:
            if word == "clip":
                operands += steps.vocabulary.bounds(steps.reading(step))
            elif word == "hardsigmoid":
                operands.append(steps.vocabulary.slope(steps.reading(step)))
        except UnknownError:
            return None
        lines.append((word, tuple(operands)))
        if step.node.attrs and word in _AFFINE and (activation := _activation(steps, step)):
            lines.append((activation, (str(len(lines)),)))
        places[step] = str(len(lines))
    return tuple(lines)


def _activation(steps: Steps, step: Step) -> str:
    with suppress(UnknownError):
        return steps.vocabulary.activation(steps.reading(step))
    return ""


def _as_norm(
    steps: Steps, word: str, parts: list[Step], axes: tuple[int, ...], rank: int
) -> tuple[str, list[Step]]:
    """Its axes and those of its weights tell which norm it is, if any. Its scale and shift are added."""
    if rank > 1 and -rank in axes:
        is_over_batch = word == "layernorm" and len(axes) == rank - 1
        return ("batchnorm", parts + _scale_and_shift(steps, parts[-1])) if is_over_batch else ("", parts)
    is_spatial = rank == 4 and axes in ((-2, -1), (-3, -2))
    weighted = {-1, -3}.difference(axes) if is_spatial else set(axes)
    ending = _scale_and_shift(steps, parts[-1])
    weights = [along for step in parts + ending[:1] if step.word == "mul" and (along := _weight_axes(step))]
    is_plain = axes == (-1,) or (rank == 4 and axes == (-3,)) or axes == tuple(range(1 - rank, 0))
    if not all(along <= weighted for along in weights) or not (weights or is_plain or is_spatial):
        return "", parts
    if is_spatial:
        word = "instancenorm" if word == "layernorm" else ""
    return word, [*parts, *takewhile(lambda step: _weight_axes(step) <= weighted, ending)]


def _is_of_groups(steps: Steps, reduction: Step, axes: tuple[int, ...]) -> bool:
    """Whether the channels were cut into groups, and each is reduced together with the places."""
    given = reduction.values[0]
    if not isinstance(given, Value) or len(axes) < 2:
        return False
    cut = shape_of(given)
    for node in steps.plumbing_before(given):
        whole = shape_of(node.inputs[0])
        if steps.plumbing[node] == "reshape" and len(whole) == len(cut) - 1:
            at = next((at for at, size in enumerate(whole) if size != cut[at]), None)
            is_cut = at is not None and whole[at + 1 :] == cut[at + 2 :] and cut[at] != 1
            return at is not None and is_cut and at - len(cut) not in axes and at + 1 - len(cut) in axes
    return False


def _weight_axes(step: Step) -> set[int]:
    shape = shape_of(step.fixed_operand())
    return {axis for axis, size in enumerate(shape, -len(shape)) if size != 1}


def reduced_axes(steps: Steps, reduction: Step) -> tuple[int, ...]:
    """Counted from the back. Empty if unknown."""
    values = reduction.values
    given = values[1] if len(values) > 1 and reduction.args[1] is None else None
    try:
        listed = steps.constants.numbers(given) if isinstance(given, Value) else None
        axes = listed or steps.vocabulary.axes(steps.reading(reduction))
    except UnknownError:
        return ()
    rank = len(shape_of(values[0]))
    if not all(-max(rank, 1) <= axis < rank for axis in axes):
        return ()
    return tuple(sorted([int(axis if axis < 0 else axis - rank) for axis in axes]))


def _scale_and_shift(steps: Steps, last: Step) -> list[Step]:
    found: list[Step] = []
    for word in ("mul", "add"):
        after = steps.follower(last)
        if after is not None and after.word == word and long_axes(after.fixed_operand()):
            found.append(last := after)
    return found
