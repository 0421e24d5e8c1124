"""Spans and scopes for the nodes that have none, taken from their consumers."""

from dataclasses import replace

from opscope.ir.model import Model, Node, Span
from opscope.ir.scopes import common_scope


def inherit_spans_and_scopes(model: Model) -> None:
    """Fill in place, from the outputs backwards. Linear in the model."""
    steps_to_tag: dict[Node, int] = {}
    inherited: dict[Span, Span] = {}
    for node in reversed(model.nodes()):
        if node.span is not None and not node._unscoped:
            continue
        consumers = [consumer for value in node.outputs for consumer in value.consumers]
        tagged = [consumer for consumer in consumers if consumer.span is not None]
        if node.span is None and tagged:
            nearest = min(tagged, key=lambda consumer: steps_to_tag.get(consumer, 0))
            assert nearest.span is not None
            if nearest.span not in inherited:
                inherited[nearest.span] = replace(nearest.span, inherited=True)
            node.span = inherited[nearest.span]
            steps_to_tag[node] = steps_to_tag.get(nearest, 0) + 1
        if node._unscoped and not node.scope and consumers:
            node.scope = consumers[0].scope
            for consumer in consumers[1:]:
                node.scope = common_scope(node.scope, consumer.scope)
