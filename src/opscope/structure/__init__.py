"""From the evidence that readers record to groups, in passes that serve every format.

For each function: `flow` tells what carries data, and `named` makes the groups that the file names.
From the inside out, each group then gets its blocks and stacks. Last, `folded` places the other nodes.
"""

from collections import Counter, defaultdict
from collections.abc import Collection

from opscope.ir import Graph, Model, Node, Scope
from opscope.ir.collector import collector_paused
from opscope.structure.blocks import Finder
from opscope.structure.concepts import find_concepts
from opscope.structure.flow import Flow, Role
from opscope.structure.folded import place_folded_nodes
from opscope.structure.framing import unframe_wrappers
from opscope.structure.groups import Group, Label, Stack
from opscope.structure.mending import mend_groups, mended_scopes
from opscope.structure.named import Names
from opscope.structure.placing import place_concepts
from opscope.structure.plumbing import stored_weights
from opscope.structure.tree import Tree

__all__ = ["Group", "Label", "Role", "Stack", "Structure", "structure_of"]


class Structure:
    """The groups of a model. `pinned` nodes are never folded or stacked, nor `kept` scopes merged away."""

    def __init__(self, model: Model, pinned: Collection[Node] = (), kept: Collection[Scope] = ()) -> None:
        self.model = model
        # By function: its root, then the others, each after its parent.
        self.groups: dict[str, list[Group]] = {}
        self.roles: dict[Node, Role] = {}
        # Each node's innermost group.
        self.home: dict[Node, Group] = {}
        # What a simplified figure leaves out: see `plumbing`.
        self.passing: set[Node] = set()
        self.checking: set[Node] = set()
        self.stored: set[Node] = set()
        # Additions of two streams of data.
        self.joins: list[Node] = []
        # Those of the experts that one token does not meet.
        self.idle_params = 0
        self._found: Counter[str] = Counter()
        with collector_paused():
            for function in model.functions.values():
                self._add(function, pinned, kept)

    def nodes_in(self, group: Group) -> list[Node]:
        """All of them, also those that carry no data, in the model's order."""
        if not hasattr(self, "_members"):
            self._members: dict[Group, list[Node]] = defaultdict(list)
            lineages = {each: each.lineage() for groups in self.groups.values() for each in groups}
            for node in self.model.nodes():
                for around in lineages[self.home[node]]:
                    self._members[around].append(node)
        return self._members[group]

    def ids_around(self, node: Node) -> tuple[str, ...]:
        """A block that was found in one operator is that operator, and no group round it."""
        return tuple(group.id for group in self.home[node].lineage() if group.path or group.size > 1)

    def _add(self, function: Graph, pinned: Collection[Node], kept: Collection[Scope]) -> None:
        flow = Flow(self.model, function, pinned)
        names = Names(flow, mended_scopes(flow))
        tree = Tree(flow, names.tree(), kept)
        finder = Finder(tree)
        mend_groups(tree, finder.forms)
        concepts = find_concepts(flow)
        place_concepts(tree, finder.forms, concepts)
        self.idle_params += sum(concept.routing.idle_params for concept in concepts if concept.routing)
        for group in reversed(list(tree.root.walk())):
            finder.refine(group)
        unframe_wrappers(tree)
        groups = list(tree.root.walk())
        for group in groups[1:]:
            finder.forms.of(group)
        groups += place_folded_nodes(tree, names)
        self._give_ids(groups[1:])
        self.groups[function.name] = groups
        self.roles |= flow.roles
        self.home |= tree.home
        self.passing |= tree.passing
        self.checking |= tree.checking
        self.joins += (
            node for node, word in tree.words.items() if word == "add" and len(flow.inputs[node]) > 1
        )
        self.stored |= stored_weights(flow)

    def _give_ids(self, groups: list[Group]) -> None:
        namesakes, visits = Counter(group.path for group in groups), Counter[str]()
        for group in groups:
            if group.kind == "block":
                word = group.label.concept or "block"
                while (id := f"{word}@{self._found[word]}") in namesakes:
                    self._found[word] += 1
                self._found[word] += 1
                group.id = id
            elif namesakes[group.path] > 1:
                visits[group.path] += 1
                group.id = f"{group.path}#{visits[group.path]}"
            else:
                group.id = group.path


def structure_of(model: Model) -> Structure:
    """Worked out on first use, and kept with the model."""
    if model._structure is None:
        model._structure = Structure(model)
    structure: Structure = model._structure
    return structure
