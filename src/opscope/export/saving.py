"""`view.save`: a file by its suffix. A failed save leaves an existing file whole."""

import base64
import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

from opscope.export import engine, pictures
from opscope.ir import Model, OpscopeError
from opscope.ir.errors import printable, quoted

SUFFIXES = (".html", ".svg", ".png", ".pdf", ".dot", ".json")
_PICTURES = (".svg", ".png", ".pdf")


def save(path: Path, model: Model, document: bytes, state: dict[str, Any], size: object = None) -> None:
    frame = None if size is None else pictures.checked_size(size)
    if frame and path.suffix.lower() not in _PICTURES:
        raise OpscopeError(f"cannot save {quoted(path.name)} at a size: only {', '.join(_PICTURES)} have one")
    match path.suffix.lower():
        case ".html" | ".htm":
            content = html(model, document, state).encode()
        case ".svg":
            content = pictures.svg(document, state, frame)
        case ".png":
            content = pictures.png(document, state, frame)
        case ".pdf":
            content = pictures.pdf(document, state, frame)
        case ".dot" | ".gv":
            from opscope.export.dot import to_dot

            content = to_dot(model).encode(errors="replace")
        case ".json":
            from opscope.export.relayviz import to_relayviz

            content = json.dumps(to_relayviz(model), allow_nan=False).encode()
        case _:
            raise OpscopeError(
                f"cannot save {quoted(path.name)}: the suffix must be one of {', '.join(SUFFIXES)}"
            )
    write_whole(path, content)


def html(model: Model, document: bytes, state: dict[str, Any]) -> str:
    page: str = engine.call("page", model.name, base64.b64encode(document).decode(), state)
    return page


def write_whole(path: Path, content: bytes) -> None:
    if "\0" in str(path):
        raise OpscopeError(f"cannot write {printable(str(path), 1000)}: a path has no null character")
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        try:
            draft.write_bytes(content)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OpscopeError(f"cannot write {printable(str(path), 1000)}: {error.strerror}") from None
