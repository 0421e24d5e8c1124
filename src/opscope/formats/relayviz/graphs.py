"""A Function entry as a Graph.

Each node is listed by one Function. It may use what is listed before it there or in a Function around it,
and the outputs of the nodes that own those Functions. In a `cyclic` Function the order is free.
"""

from collections.abc import Collection, Sequence
from typing import get_args

from opscope.formats.relayviz.entries import Entries
from opscope.formats.relayviz.fields import Fields
from opscope.formats.relayviz.spec import NODE_KINDS, default_op
from opscope.formats.relayviz.values import read_span, read_value
from opscope.ir import Graph, Kind, Node, Value
from opscope.ir.errors import quoted
from opscope.ir.limits import MAX_NODES, check_nesting

_MOST_SHARED_ATTRIBUTES = 10 * MAX_NODES


class GraphReader:
    def __init__(self, entries: Entries, function_names: Collection[str]) -> None:
        self._entries = entries
        self._function_names = function_names
        self._claimed: set[int] = set()
        self._ids: set[str] = set()
        # The nodes that may be used at this point.
        self._visible: dict[int, Node] = {}
        self._operators: dict[int, tuple[str, str, dict[str, object]]] = {}
        self._shared_attributes = 0

    def read_function(self, index: int, user: Fields, name: str, depth: int = 0) -> Graph:
        check_nesting(depth)
        entries, visible = self._entries, self._visible
        function = entries.expect(index, "Function", user)
        self._claim(index, user)
        graph = Graph(function.text("name", name), function.attrs())
        nodes = {member: self._read_node(member, function) for member in function.integers("nodes")}
        if function.flag("cyclic"):
            visible.update(nodes)
        for member, node in nodes.items():
            entry = entries.fields[member]
            node.inputs = [None if at is None else self._value(at, entry) for at in entries.operands(member)]
            visible[member] = node
            for region_name, region in self._regions(member):
                if region_name in node.regions:
                    raise entry.error(f"two regions are named {quoted(region_name)}")
                node.regions[region_name] = self.read_function(region, entry, region_name, depth + 1)

        params = function.integers("params")
        graph.inputs = [self._value(param, function) for param in params]
        inputs = {value for node in nodes.values() if node.kind == "input" for value in node.outputs}
        variables = {member for member in nodes if entries.kinds[member] == "Var"}
        if len(inputs.intersection(graph.inputs)) != len(params) or not variables.issubset(params):
            raise function.error('"params" must list each Var of its "nodes" once')
        graph.outputs = [self._value(result, function) for result in self._results(function)]
        graph.nodes = self._with_outputs(function, list(nodes.values()), graph.outputs)
        for member in nodes:
            del visible[member]
        return graph

    def check_nothing_is_left(self) -> None:
        entries = self._entries
        for index, entry in enumerate(entries.fields):
            if index not in self._claimed and (entries.is_node(index) or entries.kinds[index] == "Function"):
                raise entry.error("it belongs to no function")

    def _claim(self, index: int, user: Fields) -> None:
        if index in self._claimed:
            raise user.error(f"node {index} already belongs somewhere else")
        self._claimed.add(index)

    def _read_node(self, index: int, function: Fields) -> Node:
        """Less its operands and regions."""
        node_kind = self._entries.kind(index, function)
        if not self._entries.is_node(index):
            raise function.error(f'its "nodes" has {index}, a {node_kind} that is no node of a graph')
        self._claim(index, function)
        entry = self._entries.fields[index]
        kind = _stated_kind(entry) if node_kind == "Node" else NODE_KINDS[node_kind]
        node = self._described(Node(kind, default_op(node_kind)), entry)
        if "outputs" not in entry:
            node.outputs = (read_value(entry, node.name),)
        elif node_kind in ("Var", "Constant", "Tuple", "TupleGetItem"):
            raise entry.error(f'a {node_kind} gives one value, so it has no "outputs"')
        else:
            node.outputs = [read_value(output, "") for output in entry.children("outputs")]
        if "callee" in entry:
            node.callee = entry.text("callee")
        if node_kind == "Call":
            self._read_target(node, entry)
        elif node_kind == "TupleGetItem":
            node.attrs = {"index": entry.integer("index"), **node.attrs}
        elif node_kind in ("Var", "Constant") and ("args" in entry or "regions" in entry):
            raise entry.error(f"a {node_kind} has no operands or regions")
        if node.callee is not None and node.callee not in self._function_names:
            raise entry.error(f"it calls {quoted(node.callee)}, which is not one of the functions")
        return node

    def _described(self, node: Node, entry: Fields) -> Node:
        """With the fields that all nodes have, outputs included."""
        node.id, node.name = entry.text("id"), entry.text("name")
        if node.id in self._ids:
            raise entry.error(f"another node has the id {quoted(node.id)}")
        if node.id:
            self._ids.add(node.id)
        node.op, node.domain = entry.text("op_name", node.op), entry.text("domain")
        node.attrs = entry.attrs()
        node.input_names, node.output_names = entry.texts("input_names"), entry.texts("output_names")
        node.scope = entry.texts("scope")
        check_nesting(len(node.scope), "scopes")
        has_scope = "scope" in entry or node.kind in ("input", "output")
        node._unscoped = entry.flag("scope_inherited") or not has_scope
        if "span" in entry:
            node.span = read_span(entry.child("span"))
        return node

    def _read_target(self, node: Node, entry: Fields) -> None:
        if isinstance(entry.raw.get("op"), str):
            node.op = entry.text("op")
            return
        index = entry.integer("op")
        kind = self._entries.kind(index, entry)
        if kind == "Function":
            node.kind = "call"
        elif kind == "GlobalVar":
            node.kind, node.callee = "call", self._entries.fields[index].text("name", None)
            node.op = entry.text("op_name", node.callee)
        else:
            if index not in self._operators:
                operator = self._entries.expect(index, "Op", entry)
                self._operators[index] = (
                    operator.text("name", None),
                    operator.text("domain"),
                    operator.attrs(),
                )
            node.op, node.domain, shared = self._operators[index]
            if shared:
                self._shared_attributes += len(shared)
                if self._shared_attributes > _MOST_SHARED_ATTRIBUTES:
                    raise entry.error("its Op has too many attributes to give to each of its calls")
                node.attrs = shared | node.attrs

    def _regions(self, index: int) -> list[tuple[str, int]]:
        entries = self._entries
        entry = entries.fields[index]
        regions = [(item.text("name", None), item.integer("function")) for item in entry.children("regions")]
        target = entry.raw.get("op") if entries.kinds[index] == "Call" else None
        is_fused = isinstance(target, int) and entries.kinds[target] == "Function"
        return [("body", entry.integer("op")), *regions] if is_fused else regions

    def _value(self, index: int, user: Fields) -> Value:
        entries = self._entries
        slot = None
        if (
            index not in self._visible
            and entries.kind(index, user) == "TupleGetItem"
            and not entries.is_node(index)
        ):
            user = entries.fields[index]
            index, slot = user.integer("tuple_value"), user.integer("index")
        node = self._visible.get(index)
        if node is None:
            kind = entries.kind(index, user)
            if not entries.is_node(index):
                raise user.error(f"it uses node {index} as a value, but this {kind} is none")
            raise user.error(
                f"it uses node {index} before it is defined, in a cycle, or outside its function"
            )
        if slot is None and len(node.outputs) != 1:
            raise user.error(f"it uses node {index} as one value, but that has {len(node.outputs)} outputs")
        if slot is not None and not 0 <= slot < len(node.outputs):
            raise user.error(f"node {index} has no output {slot}")
        return node.outputs[slot or 0]

    def _results(self, function: Fields) -> Sequence[int]:
        body = function.integer("body")
        if self._entries.kind(body, function) == "Tuple" and not self._entries.is_node(body):
            return self._entries.fields[body].integers("fields")
        return (body,)

    def _with_outputs(self, function: Fields, nodes: list[Node], results: list[Value]) -> list[Node]:
        """The output nodes come last, unless they give their positions."""
        if not function.items("returns") and any(node.kind == "output" for node in nodes):
            return nodes
        unnamed = [Fields({"name": "output"}, function.where)] * len(results)
        described = function.children("returns") if "returns" in function else unnamed
        if len(described) != len(results):
            raise function.error(f'it has {len(results)} results, but {len(described)} in "returns"')
        placed: dict[int, Node] = {}
        total, previous = len(nodes) + len(results), -1
        for offset, (entry, value) in enumerate(zip(described, results, strict=True)):
            position = entry.integer("position") if "position" in entry else len(nodes) + offset
            if not previous < position < total:
                raise entry.error(f"its position must be after {previous} and before {total}")
            placed[position] = self._described(Node("output", inputs=(value,)), entry)
            previous = position
        others = iter(nodes)
        return [placed[position] if position in placed else next(others) for position in range(total)]


def _stated_kind(entry: Fields) -> Kind:
    kinds: tuple[Kind, ...] = get_args(Kind)
    for kind in kinds:
        if kind == entry.text("kind"):
            return kind
    raise entry.error(f'"kind" must be one of {", ".join(kinds)}')
