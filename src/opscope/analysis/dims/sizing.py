"""A model at given sizes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from opscope.analysis.dims.given import Dims, checked_dims, input_shape, input_shapes, symbol_sizes
from opscope.formats import format_of
from opscope.ir import Graph, Model, Shape, Value
from opscope.ir.collector import collector_paused
from opscope.ir.copying import copy_model, copy_value
from opscope.ir.expressions import substituted
from opscope.ir.model import walk
from opscope.operators.resizing import carry_sizes
from opscope.operators.sizes import UNNAMED


@dataclass(frozen=True)
class Sized:
    model: Model
    # For the id of each node that cannot take its operands at these sizes, why.
    misfits: dict[str, str] = field(default_factory=dict)


def at_sizes(model: Model, dims: Dims | None) -> Model:
    """`model` with the shapes that it has at `dims`: a copy with the same ids and order, or itself.

    A size that `dims` leaves open stays a symbol, and one that depends on the data stays None.
    """
    return sized(model, dims).model


def sized(model: Model, dims: Dims | None) -> Sized:
    checked = checked_dims(model, dims)
    if not checked:
        return Sized(model)
    sizes = symbol_sizes(model, checked)
    with collector_paused():
        copy = copy_model(model)
        main = copy.main
        for graph in copy.functions.values():
            # A function's own symbols are bound anew at each call.
            own = set() if graph is main else {dim for value in graph.inputs for dim in value.shape or ()}
            _substitute(graph, {name: size for name, size in sizes.items() if name not in own})
        for value, shape in zip(main.inputs, input_shapes(model, checked), strict=True):
            value.shape = shape
            value._fields = [_resized_member(member, sizes) for member in value._fields]
        infer_again = format_of(model).infer_again
        if infer_again is None or (model._source is None and not format_of(model).infers_from_nodes):
            carry_sizes(copy)
            return Sized(copy)
        return Sized(copy, {node.id: reason for node, reason in infer_again(copy).items()})


def _resized_member(member: Value, sizes: Mapping[str, int]) -> Value:
    copy = copy_value(member)
    copy.shape = input_shape(member.shape, sizes)
    copy._fields = [_resized_member(inner, sizes) for inner in member._fields]
    return copy


def _substitute(graph: Graph, sizes: Mapping[str, int]) -> None:
    named = {name: size for name, size in sizes.items() if name != UNNAMED}

    @cache
    def resized(shape: Shape) -> Shape:
        return tuple(None if dim is None else substituted(dim, named) for dim in shape)

    pending = [value for node in walk(graph) for value in node.outputs]
    for value in pending:
        if value.shape:
            value.shape = resized(tuple(value.shape))
        if value._fields:
            # The members of a tuple are shared with the original.
            value._fields = [copy_value(member) for member in value._fields]
            pending += value._fields
