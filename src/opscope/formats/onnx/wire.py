"""Cutting the large tensors out of a serialized model, so that protobuf never copies them.

Only messages large enough to hold such a tensor are entered. Every length is checked against the data.
"""

from collections.abc import Callable

from opscope.formats.onnx.messages import DAMAGED
from opscope.ir import OpscopeError
from opscope.ir.limits import MAX_NODES, check_nesting, check_node_count

LARGE_BYTES = 2048

# For each message, the fields that can lead to a tensor, by their number in onnx.proto.
_PATHS_TO_TENSORS = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph"},
}
# floats, ints and strings: an attribute that has them has no tensor, and may have millions of fields.
_LIST_FIELDS = (7, 8, 9)
# dims, data_type and name.
_TENSOR_HEADER_FIELDS = (1, 2, 8)
_MESSAGES_PER_REGION = 3
# Nodes, and the types of their values.
_MAX_FIELDS = 4 * MAX_NODES
_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}

Pieces = list[bytes | memoryview]
# Takes a serialized tensor, and gives the serialized fields that stand for its data.
SetAside = Callable[[memoryview], bytes]


def without_large_tensors(data: bytes, set_aside: SetAside) -> bytes:
    try:
        pieces = _strip(data, 0, len(data), "model", set_aside, 0)
    except IndexError:
        raise OpscopeError(DAMAGED) from None
    # Joining is a copy too, and does not pay where there are next to no weights.
    return data if pieces is None or sum(map(len, pieces)) > 0.75 * len(data) else b"".join(pieces)


def _strip(data: bytes, start: int, end: int, kind: str, set_aside: SetAside, depth: int) -> Pieces | None:
    """The message in pieces, or None if it has nothing to cut."""
    check_nesting(depth // _MESSAGES_PER_REGION - 1)
    if kind == "tensor":
        return _strip_tensor(data, start, end, set_aside)
    paths = _PATHS_TO_TENSORS[kind]
    view = memoryview(data)
    pieces: Pieces = []
    position = copied = start
    for _ in range(_MAX_FIELDS):
        if position >= end:
            break
        field_start = position
        # A graph is mostly short messages with one-byte tags: step over those with no call.
        if data[position] & 0x87 == _LENGTH_DELIMITED and kind == "graph":
            size = data[position + 1]
            if size < 0x80:
                position += size + 2
                continue
            if data[position + 2] < LARGE_BYTES >> 7:
                position += size - 0x80 + (data[position + 2] << 7) + 3
                continue
        number, body, position = _field(data, position, end)
        if kind == "attribute" and number in _LIST_FIELDS:
            return None
        if position - body >= LARGE_BYTES and number in paths:
            inner = _strip(data, body, position, paths[number], set_aside, depth + 1)
            if inner is not None:
                header = _encode(number << 3 | _LENGTH_DELIMITED) + _encode(sum(map(len, inner)))
                pieces += (view[copied:field_start], header, *inner)
                copied = position
    else:
        check_node_count(_MAX_FIELDS)
    if position > end:
        raise OpscopeError(DAMAGED)
    return [*pieces, view[copied:end]] if pieces else None


def _strip_tensor(data: bytes, start: int, end: int, set_aside: SetAside) -> Pieces:
    pieces: Pieces = [set_aside(memoryview(data)[start:end])]
    position = start
    while position < end:
        field_start = position
        number, _, position = _field(data, position, end)
        if number in _TENSOR_HEADER_FIELDS:
            pieces.append(data[field_start:position])
            if len(pieces) > LARGE_BYTES:
                raise OpscopeError(DAMAGED)
    return pieces


def _field(data: bytes, position: int, end: int) -> tuple[int, int, int]:
    """The number of the field at `position`, and where its contents start and end."""
    tag, position = _decode(data, position)
    if tag & 7 == _LENGTH_DELIMITED:
        size, position = _decode(data, position)
    elif tag & 7 == _VARINT and tag:
        size = _decode(data, position)[1] - position
    elif tag & 7 in _FIXED_SIZES:
        size = _FIXED_SIZES[tag & 7]
    else:
        raise OpscopeError(DAMAGED)
    if position + size > end:
        raise OpscopeError(DAMAGED)
    return tag >> 3, position, position + size


def _decode(data: bytes, position: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, position
    raise OpscopeError(DAMAGED)


def _encode(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])
