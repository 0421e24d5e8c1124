"""A networkx DiGraph or MultiDiGraph: one node for each node, and one operand for each edge.

Nothing is added, and cycles are allowed. What `export.networkx` writes is read back.
"""

from collections.abc import Iterable, Mapping
from numbers import Integral
from operator import itemgetter
from typing import Any, get_args

import networkx as nx
import numpy as np

from opscope.formats.content import Content
from opscope.formats.options import Options
from opscope.ir import Dim, Graph, Kind, Model, Node, OpscopeError, Scope, Shape, Span, Value, build_model
from opscope.ir.errors import quoted
from opscope.ir.limits import check_nesting, check_node_count
from opscope.ir.scopes import scope_from_path

# The attributes that describe a node. All others become its `attrs`.
_NODE_FIELDS = ("op", "label", "name", "kind", "domain", "scope", "span", "shape", "dtype", "outputs")
_KINDS = get_args(Kind)
_MAX_OMITTED_OPERANDS = 100


def read(source: Any, options: Options) -> Model:
    if not hasattr(source, "is_directed"):
        kind = "file" if isinstance(source, Content) else type(source).__name__
        raise OpscopeError(f"a {kind} is not a networkx graph: give a DiGraph or MultiDiGraph")
    if not source.is_directed():
        raise OpscopeError(
            "the networkx graph is undirected, so nothing tells inputs from outputs: "
            "build a DiGraph, as in networkx.DiGraph(list(graph.edges))"
        )
    check_node_count(len(source))
    nodes = {key: _read_node(key, data, bool(source.succ[key])) for key, data in source.nodes(data=True)}
    # Of 1 and "1", the string keeps the id.
    strings = {key for key in nodes if isinstance(key, str)}
    for key, node in nodes.items():
        if key not in strings and node.id in strings:
            node.id = f"{node.id} ({type(key).__name__})"
        _connect(node, [(nodes[tail], data) for tail, data in _incoming(source, key)])
    graph = Graph("main")
    graph.nodes = [nodes[key] for key in _execution_order(source)]
    outermost = [node for node in nodes.values() if "owner" not in node.attrs]
    in_main = [node for node in outermost if node.attrs.get("function", "main") == "main"]
    graph.inputs = [value for node in in_main if node.kind == "input" for value in node.outputs]
    returned = (value for node in in_main if node.kind == "output" for value in node.inputs)
    graph.outputs = [value for value in returned if value is not None]
    attrs = _plain({key: item for key, item in source.graph.items() if key not in ("name", "scope_classes")})
    classes = source.graph.get("scope_classes")
    classes = {_scope(path): str(it) for path, it in classes.items()} if isinstance(classes, Mapping) else {}
    name = str(source.name or "graph")
    return build_model(name, "networkx", [graph], attrs=attrs, scope_classes=classes, keep_order=True)


def _read_node(key: Any, data: Mapping[Any, Any], is_used: bool) -> Node:
    attrs = {name: item for name, item in data.items() if name not in _NODE_FIELDS}
    if isinstance(data.get("attrs"), Mapping):
        attrs.update(attrs.pop("attrs"))
    kind = data.get("kind", "op")
    if not (isinstance(kind, str) and kind in _KINDS):
        attrs["kind"], kind = kind, "op"
    op, label, name = (_text(data.get(field)) for field in ("op", "label", "name"))
    described = data.get("outputs")
    if not isinstance(described, list | tuple) or not all(isinstance(it, Mapping) for it in described):
        if described is not None:
            attrs["outputs"] = described
        described = [] if kind == "output" else [{**data, "name": data.get("name", key), "type": ""}]
    outputs = [_read_value(key, fields) for fields in described]
    span = data.get("span")
    return Node(
        kind,  # type: ignore[arg-type]
        op or label or (str(key) if kind == "op" else ""),
        name if "name" in data else label if op and label else str(key),
        outputs=outputs or ([Value(str(key))] if is_used else []),
        attrs=_plain(attrs),
        scope=_scope(data.get("scope")),
        span=span if span is None or isinstance(span, Span) else Span(str(span)),
        domain=_text(data.get("domain")),
        id=str(key),
    )


def _read_value(key: Any, fields: Mapping[Any, Any]) -> Value:
    dtype = fields.get("dtype")
    if isinstance(dtype, type):
        dtype = dtype.__name__
    dtype = _text(dtype).removeprefix("torch.")
    return Value(
        _text(fields.get("name")), dtype, _shape(key, fields.get("shape")), _text(fields.get("type"))
    )


