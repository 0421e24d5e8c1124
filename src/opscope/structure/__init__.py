"""From the evidence that readers record to groups, in passes that serve every format.

`passes` has their order, and `groups` the rules that the result keeps.
"""

from collections import Counter, defaultdict
from collections.abc import Collection

from opscope.ir import Graph, Model, Node, Scope
from opscope.ir.collector import collector_paused
from opscope.structure.flow import Role
from opscope.structure.groups import Group, Label, Stack
from opscope.structure.inventory import holds_only_tensors, take_inventory
from opscope.structure.mending import lend_names
from opscope.structure.passes import Findings, run_passes
from opscope.structure.shortcut import run_passes_on_few_layers

__all__ = ["Group", "Label", "Role", "Stack", "Structure", "structure_of"]


class Structure(Findings):
    """The groups of a model. `pinned` nodes are never folded or stacked, nor `kept` scopes merged away."""

    def __init__(self, model: Model, pinned: Collection[Node] = (), kept: Collection[Scope] = ()) -> None:
        super().__init__()
        self.model = model
        # By function: its root, then the others, each after its parent.
        self.groups: dict[str, list[Group]] = {}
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
        if holds_only_tensors(function):
            groups, found = take_inventory(self.model, function, pinned, kept)
        else:
            quick = None if pinned or kept else run_passes_on_few_layers(self.model, function)
            groups, found = quick or run_passes(self.model, function, pinned, kept)
        self._give_ids(groups[1:])
        lend_names(self.model, groups)
        self.groups[function.name] = groups
        self.roles |= found.roles
        self.home |= found.home
        self.idle_params += found.idle_params
        for nodes, more in zip(self.sets, found.sets, strict=True):
            nodes |= more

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
