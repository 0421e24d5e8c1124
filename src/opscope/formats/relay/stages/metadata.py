"""Constants and attribute values: in place where TVM's parser has a literal, else in the metadata."""

import base64
import json
import math
import struct
import sys
from typing import Any

from numpy.typing import NDArray

from opscope.formats.relay.attributes import field_kinds
from opscope.formats.relay.tensors import HEADER, LITERAL_SUFFIXES, MAGIC, TYPE_CODES
from opscope.formats.relay.types import NUMPY_NAMES
from opscope.ir import OpscopeError
from opscope.ir.errors import printable, quoted
from opscope.ir.floats import FLOAT32_MAX

WITH_METADATA = "Print the module with mod.astext(show_meta_data=True), or save it with tvm.ir.save_json(mod)"
_CPU = 1
_TVM_NAMES = {numpy_name: name for name, numpy_name in NUMPY_NAMES.items()}
_CODES = {name: code for code, name in TYPE_CODES.items()}


def scalar_literal(array: NDArray[Any]) -> str | None:
    """A scalar with all its digits, if the parser can read it."""
    suffix = LITERAL_SUFFIXES.get(array.dtype.name)
    if array.shape or suffix is None or not _is_readable(array.item()):
        return None
    return f"{array.item()!r}{suffix}"


def _is_readable(number: float) -> bool:
    """The parser reads the digits before the sign, and refuses what underflows."""
    if isinstance(number, int):
        return abs(number) < 2**63
    return number == 0 or sys.float_info.min <= abs(number) < math.inf


class MetadataWriter:
    def __init__(self) -> None:
        self._nodes: list[dict[str, Any]] = [{"type_key": ""}]
        self._arrays: list[str] = []
        self._listed: dict[str, list[int]] = {}

    def section(self) -> str:
        if not self._listed:
            return ""
        lists = [self._add("Array", data=indices) for indices in self._listed.values()]
        root = self._add("Map", keys=list(self._listed), data=lists)
        document = {"root": root, "nodes": self._nodes, "b64ndarrays": self._arrays}
        return f"\n#[metadata]\n{json.dumps(document | {'attrs': {'tvm_version': '0.14.0'}}, indent=1)}\n"

    def constant(self, array: NDArray[Any]) -> str:
        dtype = _TVM_NAMES.get(array.dtype.name, array.dtype.name)
        family = dtype.rstrip("0123456789")
        if family not in _CODES or family == dtype:
            raise OpscopeError(f"Relay has no constants of type {quoted(dtype)}")
        header = HEADER.pack(MAGIC, 0, _CPU, 0, array.ndim, _CODES[family], int(dtype[len(family) :]), 1)
        sizes = struct.pack(f"<{array.ndim + 1}q", *array.shape, array.nbytes)
        self._arrays.append(base64.b64encode(header + sizes + array.tobytes()).decode())
        fields = {"_checked_type_": 0, "data": len(self._arrays) - 1, "span": 0, "virtual_device_": 0}
        return self._reference(self._object("relay.Constant", **fields))

    def attribute(self, key: str, value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(self.attribute(key, part) for part in value)}]"
        if value is None or isinstance(value, int):
            return str(value)
        if isinstance(value, float) and math.isinf(value):
            return f"{value}f"
        if isinstance(value, float) and _is_readable(value):
            return f"{value!r}{'f' if abs(value) <= FLOAT32_MAX else 'f64'}"
        if isinstance(value, str) and '"' not in value and "\n" not in value:
            return f'"{_resolved(key, value)}"'
        return self._reference(self._value(key, value))

    def attrs_object(self, attrs_class: str, attrs: dict[str, Any]) -> str:
        """Attributes of a class that the parser would not pick for their operator."""
        kinds = field_kinds(attrs_class)
        if not kinds or not attrs.keys() >= kinds.keys():
            raise OpscopeError(f"attributes of class {quoted(attrs_class)} cannot be written")
        fields = {}
        for key, kind in kinds.items():
            value = attrs[key]
            fields[key] = (
                self._value(key, value) if kind == "ref" else int(value) if kind == "bool" else value
            )
        return self._reference(self._object(attrs_class, **fields))

    def _reference(self, index: int) -> str:
        kind = self._nodes[index]["type_key"]
        self._listed.setdefault(kind, []).append(index)
        return f"meta[{kind}][{len(self._listed[kind]) - 1}]"

    def _add(self, type_key: str, **parts: Any) -> int:
        self._nodes.append({"type_key": type_key, **parts})
        return len(self._nodes) - 1

    def _object(self, type_key: str, /, **fields: Any) -> int:
        return self._add(type_key, attrs={key: str(value) for key, value in fields.items()})

    def _value(self, key: str, value: Any) -> int:
        if value is None:
            return 0
        if isinstance(value, int):
            dtype = "bool" if isinstance(value, bool) else "int32" if abs(value) < 2**31 else "int64"
            return self._object("IntImm", dtype=dtype, span=0, value=int(value))
        if isinstance(value, float):
            return self._object("FloatImm", dtype="float64", span=0, value=value)
        if isinstance(value, list):
            return self._add("Array", data=[self._value(key, part) for part in value])
        if isinstance(value, dict):
            if key.endswith("virtual_device"):
                return self._device(value)
            return self._add("Map", keys=list(value), data=[self._value(*entry) for entry in value.items()])
        text = _resolved(key, str(value))
        if text.isascii() and text.isprintable():
            return self._add("runtime.String", repr_str=text)
        data = text.encode(errors="replace")
        return self._add(
            "runtime.String", repr_b64=base64.b64encode(struct.pack("<Q", len(data)) + data).decode()
        )

    def _device(self, device: dict[str, Any]) -> int:
        device_type = device.get("device_type", -1)
        return self._object(
            "VirtualDevice",
            device_type_int=device_type,
            memory_scope=self._value("", device.get("memory_scope", "")),
            target=self._target(device.get("target"), device_type),
            virtual_device_id=device.get("virtual_device_id", -1),
        )

    def _target(self, target: Any, device_type: int) -> int:
        if not isinstance(target, dict):
            return 0
        keys = self._value("", target.get("keys", []))
        name = self._value("", target.get("kind", ""))
        return self._object(
            "Target",
            attrs=self._value("", target.get("attrs", {})),
            features=self._value("", {}),
            host=self._target(target.get("host"), _CPU),
            keys=keys,
            kind=self._object("TargetKind", default_device_type=device_type, default_keys=keys, name=name),
            tag=self._value("", target.get("tag", "")),
        )


def _resolved(key: str, text: str) -> str:
    if text.startswith(("meta[", "VirtualDevice(")):
        problem = f"the attribute {quoted(key)} is {printable(text, 60)}, whose contents are not known"
        raise OpscopeError(f"{problem}. {WITH_METADATA}")
    return text
