"""The types that a file leaves out, with symbolic dimensions. What the file stores always wins.

The common operators have rules here, which run once for each distinct case, so a repeated block costs a
look-up a node; the others go to onnx-shape-inference. A node that cannot be inferred loses only its own
shapes. No weight is read but inline ones of a few elements, and the work is at most linear in the model.
"""

from collections.abc import Sequence
from typing import Any

from opscope.ir import Graph, Model, Node, OpscopeError, Value
from opscope.ir.limits import MAX_NESTING
from opscope.readers.onnx.inference.facts import MAX_RANK, NOTHING, Facts, common, is_small, tensor
from opscope.readers.onnx.inference.operators import Operands, Operators
from opscope.readers.onnx.weights import Weights

# Functions and loop bodies are visited more than once.
_VISITS_PER_NODE, _SPARE_VISITS = 4, 100_000
_SHAPE_DTYPES = ("int64", "int32", "bool")

_Known = dict[Value | None, Facts | None]


def infer_types(model: Model, weights: Weights) -> None:
    """Fill in the values of `model`, in place. A function's values get what holds for all of its calls."""
    nodes = model.nodes()
    if all(value.shape is not None or value._type for node in nodes for value in node.outputs):
        return
    inference = _Inference(model, weights, _VISITS_PER_NODE * len(nodes) + _SPARE_VISITS)
    known: _Known = {None: None}
    inference.run(model.main, (), known, model.attrs["opsets"], 0)
    if inference.visits_left >= 0:
        known |= inference.in_functions
    for value, facts in known.items():
        if value is not None and facts is not None:
            value.dtype, value.shape, value._type, _ = facts


class _Inference:
    def __init__(self, model: Model, weights: Weights, visits: int) -> None:
        self.in_functions: dict[Value, Facts] = {}
        self.visits_left = visits
        self._model = model
        self._weights = weights
        self._operators = Operators()
        self._constants: dict[Any, Facts] = {}
        self._calls: dict[tuple[str, Operands], list[Facts]] = {}

    def run(
        self,
        graph: Graph,
        arguments: Sequence[Facts | None],
        known: _Known,
        opsets: dict[str, int],
        depth: int,
    ) -> list[Facts]:
        """Add the values of `graph` to `known`, and give its outputs."""
        self.visits_left -= len(graph.nodes)
        if self.visits_left < 0 or depth > MAX_NESTING:
            return []
        for value, argument in zip(graph.inputs, [*arguments, *[None] * len(graph.inputs)], strict=False):
            known[value] = _with_stored(value, argument or NOTHING)
        for node in graph.nodes:
            kind, outputs = node.kind, node.outputs
            if kind == "constant":
                value = outputs[0]
                known[value] = self._constants.get(value._data) or self._constant(node)
            elif kind == "op" and len(outputs) == 1 and _needs_nothing(value := outputs[0]):
                known[value] = Facts(value.dtype, value.shape)
            elif kind != "input" and outputs:
                inputs = tuple([known.get(value, NOTHING) for value in node.inputs])
                if kind == "op":
                    found = self._operators.outputs(node, inputs, opsets)
                elif kind == "call":
                    found = self._call(node, inputs, depth)
                else:
                    found = self._control(node, inputs, known, opsets, depth + 1)
                for index, value in enumerate(outputs):
                    facts = found[index] if index < len(found) else NOTHING
                    known[value] = _with_stored(value, facts) if value.dtype or value._type else facts
        return [known.get(value) or NOTHING for value in graph.outputs]

    def _constant(self, node: Node) -> Facts:
        value = node.outputs[0]
        facts = Facts(value.dtype, value.shape, value._type)
        if value._data is None:
            return facts
        # Float contents matter only as the scales of a Resize and the bounds of a Range.
        is_scale = value.dtype == "float32" and any(
            it.op in ("Resize", "Upsample", "Range") for it in value.consumers
        )
        if (value.dtype in _SHAPE_DTYPES or is_scale) and is_small(value.shape):
            try:
                with self._weights.inline_only():
                    elements = value._data().ravel().tolist()
            except OpscopeError:
                return facts
            self._constants[value._data] = facts = tensor(value.dtype, facts.dims, elements)
        return facts

    def _call(self, node: Node, inputs: Operands, depth: int) -> list[Facts]:
        key = (node.callee or "", inputs)
        if key not in self._calls:
            # A recursive call finds this empty entry.
            self._calls[key] = []
            function = self._model.functions[key[0]]
            opsets = self._model.attrs["opsets"] | function.attrs.get("opsets", {})
            known: _Known = {None: None}
            self._calls[key] = self.run(function, inputs, known, opsets, depth + 1)
            for value, facts in known.items():
                if value is not None and facts is not None:
                    self.in_functions[value] = common(self.in_functions.get(value, facts), facts)
        return [facts for facts, name in zip(self._calls[key], node._origin.output, strict=False) if name]

    def _control(
        self, node: Node, inputs: Operands, known: _Known, opsets: dict[str, int], depth: int
    ) -> list[Facts]:
        body = node.regions.get("body")
        operands = [(facts or NOTHING)._replace(contents=None) for facts in inputs]
        scanned = node.attrs.get("num_scan_inputs")
        plain_axes = not node.attrs.keys() & {"scan_input_axes", "scan_output_axes"}
        length = None
        if (node.domain, node.op) == ("", "Loop") and body:
            before, state, after = [tensor("int64", ()), tensor("bool", ())], operands[2:], []
            skipped = 1
        elif node.op == "Scan" and body and isinstance(scanned, int) and plain_axes and opsets.get("", 1) > 8:
            before, state, skipped = [], operands[:-scanned], 0
            after = [Facts(it.dtype, it.shape[1:] if it.shape else None) for it in operands[-scanned:]]
            length = next((it.shape[0] for it in operands[-scanned:] if it.shape), None)
        else:
            branches = [self.run(region, (), known, opsets, depth) for region in node.regions.values()]
            found = list(map(common, *branches)) if node.op == "If" and len(branches) == 2 else []
            return [facts for facts, name in zip(found, node._origin.output, strict=False) if name]
        # The state may change shape from step to step: widen it until a step keeps it.
        for _ in range(MAX_RANK):
            results = self.run(body, [*before, *state, *after], known, opsets, depth)[skipped:]
            widened = list(map(common, state, results + [NOTHING] * len(state)))
            if widened == state:
                break
            state = widened
        stacked = (
            Facts(it.dtype, None if it.shape is None else (length, *it.shape)) for it in results[len(state) :]
        )
        return [facts for facts, name in zip([*state, *stacked], node._origin.output, strict=False) if name]


def _needs_nothing(value: Value) -> bool:
    """Whether the file stores all that there is to know: a whole shape, of a value that is no shape itself."""
    shape = value.shape
    if shape is None or None in shape or not value.dtype:
        return False
    return value.dtype not in _SHAPE_DTYPES or not is_small(shape)


def _with_stored(value: Value, inferred: Facts) -> Facts:
    if value._type:
        return Facts(type=value._type)
    stored, shape = value.shape, inferred.shape
    if stored is not None and shape is not None and len(stored) == len(shape):
        shape = tuple(new if old is None else old for old, new in zip(stored, shape, strict=True))
    elif stored is not None:
        shape = stored
    dtype = value.dtype or inferred.dtype
    if (dtype, shape) == inferred[:2]:
        return inferred
    return Facts(dtype, shape)
