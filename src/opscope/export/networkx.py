"""A model as a networkx MultiDiGraph, in the form that `formats.networkx.reader` reads."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

import networkx as nx

from opscope.ir import Node, Value
from opscope.loading import load


def to_networkx(model: Any) -> nx.MultiDiGraph[str]:
    """Every node of the model, keyed by its id, and one edge for each operand.

    A node has `op`, `kind`, `name`, `domain`, `scope`, `span` and `attrs`; `outputs`, a dict for each of
    its values; and the `shape` and `dtype` of the first. An edge has `operand` (its slot), `role`, `output`
    (which of its tail's values it carries) and `value` (that value's name).

    All functions and regions are in the one graph. Their nodes have `function`, and `owner` and `region`
    where they apply, and a call has `callee`. A region's outputs lead to its owner by edges with `region`.
    """
    model = load(model)
    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    graph.graph.update(deepcopy(model.attrs), name=model.name, scope_classes=dict(model.scope_classes))
    nodes = model.nodes()
    places: dict[Node, dict[str, str]] = {}
    for name, function in model.functions.items():
        place = {"function": name} if len(model.functions) > 1 else {}
        places.update(dict.fromkeys(function.nodes, place))
    output_index = {value: index for node in nodes for index, value in enumerate(node.outputs)}
    for node in nodes:
        graph.add_node(node.id, **_node_fields(node), **places[node])
        for name, region in node.regions.items():
            place = {**places[node], "owner": node.id, "region": name}
            places.update(dict.fromkeys(region.nodes, place))
    for node in nodes:
        for slot, (value, role) in enumerate(zip(node.inputs, node.input_names, strict=True)):
            if value is not None:
                carried = {"output": output_index[value], "value": value.name}
                graph.add_edge(value.producer.id, node.id, None, operand=slot, role=role, **carried)
        for name, region in node.regions.items():
            results = (inner for inner in region.nodes if inner.kind == "output")
            graph.add_edges_from((result.id, node.id, {"region": name}) for result in results)
    return graph


def _node_fields(node: Node) -> dict[str, Any]:
    fields = {field: getattr(node, field) for field in ("op", "kind", "name", "domain", "scope", "span")}
    fields["attrs"] = deepcopy(node.attrs) if node.attrs else {}
    fields["outputs"] = [_value_fields(value) for value in node.outputs]
    if node.outputs:
        fields.update(shape=node.outputs[0].shape, dtype=node.outputs[0].dtype)
    if node.callee is not None:
        fields["callee"] = node.callee
    return fields


def _value_fields(value: Value) -> dict[str, Any]:
    fields = {"name": value.name, "dtype": value.dtype, "shape": value.shape}
    return {**fields, "type": value._type} if value._type else fields
