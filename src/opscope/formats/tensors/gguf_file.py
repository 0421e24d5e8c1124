"""A GGUF file, through gguf's reader, which maps it and touches only the header."""

import re
import struct
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opscope.formats.beside import path_beside
from opscope.formats.content import Content
from opscope.formats.options import Options, import_framework
from opscope.formats.stored import Extent, StoredFile
from opscope.formats.tensors.tree import NO_FLOW, in_natural_order, tree_of
from opscope.ir import Model, OpscopeError, Value
from opscope.ir.constants import StoredData
from opscope.ir.errors import printable
from opscope.ir.limits import check_nesting, check_node_count

_LONGEST_LIST = 256
_ARRAY_HEAD_BYTES = 12
_FAILURES = (ValueError, IndexError, KeyError, OverflowError, TypeError, struct.error, OSError)
_PART = re.compile(r"(?P<stem>.+)-\d{5}-of-(?P<count>\d{5})\.gguf")


def read(source: Any, options: Options) -> Model:
    if not isinstance(source, Content):
        raise OpscopeError(f"a {type(source).__name__} is not a GGUF file: give a path or bytes")
    tensors, attrs = _contents(StoredFile.of(source))
    notice, count = NO_FLOW, attrs.get("split.count")
    if isinstance(count, int) and count > 1:
        if parts := _parts_beside(source, count):
            tensors, attrs = _joined(parts)
        else:
            notice += f". This is one of {count} files"
    return tree_of(source.name or "weights", "gguf", in_natural_order(tensors), attrs, notice)


def _parts_beside(source: Content, count: int) -> list[Path]:
    """All the files of a split model, or none if any is missing."""
    named = _PART.fullmatch(source.name)
    if named is None or int(named["count"]) != count:
        return []
    names = (f"{named['stem']}-{number:05}-of-{count:05}.gguf" for number in range(1, count + 1))
    try:
        return [path_beside(source.folder, name, "a part is missing") for name in names]
    except OpscopeError:
        return []


def _joined(parts: list[Path]) -> tuple[list[Value], dict[str, Any]]:
    tensors: list[Value] = []
    attrs: dict[str, Any] = {}
    for path in parts:
        try:
            more, own = _contents(StoredFile(path))
        except OpscopeError as error:
            raise OpscopeError(f"{printable(path.name)}: {error}") from None
        tensors += more
        attrs = own | attrs
        check_node_count(len(tensors))
    return tensors, attrs


def _contents(file: StoredFile) -> tuple[list[Value], dict[str, Any]]:
    gguf = import_framework("gguf", "weights")
    try:
        with file.on_disk() as path, warnings.catch_warnings():
            # Damaged sizes overflow.
            warnings.simplefilter("ignore", RuntimeWarning)
            reader = _reader_class(gguf)(path)
            tensors = [_value(file, tensor, reader.byte_order == "S") for tensor in reader.tensors]
            fields = (field for field in reader.fields.values() if field.data and field.types)
            attrs = {field.name: field.contents() for field in fields if not field.name.startswith("GGUF.")}
    except OpscopeError:
        raise
    except _FAILURES as error:
        said = printable(str(error), 300)
        why = "cannot be opened" if isinstance(error, OSError) else "is damaged or cut off"
        if "GGMLQuantizationType" in said:
            why = "is damaged, or has a type that is newer than the gguf library"
        raise OpscopeError(f"it is a GGUF file that {why}: {said}") from None
    return tensors, attrs


def _reader_class(gguf: Any) -> Any:
    kinds = gguf.GGUFValueType

    class Reader(gguf.GGUFReader):  # type: ignore[misc]
        depth = 0

        def _build_fields(self, offset: int, count: int) -> Any:
            check_node_count(int(count))
            return super()._build_fields(offset, count)

        def _build_tensor_info(self, offset: int, count: int) -> Any:
            check_node_count(int(count))
            return super()._build_tensor_info(offset, count)

        def _get_field_parts(self, start: int, kind: int) -> Any:
            """Steps over long lists. gguf is slow on a vocabulary, and believes any length."""
            order = "<" if self.endianess == gguf.GGUFEndian.LITTLE else ">"
            data = memoryview(self.data)
            item, count = struct.unpack_from(f"{order}IQ", data, start) if kind == kinds.ARRAY else (0, 0)
            if count <= _LONGEST_LIST:
                check_nesting(self.depth, "its lists")
                self.depth += 1
                parts = super()._get_field_parts(start, kind)
                self.depth -= 1
                return parts
            end = start + _ARRAY_HEAD_BYTES
            if end + count > len(data):
                raise ValueError("a list is longer than the file")
            if item == kinds.STRING:
                length = struct.Struct(f"{order}Q")
                for _ in range(count):
                    end += length.size + length.unpack_from(data, end)[0]
            else:
                end += count * np.dtype(self.gguf_scalar_to_np[kinds(item)]).itemsize
            return end - start, [], [], [kinds.ARRAY]

    return Reader


def _value(file: StoredFile, tensor: Any, is_swapped: bool) -> Value:
    # GGUF lists the fastest axis first.
    shape, stored = tuple(reversed(tensor.shape.tolist())), tensor.data
    extent = Extent(file, tensor.data_offset, stored.dtype.str, stored.shape)
    kind = tensor.tensor_type
    if stored.dtype != np.uint8:
        return Value(tensor.name, stored.dtype.name, shape, data=file.data(extent))
    if kind.name == "BF16" and not is_swapped:
        return Value(
            tensor.name, "bfloat16", shape, data=file.data(Extent(file, extent.offset, "bfloat16", shape))
        )
    data = StoredData(_Blocks(extent, kind.name, is_swapped), int(tensor.n_bytes))
    return Value(tensor.name, f"ggml_{kind.name.lower()}", shape, data=file.data(data))


@dataclass(frozen=True, eq=False)
class _Blocks:
    """Quantized in blocks, each with its own scale, so that only the real numbers mean anything."""

    extent: Extent
    kind: str
    is_swapped: bool

    def __call__(self) -> NDArray[Any]:
        gguf = import_framework("gguf", "weights")
        if self.is_swapped:
            raise OpscopeError("the gguf library cannot dequantize a file of the other byte order")
        try:
            with np.errstate(all="ignore"):
                return np.asarray(gguf.dequantize(self.extent(), gguf.GGMLQuantizationType[self.kind]))
        except (NotImplementedError, ValueError, ZeroDivisionError):
            raise OpscopeError(f"the gguf library cannot dequantize this {self.kind} tensor") from None
