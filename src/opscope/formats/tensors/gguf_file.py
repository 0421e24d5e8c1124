"""A GGUF file, through gguf's reader, which maps it and touches only the header."""

import struct
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opscope.formats.content import Content
from opscope.formats.options import Options, import_framework
from opscope.formats.stored import Extent, StoredFile
from opscope.formats.tensors.tree import in_natural_order, tree_of
from opscope.ir import Model, OpscopeError, Value
from opscope.ir.constants import StoredData
from opscope.ir.errors import printable
from opscope.ir.limits import check_node_count

_LONGEST_LIST = 256
_ARRAY_HEAD_BYTES = 12
_DAMAGE = (ValueError, IndexError, KeyError, OverflowError, TypeError, RecursionError, struct.error, OSError)


def read(source: Any, options: Options) -> Model:
    if not isinstance(source, Content):
        raise OpscopeError(f"a {type(source).__name__} is not a GGUF file: give a path or bytes")
    gguf, file = import_framework("gguf", "weights"), StoredFile.of(source)
    try:
        with file.on_disk() as path, warnings.catch_warnings():
            # Damaged sizes overflow.
            warnings.simplefilter("ignore", RuntimeWarning)
            reader = _reader_class(gguf)(path)
            tensors = [_value(file, tensor, reader.byte_order == "S") for tensor in reader.tensors]
            fields = (field for field in reader.fields.values() if field.data and field.types)
            attrs = {field.name: field.contents() for field in fields if not field.name.startswith("GGUF.")}
    except _DAMAGE as error:
        raise OpscopeError(
            f"it is a GGUF file that is damaged or cut off: {printable(str(error), 300)}"
        ) from None
    return tree_of(source.name or "weights", "gguf", in_natural_order(tensors), attrs)


def _reader_class(gguf: Any) -> Any:
    kinds = gguf.GGUFValueType

    class Reader(gguf.GGUFReader):  # type: ignore[misc]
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
                return super()._get_field_parts(start, kind)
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
