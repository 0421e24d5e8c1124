"""Every value of a JAX function, from running its primitives one at a time."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from opscope.formats.jax.convert import Converter, Stored
from opscope.formats.jax.gradients import take_gradients
from opscope.formats.jax.interpreter import FailedNodeError, Interpreter
from opscope.formats.jax.tracing import trace_of
from opscope.formats.runner import Failure, Job, Outcome, Witness
from opscope.formats.xla.operands import KEEPS_NUMBERS, behind, number
from opscope.ir import Model, Node, OpscopeError, Value
from opscope.ir.errors import quoted


def run(job: Job, witness: Witness) -> Outcome:
    if isinstance(job.source, Model):
        raise OpscopeError(
            "a JAX model keeps no code: give opscope.run the function or module, and its inputs"
        )
    trace = trace_of(job.source, job.inputs, needs_weights=True)
    converter = Converter(trace)
    model, arrays = converter.model(), converter.arrays
    notes = [*trace.notes, *_fill_missing(model.main.nodes, arrays)]
    # The places of values are the same in a second run.
    values: dict[Any, Value] = dict(enumerate(value for node in model.nodes() for value in node.outputs))
    keys = {value: place for place, value in values.items()}

    def telling(tell: Callable[[int, Any], None]) -> Callable[[Value, Any], None]:
        def see(value: Value, array: Any) -> None:
            if _is_tensor(value) and not _is_spare_nan(value):
                tell(keys[value], Stored(array)().astype(value.dtype, copy=False))

        return see

    see_weight, see_result = telling(witness.saw_weight), telling(witness.saw)

    def see(value: Value, array: Any) -> None:
        (see_weight if value.producer.kind == "constant" else see_result)(value, array)

    interpreter = Interpreter(converter, keeps_all=job.loss is not None, advanced=witness.advanced)
    try:
        results = interpreter.run_main(model.main, see)
    except FailedNodeError as error:
        return Outcome(model, values=values, failure=Failure(error.node, str(error)), notes=notes)
    names = [node.id for node in model.main.nodes if node.kind == "output"]
    outputs = {name: Stored(result)() for name, result in zip(names, results, strict=True)}
    loss = None
    if job.loss is not None:
        of_results = job.loss
        loss = take_gradients(
            converter,
            lambda it: of_results(trace.rebuilt(it)),
            model.main.outputs,
            telling(witness.saw_gradient),
        )
    return Outcome(model, outputs, values, notes=[*notes, *interpreter.notes], loss=loss)


def _is_tensor(value: Value) -> bool:
    is_number = value.dtype.startswith(("float", "bfloat", "int", "uint", "bool", "complex"))
    return is_number and value.dtype != "float0"


def _is_spare_nan(value: Value) -> bool:
    """JAX's `var` and others hold a NaN ready for a case that does not arise."""
    return bool(np.isnan(number(value) or 0)) and behind(value, KEEPS_NUMBERS).producer.op == "Constant"


def _fill_missing(nodes: list[Node], arrays: dict[Value, Any]) -> list[str]:
    """Inputs that are only shapes get seeded random numbers, and integers zeros. Gives a note of it."""
    missing = [node for node in nodes if node.kind in ("input", "constant") and node.outputs[0] not in arrays]
    generator = np.random.default_rng(0)
    for node in missing:
        [value] = node.outputs
        sizes = tuple(size for size in value.shape or () if isinstance(size, int))
        if (
            node.kind == "constant"
            or sizes != value.shape
            or value.type.startswith("key")
            or not _is_tensor(value)
        ):
            raise OpscopeError(f"{quoted(node.id)} has only a shape: give real arrays to run the model")
        made = generator.standard_normal(sizes) if "float" in value.dtype else np.zeros(sizes)
        arrays[value] = jax.numpy.asarray(made, value.dtype)
    return (
        ["The inputs that were only shapes are seeded random numbers, or zeros if whole."] if missing else []
    )
