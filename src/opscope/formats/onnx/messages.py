"""ONNX's protobuf messages, declared again so that what repeats stays in bytes.

Most of the time spent on a protobuf goes into a Python wrapper for each nested message. Here attributes,
types and metadata are plain bytes, which are keys of caches and are parsed once for each distinct value.
The wire format is unchanged. Every `str` field of these classes is valid UTF-8.
"""

import copyreg
from collections.abc import Iterable
from typing import Any

import onnx
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from opscope.ir import OpscopeError

DAMAGED = "the ONNX data is damaged or cut off"
TOO_DEEP = "its graphs or types are nested more than 100 messages deep, which is protobuf's limit"

# The messages that we declare, each with its fields that stay messages.
_MESSAGE_FIELDS = {
    "ModelProto": ("graph", "functions", "opset_import"),
    "FunctionProto": ("node", "value_info", "opset_import"),
    "GraphProto": ("node", "initializer", "sparse_initializer", "input", "output", "value_info"),
    "SparseTensorProto": ("values", "indices"),
    "AttributeProto": ("t", "tensors", "sparse_tensor", "sparse_tensors"),
    "TensorProto": ("external_data",),
    "NodeProto": (),
    "ValueInfoProto": (),
    "OperatorSetIdProto": (),
    "StringStringEntryProto": (),
}


def _declare_messages() -> dict[str, Any]:
    # Unlike ONNX's proto2, proto3 checks UTF-8 while it parses, which saves a check on every name.
    file = descriptor_pb2.FileDescriptorProto(name="lean.proto", package="lean", syntax="proto3")
    types = descriptor_pb2.FieldDescriptorProto
    for name, message_fields in _MESSAGE_FIELDS.items():
        original = descriptor_pb2.DescriptorProto()
        getattr(onnx, name).DESCRIPTOR.CopyToProto(original)
        message = file.message_type.add(name=name)
        for field in original.field:
            copy = message.field.add(name=field.name, number=field.number, label=field.label, type=field.type)
            if field.name in message_fields:
                copy.type_name = ".lean." + field.type_name.rpartition(".")[2]
            elif field.type == types.TYPE_MESSAGE or field.name == "doc_string":
                copy.type = types.TYPE_BYTES
            elif field.type == types.TYPE_ENUM:
                copy.type = types.TYPE_INT32
    declared = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    return {name: message_factory.GetMessageClass(it) for name, it in declared.message_types_by_name.items()}


_CLASSES = _declare_messages()


def _pickled(message: Any) -> tuple[Any, ...]:
    return parse, (message.DESCRIPTOR.name, message.SerializeToString())


# These classes have no module from which `pickle` could import them.
for _class in _CLASSES.values():
    copyreg.pickle(_class, _pickled)


def parse(kind: str, data: bytes | memoryview) -> Any:
    """Our form of the ONNX message `kind`. Bytes of a name that are not UTF-8 are spelled as `\\xff`."""
    try:
        return _CLASSES[kind].FromString(data)
    except DecodeError:
        return _CLASSES[kind].FromString(parse_standard(kind, data, repair=True).SerializeToString())


def parse_standard(kind: str, data: bytes | memoryview, *, repair: bool = False) -> Any:
    """ONNX's own form of the message `kind`. Unless repaired, a `str` field may hold bytes."""
    try:
        message = getattr(onnx, kind).FromString(data)
    except (DecodeError, UnicodeDecodeError) as error:
        raise OpscopeError(TOO_DEEP if "MaxDepth" in str(error) else DAMAGED) from None
    pending = [message] if repair else []
    while pending:
        part = pending.pop()
        for field, value in part.ListFields():
            if field.type == field.TYPE_MESSAGE:
                pending.extend([value] if hasattr(value, "ListFields") else value)
            elif field.type == field.TYPE_STRING and isinstance(value, str | bytes):
                setattr(part, field.name, as_text(value))
            elif field.type == field.TYPE_STRING:
                value[:] = [as_text(item) for item in value]
    return message


def as_text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="backslashreplace")


def read_properties(entries: Iterable[bytes]) -> dict[str, str]:
    parsed = (parse("StringStringEntryProto", entry) for entry in entries)
    return {entry.key: entry.value for entry in parsed}
