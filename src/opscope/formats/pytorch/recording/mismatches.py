"""Why an operator failed, in plain words, where sizes, dtypes or devices do not fit.

Each rule looks at the operands themselves, and is silent unless it finds a mismatch there.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import torch
from torch import nn
from torch.utils import _pytree as pytree

from opscope.operators.table import by_name


@dataclass(frozen=True)
class Failed:
    # The layer's path if the operator is all that it does, else the operator's name.
    subject: str
    operator: str
    # By their names in the schema.
    arguments: dict[str, Any]
    message: str

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self.arguments[name].shape)

    @property
    def tensors(self) -> list[torch.Tensor]:
        return [leaf for leaf in pytree.tree_leaves(self.arguments) if isinstance(leaf, torch.Tensor)]


def operator_mismatch(failed: Failed) -> str:
    """Empty if none is found."""
    if any(tensor.is_nested for tensor in failed.tensors):
        return ""
    rules = (_devices, _dtypes, _RULES.get(failed.operator.removesuffix("_"), _broadcast))
    return next((f"{failed.subject} {found}" for rule in rules if (found := rule(failed))), "")


def layer_mismatch(subject: str, layer: nn.Module | None, arguments: Any) -> str:
    """For the layers that check their input in Python, before any operator."""
    given = next((leaf for leaf in pytree.tree_leaves(arguments) if isinstance(leaf, torch.Tensor)), None)
    if given is None or given.is_nested or not given.dim():
        return ""
    ranks = next((ranks for classes, ranks in _RANKS if isinstance(layer, classes)), ())
    if ranks and given.dim() not in ranks:
        return f"{subject} takes {' or '.join(map(str, ranks))} dimensions, and got {_text(given.shape)}"
    if isinstance(layer, nn.RNNBase | nn.MultiheadAttention):
        width = layer.input_size if isinstance(layer, nn.RNNBase) else layer.embed_dim
        dtype = next(layer.parameters()).dtype
        if given.shape[-1] != width:
            return f"{subject} takes {_counted(width, 'feature')}, and got {given.shape[-1]}"
        if given.dtype != dtype:
            return f"{subject} takes {_name(dtype)}, and got {_name(given.dtype)}"
    return ""


def _text(shape: Any) -> str:
    return "×".join(map(str, shape)) or "a scalar"


def _name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _devices(failed: Failed) -> str:
    devices = list(dict.fromkeys(str(tensor.device) for tensor in failed.tensors if tensor.dim()))
    if len(devices) < 2:
        return ""
    weight = failed.arguments.get("weight")
    if isinstance(weight, torch.Tensor):
        other = next(device for device in devices if device != str(weight.device))
        return f"is on {weight.device}, and got a tensor on {other}"
    return f"got tensors on {' and on '.join(devices)}"


def _dtypes(failed: Failed) -> str:
    if "type" not in failed.message.lower() and "not implemented for" not in failed.message:
        return ""
    for role in ("indices", "index", "target"):
        for tensor in pytree.tree_leaves(failed.arguments.get(role)):
            is_classes = role != "target" or "Long" in failed.message
            if isinstance(tensor, torch.Tensor) and tensor.is_floating_point() and is_classes:
                return f"takes integers as {role}, and got {_name(tensor.dtype)}"
    dtypes = list(dict.fromkeys(tensor.dtype for tensor in failed.tensors))
    if len(dtypes) < 2:
        return ""
    weight = failed.arguments.get("weight")
    if isinstance(weight, torch.Tensor) and weight.dtype != dtypes[0]:
        return f"takes {_name(weight.dtype)}, and got {_name(dtypes[0])}"
    return f"takes tensors of one dtype, and got {' and '.join(map(_name, dtypes))}"


def _linear(failed: Failed) -> str:
    given, wanted = failed.shape("input"), failed.shape("weight")[-1]
    if given[-1:] == (wanted,):
        return ""
    return f"takes {_counted(wanted, 'feature')}, and got {_text(given[-1:])}"


def _convolution(failed: Failed) -> str:
    given, weight = failed.shape("input"), failed.shape("weight")
    spatial = len(weight) - 2
    if len(given) - spatial not in (1, 2):
        return f"takes {spatial + 1} or {spatial + 2} dimensions, and got {_text(given)}"
    is_transposed = "transpose" in failed.operator or failed.arguments.get("transposed")
    wanted = weight[0] if is_transposed else weight[1] * failed.arguments.get("groups", 1)
    if given[-spatial - 1] != wanted:
        return f"takes {_counted(wanted, 'channel')}, and got {given[-spatial - 1]}"
    if "Kernel size" in failed.message:
        return f"has a {_text(weight[2:])} kernel, and got only {_text(given[-spatial:])}"
    return ""


def _pool(failed: Failed) -> str:
    if "too small" not in failed.message:
        return ""
    spatial, window = int(failed.operator[-2]), list(failed.arguments["kernel_size"])
    window *= spatial // len(window)
    return f"has a {_text(window)} window, and got only {_text(failed.shape('self')[-spatial:])}"


def _channel_norm(failed: Failed) -> str:
    given, held = failed.shape("input"), failed.tensors[1:]
    if not held or len(given) < 2 or given[1] == held[0].numel():
        return ""
    return f"takes {_counted(held[0].numel(), 'channel')}, and got {given[1]}"


def _layer_norm(failed: Failed) -> str:
    wanted = tuple(failed.arguments["normalized_shape"])
    given = failed.shape("input")[-len(wanted) :]
    return "" if given == wanted else f"takes {_text(wanted)} features, and got {_text(given)}"


def _matmul(failed: Failed) -> str:
    left, right = (tuple(tensor.shape) for tensor in failed.tensors[-2:])
    if not left or not right:
        return ""
    columns, rows = left[-1], right[-min(2, len(right))]
    if columns != rows:
        return f"cannot multiply {_text(left)} by {_text(right)}: {columns} is not {rows}"
    clash = _clash(left[:-2], right[:-2])
    return clash and f"cannot multiply {_text(left)} by {_text(right)}: {clash}"


def _reshape(failed: Failed) -> str:
    given = failed.shape("self")
    wanted = failed.arguments.get("shape", failed.arguments.get("size"))
    if not isinstance(wanted, list) or wanted.count(-1) > 1:
        return ""
    count, stated = math.prod(given), abs(math.prod(wanted))
    if count == stated or (-1 in wanted and stated and count % stated == 0):
        return ""
    reason = f"{count} is not {'a multiple of ' if -1 in wanted else ''}{stated}"
    return f"cannot make {_text(given)} into ({', '.join(map(str, wanted))}): {reason}"


def _join(failed: Failed) -> str:
    first, *others = (tuple(tensor.shape) for tensor in failed.arguments["tensors"] or [torch.empty(0)])
    free = None if failed.operator == "stack" else failed.arguments.get("dim", 0) % max(len(first), 1)
    for other in others:
        if len(other) != len(first):
            return f"cannot join {_text(first)} and {_text(other)}: they differ in their number of dimensions"
        for axis, (one, two) in enumerate(zip(first, other, strict=True)):
            if one != two and axis != free:
                return (
                    f"cannot join {_text(first)} and {_text(other)}: in dimension {axis}, {one} is not {two}"
                )
    return ""


def _class_loss(failed: Failed) -> str:
    scores, target = failed.shape("self"), failed.shape("target")
    wanted = (*scores[:1], *scores[2:]) if len(scores) > 1 else ()
    if target in (wanted, scores):
        return ""
    return f"takes a target of {_text(wanted)} for scores of {_text(scores)}, and got {_text(target)}"


def _broadcast(failed: Failed) -> str:
    if "must match" not in failed.message and "broadcast" not in failed.message:
        return ""
    for left, right in combinations((tuple(tensor.shape) for tensor in failed.tensors), 2):
        if clash := _clash(left, right):
            return f"cannot combine {_text(left)} with {_text(right)}: {clash}"
    return ""


def _clash(left: tuple[int, ...], right: tuple[int, ...]) -> str:
    pairs = zip(reversed(left), reversed(right), strict=False)
    return next((f"{one} is not {two}" for one, two in pairs if one != two and 1 not in (one, two)), "")


def index_out_of_range(failed: Failed) -> str:
    """This depends on values, so it is no mismatch: other inputs of the same shape may run."""
    indices = failed.arguments.get("indices")
    if (
        failed.operator != "embedding"
        or indices is None
        or indices.device.type != "cpu"
        or not indices.numel()
    ):
        return ""
    rows, low, high = failed.shape("weight")[0], int(indices.min()), int(indices.max())
    if low >= 0 and high < rows:
        return ""
    return f"{failed.subject} takes indices from 0 to {rows - 1}, and got {low if low < 0 else high}"


_RULES: dict[str, Callable[[Failed], str]] = by_name(
    {
        "linear": _linear,
        "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d _convolution": _convolution,
        "max_pool1d max_pool2d max_pool3d avg_pool1d avg_pool2d avg_pool3d": _pool,
        "batch_norm instance_norm group_norm": _channel_norm,
        "layer_norm rms_norm": _layer_norm,
        "matmul mm bmm mv dot addmm baddbmm": _matmul,
        "view reshape": _reshape,
        "cat concat concatenate stack": _join,
        "cross_entropy_loss nll_loss_nd": _class_loss,
    }
)
_RANKS = (
    ((nn.BatchNorm1d, nn.InstanceNorm1d, nn.RNNBase, nn.MultiheadAttention), (2, 3)),
    (nn.BatchNorm2d, (4,)),
    (nn.InstanceNorm2d, (3, 4)),
    (nn.BatchNorm3d, (5,)),
)
