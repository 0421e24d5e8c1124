"""Scopes from the names of weights.

Groups take them from any spelling in any format. `Node.scope` is a promise, so for it a reader says which
spelling to read, and each spelling keeps the rule by which it places the operators that have no weight.
"""

from collections.abc import Iterable

from opscope.ir import Graph, Node, Scope
from opscope.ir.evidence import NamedWeights
from opscope.structure.weights import between, downstream
from opscope.structure.weights.names import scopes_in_any_spelling, scopes_of_flattened

_FEWEST_BLOCKS = 2


def assign_scopes(evidence: NamedWeights) -> None:
    if evidence.spelling == "paths":
        found = downstream.scopes_of(evidence.function)
    else:
        layers = scopes_of_flattened(node.name for node in evidence.weights)
        is_telling = not evidence.needs_blocks or _tell_blocks(layers.values())
        found = between.scopes_of(evidence.function, evidence.weights, layers) if is_telling else {}
    for node, scope in found.items():
        node.scope, node._unscoped = scope, False


def scopes_for_groups(function: Graph, weights: list[Node]) -> dict[Node, Scope]:
    """For a function with next to no scopes. Empty unless the names tell blocks."""
    layers = scopes_in_any_spelling([node.name for node in weights])
    return between.scopes_of(function, weights, layers) if _tell_blocks(layers.values()) else {}


def _tell_blocks(layers: Iterable[Scope]) -> bool:
    return len({layer[:-1] for layer in layers if len(layer) > 1}) >= _FEWEST_BLOCKS
