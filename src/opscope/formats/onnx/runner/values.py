"""Every value of an ONNX model, from running it a stretch of nodes at a time with no optimization.

So only one stretch's values and weights are in memory at once, Ctrl-C is heard, and a failure is pinned
to its node by halving. The branch that an `If` takes is run the same way, which shows its values too.
"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx

from opscope.formats.onnx.runner.attention import fused_attention
from opscope.formats.onnx.runner.quantization import Quantizations
from opscope.formats.onnx.runner.runtime import (
    message_of,
    open_session,
    quiet_options,
    run_session,
    runtime,
    source_of,
    type_of_array,
    type_of_spelling,
)
from opscope.formats.onnx.stages import write_nodes
from opscope.formats.onnx.types import type_proto
from opscope.formats.runner import Failure, Job, Outcome, Witness
from opscope.ir import Graph, Model, Node, OpscopeError, Value
from opscope.ir.model import walk
from opscope.ir.order import dependencies
from opscope.operators.sizes import value_bytes

_FIRST_STRETCH = 16
_LONGEST_STRETCH = 512
_STRETCH_BYTES = 256 << 20
_STRETCH_SECONDS = 1.0


class _StoppedError(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def run(job: Job, witness: Witness) -> Outcome:
    assert job.model is not None
    model, runner = job.model, _Runner(job.model, witness)
    try:
        for value, item in job.feeds.items():
            runner.define(value, item, None if isinstance(item, np.ndarray) else type_proto(value))
        results = runner.run_graph(model.main)
    except _StoppedError as stopped:
        return Outcome(model, failure=stopped.failure)
    outputs = {value.name: result for value, result in zip(model.main.outputs, results, strict=True)}
    notes = ["Values inside loops and called functions are not seen."] if runner.has_hidden else []
    return Outcome(model, outputs, notes=notes)


def _is_branch(node: Node) -> bool:
    return node.op == "If" and not node.domain and {"then_branch", "else_branch"} <= node.regions.keys()


def _weight_bytes(node: Node) -> int:
    sizes = (value_bytes(value) for value in dependencies(node) if value.producer.kind == "constant")
    return sum(size.evaluate({}) or 0 for size in sizes if size is not None)


class _Runner:
    def __init__(self, model: Model, witness: Witness) -> None:
        self.has_hidden = False
        self._source = source_of(model)
        self._witness = witness
        self._live: dict[Value, Any] = {}
        self._types: dict[Value, onnx.TypeProto] = {}
        self._uses = Counter(value for node in walk(model.main) for value in dependencies(node))
        self._quantizations = Quantizations(self._read)
        self._length = _FIRST_STRETCH
        self._done, self._total = 0, sum(node.kind == "op" for node in walk(model.main))
        self._options = options = quiet_options()
        options.graph_optimization_level = runtime().GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_cpu_mem_arena = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")

    def _read(self, value: Value | None) -> Any:
        if value is None:
            return None
        return value.data() if value.producer.kind == "constant" else self._live.get(value)

    def define(self, value: Value, item: Any, type: onnx.TypeProto | None) -> None:
        self._live[value] = item
        if type is not None:
            self._types[value] = type
        if isinstance(item, np.ndarray):
            self._witness.saw(value, item, self._quantizations.of(value, item))

    def run_graph(self, graph: Graph) -> list[Any]:
        for node in graph.nodes:
            if node.kind == "constant":
                weight = node.outputs[0]
                array = weight.data()
                self._witness.saw_weight(weight, array, self._quantizations.of(weight, array))
        for stretch in self._stretches([n for n in graph.nodes if n.kind in ("op", "call", "control")]):
            if _is_branch(stretch[0]):
                self._run_branch(stretch[0])
            else:
                self._run_or_halve(stretch)
        return [self._read(value) for value in graph.outputs]

    def _stretches(self, nodes: list[Node]) -> Iterator[list[Node]]:
        stretch: list[Node] = []
        weight = 0
        for node in nodes:
            is_full = len(stretch) >= self._length or weight > _STRETCH_BYTES
            if stretch and (is_full or _is_branch(node) or _is_branch(stretch[0])):
                yield stretch
                stretch, weight = [], 0
            stretch.append(node)
            weight += 0 if _is_branch(node) else _weight_bytes(node)
        if stretch:
            yield stretch

    def _run_branch(self, node: Node) -> None:
        condition = np.asarray(self._read(node.inputs[0]))
        if condition.size != 1:
            raise _StoppedError(Failure(node, f"its condition has {condition.size:,} elements, not one"))
        branch = node.regions["then_branch" if condition.item() else "else_branch"]
        for value, inner, item in zip(node.outputs, branch.outputs, self.run_graph(branch), strict=False):
            self.define(value, item, self._types.get(inner))
        self._release(
            [node, *(inner for region in node.regions.values() for inner in _not_run(region, branch))]
        )

    def _run_or_halve(self, nodes: Sequence[Node]) -> None:
        operands = dict.fromkeys(value for node in nodes for value in dependencies(node))
        feeds = {value: self._live[value] for value in operands if value in self._live}
        constants = [value.producer for value in operands if value.producer.kind == "constant"]
        made = [value for node in nodes for value in node.outputs]
        message = self._message([*constants, *nodes], feeds, made)
        started = time.monotonic()
        try:
            session = open_session(message, self._options)
            results = run_session(session, {value.name: item for value, item in feeds.items()})
        except Exception as error:
            if len(nodes) == 1:
                raise _StoppedError(self._failure(nodes[0], error)) from None
            results = None
        del message
        if results is None:
            self._run_or_halve(nodes[: len(nodes) // 2])
            self._run_or_halve(nodes[len(nodes) // 2 :])
            return
        load = max(
            sum(getattr(item, "nbytes", 0) for item in results) / _STRETCH_BYTES,
            (time.monotonic() - started) / _STRETCH_SECONDS,
        )
        self._length = max(1, min(int(len(nodes) / max(load, 1e-3)), 4 * self._length, _LONGEST_STRETCH))
        # All are live before any is told of, as one's scale may be another.
        self._live.update(zip(made, results, strict=True))
        for value, item, output in zip(made, results, session.get_outputs(), strict=True):
            self.define(
                value, item, None if output.type.startswith("tensor") else type_of_spelling(output.type)
            )
        for node in nodes:
            if attention := fused_attention(node, self._read):
                self._witness.saw_attention(node.outputs[0], attention)
            self.has_hidden |= node.kind != "op"
        self._release(nodes)
        self._done += len(nodes)
        self._witness.advanced(self._done, self._total)

    def _message(self, nodes: list[Node], feeds: dict[Value, Any], made: list[Value]) -> bytes:
        inputs = [
            onnx.ValueInfoProto(name=value.name, type=self._types.get(value) or type_of_array(item))
            for value, item in feeds.items()
        ]
        outputs = [onnx.ValueInfoProto(name=value.name) for value in made]
        try:
            return bytes(write_nodes(self._source, "stretch", nodes, inputs, outputs).SerializeToString())
        except ValueError as error:
            raise OpscopeError(
                f"an operator's weights are too large to hand to onnxruntime: {error}"
            ) from None

    def _failure(self, node: Node, error: Exception) -> Failure:
        """It is no node's fault if a model with none is refused too, as for an opset that is too new."""
        passed = Value("x")
        try:
            open_session(self._message([], {passed: np.zeros(1, np.float32)}, [passed]), self._options)
        except Exception as refusal:
            return Failure(None, message_of(refusal))
        return Failure(node, message_of(error))

    def _release(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            inner = (
                [it for region in node.regions.values() for it in walk(region)]
                if not _is_branch(node)
                else []
            )
            for user in (node, *inner):
                self._uses.subtract(dependencies(user))
            for value in (*dependencies(node), *node.outputs):
                if self._uses[value] <= 0:
                    self._live.pop(value, None)


def _not_run(region: Graph, taken: Graph) -> list[Node]:
    """The nodes that have yet to give up their operands."""
    return [node for node in region.nodes if region is not taken or node.kind == "output"]
