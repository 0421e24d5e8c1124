"""Which nodes became which: fusion, lowering and folding.

Unmatched nodes are grouped under the value that they all lead to. A group of one model and a group of the
other are one rewrite if they give the same value, as told by its users, name, span or sources; or else
if they alone take some operand. A fused function is a rewrite of the nodes that are found inside it.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Literal

from networkx.utils import UnionFind

from opscope.analysis.diff.features import Features
from opscope.analysis.diff.flow import NONE, Flow, Wrapper
from opscope.analysis.diff.keys import Pair, by_shared_key, unique_pairs
from opscope.analysis.diff.labels import small_digests
from opscope.analysis.diff.matching import Matching
from opscope.analysis.diff.types import same_results
from opscope.ir import Node

RewriteKind = Literal["fused", "expanded", "lowered", "inlined", "folded", "replaced"]

_OPERATOR_KINDS = ("op", "call", "control", "ref")
# Names count as evidence if this share of them lead to the partners that were found otherwise.
_TRUSTED_SHARE = 0.9


@dataclass(frozen=True, slots=True)
class Rewrite:
    """The nodes `before` became the nodes `after`. Each is in an execution order, with its result last."""

    kind: RewriteKind
    before: tuple[Node, ...]
    after: tuple[Node, ...]


def operators_among(nodes: tuple[Node, ...]) -> list[Node]:
    return [node for node in nodes if node.kind in _OPERATOR_KINDS]


class Rewriting:
    """Unmatches the replaced operators that turn out to be part of a larger rewrite."""

    def __init__(self, matching: Matching) -> None:
        self._matching = matching
        self._old, self._new = matching.before.flow, matching.after.flow
        same_values = self._unmatch_partial_replacements()
        # Unmatched items of the two models, in the groups that became each other.
        self.groups: list[tuple[list[int], list[int]]] = []
        if NONE in matching.forward and NONE in matching.backward:
            same_values += [*self._same_by_use(), *self._same_by_name(), *self._same_by_span()]
            self._find_groups([*same_values, *self._same_by_sources(same_values)])
            self._match_constants()
        self.wrappers = self._match_wrappers()
        # The nodes that `rewrites` accounts for, with their constants and what is inside them.
        self.explained: set[Node] = set()

    def rewrites(self) -> list[Rewrite]:
        """In the order of the later model."""
        old, new, matching = self._old, self._new, self._matching
        steps = self.groups + [([a], [b]) for a, b in enumerate(matching.forward) if b != NONE]
        steps.sort(key=lambda step: step[1][-1])
        kept_old, kept_new = set(self.wrappers), set(self.wrappers.values())
        # By new wrapper, or by old wrapper that was inlined: where it ends, and the two sides' nodes.
        found: dict[object, tuple[RewriteKind | None, dict[Node, None], dict[Node, None]]] = {}
        for olds, news in steps:
            left, entered = _outermost(old, olds[-1], kept_old), _outermost(new, news[-1], kept_new)
            kind: RewriteKind | None = "fused" if entered else "inlined" if left else None
            if kind or matching.forward[olds[0]] == NONE or self._is_lowered(olds[0], news[0]):
                _, before, after = found.setdefault(entered or left or news[-1], (kind, {}, {}))
                before.update(dict.fromkeys(_outer_nodes(old, olds, kept_old)))
                after.update(dict.fromkeys(_outer_nodes(new, news, kept_new)))
                self.explained.update((old.nodes[a] for a in olds), (new.nodes[b] for b in news))
        rewrites = []
        for kind, before, after in found.values():
            sides = _without_weights(before), _without_weights(after)
            self.explained.update(before, after)
            rewrites.append(Rewrite(kind or _kind(*sides), *sides))
        # A function that became a kernel takes its nodes with it.
        lowered = {rewrite.before[-1].callee for rewrite in rewrites if rewrite.kind == "lowered"}
        self.explained.update(
            node for name, graph in old.model.functions.items() if name in lowered for node in graph.nodes
        )
        return list(dict.fromkeys(rewrites))

    def _is_lowered(self, a: int, b: int) -> bool:
        """Whether an operator, or a call of a function, became a call of another sort."""
        return (
            self._new.nodes[b].kind == "call" and self._matching.before.ops[a] != self._matching.after.ops[b]
        )

    def _unmatch_partial_replacements(self) -> list[Pair]:
        """Gives those of them that end their rewrite, and so give the same value."""
        matching, old, new = self._matching, self._old, self._new
        partial: dict[Pair, bool] = {}
        for a, b in enumerate(matching.forward):
            if b == NONE or matching.before.ops[a] == matching.after.ops[b]:
                continue
            sides = ((old, a, matching.forward), (new, b, matching.backward))
            goes_on = [
                any(partners[user] == NONE for user, _ in flow.users[item]) for flow, item, partners in sides
            ]
            began_earlier = any(
                source != NONE and partners[source] == NONE and flow.nodes[source].kind != "constant"
                for flow, item, partners in sides
                for source in flow.operands(item)
            )
            if began_earlier or goes_on[0] != goes_on[1]:
                partial[a, b] = goes_on[0] == goes_on[1]
        for a, _ in partial:
            matching.unmatch(a)
        return [pair for pair, is_end in partial.items() if is_end]

    def _match_wrappers(self) -> dict[Wrapper, Wrapper]:
        """Two fused functions are the same if no matched node is inside one and outside the other."""
        old, new = self._old, self._new
        if not old.wrappers or not new.wrappers:
            return {}
        links = [(a, b) for a, b in enumerate(self._matching.forward) if b != NONE]
        # The pairs in each wrapper. Two wrappers that hold the same pairs get equal keys.
        old_contents: dict[Wrapper, list[int]] = {wrapper: [] for wrapper in old.wrappers}
        new_contents: dict[Wrapper, list[int]] = {wrapper: [] for wrapper in new.wrappers}
        for a, b in links:
            for wrapper in old.wrappers_around(a):
                old_contents[wrapper].append(a)
            for wrapper in new.wrappers_around(b):
                new_contents[wrapper].append(a)
        waiting: dict[tuple[int, ...], list[Wrapper]] = {}
        for wrapper in reversed(new.wrappers):
            waiting.setdefault(tuple(new_contents[wrapper]), []).append(wrapper)
        return {
            wrapper: waiting[key].pop()
            for wrapper in old.wrappers
            if (key := tuple(old_contents[wrapper])) and waiting.get(key)
        }

    # Unmatched items that give the same value

    def _are_free(self, a: int, b: int) -> bool:
        return a != NONE and b != NONE and self._matching.forward[a] == self._matching.backward[b] == NONE

    def _same_by_use(self) -> Iterator[Pair]:
        for a, b in enumerate(self._matching.forward):
            if b != NONE and len(olds := self._old.operands(a)) == len(news := self._new.operands(b)):
                yield from (pair for pair in zip(olds, news, strict=True) if self._are_free(*pair))

    def _same_by_name(self) -> list[Pair]:
        def names(flow: Flow) -> Iterator[tuple[int, Hashable]]:
            for item, node in enumerate(flow.nodes):
                if node.kind in _OPERATOR_KINDS:
                    yield from ((item, value.name) for value in node.outputs if value.name)

        pairs = unique_pairs(names(self._old), names(self._new))
        tested = [self._matching.forward[a] == b for a, b in pairs if not self._are_free(a, b)]
        return self._plausible(pairs) if sum(tested) >= _TRUSTED_SHARE * len(tested) else []

    def _same_by_span(self) -> list[Pair]:
        def last_of_each_span(flow: Flow, partners: list[int]) -> Iterator[tuple[int, Hashable]]:
            for item, node in enumerate(flow.nodes):
                if partners[item] == NONE and node.span and not node.span.inherited and flow.sources[item]:
                    users = (user for user, _ in flow.users[item] if partners[user] == NONE)
                    if all(flow.nodes[user].span != node.span for user in users):
                        yield item, (node.span, node.scope)

        olds = last_of_each_span(self._old, self._matching.forward)
        return self._plausible(unique_pairs(olds, last_of_each_span(self._new, self._matching.backward)))

    def _same_by_sources(self, known: list[Pair]) -> list[Pair]:
        """The last nodes before a further matched value, such as the next layer's weight, is taken in."""
        matching = self._matching

        def last_for_each_source(
            side: Features, partners: list[int], is_old: bool
        ) -> Iterator[tuple[int, Hashable]]:
            flow = side.flow
            latest: dict[int, tuple[int, int]] = {}
            for item in (item for item, partner in enumerate(partners) if partner == NONE):
                reached = []
                for source in flow.operands(item):
                    if source in latest:
                        reached.append(latest[source])
                    elif source != NONE and partners[source] != NONE and source not in side.literals:
                        a = source if is_old else partners[source]
                        reached.append((matching.before.positions[a], a))
                if reached:
                    latest[item] = max(reached)
            for item, key in latest.items():
                if all(latest.get(user) != key for user, _ in flow.users[item]):
                    yield item, key

        olds = last_for_each_source(matching.before, matching.forward, is_old=True)
        news = last_for_each_source(matching.after, matching.backward, is_old=False)
        old_known, new_known = {a for a, _ in known}, {b for _, b in known}
        return [
            (a, b)
            for a, b in self._plausible(unique_pairs(olds, news))
            if a not in old_known and b not in new_known
        ]

    def _plausible(self, pairs: list[Pair]) -> list[Pair]:
        old, new = self._old.nodes, self._new.nodes
        return [(a, b) for a, b in pairs if self._are_free(a, b) and same_results(old[a], new[b])]

    # Groups

    def _find_groups(self, same_values: list[Pair]) -> None:
        matching = self._matching
        old_roots = _roots(self._old, matching.forward, {a for a, _ in same_values})
        new_roots = _roots(self._new, matching.backward, {b for _, b in same_values})
        old_linked, new_linked = {a for a, _ in same_values}, {b for _, b in same_values}
        links = list(same_values)
        for a, b in enumerate(matching.forward):
            if b != NONE and a not in matching.before.literals:
                olds = {old_roots[user] for user, _ in self._old.users[a] if user in old_roots} - old_linked
                news = {new_roots[user] for user, _ in self._new.users[b] if user in new_roots} - new_linked
                if len(olds) == len(news) == 1:
                    links.append((olds.pop(), news.pop()))

        # The new items are numbered on from the old.
        shift = len(self._old)
        sets: UnionFind[int] = UnionFind()
        for a, b in links:
            sets.union(a, b + shift)
        groups: dict[int, tuple[list[int], list[int]]] = {sets[a]: ([], []) for a, _ in links}
        for side, roots, offset in ((0, old_roots, 0), (1, new_roots, shift)):
            for item in sorted(roots):
                if (group := sets[roots[item] + offset]) in groups:
                    groups[group][side].append(item)
        self.groups = [(olds, news) for olds, news in groups.values() if olds and news]

    def _match_constants(self) -> None:
        """Take out of each group the constants that both its sides have, as an expanded batch norm does."""
        matching = self._matching
        sides = matching.before, matching.after
        alike: dict[Hashable, tuple[list[int], list[int]]] = {}
        for number, group in enumerate(self.groups):
            for at, side in enumerate(sides):
                # The result stays, so that neither side becomes empty.
                for item in group[at][:-1]:
                    if side.flow.nodes[item].kind == "constant":
                        alike.setdefault((number, side.labels[item]), ([], []))[at].append(item)
        candidates = [(olds, news) for olds, news in alike.values() if olds and news]
        old, new = self._old.nodes, self._new.nodes
        digests = small_digests(old[a] for olds, _ in candidates for a in olds)
        digests |= small_digests(new[b] for _, news in candidates for b in news)
        for olds, news in candidates:
            keyed = ((a, digests.get(old[a])) for a in olds), ((b, digests.get(new[b])) for b in news)
            for equal in by_shared_key(*keyed):
                for a, b in zip(*equal, strict=False):
                    matching.pair(a, b)
        self.groups = [
            (
                [a for a in olds if matching.forward[a] == NONE],
                [b for b in news if matching.backward[b] == NONE],
            )
            for olds, news in self.groups
        ]


