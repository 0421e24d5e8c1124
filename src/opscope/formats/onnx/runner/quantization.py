"""What an ONNX model's integers stand for. The format keeps that in operands, not in types."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opscope.formats.runner import Array
from opscope.ir import Node, Quantization, Value

# The operand that is the result's scale. The zero point follows it.
_RESULT_SCALES = {
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul"), 6),
    **dict.fromkeys(("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax"), 3),
    **dict.fromkeys(("QLinearAveragePool", "QLinearGlobalAveragePool"), 3),
    "QuantizeLinear": 1,
    "QLinearConcat": 0,
    "QGemm": 7,
}
_KEEPING_SCALE = {"Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "MaxPool", "Slice", "Gather"}
_QUANTIZED = ("int8", "uint8", "int4", "uint4", "int16", "uint16", "int32")


class Quantizations:
    def __init__(self, read: Callable[[Value | None], Any]) -> None:
        self._read = read
        self._known: dict[Value | None, Quantization | None] = {}

    def of(self, value: Value, array: Array) -> Quantization | None:
        if array.dtype.name not in _QUANTIZED:
            return None
        self._known[value] = found = self._from_producer(value, array) or self._from_consumers(value, array)
        return found

    def _from_producer(self, value: Value, array: Array) -> Quantization | None:
        node = value.producer
        if value is not node.outputs[0]:
            return None
        if node.op == "DynamicQuantizeLinear":
            return self._made(node, list(node.outputs[1:]), array)
        if node.op in _RESULT_SCALES:
            return self._made(node, list(node.inputs[_RESULT_SCALES[node.op] :]), array)
        before = self._known.get(node.inputs[0]) if node.op in _KEEPING_SCALE else None
        return before if before and len(before.scale) == 1 else None

    def _from_consumers(self, value: Value, array: Array) -> Quantization | None:
        for node in value.consumers:
            if node.op in ("DequantizeLinear", "QGemm") or node.op.startswith("QLinear"):
                slot = node.inputs.index(value)
                # Operands come in threes: the numbers, their scale and their zero point.
                if slot % 3 == (2 if node.op == "QLinearConcat" else 0) and slot != _RESULT_SCALES.get(
                    node.op
                ):
                    return self._made(node, list(node.inputs[slot + 1 :]), array)
        return None

    def _made(self, node: Node, operands: list[Value | None], array: Array) -> Quantization | None:
        scale, zero_point = map(self._read, [*operands, None, None][:2])
        if scale is None or scale.ndim > 1 or "float" not in scale.dtype.name or node.attrs.get("block_size"):
            return None
        is_transposed = node.op == "QLinearConv" or node.attrs.get("transB")
        axis = node.attrs.get("axis", 1) if node.op.endswith("uantizeLinear") else 0 if is_transposed else -1
        zero_points = () if zero_point is None else tuple(zero_point.astype(np.int64).reshape(-1).tolist())
        scales = tuple(scale.astype(np.float64).reshape(-1).tolist())
        return Quantization(scales, zero_points or (0,), axis % array.ndim if len(scales) > 1 else None)
