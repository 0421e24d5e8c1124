"""Which nodes carry the input's data, and the edges between them. Every other pass works on these."""

from collections.abc import Collection, Iterator
from enum import IntEnum

from opscope.ir import Graph, Model, Node, Value
from opscope.operators.facts import known_family
from opscope.operators.parameters import is_parameter
from opscope.operators.primitives import primitive
from opscope.operators.table import CONTRACTIONS
from opscope.operators.tables import table_of

_LEARNED = CONTRACTIONS | {"embedding"}
_ALWAYS_DATA = frozenset({"input", "output", "function", "ref"})


class Role(IntEnum):
    """js/src/graph/wire.ts has the same numbers."""

    DATA = 0
    # A weight or literal: a line inside its consumer.
    CONSTANT = 1
    # Shape arithmetic, a check, or an operator on weights alone: a chip on its consumer.
    FOLDED = 2
    # A fused function or a loop over layers, and its ports, which lines pass straight through.
    BOUNDARY = 3


def in_order(graph: Graph) -> Iterator[Node]:
    """The nodes of a function in execution order: what a node's regions hold comes before it."""
    for node in graph.nodes:
        if node.regions:
            for region in node.regions.values():
                yield from in_order(region)
        yield node


class Flow:
    """The data flow of one function, with its regions. `pinned` nodes count as data whatever they are.

    `inputs` and `users` hold each neighbour once, look through fused functions, and only run forwards:
    the back edges of a drawn graph are left out. A branch or loop also depends on its regions' outputs.
    """

    def __init__(self, model: Model, function: Graph, pinned: Collection[Node] = ()) -> None:
        self.model = model
        self.function = function
        self.pinned = pinned
        self.every_node = list(in_order(function))
        self.roles: dict[Node, Role] = {}
        self._aliases: dict[Value, Value] = {}
        self._table = table_of(model)
        self._first_turns: set[Node] = set()
        self._bridge_fused_functions()
        self._assign_roles()
        self.nodes = [node for node in self.every_node if self.roles[node] is Role.DATA]
        self.position = dict(zip(self.nodes, range(len(self.nodes)), strict=True))
        self.inputs: dict[Node, list[Node]] = {}
        self.users: dict[Node, list[Node]] = {}
        self._link()

    def source(self, value: Value) -> Value:
        """The value that `value` stands for, outside or inside a fused function."""
        return self._aliases.get(value, value)

    def carries(self, value: Value | None) -> bool:
        return value is not None and self._aliases.get(value, value).producer in self.position

    def consumers(self, node: Node) -> list[Node]:
        """All that use the results of `node`, data or not, looking through fused functions."""
        found = [user for value in node.outputs for user in value.consumers]
        if not self._aliases:
            return found
        values = {self.source(value) for value in node.outputs}
        for user in found:
            if self.roles.get(user) is Role.BOUNDARY:
                ports = [value for region in user.regions.values() for value in region.inputs]
                beyond = ports if user.regions else self._results.get(user, [])
                found += (it for value in beyond if self.source(value) in values for it in value.consumers)
        return [user for user in found if self.roles.get(user) is not Role.BOUNDARY]

    def _bridge_fused_functions(self) -> None:
        self._results: dict[Node, list[Value]] = {}
        aliases = self._aliases
        for call in self.every_node:
            if call.regions and (body := self._bridged_body(call)):
                held = [node for region in call.regions.values() for node in region.nodes]
                ports = [node for node in held if node.kind in ("input", "output")]
                self.roles.update(dict.fromkeys([call, *ports], Role.BOUNDARY))
                for region in call.regions.values():
                    aliases.update(zip(region.inputs[::-1], filter(None, call.inputs[::-1]), strict=False))
                aliases.update(zip(call.outputs[::-1], body.outputs[::-1], strict=False))
                exits = [port for port in reversed(body.nodes) if port.kind == "output"]
                self._results.update({port: [] for port in ports if port.kind == "output"})
                self._results.update(zip(exits, ([value] for value in call.outputs[::-1]), strict=False))
        for node in self.every_node if aliases else ():
            for value in node.outputs:
                # A chain of aliases is no longer than the nesting, once the earlier ones are resolved.
                while aliases.get(value) in aliases:
                    aliases[value] = aliases[aliases[value]]

    def _bridged_body(self, owner: Node) -> Graph | None:
        is_over_layers = owner.kind == "control" and self._table.is_over_layers(owner)
        return owner.regions["body"] if is_over_layers else _bridgeable_body(owner)

    def _assign_roles(self) -> None:
        roles, table, pinned = self.roles, self._table, self.pinned
        is_weight_input = table.is_weight_input
        has_data = any(not is_weight_input(value.producer) for value in self.function.inputs)
        # A fused call is seen by its result.
        results = {self.source(value).producer for call in pinned if call.regions for value in call.outputs}
        self.pinned = {*pinned, *results}
        data: set[Node] = set()
        for node in self.every_node:
            kind = node.kind
            if node in roles:
                continue
            if kind == "constant" or (kind == "input" and is_weight_input(node)):
                is_data = node in pinned
                roles[node] = Role.DATA if is_data else Role.CONSTANT
            else:
                is_data = not has_data or self._carries_data(node, data) or node in pinned or node in results
                roles[node] = Role.DATA if is_data else Role.FOLDED
            if is_data:
                data.add(node)
        for node in data:
            if node in self._first_turns:
                # Papers draw a loop's first state.
                states = (value.producer for value in node.inputs[:1] if value)
                roles.update((state, Role.DATA) for state in states if primitive(self.model, state) == "fill")
            elif node.kind == "output":
                roles.update((self.source(value).producer, Role.DATA) for value in node.inputs if value)
        # A function of constants alone would otherwise be a blank page.
        if not data:
            roles.update((node, Role.DATA) for node in self.every_node if roles[node] is not Role.BOUNDARY)

    def _carries_data(self, node: Node, data: set[Node]) -> bool:
        table = self._table
        if node.kind in _ALWAYS_DATA or node.regions or table.is_drawn:
            return True
        key = table.key(node) if node.kind == "op" else None
        if key in table.shape_only:
            return False
        lenders = table.shape_only_operands.get(key, ()) if key else ()
        aliases = self._aliases
        for slot, value in enumerate(node.inputs):
            if value is not None and aliases.get(value, value).producer in data and slot not in lenders:
                return not (key and table.reads_types(node))
        return key is not None and (key in table.sources or self._is_learned_source(node, key))

    def _is_learned_source(self, node: Node, key: str) -> bool:
        """A position embedding, or the first turn of an unrolled loop, whose state is still constant."""
        if key not in self._table.lookups and self._table.families.get(key) not in _LEARNED:
            return False
        weights = [value for value in node.inputs if value and value.producer.kind == "constant"]
        if known_family(self.model, node) == "embedding":
            return any(
                is_parameter(self.model, value.producer) for value in weights[:1] or _dequantized(node)
            )
        if key not in self._table.lookups and any(
            len(value.shape or ()) > 1 and sum(user.op == node.op for user in value.consumers[:3]) == 3
            for value in weights
        ):
            self._first_turns.add(node)
        return node in self._first_turns

    def _link(self) -> None:
        inputs, users, aliases = self.inputs, self.users, self._aliases
        for node in self.nodes:
            sources: list[Node] = []
            for value in node.inputs:
                if value is not None:
                    source = aliases.get(value, value).producer
                    if source in users and not (users[source] and users[source][-1] is node):
                        sources.append(source)
                        users[source].append(node)
            if node.regions:
                for region in node.regions.values():
                    for port in region.nodes:
                        if port.kind == "output" and port in users:
                            sources.append(port)
                            users[port].append(node)
            inputs[node], users[node] = sources, []


def _dequantized(lookup: Node) -> list[Value]:
    table = next(iter(lookup.inputs), None)
    return [value for value in table.producer.inputs[:1] if value] if table else []


def _bridgeable_body(call: Node) -> Graph | None:
    if call.kind != "call" or len(call.regions) != 1:
        return None
    (body,) = call.regions.values()
    fits = len(body.inputs) == len(call.inputs) and len(body.outputs) == len(call.outputs)
    is_empty = len(body.nodes) == len(body.inputs) + len(body.outputs)
    takes_itself = any(value is None or value.producer is call for value in call.inputs)
    # A recursive closure uses its owner's result, and an alias of that would lead round in a circle.
    gives_itself = any(value.producer is call for value in body.outputs)
    return body if fits and not (is_empty or takes_itself or gives_itself) else None
