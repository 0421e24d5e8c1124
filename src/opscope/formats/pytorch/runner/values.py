"""Every value of a module, from the same pass that records its graph."""

from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import fx, nn
from torch.export import ExportedProgram

from opscope.formats.pytorch.marks import WEIGHT
from opscope.formats.pytorch.recording import Observer, Recording, record
from opscope.formats.pytorch.recording.leaves import result_leaves
from opscope.formats.pytorch.runner.arrays import array_of, fused_attention, quantization_of
from opscope.formats.pytorch.runner.gradients import Gradients
from opscope.formats.pytorch.sources import check_can_run
from opscope.formats.pytorch.tree import ModuleTree
from opscope.formats.runner import Failure, Job, Outcome, Witness
from opscope.ir import Model, OpscopeError, Value

_ATTENTION = torch.ops.aten.scaled_dot_product_attention.default
_RANDOM_IN_TRAINING = (nn.modules.dropout._DropoutNd, nn.modules.batchnorm._BatchNorm)


def run(job: Job, witness: Witness) -> Outcome:
    source, watcher = runnable(job.source), _Watcher(witness, job.loss)
    recording = record(source, job.inputs, observer=watcher, grad=job.loss is not None, keep_mode=True)
    model, parts = recording.model, ModuleTree(source).parts()
    values: dict[Hashable, Value] = {
        (serial, slot): value
        for serial, key in enumerate(watcher.keys)
        if key in recording.nodes
        for slot, value in enumerate(recording.nodes[key].outputs)
    }
    notes = input_notes(recording)
    if any(isinstance(part, _RANDOM_IN_TRAINING) and part.training for part in parts):
        notes.append("The module is in training mode.")
    names = [node.name for node in model.main.nodes if node.kind == "output"]
    outputs = dict(zip(names, watcher.results, strict=False))
    labels = getattr(vars(parts[0]).get("config"), "id2label", None) if parts else None
    # A config that has none of its own calls them LABEL_0 and LABEL_1.
    classes = labels if isinstance(labels, dict) and labels.get(0) != "LABEL_0" else None
    return Outcome(model, outputs, values, failure_of(recording), notes, classes, watcher.loss)


def runnable(source: Any) -> Any:
    if isinstance(source, Model):
        raise OpscopeError("a Model of PyTorch holds no code to run: give the module itself")
    source = source.module() if isinstance(source, ExportedProgram) else source
    check_can_run(source)
    if any(parameter.is_meta for parameter in ModuleTree(source).parameters()):
        raise OpscopeError("the module is on the meta device, so it has no values: load its weights first")
    return source


def input_notes(recording: Recording) -> list[str]:
    example = recording.example
    is_made_up = example.made_up or example.is_guess
    return (
        [f"The inputs are made up, with seeded random numbers: {example.describe()}."] if is_made_up else []
    )


def failure_of(recording: Recording) -> Failure | None:
    stop = recording.model._remarks.failure
    if stop is None:
        return None
    return Failure(recording.model[stop.node], ". ".join(filter(None, (stop.cause, stop.message))))


class _Watcher(Observer):
    """The witness knows a tensor by its operator's serial number and its slot."""

    def __init__(self, witness: Witness, loss: Callable[[Any], Any] | None) -> None:
        self._witness, self._loss_of = witness, loss
        self.begin()

    def begin(self) -> None:
        self._witness.restart()
        self.keys: list[fx.Node] = []
        self.results: list[Any] = []
        self.loss: float | None = None
        self._gradients = Gradients(self._witness) if self._loss_of else None

    def given(self, key: fx.Node, tensor: torch.Tensor) -> None:
        own = len(self.keys), 0
        self.keys.append(key)
        is_weight = WEIGHT in key.meta
        if (array := array_of(tensor)) is not None:
            (self._witness.saw_weight if is_weight else self._witness.saw)(
                own, array, quantization_of(tensor)
            )
        if self._gradients:
            (self._gradients.add_weight if is_weight else self._gradients.add_input)(own, tensor)

    def ran(self, key: fx.Node, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        serial = len(self.keys)
        self.keys.append(key)
        is_written = getattr(getattr(key.target, "_schema", None), "is_mutable", False)
        # What `empty` gives is whatever was in the memory, which may look like NaN.
        is_unset = "empty" in getattr(key.target, "__name__", "")
        for slot, item in enumerate(result if isinstance(result, list | tuple) else [result]):
            if not is_unset and (array := array_of(item)) is not None:
                self._witness.saw((serial, slot), array, quantization_of(item))
            if self._gradients:
                self._gradients.add_result((serial, slot), item, is_written)
        if key.target is _ATTENTION and (attention := fused_attention(args, kwargs)):
            self._witness.saw_attention((serial, 0), attention)
        self._witness.advanced(serial, None)

    def finish(self, result: Any) -> None:
        arrays = ((leaf, array_of(leaf)) for _, leaf in result_leaves(result))
        self.results = [leaf if array is None else array.copy() for leaf, array in arrays]
        if self._gradients and self._loss_of:
            self.loss = self._gradients.go_backward(self._loss_of, result)
