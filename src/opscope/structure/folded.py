"""The groups of the nodes that carry no data: where they are drawn when they are shown, and counted."""

from opscope.ir import Node
from opscope.structure.flow import Role
from opscope.structure.groups import Group, common_group
from opscope.structure.named import Container, Names
from opscope.structure.tree import Tree


def place_folded_nodes(tree: Tree, names: Names) -> list[Group]:
    """Each goes in its own scope, and within that as near to its consumers as it can.

    Fills `tree.home`, and returns the groups that had to be made for modules in which no data flows.
    """
    placer = _Placer(tree, names)
    flow, home = tree.flow, tree.home
    unused = []
    for node in reversed(flow.every_node):
        if node in home:
            continue
        near = None
        for value in node.outputs:
            for user in value.consumers:
                group = home.get(user)
                if group is not near and group is not None:
                    near = group if near is None else common_group(near, group)
        if node.regions and flow.roles[node] is Role.BOUNDARY:
            near = None
        home[node] = placer.group_for(node, near)
        if near is None and not node.regions:
            unused.append(node)
    # What nothing uses, such as an assertion, goes with its first operand.
    for node in reversed(unused):
        if node.inputs and node.inputs[0] is not None:
            home[node] = placer.group_for(node, home.get(node.inputs[0].producer))
    return placer.made


class _Placer:
    def __init__(self, tree: Tree, names: Names) -> None:
        self.made: list[Group] = []
        self._root, self._around = tree.root, names.around
        self._first_visits: dict[tuple[str, str], Group] = {}
        for group in tree.root.walk():
            if group.kind != "block":
                self._first_visits.setdefault((group.kind, group.path), group)
        self._known: dict[tuple[Container | None, Group | None], Group] = {}

    def group_for(self, node: Node, near: Group | None) -> Group:
        containers = self._around[node]
        key = (containers[-1] if containers else None, near)
        if key not in self._known:
            self._known[key] = self._find(containers, near)
        return self._known[key]

    def _find(self, containers: tuple[Container, ...], near: Group | None) -> Group:
        """The innermost group around `near` that lies in these containers and no other, if there is one."""
        depth, group = 0, self._root
        for inner in near.lineage() if near else ():
            if inner.kind != "block":
                if depth == len(containers) or inner.path != containers[depth].path:
                    break
                depth += 1
            group = inner
        for container in containers[depth:]:
            key = (container.kind, container.path)
            if key not in self._first_visits:
                self._first_visits[key] = made = container.group([])
                made.parent = group
                self.made.append(made)
            group = self._first_visits[key]
        return group
