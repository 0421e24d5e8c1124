"""Which table a model's format has."""

from opscope.ir import Model
from opscope.operators import networkx, onnx, pytorch, tflite, tvm
from opscope.operators.table import Table

_TABLES = {
    "onnx": onnx.TABLE,
    "relay": tvm.TABLE,
    "relax": tvm.TABLE,
    "pytorch": pytorch.TABLE,
    "tflite": tflite.TABLE,
    "circle": tflite.TABLE,
}


def table_of(model: Model) -> Table:
    return _TABLES.get(model.format, networkx.TABLE)
