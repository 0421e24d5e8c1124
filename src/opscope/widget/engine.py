"""The view's own bundle, run in an embedded V8, so that Python draws exactly what the browser draws.

The calls are those of js/src/headless.ts.
"""

import atexit
import json
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.resources import files
from typing import Any

_lock = threading.Lock()
# The engine holds one document at a time: the last that was asked about.
_open_document: bytes | None = None


@cache
def bundle() -> str:
    return files("opscope.widget").joinpath("bundle.js").read_text(encoding="utf-8")


@cache
def _entry() -> Any:
    from py_mini_racer import MiniRacer

    # Made where an event loop is running, the engine would borrow that loop and die with it.
    with ThreadPoolExecutor(1) as elsewhere:
        context = elsewhere.submit(MiniRacer).result()
    atexit.register(context.close)
    return context.eval(f"{bundle()}opscopeBundle().headless()")


def call(name: str, *arguments: Any, document: bytes | None = None) -> Any:
    global _open_document
    with _lock:
        if document is not None and document is not _open_document:
            _entry()("open", f"[{zlib.decompress(document).decode()}]")
            _open_document = document
        return json.loads(_entry()(name, json.dumps(arguments)))
