"""Places the operators of a function between the layers that its weights name.

An operator that applies a weight is an anchor, in that weight's scope. The others lie between layers:

- A tail keeps the size of what an anchor gave, as an activation or a residual add does. It goes in the
  block that the anchor is in, or for a residual add, the block that its skip edge goes round.
  A concatenation goes in the block that its branches share.
- Any other goes in the block that it leads into.

Neither goes higher than what the anchors before and after it have in common.
"""

import math
from functools import reduce

from opscope.ir import Graph, Node, Scope, Shape
from opscope.ir.order import dependencies
from opscope.ir.scopes import common_scope


def scopes_of(graph: Graph, weights: list[Node], by_name: dict[str, Scope]) -> dict[Node, Scope]:
    """`by_name` has the weights' own scopes. Linear."""
    producers = {node: [value.producer for value in dependencies(node)] for node in graph.nodes}
    scopes, flow = _weights_and_anchors(weights, by_name, producers)
    anchors = {node: scopes[node] for node in flow if node in scopes}
    if anchors:
        scopes.update(_Flow(flow, anchors).scopes())
    return scopes


def _weights_and_anchors(
    weights: list[Node], by_name: dict[str, Scope], producers: dict[Node, list[Node]]
) -> tuple[dict[Node, Scope], dict[Node, list[Node]]]:
    """The scopes that weights give, and the nodes that carry the input's data, with their sources."""
    scopes = {node: by_name[node.name] for node in weights if node.name in by_name}
    is_weight = set(weights)
    flow: dict[Node, list[Node]] = {}
    for node, sources in producers.items():
        of_weights = [scopes[source] for source in sources if source in scopes and source not in flow]
        if of_weights and node.kind != "output":
            scopes[node] = reduce(common_scope, of_weights)
        carriers = [source for source in dict.fromkeys(sources) if source in flow and source is not node]
        if carriers or (node.kind == "input" and node not in is_weight):
            flow[node] = carriers
            if node.kind == "item" and carriers[0] in scopes:
                scopes[node] = scopes[carriers[0]]
    return scopes, flow


class _Flow:
    """The nodes that carry the input's data, each with the last anchor before it and the first after."""

    def __init__(self, producers: dict[Node, list[Node]], anchors: dict[Node, Scope]) -> None:
        self.producers, self.anchors = producers, anchors
        self.position = {node: position for position, node in enumerate(producers)}
        self.consumers: dict[Node, list[Node]] = {node: [] for node in producers}
        self.before: dict[Node, Node] = {}
        self.after: dict[Node, Node] = {}
        for node, sources in producers.items():
            for source in sources:
                self.consumers[source].append(node)
            if found := self._anchors_among(sources, self.before):
                self.before[node] = max(found, key=self.position.__getitem__)
        for node in reversed(producers):
            if found := self._anchors_among(self.consumers[node], self.after):
                self.after[node] = min(found, key=self.position.__getitem__)

    def _anchors_among(self, nodes: list[Node], nearest: dict[Node, Node]) -> list[Node]:
        return [
            node if node in self.anchors else nearest[node]
            for node in nodes
            if node in self.anchors or node in nearest
        ]

    def scopes(self) -> dict[Node, Scope]:
        """Of the nodes between the anchors."""
        between = [n for n in self.producers if n not in self.anchors and n.kind not in ("input", "output")]
        # The block that each node is in: for an anchor, the one around its layer.
        blocks = {node: scope[:-1] for node, scope in self.anchors.items()}
        for node in between:
            if (block := self._block_of_tail(node, blocks)) is not None:
                blocks[node] = max(block, self._floor(node), key=len)
        for node in reversed(between):
            if node not in blocks:
                ahead = [blocks[consumer] for consumer in self.consumers[node] if consumer in blocks]
                block = reduce(common_scope, ahead) if ahead and not self._starts_a_stage(node) else ()
                blocks[node] = max(block, self._floor(node), key=len)
        return {node: blocks[node] for node in between}

    def _floor(self, node: Node) -> Scope:
        if node not in self.before or node not in self.after:
            return ()
        return common_scope(self.anchors[self.before[node]], self.anchors[self.after[node]])

    def _block_of_tail(self, node: Node, blocks: dict[Node, Scope]) -> Scope | None:
        last = max(self.producers[node], key=self.position.__getitem__)
        if last not in blocks or not (_keeps_size(node, last) or self._joins_branches(node)):
            return None
        # A fork ends a block, unless it closes at once, as in x * sigmoid(x).
        if len(self.consumers[last]) > 1 and not self._fork_closes(last):
            return None
        block = blocks[last]
        for other in self.producers[node]:
            if other is not last:
                start = self.after.get(other)
                if start is None or self.position[start] > self.position[node]:
                    start = other if other in self.anchors else self.before.get(other)
                block = common_scope(block, () if start is None else self.anchors[start])
        return block

    def _joins_branches(self, node: Node) -> bool:
        """A concatenation, or the tuple that it takes."""
        joins = self.consumers[node] if node.kind == "tuple" else [node]
        return len(joins) == 1 and "concat" in (joins[0].callee or joins[0].op).lower()

    def _fork_closes(self, node: Node) -> bool:
        consumers = self.consumers[node]
        return len(consumers) == 2 and self.consumers[consumers[0]] == consumers[1:]

    def _starts_a_stage(self, node: Node) -> bool:
        """Such as the pooling before a residual block, which would make the first block unlike the next."""
        return len(self.consumers[node]) > 1 and not any(
            source.kind != "input" and len(self.consumers[source]) > 1 for source in self.producers[node]
        )


def _keeps_size(node: Node, source: Node) -> bool:
    is_reshape = "reshape" in (node.callee or node.op).lower()
    return is_reshape or [_size(it.shape) for it in node.outputs[:1]] == [
        _size(it.shape) for it in source.outputs[:1]
    ]


def _size(shape: Shape | None) -> tuple[int, list[str]]:
    """The product of the known dimensions, and the others."""
    known = [dim for dim in shape or () if isinstance(dim, int)]
    return math.prod(known), sorted(str(dim) for dim in shape or () if not isinstance(dim, int))
