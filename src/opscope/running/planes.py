"""A tensor as a few small matrices: its channels, or the heads of an attention."""

import math
from dataclasses import dataclass

import numpy as np

from opscope.formats.runner import Array, FusedAttention
from opscope.running.summary import mask_level

MOST_PLANES = 16
_SIDE = 32
_IMAGE_SIDE = 96
_MOST_COLORS = 3
# Of a long sequence, the scores of only so many queries are worked out.
_MOST_QUERIES = 256


@dataclass(frozen=True, slots=True)
class Planes:
    """Of the first item of the batch. Where a matrix was too large, a cell is the mean of a block."""

    # plane × row × column.
    cells: Array
    # Where each plane is among all of them.
    indices: tuple[int, ...]
    total: int
    is_exact: bool


def plane_axes(shape: tuple[int, ...], channels_last: bool) -> tuple[int, int]:
    """The axes of rows and columns. The shape tells where it can, and else `channels_last`."""
    rank = len(shape)
    first, last = (rank - 2, rank - 1), (rank - 3, rank - 2)
    if rank < 4:
        return first
    outer, middle, inner = shape[-3:]
    if (outer == middle) != (middle == inner):
        return last if outer == middle else first
    if (outer <= _MOST_COLORS) != (inner <= _MOST_COLORS) and middle > _MOST_COLORS:
        return first if outer <= _MOST_COLORS else last
    return last if channels_last else first


def planes_of(numbers: Array, axes: tuple[int, int]) -> Planes | None:
    """None for a tensor that holds no matrix. Of many planes, those that vary most."""
    if numbers.ndim < 2 or not numbers.size or min(numbers.shape[axis] for axis in axes) < 2:
        return None
    stack = np.moveaxis(numbers, axes, (-2, -1))
    stack = stack[None] if stack.ndim == 2 else stack[(0,) * (stack.ndim - 3)]
    total, rows, columns = stack.shape
    chosen = np.arange(total)
    with np.errstate(all="ignore"):
        if total > MOST_PLANES:
            glimpse = stack[:, :: -(-rows // 6), :: -(-columns // 6)].astype(np.float32)
            spread = np.nan_to_num(glimpse.reshape(total, -1).std(axis=1), nan=np.inf)
            chosen = np.argsort(-spread, kind="stable")[:MOST_PLANES]
        cells = stack[chosen].astype(np.float32, copy=False)
        cells[cells <= mask_level(numbers.dtype.name)] = -np.inf
        cells = shrunk(cells, _IMAGE_SIDE if total <= _MOST_COLORS else _SIDE)
    return Planes(cells, tuple(chosen.tolist()), total, cells.shape[1:] == (rows, columns))


def shrunk(cells: Array, side: int) -> Array:
    """Planes with no side longer than `side`."""
    longest = max(cells.shape[1:])
    for axis in (1, 2):
        size = cells.shape[axis]
        # An image keeps its proportions, but a thin matrix stays thick enough to be seen.
        wanted = min(size, max(math.ceil(size * side / longest), side // 3))
        if wanted < size:
            starts = np.arange(wanted) * size // wanted
            counts = np.diff(starts, append=size).astype(np.float32)
            cells = np.add.reduceat(cells, starts, axis) / (counts[:, None] if axis == 1 else counts)
    return cells


def attention_shape(attention: FusedAttention) -> tuple[int, ...]:
    return (*attention.query.shape[:3], attention.key.shape[2])


def attention_weights(attention: FusedAttention, item: int, head: int, queries: slice = slice(None)) -> Array:
    """One head's softmax, query × key. Heads may share their keys."""
    query, key, mask = attention.query, attention.key, attention.mask
    key_head = head * key.shape[1] // query.shape[1]
    scale = query.shape[-1] ** -0.5 if attention.scale is None else attention.scale
    with np.errstate(all="ignore"):
        keys = key[item % len(key), key_head].astype(np.float32)
        scores = query[item, head, queries].astype(np.float32) @ keys.T * np.float32(scale)
        if mask is not None:
            own = np.broadcast_to(mask, attention_shape(attention))[item, head, queries]
            scores = np.where(own, scores, -np.inf) if mask.dtype == bool else scores + own.astype(np.float32)
        if attention.causal_offset is not None:
            last_seen = np.arange(query.shape[2])[queries, None] + attention.causal_offset
            scores = np.where(np.arange(len(keys)) <= last_seen, scores, -np.inf)
        highest = scores.max(axis=-1, keepdims=True)
        weights = np.exp(scores - highest)
        # A query that may look nowhere gives no weight to anything.
        return np.where(highest == -np.inf, 0, weights / weights.sum(axis=-1, keepdims=True))


def attention_planes(attention: FusedAttention) -> Planes | None:
    shape = attention_shape(attention)
    if 0 in shape:
        return None
    _, heads, queries, keys = shape
    shown = range(min(heads, MOST_PLANES))
    some = slice(None, None, -(-queries // _MOST_QUERIES))
    cells = shrunk(np.stack([attention_weights(attention, 0, head, some) for head in shown]), _SIDE)
    return Planes(cells, tuple(shown), heads, cells.shape[1:] == (queries, keys))
