"""Means, and norms by stored statistics, in formats that spell them out."""

import math
from contextlib import suppress

from opscope.operators.reading import UnknownError
from opscope.operators.titles import NAMES, wording
from opscope.structure.concepts.concept import Concept
from opscope.structure.concepts.constants import long_axes, shape_of
from opscope.structure.concepts.formulas import reduced_axes
from opscope.structure.concepts.steps import Step, Steps

# A picture's height and width, with its channels first or last.
_SPATIAL_AXES = ((-2, -1), (-3, -2))


def find_stored_statistics(steps: Steps) -> None:
    """A BatchNorm at inference shifts each channel, and scales it by the root of a stored variance."""
    for scaling in steps.having("mul", "div"):
        if not _is_per_channel(scaling) or not steps.constants.has_root(scaling.fixed_operand()):
            continue
        parts, before = [scaling], scaling.source
        if before and before.word == "sub" and _is_per_channel(before) and steps.follower(before) is scaling:
            parts.insert(0, before)
        for word in ("mul", "add"):
            if (after := steps.follower(parts[-1])) and after.word == word and _is_per_channel(after):
                parts.append(after)
        if any(step.word in ("sub", "add") for step in parts):
            steps.merge(
                parts, "batchnorm", Concept("batchnorm", NAMES["batchnorm"], "normalization"), [scaling]
            )


def _is_per_channel(step: Step) -> bool:
    is_reversed = step.word in ("sub", "div") and step.args[:1] == [None]
    return not is_reversed and len(long_axes(step.fixed_operand()) or ()) == 1


def find_means(steps: Steps) -> None:
    """A sum that is divided by the number of its terms is a mean, and the mean of a whole map is a pool."""
    for step in steps.having("mean"):
        if _is_over_map(steps, step):
            steps.name(step, _global_pool())
    for total in steps.having("sum", "pool"):
        division = steps.follower(total)
        if division is None or division.word != "div" or division.args[0] is not total:
            continue
        divisor = steps.constants.number(division.fixed_operand())
        if divisor is None or not math.isclose(divisor, _terms(steps, total)):
            continue
        if total.word == "sum":
            mean = (
                _global_pool() if _is_over_map(steps, total) else Concept("mean", NAMES["mean"], "reduction")
            )
            steps.merge([total, division], "mean", mean, [total])
        else:
            heading = wording(steps.model, total.node).heading.replace("SumPool", "AvgPool")
            steps.merge([total, division], "pool", Concept("pool", heading, "pooling"), [total])


def _is_over_map(steps: Steps, reduction: Step) -> bool:
    is_picture = bool(reduction.values) and len(shape_of(reduction.values[0])) == 4
    return is_picture and reduced_axes(steps, reduction) in _SPATIAL_AXES


def _global_pool() -> Concept:
    return Concept("pool", "Global AvgPool", "pooling")


def _terms(steps: Steps, total: Step) -> float:
    """NaN where that is unknown."""
    reading = steps.reading(total)
    with suppress(UnknownError):
        if total.word == "pool":
            is_sum = "sum" in steps.vocabulary.pooling(reading).lower()
            return math.prod(steps.vocabulary.window(reading)) if is_sum else math.nan
        shape, axes = shape_of(total.values[0]), reduced_axes(steps, total)
        if shape and axes:
            return math.prod(size if isinstance(size := shape[axis], int) else math.nan for axis in axes)
    return math.nan
