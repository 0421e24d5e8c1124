"""The built JavaScript: the committed bundle, or with OPSCOPE_WATCH set, what `npm run watch` last built."""

import os
from functools import cache
from pathlib import Path

from opscope.ir import OpscopeError

_EXPORT = Path(__file__).parent.parent
_WATCHED = _EXPORT.parent.parent.parent / "js" / "build" / "widget.js"
_WIDGET_ENTRY = "export default opscopeBundle().widget;"


def bundle() -> str:
    watched = _watched()
    return watched.read_text(encoding="utf-8").removesuffix(_WIDGET_ENTRY) if watched else _committed()


def headless_script() -> str:
    return f"{bundle()}opscopeBundle().headless()"


def widget_module() -> str | Path:
    """Given a path, anywidget reloads the views on screen when the file changes."""
    return _watched() or _committed() + _WIDGET_ENTRY


@cache
def _committed() -> str:
    return (_EXPORT / "bundle.js").read_text(encoding="utf-8")


def _watched() -> Path | None:
    if not os.environ.get("OPSCOPE_WATCH"):
        return None
    if not _WATCHED.exists():
        raise OpscopeError(f"OPSCOPE_WATCH is set, but there is no {_WATCHED}: run `npm run watch` in js/")
    return _WATCHED
