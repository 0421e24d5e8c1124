"""Every value of a TFLite model, from an interpreter that reuses no memory and has no delegate."""

import copy
import re
from contextlib import suppress
from typing import Any

from opscope.formats.runner import Array, Failure, Job, Outcome, Witness
from opscope.formats.tflite.runner.runtime import Program, indices, packed, prepared
from opscope.ir import OpscopeError, Value

# The last is of the outermost subgraph.
_CULPRIT = re.compile(r"Node number (\d+) \(.*?\) failed to \w+\.?")
_NOISE = re.compile(r"\S+\.(?:cc|h):\d+ |See instructions: \S+")


def run(job: Job, witness: Witness) -> Outcome:
    assert job.model is not None
    model, program = job.model, Program(job.model)
    interpreter, count, failure = run_as_far_as_possible(program, job)
    for node in model.main.nodes:
        if node.kind == "constant":
            # A variable has no stored data, and sparse weights have none that can be read.
            with suppress(OpscopeError):
                witness.saw_weight(node.outputs[0], node.outputs[0].data(), node.outputs[0].quantization)
    for value, array in job.feeds.items():
        witness.saw(value, array, value.quantization)
    for done, node in enumerate(program.nodes[:count], start=1):
        for value in node.outputs:
            if (result := array_of(interpreter, program, value)) is not None:
                witness.saw(value, result, value.quantization)
        witness.advanced(done, count)
    if failure:
        return Outcome(model, failure=failure)
    names = [node.name for node in model.main.nodes if node.kind == "output"]
    results = map(interpreter.get_tensor, indices(program.subgraph.outputs))
    is_nested = any(node.kind != "op" for node in program.nodes)
    notes = ["Values inside loops, branches and called functions are not seen."] if is_nested else []
    return Outcome(model, dict(zip(names, results, strict=True)), notes=notes)


def array_of(interpreter: Any, program: Program, value: Value) -> Array | None:
    """None for a handle, or a tensor that was given no memory."""
    try:
        return interpreter.get_tensor(program.tensors[value]) if value.dtype else None
    except ValueError:
        return None


def run_as_far_as_possible(program: Program, job: Job) -> tuple[Any, int, Failure | None]:
    """The interpreter, how many operators it ran, and what stopped it."""
    feeds = {program.tensors[value]: array for value, array in job.feeds.items()}
    count, failure = len(program.nodes), None
    # An operator that cannot be prepared hides an earlier one that would fail to run.
    while True:
        try:
            interpreter = prepared(_first_operators(program, count), feeds, keeps_all=True)
            interpreter.invoke()
            return interpreter, count, failure
        except (RuntimeError, ValueError) as error:
            culprits = [int(number) for number in _CULPRIT.findall(str(error))]
            message = " ".join(_NOISE.sub("", _CULPRIT.sub("", str(error))).split()) or str(error)
            if not culprits or culprits[-1] >= count:
                return None, 0, failure or Failure(None, message)
            count, failure = culprits[-1], Failure(program.nodes[culprits[-1]], message)


def _first_operators(program: Program, count: int) -> bytes:
    if count == len(program.nodes):
        return program.data
    file, subgraph = copy.copy(program.file), copy.copy(program.subgraph)
    subgraph.operators = program.operators[:count]
    subgraph.outputs = [index for operator in subgraph.operators[-1:] for index in indices(operator.outputs)]
    file.subgraphs, file.signatureDefs = [subgraph, *file.subgraphs[1:]], None
    return packed(file)
