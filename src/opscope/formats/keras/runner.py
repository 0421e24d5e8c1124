"""Every value of a live model: its layers are called one by one, as a Functional model calls them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from opscope.formats.keras.graphs import Program, Slot
from opscope.formats.keras.network import Literal, Weight, leaves, mapped
from opscope.formats.runner import Failure, Job, Outcome, Witness
from opscope.ir import Node, OpscopeError, Value
from opscope.ir.errors import quoted

_DIFFERS = "A plain call of the model gives other results: it is random, or does what its trace did not show."


def run(job: Job, witness: Witness) -> Outcome:
    model = job.model
    assert model is not None
    program = model._source
    if not isinstance(program, Program) or not program.steps:
        raise OpscopeError(
            f"{quoted(model.name)} holds no layers to call, as it is from a file or a copy: "
            "load the model with keras.saving.load_model, and run that"
        )
    import keras

    from opscope.formats.keras.live import array_of
    from opscope.formats.keras.tracing import said

    tensors: dict[Value, Any] = {}
    outputs: dict[str, Any] = {}
    with _as_inference(keras):
        for done, node in enumerate(model.main.nodes, start=1):
            if node.kind == "input":
                tensors[node.outputs[0]] = keras.ops.convert_to_tensor(job.feeds[node.outputs[0]])
            elif node.kind == "constant":
                witness.saw_weight(node.outputs[0], node.outputs[0].data())
            elif node.kind == "output":
                outputs[node.id] = array_of(tensors[model.main.outputs[len(outputs)]])
            else:
                try:
                    tensors.update(zip(node.outputs, _results(keras, program, node, tensors), strict=False))
                except Exception as error:
                    return Outcome(model, failure=Failure(node, said(error)))
            for value in node.outputs:
                if tensors.get(value) is not None:
                    witness.saw(value, array_of(tensors[value]))
            witness.advanced(done, len(model.main.nodes))
    is_true = program.traced is None or _agrees(
        keras, program, [tensors[it] for it in model.main.inputs], outputs
    )
    return Outcome(model, outputs, notes=[] if is_true else [_DIFFERS])


@contextmanager
def _as_inference(keras: Any) -> Iterator[None]:
    """The scope drops what a call writes, such as the state of an RNN or of a random generator."""
    untracked: Any = nullcontext()
    if keras.backend.backend() == "torch":
        import torch

        untracked = torch.no_grad()
    with untracked, keras.StatelessScope(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def _results(keras: Any, program: Program, node: Node, tensors: dict[Value, Any]) -> list[Any]:
    def real(item: Any) -> Any:
        if isinstance(item, Slot):
            return tensors[node.inputs[item.at]]  # type: ignore[index]
        if isinstance(item, Weight | Literal):
            return keras.ops.convert_to_tensor(item.data() if isinstance(item, Weight) else item.array)
        return item

    step = program.steps[node.id]
    return list(leaves(step.layer.live(*mapped(step.args, real), **mapped(step.kwargs, real))))


def _agrees(keras: Any, program: Program, inputs: list[Any], outputs: dict[str, Any]) -> bool:
    model, arguments = program.traced
    fed = dict(zip(map(id, leaves(arguments)), inputs, strict=True))
    args, kwargs = mapped(arguments, lambda it: fed[id(it)])
    with _as_inference(keras):
        results = [keras.ops.convert_to_numpy(it) for it in leaves(model(*args, **kwargs)) if it is not None]
    return len(results) == len(outputs) and all(
        a.shape == b.shape and np.allclose(a.astype(float), b.astype(float), 1e-3, 1e-5, equal_nan=True)
        for a, b in zip(results, outputs.values(), strict=True)
    )
