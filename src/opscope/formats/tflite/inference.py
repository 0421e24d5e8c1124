"""Every shape again, from the inputs' own. A file stores only which of a tensor's sizes may change."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from opscope.formats.tflite import shapes
from opscope.formats.tflite.shapes import MOST_CONTENTS, Array, MisfitError, Operation, blank, has_contents
from opscope.ir import Graph, Model, Node, Shape, Value
from opscope.ir.constants import small_data
from opscope.ir.limits import MAX_NESTING
from opscope.operators import family

_RULE_BY_FAMILY = {
    "elementwise": shapes.elementwise,
    **dict.fromkeys(("activation", "normalization", "quantization"), shapes.same),
}
_SIZE_DTYPES = ("int32", "int64", "float32", "bool")
_RULE_ERRORS = (LookupError, TypeError, ValueError, ArithmeticError)
# Functions and loop bodies are visited more than once.
_VISITS_PER_NODE, _SPARE_VISITS = 4, 100_000

# None where a tensor's shape is not wholly known.
_Known = list[Array | None]


def infer_again(model: Model) -> dict[Node, str]:
    inference = _Inference(model)
    with np.errstate(all="ignore"):
        inference.run(model.main, [], 0)
    for value, found in inference.found.items() if inference.visits_left >= 0 else ():
        if len(found) == 1 and None not in found and not value._type:
            [value.shape] = found
    return inference.misfits


class _Inference:
    def __init__(self, model: Model) -> None:
        self.misfits: dict[Node, str] = {}
        # The shapes that each value has had, over all calls and turns.
        self.found: dict[Value, set[Shape | None]] = {}
        self.visits_left = _VISITS_PER_NODE * len(model.nodes()) + _SPARE_VISITS
        self._model = model

    def run(self, graph: Graph, arguments: _Known, depth: int) -> _Known:
        self.visits_left -= len(graph.nodes)
        if self.visits_left < 0 or depth > MAX_NESTING:
            self.visits_left = -1
            return []
        known: dict[Value | None, Array | None] = {}
        self._note(graph.inputs, arguments, known)
        for node in graph.nodes:
            if node.kind == "constant":
                self._note(node.outputs, [small_data(node.outputs[0], MOST_CONTENTS)], known)
            elif node.kind != "input":
                self._note(
                    node.outputs, self._results(node, [known.get(it) for it in node.inputs], depth), known
                )
        return [known.get(value) for value in graph.outputs]

    def _note(self, values: Sequence[Value], arrays: _Known, known: dict[Value | None, Array | None]) -> None:
        for value, array in zip(values, [*arrays, *[None] * len(values)], strict=False):
            known[value] = array = _stored(value) if array is None else _kept(array, value)
            self.found.setdefault(value, set()).add(None if array is None else array.shape)

    def _results(self, node: Node, operands: _Known, depth: int) -> _Known:
        if node.callee is not None:
            return self.run(self._model.functions[node.callee], operands, depth + 1)
        if node.op == "WHILE" and node.regions:
            return self._loop(node, operands, depth + 1)
        if node.op in ("IF", "STABLEHLO_CASE") and node.regions:
            misfits, self.misfits = self.misfits, {}
            branches = [self.run(region, operands[1:], depth + 1) for region in node.regions.values()]
            # A branch that may not run need not fit.
            self.misfits = misfits
            return _common(*branches)
        rule = shapes.RULES.get(node.op)
        if rule is None and not node.op.startswith("STABLEHLO_"):
            rule = _RULE_BY_FAMILY.get(family(self._model, node))
        if rule is None or any(
            a is None and b is not None for a, b in zip(operands, node.inputs, strict=True)
        ):
            return []
        try:
            results = rule(Operation(node.op, operands, node.attrs, len(node.outputs)))
        except _RULE_ERRORS as error:
            if isinstance(error, MisfitError):
                self.misfits[node] = str(error)
            return []
        return [*results] if isinstance(results, list) else [results]

    def _loop(self, node: Node, operands: _Known, depth: int) -> _Known:
        """A part of the state that changes shape from turn to turn is unknown from then on."""
        state = _common(operands)
        while True:
            turn = {name: self.run(region, state, depth) for name, region in node.regions.items()}
            before, state = state, _common(state, turn.get("body", []))
            if [it is None for it in state] == [it is None for it in before]:
                return state


def _common(*alternatives: _Known) -> _Known:
    return [
        blank(first.shape)
        if first is not None and all(it is not None and it.shape == first.shape for it in rest)
        else None
        for first, *rest in zip(*alternatives, strict=False)
    ]


def _stored(value: Value) -> Array | None:
    with suppress(TypeError, ValueError):
        return blank(value.shape)  # type: ignore[arg-type]
    return None


def _kept(array: Array, value: Value) -> Array:
    """Contents are kept only where they may be sizes."""
    is_plain = value.dtype in _SIZE_DTYPES and value.quantization is None
    if has_contents(array) and is_plain and math.prod(array.shape) <= MOST_CONTENTS:
        return array.astype(value.dtype)
    return blank(array.shape)
