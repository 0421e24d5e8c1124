"""What both readers do once their graphs are made."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from opscope.formats.xla.arguments import PARAMETER
from opscope.formats.xla.keys import key
from opscope.formats.xla.paths import with_halves
from opscope.ir import Graph, Model, Node, Value
from opscope.ir.builder import build_model
from opscope.ir.evidence import NamedWeights
from opscope.ir.model import walk
from opscope.ir.scopes import common_scope

# The `op` of an input that carries no data: one layer's slice of stacked weights, or a loop's counter.
WEIGHT_INPUT = "weight"
PRODUCTS = frozenset({"dot_general", "conv_general_dilated"})
LOOPS = frozenset({"scan", "stablehlo.while"})


def finished(name: str, format: str, functions: list[Graph], **fields: Any) -> Model:
    """Each operator is named after its scope, as XLA names it, and each value after its operator."""
    nodes = [node for function in functions for node in walk(function)]
    shown = with_halves(node.scope for node in nodes)
    for node in nodes:
        node.scope = shown[node.scope]
    for node in reversed(nodes):
        if node.op in LOOPS:
            _move_into_its_module(node)
        if node.kind not in ("input", "output", "constant"):
            node.name = "/".join((*node.scope, node.op.removeprefix("stablehlo.")))
    model = build_model(name, format, functions, **fields)
    _note_named_weights(model)
    for node in nodes:
        for place, value in enumerate(node.outputs):
            value.name = value.name or (node.id if len(node.outputs) == 1 else f"{node.id}:{place}")
    return model


def _note_named_weights(model: Model) -> None:
    """A plain function has no modules, so the paths of its weights give the scopes."""
    nodes = model.main.nodes
    products = [node for node in nodes if key(node) in PRODUCTS]
    if products and not any(node.scope for node in products) and not any(node.op in LOOPS for node in nodes):
        weights = [node for node in nodes if node.op == PARAMETER and "." in node.name]
        model._evidence += [NamedWeights(model.main, weights, "flattened")] if weights else []


def _move_into_its_module(loop: Node) -> None:
    """Flax starts a scan outside the module that it repeats."""
    inner = [node for region in loop.regions.values() for node in region.nodes]
    deeper = [node.scope for node in inner if len(node.scope) > len(loop.scope)]
    if products := [node.scope for node in inner if key(node) in PRODUCTS]:
        loop.scope = max(loop.scope, reduce(common_scope, products + deeper), key=len)


class Weights:
    """The values that no input's data reaches, as a reader comes to them."""

    def __init__(self) -> None:
        self._values: set[Value | None] = set()

    def __contains__(self, value: Value | None) -> bool:
        return value in self._values

    def add(self, values: Iterable[Value]) -> None:
        self._values.update(values)

    def follow(self, node: Node) -> None:
        if not node.regions and self._values.issuperset(node.inputs):
            self.add(node.outputs)
