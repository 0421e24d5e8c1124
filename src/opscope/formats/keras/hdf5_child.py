"""A script that lists an HDF5 file, or reads one array of it. It imports nothing of opscope's.

Arguments: the path, where the HDF5 data starts and ends in that file, and perhaps the name of an array.
"""

import faulthandler
import io
import json
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import h5py
import numpy as np

_STALL_SECONDS = 5
_MOST_OBJECTS = 4_000_000
_DEEPEST = 400
_MOST_BYTES = 2**31


def _end_after(seconds: int) -> None:
    """Of this process's own time, where the system counts that, so that a busy machine is no stall."""
    if sys.platform == "win32":
        faulthandler.dump_traceback_later(6 * seconds, exit=True)
    else:
        signal.setitimer(signal.ITIMER_PROF, seconds)


class _Window(io.RawIOBase):
    def __init__(self, path: str, start: int, end: int) -> None:
        self._file, self._start, self._size, self._at = io.FileIO(path), start, end - start, 0

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._start + self._at)
        count = self._file.readinto(memoryview(buffer)[: max(0, self._size - self._at)]) or 0
        self._at += count
        return count


def _plain(item: Any) -> Any:
    if isinstance(item, np.ndarray) and item.ndim:
        return [_plain(part) for part in item]
    return item.decode() if isinstance(item, bytes) else str(item)


def _described(name: str, dataset: Any) -> dict[str, Any]:
    if dataset.external or dataset.is_virtual:
        raise ValueError(f"{name} is kept in another file, where opscope does not read")
    is_bfloat = dataset.attrs.get("dtype") == "bfloat16"
    return {
        "shape": dataset.shape or (),
        "dtype": "bfloat16" if is_bfloat else dataset.dtype.name,
        "layout": "bfloat16" if is_bfloat else dataset.dtype.str,
        "offset": dataset.id.get_offset() if dataset.id.get_storage_size() else None,
    }


def _listing(file: Any) -> dict[str, Any]:
    attrs: dict[str, Any] = {}
    datasets: dict[str, Any] = {}
    pending, seen = [("", file)], {file.id}
    while pending:
        path, group = pending.pop()
        _end_after(_STALL_SECONDS)
        attrs[path] = {key: _plain(item) for key, item in group.attrs.items()}
        if len(attrs) + len(datasets) > _MOST_OBJECTS or path.count("/") > _DEEPEST:
            raise ValueError("it has more groups, or deeper ones, than opscope's limit")
        for key in reversed(list(group)):
            _end_after(_STALL_SECONDS)
            name = f"{path}/{key}".lstrip("/")
            if not isinstance(group.get(key, getlink=True), h5py.HardLink):
                raise ValueError(f"{name} is a link, which opscope does not follow")
            item = group[key]
            if isinstance(item, h5py.Dataset):
                datasets[name] = _described(name, item)
            elif isinstance(item, h5py.Group) and item.id not in seen:
                seen.add(item.id)
                pending.append((name, item))
    return {"attrs": attrs, "datasets": datasets}


def _main(path: str, start: str, end: str, name: str = "") -> None:
    with suppress(ImportError, ValueError, OSError):
        resource = import_module("resource")
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # A damaged length can ask for all the memory there is. An array needs a few copies.
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES * (4 if name else 1),) * 2)
    _end_after(_STALL_SECONDS * (12 if name else 1))
    with h5py.File(_Window(path, int(start), int(end)), "r") as file:
        answer = file[name][...].tobytes() if name else json.dumps(_listing(file)).encode()
    _end_after(_STALL_SECONDS * 12)
    sys.stdout.buffer.write(answer)


if __name__ == "__main__":
    try:
        _main(*sys.argv[1:])
    except Exception as error:
        sys.exit(f"\nCause: {str(error) or type(error).__name__}")
