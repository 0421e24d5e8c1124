"""One call of a model under the recorder, as a Model, with everything put back afterwards."""

import copy
import sys
import threading
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import fx, nn

from opscope.formats.pytorch.casts import bypass_idle_casts
from opscope.formats.pytorch.convert import convert
from opscope.formats.pytorch.examples import Example, argument_names, title_of
from opscope.formats.pytorch.marks import EXPECTED, PLACE, WEIGHT
from opscope.formats.pytorch.recording.calls import calls_routed
from opscope.formats.pytorch.recording.failures import Diagnosis, diagnose
from opscope.formats.pytorch.recording.frames import Lines
from opscope.formats.pytorch.recording.functions import Functions
from opscope.formats.pytorch.recording.leaves import has_objects, input_leaves, result_leaves, with_tensors
from opscope.formats.pytorch.recording.modes import as_in_export, nothing_saved, uncompiled
from opscope.formats.pytorch.recording.observer import Observer
from opscope.formats.pytorch.recording.recorder import Recorder
from opscope.formats.pytorch.state import quiet, random_state_restored, ready_for_inference
from opscope.formats.pytorch.tree import ModuleTree
from opscope.ir import Model, Node, OpscopeError
from opscope.ir.remarks import Decision, Failure, Gap

# A pass patches `nn.Module` and sets flags, which all threads share.
_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Manner:
    """How a pass runs the model."""

    # With the flags that export sets. Without them it runs just as it does for its user.
    like_export: bool
    has_gradients: bool
    # Autograd keeps what a backward pass needs.
    can_go_backward: bool
    keep_mode: bool


@dataclass
class Recording:
    """If `error` is set, `model` is what ran before it, and its remarks have the failure."""

    model: Model
    example: Example
    result: Any
    # For the keys that the observer was given.
    nodes: dict[fx.Node, Node]
    error: Exception | None
    diagnosis: Diagnosis | None
    # Export might draw more or otherwise: regions, symbolic sizes, autocast.
    is_worth_exporting: bool
    uses_backward: bool
    # False on the meta device.
    has_values: bool


def run_pass(source: Any, example: Example, manner: Manner, observer: Observer) -> Recording:
    source, tree = _without_lazy_tensors(source)
    result = error = diagnosis = None
    results: list[tuple[str, Any]] = []
    with _ONE_AT_A_TIME, quiet(), random_state_restored(), ExitStack() as cleanup:
        on_meta = any(parameter.is_meta for parameter in tree.parameters())
        cleanup.enter_context(ready_for_inference(tree.parts(), on_meta, manner.keep_mode))
        # On the meta device, its real tensors have just been given stand-ins.
        tree = ModuleTree(source) if on_meta else tree
        cleanup.enter_context(torch.set_grad_enabled(manner.has_gradients))
        recorder = Recorder(tree, Lines(sys._getframe()), observer, cleanup, manner.keep_mode)
        cleanup.callback(recorder.undo.restore)
        recorder.undo.watch(weight.content for weight in tree.weights.values())
        observer.begin()
        for weight in tree.registered:
            recorder.add_weight(weight)
        args, kwargs = _add_inputs(recorder, source, example, observer)
        functions = Functions(recorder)
        try:
            with _listening(recorder, manner), functions:
                result = source(*args, **kwargs)
        except OpscopeError:
            raise
        except Exception as raised:  # The user's forward may raise anything.
            error, diagnosis = raised, diagnose(recorder, raised)
        else:
            recorder.forget_stop()
            returned: set[fx.Node] = set()
            results = [(name, _returned(recorder, leaf, returned)) for name, leaf in result_leaves(result)]
            observer.finish(result)

    graph = recorder.tape.finish([node for _, node in results])
    bypass_idle_casts(graph)
    model, nodes = convert(graph, [name for name, _ in results], title_of(source), tree.classes())
    _add_remarks(model, nodes, recorder, diagnosis)
    can_export = not (recorder.defeats_export or has_objects(result))
    differs = recorder.differs_from_export or recorder.calls.has_guessed or not manner.like_export
    is_worth_exporting = can_export and (diagnosis.may_export if diagnosis else differs)
    return Recording(
        model,
        example,
        result,
        nodes,
        error,
        diagnosis,
        is_worth_exporting,
        functions.has_gone_backward,
        not on_meta,
    )


