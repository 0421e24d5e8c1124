"""Sparse weights. Each axis, and each axis of a block, is a level of a tree whose leaves are the values."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opscope.formats.tflite.records import Sparsity


def dense_array(values: NDArray[Any], shape: tuple[int, ...], sparsity: Sparsity) -> NDArray[Any]:
    """Raises ValueError or IndexError if the indices do not fit."""
    order, rank = sparsity.traversal_order, len(shape)
    if sorted(order[:rank]) != list(range(rank)) or len(order) != len(sparsity.levels):
        raise ValueError("the levels are not the axes")
    # For each node at the present level, its index along each of the levels so far.
    indices: list[NDArray[Any]] = []
    count = 1
    for level in sparsity.levels:
        if level.segments is None:
            if not 0 <= count * level.size <= math.prod(shape):
                raise ValueError("a level is larger than the tensor")
            children, own = np.full(count, level.size), np.tile(np.arange(level.size), count)
        else:
            children, own = np.diff(level.segments.astype(np.int64)), level.indices.astype(np.int64)
        if children.shape != (count,) or children.sum() != own.size or (own < 0).any():
            raise ValueError("the segments do not fit")
        indices, count = [*(np.repeat(index, children) for index in indices), own], own.size
    places = dict(zip(order[:rank], indices, strict=False))
    for axis, index, level in zip(order[rank:], indices[rank:], sparsity.levels[rank:], strict=True):
        blocked = sparsity.block_map[axis - rank]
        places[blocked] = places[blocked] * level.size + index
    dense = np.zeros(shape, values.dtype)
    dense[tuple(places[axis] for axis in range(rank))] = values[:count]
    return dense
