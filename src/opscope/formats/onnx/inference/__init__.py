"""The types that a file leaves out, with symbolic dimensions. What the file stores always wins.

The common operators have rules here, which run once for each distinct case, so a repeated block costs a
look-up a node; the others go to onnx-shape-inference. A node that cannot be inferred loses only its own
shapes. No weight is read but inline ones of a few elements, and the work is at most linear in the model.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from opscope.formats.onnx.attributes import constant_fields
from opscope.formats.onnx.graphs import function_key
from opscope.formats.onnx.inference.context import Context
from opscope.formats.onnx.inference.facts import MAX_RANK, NOTHING, Facts, common, is_small, tensor
from opscope.formats.onnx.inference.operators import Operands, Operators, not_omitted
from opscope.formats.onnx.messages import parse
from opscope.formats.onnx.source import Source
from opscope.ir import Graph, Model, Node, OpscopeError, Value
from opscope.ir.constants import ExternalData
from opscope.ir.limits import MAX_NESTING

# Functions and loop bodies are visited more than once.
_VISITS_PER_NODE, _SPARE_VISITS = 4, 100_000
_TAKE_SCALES = ("Resize", "Upsample", "Range")
_SHAPE_DTYPES = ("int64", "int32", "bool")

_Known = dict[Value | None, Facts | None]


def infer_types(model: Model) -> dict[Node, str]:
    """Fill in the values of `model`, in place. A function's values get what holds for all of its calls."""
    nodes = model.nodes()
    if all(_is_whole(value) for node in nodes if node.kind != "input" for value in node.outputs):
        return {}
    inference = _Inference(model, model._source, _VISITS_PER_NODE * len(nodes) + _SPARE_VISITS)
    known: _Known = {None: None}
    inference.run(model.main, (), known, Context(model.attrs["opsets"]), 0)
    if inference.visits_left >= 0:
        known.update(inference.in_functions.items())
    for value, facts in known.items():
        if value is not None and facts is not None:
            value.dtype, value.shape, value._type, _ = facts
    return {}


class _Inference:
    def __init__(self, model: Model, source: Source, visits: int) -> None:
        self.in_functions: dict[Value, Facts] = {}
        self.visits_left = visits
        self._model = model
        self._weights = source.weights
        definitions = {function_key(function): function for function in source.model.functions}
        self._definitions = dict(zip(list(model.functions)[1:], definitions.values(), strict=True))
        self._operators = Operators(source.weights)
        self._constants: dict[Any, Facts] = {}
        self._calls: dict[tuple[Any, ...], list[Facts]] = {}

    def run(
        self,
        graph: Graph,
        arguments: Sequence[Facts | None],
        known: _Known,
        context: Context,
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
                known[value] = self._constants.get(value._data) or self._constant(node, context)
            elif kind == "op" and len(outputs) == 1 and _needs_nothing(value := outputs[0]):
                known[value] = Facts(value.dtype, value.shape)
            elif kind != "input" and outputs:
                inputs = tuple([known.get(value, NOTHING) for value in node.inputs])
                if kind == "op":
                    found = self._operators.outputs(node, inputs, context)
                elif kind == "call":
                    found = self._call(node, inputs, context, depth)
                else:
                    found = self._control(node, inputs, known, context, depth + 1)
                for index, value in enumerate(outputs):
                    facts = found[index] if index < len(found) else NOTHING
                    known[value] = _with_stored(value, facts) if value.dtype or value._type else facts
        return [known.get(value) or NOTHING for value in graph.outputs]

    def _constant(self, node: Node, context: Context) -> Facts:
        value = node.outputs[0]
        dtype, shape, data = value.dtype, value.shape, value._data
        if data is None and (attributes := context.attributes(node._origin)):
            dtype, shape, data = constant_fields(parse("AttributeProto", attributes[0]), self._weights) or (
                "",
                None,
                None,
            )
        facts = Facts(dtype, shape)
        # Float contents matter only as the scales of a Resize and the bounds of a Range.
        is_scale = dtype == "float32" and any(user.op in _TAKE_SCALES for user in value.consumers)
        is_wanted = (dtype in _SHAPE_DTYPES or is_scale) and is_small(shape)
        if is_wanted and data is not None and not isinstance(data, ExternalData):
            with suppress(OpscopeError):
                self._constants[data] = facts = tensor(dtype, facts.dims, data().ravel().tolist())
        return facts

    def _call(self, node: Node, inputs: Operands, context: Context, depth: int) -> list[Facts]:
        function = self._model.functions[node.callee or ""]
        attributes = [*self._definitions[function.name].attribute_proto, *context.attributes(node._origin)]
        key = (function.name, inputs, *attributes)
        if key not in self._calls:
            # A recursive call finds this empty entry.
            self._calls[key] = []
            bound = {parse("AttributeProto", data).name: data for data in attributes}
            inside = Context(self._model.attrs["opsets"] | function.attrs.get("opsets", {}), bound)
            known: _Known = {None: None}
            self._calls[key] = self.run(function, inputs, known, inside, depth + 1)
            for value, facts in known.items():
                if value is not None and facts is not None:
                    self.in_functions[value] = common(self.in_functions.get(value, facts), facts)
        return not_omitted(node, self._calls[key])

    def _control(
        self, node: Node, inputs: Operands, known: _Known, context: Context, depth: int
    ) -> list[Facts]:
        body = node.regions.get("body")
        operands = [(facts or NOTHING)._replace(contents=None) for facts in inputs]
        scanned = node.attrs.get("num_scan_inputs")
        # Before opset 9 a Scan had a batch axis.
        plain_axes = context.opsets.get("", 1) > 8 and not node.attrs.keys() & {
            "scan_input_axes",
            "scan_output_axes",
        }
        if (node.domain, node.op) == ("", "Loop") and body:
            # The body also takes the step and the condition, and gives the condition first.
            before, state, after = [tensor("int64", ()), tensor("bool", ())], operands[2:], []
            skipped, length = 1, None
        elif node.op == "Scan" and body and isinstance(scanned, int) and plain_axes:
            before, state = [], operands[:-scanned]
            after = [Facts(it.dtype, it.shape[1:] if it.shape else None) for it in operands[-scanned:]]
            skipped, length = 0, next((it.shape[0] for it in operands[-scanned:] if it.shape), None)
        else:
            branches = [self.run(region, (), known, context, depth) for region in node.regions.values()]
            return not_omitted(node, map(common, *branches)) if node.op == "If" and len(branches) == 2 else []
        # The state may change shape from step to step: widen it until a step keeps it.
        for _ in range(MAX_RANK):
            results = self.run(body, [*before, *state, *after], known, context, depth)[skipped:]
            widened = list(map(common, state, results + [NOTHING] * len(state)))
            if widened == state:
                break
            state = widened
        stacked = (
            Facts(it.dtype, None if it.shape is None else (length, *it.shape)) for it in results[len(state) :]
        )
        return not_omitted(node, [*state, *stacked])


def _is_whole(value: Value) -> bool:
    return bool(value._type) or (value.shape is not None and None not in value.shape)


def _needs_nothing(value: Value) -> bool:
    """Whether the file stores all that there is to know: a whole shape, of a value that is no shape."""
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
