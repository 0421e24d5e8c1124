"""A diff as one drawing: the later model, with a copy of each removed node and edge put back in.

Nodes of the later model keep their ids. A removed node goes in the function or region of what it became,
else where it was. An old edge into a node that is still there is an extra operand after the present ones.
"""

from collections.abc import Iterator

from opscope.analysis.diff import Diff
from opscope.analysis.diff.flow import NONE
from opscope.ir import Graph, Model, Node, Scope, Value, build_model
from opscope.ir.collector import collector_paused
from opscope.ir.copying import ValueCopies, copy_graph, copy_value
from opscope.ir.model import walk
from opscope.pages.diff_marks import marks_after, marks_before, removed_functions, with_calls_marked
from opscope.pages.page import Page, Status


def diff_page(diff: Diff) -> Page:
    with collector_paused():
        merger = _Merger(diff)
        marks = {node.id: mark for node, mark in marks_after(diff).items()}
        marks |= {merger.ghosts[node].id: mark for node, mark in marks_before(diff).items()}
        model = merger.model()
        return Page(
            model,
            summary=diff._headline(),
            notices=removed_functions(diff),
            marks=with_calls_marked(model, marks),
            edge_marks=merger.edge_marks,
        )


class _Merger:
    def __init__(self, diff: Diff) -> None:
        self._diff = diff
        self._matching = diff._matching
        self._old, self._new = diff._matching.before.flow, diff._matching.after.flow
        values = ValueCopies()
        self._functions = {name: copy_graph(graph, values) for name, graph in diff.after.functions.items()}
        self._copies = {node.id: node for graph in self._functions.values() for node in walk(graph)}
        self._partners = {old: self._copies[new.id] for old, new in diff.matched}
        self._old_places = _Places(diff.before.functions)
        self._places = _Places(self._functions)
        self._scopes = self._renamed_scopes()
        # Where the contents of each old function and region now are.
        self._homes: dict[Graph, Graph] = {
            diff.before.functions[name]: self._functions[self._new.nodes[partner].name]
            for name, item in self._old.functions.items()
            if (partner := self._matching.forward[item]) != NONE
        }
        # The copy of each removed node.
        self.ghosts: dict[Node, Node] = {}
        self.edge_marks: dict[tuple[str, int], Status] = {}
        self._add_ghosts()
        self._add_edges()

    def model(self) -> Model:
        before, after = self._diff.before, self._diff.after
        return build_model(
            after.name,
            after.format,
            self._functions.values(),
            attrs=dict(after.attrs),
            scope_classes=before.scope_classes | after.scope_classes,
            allow_cycles=True,
        )

    def _add_ghosts(self) -> None:
        homes = self._homes_by_rewrite()
        seen_through = {wrapper.call for wrapper in self._old.wrappers}
        # Owners come before what they hold.
        for node in self._diff.removed:
            ghost = self.ghosts[node] = Node(
                node.kind,
                node.op,
                node.name,
                [None] * len(node.inputs),
                [copy_value(value) for value in node.outputs],
                dict(node.attrs),
                self._scope_now(node.scope),
                node.span,
                node.input_names,
                node.output_names,
                node.domain,
                id=self._free_name(node.id, self._copies),
            )
            self._copies[ghost.id] = ghost
            home = homes.get(node) or self._home_of(self._old_places.graph_of[node])
            home.nodes.append(ghost)
            self._places.graph_of[ghost] = home
            # What a fused function held is drawn where it is now.
            for name, region in ({} if node in seen_through else node.regions).items():
                ghost.regions[name] = self._homes[region] = Graph(region.name, dict(region.attrs))
                self._places.owner_of[ghost.regions[name]] = ghost
        for node, ghost in self.ghosts.items():
            if (callee := self._diff.before.functions.get(node.callee or "")) in self._homes:
                assert callee is not None
                ghost.callee = self._homes[callee].name if node not in seen_through else None

    def _homes_by_rewrite(self) -> dict[Node, Graph]:
        """What was rewritten goes beside its new result, which may be inside a fused function."""
        return {
            self._old.nodes[a]: self._places.graph_of[self._copies[self._new.nodes[news[-1]].id]]
            for olds, news in self._diff._groups
            if (wrapper := self._new.wrapper_of[news[-1]]) is None or wrapper.call.regions
            for a in olds
            if self._old.holder[a] == self._old.holder[olds[-1]]
        }

    def _home_of(self, graph: Graph) -> Graph:
        if graph not in self._homes:
            owner = self._old_places.owner_of.get(graph)
            if owner is None:
                home = Graph(self._free_name(graph.name, self._functions), dict(graph.attrs))
                self._functions[home.name] = home
            elif owner in self._partners and self._partners[owner].regions:
                regions = self._partners[owner].regions
                at, name = next(
                    (at, name) for at, (name, each) in enumerate(owner.regions.items()) if each is graph
                )
                home = regions.get(name) or list(regions.values())[min(at, len(regions) - 1)]
            else:
                home = self._home_of(self._old_places.graph_of[owner])
            self._homes[graph] = home
        return self._homes[graph]

    @staticmethod
    def _free_name(name: str, taken: dict[str, Node] | dict[str, Graph]) -> str:
        while name in taken:
            name += " (removed)"
        return name

    def _renamed_scopes(self) -> dict[Scope, Scope]:
        """Each old scope that the later model lacks, with the scope that its nodes went to."""
        present = {node.scope for node in self._copies.values()}
        renamed = {scope[:depth]: scope[:depth] for scope in present for depth in range(len(scope) + 1)}
        for old, new in dict.fromkeys((old.scope, new.scope) for old, new in self._partners.items()):
            if len(old) == len(new):
                for depth in range(len(old) + 1):
                    renamed.setdefault(old[:depth], new[:depth])
        return renamed

    def _scope_now(self, scope: Scope) -> Scope:
        depth = next((depth for depth in range(len(scope), 0, -1) if scope[:depth] in self._scopes), 0)
        return self._scopes.get(scope[:depth], ()) + scope[depth:]

    def _add_edges(self) -> None:
        old, new = self._old, self._new
        for node in self._diff.added:
            self._mark_operands(self._copies[node.id], "added")
        for item, node in enumerate(old.nodes):
            if node in self.ghosts:
                slots = range(len(node.inputs))
                self.ghosts[node].inputs = [
                    self._visible(old.operand_value(item, s), self.ghosts[node]) for s in slots
                ]
        for wrapper in old.wrappers:
            if (ghost := self.ghosts.get(wrapper.call)) is not None:
                ghost.inputs = [self._visible(value, ghost) for value in wrapper.call.inputs]
        for ghost in self.ghosts.values():
            self._mark_operands(ghost, "removed")

        lost: dict[Node, dict[Value, str]] = {}
        for (a, b), changed in self._diff._comparison.rewired.items():
            user = self._copies[new.nodes[b].id]
            for was, now in changed:
                if now is not None and user.inputs[now] is not None:
                    self.edge_marks[user.id, now] = "added"
                if was is not None and (value := self._visible(old.operand_value(a, was), user)) is not None:
                    lost.setdefault(user, {})[value] = old.nodes[a].input_names[was]
        for user, roles in lost.items():
            self.edge_marks.update({(user.id, len(user.inputs) + at): "removed" for at in range(len(roles))})
            user.inputs, user.input_names = [*user.inputs, *roles], (*user.input_names, *roles.values())

    def _mark_operands(self, node: Node, status: Status) -> None:
        self.edge_marks.update({(node.id, slot): status for slot, value in enumerate(node.inputs) if value})

    def _visible(self, value: Value | None, user: Node) -> Value | None:
        """What stands for an old value where `user` is. One inside a region shows as its owner's result."""
        if value is None:
            return None
        producer = self.ghosts.get(value.producer) or self._partners.get(value.producer)
        if producer is None:
            return None
        port = value.producer.outputs.index(value)
        around = list(self._places.outwards(user))
        graphs = {self._places.graph_of[node] for node in around}
        for node in self._places.outwards(producer):
            if self._places.graph_of[node] in graphs:
                port = port if node is producer else 0
                return node.outputs[port] if port < len(node.outputs) and node not in around else None
        return None


class _Places:
    """The graph that each node is in, and the node that owns each region."""

    def __init__(self, functions: dict[str, Graph]) -> None:
        self.owner_of = {
            region: node
            for graph in functions.values()
            for node in walk(graph)
            for region in node.regions.values()
        }
        self.graph_of = {
            node: graph for graph in (*functions.values(), *self.owner_of) for node in graph.nodes
        }

    def outwards(self, node: Node) -> Iterator[Node]:
        """The node, then the owners of the regions around it."""
        found: Node | None = node
        while found is not None:
            yield found
            found = self.owner_of.get(self.graph_of[found])
