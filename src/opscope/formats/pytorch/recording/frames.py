"""The line of the model that is running."""

import linecache
import os
import sys
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from types import CodeType, FrameType

from opscope.formats.pytorch.provenance import is_layer_code, is_model_code
from opscope.ir import Span

_OUR_FOLDER = os.path.dirname(__file__) + os.sep


class _Role(Enum):
    FORWARD = auto()
    HELPER = auto()
    LAYER = auto()
    OTHER = auto()


class Lines:
    """Looks no further out than `outermost`, the frame that calls the model."""

    def __init__(self, outermost: FrameType) -> None:
        # The frame itself would keep the locals of all its callers alive.
        self._outermost = id(outermost)
        self._roles: dict[int, _Role] = {}
        self._spans: dict[tuple[str, int], Span] = {}
        # By identity, which is quicker to hash. Holding them keeps each identity theirs.
        self.codes_seen: dict[int, CodeType] = {}

    def of_operator(self) -> Span | None:
        """The innermost `forward` of the model, as export gives it; with none, its innermost function."""
        frame: FrameType | None = sys._getframe(2)
        helper = layer = None
        while frame is not None and id(frame) != self._outermost:
            role = self._roles.get(id(frame.f_code)) or self._role(frame.f_code)
            if role is _Role.FORWARD:
                return self._span(frame, frame.f_lineno)
            if role is _Role.HELPER:
                helper = helper or frame
            elif role is _Role.LAYER:
                layer = layer or frame
            frame = frame.f_back
        found = helper or layer
        return found and self._span(found, found.f_lineno)

    def innermost(self, lines: Iterable[tuple[FrameType, int]] | None = None) -> Span | None:
        """The very line, also in a helper function. `lines` go outwards, and are those running by default."""
        layer = None
        for frame, line in self._running() if lines is None else lines:
            role = self._role(frame.f_code)
            if role in (_Role.FORWARD, _Role.HELPER):
                return self._span(frame, line)
            if role is _Role.LAYER:
                layer = layer or self._span(frame, line)
        return layer

    def _running(self) -> Iterator[tuple[FrameType, int]]:
        frame: FrameType | None = sys._getframe()
        while frame is not None and id(frame) != self._outermost:
            yield frame, frame.f_lineno
            frame = frame.f_back

    def _role(self, code: CodeType) -> _Role:
        file, is_forward = code.co_filename, code.co_name == "forward"
        if is_model_code(file) and not file.startswith(_OUR_FOLDER):
            role = _Role.FORWARD if is_forward else _Role.HELPER
        else:
            role = _Role.LAYER if is_forward and is_layer_code(file) else _Role.OTHER
        self.codes_seen[id(code)] = code
        self._roles[id(code)] = role
        return role

    def _span(self, frame: FrameType, line: int) -> Span:
        key = frame.f_code.co_filename, line
        if key not in self._spans:
            self._spans[key] = Span(*key, text=linecache.getline(*key).strip())
        return self._spans[key]
