"""A weight's statistics, for the details panel. The decoder is in js/src/ui/host.ts."""

import math
from typing import Any

import numpy as np

from opscope.ir import OpscopeError, Value

_BINS = 31
_MOST_INTEGER_BINS = 32
# A weight is read a piece at a time, as a whole one in float64 could be many times the model's size.
_PIECE = 1 << 20


def statistics(value: Value) -> dict[str, Any] | str:
    """The figures, or a sentence that says why there are none."""
    try:
        array = value.data().reshape(-1)
    except OpscopeError as error:
        return f"No statistics: {error}."
    if array.dtype.kind in "cOSU":
        return f"No statistics: the data is {value.dtype}."
    is_whole = "int" in array.dtype.name or array.dtype.kind == "b"
    pieces = [array[start : start + _PIECE] for start in range(0, array.size, _PIECE)]
    zeros = nans = count = 0
    low, high = np.inf, -np.inf
    for piece in pieces:
        numbers = piece.astype(np.float64)
        finite = numbers[np.isfinite(numbers)]
        zeros += int(np.count_nonzero(finite == 0))
        nans += int(np.count_nonzero(np.isnan(numbers)))
        count += finite.size
        low, high = finite.min(initial=low), finite.max(initial=high)
    return {
        "count": array.size,
        "zeros": zeros,
        "nans": nans,
        "infinities": array.size - count - nans,
        "finite": _distribution(pieces, count, float(low), float(high), is_whole) if count else None,
    }


def _distribution(pieces: list[Any], count: int, low: float, high: float, is_whole: bool) -> dict[str, Any]:
    # Scaled to -1 … 1 first, so that the sums neither overflow nor cancel.
    middle, reach = low / 2 + high / 2, (high / 2 - low / 2) or 1.0
    # Each bin of integers holds equally many of them, or the bars would draw a comb.
    width = 2 ** max(0, math.ceil(math.log2((high - low + 1) / _MOST_INTEGER_BINS))) if is_whole else 0
    histogram = np.zeros(int((high - low) // width) + 1 if is_whole else _BINS, np.int64)
    total = squares = 0.0
    for piece in pieces:
        numbers = piece.astype(np.float64)
        scaled = np.clip((numbers[np.isfinite(numbers)] - middle) / reach, -1, 1)
        if is_whole:
            histogram += np.bincount(((numbers - low) // width).astype(np.intp), minlength=len(histogram))
        else:
            histogram += np.histogram(scaled, _BINS, (-1, 1))[0]
        total += float(scaled.sum())
        squares += float(scaled @ scaled)
    mean = total / count
    return {
        "min": low,
        "max": high,
        "mean": middle + reach * mean,
        "deviation": reach * max(0.0, squares / count - mean * mean) ** 0.5,
        "histogram": histogram.tolist(),
    }