def _without_lazy_tensors(source: Any) -> tuple[Any, ModuleTree]:
    """A lazy module changes for good in its first run, so a copy runs, which shares the other tensors."""
    tree = ModuleTree(source)
    tensors = [weight.content for weight in tree.weights.values()]
    if not any(map(nn.parameter.is_lazy, tensors)):
        return source, tree
    memo = {
        id(tensor): _unborn_like(tensor) if nn.parameter.is_lazy(tensor) else tensor for tensor in tensors
    }
    source = copy.deepcopy(source, memo)
    return source, ModuleTree(source)


def _unborn_like(lazy: Any) -> Any:
    """A lazy buffer cannot be deep-copied."""
    return type(lazy)(lazy.requires_grad, lazy.device, lazy.dtype)


def _add_inputs(recorder: Recorder, source: Any, example: Example, observer: Observer) -> tuple[Any, Any]:
    """Copies, so that one tensor given twice is two inputs."""

    def copied(tensor: torch.Tensor) -> torch.Tensor:
        # The copy is no leaf, so the model may write to it.
        own = tensor.detach().requires_grad_(tensor.requires_grad).clone()
        if recorder.shadows is None or own.is_meta:
            return own
        stand_in = own.to("meta")
        recorder.shadows.add(stand_in, own.detach().cpu())
        return stand_in

    args = tuple(_copy_argument(copied, value) for value in example.args)
    kwargs = {name: _copy_argument(copied, value) for name, value in example.kwargs.items()}
    for name, value in (*zip(argument_names(source, len(args)), args, strict=True), *kwargs.items()):
        for path, tensor in input_leaves(value, name):
            observer.given(recorder.tape.add_input(path, tensor), tensor)
    return args, kwargs


def _copy_argument(copied: Any, value: Any) -> Any:
    # Its sizes stay on the CPU, wherever its data is.
    if isinstance(value, nn.utils.rnn.PackedSequence):
        return value._replace(data=copied(value.data))
    return with_tensors(copied, value)


def _listening(recorder: Recorder, manner: Manner) -> ExitStack:
    def note_assignment(module: nn.Module, *_: Any) -> None:
        # Export draws one to the root's own buffer as a copy into it.
        recorder.differs_from_export |= module is recorder.tree.root

    with ExitStack() as stack:
        stack.enter_context(nn.modules.module.register_module_buffer_registration_hook(note_assignment))
        stack.enter_context(uncompiled())
        if manner.like_export:
            stack.enter_context(as_in_export())
        if manner.has_gradients and not manner.can_go_backward:
            stack.enter_context(nothing_saved())
        stack.enter_context(calls_routed(recorder.layer))
        stack.enter_context(recorder.operators.listening())
        return stack.pop_all()


def _returned(recorder: Recorder, value: Any, returned: set[fx.Node]) -> Any:
    """An array or a number may have come from the model's tensors."""
    if isinstance(value, torch.Tensor):
        return recorder.operand(value)
    if node := recorder.outside.node_of(value):
        return node
    if type(value) in (int, float):
        # As the tokens of a greedy loop are: the earliest `item()` that gave it, and is not yet spoken for.
        for read in recorder.reads:
            if read.node.meta.get(EXPECTED) == repr(value) and read.node not in returned:
                returned.add(read.node)
                return read.node
    sources = recorder.outside.departed or [read.node for read in recorder.reads[-1:]]
    if not sources or isinstance(value, str):
        return value
    gap = recorder.outside.add_gap(sources, recorder.place(), None)
    gap.meta["val"] = value
    return gap


def _add_remarks(
    model: Model, nodes: dict[fx.Node, Node], recorder: Recorder, diagnosis: Diagnosis | None
) -> None:
    used = {id(key.meta[WEIGHT].content) for key in nodes if WEIGHT in key.meta and key.users}
    scopes = {key.meta[PLACE].scope for key in nodes if PLACE in key.meta}
    notices = {
        "One run's path": recorder.reads,
        "Layers that ran in other threads are missing": recorder.uses_threads,
    }
    model._remarks = replace(
        model._remarks,
        notices=tuple(notice for notice, applies in notices.items() if applies),
        failure=Failure(nodes[diagnosis.node].id, diagnosis.message, diagnosis.cause, diagnosis.span)
        if diagnosis
        else None,
        decisions=tuple(Decision(nodes[read.node].id, read.outcome, read.span) for read in recorder.reads),
        gaps=tuple(Gap(nodes[gap.node].id, gap.outcome, gap.span) for gap in recorder.outside.gaps),
        idle_layers=tuple(recorder.calls.idle_layers(used, scopes, recorder.lines.codes_seen)),
    )
