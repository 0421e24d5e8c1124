"""Each kernel's time from onnxruntime's profiler, with its optimizations on, as a model is deployed."""

import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx

from opscope.formats.onnx.runner import values
from opscope.formats.onnx.runner.kernels import Origins
from opscope.formats.onnx.runner.runtime import (
    message_of,
    open_session,
    quiet_options,
    run_session,
    source_of,
)
from opscope.formats.onnx.stages import write_nodes
from opscope.formats.onnx.types import DTYPE_CODES, type_proto
from opscope.formats.runner import Bystander, Failure, Job, Kernel, Rounds, Timing, failed
from opscope.ir import Model, Node, OpscopeError, Value

_METHOD = "onnxruntime's profiler"
_SUFFIX = "_kernel_time"
_WARM_UP = 2
_MICROSECOND = 1e-6
_Event = dict[str, Any]


def time(job: Job, rounds: Rounds) -> Timing:
    assert job.model is not None
    model, feeds = job.model, {value.name: item for value, item in job.feeds.items()}
    # A plain run gives the real shapes, and can tell which node fails.
    plain = Bystander()
    if failure := values.run(job, plain).failure:
        raise failed(model, failure)
    shapes = {value: shape for value, shape in plain.shapes.items() if isinstance(value, Value)}
    with TemporaryDirectory() as folder:
        try:
            session = _optimized_session(model, Path(folder), is_profiled=True)
            try:
                for _ in range(_WARM_UP):
                    run_session(session, feeds)
                for _ in rounds():
                    run_session(session, feeds)
            finally:
                trace = Path(session.end_profiling())
        except OpscopeError:
            raise
        except Exception as error:
            raise failed(model, Failure(None, message_of(error))) from None
        runs = _runs(json.loads(trace.read_bytes()))[_WARM_UP:]
        return replace(_timing(model, runs, _optimized_graph(Path(folder))), shapes=shapes)


def read_trace(model: Model, events: list[_Event]) -> Timing:
    runs = _runs(events)
    if not runs:
        raise OpscopeError("the trace has no kernel times of onnxruntime's profiler")
    graph = None
    # With no runtime or no weights at hand, the kernels' names alone must tell.
    with TemporaryDirectory() as folder, suppress(Exception):
        _optimized_session(model, Path(folder), is_profiled=False)
        graph = _optimized_graph(Path(folder))
    # The first run warms up.
    return _timing(model, runs[1:] or runs, graph)


def _optimized_session(model: Model, folder: Path, is_profiled: bool) -> Any:
    """By way of files, as a message holds at most 2 GB."""
    main = model.main
    inputs = [onnx.ValueInfoProto(name=value.name, type=_declared(value)) for value in main.inputs]
    outputs = [onnx.ValueInfoProto(name=value.name) for value in main.outputs]
    whole = write_nodes(source_of(model), "model", main.nodes, inputs, outputs)
    # The profiler numbers nameless nodes as the optimizer left them, which says nothing of where they were.
    for message, node in zip(whole.graph.node, _written_as_nodes(model), strict=True):
        message.name = node.id
    onnx.save(whole, folder / "model.onnx", save_as_external_data=True, location="weights")
    del whole
    options = quiet_options()
    options.enable_profiling = is_profiled
    options.profile_file_prefix = str(folder / "trace")
    options.optimized_model_filepath = str(folder / "optimized.onnx")
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "optimized")
    return open_session(str(folder / "model.onnx"), options)


def _declared(value: Value) -> onnx.TypeProto:
    return type_proto(value) or onnx.helper.make_tensor_type_proto(DTYPE_CODES.get(value.dtype, 0), None)


def _written_as_nodes(model: Model) -> list[Node]:
    nodes = model.main.nodes
    return [
        node for node in nodes if node._origin is not None and node._origin.DESCRIPTOR.name == "NodeProto"
    ]


def _optimized_graph(folder: Path) -> onnx.GraphProto:
    return onnx.load(folder / "optimized.onnx", load_external_data=False).graph


def _runs(events: list[_Event]) -> list[list[_Event]]:
    """The kernels of each run. What a loop or a branch runs is part of that kernel's time."""
    runs: list[list[_Event]] = [[]]
    # An event is written when it ends, so what it holds comes just before it.
    for event in events:
        name, run = str(event.get("name")), runs[-1]
        if name == "model_run" and run:
            runs.append([])
        elif event.get("cat") == "Node" and name.endswith(_SUFFIX):
            if event["args"].get("op_name") in ("If", "Loop", "Scan", "BeamSearch", "GreedySearch"):
                while run and run[-1]["ts"] >= event["ts"]:
                    run.pop()
            run.append(event)
    return [run for run in runs if run]


def _timing(model: Model, runs: list[list[_Event]], optimized: onnx.GraphProto | None) -> Timing:
    firsts: dict[tuple[str, str], _Event] = {}
    seconds: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0] * len(runs))
    for number, run in enumerate(runs):
        for event in run:
            key = event["name"].removesuffix(_SUFFIX), str(event["args"].get("node_index"))
            firsts.setdefault(key, event)
            seconds[key][number] += event["dur"] * _MICROSECOND
    origins = Origins(model, optimized)
    operators = [(name, str(event["args"].get("op_name"))) for (name, _), event in firsts.items()]
    kernels, shapes = [], {}
    for (key, event), (name, op), nodes in zip(firsts.items(), operators, origins.of(operators), strict=True):
        kernels.append(Kernel(op, seconds[key], nodes))
        if (same := origins.unchanged(name, op)) is not None:
            shapes.update(_input_shapes(same, event["args"].get("input_type_shape", ())))
    return Timing(model, kernels, _METHOD, shapes)


def _input_shapes(node: Node, types: list[dict[str, list[int]]]) -> dict[Value, tuple[int, ...]]:
    """The profiler leaves out omitted operands, and weights that were packed."""
    present = [value for value in node.inputs if value is not None]
    pairs = zip(present if len(present) == len(types) else present[:1], types, strict=False)
    return {
        it: tuple(shape) for it, entry in pairs for shape in entry.values() if it.producer.kind == "input"
    }
