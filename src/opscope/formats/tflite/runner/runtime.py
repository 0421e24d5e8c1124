"""LiteRT's interpreter, and a model's file in the form that LiteRT can write again."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from opscope.formats.options import import_framework
from opscope.formats.runner import Array
from opscope.formats.silence import native_logs_dropped
from opscope.ir import Model, Node, OpscopeError, Value

_FIRST_REAL_OFFSET = 2


def _litert(module: str) -> Any:
    return import_framework(f"ai_edge_litert.{module}", "litert")


class Program:
    """The first subgraph, which is the one that LiteRT runs, with the tensor that each value is."""

    def __init__(self, model: Model) -> None:
        if not isinstance(model._source, bytes):
            raise OpscopeError("this model lacks its weights and exact options: give the TFLite file itself")
        if model.main is not next(iter(model.functions.values())):
            raise OpscopeError(
                "its main function is not its first subgraph, which is the one that LiteRT runs"
            )
        self.data = model._source
        self.schema = _litert("schema_py_generated")
        self.file = self.schema.ModelT.InitFromPackedBuf(self.data, 0)
        self.subgraph = self.file.subgraphs[0]
        self.nodes: list[Node] = [node for node in model.main.nodes if node.kind in ("op", "call", "control")]
        self.operators = self.subgraph.operators or []
        if len(self.nodes) != len(self.operators):
            raise OpscopeError("this model is only a part of a TFLite file, and LiteRT runs whole files")
        self.tensors: dict[Value, int] = dict(
            zip(model.main.inputs, indices(self.subgraph.inputs), strict=True)
        )
        for node, operator in zip(self.nodes, self.operators, strict=True):
            self.tensors.update(zip(node.outputs, indices(operator.outputs), strict=True))
        for buffer in self.file.buffers or ():
            # A large model keeps its weights after its FlatBuffer.
            if buffer.offset >= _FIRST_REAL_OFFSET:
                buffer.data = np.frombuffer(self.data, np.uint8, buffer.size, buffer.offset)
                buffer.offset = buffer.size = 0
            # Written again, an empty one would count as a constant's data.
            if buffer.data is not None and not len(buffer.data):
                buffer.data = None


def indices(numbers: Any) -> list[int]:
    """Without those of omitted operands."""
    return [] if numbers is None else [int(number) for number in numbers if number >= 0]


def packed(file: Any) -> bytes:
    import flatbuffers

    builder = flatbuffers.Builder()
    builder.Finish(file.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def prepared(data: bytes, feeds: Mapping[int, Array], keeps_all: bool = False) -> Any:
    """An interpreter that is ready to be invoked. `feeds` are by tensor index."""
    with warnings.catch_warnings():
        # It warns that keeping all tensors is for debugging, which this is.
        warnings.simplefilter("ignore")
        interpreter = _litert("interpreter").Interpreter(
            model_content=data, experimental_preserve_all_tensors=keeps_all
        )
    for details in interpreter.get_input_details():
        if tuple(details["shape"]) != (shape := feeds[details["index"]].shape):
            interpreter.resize_tensor_input(details["index"], shape)
    with native_logs_dropped():
        interpreter.allocate_tensors()
    feed(interpreter, feeds)
    return interpreter


def feed(interpreter: Any, feeds: Mapping[int, Array]) -> None:
    for index, array in feeds.items():
        interpreter.set_tensor(index, array)
