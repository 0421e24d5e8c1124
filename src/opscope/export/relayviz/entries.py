"""Graphs as a document's flat list. Entries are placed first and filled in after, as cycles point ahead."""

from collections.abc import Iterable, Sequence
from typing import Any

from opscope.export.relayviz.values import type_fields, value_fields
from opscope.formats.relayviz.codec import encode
from opscope.formats.relayviz.fields import is_integer
from opscope.formats.relayviz.spec import NODE_KINDS, default_op
from opscope.ir import Graph, Node, Span, Value
from opscope.ir.order import dependencies, post_order

Entry = dict[str, Any]

_NODE_KIND_OF = {kind: node_kind for node_kind, kind in NODE_KINDS.items() if node_kind != "Node"}


def write_entries(graphs: Iterable[Graph]) -> tuple[list[Entry], dict[Graph, int]]:
    """The entries in post-order, and the index of each graph's Function."""
    writer = _Writer()
    for graph in graphs:
        writer.place(graph)
    for node, index in writer.nodes.items():
        writer.fill(writer.entries[index], node)
    return writer.entries, writer.functions


class _Writer:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.functions: dict[Graph, int] = {}
        self.nodes: dict[Node, int] = {}
        self._values: dict[Value, int] = {}
        self._shared: dict[tuple[str, str, str], int] = {}
        # The results of a region, which may be its owner's, are known only once all is placed.
        self._unfinished: list[tuple[Entry, Graph]] = []

    def place(self, graph: Graph, depth: int = 0) -> int:
        returns = _returns(graph)
        in_function, params = set(returns), set(graph.inputs)
        roots = [*(value.producer for value in graph.inputs), *returns, *graph.nodes]
        for node in post_order(graph, roots):
            if node not in in_function:
                self._place_node(node, _node_kind(node, params), depth)

        function: Entry = {"node_kind": "Function", "name": graph.name, "body": None}
        holder = function
        if len(graph.outputs) != 1:
            holder = {
                "node_kind": "Tuple",
                "implicit": True,
                "fields": None,
                "type": _tuple_type(graph.outputs),
            }
            function["body"] = self._append(holder)
        function |= _function_fields(graph, returns)
        function["params"] = [self._values[value] for value in graph.inputs]
        function["nodes"] = [self.nodes[node] for node in graph.nodes if node not in in_function]
        self._unfinished.append((holder, graph))
        while depth == 0 and self._unfinished:
            holder, finished = self._unfinished.pop()
            results = [self._values[value] for value in finished.outputs]
            holder.update({"body": results[0]} if len(results) == 1 else {"fields": results})
        self.functions[graph] = self._append(function)
        return self.functions[graph]

    def _place_node(self, node: Node, node_kind: str, depth: int) -> None:
        entry: Entry = {"node_kind": node_kind}
        regions = {name: self.place(region, depth + 1) for name, region in node.regions.items()}
        op, domain, callee = "", "", None
        if node.kind == "op":
            op, domain = node.op, node.domain
            entry["op"] = self._share("Op", op, domain)
        elif node.kind == "call" and node.callee is not None:
            op = callee = node.callee
            entry = {"node_kind": "Call", "op": self._share("GlobalVar", callee)}
        elif node.kind == "call" and list(regions) == ["body"]:
            entry = {"node_kind": "Call", "op": regions.pop("body")}
        elif node_kind == "Node":
            entry["kind"] = node.kind
        else:
            op = default_op(node_kind)
        # Only what the entry's kind and target do not already say.
        for key, actual, implied in (
            ("op_name", node.op, op),
            ("domain", node.domain, domain),
            ("callee", node.callee, callee),
        ):
            if actual != implied:
                entry[key] = actual
        if regions:
            entry["regions"] = [{"name": name, "function": index} for name, index in regions.items()]

        self.nodes[node] = index = self._append(entry)
        if len(node.outputs) == 1:
            self._values[node.outputs[0]] = index
            return
        for slot, value in enumerate(node.outputs):
            if value.consumers or node.kind == "input":
                item = {"node_kind": "TupleGetItem", "implicit": True, "tuple_value": index, "index": slot}
                self._values[value] = self._append(item | type_fields(value))

    def fill(self, entry: Entry, node: Node) -> None:
        operands = [None if value is None else self._values[value] for value in node.inputs]
        node_kind, attrs = entry["node_kind"], node.attrs
        if node_kind == "TupleGetItem":
            attrs = dict(attrs)
            entry["tuple_value"], entry["index"] = operands[0], attrs.pop("index")
        elif node_kind not in ("Var", "Constant"):
            entry["fields" if node_kind == "Tuple" else "args"] = operands
        entry |= _node_fields(node, attrs)
        if len(node.outputs) == 1:
            entry |= value_fields(node.outputs[0], node.name)
        else:
            entry["type"] = _tuple_type(node.outputs) if node.outputs else ""
            entry["outputs"] = [value_fields(value) for value in node.outputs]

    def _share(self, node_kind: str, name: str, domain: str = "") -> int:
        key = node_kind, name, domain
        if key not in self._shared:
            entry: Entry = {"node_kind": node_kind, "name": name, "attrs": {}, "type": ""}
            self._shared[key] = self._append(entry | {"domain": domain} if domain else entry)
        return self._shared[key]

    def _append(self, entry: Entry) -> int:
        self.entries.append(entry)
        return len(self.entries) - 1


