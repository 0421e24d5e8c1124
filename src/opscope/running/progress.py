"""One line that tells how far long work has come, and goes when it is done. Short work shows nothing."""

import sys
import time
from typing import Any

_QUIET_SECONDS = 2.0
_SECONDS_BETWEEN = 0.25


class Progress:
    def __init__(self, task: str, unit: str = "operators") -> None:
        self._task, self._unit = task, unit
        self._next = time.monotonic() + _QUIET_SECONDS
        # Taken now, as a runner may silence it. A log file gets no line that rewrites itself.
        self._terminal = sys.stderr if sys.stderr and sys.stderr.isatty() else None
        self._output: Any = None
        self._line = ""

    def advanced(self, done: int, total: int | None) -> None:
        if time.monotonic() >= self._next:
            self._next = time.monotonic() + _SECONDS_BETWEEN
            self._show(f"{self._task}: {done:,}{f' of {total:,}' if total else ''} {self._unit}")

    def _show(self, line: str) -> None:
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        if hasattr(shell, "kernel"):
            display = sys.modules["IPython"].display
            self._output = self._output or display.display({"text/plain": line}, raw=True, display_id=True)
            self._output.update({"text/plain": line} if line else {}, raw=True)
        elif self._terminal:
            print(f"\r{line:{len(self._line)}}\r{line}", end="", file=self._terminal, flush=True)
        self._line = line

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._line:
            self._show("")
