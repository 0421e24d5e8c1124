"""The table of objects that `save_json` writes, and the values, types, spans and arrays in it.

Nothing in the table is trusted. Every reference is checked, and since a small table can describe a huge
tree by sharing, all that is read from it is paid for from a budget in proportion to its size.
"""

import base64
import json
import re
from typing import Any, NoReturn

from opscope.formats.relay import syntax, types
from opscope.formats.relay.attributes import ATTRS_PREFIX, field_kinds
from opscope.formats.relay.tensors import StoredArray, stored_array
from opscope.formats.relay.types import UNKNOWN, Type
from opscope.ir import Dim, OpscopeError, Span
from opscope.ir.errors import printable, quoted
from opscope.ir.limits import check_nesting

# In characters of text; a reference that is followed costs as much as a few.
_BUDGET_PER_CHARACTER = 16
_LEAST_BUDGET = _LONGEST_TYPE = 2_000_000
_REFERENCE_COST = 16
_INTEGER = re.compile(r"-?[0-9]{1,20}")
_STRINGS = ("runtime.String", "SourceName", "Op")
_DIMENSION_OPERATORS = {"tir.Add": "+", "tir.Sub": "-", "tir.Mul": "*", "tir.FloorDiv": "//"}


def read_table(text: str, start: int) -> tuple["ObjectTable", int]:
    """The table whose JSON begins at `start`, and where it ends."""
    try:
        document, end = json.JSONDecoder().raw_decode(text, start)
    except json.JSONDecodeError as error:
        cause = f"line {error.lineno}, column {error.colno}: the JSON is damaged or cut off ({error.msg})"
        raise OpscopeError(cause) from None
    except (ValueError, RecursionError):
        raise OpscopeError("the JSON has a number too long, or is nested too deep, to be TVM's") from None
    return ObjectTable(document, end - start), end