def _shape(key: Any, shape: Any) -> Shape | None:
    if isinstance(shape, str):
        # A word alone, such as `box`, is Graphviz's kind of shape.
        if shape.isalpha():
            return None
        parts = (part.strip() for part in shape.strip("()[] ").split(","))
        return tuple(_dimension(int(it) if it.isdecimal() and len(it) < 20 else it) for it in parts if it)
    if isinstance(shape, np.ndarray):
        shape = shape.tolist()
    if shape is None or isinstance(shape, Integral):
        return None if shape is None else (_dimension(shape),)
    if not isinstance(shape, Iterable):
        raise OpscopeError(f"the shape of node {quoted(str(key))} is not a list of dimensions")
    return tuple(map(_dimension, shape))


def _dimension(dim: Any) -> Dim:
    if isinstance(dim, Integral):
        return int(dim) if int(dim) >= 0 else None
    return None if dim is None or dim == "?" else str(dim)


def _scope(scope: Any) -> Scope:
    if isinstance(scope, list | tuple):
        return tuple(map(str, scope))
    return scope_from_path(_text(scope))


def _incoming(source: Any, key: Any) -> list[tuple[Any, Mapping[Any, Any]]]:
    """networkx keeps predecessors in the order of their first edge, and parallel edges together."""
    if source.is_multigraph():
        return [(tail, data) for tail, edges in source.pred[key].items() for data in edges.values()]
    return list(source.pred[key].items())


def _connect(node: Node, edges: list[tuple[Node, Mapping[Any, Any]]]) -> None:
    """An edge's `operand` is its slot, and its `output` says which of its tail's values it carries."""
    slots: list[Any] = [data.get("operand") for _, data in edges]
    numbered = [(slot, edge) for slot, edge in zip(slots, edges, strict=True) if _is_index(slot)]
    inputs: list[Value | None] = []
    roles: list[str] = []
    unnumbered = [(0, edge) for slot, edge in zip(slots, edges, strict=True) if not _is_index(slot)]
    for slot, (tail, data) in sorted(numbered, key=itemgetter(0)) + unnumbered:
        if slot > len(edges) + _MAX_OMITTED_OPERANDS:
            raise OpscopeError(f"an edge into {quoted(node.id)} is operand {slot}, far beyond its last")
        omitted = slot - len(inputs)
        output = data["output"] if _is_index(data.get("output")) else 0
        if output >= len(tail.outputs):
            raise OpscopeError(f"an edge uses output {output} of {quoted(tail.id)}, which has no such output")
        value = tail.outputs[output]
        if value.shape is None:
            value.shape = _shape(tail.id, data.get("shape"))
        inputs += [*[None] * omitted, value]
        roles += [*[""] * omitted, _text(data.get("role"))]
    node.inputs, node.input_names = inputs, roles


def _is_index(number: Any) -> bool:
    return isinstance(number, Integral) and int(number) >= 0


def _execution_order(source: Any) -> list[Any]:
    """Each node after its operands. In a cycle, the back edge is the one that returns to where it began."""
    # Going forward from the sources, an edge to a node that is still on the path closes a cycle.
    forward: nx.DiGraph[Any] = nx.DiGraph()
    forward.add_nodes_from(source)
    on_path: dict[Any, bool] = {}
    for start in (*(key for key in source if not source.pred[key]), *source):
        if start in on_path:
            continue
        on_path[start] = True
        path = [(start, iter(source.succ[start]))]
        while path:
            tail, heads = path[-1]
            for head in heads:
                if not on_path.get(head):
                    forward.add_edge(tail, head)
                if head not in on_path:
                    on_path[head] = True
                    path.append((head, iter(source.succ[head])))
                    break
            else:
                on_path[path.pop()[0]] = False
    position = {key: index for index, key in enumerate(source)}
    return list(nx.lexicographical_topological_sort(forward, key=position.__getitem__))


def _text(item: Any) -> str:
    return "" if item is None else str(item)


def _plain(item: Any, depth: int = 0) -> Any:
    check_nesting(depth, "attributes")
    if isinstance(item, np.generic | np.ndarray):
        item = item.tolist()
    if item is None or isinstance(item, bool | int | float | str | bytes):
        return item
    if isinstance(item, Mapping):
        return {str(key): _plain(inner, depth + 1) for key, inner in item.items()}
    if isinstance(item, set | frozenset):
        item = sorted(item, key=str)
    return [_plain(inner, depth + 1) for inner in item] if isinstance(item, list | tuple) else str(item)
