"""Puts the concepts among the named groups. Names win, unless they are only guessed layers."""

from collections import Counter, defaultdict
from dataclasses import replace

from opscope.ir import Node
from opscope.operators.titles import added
from opscope.operators.vocabulary import NORMS
from opscope.structure.concepts import Concept
from opscope.structure.forms import Forms
from opscope.structure.groups import Child, Group, Label, common_group, nodes_of
from opscope.structure.tree import Block, Tree

_MOST_GUESSED_STEPS = 8
_MOST_PREPARING = 4


def place_concepts(tree: Tree, forms: Forms, concepts: list[Concept]) -> None:
    """`concepts` are disjoint or nested, with the inner ones first."""
    ranks: dict[Node, int] = {}
    by_rank: defaultdict[int, list[Concept]] = defaultdict(list)
    for concept in concepts:
        rank = max(ranks.get(node, 0) for node in concept.nodes)
        by_rank[rank].append(concept)
        ranks.update(dict.fromkeys(concept.nodes, rank + 1))
    for rank in sorted(by_rank):
        placer = _Placer(tree, forms)
        for concept in by_rank[rank]:
            placer.place(concept)
        for group, blocks in placer.blocks.items():
            tree.wrap(group, blocks)


class _Placer:
    """Of concepts that share no node."""

    def __init__(self, tree: Tree, forms: Forms) -> None:
        self.blocks: defaultdict[Group, list[Block]] = defaultdict(list)
        self._tree, self._forms = tree, forms
        self._taken: set[Child] = set()

    def place(self, concept: Concept) -> None:
        tree = self._tree
        real = [node for node in concept.nodes if node not in tree.plumbing]
        if not real:
            return
        label = Label(
            concept.kind, concept.title, concept.detail, concept.family, concept.tags, concept.is_atom, True
        )
        around = self._around(real)
        if self._may_label(around) and (
            around.size == len(real) or self._nearly_fills(concept, real, around)
        ):
            self._label(around, label)
            return
        counts = Counter(self._child_holding(around, node) for node in real)
        crossed = [child for child, count in counts.items() if count < tree.size_of(child)]
        if concept.is_atom and crossed and all(map(self._is_guessed_layer, crossed)):
            tree.take_apart(around, crossed)
            self.place(concept)
            return
        strays = [node for child in crossed for node in nodes_of(child)]
        if strays:
            inside = set(concept.nodes)
            strays = [node for node in strays if node not in inside and node not in tree.plumbing]
            self._place_across(concept, label, around, list(counts), strays)
        else:
            self._add(around, list(counts), label)

    def _place_across(
        self, concept: Concept, label: Label, around: Group, parts: list[Child], strays: list[Node]
    ) -> None:
        """A module may hold a layer's last product together with the addition and the norm that follow."""
        if not concept.is_atom and not any(map(self._forms.contractions, strays)):
            words = dict.fromkeys(self._word(node) for node in strays)
            wider = replace(label, detail=f"{label.detail} {added(words)}".strip())
            if sum(map(self._tree.size_of, parts)) == around.size and self._may_label(around):
                self._label(around, wider)
            else:
                self._add(around, parts, wider)
        if not concept.is_atom and concept.core:
            # The smallest module round its core, and round more than what is known there already.
            core = self._around(list(concept.core))
            while core is not around and core.parent and (core.kind != "scope" or core.label.concept):
                core = core.parent
            if core is not around and not any(core is part and part.size < around.size / 4 for part in parts):
                is_own = set(self._forms.contractions(core)) <= set(concept.nodes)
                if is_own and len(self._forms.contractions(core)) > 1:
                    self._label(core, label)

    def _nearly_fills(self, concept: Concept, real: list[Node], module: Group) -> bool:
        """Whether all else in the module only casts, or prepares an operand such as a bias for the scores."""
        tree = self._tree
        if module.kind != "scope" or module.size - len(real) > _MOST_PREPARING:
            return False
        inside = set(concept.nodes)
        others = [node for node in module.nodes if node not in inside and node not in tree.plumbing]
        if concept.is_atom:
            return all(tree.words[node] == "cast" for node in others)
        follows = any(tree.flow.position[node] > tree.flow.position[real[-1]] for node in others)
        return not follows and not any(
            self._forms.contractions(node) or self._word(node) in NORMS for node in others
        )

    def _is_guessed_layer(self, child: Child) -> bool:
        """A name on a few operators, with no class: a converter's, or one that a weight has lent."""
        if not isinstance(child, Group) or child.kind != "scope" or child.class_name or child in self._taken:
            return False
        is_flat = all(isinstance(inner, Node) or inner.label.is_atom for inner in child.children)
        is_free = child not in self.blocks and not child.label.concept and not self._tree.is_kept(child)
        return is_flat and is_free and 1 < len(child.children) <= _MOST_GUESSED_STEPS

    def _word(self, node: Node) -> str:
        home = self._tree.home[node]
        return home.label.concept if home.label.is_atom else self._tree.words[node]

    def _around(self, nodes: list[Node]) -> Group:
        home = self._tree.home
        around = home[nodes[0]]
        for node in nodes:
            if home[node] is not around:
                around = common_group(around, home[node])
        return around

    def _child_holding(self, group: Group, node: Node) -> Child:
        child: Child = node
        parent = self._tree.home[node]
        while parent is not group and parent.parent is not None:
            child, parent = parent, parent.parent
        return child

    def _may_label(self, group: Group) -> bool:
        return group.kind in ("scope", "block", "fused")

    def _label(self, group: Group, label: Label) -> None:
        known = (group.label.concept, *group.label.tags) if group.label.concept else ()
        group.label = replace(label, tags=(*label.tags, *known)) if known else label

    def _add(self, group: Group, members: list[Child], label: Label) -> None:
        if self._taken.isdisjoint(members):
            self._taken.update(members)
            self.blocks[group].append(Block(members, label))
