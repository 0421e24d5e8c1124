"""The groups that a file names: its scopes, and its branches, loops and fused functions."""

from dataclasses import dataclass, field

from opscope.ir import Graph, Node, Scope
from opscope.ir.limits import check_nesting
from opscope.ir.scopes import common_scope, scope_path
from opscope.structure.flow import Flow, Role
from opscope.structure.groups import Child, Group, GroupKind
from opscope.structure.visits import Part, in_visits


@dataclass(eq=False, frozen=True, slots=True)
class Container:
    """What the groups of all the visits to one module share. Equal containers are the same object."""

    kind: GroupKind
    path: str
    name: str
    scope: Scope
    class_name: str = ""
    owner: Node | None = None

    def group(self, nodes: list[Node]) -> Group:
        return Group(self.kind, nodes, [], self.path, self.name, self.class_name, self.scope, self.owner)


Containers = tuple[Container, ...]


@dataclass
class _Region:
    owner: Node | None
    around: Containers
    by_scope: dict[Scope, Containers] = field(default_factory=dict)


class Names:
    """The containers around each node of a function, outermost first. `scopes` overrule the nodes' own."""

    def __init__(self, flow: Flow, scopes: dict[Node, Scope]) -> None:
        self.around: dict[Node, Containers] = {}
        self._flow, self._scopes = flow, scopes
        self._classes = flow.model.scope_classes
        self._read(flow.function, _Region(None, ()))

    def tree(self) -> Group:
        root = Group("root", self._flow.nodes)
        self._fill(root, 0)
        return root

    def _fill(self, group: Group, depth: int) -> None:
        around = self.around
        members: dict[Container | Node, list[Node]] = {}
        for node in group.nodes:
            containers = around[node]
            key = containers[depth] if depth < len(containers) else node
            if key in members:
                members[key].append(node)
            else:
                members[key] = [node]
        if not any(isinstance(key, Container) for key in members):
            group.children = list(group.nodes)
            return
        for part in in_visits(self._flow, [Part(*item) for item in members.items()]):
            child: Child = part.key.group(part.nodes) if isinstance(part.key, Container) else part.nodes[0]
            group.children.append(child)
            if isinstance(child, Group):
                child.parent = group
                self._fill(child, depth + 1)

    def _read(self, graph: Graph, region: _Region) -> None:
        around, scopes, known = self.around, self._scopes, region.by_scope
        for node in graph.nodes:
            scope = scopes.get(node, node.scope)
            containers = known[scope] if scope in known else self._of_scope(region, scope)
            around[node] = self._read_regions(node, containers) if node.regions else containers

    def _read_regions(self, owner: Node, outer: Containers) -> Containers:
        is_fused = self._is_fused(owner)
        name = owner.name or owner.op or owner.kind
        name = owner.op or name if owner.kind == "control" else name
        scope = outer[-1].scope if outer else ()
        own = (*outer, Container("fused" if is_fused else "control", owner.id, name, scope, owner=owner))
        for role, graph in owner.regions.items():
            inner = own if is_fused else (*own, Container("region", f"{owner.id}.{role}", role, scope))
            self._read(graph, _Region(owner, inner))
        return own

    def _of_scope(self, region: _Region, scope: Scope) -> Containers:
        if scope not in region.by_scope:
            check_nesting(len(scope), "scopes")
            is_said = not scope or self._is_owners(region.owner, scope)
            region.by_scope[scope] = region.around if is_said else self._of_module(region, scope)
        return region.by_scope[scope]

    def _is_owners(self, owner: Node | None, scope: Scope) -> bool:
        """A region does not repeat the scopes of its owner, and a fused function shows none."""
        if owner is None:
            return False
        return self._is_fused(owner) or common_scope(scope, self._scopes.get(owner, owner.scope)) == scope

    def _is_fused(self, owner: Node) -> bool:
        return owner.kind == "call" and self._flow.roles[owner] is Role.BOUNDARY

    def _of_module(self, region: _Region, scope: Scope) -> Containers:
        outer = self._of_scope(region, scope[:-1])
        # A scope keeps an index with its list, as `encoder.0`. A list that was itself called is a module.
        name, _, index = scope[-1].rpartition(".")
        if index.isdigit() and (whole := (*scope[:-1], name)) in self._classes:
            outer = self._of_scope(region, whole)
        return (*outer, Container("scope", scope_path(scope), scope[-1], scope, self._classes.get(scope, "")))