def _node_kind(node: Node, params: set[Value]) -> str:
    """In a drawn graph any node may be of any kind, whatever its edges."""
    if node.kind in ("input", "constant", "tuple", "item") and len(node.outputs) != 1:
        return "Node"
    if node.kind in ("input", "constant") and (node.inputs or node.regions):
        return "Node"
    if node.kind == "input" and node.outputs[0] not in params:
        return "Node"
    if node.kind == "item":
        has_tuple = len(node.inputs) == 1 and node.inputs[0] is not None
        return "TupleGetItem" if has_tuple and is_integer(node.attrs.get("index")) else "Node"
    return _NODE_KIND_OF.get(node.kind, "Node")


def _returns(graph: Graph) -> list[Node]:
    """The output nodes, if each just returns its own result. Otherwise they are entries like other nodes."""
    nodes = [node for node in graph.nodes if node.kind == "output"]
    are_plain = not any(node.outputs or node.regions or node.callee for node in nodes)
    returned = [list(node.inputs) for node in nodes]
    return nodes if are_plain and returned == [[value] for value in graph.outputs] else []


def _function_fields(graph: Graph, returns: list[Node]) -> Entry:
    result = graph.outputs[0] if len(graph.outputs) == 1 else Value(type=_tuple_type(graph.outputs))
    fields: Entry = {
        "ret_type": type_fields(result),
        "type": f"fn {_tuple_type(graph.inputs)} -> {result.type or '?'}",
        "returns": [_node_fields(node, node.attrs) for node in returns],
    }
    if graph.attrs:
        fields["attrs"] = encode(graph.attrs)
    if returns and graph.nodes[-len(returns) :] != returns:
        positions = (position for position, node in enumerate(graph.nodes) if node.kind == "output")
        for described, position in zip(fields["returns"], positions, strict=True):
            described["position"] = position
    for described, node in zip(fields["returns"], returns, strict=True):
        described.update({key: text for key, text in (("op_name", node.op), ("domain", node.domain)) if text})
    if _has_back_edge(graph):
        fields["cyclic"] = True
    return fields


def _node_fields(node: Node, attrs: dict[str, Any]) -> Entry:
    fields: Entry = {"id": node.id}
    if node.name or node.kind == "input":
        fields["name"] = node.name
    if attrs or node.kind == "op":
        fields["attrs"] = encode({str(key): value for key, value in attrs.items()})
    if any(node.input_names):
        fields["input_names"] = list(node.input_names)
    if any(node.output_names):
        fields["output_names"] = list(node.output_names)
    is_unscoped_by_default = node.kind not in ("input", "output")
    if node.scope or node._unscoped != is_unscoped_by_default:
        fields["scope"] = list(node.scope)
        if node._unscoped:
            fields["scope_inherited"] = True
    if node.span is not None:
        fields["span"] = _span_fields(node.span)
    return fields


def _span_fields(span: Span) -> Entry:
    fields: Entry = {"name": span.name}
    if span.line is not None:
        fields["line"] = span.line
    if span.column is not None:
        fields["column"] = span.column
    if span.text:
        fields["text"] = span.text
    if span.inherited:
        fields["inherited"] = True
    return fields


def _tuple_type(values: Sequence[Value]) -> str:
    return f"({', '.join(value.type or '?' for value in values)})"


def _has_back_edge(graph: Graph) -> bool:
    ahead = set(graph.nodes)
    for node in graph.nodes:
        if any(value.producer in ahead for value in dependencies(node)):
            return True
        ahead.remove(node)
    return False
