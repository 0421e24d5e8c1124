"""The best matching of two models, of those that trust names and those that do not.

Names often survive an edit, and then tell repeated blocks apart. But exporters number them, so that one
insertion renames all that follows. So both are tried, and the one that leaves less to report is kept.
If that is still much, the data of small weights is tried in place of names.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field

import networkx as nx

from opscope.analysis.diff.features import Features
from opscope.analysis.diff.flow import NONE, Flow, can_inline, is_kernel
from opscope.analysis.diff.keys import Pair, unique_pairs
from opscope.analysis.diff.labels import is_literal, kernel_keys, small_digests
from opscope.analysis.diff.matching import Matching
from opscope.analysis.diff.moves import part_moved
from opscope.analysis.diff.repair import uncross
from opscope.ir import Graph, Model, Node
from opscope.ir.limits import MAX_NESTING
from opscope.ir.model import walk

# Calls of calls can multiply a model's size. Past this factor, functions are compared as they stand.
_MOST_GROWTH = 8
_FREE_GROWTH = 200_000
# A matching that leaves no more than this is not worth reading weights for.
_FEW_DIFFERENCES = 32


@dataclass(order=True)
class _Attempt:
    distance: int
    matching: Matching = field(compare=False)


def match_models(before: Model, after: Model) -> Matching:
    """Functions that only one model has are seen through, which finds the nodes that moved into them."""
    matching = _best_matching(Flow(before), Flow(after))
    old = _functions_to_inline(matching.before.flow, matching.forward, matching.after.flow)
    new = _functions_to_inline(matching.after.flow, matching.backward, matching.before.flow)
    if old or new:
        matching = _best_matching(Flow(before, old), Flow(after, new))
    part_moved(matching)
    return matching


def _best_matching(old: Flow, new: Flow) -> Matching:
    numbers: dict[Hashable, int] = {}
    before = Features(old, numbers, kernel_keys(old.model, new.model))
    after = Features(new, numbers, kernel_keys(new.model, old.model))

    def pairs_by(key: Callable[[Node], Hashable]) -> list[Pair]:
        return unique_pairs(_keyed(before, key), _keyed(after, key))

    mains = [(old.main, new.main)]
    in_order = list(_signature_in_order(old, new))
    named = pairs_by(lambda node: node.name)
    hints = [(a, b) for a, b in named if old.nodes[a].kind in ("constant", "input", "output")]
    hints += pairs_by(lambda node: node.span and not node.span.inherited and (node.span, node.scope))

    least = _least_distance(before, after)

    def grown(seeds: list[Pair]) -> _Attempt:
        matching = Matching(before, after, mains + seeds + in_order, hints)
        if (distance := matching.distance()) <= least:
            return _Attempt(distance, matching)
        uncross(matching)
        return _Attempt(matching.distance(), matching)

    best = grown(named)
    if best.distance > least and not set(named) <= {*mains, *in_order}:
        best = min(best, grown([]))
    if best.distance > _FEW_DIFFERENCES:
        twins = _weights_with_equal_data(before, after, named)
        if any(best.matching.forward[a] != b for a, b in twins):
            best = min(grown(twins), best)
    return best.matching


def _least_distance(before: Features, after: Features) -> int:
    """A distance that is not worth trying to beat.

    Each label that one model has too often is a difference in any matching, and a node that was inserted
    or removed takes an edge with it.
    """
    old, new = Counter(before.labels), Counter(after.labels)
    return max((old - new).total(), (new - old).total()) + (len(before.labels) != len(after.labels))


def _weights_with_equal_data(before: Features, after: Features, named: list[Pair]) -> list[Pair]:
    """Among the small weights that no name pairs. They mark the layers of a model that was much rewritten."""
    skipped = {before.flow.nodes[a] for a, _ in named} | {after.flow.nodes[b] for _, b in named}

    def keyed(side: Features) -> Iterator[tuple[int, Hashable]]:
        constants = (node for node in side.flow.nodes if node.kind == "constant" and node not in skipped)
        return _keyed(side, small_digests(node for node in constants if not is_literal(node)).get)

    return unique_pairs(keyed(before), keyed(after))


def _keyed(side: Features, key: Callable[[Node], Hashable]) -> Iterator[tuple[int, Hashable]]:
    for item, node in enumerate(side.flow.nodes):
        if found := key(node):
            yield item, (found, side.ops[item])


def _signature_in_order(old: Flow, new: Flow) -> Iterator[Pair]:
    """The main functions' inputs by position, if there are as many, and likewise their outputs."""
    for kind in ("input", "output"):
        olds, news = (
            [end for end in flow.sources[flow.main] if flow.nodes[end].kind == kind] for flow in (old, new)
        )
        if len(olds) == len(news):
            yield from zip(olds, news, strict=True)


def _functions_to_inline(flow: Flow, partners: list[int], other: Flow) -> set[str]:
    model = flow.model
    names = set()
    for name, function in flow.functions.items():
        calls = [call for call, _ in flow.users[function]]
        if partners[function] != NONE or not calls:
            continue
        # A function that became a kernel is best told as just that.
        if all(partners[call] != NONE and _calls_kernel(other, partners[call]) for call in calls):
            continue
        body = model.functions[name]
        if all(flow.nodes[call].kind == "call" and can_inline(flow.nodes[call], body) for call in calls):
            names.add(name)
    return _within_limits(model, names) if names else names


def _calls_kernel(flow: Flow, item: int) -> bool:
    callee = flow.model.functions.get(flow.nodes[item].callee or "")
    return callee is not None and is_kernel(callee)


def _within_limits(model: Model, names: set[str]) -> set[str]:
    """Those of `names` that are not recursive; or none, if inlining them would be too deep or too large."""
    calls = {
        name: Counter(node.callee for node in walk(graph) if node.callee is not None and node.callee in names)
        for name, graph in model.functions.items()
    }
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(calls)
    graph.add_edges_from((name, callee) for name, callees in calls.items() for callee in callees if callee)
    cycles = (group for group in nx.strongly_connected_components(graph) if len(group) > 1)
    recursive = {name for group in cycles for name in group} | set(nx.nodes_with_selfloops(graph))
    graph.remove_edges_from(list(graph.in_edges(recursive)))
    sizes: dict[str, int] = {}
    depths: dict[str, int] = {}
    for name in reversed(list(nx.topological_sort(graph))):
        function = model.functions[name]
        sizes[name] = sum(1 for _ in walk(function)) + sum(calls[name][f] * sizes[f] for f in graph[name])
        depths[name] = _nesting(function) + max((depths[callee] for callee in graph[name]), default=0)
        if depths[name] > MAX_NESTING:
            return set()
    names = names - recursive
    total = sum(size for name, size in sizes.items() if name not in names)
    return names if total <= _FREE_GROWTH + _MOST_GROWTH * len(model.nodes()) else set()


def _nesting(graph: Graph) -> int:
    return 1 + max((_nesting(region) for node in graph.nodes for region in node.regions.values()), default=0)
