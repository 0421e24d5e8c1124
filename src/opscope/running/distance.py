"""How far one tensor is from another."""

import math
from typing import NamedTuple

import numpy as np

from opscope.formats.runner import Array
from opscope.running.records import Record
from opscope.running.summary import SAMPLE_SIZE, mask_level, sample_of

_PIECE = 1 << 16
# Channels first against channels last.
_LAYOUTS = {
    4: ((0, 2, 3, 1), (0, 3, 1, 2)),
    5: ((0, 2, 3, 4, 1), (0, 4, 1, 2, 3)),
    3: ((0, 2, 1),),
    2: ((1, 0),),
}


class Distance(NamedTuple):
    # ‖b − a‖ / ‖a‖.
    error: float
    cosine: float
    # Whether it is of all elements, and not of a sample.
    is_exact: bool


def is_real(record: Record) -> bool:
    return record.quantization is not None or "float" in record.dtype or "complex" in record.dtype


def distance(a: Record, b: Record, is_quick: bool = False) -> Distance | None:
    """None for tensors that cannot be the same thing. With `is_quick`, from samples."""
    if a.summary.count != b.summary.count or is_real(a) != is_real(b) or not (a.is_numeric and b.is_numeric):
        return None
    dtypes = a.dtype, b.dtype
    is_in_order = _squeezed(a.shape) == _squeezed(b.shape) or len(a.shape) != len(b.shape)
    if is_in_order and (is_quick or a.array is None or b.array is None):
        return _between(a.sampled(), b.sampled(), dtypes, a.summary.count <= SAMPLE_SIZE)
    old, new = a.numbers(), b.numbers()
    if old is None or new is None:
        return None
    if is_in_order:
        return _between(old.reshape(-1), new.reshape(-1), dtypes, True)
    turned = [it for it in map(old.transpose, _LAYOUTS.get(old.ndim, ())) if it.shape == new.shape]
    pick = sample_of if is_quick else np.ravel
    return min((_between(pick(it), pick(new), dtypes, not is_quick) for it in turned), default=None)


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]


def _between(old: Array, new: Array, dtypes: tuple[str, str], is_exact: bool) -> Distance:
    olds = news = both = gaps = 0.0
    old_floor, new_floor = map(mask_level, dtypes)
    for start in range(0, old.size, _PIECE):
        x, y = (it[start : start + _PIECE].astype(np.float64) for it in (old, new))
        usual = (x > old_floor) & (x < math.inf) & (y > new_floor) & (y < math.inf)
        if not usual.all():
            # What both mask, or where both have the same fault, is no difference.
            agreed = ((x <= old_floor) & (y <= new_floor)) | (x == y) | (np.isnan(x) & np.isnan(y))
            if not (usual | agreed).all():
                return Distance(math.inf, math.nan, is_exact)
            x, y = x[usual], y[usual]
        gap = y - x
        with np.errstate(over="ignore"):
            olds, news, both, gaps = (
                olds + float(x @ x),
                news + float(y @ y),
                both + float(x @ y),
                gaps + float(gap @ gap),
            )
    if not gaps:
        return Distance(0.0, 1.0, is_exact)
    if not olds or not news:
        # Zeros have no size to measure against, so the other is all error.
        return Distance(1.0, 0.0, is_exact)
    cosine = max(-1.0, min(1.0, both / math.sqrt(olds) / math.sqrt(news)))
    return Distance(math.sqrt(gaps / olds), cosine, is_exact)
