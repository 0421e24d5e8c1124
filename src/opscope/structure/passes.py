"""The passes over one function, in their order."""

from collections.abc import Collection
from dataclasses import dataclass, field

from opscope.ir import Graph, Model, Node, Scope
from opscope.operators.tables import table_of
from opscope.structure.blocks import Finder
from opscope.structure.concepts import find_concepts
from opscope.structure.flow import Flow, Role
from opscope.structure.folded import place_folded_nodes
from opscope.structure.framing import take_in_decisions, unframe_wrappers
from opscope.structure.groups import Group, Label
from opscope.structure.loops import tell_loop
from opscope.structure.mending import mend_groups, mended_scopes
from opscope.structure.named import Names
from opscope.structure.placing import place_concepts
from opscope.structure.plumbing import stored_weights
from opscope.structure.tree import Tree


@dataclass(eq=False, repr=False)
class Findings:
    """What the passes tell of each node."""

    roles: dict[Node, Role] = field(default_factory=dict)
    # Its innermost group.
    home: dict[Node, Group] = field(default_factory=dict)
    # What a simplified figure leaves out: see `plumbing`.
    passing: set[Node] = field(default_factory=set)
    checking: set[Node] = field(default_factory=set)
    stored: set[Node] = field(default_factory=set)
    # Additions of two streams of data.
    joins: set[Node] = field(default_factory=set)
    # The parameters of the experts that one token does not meet.
    idle_params: int = 0

    @property
    def sets(self) -> tuple[set[Node], ...]:
        return self.passing, self.checking, self.stored, self.joins


def run_passes(
    model: Model, function: Graph, pinned: Collection[Node] = (), kept: Collection[Scope] = ()
) -> tuple[list[Group], Findings]:
    """The groups come root first, and each after its parent. They have no ids yet."""
    flow = Flow(model, function, pinned)
    names = Names(flow, mended_scopes(flow))
    tree = Tree(flow, names.tree(), kept)
    finder = Finder(tree)
    mend_groups(tree, finder.forms)
    concepts = find_concepts(flow)
    place_concepts(tree, finder.forms, concepts)
    for group in reversed(list(tree.root.walk())):
        finder.refine(group)
        tell_loop(tree, group)
        if tree.is_kept(group):
            # A stage of a split goes by its name, whatever it happens to hold.
            group.label = Label()
    unframe_wrappers(tree)
    groups = list(tree.root.walk())
    for group in groups[1:]:
        finder.forms.of(group)
    take_in_decisions(tree)
    groups += place_folded_nodes(tree, names)
    joins = _joins(tree)
    idle_params = sum(concept.routing.idle_params for concept in concepts if concept.routing)
    return groups, Findings(
        flow.roles, tree.home, tree.passing, tree.checking, stored_weights(flow), joins, idle_params
    )


def _joins(tree: Tree) -> set[Node]:
    """What is only drawn because it is pinned, such as a bias that a pass added, is no stream."""
    flow, fixed = tree.flow, set[Node]()
    for node in (node for node in flow.nodes if node in flow.pinned) if flow.pinned else ():
        is_data_input = node.kind == "input" and not table_of(tree.model).is_weight_input(node)
        if not is_data_input and fixed.issuperset(flow.inputs[node]):
            fixed.add(node)
    additions = (node for node, word in tree.words.items() if word == "add")
    return {node for node in additions if len(flow.inputs[node]) > 1 and fixed.isdisjoint(flow.inputs[node])}
