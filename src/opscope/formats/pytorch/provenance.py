"""Scopes and spans, from the text that tracing left on a node. No source file is opened."""

import os
import re
from itertools import dropwhile
from typing import Any

import torch
from torch import fx

from opscope.formats.pytorch.marks import PLACE
from opscope.ir import Scope, Span
from opscope.ir.scopes import scope_from_parts

_FRAME = re.compile(r'File "([^"\n]+)", line (\d+), in ([^\n]*)(?:\n(?![ \t]*File ")[ \t]*([^\n]*))?')
# A program may have been exported on another machine.
_INSTALLED_TORCH = re.compile(r"-packages[/\\]torch[/\\]")
_TORCH_LAYER = re.compile(r"[/\\]nn[/\\]modules[/\\](?!module\.py)")
_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
_GENERATED = ("<eval_with_key>", "<torch_package", "fx_generated_")
# torch.compile spells a path as `L['self']._modules['0']`.
_SUBSCRIPT = re.compile(r"(?:\._modules)?\['?([^\]']*)'?\]")
_DYNAMO_ROOT = re.compile(r"^L\['\w+'\]")


def is_model_code(file: str) -> bool:
    """Of torch's own files only the Transformer's describes an architecture; the rest wrap one operator."""
    if file.startswith(_TORCH_FOLDER) or _INSTALLED_TORCH.search(file):
        return file.endswith("transformer.py")
    return not file.startswith(_GENERATED)


def is_layer_code(file: str) -> bool:
    return bool(_TORCH_LAYER.search(file))


class Provenance:
    """Reads the nodes of one model, and gathers the class of each scope on the way."""

    def __init__(self) -> None:
        self.classes: dict[Scope, str] = {}
        self._spans: dict[str, Span | None] = {}
        self._scopes: dict[str, Scope] = {}

    def span(self, node: fx.Node) -> Span | None:
        """The innermost line of model code."""
        if PLACE in node.meta:
            span: Span | None = node.meta[PLACE].span
            return span
        trace = node.meta.get("stack_trace") or ""
        if trace not in self._spans:
            self._spans[trace] = _span_of_trace(trace)
        return self._spans[trace]

    def scope(self, node: fx.Node) -> Scope | None:
        """Where the innermost running module lies in the module tree; None if that was not recorded."""
        scope: Scope | None = node.meta[PLACE].scope if PLACE in node.meta else None
        for path, cls in (node.meta.get("nn_module_stack") or {}).values():
            # Export invents this entry for the nodes that it adds itself.
            if path != "_empty_nn_module_stack_from_metadata_hook":
                scope = self.scope_of_path(path)
                self.classes.setdefault(scope, _short_name(cls))
        return scope

    def scope_of_path(self, path: str) -> Scope:
        if path not in self._scopes:
            plain = _SUBSCRIPT.sub(r".\1", _DYNAMO_ROOT.sub("", path))
            self._scopes[path] = scope_from_parts(plain.split("."))
        return self._scopes[path]


def _span_of_trace(trace: str) -> Span | None:
    # Where tracing knows no line of the model, it leaves the stack of whoever called it.
    frames = dropwhile(lambda frame: frame[2] != "forward", _FRAME.findall(trace))
    spans = [Span(file, int(line), text=text.strip()) for file, line, _, text in frames]
    in_model = [span for span in spans if is_model_code(span.name)]
    in_layer = [span for span in spans if is_layer_code(span.name)]
    return next(reversed(in_model or in_layer), None)


def _short_name(cls: Any) -> str:
    return cls.rpartition(".")[2] if isinstance(cls, str) else str(cls.__name__)
