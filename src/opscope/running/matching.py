"""Which value of one run is which of another.

The models propose: their diff, equal names, and the results of equal groups. The numbers then decide
among several proposals, as after a fusion, where a node keeps its name and gives what a later one gave.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from opscope.analysis.diff import diff
from opscope.ir import Model, Node, Scope, Value
from opscope.ir.model import walk
from opscope.ir.scopes import common_scope, scope_path
from opscope.operators import primitive

_MOST_PROPOSALS = 8
Pair = tuple[Value, Value]


@dataclass
class Proposals:
    # For each value of b, those of a that it may be, the likeliest first.
    partners: dict[Value, list[Value]] = field(default_factory=lambda: defaultdict(list))
    # Values of b that are their first partner, however much they differ.
    certain: set[Value] = field(default_factory=set)
    # Nodes of b that the diff found new or changed.
    altered: set[Node] = field(default_factory=set)

    # What the diff pairs.
    paired: set[Pair] = field(default_factory=set)

    def vouches_for(self, old: Value, new: Value) -> bool:
        """Whether more than the numbers speaks for this match."""
        return new in self.certain or (old, new) in self.paired

    def add(self, pairs: Iterator[Pair]) -> None:
        for old, new in pairs:
            if old not in (listed := self.partners[new]) and len(listed) < _MOST_PROPOSALS:
                listed.append(old)


def propose(a: Model, b: Model) -> Proposals:
    found = Proposals()
    found.add(_ends(a, b, "input"))
    found.add(_ends(a, b, "output"))
    found.certain.update(found.partners)
    if a.format == b.format:
        changes = diff(a, b)
        found.altered = {*changes.added, *(change.after for change in changes.changed)}
        pairs = [pair for old, new in changes.matched for pair in zip(old.outputs, new.outputs, strict=False)]
        found.paired = set(pairs)
        found.add(iter(pairs))
        if not changes:
            found.certain.update(found.partners)
            return found
        for rewrite in changes.rewrites:
            olds, news = (nodes[-1].outputs if nodes else () for nodes in (rewrite.before, rewrite.after))
            found.add(pair for pair in zip(olds, news, strict=False))
        named = {value.name: value for node in walk(a.main) for value in node.outputs if value.name}
        found.add((named[it.name], it) for node in walk(b.main) for it in node.outputs if it.name in named)
    found.add(_by_groups(a, b))
    return found


def _ends(a: Model, b: Model, kind: str) -> Iterator[Pair]:
    """By name, and those that are left by position."""
    olds, news = (
        {node.name: (node.outputs or node.inputs)[0] for node in model.main.nodes if node.kind == kind}
        for model in (a, b)
    )
    shared = [name for name in news if name in olds]
    rests = ([name for name in side if name not in shared] for side in (olds, news))
    for old_name, new_name in (*zip(shared, shared, strict=True), *zip(*rests, strict=False)):
        old, new = olds[old_name], news[new_name]
        if old is not None and new is not None:
            yield old, new


def _by_groups(a: Model, b: Model) -> Iterator[Pair]:
    olds, news = _by_role(a), _by_role(b)
    for role, values in news.items():
        others = olds.get(role, [])
        for at, new in enumerate(values):
            # Those at the like place in the group come first.
            middle = round(at * (len(others) - 1) / (len(values) - 1)) if len(values) > 1 else len(others) - 1
            near = range(max(0, middle - 2), min(len(others), middle + 3))
            yield from ((others[place], new) for place in sorted(near, key=lambda place: abs(place - middle)))


def _by_role(model: Model) -> dict[tuple[str, str], list[Value]]:
    """By a group's path and `result` or the word for an operator that lies directly in it."""
    nodes = [node for node in walk(model.main) if node.kind not in ("input", "output", "constant")]
    wrapper = _wrapper([node.scope for node in nodes if node.scope])
    roles: dict[tuple[str, str], list[Value]] = defaultdict(list)
    for node in nodes:
        scope, word = node.scope, primitive(model, node)
        for value in node.outputs:
            shared = (len(common_scope(scope, user.scope)) for user in value.consumers)
            left = range(min(shared, default=len(scope)) + 1, len(scope) + 1)
            places = [(scope[:depth], "result") for depth in left] + ([(scope, word)] if word else [])
            for place, role in places:
                # One model may be the other inside a wrapper.
                for path in {scope_path(place), scope_path(place[len(wrapper) :])}:
                    roles[path, role].append(value)
    return roles


def _wrapper(scopes: list[Scope]) -> Scope:
    wrapper = scopes[0] if scopes else ()
    for scope in scopes:
        wrapper = common_scope(wrapper, scope)
    return wrapper[:1]
