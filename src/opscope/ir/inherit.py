"""Spans and scopes for the nodes that have none, taken from their consumers.

- A span comes from the nearest consumer that has its own; of equally near ones, the first.
- A scope is what the consumers' scopes have in common. An output says nothing about where a node belongs,
  nor does a node that found no scope itself.
- A fused call takes both from what it holds. A node in a region that finds none takes its owner's.
- What was inherited before is worked out again, and kept if nothing is found.
"""

from collections import deque
from functools import reduce

from opscope.ir.model import Graph, Model, Node, Scope, Span, walk
from opscope.ir.scopes import common_scope

_NO_TAG = 1 << 60


def inherit_spans_and_scopes(model: Model) -> None:
    """Fill in place, from the outputs backwards. Linear in the model."""
    spans, scopes = _Spans(), _Scopes()
    for graph in model.functions.values():
        spans.fill(graph, None)
        scopes.fill(graph, None)
    spans.fill_round_cycles()


def _consumers(node: Node) -> list[Node]:
    outputs = node.outputs
    if len(outputs) == 1:
        return outputs[0].consumers
    return [consumer for value in outputs for consumer in value.consumers]


def _fused_body(node: Node) -> Graph | None:
    return node.regions.get("body") if node.kind == "call" else None


class _Spans:
    def __init__(self) -> None:
        # For each node seen that has no span of its own, the number of edges to one that has.
        self._steps: dict[Node, int] = {}
        self._marked: dict[int, Span] = {}
        self._before_back_edge: list[Node] = []

    def fill(self, graph: Graph, owner: Node | None) -> None:
        steps = self._steps
        for node in reversed(graph.nodes):
            span = node.span
            if span is None or span.inherited:
                nearest, distance = None, _NO_TAG
                for consumer in (self._results(node) if node.regions else None) or _consumers(node):
                    span = consumer.span
                    if span is not None and not span.inherited:
                        nearest, distance = consumer, 0
                        break
                    if consumer not in steps:
                        self._before_back_edge.append(consumer)
                    elif steps[consumer] < distance:
                        nearest, distance = consumer, steps[consumer]
                if nearest is None and owner is not None and owner.span is not None:
                    nearest, distance = owner, min(steps.get(owner, 0), _NO_TAG - 1)
                if nearest is None:
                    steps[node] = _NO_TAG
                else:
                    self._inherit(node, nearest, distance + 1)
            if node.regions:
                for region in node.regions.values():
                    self.fill(region, node)

    def fill_round_cycles(self) -> None:
        """A consumer across a back edge had no span yet when its operands were seen."""
        steps = self._steps
        pending = deque(node for node in dict.fromkeys(self._before_back_edge) if steps[node] < _NO_TAG)
        while pending:
            consumer = pending.popleft()
            for value in consumer.inputs:
                if value is not None and steps.get(value.producer) == _NO_TAG:
                    self._inherit(value.producer, consumer, min(steps[consumer] + 1, _NO_TAG - 1))
                    pending.append(value.producer)

    @staticmethod
    def _results(node: Node) -> list[Node]:
        """The last tagged node inside a fused call, if there is one."""
        body = _fused_body(node)
        inner = (
            [] if body is None else [held for held in walk(body) if held.kind not in ("input", "constant")]
        )
        return [held for held in inner if held.span is not None and not held.span.inherited][-1:]

    def _inherit(self, node: Node, source: Node, distance: int) -> None:
        span = source.span
        assert span is not None
        if not span.inherited:
            # Its owner keeps an own span alive, so its id stays its own. Hashing a Span is much slower.
            key = id(span)
            if key not in self._marked:
                self._marked[key] = Span(span.name, span.line, span.column, span.text, True)
            span = self._marked[key]
        node.span = span
        self._steps[node] = distance


class _Scopes:
    def __init__(self) -> None:
        # The nodes with no scope of their own that have found one.
        self._placed: set[Node] = set()

    def fill(self, graph: Graph, owner: Node | None) -> None:
        placed = self._placed
        for node in reversed(graph.nodes):
            if node._unscoped and node.kind != "output":
                scope = _scope_of_body(node) if node.regions else None
                if scope is None:
                    scope = self._scope_of_consumers(node)
                if scope is None and owner is not None and self._tells(owner):
                    scope = owner.scope
                if scope is not None:
                    node.scope = scope
                    placed.add(node)
            if node.regions:
                for region in node.regions.values():
                    self.fill(region, node)

    def _tells(self, node: Node) -> bool:
        return node in self._placed if node._unscoped else node.kind != "output"

    def _scope_of_consumers(self, node: Node) -> Scope | None:
        consumers = _consumers(node)
        if len(consumers) == 1:
            return consumers[0].scope if self._tells(consumers[0]) else None
        is_beside_a_layer = any(not other._unscoped and other.kind != "output" for other in consumers)
        votes: list[Scope] = []
        leaves_the_layers = False
        for consumer in consumers:
            # A residual add is placed by the next block, and that by the next, so along the skip edges
            # the common scope would soon be the top level. The branch that it adds tells where it is.
            branch = _scope_of_operands(consumer) if consumer._unscoped and is_beside_a_layer else None
            if branch is not None:
                votes.append(branch)
            elif self._tells(consumer):
                votes.append(consumer.scope)
            else:
                leaves_the_layers = True
        # What the model returns is not part of a head that also reads it, unless it came from there.
        if votes and leaves_the_layers and (origin := _scope_of_operands(node)) is not None:
            votes.append(origin)
        return reduce(common_scope, votes) if votes else None


def _own_scope(node: Node) -> Scope | None:
    return None if node._unscoped or node.kind in ("input", "output", "constant") else node.scope


def _scope_of_operands(node: Node) -> Scope | None:
    """That of the first operand from a layer. Only a few are tried: a node may be asked once per operand."""
    for value in node.inputs[:4]:
        if value is not None and (scope := _own_scope(value.producer)) is not None:
            return scope
    return None


def _scope_of_body(node: Node) -> Scope | None:
    body = _fused_body(node)
    scopes = [] if body is None else [scope for held in walk(body) if (scope := _own_scope(held)) is not None]
    return reduce(common_scope, scopes) if scopes else None
