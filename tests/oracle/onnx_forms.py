"""A model as onnxruntime's optimizer and each of its quantizers rewrite it."""

import logging
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnx.version_converter
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from tests.oracle.onnx_runtime import options

_LEVELS = onnxruntime.GraphOptimizationLevel


def _optimized(level, source, target, feeds):
    chosen = options(level)
    chosen.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, chosen)


def _with_initializers(source):
    """The quantizers take no weights from Constant nodes, where Paddle's exporter puts them."""
    model = onnx.load(source)
    for node in [it for it in model.graph.node if it.op_type == "Constant" and _is_weight(it.attribute[0].t)]:
        node.attribute[0].t.name = node.output[0]
        model.graph.initializer.append(node.attribute[0].t)
        model.graph.node.remove(node)
    return model


def _is_weight(tensor):
    return tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) > 0


def _dynamic(source, target, feeds):
    quantization.quantize_dynamic(
        _with_initializers(source), target, weight_type=quantization.QuantType.QUInt8
    )


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self._left = [feeds]

    def get_next(self):
        return self._left.pop() if self._left else None


def _static(format, source, target, feeds):
    types = {"activation_type": quantization.QuantType.QUInt8, "weight_type": quantization.QuantType.QUInt8}
    quantization.quantize_static(_with_initializers(source), target, _Samples(feeds), format, **types)


def _four_bits(source, target, feeds):
    model = onnx.load(source)
    # The quantizer raises the opset, and leaves the operators that changed in opset 18 as they were.
    if any(opset.domain == "" and opset.version < 18 for opset in model.opset_import):
        model = onnx.version_converter.convert_version(model, 21)
    quantizer = MatMulNBitsQuantizer(model, bits=4, block_size=16, op_types_to_quantize=("MatMul", "Gather"))
    quantizer.process()
    onnx.save(quantizer.model.model, target)


_EXTENDED, _ALL = (partial(_optimized, it) for it in (_LEVELS.ORT_ENABLE_EXTENDED, _LEVELS.ORT_ENABLE_ALL))
_QDQ, _OPERATORS = (partial(_static, quantization.QuantFormat[it]) for it in ("QDQ", "QOperator"))
FORMS = {
    "as exported": (),
    "optimized": (_EXTENDED,),
    "optimized for the processor": (_ALL,),
    "dynamic": (_dynamic,),
    "dynamic, optimized": (_dynamic, _EXTENDED),
    "QDQ": (_QDQ,),
    "QDQ, optimized": (_QDQ, _ALL),
    "QOperator": (_OPERATORS,),
    "4-bit": (_four_bits,),
}


def in_form(form, proto, feeds):
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
            path = Path(folder, "0.onnx")
            onnx.save(proto, path)
            for number, step in enumerate(FORMS[form], start=1):
                step(path, path := Path(folder, f"{number}.onnx"), feeds)
            return onnx.load(path)
    finally:
        logging.disable(logging.NOTSET)
