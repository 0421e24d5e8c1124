"""Read-only copies of tensors."""

import numpy as np

from opscope.formats.runner import Array

_SLAB_BYTES = 1 << 25
_SMALLEST = 1 << 16
_LARGEST = 1 << 22
_ALIGNMENT = 64


def frozen_copy(array: Array) -> Array:
    copy = np.array(array)
    copy.flags.writeable = False
    return copy


class Copier:
    """Puts middling tensors side by side. NumPy gives only large arrays huge pages, which fill faster."""

    def __init__(self) -> None:
        self._rest = np.empty(0, np.uint8)

    def copy(self, array: Array) -> Array:
        size = array.nbytes
        if not _SMALLEST <= size < _LARGEST or array.dtype.kind not in "biuf":
            return frozen_copy(array)
        if size > self._rest.size:
            self._rest = np.empty(_SLAB_BYTES, np.uint8)
        copy: Array = self._rest[:size].view(array.dtype).reshape(array.shape)
        self._rest = self._rest[size + -size % _ALIGNMENT :]
        np.copyto(copy, array)
        copy.flags.writeable = False
        return copy