def _roots(flow: Flow, partners: list[int], given: set[int]) -> dict[int, int]:
    """For each unmatched item, the one that all its uses lead to through unmatched items, or itself."""
    roots: dict[int, int] = {}
    for item in reversed(range(len(flow))):
        if partners[item] != NONE or flow.is_function(item):
            continue
        holder = flow.holder[item]
        if flow.is_function(holder) and (
            partners[holder] == NONE or flow.nodes[item].kind in ("input", "output")
        ):
            continue
        ahead = {roots.get(user, item) for user, _ in flow.users[item]}
        roots[item] = ahead.pop() if len(ahead) == 1 and item not in given else item
    return roots


def _outermost(flow: Flow, item: int, kept: set[Wrapper]) -> Wrapper | None:
    """The outermost wrapper around `item` that the other model lacks."""
    lacking = [wrapper for wrapper in flow.wrappers_around(item) if wrapper not in kept]
    return lacking[-1] if lacking else None


def _outer_nodes(flow: Flow, items: list[int], kept: set[Wrapper]) -> Iterator[Node]:
    """The items' nodes, with the call in place of what is inside a fused function that the other lacks."""
    for item in items:
        wrapper = _outermost(flow, item, kept)
        yield wrapper.call if wrapper else flow.nodes[item]


def _without_weights(nodes: dict[Node, None]) -> tuple[Node, ...]:
    """Constants are left out, unless they are all that there is."""
    return tuple(node for node in nodes if node.kind != "constant") or tuple(nodes)


def _kind(before: tuple[Node, ...], after: tuple[Node, ...]) -> RewriteKind:
    old, new = operators_among(before), operators_among(after)
    if old and all(node.kind == "constant" for node in after):
        return "folded"
    if len(old) > len(new) == 1:
        return "fused"
    if len(new) > len(old) == 1:
        return "expanded"
    return "lowered" if len(old) == len(new) == 1 and new[0].kind == "call" else "replaced"
