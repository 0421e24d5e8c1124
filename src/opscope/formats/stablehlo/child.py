"""Parses MLIR with its own bindings, and writes what it holds as JSON, or its large constants as an .npz.

This is a script for a process of its own, since MLIR crashes on some damaged files. It imports nothing of
opscope's. `records.py` describes the JSON.
"""

import io
import json
import re
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np

ir: Any = import_module("jaxlib.mlir.ir")
hlo: Any = import_module("jaxlib.mlir.dialects.stablehlo")

_SMALL = 128
_LONGEST_TEXT = 10_000
_DIALECTS = {"stablehlo": "register_dialect", "chlo": "register_dialect", "sdy": "register_dialect"}
_DIALECTS |= {"mhlo": "register_mhlo_dialect"}
_LIBRARY_FILE = re.compile(r"-packages[/\\](?:jax|flax|equinox)[/\\]")
_COMPLEX = re.compile(r"dense<([^>]*)> : tensor<[\dx]*complex<f(32|64)>>")
_ENUM = re.compile(r"#\w+<\w+ (\w+)>")
_AXES = {
    "#stablehlo.dot<": hlo.DotDimensionNumbers,
    "#stablehlo.conv<": hlo.ConvDimensionNumbers,
    "#stablehlo.gather<": hlo.GatherDimensionNumbers,
    "#stablehlo.scatter<": hlo.ScatterDimensionNumbers,
}
_ARRAYS = tuple(
    getattr(ir, f"Dense{it}ArrayAttr") for it in ("Bool", "I8", "I16", "I32", "I64", "F32", "F64")
)


class TooLargeError(Exception):
    """Its argument names the limit."""


def parsed(data: bytes) -> Any:
    registry = ir.DialectRegistry()
    import_module("jaxlib.mlir._mlir_libs._jax_mlir_ext").register_dialects(registry)
    context = ir.Context()
    context.enable_multithreading(False)
    context.append_dialect_registry(registry)
    context.load_all_available_dialects()
    for dialect, register in _DIALECTS.items():
        getattr(import_module(f"jaxlib.mlir.dialects.{dialect}"), register)(context)
    # The bindings have no module for the dialect of quantized types, but this pass loads it.
    hlo.register_stablehlo_passes()
    manager = import_module("jaxlib.mlir.passmanager").PassManager
    manager.parse("builtin.module(vhlo-legalize-to-stablehlo)", context).run(
        ir.Module.parse("", context).operation
    )
    context.allow_unregistered_dialects = True
    if data.startswith(b"ML\xefR") and b"StableHLO_v" in data[:32]:
        return hlo.deserialize_portable_artifact(context, data)
    return ir.Module.parse(data, context)


def dtype_of(element: Any) -> str:
    name = str(element)
    if found := re.fullmatch(r"(bf|f|[su]?i)(\d+)(E\w+)?", name):
        kind = {"bf": "bfloat", "f": "float", "ui": "uint"}.get(found[1], "int")
        return "bool" if name == "i1" else kind + found[2] + (f"_{found[3].lower()}" if found[3] else "")
    if found := re.match(r"!quant\.uniform<([iu])(\d+)", name):
        return f"{'u' * (found[1] == 'u')}int{found[2]}"
    return {"complex<f32>": "complex64", "complex<f64>": "complex128", "index": "int64"}.get(name, "")


def elements_of(attr: Any) -> Any:
    """An array of a dtype that NumPy has. That of a splat has one element."""
    if attr.is_splat:
        with suppress(AttributeError, TypeError, ValueError):
            return np.array(attr.get_splat_value().value)
    with suppress(TypeError, ValueError, BufferError, RuntimeError):
        return np.array(memoryview(attr))
    # The bindings give no buffer of narrow floats, but print one.
    printed = str(attr).removeprefix("dense<").partition(">")[0]
    name = dtype_of(attr.type.element_type)
    dtype = np.dtype(getattr(import_module("ml_dtypes"), name, name))
    return printed_elements(printed, dtype).astype(np.float32)


