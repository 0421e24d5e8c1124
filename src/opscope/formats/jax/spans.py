"""The line of the user's code that made an equation."""

import linecache
import os
import sys
from functools import cached_property
from traceback import extract_tb
from types import CodeType
from typing import Any

from opscope.formats.jax.closures import LIBRARIES
from opscope.ir import Span

_OURS = os.path.dirname(__file__) + os.sep


class Spans:
    def __init__(self) -> None:
        self._known: dict[tuple[CodeType, int], Span] = {}

    @cached_property
    def _libraries(self) -> tuple[str, ...]:
        folders = (it for name in LIBRARIES if name in sys.modules for it in sys.modules[name].__path__)
        return (
            *(folder + os.sep for folder in folders),
            _OURS,
            "<frozen",
            sys.modules["contextlib"].__file__ or _OURS,
        )

    def of_error(self, error: BaseException) -> Span | None:
        frames = reversed(extract_tb(error.__traceback__))
        own = next((it for it in frames if not it.filename.startswith(self._libraries)), None)
        return own and Span(own.filename, own.lineno)

    def of(self, equation: Any) -> Span | None:
        traceback = equation.source_info.traceback
        for code, offset in zip(*traceback.raw_frames(), strict=True) if traceback else ():
            if code.co_filename.startswith(_OURS) and code.co_name == "flat":
                break
            if not code.co_filename.startswith(self._libraries):
                if (code, offset) not in self._known:
                    line = traceback.code_addr2line(code, offset)
                    text = linecache.getline(code.co_filename, line).strip()
                    self._known[code, offset] = Span(code.co_filename, line, None, text)
                return self._known[code, offset]
        return None
