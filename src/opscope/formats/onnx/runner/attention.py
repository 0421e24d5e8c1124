"""The queries, keys and masks inside ONNX's and onnxruntime's fused attention operators.

An operator that does more to its scores than these can say, such as rotating or capping, gives None.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from opscope.formats.runner import Array, FusedAttention
from opscope.ir import Node, Value

_Operand = Callable[[int], Any]
_BEYOND_US = ("softcap", "do_rotary", "smooth_softmax", "past_present_share_buffer", "qk_norm_epsilon")
_WINDOWS = ("local_window_size", "left_window_size", "right_window_size")


def fused_attention(node: Node, read: Callable[[Value | None], Any]) -> FusedAttention | None:
    rule = _RULES.get((node.domain, node.op))
    attrs = node.attrs
    if rule is None or any(attrs.get(name, 0) > 0 for name in _BEYOND_US):
        return None
    if any(attrs.get(name, -1) >= 0 for name in _WINDOWS):
        return None
    return rule(node, lambda slot: read(node.inputs[slot]) if slot < len(node.inputs) else None)


def _by_head(array: Array, heads: int | None) -> Array:
    if array.ndim == 4 or not heads:
        return array
    return array.reshape(*array.shape[:2], heads, array.shape[2] // heads).swapaxes(1, 2)


def _after(past: Array | None, key: Array) -> Array:
    return key if past is None else np.concatenate([past, key], axis=2)


def _standard(node: Node, operand: _Operand) -> FusedAttention | None:
    attrs, mask, past = node.attrs, operand(3), operand(4)
    key = _after(past, _by_head(operand(1), attrs.get("kv_num_heads")))
    if operand(6) is not None or (mask is not None and mask.shape[-1] not in (1, key.shape[2])):
        return None
    offset = (0 if past is None else past.shape[2]) if attrs.get("is_causal") else None
    return FusedAttention(
        _by_head(operand(0), attrs.get("q_num_heads")), key, attrs.get("scale"), mask, offset
    )


def _padded(
    node: Node, query: Array, key: Array, padding: Array | None, bias: Array | None
) -> FusedAttention | None:
    """`padding` is each item's number of keys, or is nonzero for the keys that count."""
    mask = bias
    if padding is not None:
        if padding.shape == (len(query),):
            padding = np.arange(key.shape[2]) < padding[:, None]
        if padding.ndim not in (2, 3):
            return None
        allowed = padding[:, None, None] if padding.ndim == 2 else padding[:, None]
        fill = np.float32(node.attrs.get("mask_filter_value", -10000.0))
        mask = np.where(allowed > 0, np.float32(0), fill) + (0 if bias is None else bias)
    offset = key.shape[2] - query.shape[2] if node.attrs.get("unidirectional") else None
    return FusedAttention(query, key, node.attrs.get("scale") or None, mask, offset)


def _multi_head(node: Node, operand: _Operand) -> FusedAttention | None:
    query, key, bias, heads = operand(0), operand(1), operand(3), node.attrs["num_heads"]
    if query.ndim != 3 or key is None or key.ndim > 4 or operand(8) is not None:
        return None
    if bias is not None:
        width = query.shape[2]
        query, key = query + bias[:width], key + bias[width : 2 * width] if key.ndim == 3 else key
    key = _after(operand(6), _by_head(key, heads))
    return _padded(node, _by_head(query, heads), key, operand(4), operand(5))


def _with_projections(node: Node, operand: _Operand) -> FusedAttention | None:
    weights, bias, past, heads = operand(1), operand(2), operand(4), node.attrs["num_heads"]
    width = (node.attrs.get("qkv_hidden_sizes") or [weights.shape[1] // 3])[0]
    both = operand(0).astype(np.float32) @ weights[:, : 2 * width] + (
        0 if bias is None else bias[: 2 * width]
    )
    key = _after(None if past is None else past[0], _by_head(both[..., width:], heads))
    return _padded(node, _by_head(both[..., :width], heads), key, operand(3), operand(5))


def _grouped(node: Node, operand: _Operand) -> FusedAttention | None:
    query, key, past, lengths = operand(0), operand(1), operand(3), operand(5)
    if key is None or any(value is not None for value in node.inputs[9:]) or not node.attrs.get("causal", 1):
        return None
    key = _after(past, _by_head(key, node.attrs["kv_num_heads"]))
    # Else the cache is a buffer that is partly filled.
    if (lengths + 1 != key.shape[2]).any():
        return None
    query = _by_head(query, node.attrs["num_heads"])
    return FusedAttention(query, key, node.attrs.get("scale") or None, None, key.shape[2] - query.shape[2])


_RULES = {
    ("", "Attention"): _standard,
    ("com.microsoft", "MultiHeadAttention"): _multi_head,
    ("com.microsoft", "Attention"): _with_projections,
    ("com.microsoft", "GroupQueryAttention"): _grouped,
}
