"""Layers and lines for the operators of TorchScript, which runs with no Python call or frame.

Its compiled graph knows both. Each operator that runs is matched with the next of that name in the graph.
"""

import linecache
import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import torch
from torch import fx
from torch.jit._fuser import optimized_execution

from opscope.formats.pytorch.marks import WEIGHT, Place
from opscope.formats.pytorch.provenance import is_model_code
from opscope.formats.pytorch.recording.calls import LayerCall
from opscope.formats.pytorch.tree import joined
from opscope.ir import Span
from opscope.ir.scopes import scope_from_parts

# A hierarchy reads `features(Sequential).0(Linear)`, and a called function is in it as an unknown instance.
_INSTANCE = re.compile(r"(?:^|\.)(?!UNKNOWN_INSTANCE)([^.(]+)\(")
# As `script` and `trace` write a line.
_LINE = re.compile(r'File "([^"\n]+)", line (\d+)|^(.+)\((\d+)\): \w+$', re.MULTILINE)
_DISPATCHED_AS = dict.fromkeys(("aten::Bool", "aten::Int", "aten::Float"), "aten::item")


class ScriptPlaces:
    def __init__(self, module: torch.jit.ScriptModule, call: LayerCall, span: Span | None) -> None:
        self._last = Place(call.serials, call.scope, span)
        self._places: list[Place] = []
        self._positions: dict[str, list[int]] = {}
        self._next = 0
        # With the optimizer off, only one level of calls is inlined.
        with optimized_execution(True):
            graph = module.inlined_graph
        for node in _in_order(graph.nodes()):
            path = joined(call.path, ".".join(_INSTANCE.findall(node.getModuleHierarchy())))
            kind = _DISPATCHED_AS.get(node.kind(), node.kind())
            self._positions.setdefault(kind, []).append(len(self._places))
            scope = scope_from_parts(path.split("."))
            self._places.append(Place(call.serials, scope, _span(node.sourceRange()) or span))

    def place(self, operator: Any, operands: tuple[Any, ...]) -> Place:
        positions = self._positions.get(operator._schema.name, [])
        at = bisect_left(positions, self._next)
        # A loop goes back to an earlier one.
        in_turn = positions[at:] + positions[:at]
        owners = [
            scope_from_parts(operand.meta[WEIGHT].name.split(".")[:-1])
            for operand in operands
            if isinstance(operand, fx.Node) and WEIGHT in operand.meta
        ]
        # A weight tells an operator from its like in a branch that was not taken.
        fitting = (position for position in in_turn if self._places[position].scope in owners)
        if in_turn:
            position = next(fitting, in_turn[0]) if owners else in_turn[0]
            self._last, self._next = self._places[position], position + 1
        return self._last


def _in_order(nodes: Any) -> Iterator[Any]:
    for node in nodes:
        if not node.kind().startswith("prim::"):
            yield node
        for block in node.blocks():
            yield from _in_order(block.nodes())


def _span(source_range: str) -> Span | None:
    for found in _LINE.finditer(source_range):
        file, line = found[1] or found[3], int(found[2] or found[4])
        if is_model_code(file):
            return Span(file, line, text=linecache.getline(file, line).strip())
    return None
