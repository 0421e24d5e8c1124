"""Unnamed sizes, carried forward from the inputs, for a model that its format cannot infer again.

Only families and uniform attributes are at hand here, so a size that they do not settle stays unknown.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from opscope.ir import Dim, Graph, Model, Node, Value
from opscope.ir.limits import MAX_NESTING
from opscope.operators.facts import family, uniform_attrs
from opscope.operators.reading import Reading, UnknownError, fixed, members, require

_KEEPS_SHAPE = re.compile(r"\b(cast|astype|copy|identity)\b", re.IGNORECASE)
_KEEPS_ELEMENTS = re.compile("reshape|flatten|squeeze|expand_dims", re.IGNORECASE)


def carry_sizes(model: Model) -> None:
    """Fill in, in place, the unnamed dimensions that follow from an operator's operands."""
    _carry(model, model.main, Counter(node.callee for node in model.nodes()), 0)


def _carry(model: Model, graph: Graph, calls: Counter[str | None], depth: int) -> None:
    for node in graph.nodes:
        if node.kind == "op" and len(node.outputs) == 1 and None in (node.outputs[0].shape or ()):
            with suppress(UnknownError):
                _fill(node.outputs[0], _RULES.get(family(model, node), _unknown)(Reading(model, node)))
        elif node.kind == "tuple":
            _pass_on(node.inputs, node.outputs[0]._fields)
        elif node.kind == "call" and depth < MAX_NESTING and (body := _own_body(model, node, calls)):
            _pass_on(node.inputs, body.inputs)
            _carry(model, body, calls, depth + 1)
            _pass_on(body.outputs, node.outputs)
        elif node.kind == "control":
            for region in node.regions.values():
                _carry(model, region, calls, depth + 1)


def _own_body(model: Model, call: Node, calls: Counter[str | None]) -> Graph | None:
    """What `call` runs, unless other calls run it too, with other sizes."""
    if call.callee is None or calls[call.callee] > 1 or call.callee == model.main.name:
        return call.regions.get("body")
    return model.functions.get(call.callee)


def _pass_on(sources: Iterable[Value | None], targets: Iterable[Value]) -> None:
    for source, target in zip(sources, targets, strict=False):
        if source is not None and source.shape is not None:
            _fill(target, source.shape)


def _fill(value: Value, sizes: Sequence[Dim]) -> None:
    if value.shape is not None and len(value.shape) == len(sizes):
        value.shape = tuple(new if old is None else old for old, new in zip(value.shape, sizes, strict=True))


def _unknown(op: Reading) -> Sequence[Dim]:
    return ()


def _broadcast(op: Reading) -> Sequence[Dim]:
    """An operand of lower rank may lie along any axis, as a bias does."""
    rank, shapes = len(op.result()), [op.shape(slot) for slot in range(len(op.node.inputs)) if op.has(slot)]
    is_settled = all(len(shape) == rank or None not in shape for shape in shapes)
    sizes: list[Dim] = []
    for column in zip(*(shape for shape in shapes if len(shape) == rank), strict=True):
        others = set(column) - {1}
        sizes.append(others.pop() if len(others) == 1 else 1 if not others and is_settled else None)
    return sizes


def _windowed(op: Reading) -> Sequence[Dim]:
    """The batch. Frameworks differ in how they round the other axes."""
    layout = uniform_attrs(op.model, op.node).get("Data format", "N")
    return [dim if axis == layout.find("N") else None for axis, dim in enumerate(op.shape())]


def _product(op: Reading) -> Sequence[Dim]:
    """The axes before a matrix, and its rows where the other operand is one fixed matrix."""
    left, right = op.shape(0, 2), op.shape(1, 2)
    if len(right) == 2 and None not in right and left[-1] in right:
        return [*left[:-1], None]
    require(len(left) == len(right))
    return [*(a if b in (1, a) else None for a, b in zip(left[:-2], right[:-2], strict=True)), None, None]


def _reduced(op: Reading) -> Sequence[Dim]:
    attrs = uniform_attrs(op.model, op.node)
    require("Reduction dims" in attrs)
    keeps = len(op.result()) == len(op.shape())
    sizes = enumerate(op.shape())
    return [dim for axis, dim in sizes if keeps or axis not in attrs["Reduction dims"]]


def _moved(op: Reading) -> Sequence[Dim]:
    attrs, result = uniform_attrs(op.model, op.node), op.result()
    if "Axis order" in attrs:
        return [op.dim(0, axis) for axis in attrs["Axis order"]]
    if "Padding before" in attrs:
        padded = zip(attrs["Padding before"], op.shape(), attrs["Padding after"], strict=False)
        return [before + dim + after if isinstance(dim, int) else None for before, dim, after in padded]
    if "concat" in op.node.op.lower() and "Axis" in attrs:
        first = op.operand(0)
        parts = [it.shape or () for it in (members(first) if first._fields else op.node.inputs) if it]
        columns = enumerate(zip(*parts, strict=False))
        return [sum(fixed(column)) if axis == attrs["Axis"] else column[0] for axis, column in columns]
    if _KEEPS_SHAPE.search(op.node.op):
        return op.shape()
    require(bool(_KEEPS_ELEMENTS.search(op.node.op)) and result.count(None) == 1)
    count, rest = math.prod(fixed(op.shape())), math.prod(fixed(dim for dim in result if dim is not None))
    require(rest > 0 and count % rest == 0)
    return [count // rest] * len(result)


_RULES: dict[str, Callable[[Reading], Sequence[Dim]]] = {
    **dict.fromkeys(("elementwise", "activation", "normalization", "quantization"), _broadcast),
    **dict.fromkeys(("convolution", "pooling"), _windowed),
    "linear": _product,
    "reduction": _reduced,
    "shape": _moved,
}
