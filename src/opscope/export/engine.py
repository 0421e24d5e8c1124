"""The view's own bundle, run in an embedded V8, so that Python draws exactly what the browser draws.

The calls are those of js/src/headless.ts.
"""

import atexit
import ctypes
import json
import os
import subprocess
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def bundle() -> str:
    return files("opscope.export").joinpath("bundle.js").read_text(encoding="utf-8")


class _Engine:
    def __init__(self) -> None:
        from py_mini_racer import MiniRacer

        # Made where an event loop is running, the engine would borrow that loop and die with it.
        with ThreadPoolExecutor(1) as elsewhere:
            self.context = elsewhere.submit(MiniRacer).result()
        atexit.register(self.context.close)
        self.entry: Any = self.context.eval(f"{bundle()}opscopeBundle().headless()")
        # It holds one document at a time: the last that was asked about.
        self.document: bytes | None = None

    def open(self, document: bytes) -> None:
        if document is not self.document:
            # If this is interrupted, either document may be the open one.
            self.document = None
            self.entry("open", f"[{zlib.decompress(document).decode()}]")
            self.document = document


_lock = threading.Lock()
_engine: _Engine | None = None
_is_inherited = False


def call(name: str, *arguments: Any, document: bytes | None = None) -> Any:
    run = _run_in_new_process if _is_inherited else _run
    return json.loads(run(name, json.dumps(arguments), document))


def _run(name: str, arguments: str, document: bytes | None) -> str:
    global _engine
    with _lock:
        _engine = _engine or _Engine()
        if document:
            _engine.open(document)
        return str(_engine.entry(name, arguments))


def _run_in_new_process(name: str, arguments: str, document: bytes | None) -> str:
    request = arguments.encode() + b"\n" + (document or b"")
    # The search path is passed on, as the parent may have added the package to it.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", __name__, name]
    return subprocess.check_output(command, input=request, env=environment).decode()


def _disown() -> None:
    """V8 does not survive a fork: in the child, using or freeing the engine hangs, and a new one crashes."""
    global _is_inherited
    if _engine is not None:
        atexit.unregister(_engine.context.close)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(_engine))
    _is_inherited = _is_inherited or _engine is not None or _lock.locked()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)

if __name__ == "__main__":
    _arguments = sys.stdin.buffer.readline().decode()
    sys.stdout.buffer.write(_run(sys.argv[1], _arguments, sys.stdin.buffer.read()).encode())
