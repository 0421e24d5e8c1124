"""The weights of quantized layers, which PyTorch keeps packed in objects of its own."""

from collections.abc import Iterator
from typing import Any

import torch


def unpacked_weights(packed: Any) -> dict[str, torch.Tensor]:
    if packed._has_method("unpack"):
        unpacked = packed.unpack()
        tensors = unpacked if isinstance(unpacked, tuple) else (unpacked,)
        named = zip(("weight", "bias"), tensors, strict=False)
        return {name: tensor.detach() for name, tensor in named if tensor is not None}
    # A recurrent cell holds its biases twice: beside its two packed matrices, and in each.
    inner = list(_packed_in(packed.__getstate__())) if packed._has_method("__getstate__") else []
    return {
        f"{name}_{side}": tensor
        for side, each in zip(("ih", "hh"), inner, strict=False)
        for name, tensor in unpacked_weights(each).items()
    }


def _packed_in(state: Any) -> Iterator[Any]:
    for member in state:
        if isinstance(member, torch.ScriptObject):
            yield member
        elif isinstance(member, list | tuple):
            yield from _packed_in(member)
