"""A run that raised: the node at which it stopped, and why."""

import traceback
from dataclasses import dataclass

import torch
from torch import fx, nn
from torch.utils import _pytree as pytree

from opscope.formats.pytorch.marks import OPERATOR, PLACE, UNRUNNABLE, Place, stand_in
from opscope.formats.pytorch.recording.mismatches import (
    Failed,
    index_out_of_range,
    layer_mismatch,
    operator_mismatch,
)
from opscope.formats.pytorch.recording.recorder import Recorder, Stop
from opscope.formats.pytorch.recording.traits import traits_of
from opscope.formats.pytorch.tree import class_name
from opscope.ir import Span

# Code that runs otherwise under export than for real.
_EXPORT_FOLDERS = ("_dynamo", "_higher_order_ops", "_functorch", "_subclasses")


@dataclass(frozen=True)
class Diagnosis:
    node: fx.Node
    # Like `fc1 (Linear)`; empty for the model itself.
    layer: str
    message: str
    cause: str
    span: Span | None
    # Sizes, dtypes or devices do not fit, so no other way of running it will do.
    is_mismatch: bool
    # Export, which computes no value, may get past this.
    may_export: bool


def diagnose(recorder: Recorder, error: Exception) -> Diagnosis:
    recorder.note(error, None, ())
    stop = recorder.stop
    assert stop is not None
    frames = list(traceback.walk_tb(error.__traceback__))
    span = recorder.lines.innermost(reversed(frames)) or (stop.node.meta[PLACE].span if stop.node else None)
    module, path = stop.layer.module, stop.layer.path
    is_torch_layer = module is not None and _is_torch_layer(module)
    subject = _subject(stop) if is_torch_layer else ""
    message = f"{type(stop.error).__name__}: {str(stop.error).strip()}".removesuffix(": ")
    mismatch = other_cause = ""
    if stop.node is None:
        node = _add_raise(recorder, stop, span, is_torch_layer)
        mismatch = layer_mismatch(subject, module, stop.arguments)
    else:
        node = stop.node
        if isinstance(node.target, torch._ops.OpOverload):
            args, kwargs = stop.arguments
            name = node.target.overloadpacket.__name__
            named = dict(zip((slot.name for slot in node.target._schema.arguments), args, strict=False))
            failed = Failed(subject or name, name, named | kwargs, message)
            mismatch = operator_mismatch(failed)
            other_cause = index_out_of_range(failed) or _needs_values(failed, node)
    node.meta[UNRUNNABLE] = "fails"
    in_machinery = any(
        folder in frame.f_code.co_filename for frame, _ in frames for folder in _EXPORT_FOLDERS
    )
    return Diagnosis(
        node,
        f"{path} ({class_name(module)})" if path and module is not None else "",
        message,
        mismatch or other_cause,
        span,
        bool(mismatch),
        not mismatch and (stop.node is not None or in_machinery or recorder.shadows is not None),
    )


def _is_torch_layer(module: nn.Module) -> bool:
    """One of PyTorch's own, which to its user is a single step."""
    name = class_name(module)
    is_own = type(module).__module__.startswith("torch.") and hasattr(nn, name)
    return is_own and name != "Sequential"


def _subject(stop: Stop) -> str:
    path, module = stop.layer.path, stop.layer.module
    assert module is not None
    return f"layer {path}" if path[:1].isdigit() else path or class_name(module)


def _add_raise(recorder: Recorder, stop: Stop, span: Span | None, is_torch_layer: bool) -> fx.Node:
    """Python raised it, so a node stands for the call that was given these tensors."""
    tensors = [leaf for leaf in pytree.tree_leaves(stop.arguments) if isinstance(leaf, torch.Tensor)]
    operands = recorder.operand(tensors)
    latest = next((node for node in reversed(recorder.tape.graph.nodes) if node.op != "get_attr"), None)
    # In the model's own code, the error follows whatever ran last.
    if not (is_torch_layer or stop.is_in_function) and latest is not None:
        operands = [latest] if latest.op != "placeholder" or not operands else operands
    place = Place(stop.layer.serials, stop.layer.scope, span)
    node = recorder.tape.add_call(stand_in, "failure", (operands,), {}, place)
    layer = stop.layer.module
    node.meta[OPERATOR] = (
        f"nn.{class_name(layer)}" if layer is not None and is_torch_layer else type(stop.error).__name__
    )
    return node


def _needs_values(failed: Failed, node: fx.Node) -> str:
    traits = traits_of(node.target)
    if (traits.reads or traits.may_be_sized_by_values) and any(each.is_meta for each in failed.tensors):
        return f"{failed.subject} needs values that come from weights, and the meta device has none"
    return ""
