"""The data of constants that may be read without being asked: small ones, and never from another file."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from opscope.ir.errors import OpscopeError
from opscope.ir.model import Value

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True)
class LiveData:
    """A value's `data` that is read from what the user can change: a module's tensor, or a file."""

    read: Callable[[], NDArray[Any]]
    # Since the model was loaded.
    has_changed: Callable[[], bool] = bool

    def __call__(self) -> NDArray[Any]:
        return self.read()


@dataclass(frozen=True, eq=False)
class Unwatched:
    """A `has_changed` that cannot tell. Two models that read one `holder` agree whatever was done to it."""

    holder: object

    def __call__(self) -> bool:
        return False

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (bool,)


class ExternalData(LiveData):
    """Opens another file, which only a call of `Value.data` may do."""


@dataclass(frozen=True)
class StoredData:
    """A value's `data` whose bytes its type does not tell: they are sparse, or several tensors share them."""

    read: Callable[[], NDArray[Any]]
    size: int
    # Equal for the tensors of one model that are the same bytes.
    place: Hashable = None

    def __call__(self) -> NDArray[Any]:
        return self.read()


def storage_of(value: Value) -> StoredData | None:
    data = value._data.read if isinstance(value._data, LiveData) else value._data
    return data if isinstance(data, StoredData) else None


def small_data(value: Value, most_elements: int) -> NDArray[Any] | None:
    """None if the value is no constant, is larger, or has its data elsewhere or nowhere."""
    if value._data is None or isinstance(value._data, ExternalData):
        return None
    if value.shape is None:
        # A literal that is no tensor, such as a shape, is small.
        is_small = bool(value.type) and not value.dtype and value.producer.op == "Constant"
    else:
        sizes = [size for size in value.shape if isinstance(size, int)]
        is_small = len(sizes) == len(value.shape) and 0 <= math.prod(sizes) <= most_elements
    try:
        array = value.data() if is_small else None
    except OpscopeError:
        return None  # A model whose weights are missing can still be shown and saved.
    return array if array is not None and array.size <= most_elements else None
