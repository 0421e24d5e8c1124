"""Writes an ONNX graph module by module, with the names and metadata of a PyTorch export."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = helper.make_opsetid("", 20)
IR_VERSION = 10


class Builder:
    def __init__(self, name: str) -> None:
        self._name = name
        # The path and class of each open module.
        self._modules = [("", name)]
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[onnx.TensorProto] = []
        self._uses: Counter[str] = Counter()
        self._random = np.random.default_rng(0)

    @contextmanager
    def module(self, name: str, module_class: str) -> Iterator[None]:
        self._modules.append((self._path(name), module_class))
        yield
        self._modules.pop()

    def op(self, op: str, *inputs: str, output: str = "", **attrs: Any) -> str:
        return self.op_with_outputs(op, inputs, [output], **attrs)[0]

    def op_with_outputs(self, op: str, inputs: Sequence[str], outputs: list[str], **attrs: Any) -> list[str]:
        """An output whose name is empty gets one."""
        name = self._path(op)
        self._uses[name] += 1
        if self._uses[name] > 1:
            name += f"_{self._uses[name] - 1}"
        outputs = [output or f"{name}:{index}" for index, output in enumerate(outputs)]
        node = helper.make_node(op, inputs, outputs, name, **attrs)
        levels = [f"{path}: {module_class}" for path, module_class in self._modules]
        node.metadata_props.add(key="namespace", value="/".join([*levels, f"{op.lower()}: {op}"]))
        self._nodes.append(node)
        return outputs

    def constant(self, value: float | list[int]) -> str:
        array = np.array(value, np.float32 if isinstance(value, float) else np.int64)
        return self.op("Constant", value=numpy_helper.from_array(array))

    def weight(self, name: str, *shape: int, mean: float = 0, deviation: float = 0.02) -> str:
        array = self._random.normal(mean, deviation, shape).astype(np.float32)
        self._weights.append(numpy_helper.from_array(array, self._path(name)))
        return self._path(name)

    def finish(self, input: onnx.ValueInfoProto, output: onnx.ValueInfoProto) -> onnx.ModelProto:
        graph = helper.make_graph(self._nodes, self._name, [input], [output], self._weights)
        return helper.make_model(graph, opset_imports=[OPSET], ir_version=IR_VERSION, producer_name="opscope")

    def _path(self, name: str) -> str:
        return f"{self._modules[-1][0]}.{name}".removeprefix(".")
