"""Each operator's time as a model of its own, on its real operands: LiteRT gives Python no profiler."""

import copy
from collections.abc import Mapping
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from opscope.formats.runner import Array, Job, Kernel, Rounds, Timing, failed
from opscope.formats.tflite.runner.runtime import Program, feed, indices, packed, prepared
from opscope.formats.tflite.runner.values import array_of, run_as_far_as_possible
from opscope.ir import Node, Value

_METHOD = "LiteRT, each operator alone"


class _Trial(NamedTuple):
    interpreter: Any
    feeds: Mapping[int, Array]

    def seconds(self) -> float:
        # The interpreter may have reused its inputs' memory.
        feed(self.interpreter, self.feeds)
        started = perf_counter()
        self.interpreter.invoke()
        return perf_counter() - started


def time(job: Job, rounds: Rounds) -> Timing:
    assert job.model is not None
    model, program = job.model, Program(job.model)
    interpreter, _, failure = run_as_far_as_possible(program, job)
    if failure:
        raise failed(model, failure)
    found = ((value, array_of(interpreter, program, value)) for value in program.tensors)
    arrays = {value: array for value, array in found if array is not None}
    feeds = {program.tensors[value]: array for value, array in job.feeds.items()}
    whole = _Trial(prepared(program.data, feeds), feeds)

    # Weights that are only unpacked, as from float16, are unpacked once, when the model is loaded.
    unpacked = {
        node
        for node in program.nodes
        if node.op in ("DEQUANTIZE", "DENSIFY")
        and node.inputs[0]
        and node.inputs[0].producer.kind == "constant"
    }
    alone = {
        node: _alone(program, node, operator, arrays, unpacked)
        for node, operator in zip(program.nodes, program.operators, strict=True)
        if node not in unpacked
    }
    trials = {node: trial for node, trial in alone.items() if trial}
    whole.seconds()
    times = [[trial.seconds() for trial in (whole, *trials.values())] for _ in rounds()]
    together, *parts = zip(*times, strict=True)
    notes = [f"As one model it takes {median(together) * 1e3:.3g} ms."]
    if untimed := len(alone) - len(trials):
        notes.append(f"Operators that cannot run alone are not timed: {untimed:,}.")
    kernels = [Kernel(node.op, seconds, [node]) for node, seconds in zip(trials, parts, strict=True)]
    return Timing(
        model, kernels, _METHOD, {value: array.shape for value, array in arrays.items()}, notes=notes
    )


def _alone(
    program: Program, node: Node, operator: Any, arrays: Mapping[Value, Array], unpacked: set[Node]
) -> _Trial | None:
    """Warmed up. None for one that needs a handle from another."""
    operands = [value for value in node.inputs if value is not None]
    made = [value for value in operands if value.producer.kind != "constant"]
    if not all(value in arrays for value in (*made, *node.outputs)):
        return None
    used = list(
        dict.fromkeys(
            i for it in (operator.inputs, operator.outputs, operator.intermediates) for i in indices(it)
        )
    )
    numbers = {index: number for number, index in enumerate(used)}
    file, subgraph, own = copy.copy(program.file), program.schema.SubGraphT(), copy.copy(operator)
    # Other subgraphs name their buffers by number.
    file.buffers = [*file.buffers] if node.kind != "op" else [program.schema.BufferT()]
    subgraph.tensors = [copy.copy(program.subgraph.tensors[index]) for index in used]
    for tensor in subgraph.tensors:
        file.buffers.append(program.file.buffers[tensor.buffer])
        tensor.buffer = len(file.buffers) - 1
    feeds = {}
    for value in made:
        number = numbers[program.tensors[value]]
        if value.producer in unpacked:
            file.buffers[subgraph.tensors[number].buffer] = buffer = program.schema.BufferT()
            buffer.data = np.frombuffer(arrays[value].tobytes(), np.uint8)
        else:
            feeds[number] = arrays[value]
    for field in ("inputs", "outputs", "intermediates"):
        if (listed := getattr(operator, field)) is not None:
            setattr(own, field, [numbers.get(int(index), -1) for index in listed])
    subgraph.operators, subgraph.inputs, subgraph.outputs = [own], list(feeds), indices(own.outputs)
    file.subgraphs = [subgraph, *(file.subgraphs[1:] if node.kind != "op" else ())]
    file.signatureDefs = file.metadata = file.metadataBuffer = None
    try:
        trial = _Trial(prepared(packed(file), feeds), feeds)
        trial.seconds()
    except (RuntimeError, ValueError):
        return None
    return trial
