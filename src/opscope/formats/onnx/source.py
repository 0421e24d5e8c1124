"""Any ONNX source as one model message without its large tensors, and the weights that were left out."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from opscope.formats.content import Content, is_binary, unfenced
from opscope.formats.onnx.messages import TOO_DEEP, as_text, parse, parse_standard
from opscope.formats.onnx.weights import Weights, byte_size
from opscope.formats.onnx.wire import LARGE_BYTES, without_large_tensors
from opscope.ir import OpscopeError


@dataclass(frozen=True)
class Source:
    """What `Model._source` holds. `model` is our form of a ModelProto."""

    model: Any
    weights: Weights
    # The file's names for sizes that were inferred instead, which `dims` may still give.
    replaced_symbols: set[str] = field(default_factory=set)


def open_source(source: Any) -> Source:
    weights = Weights(source.folder if isinstance(source, Content) else None)
    if isinstance(source, Content) and is_binary(source.data):
        data = without_large_tensors(source.data, partial(_set_aside_bytes, weights))
    elif isinstance(source, Content):
        from opscope.formats.onnx.text import parse_text

        data = _serialize_proto(parse_text(unfenced(source.text())), weights)
    elif isinstance(source, onnx.ModelProto):
        data = _serialize_proto(source, weights, is_users=True)
    elif isinstance(source, onnx.GraphProto):
        data = _serialize_proto(onnx.helper.make_model(source), weights)
    else:
        data = _serialize_ir(source, weights)
    model = parse("ModelProto", data)
    if not model.HasField("graph"):
        raise OpscopeError("the ONNX model has no graph: it is cut off, or it is another kind of message")
    return Source(model, weights)


def _stand_in(location: str, **header: Any) -> onnx.TensorProto:
    entry = onnx.StringStringEntryProto(key="location", value=location)
    return onnx.TensorProto(data_location=onnx.TensorProto.EXTERNAL, external_data=[entry], **header)


def _set_aside_bytes(weights: Weights, tensor: memoryview) -> bytes:
    location = weights.set_aside(partial(parse_standard, "TensorProto", tensor))
    return bytes(_stand_in(location).SerializeToString())


def _serialize_proto(model: onnx.ModelProto, weights: Weights, is_users: bool = False) -> bytes:
    copy = _copy_without(model, "graph", "training_info")
    if model.HasField("graph"):
        copy.graph.CopyFrom(_copy_without(model.graph, "initializer"))
    for tensor in model.graph.initializer:
        size = byte_size(tensor)
        if tensor.data_location == onnx.TensorProto.EXTERNAL or (is_users and size < LARGE_BYTES):
            copy.graph.initializer.append(tensor)
            continue
        fetch = partial(_itself, tensor)
        location = weights.borrow(tensor, size, fetch) if is_users else weights.set_aside(fetch)
        header = {"name": as_text(tensor.name), "data_type": tensor.data_type, "dims": tensor.dims}
        copy.graph.initializer.append(_stand_in(location, **header))
    return bytes(copy.SerializeToString())


def _itself(tensor: onnx.TensorProto) -> onnx.TensorProto:
    return tensor


def _copy_without(message: Any, *left_out: str) -> Any:
    fields = {it.name: value for it, value in message.ListFields() if it.name not in left_out}
    fields = {name: as_text(it) if isinstance(it, bytes) else it for name, it in fields.items()}
    try:
        return type(message)(**fields)
    except DecodeError:
        raise OpscopeError(TOO_DEEP) from None


def _serialize_ir(source: Any, weights: Weights) -> bytes:
    import onnx_ir

    if not isinstance(source, onnx_ir.Model):
        raise OpscopeError(f"a {type(source).__name__} is not an ONNX model: give a ModelProto or its file")
    try:
        # The clone shares its tensors with the user's model, and serializing would copy and rename them.
        model = source.clone()
        for graph in model.graphs():
            for name, value in graph.initializers.items():
                tensor = value.const_value
                if tensor is None:
                    continue
                fetch = partial(onnx_ir.serde.serialize_tensor, tensor)
                if isinstance(tensor, onnx_ir.ExternalTensor):
                    weights.folder = Path(tensor.base_dir).absolute() if tensor.base_dir else weights.folder
                    place = (tensor.location, tensor.offset, tensor.length)
                elif isinstance(tensor, onnx_ir.LazyTensor):
                    place = (weights.set_aside(fetch), None, None)
                else:
                    place = (weights.borrow(tensor, 4 * tensor.size, fetch), None, None)
                dtype, shape = tensor.dtype, onnx_ir.Shape(tensor.shape.numpy())
                value.const_value = onnx_ir.ExternalTensor(*place, dtype, shape=shape, name=name)
        return bytes(onnx_ir.serde.serialize_model(model).SerializeToString())
    except (RuntimeError, ValueError) as error:
        raise OpscopeError(f"onnx_ir cannot serialize this model: {error.__cause__ or error}") from error
