"""The view's own bundle, run outside a browser, so that Python draws exactly what the browser draws.

The calls are those of js/src/headless.ts. They run in a child process, as does the making of PNG and PDF:
native code that aborts, crashes at exit or cannot be interrupted then costs the caller nothing.
"""

import json
from typing import Any

from opscope.export.engine.process import Engine
from opscope.export.engine.scripts import bundle, headless_script, widget_module

__all__ = ["bundle", "call", "rasterize", "start", "typeset", "widget_module"]

_engine = Engine(headless_script)
start = _engine.start
call = _engine.call


def rasterize(**options: Any) -> bytes:
    """A PNG, from the options of `resvg_py.svg_to_bytes`."""
    return _engine.ask("rasterize", json.dumps(options).encode())


def typeset(source: str, **options: Any) -> bytes:
    """A PDF, from Typst source and the options of `typst.compile`."""
    return _engine.ask("typeset", json.dumps({"source": source, **options}).encode())
