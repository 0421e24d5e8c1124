"""One line that tells how far long work has come. Short work prints nothing."""

import sys
import time

_QUIET_SECONDS = 2.0
_SECONDS_BETWEEN = 0.25


class Progress:
    def __init__(self, task: str, unit: str = "operators") -> None:
        self._task, self._unit = task, unit
        self._next = time.monotonic() + _QUIET_SECONDS
        self._width = 0
        # A notebook paints stderr red. The stream is taken now, as a runner may silence it.
        is_notebook = "ipykernel" in sys.modules
        self._stream = sys.stdout if is_notebook else sys.stderr
        # A log file gets no line that rewrites itself.
        self._is_watched = is_notebook or bool(self._stream and self._stream.isatty())

    def advanced(self, done: int, total: int | None) -> None:
        if not self._is_watched or time.monotonic() < self._next:
            return
        self._next = time.monotonic() + _SECONDS_BETWEEN
        line = f"{self._task}: {done:,}{f' of {total:,}' if total else ''} {self._unit}"
        self._width = max(self._width, len(line))
        print(f"\r{line}", end="", file=self._stream, flush=True)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=self._stream, flush=True)
