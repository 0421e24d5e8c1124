"""A safetensors file, or the shards that an index names. Only the headers are read."""

import io
import math
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from opscope.formats.beside import path_beside
from opscope.formats.content import Content
from opscope.formats.documents import parsed_object
from opscope.formats.foreign import SAFETENSORS_SIGN
from opscope.formats.options import Options, import_framework
from opscope.formats.stored import Extent, StoredFile
from opscope.formats.tensors.tree import in_natural_order, tree_of
from opscope.ir import Model, OpscopeError, Value
from opscope.ir.errors import printable, quoted
from opscope.ir.limits import check_node_count

_KINDS = {"F": "float", "BF": "bfloat", "I": "int", "U": "uint", "C": "complex"}
_DTYPES = {
    f"{code}{bits}": (f"{kind}{bits}", bits) for code, kind in _KINDS.items() for bits in (8, 16, 32, 64)
} | {
    "BOOL": ("bool", 8),
    "F8_E4M3": ("float8_e4m3fn", 8),
    "F8_E5M2": ("float8_e5m2", 8),
    "F8_E4M3FNUZ": ("float8_e4m3fnuz", 8),
    "F8_E5M2FNUZ": ("float8_e5m2fnuz", 8),
    "F8_E8M0": ("float8_e8m0fnu", 8),
    "F6_E2M3": ("float6_e2m3fn", 6),
    "F6_E3M2": ("float6_e3m2fn", 6),
    "F4": ("float4_e2m1fn", 4),
}


def read(source: Any, options: Options) -> Model:
    if not isinstance(source, Content):
        raise OpscopeError(f"a {type(source).__name__} is not a safetensors file: give a path or bytes")
    if source.is_json and not SAFETENSORS_SIGN.match(source.data):
        tensors, attrs = _tensors_of_index(source), dict[str, Any]()
    else:
        tensors, attrs = tensors_in(StoredFile.of(source))
    # The file's own order is by dtype first.
    tensors = in_natural_order(sorted(tensors, key=lambda value: value.name))
    return tree_of(source.name or "weights", "safetensors", tensors, attrs)


def tensors_in(file: StoredFile) -> tuple[list[Value], dict[str, str]]:
    """With the file's metadata."""
    safetensors = import_framework("safetensors", "weights")
    try:
        with file.on_disk() as path, safetensors.safe_open(path, framework="numpy") as opened:
            names, metadata = opened.offset_keys(), opened.metadata() or {}
            check_node_count(len(names))
            types = [(part.get_dtype(), tuple(part.get_shape())) for part in map(opened.get_slice, names)]
        with file.open() as raw:
            end = raw.seek(0, io.SEEK_END)
    except (safetensors.SafetensorError, OSError, MemoryError) as error:
        why = (
            "is damaged or cut off" if isinstance(error, safetensors.SafetensorError) else "cannot be opened"
        )
        raise OpscopeError(f"it is a safetensors file that {why}: {printable(str(error), 300)}") from None
    tensors = []
    # The library has checked that the tensors fill the file with no gap. It gives NumPy no 8-bit floats.
    for name, (code, shape) in zip(reversed(names), reversed(types), strict=True):
        if code not in _DTYPES:
            raise OpscopeError(f"{quoted(name)} has the type {printable(code)}, which opscope does not know")
        dtype, bits = _DTYPES[code]
        end -= math.prod(shape) * bits // 8
        data = Extent(file, end, dtype, shape) if bits >= 8 else partial(_refuse_packed, dtype)
        tensors.append(Value(name, dtype, shape, data=file.data(data)))
    return tensors[::-1], metadata


def _refuse_packed(dtype: str) -> NoReturn:
    raise OpscopeError(f"packed {dtype} has no NumPy form")


def shards_named_by(index: Content) -> list[str]:
    shards = parsed_object(index.text(), "the index").get("weight_map")
    if not isinstance(shards, dict) or not all(isinstance(name, str) for name in shards.values()):
        raise OpscopeError("it is no index of safetensors files: it has no 'weight_map' of file names")
    return list(dict.fromkeys(shards.values()))


def _tensors_of_index(index: Content) -> list[Value]:
    tensors: list[Value] = []
    for name in shards_named_by(index):
        tensors += _shard(index.folder, name)
        check_node_count(len(tensors))
    return tensors


def _shard(folder: Path | None, name: str) -> list[Value]:
    path = path_beside(folder, name, f"some of its tensors are in {quoted(name)}")
    try:
        return tensors_in(StoredFile(path))[0]
    except OpscopeError as error:
        raise OpscopeError(f"{printable(name)}: {error}") from None
