"""What a node is, apart from its name and its place: keys that are equal for equal nodes."""

import hashlib
import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opscope.analysis.diff.flow import is_kernel
from opscope.ir import Graph, Model, Node, OpscopeError
from opscope.ir.constants import small_data
from opscope.operators.tables import table_of

_WEIGHT_OPS = ("parameter", "buffer", "param")
# How many elements a list of axes or sizes may have. Longer int32 lists are quantized biases.
_LONGEST_LIST = {"int64": 64, "bool": 64, "int32": 8}
_MOST_READ_UNASKED = 2**24
_LITERAL_ROLES = ("scales", "roi")


def frozen(value: Any) -> Hashable:
    """A key for an attribute's value, under which NaN equals itself."""
    if isinstance(value, float):
        return "NaN" if math.isnan(value) else value
    if isinstance(value, list | tuple):
        return tuple(map(frozen, value))
    if isinstance(value, dict):
        return frozenset((key, frozen(item)) for key, item in value.items())
    if isinstance(value, np.ndarray):
        return (str(value.dtype), value.shape, digest(value))
    return value if isinstance(value, Hashable) else repr(value)


def digest(array: NDArray[Any]) -> bytes:
    if array.dtype.hasobject:
        return hashlib.sha256(repr(array.tolist()).encode()).digest()
    return hashlib.sha256(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).digest()


def small_digests(constants: Iterable[Node]) -> dict[Node, bytes]:
    """Of the smallest constants' data, as far as it is stored and can be read without being asked to."""

    def size(node: Node) -> int:
        return math.prod(dim for dim in node.outputs[0].shape or () if isinstance(dim, int))

    digests, elements = {}, 0
    for node in sorted(constants, key=size):
        if (elements := elements + size(node)) > _MOST_READ_UNASKED:
            break
        if (data := small_data(node.outputs[0], _MOST_READ_UNASKED)) is not None:
            digests[node] = digest(data)
    return digests


def is_literal(node: Node) -> bool:
    """Whether this constant is part of the program, as a scalar or a list of axes is, and no weight."""
    if node.kind != "constant" or node.op in _WEIGHT_OPS:
        return False
    value = node.outputs[0]
    if value.shape is None or not all(isinstance(dim, int) for dim in value.shape):
        return "value" in node.attrs
    size = math.prod(dim for dim in value.shape if isinstance(dim, int))
    if size <= _LONGEST_LIST.get(value.dtype, 1):
        return True
    return size <= _LONGEST_LIST["int64"] and any(
        operand is value and role in _LITERAL_ROLES
        for user in value.consumers[:1]
        for operand, role in zip(user.inputs, user.input_names, strict=True)
    )


def literal_of(node: Node) -> Any:
    """A literal's value in plain Python. None for a weight, and where the data was not stored."""
    if not is_literal(node):
        return None
    try:
        return node.outputs[0].data().tolist()
    except OpscopeError:
        return node.attrs.get("value")


def function_attrs(model: Model, graph: Graph) -> dict[str, Any]:
    """The attributes of a function, less what only repeats its name or another attribute."""
    attrs = {
        key: value
        for key, value in graph.attrs.items()
        if not (isinstance(value, str) and value == graph.name)
    }
    if isinstance(attrs.get("script"), str):
        attrs["script"] = table_of(model).nameless_script(attrs["script"])
    return attrs


def op_of(node: Node) -> str:
    """The operator, or nothing where that is only a function's name, which may change."""
    if node.callee is not None and node.callee.endswith(node.op):
        return ""
    return node.op


def title(node: Node) -> str:
    """What a person would call the node: its operator, or the function that it calls."""
    if node.kind == "call" and "body" in node.regions:
        return node.name or node.op or node.kind
    if node.callee is not None and op_of(node):
        return f"{node.op.rpartition('.')[2]}({node.callee})"
    return node.op or node.callee or node.kind


def kernel_keys(model: Model, other: Model) -> dict[str, Hashable]:
    """For each kernel, a key that its counterpart in `other` has too: its code, else its name."""
    codes, other_codes = (
        {
            name: function_attrs(side, graph).get("script")
            for name, graph in side.functions.items()
            if is_kernel(graph)
        }
        for side in (model, other)
    )
    known = set(map(frozen, other_codes.values()))
    return {name: frozen(code) if frozen(code) in known else name for name, code in codes.items()}
