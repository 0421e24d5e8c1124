"""Copies of nodes, graphs and models that share no structure with the original. Weights are not read."""

from opscope.ir.builder import build_model
from opscope.ir.model import Graph, Model, Node, Value


class ValueCopies(dict[Value, Value]):
    """Each original's copy, made on first use. Set an entry beforehand to redirect that value's uses."""

    def __missing__(self, value: Value) -> Value:
        self[value] = copy = copy_value(value)
        return copy


def copy_value(value: Value) -> Value:
    return Value(
        value.name, value.dtype, value.shape, value._type, value._data, value.quantization, value._fields
    )


def copy_node(node: Node, values: ValueCopies) -> Node:
    """A copy with the same id, ready for `build_model`."""
    copy = Node(
        node.kind,
        node.op,
        node.name,
        [None if value is None else values[value] for value in node.inputs],
        [values[value] for value in node.outputs],
        dict(node.attrs),
        node.scope,
        node.span,
        node.input_names,
        node.output_names,
        node.domain,
        {name: copy_graph(region, values) for name, region in node.regions.items()},
        node.callee,
        node.id,
        node._origin,
    )
    copy._unscoped = node._unscoped
    return copy


def copy_graph(graph: Graph, values: ValueCopies) -> Graph:
    copy = Graph(graph.name, dict(graph.attrs))
    copy.nodes = [copy_node(node, values) for node in graph.nodes]
    copy.inputs = [values[value] for value in graph.inputs]
    copy.outputs = [values[value] for value in graph.outputs]
    return copy


def copy_model(model: Model) -> Model:
    values = ValueCopies()
    copy = build_model(
        model.name,
        model.format,
        [copy_graph(graph, values) for graph in model.functions.values()],
        attrs=dict(model.attrs),
        scope_classes=dict(model.scope_classes),
        source=model._source,
        keep_order=True,
    )
    copy._entry = model._entry
    copy._remarks = model._remarks
    copy._taken, copy._turns = model._taken, model._turns
    return copy