def printed_elements(printed: str, dtype: Any) -> Any:
    if printed.startswith('"0x'):
        return np.frombuffer(bytes.fromhex(printed[3:-1]), dtype)
    words = re.findall(r"[^\s,\[\]()]+", printed)
    bits = f"u{dtype.itemsize}"
    numbers = (np.array(int(it, 16), bits).view(dtype) if it[:2] == "0x" else json.loads(it) for it in words)
    return np.array(list(map(float, numbers))).astype(dtype)


def attribute_of(op: Any, name: str) -> Any:
    """The bindings refuse to hand out complex elements, which are given as they are printed."""
    try:
        return op.attributes[name]
    except TypeError:
        found = _COMPLEX.search(op.get_asm(use_local_scope=True))
        return found[0] if found else ""


class Description:
    def __init__(self, most_nodes: int, most_nesting: int) -> None:
        self._room, self._most_nesting = most_nodes, most_nesting
        self._numbers: dict[Any, int] = {}
        self._type_numbers: dict[Any, int] = {}
        self._locations: dict[Any, list[Any]] = {}
        self.types: list[dict[str, Any]] = []
        self.large: list[Any] = []

    def operation(self, op: Any, depth: int = 0) -> dict[str, Any]:
        self._room -= 1
        if self._room < 0 or depth > self._most_nesting + 2:
            raise TooLargeError("nodes" if self._room < 0 else "nesting")
        attrs = {name: attribute_of(op, name) for name in op.attributes}
        name, place = self._location(op.location)
        record = {
            "op": op.name,
            "operands": [self._numbers.setdefault(it, len(self._numbers)) for it in op.operands],
            "results": [self._value(it) for it in op.results],
            "name": name,
            "place": place,
            "regions": [[self._block(block, depth + 1) for block in it.blocks] for it in op.regions],
        }
        if op.name.endswith((".constant", ".const")) and len(op.results) == 1 and "value" in attrs:
            record["constant"] = self._constant(attrs.pop("value"))
        record["attrs"] = {name: self._plain(attr, 0) for name, attr in attrs.items()}
        return record

    def _block(self, block: Any, depth: int) -> dict[str, Any]:
        return {
            "arguments": [
                self._value(it) | {"name": self._location(it.location)[0]} for it in block.arguments
            ],
            "operations": [self.operation(op.operation, depth) for op in block.operations],
        }

    def _value(self, value: Any) -> dict[str, Any]:
        type = value.type
        if type not in self._type_numbers:
            self._type_numbers[type] = len(self.types)
            is_shaped = isinstance(type, ir.ShapedType)
            dtype = dtype_of(type.element_type if is_shaped else type)
            shape: list[int | None] | None = [] if dtype and not is_shaped else None
            if is_shaped and type.has_rank:
                shape = [size if size >= 0 else None for size in type.shape]
            self.types.append({"text": str(type)[:_LONGEST_TEXT], "dtype": dtype, "shape": shape})
        return {
            "number": self._numbers.setdefault(value, len(self._numbers)),
            "type": self._type_numbers[type],
        }

    def _location(self, location: Any) -> list[Any]:
        """Its outermost name, and the innermost place in a file that is not a library's."""
        if location.attr not in self._locations:
            name, places, pending = "", [], [location]
            for _ in range(400):
                match it := pending.pop() if pending else None:
                    case ir.NameLoc():
                        # JAX puts `dot_general:` round the name proper.
                        name = name or ("" if it.name_str.endswith(":") else it.name_str)
                        pending.append(it.child_loc)
                    case ir.CallSiteLoc():
                        pending += [it.caller, it.callee]
                    case ir.FusedLoc():
                        pending += reversed(it.locations)
                    case ir.FileLineColLoc():
                        places.append([it.filename, it.start_line, it.start_col])
                        if not _LIBRARY_FILE.search(it.filename):
                            break
                    case None:
                        break
            self._locations[location.attr] = [name, places[-1] if places else None]
        return self._locations[location.attr]

    def _constant(self, attr: Any) -> dict[str, Any]:
        if isinstance(attr, ir.DenseElementsAttr) and (attr.is_splat or len(attr) <= _SMALL):
            with suppress(ValueError, TypeError):
                return {"elements": elements_of(attr).ravel()[: 1 if attr.is_splat else None].tolist()}
        if isinstance(attr, ir.IntegerAttr | ir.FloatAttr | ir.BoolAttr):
            return {"elements": [attr.value]}
        self.large.append(attr)
        return {"large": len(self.large) - 1}

    def _plain(self, attr: Any, depth: int) -> Any:
        if depth > self._most_nesting:
            raise TooLargeError("nesting")
        if isinstance(attr, ir.StringAttr):
            return attr.value_bytes[:_LONGEST_TEXT].decode(errors="replace")
        if isinstance(attr, ir.BoolAttr | ir.IntegerAttr | ir.FloatAttr | ir.FlatSymbolRefAttr):
            return attr.value
        if isinstance(attr, ir.UnitAttr):
            return True
        if isinstance(attr, _ARRAYS):
            return list(attr)
        if isinstance(attr, ir.ArrayAttr):
            return [self._plain(it, depth + 1) for it in attr]
        if isinstance(attr, ir.DictAttr):
            return {attr[at].name: self._plain(attr[at].attr, depth + 1) for at in range(len(attr))}
        if isinstance(attr, ir.DenseElementsAttr):
            with suppress(ValueError, TypeError):
                if len(attr) <= _SMALL:
                    return np.resize(elements_of(attr), attr.type.shape).tolist()
            return f"dense<…> : {attr.type}"
        text = str(attr)
        if text.startswith("#mhlo."):
            with suppress(ir.MLIRError):
                attr = ir.Attribute.parse(text := text.replace("#mhlo.", "#stablehlo.", 1))
        for start, kind in _AXES.items():
            if text.startswith(start):
                fields = (name for name, it in vars(kind).items() if isinstance(it, property))
                return {name: getattr(kind(attr), name) for name in fields}
        return found[1] if (found := _ENUM.fullmatch(text)) else text[:_LONGEST_TEXT]


