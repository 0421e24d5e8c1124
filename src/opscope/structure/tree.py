"""A function's groups while the passes work on them, and the one way in which a pass adds a group."""

from bisect import insort
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from opscope.ir import Node, Scope
from opscope.operators.primitives import primitive
from opscope.structure.flow import Flow
from opscope.structure.groups import Child, Group, Label, nodes_of
from opscope.structure.ordering import contracted, feeders_of
from opscope.structure.plumbing import checking_nodes, passing_nodes


@dataclass(slots=True)
class Block:
    """Children of one group that are to become a group."""

    members: list[Child]
    label: Label
    bypass: list[Child] = field(default_factory=list)
    # Where its branches meet, if it has any.
    join: Child | None = None


@dataclass(slots=True)
class Level:
    """The children of a group that are more than plumbing, and the edges between them, by number."""

    units: list[Child]
    feeders: list[list[int]]
    users: list[list[int]]
    # For each node outside the group that it reads, the units that do.
    entries: list[list[int]]


class Tree:
    """`kept` scopes have a caption, and stay as they are."""

    def __init__(self, flow: Flow, root: Group, kept: Collection[Scope]) -> None:
        self.flow, self.model, self.root, self.kept = flow, flow.model, root, kept
        self.words = {node: primitive(flow.model, node) for node in flow.nodes}
        self.checking = checking_nodes(flow, self.words)
        self.passing = passing_nodes(flow, self.words) - self.checking
        self.plumbing = self.passing | self.checking
        self.home: dict[Node, Group] = {}
        self._levels: dict[Group, Level] = {}
        for group in reversed(list(root.walk())):
            self._adopt(group)

    def size_of(self, child: Child) -> int:
        return child.size if isinstance(child, Group) else child not in self.plumbing

    def is_kept(self, group: Group) -> bool:
        return group.kind == "scope" and group.scope in self.kept

    def level(self, group: Group) -> Level:
        if group not in self._levels:
            self._levels[group] = self._level(group)
        return self._levels[group]

    def _level(self, group: Group) -> Level:
        inputs = self.flow.inputs
        level = Level([], [], [], [])
        # Per node, the units or outer nodes that its result comes from.
        origins: dict[Node, Collection[int | Node]] = {}
        entries: dict[Node, list[int]] = {}
        for child in group.children:
            nodes, number = nodes_of(child), len(level.units)
            is_unit = self.size_of(child)
            sources = dict.fromkeys(source for node in nodes for source in inputs[node])
            inner = set(nodes) if len(nodes) > 1 else ()
            found = {
                it: None for source in sources if source not in inner for it in origins.get(source, (source,))
            }
            origins.update(dict.fromkeys(nodes, (number,) if is_unit else found))
            if is_unit:
                level.units.append(child)
                level.users.append([])
                level.feeders.append([origin for origin in found if isinstance(origin, int)])
                for origin in found:
                    (
                        level.users[origin] if isinstance(origin, int) else entries.setdefault(origin, [])
                    ).append(number)
        level.entries = list(entries.values())
        return level

    def wrap(self, group: Group, blocks: Iterable[Block]) -> list[Group]:
        """Make groups of blocks, less those that overlap an earlier one or would make a cycle.

        The plumbing between a block's members, or that only leads into it, goes with it.
        """
        by_member: dict[Child, Block] = {}
        for wanted in blocks:
            if by_member.keys().isdisjoint(wanted.members):
                by_member.update(dict.fromkeys(wanted.members, wanted))
        if not by_member:
            return []
        children = group.children
        owners = [by_member.get(child) for child in children]
        feeders = self._feeders(group)
        self._take_plumbing(children, feeders, owners)
        sets: dict[int, list[int]] = {}
        for number, owner in enumerate(owners):
            if owner is not None:
                sets.setdefault(id(owner), []).append(number)
        group.children, made = [], []
        for entry in contracted(feeders, list(sets.values())):
            block = owners[entry[0]]
            if block is None or len(entry) < len(sets[id(block)]):
                group.children.append(children[entry[0]])
            else:
                made.append(self._group_of([children[number] for number in entry], block, group))
                group.children.append(made[-1])
        self._levels.pop(group, None)
        return made

    def take_apart(self, group: Group, layers: Collection[Child]) -> None:
        """Make each step of these children of `group` a visit of its own."""
        children: list[Child] = []
        for child in group.children:
            if isinstance(child, Group) and child in layers:
                for step in child.children:
                    children.append(visit := replace(child, nodes=nodes_of(step), children=[step], stacks=[]))
                    self._adopt(visit)
                    # The name was a weight's, and says nothing of the steps that have none.
                    if not any(self._has_weight(node) for node in visit.nodes):
                        visit.name = ""
            else:
                children.append(child)
        group.children = children

    def move(self, node: Node, into: Group) -> None:
        """From a group into its child, as a new start of that."""
        self.home[node].children.remove(node)
        into.children.insert(0, node)
        insort(into.nodes, node, key=self.flow.position.__getitem__)
        self._adopt(into)

    def sink(self, node: Node, into: Group) -> None:
        """From a group into one that it holds at any depth, as a dead end of that."""
        outer = self.home[node]
        outer.children.remove(node)
        into.children.append(node)
        for group in reversed(into.lineage()[len(outer.lineage()) :]):
            insort(group.nodes, node, key=self.flow.position.__getitem__)
            self._adopt(group)

    def _has_weight(self, node: Node) -> bool:
        return any(
            value is not None and value.shape and not self.flow.carries(value) for value in node.inputs
        )

    def _feeders(self, group: Group) -> list[list[int]]:
        return feeders_of(self.flow, [nodes_of(child) for child in group.children])

    def _take_plumbing(
        self, children: list[Child], feeders: list[list[int]], owners: list[Block | None]
    ) -> None:
        # Per child, the blocks of its users; None stands for a user in no block.
        wanted: list[list[Block | None]] = [[] for _ in children]
        # Per plumbing child, the block that its data comes from.
        origins = list(owners)
        is_loose = [
            owner is None and not self.size_of(child) for child, owner in zip(children, owners, strict=True)
        ]
        for number, direct in enumerate(feeders):
            if is_loose[number] and direct:
                origins[number] = origins[direct[0]]
        for number in reversed(range(len(children))):
            if is_loose[number]:
                origin, users = origins[number], wanted[number]
                if origin is not None and (not users or any(user is origin for user in users)):
                    owners[number] = origin
                elif users and all(user is users[0] for user in users):
                    owners[number] = users[0]
            for other in feeders[number]:
                if is_loose[other]:
                    wanted[other].append(owners[number])

    def _group_of(self, members: list[Child], block: Block, parent: Group) -> Group:
        nodes = sorted(
            (node for member in members for node in nodes_of(member)), key=self.flow.position.__getitem__
        )
        group = Group("block", nodes, members, scope=parent.scope, label=block.label, parent=parent)
        group.bypass = block.bypass
        self._adopt(group)
        return group

    def _adopt(self, group: Group) -> None:
        home, plumbing, size = self.home, self.plumbing, 0
        for child in group.children:
            if isinstance(child, Group):
                child.parent = group
                size += child.size
            else:
                home[child] = group
                size += child not in plumbing
        group.size = size
