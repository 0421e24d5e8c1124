"""Matrices, histograms and top classes in the wire format."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opscope.formats.runner import Array
from opscope.running.planes import Planes
from opscope.running.summary import Summary

# A cell is one character: one of so many levels from this code on, or a letter for what is no number.
_LEVELS = 50
_FIRST_CODE = 40
_BINS = 31
_TALLEST_BAR = 99
_MOST_CLASSES = 5


def number_text(number: float, digits: int = 3) -> str:
    """A whole number keeps all its digits."""
    text = f"{number:.0f}" if 10 ** (digits - 1) <= abs(number) < 1e9 else f"{number:.{digits}g}"
    return (
        text.replace("nan", "NaN")
        .replace("inf", "∞")
        .replace("e+", "e")
        .replace("e-0", "e-")
        .replace("-", "−")
    )


def encode_planes(planes: Planes, count: int, is_one_scale: bool = False) -> dict[str, Any]:
    """The first `count` planes, in the order of their indices. Each has its own scale, with zero in it."""
    chosen = sorted(range(min(count, len(planes.indices))), key=planes.indices.__getitem__)
    cells = planes.cells[chosen].astype(np.float64)
    is_finite = np.isfinite(cells)
    axes = (0, 1, 2) if is_one_scale else (1, 2)
    low = np.broadcast_to(cells.min(axes, where=is_finite, initial=np.inf), len(cells))
    high = np.broadcast_to(cells.max(axes, where=is_finite, initial=-np.inf), len(cells))
    low, high = np.where(low <= high, low, 0), np.where(low <= high, high, 0)
    if not is_one_scale:
        high = np.maximum(np.abs(low), np.abs(high))
        low = np.where(low < 0, -high, 0)
    reach = np.where(high > low, high - low, 1)
    with np.errstate(invalid="ignore"):
        codes = _FIRST_CODE + np.rint((cells - low[:, None, None]) / reach[:, None, None] * _LEVELS)
    codes = np.select([is_finite, cells == -np.inf], [codes, ord("m")], ord("n"))
    return {
        "rows": cells.shape[1],
        "columns": cells.shape[2],
        "total": planes.total,
        "isExact": planes.is_exact,
        "planes": [
            {
                "index": planes.indices[at],
                "low": float(f"{low[place]:.4g}"),
                "high": float(f"{high[place]:.4g}"),
                "cells": codes[place].astype(np.uint8).tobytes().decode("ascii"),
            }
            for place, at in enumerate(chosen)
        ],
    }


def histogram(sample: Array, summary: Summary) -> list[int]:
    """The bars' heights, over the tensor's whole range."""
    if not summary.low < summary.high:
        return []
    with np.errstate(all="ignore"):
        shares = (sample.astype(np.float64) / 2 - summary.low / 2) / (summary.high / 2 - summary.low / 2)
        bins = (shares[(shares >= 0) & (shares <= 1)] * _BINS).astype(np.intp)
    counts = np.bincount(np.minimum(bins, _BINS - 1), minlength=_BINS)
    # The sample may have missed the extremes, which are known to be there.
    counts[[0, -1]] = np.maximum(counts[[0, -1]], 1)
    return [int(height) for height in np.ceil(counts * _TALLEST_BAR / counts.max())]


def top_classes(scores: Array, classes: Mapping[int, str]) -> list[dict[str, Any]]:
    """`share` is the softmax of the scores, unless they are shares already."""
    numbers = scores.astype(np.float64)
    if np.isnan(numbers).any() or not np.isfinite(numbers.max()):
        return []
    are_shares = numbers.min() >= 0 and numbers.max() <= 1 and abs(numbers.sum() - 1) < 0.1
    shares = numbers if are_shares else (raised := np.exp(numbers - numbers.max())) / raised.sum()
    return [
        {
            "label": classes.get(at, f"class {at}"),
            "share": round(float(shares[at]), 4),
            "score": number_text(numbers[at]),
        }
        for at in np.argsort(-numbers, kind="stable")[:_MOST_CLASSES].tolist()
    ]