def large_constants(module: Any, attrs: list[Any]) -> bytes:
    """Those that have data. A resource is given as its bytes."""
    arrays = {}
    has_resources = any(not isinstance(attr, ir.DenseElementsAttr | str) for attr in attrs)
    # The bindings cannot read a resource, but print it, after four bytes of alignment.
    printed = str(module).rpartition("{-#")[2] if has_resources else ""
    resources = dict(re.findall(r'^\s*(\S+): "0x\w{8}(\w*)"', printed, re.M))
    for number, attr in enumerate(attrs):
        with suppress(ValueError, TypeError, KeyError):
            if isinstance(attr, ir.DenseElementsAttr):
                arrays[f"elements{number}"] = elements_of(attr)
            elif found := _COMPLEX.fullmatch(str(attr)):
                parts = printed_elements(found[1], np.dtype(f"float{found[2]}"))
                arrays[f"elements{number}"] = parts[::2] + 1j * parts[1::2]
            else:
                name = str(attr).removeprefix("dense_resource<").partition(">")[0]
                arrays[f"bytes{number}"] = np.frombuffer(bytes.fromhex(resources[name]), np.uint8)
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def answer(task: str, data: bytes, most_nodes: int, most_nesting: int) -> bytes:
    try:
        module, description = parsed(data), Description(most_nodes, most_nesting)
        with module.context:
            record = description.operation(module.operation)
    except TooLargeError as limit:
        return json.dumps({"limit": str(limit)}).encode()
    except (ir.MLIRError, ValueError) as error:
        return json.dumps({"error": str(error)}).encode()
    if task == "constants":
        return large_constants(module, description.large)
    return json.dumps({"module": record, "types": description.types}).encode()


def main() -> None:
    task, most_nodes, most_nesting, most_bytes = sys.argv[1], *map(int, sys.argv[2:])
    with suppress(ImportError, ValueError, OSError):
        resource = import_module("resource")
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # A damaged length can ask for all the memory there is.
        resource.setrlimit(resource.RLIMIT_DATA, (int(most_bytes), int(most_bytes)))
    sys.stdout.buffer.write(answer(task, sys.stdin.buffer.read(), int(most_nodes), int(most_nesting)))


if __name__ == "__main__":
    main()
