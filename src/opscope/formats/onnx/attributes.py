"""Attributes as plain Python values. One that refers to its function's attribute is `@name`, as in text."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto

from opscope.formats.onnx.types import dtype_name, read_type, spell
from opscope.formats.onnx.weights import Weights, byte_size
from opscope.ir import OpscopeError, Shape
from opscope.ir.constants import ExternalData, LiveData, StoredData
from opscope.ir.floats import tidy

# The dtype, shape and data of a Value.
ConstantFields = tuple[str, Shape | None, Callable[[], NDArray[Any]] | None]

_FIELD_BY_TYPE = {
    AttributeProto.FLOAT: "f",
    AttributeProto.INT: "i",
    AttributeProto.STRING: "s",
    AttributeProto.TENSOR: "t",
    AttributeProto.GRAPH: "g",
    AttributeProto.SPARSE_TENSOR: "sparse_tensor",
    AttributeProto.TYPE_PROTO: "tp",
    AttributeProto.FLOATS: "floats",
    AttributeProto.INTS: "ints",
    AttributeProto.STRINGS: "strings",
    AttributeProto.TENSORS: "tensors",
    AttributeProto.GRAPHS: "graphs",
    AttributeProto.SPARSE_TENSORS: "sparse_tensors",
    AttributeProto.TYPE_PROTOS: "type_protos",
}
_LITERAL_DTYPES = {
    "f": "float32",
    "floats": "float32",
    "i": "int64",
    "ints": "int64",
    "s": "string",
    "strings": "string",
}


class Subgraphs(dict[str, bytes]):
    """The value of a graph attribute: serialized graphs by the name of their region."""


def attribute_value(attribute: Any, weights: Weights) -> Any:
    if attribute.ref_attr_name:
        return f"@{attribute.ref_attr_name}"
    field = _field_in_use(attribute)
    stored = getattr(attribute, field)
    match field:
        case "i":
            return stored
        case "ints":
            return stored[:]
        case "f":
            return tidy(stored)
        case "floats":
            return [tidy(number) for number in stored]
        case "s":
            return _string(stored)
        case "strings":
            return [_string(text) for text in stored]
        case "g":
            return Subgraphs({attribute.name: stored})
        case "graphs":
            return Subgraphs({f"{attribute.name}[{index}]": graph for index, graph in enumerate(stored)})
        case "t":
            return _tensor(stored, weights)
        case "tensors":
            return [_tensor(tensor, weights) for tensor in stored]
        case "tp":
            return spell(read_type(stored))
        case "type_protos":
            return [spell(read_type(proto)) for proto in stored]
        case "sparse_tensor":
            return _sparse_tensor(stored, weights)
        case _:
            return [_sparse_tensor(tensor, weights) for tensor in stored]


def constant_fields(attribute: Any, weights: Weights) -> ConstantFields | None:
    """What the one attribute of a Constant node holds, or None if that is not a tensor or a literal."""
    field = _field_in_use(attribute)
    if attribute.ref_attr_name:
        return None
    if field == "t":
        return tensor_fields(attribute.t, weights)
    if field == "sparse_tensor":
        return sparse_tensor_fields(attribute.sparse_tensor, weights)
    if field not in _LITERAL_DTYPES:
        return None
    dtype, literal = _LITERAL_DTYPES[field], attribute_value(attribute, weights)
    shape = (len(literal),) if isinstance(literal, list) else ()
    return dtype, shape, partial(np.array, literal, object if dtype == "string" else dtype)


def tensor_fields(tensor: Any, weights: Weights) -> ConstantFields:
    data: Callable[[], NDArray[Any]] = partial(weights.array, tensor)
    if weights.is_external(tensor):
        data = ExternalData(data, weights.watch(tensor))
    elif watch := weights.watch_of_borrowed(tensor):
        data = LiveData(data, watch)
    return dtype_name(tensor.data_type), _shape(tensor), data


def sparse_tensor_fields(sparse: Any, weights: Weights) -> ConstantFields:
    data = StoredData(partial(weights.dense_array, sparse), byte_size(sparse.values))
    is_external = weights.is_external(sparse.values) or weights.is_external(sparse.indices)
    stored = ExternalData(data, weights.watch(sparse.values)) if is_external else data
    return dtype_name(sparse.values.data_type), _shape(sparse), stored


def _shape(tensor: Any) -> Shape:
    return tuple([size if size >= 0 else None for size in tensor.dims[:]])


def _field_in_use(attribute: Any) -> str:
    if attribute.type in _FIELD_BY_TYPE:
        return _FIELD_BY_TYPE[attribute.type]
    # The first IR version did not record the type.
    present = (field.name for field, _ in attribute.ListFields())
    return next((name for name in present if name in _FIELD_BY_TYPE.values()), "i")


def _string(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def _tensor(tensor: Any, weights: Weights) -> Any:
    """Nested lists; or only the type, if the data is external or absent."""
    dtype, shape, _ = tensor_fields(tensor, weights)
    try:
        array = None if weights.is_external(tensor) else weights.array(tensor)
    except OpscopeError:
        array = None
    if array is None:
        return spell((dtype, shape, ""))
    if array.size == 0:
        return []
    if dtype == "float32":
        return array.astype(str).astype(float).tolist()
    return array if dtype.startswith("complex") else array.tolist()


def _sparse_tensor(sparse: Any, weights: Weights) -> dict[str, Any]:
    values, indices = _tensor(sparse.values, weights), _tensor(sparse.indices, weights)
    return {"dims": sparse.dims[:], "values": values, "indices": indices}
