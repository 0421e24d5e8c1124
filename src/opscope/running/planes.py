"""A tensor as a few small matrices: its channels, or the heads of an attention."""

import math
from dataclasses import dataclass

import numpy as np

from opscope.formats.runner import Array, FusedAttention
from opscope.running.summary import mask_level

MOST_HEADS = 16
MOST_MAPS = 8
_SIDE = 32
_IMAGE_SIDE = 96
_MOST_COLORS = 3
_GLIMPSE = 6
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
    stack = numbers.transpose(*(axis for axis in range(numbers.ndim) if axis not in axes), *axes)
    stack = stack[None] if stack.ndim == 2 else stack[(0,) * (stack.ndim - 3)]
    total, rows, columns = stack.shape
    with np.errstate(all="ignore"):
        glimpse = stack[:, :: -(-rows // _GLIMPSE), :: -(-columns // _GLIMPSE)].astype(np.float32)
        may_be_attention = glimpse.min() >= 0 and glimpse.max() <= 1 and _sums_to_one(stack[0, -1])
        chosen = np.arange(min(total, MOST_HEADS))
        if not may_be_attention and total > MOST_MAPS:
            spread = np.nan_to_num(glimpse.reshape(total, -1).std(axis=1), nan=np.inf)
            chosen = np.argsort(-spread, kind="stable")[:MOST_MAPS]
        side = _IMAGE_SIDE if total <= _MOST_COLORS and numbers.ndim > 3 else _SIDE
        floor = mask_level(numbers.dtype.name)
        cells = np.stack([shrunk(stack[at], side, floor) for at in chosen])
    return Planes(cells, tuple(chosen.tolist()), total, cells.shape[1:] == (rows, columns))


def _sums_to_one(row: Array) -> bool:
    return bool(abs(row.astype(np.float32).sum() - 1) < 0.25)


def shrunk(matrix: Array, side: int, floor: float = -math.inf) -> Array:
    """With no side longer than `side`. A cell whose mean is under `floor` is masked, and so is −∞."""
    cells, longest = matrix.astype(np.float32, copy=False), max(matrix.shape)
    # Along rows first, where the elements lie side by side.
    for axis in (1, 0):
        size = cells.shape[axis]
        # An image keeps its proportions, but a thin matrix stays thick enough to be seen.
        wanted = min(size, max(math.ceil(size * side / longest), side // 3))
        if wanted < size:
            edges = np.arange(wanted + 1) * size // wanted
            counts = (edges[1:] - edges[:-1]).astype(np.float32)
            cells = np.add.reduceat(cells, edges[:-1], axis) / (counts if axis else counts[:, None])
    return np.where(cells <= floor, np.float32(-np.inf), cells)


def attention_shape(attention: FusedAttention) -> tuple[int, ...]:
    return (*attention.query.shape[:3], attention.key.shape[2])


def attention_weights(attention: FusedAttention, item: int, head: int, queries: slice = slice(None)) -> Array:
    """One head's softmax, query × key. Heads may share their keys."""
    query, key, mask = attention.query, attention.key, attention.mask
    key_head = head * key.shape[1] // query.shape[1]
    scale = query.shape[-1] ** -0.5 if attention.scale is None else attention.scale
    with np.errstate(all="ignore"):
        keys = key[item % len(key), key_head].astype(np.float32)
        # Not `@`: the threads of NumPy's BLAS go on spinning, and starve those of the running model.
        scores = np.einsum("qd,kd->qk", query[item, head, queries].astype(np.float32), keys)
        scores *= np.float32(scale)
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
    shown = range(min(heads, MOST_HEADS))
    some = slice(None, None, -(-queries // _MOST_QUERIES))
    cells = np.stack([shrunk(attention_weights(attention, 0, head, some), _SIDE) for head in shown])
    return Planes(cells, tuple(shown), heads, cells.shape[1:] == (queries, keys))
