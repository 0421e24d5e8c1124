"""The form of a child: what it does and how it is wired, whatever its sizes, precision and plumbing."""

import re
from collections.abc import Hashable
from functools import cache

from opscope.ir import Node
from opscope.operators.facts import family
from opscope.operators.primitives import ask, fused_activation, uniform_attr
from opscope.operators.table import CONTRACTIONS
from opscope.operators.titles import is_depthwise
from opscope.operators.vocabulary import ACTIVATIONS
from opscope.structure.groups import Child, Group, nodes_of
from opscope.structure.tree import Tree

CONTRACTING = frozenset(
    {
        "conv",
        "matmul",
        "linear",
        "einsum",
        "lstm",
        "gru",
        "rnn",
        "dot_product",
        "attention",
        "moe",
        "grouped_matmul",
    }
)
# One form whatever follows it, as a strided one often goes without its activation.
_DEPTHWISE = "depthwise"
# They fit a step to its data, and are no steps themselves.
_SHIFTING = frozenset({"pad", "roll", "dropout"})
_SCALING = frozenset({"conv", "pool", "resize"})


@cache
def without_numbers(name: str) -> str:
    return re.sub(r"[._]?\d+([a-z]\b)?", "", name)


class Forms:
    """Ask only about a group whose inside no pass will change any more."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._numbers: dict[Hashable, int] = {}
        self._of_nodes: dict[Node, int] = {}
        self._trunks: dict[Group, tuple[int, ...]] = {}
        self._scalings: dict[Node, int] = {}

    def of(self, child: Child) -> int:
        if isinstance(child, Group):
            if child.form < 0:
                child.form = self._of_group(child)
            return child.form
        if child not in self._of_nodes:
            self._of_nodes[child] = self._number(self._describe(child))
        return self._of_nodes[child]

    def trunk(self, child: Child) -> tuple[int, ...]:
        """The forms of the steps on the way through, without the skips that go round them."""
        if not isinstance(child, Group) or child.label.is_recognised:
            return () if self.word(child) in _SHIFTING else (self.of(child),)
        if child not in self._trunks:
            skips = {*child.bypass, *self._inner_joins(child)}
            steps = (unit for unit in self._tree.level(child).units if unit not in skips)
            self._trunks[child] = tuple(form for step in steps for form in self.trunk(step))
        return self._trunks[child]

    def has_skip(self, group: Group) -> bool:
        """Its last module may hold the addition, and be handed what is to be added."""
        last = self._tree.level(group).units[-1:]
        return bool(group.bypass) or any(isinstance(it, Group) and self._inner_joins(it) for it in last)

    def _inner_joins(self, group: Group) -> list[Node]:
        """Additions of something that the group only receives."""
        level, inputs = self._tree.level(group), self._tree.flow.inputs
        entered = {number for fed in level.entries for number in fed if level.feeders[number]}
        units = (level.units[number] for number in entered)
        return [
            it for it in units if isinstance(it, Node) and self.word(it) == "add" and len(inputs[it]) == 2
        ]

    def word(self, child: Child) -> str:
        """The primitive of a child that is one operator, else its concept."""
        if not isinstance(child, Group):
            return self._tree.words[child]
        if child.size == 1 and not child.label.concept:
            return self._tree.words[next(node for node in child.nodes if node not in self._tree.plumbing)]
        return child.label.concept

    def contractions(self, child: Child) -> list[Node]:
        """Its products and convolutions."""
        words, model = self._tree.words, self._tree.model
        return [
            node
            for node in nodes_of(child)
            if words[node] in CONTRACTING or (not words[node] and family(model, node) in CONTRACTIONS)
        ]

    def shrinks(self, child: Child) -> bool:
        return any(self._scaling(node) < 0 for node in self._scaling_nodes(child))

    def enlarges(self, child: Child) -> bool:
        return any(self._scaling(node) > 0 for node in self._scaling_nodes(child))

    def _scaling_nodes(self, child: Child) -> list[Node]:
        words = self._tree.words
        found = [node for node in nodes_of(child) if words[node] in _SCALING]
        return [] if found and isinstance(child, Group) and self._keeps_shape(child) else found

    def _keeps_shape(self, group: Group) -> bool:
        """Whatever it does inside, as an attention that pools its keys does."""
        taken = next(
            (value.shape for value in group.nodes[0].inputs if value and self._tree.flow.carries(value)), None
        )
        given = [value.shape for value in group.nodes[-1].outputs]
        return taken is not None and None not in taken[1:] and given[:1] == [taken]

    def _scaling(self, node: Node) -> int:
        """Whether the resolution falls (-1), stays (0) or rises (1). A pool over everything is no step."""
        if node not in self._scalings:
            model, word = self._tree.model, self._tree.words[node]
            is_strided = word == "resize" or max(uniform_attr(model, node, "Strides") or [1]) > 1
            rises = word == "resize" or (
                word == "conv" and ask(model, node, lambda it, op: it.is_transposed(op))
            )
            shape = node.outputs[0].shape or ()
            is_global = word == "pool" and sum(size != 1 for size in shape[1:]) == 1 < len(shape) - 2
            self._scalings[node] = 0 if not is_strided or is_global else 1 if rises else -1
        return self._scalings[node]

    def _number(self, description: Hashable) -> int:
        return self._numbers.setdefault(description, len(self._numbers))

    def _describe(self, node: Node) -> Hashable:
        word, model = self._tree.words[node], self._tree.model
        if word == "conv":
            window = ask(model, node, lambda it, op: it.window(op)) or [0]
            return (
                _DEPTHWISE
                if is_depthwise(model, node)
                else (word, max(window) == 1, bool(fused_activation(model, node)))
            )
        return word or (node.kind, node.op, node.callee)

    def _of_group(self, group: Group) -> int:
        label, words = group.label, self._tree.words
        if label.concept == "conv":
            convolutions = tuple(map(self.of, self.contractions(group)))
            if convolutions == (self._number(_DEPTHWISE),):
                return convolutions[0]
            is_activated = any(words[node] in ACTIVATIONS or words[node] == "clip" for node in group.nodes)
            return self._number((convolutions, is_activated))
        if label.is_recognised:
            products = 0 if label.is_atom else len(self.contractions(group))
            return self._number((label.concept, without_numbers(label.title), products))
        if label.concept == "layer":
            return self._number((label.concept, self.trunk(group)))
        level = self._tree.level(group)
        if len(level.units) == 1:
            return self.of(level.units[0])
        depths: list[int] = []
        for feeders in level.feeders:
            depths.append(1 + max((depths[other] for other in feeders), default=0))
        steps = zip(depths, map(self.of, level.units), map(len, level.feeders), strict=True)
        return self._number(tuple(sorted(steps)))
