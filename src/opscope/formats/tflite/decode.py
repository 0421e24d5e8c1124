"""A FlatBuffer to records. Weights stay views of the file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from flatbuffers.number_types import Int32Flags
from numpy.typing import NDArray

from opscope.formats.tflite.buffer import BINDING_ERRORS, DAMAGED, Buffer
from opscope.formats.tflite.options import builtin_options, flexible_options
from opscope.formats.tflite.records import (
    File,
    Level,
    Operator,
    Signature,
    Sparsity,
    Stored,
    Subgraph,
    Tensor,
)
from opscope.formats.tflite.schema import Schema
from opscope.ir import OpscopeError, Quantization
from opscope.ir.errors import quoted
from opscope.ir.limits import check_node_count

_BUILTIN_CODE_SLOT = 10
# An offset of 0 means none, and 1 is the converter's mark for one that it has not filled in.
_FIRST_REAL_OFFSET = 2


def decode(data: bytes, schema: Schema, folder: Path | None) -> File:
    try:
        return _Decoder(Buffer(data), schema).file(folder)
    except BINDING_ERRORS as error:
        raise OpscopeError(f"{DAMAGED}: it points outside its {len(data):,} bytes") from error


class _Decoder:
    def __init__(self, buffer: Buffer, schema: Schema) -> None:
        self._buffer = buffer
        self._schema = schema
        self._root = root = schema.table("Model").GetRootAs(buffer.bytes, 0)
        self._subgraphs = list(buffer.tables(root, "Subgraphs"))
        check_node_count(sum(subgraph.OperatorsLength() for subgraph in self._subgraphs))
        self._codes = [self._operator_code(code) for code in buffer.tables(root, "OperatorCodes")]
        self._contents = [self._content(stored) for stored in buffer.tables(root, "Buffers")]
        self._external = self._external_buffers()

    def file(self, folder: Path | None) -> File:
        buffer, root = self._buffer, self._root
        subgraphs = [self._subgraph(subgraph) for subgraph in self._subgraphs]
        signatures = [self._signature(signature) for signature in buffer.tables(root, "SignatureDefs")]
        attrs = {"version": root.Version(), "description": buffer.text(root.Description())}
        for entry in buffer.tables(root, "Metadata"):
            name = buffer.text(entry.Name())
            if name == "min_runtime_version":
                content = self._content_at(entry.Buffer(), f"the metadata {quoted(name)}")
                attrs[name] = buffer.text(content.tobytes()).rstrip("\0")
        return File(subgraphs, signatures, attrs, folder)

    def _operator_code(self, code: Any) -> tuple[str, bool]:
        # Not `BuiltinCode()`: the tflite package has changed that to ignore small codes.
        codes = (code.DeprecatedBuiltinCode(), code._tab.GetSlot(_BUILTIN_CODE_SLOT, 0, Int32Flags))
        # TFLite takes the larger of the two, which would make ADD of Circle's negative codes.
        number = next((negative for negative in codes if negative < 0), max(codes))
        name = self._schema.enum("BuiltinOperator").get(number, f"BUILTIN_{number}")
        return (self._buffer.text(code.CustomCode()) or name, True) if name == "CUSTOM" else (name, False)

    def _content(self, stored: Any) -> NDArray[np.uint8]:
        if stored.Offset() >= _FIRST_REAL_OFFSET:
            return self._buffer.stretch(stored.Offset(), stored.Size())
        return self._buffer.array(stored, "Data")

    def _content_at(self, index: int, user: str) -> NDArray[np.uint8]:
        if index < len(self._contents):
            return self._contents[index]
        # Buffer 0 is always the empty one, so a file need not have it.
        if index == 0:
            return np.empty(0, np.uint8)
        raise OpscopeError(f"{user} uses buffer {index}, but there are {len(self._contents)} buffers")

    def _subgraph(self, subgraph: Any) -> Subgraph:
        buffer = self._buffer
        tables = list(buffer.tables(subgraph, "Tensors"))
        tensors = [self._tensor(table, tables) for table in tables]
        # No dimensions mean a scalar or an unknown rank. Only newer converters set the flag that tells.
        shapeless = [at for at, tensor in enumerate(tensors) if not tensor.shape and tensor.stored is None]
        if shapeless and any(table.HasRank() for table in tables):
            for at in shapeless:
                if not tables[at].HasRank():
                    tensors[at] = replace(tensors[at], shape=None)
        return Subgraph(
            buffer.text(subgraph.Name()),
            tensors,
            [self._operator(at, table) for at, table in enumerate(buffer.tables(subgraph, "Operators"))],
            buffer.numbers(subgraph, "Inputs"),
            buffer.numbers(subgraph, "Outputs"),
        )

    def _tensor(self, tensor: Any, siblings: list[Any]) -> Tensor:
        buffer = self._buffer
        name, code = buffer.text(tensor.Name()), tensor.Type()
        stored, quantization = self._stored(tensor, f"the tensor {quoted(name)}"), tensor.Quantization()
        dims = [] if stored else buffer.numbers(tensor, "ShapeSignature")
        return Tensor(
            name,
            self._schema.enum("TensorType").get(code, f"type_{code}").lower(),
            tuple(None if dim < 0 else dim for dim in dims or buffer.numbers(tensor, "Shape")),
            self._quantization(quantization),
            {} if quantization is None else self._blocks(quantization, siblings),
            tensor.IsVariable(),
            stored,
        )

    def _stored(self, tensor: Any, user: str) -> Stored | None:
        # Circle has no external buffers, and TFLite no compression.
        if id := self._external and tensor.ExternalBuffer():
            if id not in self._external:
                raise OpscopeError(f"{user} uses the external buffer {id}, which the file does not list")
            stored = self._external[id]
        elif (content := self._content_at(tensor.Buffer(), user)).size:
            stored = Stored(self._buffer.offset_of(content), content.size, content)
        else:
            return None
        if hasattr(tensor, "CompressionType") and tensor.CompressionType():
            return replace(stored, packing="compressed")
        sparsity = tensor.Sparsity()
        return stored if sparsity is None else replace(stored, sparsity=self._sparsity(sparsity))

    def _external_buffers(self) -> dict[int, Stored]:
        buffer, root = self._buffer, self._root
        if not hasattr(root, "ExternalBuffers"):
            return {}
        files = [buffer.text(group.Name()) for group in buffer.tables(root, "ExternalBufferGroups")]
        found = {}
        for entry in buffer.tables(root, "ExternalBuffers"):
            packing = buffer.text(entry.Packing())
            packing = "" if packing == "unpacked" else packing
            found[entry.Id()] = Stored(
                entry.Offset(), entry.Length(), None, files[entry.Group()], None, packing
            )
        return found

    def _member(self, table: Any, field: str, union: str) -> Any:
        """The table in a union, or None if it is absent or newer than the bindings."""
        name = self._schema.enum(union).get(getattr(table, f"{field}Type")(), "NONE")
        stored = None if name == "NONE" else getattr(table, field)()
        if stored is None:
            return None
        member = self._schema.table(name)()
        member.Init(stored.Bytes, stored.Pos)
        return member

    def _sparsity(self, table: Any) -> Sparsity:
        buffer, levels = self._buffer, []
        for level in buffer.tables(table, "DimMetadata"):
            vectors = (
                self._member(level, field, "SparseIndexVector") for field in ("ArraySegments", "ArrayIndices")
            )
            segments, indices = (
                np.empty(0, int) if it is None else buffer.array(it, "Values") for it in vectors
            )
            is_dense = self._schema.enum("DimensionType").get(level.Format()) == "DENSE"
            levels.append(Level(level.DenseSize(), None if is_dense else segments, indices))
        return Sparsity(buffer.numbers(table, "TraversalOrder"), buffer.numbers(table, "BlockMap"), levels)

    def _blocks(self, quantization: Any, tensors: list[Any]) -> dict[str, Any]:
        details = self._member(quantization, "Details", "QuantizationDetails")
        if not hasattr(details, "Scales"):
            return {}
        blocks: dict[str, Any] = {}
        for field in self._schema.fields(type(details).__name__):
            accessor = field.accessor
            item: Any = (
                self._buffer.numbers(details, accessor) if field.is_vector else getattr(details, accessor)()
            )
            if field.name not in ("scales", "zero_points"):
                blocks |= {field.name: item} if item else {}
            elif 0 <= item < len(tensors):
                blocks[field.name] = self._buffer.text(tensors[item].Name())
        return blocks

    def _quantization(self, table: Any) -> Quantization | None:
        scale = () if table is None else tuple(self._buffer.numbers(table, "Scale"))
        if not scale:
            return None
        zero_point = tuple(self._buffer.numbers(table, "ZeroPoint")) or (0,)
        if len(zero_point) == 1:
            zero_point *= len(scale)
        return Quantization(scale, zero_point, table.QuantizedDimension() if len(scale) > 1 else None)

    def _operator(self, position: int, operator: Any) -> Operator:
        buffer, index = self._buffer, operator.OpcodeIndex()
        if index >= len(self._codes):
            raise OpscopeError(
                f"operator {position} uses operator code {index}, but there are {len(self._codes)} codes"
            )
        op, is_custom = self._codes[index]
        options = builtin_options(operator, buffer, self._schema)
        if is_custom:
            custom = buffer.array(operator, "CustomOptions")
            if operator.LargeCustomOptionsOffset() >= _FIRST_REAL_OFFSET:
                custom = buffer.stretch(
                    operator.LargeCustomOptionsOffset(), operator.LargeCustomOptionsSize()
                )
            options.update(flexible_options(custom, "custom_options", buffer))
        inputs, outputs = buffer.numbers(operator, "Inputs"), buffer.numbers(operator, "Outputs")
        return Operator(op, is_custom, inputs, outputs, options)

    def _signature(self, signature: Any) -> Signature:
        buffer = self._buffer
        inputs, outputs = (
            {buffer.text(entry.Name()): entry.TensorIndex() for entry in buffer.tables(signature, side)}
            for side in ("Inputs", "Outputs")
        )
        return Signature(buffer.text(signature.SignatureKey()), signature.SubgraphIndex(), inputs, outputs)