class ObjectTable:
    """Objects are named by their index, and 0 is null."""

    def __init__(self, document: Any, characters: int) -> None:
        if not (
            isinstance(document, dict) and isinstance(document.get("nodes"), list) and "root" in document
        ):
            raise OpscopeError("the JSON is not from tvm.ir.save_json: it needs 'root' and 'nodes'")
        self._nodes: list[dict[str, Any]] = document["nodes"]
        for index, node in enumerate(self._nodes):
            if not (
                isinstance(node, dict)
                and isinstance(node.get("type_key"), str)
                and isinstance(node.get("attrs", {}), dict)
            ):
                raise OpscopeError(f"node {index} of the JSON is no object with a 'type_key' and 'attrs'")
        self._arrays = document.get("b64ndarrays")
        self._budget = _LEAST_BUDGET + _BUDGET_PER_CHARACTER * characters
        self._types: dict[int, Type] = {0: UNKNOWN}
        self._strings: dict[int, str] = {}
        self.root: int = document["root"]
        if not isinstance(self.root, int) or not 0 <= self.root < len(self._nodes):
            raise OpscopeError("the JSON's 'root' is not one of its nodes")

    def fail(self, index: int, problem: str) -> NoReturn:
        raise OpscopeError(f"node {index} of the JSON ({printable(self.key(index)) or 'null'}) {problem}")

    def spend(self, cost: int) -> None:
        self._budget -= cost
        if self._budget < 0:
            raise OpscopeError("the JSON shares its parts so often that they are too large to read")

    def key(self, index: int) -> str:
        """The object's class. Versions differ in which classes have the prefix `relay.`."""
        key: str = self._nodes[index]["type_key"]
        return key if key.startswith(ATTRS_PREFIX) else key.removeprefix("relay.")

    def fields(self, index: int) -> dict[str, Any]:
        fields: dict[str, Any] = self._nodes[index].get("attrs", {})
        return fields

    def field(self, index: int, name: str) -> str:
        text = self.fields(index).get(name)
        if not isinstance(text, str):
            self.fail(index, f"has no field {quoted(name)}")
        return text

    def integer(self, index: int, name: str) -> int:
        text = self.field(index, name)
        if not _INTEGER.fullmatch(text):
            self.fail(index, f"has {quoted(text)} for {quoted(name)}, where an integer belongs")
        return int(text)

    def number(self, index: int, name: str) -> float:
        try:
            return float(self.field(index, name))
        except ValueError:
            self.fail(index, f"has no number for {quoted(name)}")

    def ref(self, index: int, name: str) -> int:
        return self._checked(index, self.integer(index, name))

    def optional(self, index: int, name: str) -> int:
        """As `ref`, but null for a field that this version of TVM does not have."""
        return 0 if self.fields(index).get(name, "0") == "0" else self.ref(index, name)

    def _checked(self, index: int, target: Any) -> int:
        if type(target) is not int or not 0 <= target < len(self._nodes):
            self.fail(index, f"refers to node {printable(str(target), 30)}, which does not exist")
        return target

    def elements(self, index: int) -> list[int]:
        data = self._nodes[index].get("data", [])
        if not isinstance(data, list) or (index and self.key(index) not in ("Array", "Map", "StrMap")):
            self.fail(index, "stands where an array or a map belongs")
        self.spend(_REFERENCE_COST * len(data))
        return [self._checked(index, target) for target in data]

    def refs(self, index: int, name: str) -> list[int]:
        return self.elements(self.ref(index, name))

    def entries(self, index: int) -> list[tuple[str, int]]:
        """A map's values, each with its key's name."""
        data = self.elements(index)
        keys = self._nodes[index].get("keys")
        if not keys:
            keys, data = [self._key_name(key) for key in data[::2]], data[1::2]
        if not (isinstance(keys, list) and len(keys) == len(data) and all(type(key) is str for key in keys)):
            self.fail(index, "does not have one key for each value")
        return list(zip(keys, data, strict=True))

    def _key_name(self, index: int) -> str:
        if self.key(index) in _STRINGS:
            return self.string(index)
        return self.name(index) if "name_hint" in self.fields(index) else f"{self.key(index)} {index}"

    def string(self, index: int) -> str:
        if index not in self._strings:
            node = self._nodes[index]
            text = node.get("repr_str", node.get("global_key", ""))
            if "repr_b64" in node:
                try:
                    text = base64.b64decode(node["repr_b64"])[8:].decode(errors="replace")
                except (ValueError, TypeError):
                    self.fail(index, "is not valid base64")
            if not isinstance(text, str) or self.key(index) not in _STRINGS:
                self.fail(index, "stands where a string belongs")
            self._strings[index] = text
        return self._strings[index]

    def name(self, index: int, field: str = "name_hint") -> str:
        """A string field, which some versions store in place and others as a reference."""
        text = self.field(index, field)
        if _INTEGER.fullmatch(text) and 0 < int(text) < len(self._nodes) and self.key(int(text)) in _STRINGS:
            text = self.string(int(text))
        self.spend(len(text))
        return text

    def array(self, index: int) -> StoredArray:
        """The data of a Constant."""
        position = self.integer(index, "data")
        arrays = self._arrays if isinstance(self._arrays, list) else []
        if not 0 <= position < len(arrays) or not isinstance(arrays[position], str):
            self.fail(index, f"refers to array {position}, which does not exist")
        return stored_array(arrays[position])

    def span(self, owner: int) -> Span | None:
        index = self.optional(owner, "span")
        if self.key(index) == "SequentialSpan":
            # A rewrite that merged several operators. They are joined as TFLite joins its merged names.
            parts = [span for part in self.refs(index, "spans") if (span := self._plain_span(part))]
            names = dict.fromkeys(span.name for span in parts)
            self.spend(sum(map(len, names)))
            return Span(";".join(names)) if len(names) > 1 else next(iter(parts), None)
        return self._plain_span(index)

    def _plain_span(self, index: int) -> Span | None:
        source = self.optional(index, "source_name") or self.optional(index, "source")
        if not source:
            return None
        if "line" not in self.fields(index):
            return Span(self.string(source))
        return syntax.span(self.string(source), self.integer(index, "line"), self.integer(index, "column"))

    def type(self, index: int, depth: int = 0) -> Type:
        if index not in self._types:
            check_nesting(depth, "types")
            self._types[index] = self._read_type(index, depth + 1)
        found = self._types[index]
        if len(found.text) > _LONGEST_TYPE:
            self.fail(index, "is a type too large to read")
        if depth:
            # The type that holds this one spells it out again.
            self.spend(len(found.text))
        return found

    def _read_type(self, index: int, depth: int) -> Type:
        def parts(name: str) -> list[Type]:
            return [self.type(part, depth) for part in self.refs(index, name)]

        match self.key(index):
            case "TensorType":
                shape = tuple(self.dimension(dim) for dim in self.refs(index, "shape"))
                return types.tensor_type(shape, self.field(index, "dtype"))
            case "TupleType":
                return types.tuple_type(parts("fields"))
            case "FuncType":
                result = self.type(self.ref(index, "ret_type"), depth)
                return types.function_type(parts("arg_types"), result, self.names(index, "type_params"))
            case "RefType":
                return types.ref_type(self.type(self.ref(index, "value"), depth))
            case "TypeCall":
                return types.named_type(self.type(self.ref(index, "func"), depth).text, parts("args"))
            case "TypeVar" | "GlobalTypeVar":
                return types.named_type(self.name(index))
            case "IncompleteType":
                return UNKNOWN
            case key if key.endswith("Type"):
                return Type("opaque", key)
        self.fail(index, "stands where a type belongs")

    def names(self, index: int, field: str) -> list[str]:
        """The names in a list of type variables."""
        return [self.name(part) for part in self.elements(self.optional(index, field))]

    def dimension(self, index: int, depth: int = 0) -> Dim:
        check_nesting(depth, "dimensions")
        key = self.key(index)
        if key == "IntImm":
            size = self.integer(index, "value")
            return size if size >= 0 or depth else None
        if key in ("tir.Var", "tir.SizeVar"):
            return self.name(index, "name")
        if key in _DIMENSION_OPERATORS:
            self.spend(2 * _REFERENCE_COST)
            left, right = (self.dimension(self.ref(index, side), depth + 1) for side in "ab")
            if left is not None and right is not None:
                text = f"{left} {_DIMENSION_OPERATORS[key]} {right}"
                return f"({text})" if depth else text
        return None

    def attrs(self, index: int) -> dict[str, Any]:
        """The fields of an attributes object, as plain values."""
        attrs = self.value(index) if index else {}
        return attrs if isinstance(attrs, dict) else self.fail(index, "stands where attributes belong")

    def device(self, owner: int) -> dict[str, Any]:
        """`virtual_device` as an attribute, for a variable or function that has been given one."""
        index = self.optional(owner, "virtual_device_")
        device = self.value(index) if index else None
        return {"virtual_device": device} if device else {}

    def value(self, index: int, depth: int = 0) -> Any:
        """Any object as None, a number, a string, a list or a dict."""
        check_nesting(depth, "attribute values")
        depth += 1
        match self.key(index):
            case "" | "tir.Any":
                return None
            case "IntImm" if self.field(index, "dtype") in ("bool", "uint1"):
                return self.integer(index, "value") != 0
            case "IntImm":
                return self.integer(index, "value")
            case "FloatImm":
                return self.number(index, "value")
            case "runtime.BoxInt" | "runtime.BoxFloat" | "runtime.BoxBool":
                return self._boxed(index)
            case "runtime.String" | "Op":
                return self.string(index)
            case "tir.StringImm":
                return self.name(index, "value")
            case "GlobalVar":
                return self.name(index)
            case "tir.Var" | "tir.SizeVar":
                return self.dimension(index)
            case "Array":
                return [self.value(part, depth) for part in self.elements(index)]
            case "Map" | "StrMap":
                return {name: self.value(part, depth) for name, part in self.entries(index)}
            case "DictAttrs":
                return self.value(self.ref(index, "__dict__"), depth) or {}
            case "VirtualDevice":
                return self._device(index, depth)
            case "Target":
                return self._target(index, depth)
            case key if "attrs" in key.lower():
                kinds = field_kinds(key)
                self.spend(_REFERENCE_COST * len(self.fields(index)))
                return {name: self._attr(index, name, kinds.get(name), depth) for name in self.fields(index)}
            case _:
                return f"meta[{self._nodes[index]['type_key']}]"

    def _boxed(self, index: int) -> int | float:
        """TVM 0.19's boxes keep their value where a string keeps its text."""
        key, text = self.key(index), str(self._nodes[index].get("repr_str"))
        try:
            if key == "runtime.BoxBool":
                return bool(("false", "true").index(text))
            return int(text) if key == "runtime.BoxInt" else float(text)
        except ValueError:
            self.fail(index, f"cannot have the value {quoted(text)}")

    def _attr(self, index: int, name: str, kind: str | None, depth: int) -> Any:
        text = self.field(index, name)
        if kind == "ref" and _INTEGER.fullmatch(text) and not text.startswith("-"):
            return self.value(self.ref(index, name), depth)
        if kind == "int" or (kind == "ref" and _INTEGER.fullmatch(text)):
            return self.integer(index, name)
        if kind == "bool":
            return self.integer(index, name) != 0
        if kind == "float":
            return self.number(index, name)
        return self.name(index, name) if kind == "str" else text

    def _device(self, index: int, depth: int) -> dict[str, Any]:
        """The fields that are set, as the printer shows them."""
        device_type = self.integer(index, "device_type_int")
        device = {
            "device_type": device_type if device_type > 0 else None,
            "virtual_device_id": self.integer(index, "virtual_device_id"),
            "target": self.value(self.optional(index, "target"), depth),
            "memory_scope": self.name(index, "memory_scope"),
        }
        return {key: value for key, value in device.items() if value not in (None, -1, "")}

    def _target(self, index: int, depth: int) -> dict[str, Any]:
        self.spend(4 * _REFERENCE_COST)
        kind = self.ref(index, "kind")
        target = {"kind": self.name(kind, "name") if self.fields(kind) else self._nodes[kind].get("repr_str")}
        for key in ("tag", "keys", "attrs", "host"):
            if value := self.value(self.optional(index, key), depth):
                target[key] = value
        return target
