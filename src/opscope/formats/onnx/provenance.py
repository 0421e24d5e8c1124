"""The scope and span that an exporter recorded on a node: PyTorch's metadata and stack traces."""

import re
from typing import Any

from opscope.formats.onnx.messages import parse
from opscope.ir import Scope, Span
from opscope.ir.limits import MAX_NESTING
from opscope.ir.scopes import scope_from_parts

# How a serialized metadata entry starts: the key's tag and length, then the key.
_NAMESPACE = b"\n\x09namespace"
_STACK_TRACE = b"\n\x1apkg.torch.onnx.stack_trace"
# What torch.export records for the nodes that its own passes add.
_NO_MODULE = "_empty_nn_module_stack_from_metadata_hook"

_PYTHON_FRAME = re.compile(r'^ *File "([^"\n]*)", line (\d{1,9}).*(?:\n +(?!File ")(\S.*))?', re.M)
_TORCHSCRIPT_FRAME = re.compile(r"^(\S.*\.py)\((\d{1,9})\): ", re.M)
_INSIDE_TORCH = re.compile(r"(?:^|-packages[/\\])torch[/\\]|^<eval_with_key>")


class Provenance:
    def __init__(self) -> None:
        self.scope_classes: dict[Scope, str] = {}
        self._scopes: dict[bytes, Scope | None] = {}
        self._levels: dict[str, Scope] = {}
        self._spans: dict[bytes, Span | None] = {}
        self._last_entries: list[bytes] = []
        self._last: tuple[Scope | None, Span | None] = (None, None)

    def found_scopes(self) -> bool:
        return any(self._scopes.values())

    def of_node(self, message: Any, name: str) -> tuple[Scope | None, Span | None]:
        """With no stack trace, the span is the node's name."""
        entries = message.metadata_props[:]
        # One PyTorch operator becomes a run of ONNX nodes with the same metadata.
        if entries != self._last_entries:
            self._last_entries, self._last = entries, self._of_metadata(entries)
        scope, span = self._last
        if span is not None:
            return self._last
        if doc_string := message.doc_string:
            if doc_string not in self._spans:
                self._spans[doc_string] = _span_of_trace(doc_string.decode(errors="replace"))
            span = self._spans[doc_string]
        return scope, span or (Span(name) if name else None)

    def _of_metadata(self, entries: list[bytes]) -> tuple[Scope | None, Span | None]:
        scope = span = None
        for entry in entries:
            if entry.startswith(_NAMESPACE):
                # After the last slash comes the operator, and before the value its length, up to two bytes.
                modules = entry[len(_NAMESPACE) + 3 : entry.rfind(b"/")]
                if modules not in self._scopes:
                    self._scopes[modules] = self._read_namespace(parse("StringStringEntryProto", entry).value)
                scope = self._scopes[modules]
            elif entry.startswith(_STACK_TRACE):
                if entry not in self._spans:
                    self._spans[entry] = _span_of_trace(parse("StringStringEntryProto", entry).value)
                span = self._spans[entry]
        return scope, span

    def _read_namespace(self, namespace: str) -> Scope | None:
        """`: Net/layers.0: Block/layers.0.fc: Linear/linear: aten.linear.default` is in `layers.0`, `fc`."""
        levels = namespace.split("/")[:-1]
        if not levels or levels[0].startswith(_NO_MODULE):
            return None
        for level in levels:
            if level not in self._levels:
                path, _, module_class = level.partition(": ")
                self._levels[level] = scope = scope_from_parts(path.split(".")[:MAX_NESTING])
                if scope and module_class:
                    self.scope_classes.setdefault(scope, module_class.rpartition(".")[2])
        return self._levels[levels[-1]]


def _span_of_trace(trace: str) -> Span | None:
    """The innermost frame of the model's own code, or else the innermost."""
    frames = _PYTHON_FRAME.findall(trace)[::-1] or [(*it, "") for it in _TORCHSCRIPT_FRAME.findall(trace)]
    if not frames:
        return None
    file, line, text = next((frame for frame in frames if not _INSIDE_TORCH.search(frame[0])), frames[0])
    return Span(file, int(line), text=text.strip())
