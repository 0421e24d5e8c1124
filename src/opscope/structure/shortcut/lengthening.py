"""From the groups of the shortened function to those of the whole: one member of a stack is copied."""

from dataclasses import replace

from opscope.ir import Graph, Node, Scope
from opscope.ir.scopes import scope_path
from opscope.structure.describing import main_blocks
from opscope.structure.flow import Role
from opscope.structure.groups import Group, Stack
from opscope.structure.passes import Findings
from opscope.structure.shortcut.period import Period
from opscope.structure.shortcut.shortening import Short


def lengthened(
    function: Graph, period: Period, short: Short, groups: list[Group], found: Findings
) -> tuple[list[Group], Findings] | None:
    """None unless a turn is exactly one member of a stack, and the same as the next."""
    lineage = found.home[short.operators[period.cut - 1]].lineage()
    for stack, member in ((it, each) for each in lineage if each.parent for it in each.parent.stacks):
        at = stack.members.index(member) if member in stack.members else len(stack.members)
        if stack.variants[at + 1 : at + 2] == stack.variants[at : at + 1] != [] and not found.idle_params:
            lengthener = _Lengthener(period, short, groups, found, member)
            return lengthener.apply(function, stack) if lengthener.is_one_turn() else None
    return None


class _Lengthener:
    def __init__(
        self, period: Period, short: Short, groups: list[Group], found: Findings, member: Group
    ) -> None:
        self._period, self._short, self._groups, self._found, self._member = (
            period,
            short,
            groups,
            found,
            member,
        )
        self._inner = {member: None}
        for group in groups:
            if group.parent in self._inner:
                self._inner[group] = None
        self._places = [at for at, node in enumerate(short.operators) if found.home[node] in self._inner]
        self._whole = Findings()

    def is_one_turn(self) -> bool:
        period, places = self._period, self._places
        is_named = any(group.kind == "scope" for group in self._inner)
        is_whole = len(places) == len({at % period.length for at in places}) == period.length
        if period.depth is not None:
            return is_whole and places[0] == period.cut - period.length
        return (
            is_whole
            and not is_named
            and period.start <= places[0]
            and places[-1] < period.cut + period.length
        )

    def apply(self, function: Graph, stack: Stack) -> tuple[list[Group], Findings] | None:
        period, member, whole = self._period, self._member, self._whole
        shift = period.skipped * period.length
        own = {at % period.length: at for at in self._places}
        kept = {
            node: period.operators[at if at <= own[at % period.length] else at + shift]
            for at, node in enumerate(self._short.operators)
        }
        self._add_operands(kept)
        kept = self._short.originals | kept
        self._record(kept, {})
        copies = [self._copy(turn) for turn in range(1, period.skipped + 1)]
        for group in self._groups:
            group.nodes = [kept[node] for node in group.nodes]
            group.children = [kept[child] if isinstance(child, Node) else child for child in group.children]
            group.bypass = []
        counts = {group: main_blocks(group)[0] for group in (self._groups[0], *member.lineage()[:-1])}
        self._insert([each[member] for each in copies], stack)
        for group, count in counts.items():
            if count and group.label.detail.startswith(count):
                detail = group.label.detail.replace(count, main_blocks(group)[0], 1)
                group.label = replace(group.label, detail=detail)
        if not self._add_terminals(function):
            return None
        drawn = list(self._groups[0].walk())
        others = [group for group in self._groups if not group.nodes and group.parent]
        return [*drawn, *others, *(each[it] for each in copies for it in others if it in each)], whole

    def _add_operands(self, twins: dict[Node, Node]) -> None:
        """The constants and inputs that the operators read."""
        for node, twin in list(twins.items()):
            for value, other in zip(node.inputs, twin.inputs, strict=True):
                if value is not None and other is not None and value.producer.kind in ("constant", "input"):
                    twins.setdefault(value.producer, other.producer)

    def _record(self, twins: dict[Node, Node], groups: dict[Group, Group]) -> None:
        found, whole = self._found, self._whole
        whole.roles.update(zip(twins.values(), map(found.roles.__getitem__, twins), strict=True))
        homes = list(map(found.home.__getitem__, twins))
        whole.home.update(zip(twins.values(), map(groups.get, homes, homes), strict=True))
        for nodes, others in zip(whole.sets, found.sets, strict=True):
            nodes.update(map(twins.__getitem__, others & twins.keys()))

    def _copy(self, turn: int) -> dict[Group, Group]:
        period, operators = self._period, self._short.operators
        twins = {operators[at]: period.operators[at + turn * period.length] for at in self._places}
        self._add_operands(twins)
        layer = twins[self._member.nodes[0]].scope
        copies: dict[Group, Group] = {}
        for group in self._inner:
            copies[group] = self._copy_of(group, layer, [twins[node] for node in group.nodes])

        for group, copy in copies.items():
            copy.parent = copies.get(group.parent, group.parent) if group.parent else None
            copy.children = [twins[it] if isinstance(it, Node) else copies[it] for it in group.children]
            copy.stacks = [replace(it, members=[copies[each] for each in it.members]) for it in group.stacks]
        self._record(twins, copies)
        return copies

    def _copy_of(self, group: Group, layer: Scope, nodes: list[Node]) -> Group:
        depth, scope, path, name = self._period.depth, group.scope, group.path, group.name
        if depth is not None and len(scope) > depth:
            scope = (*scope[:depth], layer[depth], *scope[depth + 1 :])
            path = path and scope_path(scope)
            name = layer[depth] if name and len(scope) == depth + 1 else name
        copy = Group(group.kind, nodes, [], path, name, group.class_name, scope, None, group.label)
        copy.is_framed, copy.size, copy.form = group.is_framed, group.size, group.form
        return copy

    def _insert(self, members: list[Group], stack: Stack) -> None:
        member = self._member
        assert member.parent is not None
        siblings, at = member.parent.children, stack.members.index(member) + 1
        siblings[siblings.index(member) + 1 : siblings.index(member) + 1] = members
        stack.members[at:at] = members
        stack.variants = [variant + len(members) * (variant >= at) for variant in stack.variants]
        stack.variants[at:at] = stack.variants[at - 1 : at] * len(members)
        position = {node: at for at, node in enumerate(self._period.operators)}
        added = [node for each in members for node in each.nodes]
        for group in (self._groups[0], *member.parent.lineage()):
            group.nodes = sorted(group.nodes + added, key=lambda node: position.get(node, -1))
            group.size += member.size * len(members)

    def _add_terminals(self, function: Graph) -> bool:
        """Those of the turns that were left out. False if any other node has no place."""
        root, whole = self._groups[0], self._whole
        for node in function.nodes:
            if node not in whole.home:
                if node.kind != "output":
                    return False
                whole.home[node], whole.roles[node] = root, Role.DATA
        inputs, outputs = (
            [node for node in function.nodes if node.kind == kind and whole.roles[node] is Role.DATA]
            for kind in ("input", "output")
        )
        ends = {*inputs, *outputs}
        root.children = [*inputs, *(child for child in root.children if child not in ends), *outputs]
        root.nodes = [*inputs, *(node for node in root.nodes if node not in ends), *outputs]
        return all(whole.home[node] is root for node in ends)
