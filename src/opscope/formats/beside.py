"""The files that a model keeps its weights in. None outside the model's folder is opened."""

import os
import re
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from opscope.ir import OpscopeError
from opscope.ir.errors import quoted

_SHARED_BLOB = re.compile(r"([0-9a-f]{2})/\1[0-9a-f]{62}")


class FileStamp(NamedTuple):
    identity: int
    size: int
    written: int


def stamp_of(folder: Path | None, location: str) -> FileStamp | None:
    with suppress(OSError, ValueError):
        if folder and (path := _path_within(folder, location)):
            status = path.stat()
            return FileStamp(status.st_ino, status.st_size, status.st_mtime_ns)
    return None


def has_changed(folder: Path | None, location: str, then: FileStamp | None) -> bool:
    now = stamp_of(folder, location)
    return None not in (then, now) and then != now


def read_beside(folder: Path | None, location: str, offset: int | str, size: int, owner: str) -> bytes:
    """`owner` names the tensor in a message."""
    where = f"the data of {owner} is in {quoted(location)}"
    path = path_beside(folder, location, where)
    try:
        if min(int(offset), size) < 0 or int(offset) + size > path.stat().st_size:
            raise OpscopeError(f"{where}, which is too short to hold it")
        with path.open("rb") as file:
            file.seek(int(offset))
            return file.read(size)
    except (OSError, ValueError) as error:
        raise OpscopeError(f"{where}, which cannot be read: {error}") from None


def path_beside(folder: Path | None, location: str, where: str) -> Path:
    """`where` starts the message if there is no such file in the folder."""
    if folder is None:
        raise OpscopeError(f"{where}: load the model from its path, so that this file can be found")
    try:
        path = _path_within(folder, location)
        if path is None:
            raise OpscopeError(f"{where}, outside the model's folder, where opscope does not read")
        if not path.is_file():
            raise OpscopeError(f"{where}, and there is no such file beside the model")
    except (OSError, ValueError) as error:
        raise OpscopeError(f"{where}, which cannot be read: {error}") from None
    return path


def _path_within(folder: Path, location: str) -> Path | None:
    """The real path of `location`, or None if it leads out of `folder`."""
    # A Windows path knows both kinds of slash, and drives.
    written = PureWindowsPath(location)
    if written.anchor or ".." in written.parts:
        return None
    folder = Path(os.path.realpath(folder))
    path = Path(os.path.realpath(folder.joinpath(*written.parts)))
    return path if path.is_relative_to(folder) or _is_downloaded(path, folder) else None


def _is_downloaded(path: Path, folder: Path) -> bool:
    """In the Hugging Face cache, each file under `models--NAME/snapshots` is a link to a blob.

    The blob is in `models--NAME/blobs`, or is `blobs/<xx>/<hash>` in a store that the repositories share.
    """
    for parent in folder.parents:
        repository = parent.parent
        if parent.name == "snapshots" and repository.name.startswith(("models--", "datasets--", "spaces--")):
            store = repository.parent / "blobs"
            is_shared = path.is_relative_to(store) and _SHARED_BLOB.fullmatch(
                path.relative_to(store).as_posix()
            )
            if is_shared or path.is_relative_to(repository / "blobs"):
                return True
    return False
