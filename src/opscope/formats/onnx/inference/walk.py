"""Inference along a graph, and into its functions, branches and loops."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, repeat
from typing import Any

from opscope.formats.onnx.attributes import constant_fields
from opscope.formats.onnx.graphs import function_key
from opscope.formats.onnx.inference.context import Context
from opscope.formats.onnx.inference.facts import MAX_RANK, NOTHING, Facts, common, is_small, tensor
from opscope.formats.onnx.inference.folding import FLOATS, FOLDED, INTEGERS
from opscope.formats.onnx.inference.operators import Operands, Operators, Outputs, has_rule, not_omitted
from opscope.formats.onnx.inference.sequences import length_of
from opscope.formats.onnx.inference.stored import completed, with_hidden_names
from opscope.formats.onnx.messages import parse
from opscope.formats.onnx.source import Source
from opscope.ir import Dim, Graph, Model, Node, OpscopeError, Value, dims
from opscope.ir.constants import ExternalData
from opscope.ir.limits import MAX_NESTING

# Functions and loop bodies are visited more than once.
_VISITS_PER_NODE, _SPARE_VISITS = 4, 100_000
# Floats matter only where they may become scales, bounds or sizes.
_TAKE_FLOATS = FOLDED | {
    "Resize",
    "Upsample",
    "Range",
    "Concat",
    "Cast",
    "CastLike",
    "Unsqueeze",
    "Identity",
    "OneHot",
}
_MOST_FLOATS = 6

_Known = dict[Value | None, Facts | None]


class Inference:
    """With `trusts_stored`, a whole stored shape spares a call of the library, until one proves stale."""

    def __init__(self, model: Model, trusts_stored: bool) -> None:
        source: Source = model._source
        self.misfits: dict[Node, str] = {}
        # What each branch and loop has done, over all visits. None where that is not known.
        self.taken: dict[str, set[str | None]] = defaultdict(set)
        self.turns: dict[str, set[Dim]] = defaultdict(set)
        self._trusts_stored = trusts_stored
        self._in_functions: dict[Value, Facts] = {}
        self._visits_left = _VISITS_PER_NODE * len(model._nodes_by_id) + _SPARE_VISITS
        self._model = model
        self._weights = source.weights
        self._definitions = {function_key(function): function for function in source.model.functions}
        self._operators = Operators(source.weights)
        # For each set of opsets: what an operator gives, by its attributes and its operands' facts.
        self._cases: dict[frozenset[tuple[str, int]], dict[tuple[Any, ...], Outputs]] = {}
        self._facts: dict[Facts, Facts] = {}
        self._constants: dict[Any, Facts] = {}
        self._completed: dict[tuple[Any, ...], Facts] = {}
        self._calls: dict[tuple[Any, ...], list[Facts]] = {}

    def infer(self) -> _Known:
        main = self._model.main
        inputs = [
            Facts(value.dtype, with_hidden_names(value.shape, index), value._type)
            for index, value in enumerate(main.inputs)
        ]
        known: _Known = {None: None}
        self._run(main, inputs, known, Context(self._model.attrs["opsets"]), 0)
        if self._visits_left >= 0:
            known.update(self._in_functions.items())
        else:
            self.taken.clear()
            self.turns.clear()
        return known

    def _run(
        self, graph: Graph, arguments: Sequence[Facts | None], known: _Known, context: Context, depth: int
    ) -> list[Facts]:
        """Add the values of `graph` to `known`, and give its outputs. Its loop runs for every node."""
        self._visits_left -= len(graph.nodes)
        if self._visits_left < 0 or depth > MAX_NESTING:
            return []
        for value, argument in zip(graph.inputs, [*arguments, *[None] * len(graph.inputs)], strict=False):
            known[value] = self._with_stored(value, argument or NOTHING)
        facts_of, constants, attributes_of = known.get, self._constants, context.attributes
        cases = self._cases.setdefault(frozenset(context.opsets.items()), {})
        for node in graph.nodes:
            kind, outputs = node.kind, node.outputs
            if kind == "constant":
                value = outputs[0]
                known[value] = constants.get(value._data) or self._constant(node, context)
                continue
            if kind == "input" or not outputs:
                continue
            if kind == "op":
                attributes = attributes_of(node._origin) if node.attrs else ()
                case = (
                    node.op,
                    node.domain,
                    node.output_names,
                    *attributes,
                    *map(id, map(facts_of, node.inputs)),
                )
                found, misfit = cases.get(case) or self._new_case(case, node, known, context)
                if misfit:
                    self.misfits[node] = misfit
            elif kind == "call":
                found = self._call(node, [*map(facts_of, node.inputs)], context, depth)
            else:
                found = self._control(node, [*map(facts_of, node.inputs)], known, context, depth + 1)
            if len(outputs) == len(found) == 1:
                value, facts = outputs[0], found[0]
                is_settled = not value.dtype or (facts.shape == value.shape and facts.dtype == value.dtype)
                if is_settled and not value._type:
                    known[value] = facts
                    continue
            for value, facts in zip(outputs, chain(found, repeat(NOTHING)), strict=False):
                known[value] = self._with_stored(value, facts) if value.dtype or value._type else facts
        return [known.get(value) or NOTHING for value in graph.outputs]

    def _new_case(self, case: tuple[Any, ...], node: Node, known: _Known, context: Context) -> Outputs:
        if self._trusts_stored and not has_rule(node) and all(map(_is_whole, node.outputs)):
            return Outputs([])
        facts, misfit = self._operators.outputs(node, [*map(known.get, node.inputs)], context)
        outputs = Outputs([*map(self._interned, facts)], misfit)
        self._cases[frozenset(context.opsets.items())][case] = outputs
        return outputs

    def _interned(self, facts: Facts) -> Facts:
        """The one object for equal facts, as cases are told apart by the `id` of their operands' facts."""
        return self._facts.setdefault(facts, facts)

    def _with_stored(self, value: Value, inferred: Facts) -> Facts:
        key = (inferred, value.dtype, value.shape, value._type)
        if key not in self._completed:
            self._completed[key] = facts = self._interned(completed(inferred, key[1:]))
            sizes = zip(value.shape or (), facts.shape or (), strict=False)
            self._trusts_stored &= not any(isinstance(old, int) and old != new for old, new in sizes)
        return self._completed[key]

    def _constant(self, node: Node, context: Context) -> Facts:
        value = node.outputs[0]
        dtype, shape, data = value.dtype, value.shape, value._data
        if data is None and (attributes := context.attributes(node._origin)):
            fields = constant_fields(parse("AttributeProto", attributes[0]), self._weights)
            dtype, shape, data = fields or ("", None, None)
        is_wanted = dtype in INTEGERS or (
            dtype in FLOATS
            and (shape == () or (shape is not None and len(shape) == 1 and shape[0] in range(_MOST_FLOATS)))
            and any(user.op in _TAKE_FLOATS for user in value.consumers)
        )
        if is_wanted and data is not None and is_small(shape) and not isinstance(data, ExternalData):
            with suppress(OpscopeError):
                array = data().ravel()
                contents = (array.astype(int) if dtype == "bool" else array).tolist()
                self._constants[data] = facts = self._interned(tensor(dtype, shape or (), contents))
                return facts
        return self._interned(Facts(dtype, shape))

    def _call(self, node: Node, inputs: Operands, context: Context, depth: int) -> list[Facts]:
        function = self._model.functions[node.callee or ""]
        defaults = self._definitions[node.domain, node.op, node._origin.overload].attribute_proto
        attributes = [*defaults, *context.attributes(node._origin)]
        key = (function.name, tuple(inputs), *attributes)
        if key not in self._calls:
            # A recursive call finds this empty entry.
            self._calls[key] = []
            bound = {parse("AttributeProto", data).name: data for data in attributes}
            inside = Context(self._model.attrs["opsets"] | function.attrs.get("opsets", {}), bound)
            known: _Known = {None: None}
            self._calls[key] = self._run(function, inputs, known, inside, depth + 1)
            for value, facts in known.items():
                if value is not None and facts is not None:
                    self._in_functions[value] = common(self._in_functions.get(value, facts), facts)
        return not_omitted(node, self._calls[key])

    def _control(
        self, node: Node, inputs: Operands, known: _Known, context: Context, depth: int
    ) -> list[Facts]:
        operands, body = [facts or NOTHING for facts in inputs], node.regions.get("body")
        # Before opset 9 a Scan had a batch axis.
        is_scan = node.op == "Scan" and context.opsets.get("", 1) > 8
        if node.domain or not body or not (is_scan or node.op == "Loop"):
            found = self._branches(node, operands, known, context, depth)
        elif is_scan:
            try:
                found = self._scan(node, body, operands, known, context, depth)
            except (LookupError, TypeError, ValueError):
                found = []  # Its attributes do not fit its operands.
        else:
            found = self._loop(node, body, operands, known, context, depth)
        return [self._interned(facts) for facts in not_omitted(node, found)]

    def _branches(
        self, node: Node, operands: list[Facts], known: _Known, context: Context, depth: int
    ) -> list[Facts]:
        condition = operands[0].contents if operands else None
        taken = {(1,): "then_branch", (0,): "else_branch"}.get(condition or ())
        self.taken[node.id].add(taken if node.op == "If" and taken in node.regions else None)
        results, misfits = {}, self.misfits
        for name, region in node.regions.items():
            # A branch that may not run need not fit.
            self.misfits = misfits if name == taken else {}
            results[name] = self._run(region, (), known, context, depth)
        self.misfits = misfits
        if node.op != "If" or len(results) != 2:
            return []
        return results[taken] if taken in results else list(map(common, *results.values()))

    def _loop(
        self, node: Node, body: Graph, operands: list[Facts], known: _Known, context: Context, depth: int
    ) -> list[Facts]:
        # The body also takes the step and the condition, and gives the condition first.
        most_turns, condition, *state = operands + [NOTHING] * (2 - len(operands))
        if condition is NOTHING:
            condition = tensor("bool", (), [1])
        step = Facts("int64", most_turns.shape or ())
        carried, stacked = self._settled(body, [step], [condition, *state], [], known, context, depth)
        turns = most_turns.contents[0] if most_turns.contents and carried[0].contents == (1,) else None
        turns = dims.maximum(turns, 0) if isinstance(turns, int | str) else None
        self.turns[node.id].add(turns)
        for slot, (given, result) in enumerate(zip(body.inputs[2:], body.outputs[1:], strict=False)):
            if slot < len(state) and _appends_to(given, result):
                count = dims.add(length_of(state[slot]), turns)
                carried[slot + 1] = carried[slot + 1]._replace(members=None, count_of_members=count)
        return [*carried[1:], *(_stacked(facts, turns, 0) for facts in stacked)]

    def _scan(
        self, node: Node, body: Graph, operands: list[Facts], known: _Known, context: Context, depth: int
    ) -> list[Facts]:
        count = len(operands[-node.attrs["num_scan_inputs"] :])
        length, slices = None, []
        for facts, axis in zip(
            operands[-count:], node.attrs.get("scan_input_axes", [0] * count), strict=True
        ):
            shape = None if facts.shape is None else list(facts.shape)
            if shape is not None:
                size = shape.pop(axis)
                length = size if length is None else length
            slices.append(Facts(facts.dtype, None if shape is None else tuple(shape)))
        carried, stacked = self._settled(body, [], operands[:-count], slices, known, context, depth)
        axes = node.attrs.get("scan_output_axes", [0] * len(stacked))
        return [*carried, *(_stacked(facts, length, axis) for facts, axis in zip(stacked, axes, strict=True))]

    def _settled(
        self,
        body: Graph,
        before: list[Facts],
        state: list[Facts],
        after: list[Facts],
        known: _Known,
        context: Context,
        depth: int,
    ) -> tuple[list[Facts], list[Facts]]:
        """The state as it holds at every step, and the body's other results."""
        # The state may change shape from step to step: widen it until a step keeps it.
        for _ in range(MAX_RANK):
            results = self._run(body, [*before, *state, *after], known, context, depth)
            widened = list(map(common, state, results + [NOTHING] * len(state)))
            if widened == state:
                break
            state = widened
        return state, results[len(state) :]


def _is_whole(value: Value) -> bool:
    return bool(value._type) or (value.shape is not None and None not in value.shape)


def _appends_to(sequence: Value, result: Value) -> bool:
    """As an exported `for` does with the list of its results."""
    node = result.producer
    return (node.op, node.domain) == ("SequenceInsert", "") and node.inputs[:1] == [sequence]


def _stacked(facts: Facts, length: Dim, axis: int) -> Facts:
    if facts.shape is None:
        return Facts(facts.dtype)
    at = range(len(facts.shape) + 1)[axis]
    return tensor(facts.dtype, (*facts.shape[:at], length, *facts.shape[at:]))
