"""The figures of one tensor, in one pass over pieces that fit the processor's cache."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from opscope.formats.runner import Array
from opscope.ir import Quantization

SAMPLE_SIZE = 1024
_PIECE = 1 << 17
_ONES = np.ones(_PIECE, np.float32)
# Masks are filled with the lowest number of their dtype, or with one nearly as low.
_MASK_LEVEL = -1e30
_HALF_MASK_LEVEL = -65000.0
# Past this ratio of the mean's square to the variance, sums in float32 would cancel.
_MOST_OFFSET = 100
_LEAST_SQUARES = 1e-20


@dataclass(frozen=True, slots=True)
class Summary:
    """The range, mean and deviation are of the ordinary elements, and NaN if there are none."""

    count: int
    zeros: int = 0
    nans: int = 0
    positive_infinities: int = 0
    negative_infinities: int = 0
    # Finite, but at the bottom of the dtype's range. They would drown every other element.
    masked: int = 0
    low: float = math.nan
    high: float = math.nan
    mean: float = math.nan
    deviation: float = math.nan

    @property
    def infinities(self) -> int:
        return self.positive_infinities + self.negative_infinities

    @property
    def nonfinite(self) -> int:
        return self.nans + self.infinities

    @property
    def ordinary(self) -> int:
        return self.count - self.nonfinite - self.masked

    @property
    def largest(self) -> float:
        return max(abs(self.low), abs(self.high))

    @property
    def norm(self) -> float:
        return math.hypot(self.mean, self.deviation) * math.sqrt(self.ordinary)


def is_numeric(array: Array) -> bool:
    return array.dtype.kind not in "OSUTMm" and array.dtype.names is None


def is_whole(array: Array) -> bool:
    """By name, as NumPy gives the 4-bit integers no kind."""
    return array.dtype.name.startswith(("int", "uint", "bool"))


def mask_level(dtype: str) -> float:
    return _HALF_MASK_LEVEL if dtype == "float16" else _MASK_LEVEL


def real_numbers(array: Array, quantization: Quantization | None = None) -> Array:
    """What the elements stand for: quantized ones dequantized, and complex ones as their magnitudes."""
    if quantization is None or not quantization.scale or not is_whole(array):
        return np.abs(array) if array.dtype.kind == "c" else array
    shape = [-1 if axis == (quantization.axis or 0) % array.ndim else 1 for axis in range(array.ndim)]
    scale, zero_point = (
        np.array(numbers, np.float32).reshape(shape if len(numbers) > 1 else ())
        for numbers in (quantization.scale, quantization.zero_point or (0,))
    )
    try:
        return np.asarray((array.astype(np.float32) - zero_point) * scale)
    except ValueError:
        # Scales for blocks, or for an axis that the tensor does not have.
        return array


def summarize(numbers: Array) -> Summary:
    if not is_numeric(numbers) or not numbers.size:
        return Summary(numbers.size)
    flat = numbers.ravel(order="K")
    pieces = [flat[start : start + _PIECE] for start in range(0, flat.size, _PIECE)]
    with np.errstate(all="ignore"):
        quick = _quick_summary(pieces, flat.size) if flat.dtype == np.float32 else None
        return quick or _careful_summary(pieces, flat.size)


def _quick_summary(pieces: list[Array], count: int) -> Summary | None:
    """None unless sums in float32 are exact enough, which they are for nearly every tensor."""
    low, high, total, squares, zeros = math.inf, -math.inf, 0.0, 0.0, 0
    for piece in pieces:
        squares += float(piece.dot(piece))
        total += float(piece.dot(_ONES[: piece.size]))
        low, high = min(low, float(piece.min())), max(high, float(piece.max()))
        zeros += int(np.count_nonzero(piece == 0))
    mean = total / count
    variance = squares / count - mean * mean
    if not _LEAST_SQUARES < squares < math.inf or mean * mean > _MOST_OFFSET * variance:
        return None
    return Summary(count, zeros, low=low, high=high, mean=mean, deviation=math.sqrt(variance))


def _careful_summary(pieces: list[Array], count: int) -> Summary:
    floor = mask_level(pieces[0].dtype.name)
    zeros = nans = positive = negative = ordinary = 0
    low, high = math.inf, -math.inf
    for piece in pieces:
        wide = piece.astype(np.float64)
        kept = wide[(wide > floor) & (wide < math.inf)]
        if kept.size < wide.size:
            nans += int(np.count_nonzero(np.isnan(wide)))
            positive += int(np.count_nonzero(wide == math.inf))
            negative += int(np.count_nonzero(wide == -math.inf))
        zeros += int(np.count_nonzero(kept == 0))
        ordinary += kept.size
        low, high = float(kept.min(initial=low)), float(kept.max(initial=high))
    counts = Summary(count, zeros, nans, positive, negative, count - ordinary - nans - positive - negative)
    if not ordinary or low == high:
        return replace(counts, low=low, high=high, mean=low, deviation=0.0) if ordinary else counts
    # Scaled to -1 … 1, so that the sums neither overflow nor cancel.
    middle, reach = low / 2 + high / 2, (high / 2 - low / 2) or 1.0
    total = squares = 0.0
    for piece in pieces:
        wide = piece.astype(np.float64)
        scaled = (wide[(wide > floor) & (wide < math.inf)] - middle) / reach
        total, squares = total + float(scaled.sum()), squares + float(scaled @ scaled)
    mean = total / ordinary
    deviation = reach * math.sqrt(max(0.0, squares / ordinary - mean * mean))
    return replace(counts, low=low, high=high, mean=middle + reach * mean, deviation=deviation)


@lru_cache(maxsize=256)
def _sampled_places(size: int) -> Array:
    return np.sort(np.random.default_rng(0).integers(0, size, SAMPLE_SIZE))


def sample_of(numbers: Array) -> Array:
    """All elements of a small tensor, else some: the same ones of every tensor of that size."""
    if numbers.size <= SAMPLE_SIZE:
        return numbers.flatten()
    places = _sampled_places(numbers.size)
    return np.asarray(numbers.reshape(-1)[places] if numbers.flags.c_contiguous else numbers.flat[places])
