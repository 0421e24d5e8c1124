"""Tensors as NumPy arrays that share their memory where they can."""

from typing import Any

import numpy as np
import torch

from opscope.formats.pytorch.tensors import numpy_form
from opscope.formats.runner import Array, FusedAttention
from opscope.ir import Quantization

_SHARED_DTYPES = {torch.float32, torch.float64, torch.float16, torch.int64, torch.int32, torch.bool}
_ATTENTION_PARAMETERS = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal", "scale")


def array_of(item: Any) -> Array | None:
    """None for what has no elements to give, such as a nested tensor."""
    if isinstance(item, bool | int | float):
        return np.array(item)
    if not isinstance(item, torch.Tensor) or item.is_meta:
        return None
    try:
        tensor = item.detach()
        is_plain = type(tensor) is torch.Tensor and tensor.is_cpu and tensor.layout == torch.strided
        if is_plain and tensor.dtype in _SHARED_DTYPES and not (tensor.is_nested or tensor.is_neg()):
            # `numpy()` would forbid for good that its memory is resized.
            return np.from_dlpack(tensor)
        return numpy_form(tensor.clone() if tensor.is_cpu else tensor)
    except (TypeError, RuntimeError, BufferError):
        return None


def quantization_of(item: Any) -> Quantization | None:
    if not isinstance(item, torch.Tensor) or not item.is_quantized:
        return None
    if item.qscheme() in (torch.per_tensor_affine, torch.per_tensor_symmetric):
        return Quantization((item.q_scale(),), (item.q_zero_point(),))
    scales, zero_points = item.q_per_channel_scales().tolist(), item.q_per_channel_zero_points().tolist()
    return Quantization(tuple(scales), tuple(zero_points), item.q_per_channel_axis())


def fused_attention(args: tuple[Any, ...], kwargs: dict[str, Any]) -> FusedAttention | None:
    """From the arguments of `scaled_dot_product_attention`, which takes any number of leading axes."""
    given = dict(zip(_ATTENTION_PARAMETERS, args, strict=False)) | kwargs
    query, key, mask = (array_of(given.get(name)) for name in ("query", "key", "attn_mask"))
    if query is None or key is None or key.ndim != query.ndim or not query.size:
        return None
    if query.ndim > 4:
        leading = query.shape[:-3]
        query, key, mask = (None if it is None else _one_batch(it, leading) for it in (query, key, mask))
    assert query is not None
    assert key is not None
    new_axes = (None,) * (4 - query.ndim)
    if key[new_axes].shape[1] > query[new_axes].shape[1]:
        return None
    offset = 0 if given.get("is_causal") else None
    return FusedAttention(query[new_axes], key[new_axes], given.get("scale"), mask, offset)


def _one_batch(array: Array, leading: tuple[int, ...]) -> Array:
    inner = (1, 1, 1, *array.shape)[-3:]
    return np.broadcast_to(array, (*leading, *inner)).reshape(-1, *inner)
