"""onnxruntime's sessions, and the values that go in and out of them."""

import ctypes
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from opscope.formats.onnx.source import Source
from opscope.formats.options import import_framework
from opscope.ir import Model, OpscopeError

_FATAL_ONLY = 4
# Those that onnxruntime does not give as NumPy arrays of their own dtype.
_BEYOND_NUMPY = re.compile(r"tensor\((bfloat16|float[468]e|u?int[24]\))")
# Where in its own source it failed, which tells a user nothing.
_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : |Non-zero status code returned while running .*? Status Message: "
    r"|/\S+\.(?:cc|h):\d+ (?:[\w:<>&*, ]+\(.*?\)(?: const)?(?: \[with [^\]]*\])? |\w+ )?"
    r"|Load model from \S+ failed:"
)


def runtime() -> Any:
    return import_framework("onnxruntime", "onnxruntime")


def source_of(model: Model) -> Source:
    if not isinstance(model._source, Source):
        raise OpscopeError("this model lacks its weights and exact attributes: give the ONNX file itself")
    return model._source


def quiet_options() -> Any:
    options = runtime().SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    return options


def open_session(model: bytes | str, options: Any) -> Any:
    return runtime().InferenceSession(
        model, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )


def message_of(error: Exception) -> str:
    return " ".join(_NOISE.sub("", str(error)).split())


def run_session(session: Any, feeds: Mapping[str, Any]) -> list[Any]:
    """Each tensor as an array. A sequence or a map is as onnxruntime gives it."""
    options = runtime().RunOptions()
    options.log_severity_level = _FATAL_ONLY
    if any(_BEYOND_NUMPY.match(output.type) for output in session.get_outputs()):
        wrapped = {name: _wrapped(item) for name, item in feeds.items()}
        return [_unwrapped(it) for it in session.run_with_ort_values(None, wrapped, options)]
    unusual = {it.name for it in session.get_inputs() if _BEYOND_NUMPY.match(it.type)}
    return list(
        session.run(None, {k: _wrapped(it) if k in unusual else it for k, it in feeds.items()}, options)
    )


def _wrapped(item: Any) -> Any:
    if not isinstance(item, np.ndarray):
        return item
    tensor = numpy_helper.from_array(item)
    wrapped = runtime().OrtValue.ortvalue_from_shape_and_type(item.shape, tensor.data_type)
    ctypes.memmove(
        wrapped.data_ptr(), tensor.raw_data, min(len(tensor.raw_data), wrapped.tensor_size_in_bytes())
    )
    return wrapped


def _unwrapped(item: Any) -> Any:
    if not item.is_tensor():
        return item
    if not _BEYOND_NUMPY.match(item.data_type()):
        return item.numpy().copy()
    data = ctypes.string_at(item.data_ptr(), item.tensor_size_in_bytes())
    return numpy_helper.to_array(
        onnx.TensorProto(data_type=item.element_type(), dims=item.shape(), raw_data=data)
    )


def type_of_array(array: Any) -> onnx.TypeProto:
    code = (
        onnx.TensorProto.STRING if array.dtype.kind in "OSU" else helper.np_dtype_to_tensor_dtype(array.dtype)
    )
    return helper.make_tensor_type_proto(code, array.shape)


def type_of_spelling(spelling: str) -> onnx.TypeProto:
    """From onnxruntime's `seq(map(int64,tensor(float)))`."""
    kind, _, inner = spelling[:-1].partition("(")
    if kind == "map":
        key, _, mapped = inner.partition(",")
        return helper.make_map_type_proto(_code(key), type_of_spelling(mapped))
    if kind == "tensor":
        return helper.make_tensor_type_proto(_code(inner), None)
    wrap = helper.make_sequence_type_proto if kind == "seq" else helper.make_optional_type_proto
    return wrap(type_of_spelling(inner))


def _code(name: str) -> int:
    return int(onnx.TensorProto.DataType.Value(name.upper()))
