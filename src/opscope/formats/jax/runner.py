"""Every value of a JAX function, from running its primitives one at a time."""

from typing import Any

import jax
import numpy as np

from opscope.formats.jax.convert import Converter, Stored
from opscope.formats.jax.tracing import trace_of
from opscope.formats.runner import Failure, Job, Outcome, Witness
from opscope.ir import Model, Node, OpscopeError, Value
from opscope.ir.errors import quoted


def run(job: Job, witness: Witness) -> Outcome:
    if isinstance(job.source, Model):
        raise OpscopeError(
            "a JAX model keeps no code: give opscope.run the function or module, and its inputs"
        )
    if job.loss is not None:
        raise OpscopeError(
            "JAX models give no gradients by a loss: run jax.grad(function), which shows them all"
        )
    trace = trace_of(job.source, job.inputs, needs_weights=True)
    converter = Converter(trace)
    model, arrays, notes = converter.model(), converter.arrays, list(trace.notes)
    nodes = model.main.nodes
    _fill_missing(nodes, arrays, notes)
    # The places of values are the same in a second run.
    keys = {value: place for place, value in enumerate(it for node in nodes for it in node.outputs)}
    values: dict[Any, Value] = {place: value for value, place in keys.items()}
    last_use = {value: node for node in nodes for value in node.inputs}
    outputs = {}
    for done, node in enumerate(nodes, start=1):
        operands = [arrays[value] for value in node.inputs if value is not None]
        if node.kind == "output":
            outputs[node.name] = Stored(operands[0])()
        elif node in converter.equations:
            try:
                arrays.update(zip(node.outputs, _applied(converter.equations[node], operands), strict=True))
            except Exception as error:
                return Outcome(model, values=values, failure=Failure(node, str(error)), notes=notes)
        for value in node.outputs:
            if _is_tensor(value):
                array = np.asarray(arrays[value]).astype(value.dtype, copy=False)
                (witness.saw_weight if node.kind == "constant" else witness.saw)(keys[value], array)
        for operand in node.inputs:
            if operand is not None and last_use[operand] is node:
                arrays.pop(operand, None)
        witness.advanced(done, len(nodes))
    if any(node.regions for node in nodes):
        notes.append("Values inside loops and branches are not seen.")
    return Outcome(model, outputs, values, notes=notes)


def _is_tensor(value: Value) -> bool:
    return value.dtype.startswith(("float", "bfloat", "int", "uint", "bool", "complex"))


def _applied(equation: Any, operands: list[Any]) -> list[Any]:
    primitive = equation.primitive
    with equation.ctx.manager:
        results = primitive.bind(*operands, **primitive.get_bind_params(equation.params))
    return list(jax.block_until_ready(results if primitive.multiple_results else [results]))  # type: ignore[no-untyped-call]


def _fill_missing(nodes: list[Node], arrays: dict[Value, Any], notes: list[str]) -> None:
    """Inputs that are only shapes get seeded random numbers, and integers zeros."""
    missing = [node for node in nodes if node.kind in ("input", "constant") and node.outputs[0] not in arrays]
    generator = np.random.default_rng(0)
    for node in missing:
        [value] = node.outputs
        sizes = tuple(size for size in value.shape or () if isinstance(size, int))
        if node.kind == "constant" or sizes != value.shape or not _is_tensor(value):
            raise OpscopeError(f"{quoted(node.id)} has only a shape: give real arrays to run the model")
        made = generator.standard_normal(sizes) if "float" in value.dtype else np.zeros(sizes)
        arrays[value] = made.astype(value.dtype)
    if missing:
        notes.append("The inputs that were only shapes are seeded random numbers.")
