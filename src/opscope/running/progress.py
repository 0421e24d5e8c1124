"""One line that tells how far long work has come. Short work prints nothing."""

import sys
import time
from typing import Any

_QUIET_SECONDS = 2.0
_SECONDS_BETWEEN = 0.25


class Progress:
    def __init__(self, task: str, unit: str = "operators") -> None:
        self._task, self._unit = task, unit
        self._next = time.monotonic() + _QUIET_SECONDS
        self._width = 0

    def advanced(self, done: int, total: int | None) -> None:
        # A log file gets no line that rewrites itself.
        if time.monotonic() < self._next or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
            return
        self._next = time.monotonic() + _SECONDS_BETWEEN
        line = f"{self._task}: {done:,}{f' of {total:,}' if total else ''} {self._unit}"
        self._width = max(self._width, len(line))
        print(f"\r{line}", end="", file=self._stream, flush=True)

    @property
    def _stream(self) -> Any:
        # A notebook paints stderr red.
        return sys.stdout if "ipykernel" in sys.modules else sys.stderr

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=self._stream, flush=True)
