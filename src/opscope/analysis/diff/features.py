"""What each item and its surroundings look like, as numbers that two models can compare.

Nothing here depends on names or on the order of nodes, but for positions in a graph that has a cycle.
"""

from bisect import bisect_left
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from opscope.analysis.diff.flow import NONE, Flow
from opscope.analysis.diff.labels import frozen, function_attrs, literal_of, op_of
from opscope.operators.facts import attrs_with_defaults
from opscope.operators.tables import table_of

# How many steps away each level of hash looks. Items that agree at all levels have agreement FULL.
RADII = (0, 1, 2, 4, 8, 16)
FULL = len(RADII)
# From this slot on, all look alike to their operand, so that one operand more does not change thousands.
_LAST_DISTINCT_SLOT = 8

Hashes = NDArray[np.uint64]


class Features:
    """`numbers` is shared by the two models, so that equal keys get equal numbers."""

    def __init__(self, flow: Flow, numbers: dict[Hashable, int], kernels: Mapping[str, Hashable]) -> None:
        self.flow = flow
        # By item. Equal `ops` may be the same node with other attributes; equal `labels` have the same.
        self.ops: list[int] = []
        self.labels: list[int] = []
        self.literals: dict[int, object] = {}
        for item, node in enumerate(flow.nodes):
            op: Hashable
            if flow.is_function(item):
                op = ("definition", item == flow.main, kernels.get(node.name))
                detail = frozen(function_attrs(flow.model, flow.model.functions[node.name]))
            elif flow.is_function(holder := flow.holder[item]) and flow.nodes[holder].name in kernels:
                op, detail = (node.kind, kernels[flow.nodes[holder].name]), None
            elif node.kind == "constant":
                # How a constant is stored, as a node or an initializer, makes no difference.
                if (literal := literal_of(node)) is not None:
                    self.literals[item] = literal
                op, detail = "constant", (node.outputs[0].dtype, node.outputs[0].shape, frozen(literal))
            else:
                op = (
                    node.kind,
                    table_of(flow.model).pairs_as(node) or (op_of(node), node.callee is None and node.domain),
                    kernels.get(node.callee or ""),
                )
                attrs = attrs_with_defaults(flow.model, node)
                detail = (min(len(node.inputs), _LAST_DISTINCT_SLOT), frozen(attrs or None))
            number = numbers.setdefault(op, len(numbers))
            self.ops.append(number)
            self.labels.append(numbers.setdefault((number, detail), len(numbers)))

        counts = np.array([len(sources) for sources in flow.sources], np.int64)
        users = np.repeat(np.arange(len(flow)), counts)
        slots = np.arange(len(users)) - np.repeat(np.cumsum(counts) - counts, counts)
        sources = np.array([source for sources in flow.sources for source in sources], np.int64)
        ports = np.array([port for ports in flow.ports for port in ports], np.int64) << 32
        kept = sources != NONE
        self._upward = users[kept], sources[kept], _mixed(slots + ports)[kept]
        self._downward = (
            sources[kept],
            users[kept],
            ~_mixed(slots.clip(max=_LAST_DISTINCT_SLOT) + ports)[kept],
        )
        # By level, then item: a hash of what the item is computed from, and of what is computed from it.
        self.above = self._hashes(*self._upward)
        self.below = self._hashes(*self._downward)
        self.positions = _positions(flow)

    def __getstate__(self) -> dict[str, object]:
        """The hashes, which are views of memory, only serve to find the matching."""
        return {name: vars(self)[name] for name in ("flow", "ops", "labels", "literals")}

    @cached_property
    def around(self) -> Sequence[int]:
        """By item: a hash of everything nearby, along edges in either direction."""
        return self._hashes(*map(np.concatenate, zip(self._upward, self._downward, strict=True)))[-1]

    def _hashes(
        self, items: NDArray[np.int64], neighbours: NDArray[np.int64], salts: Hashes
    ) -> list[Sequence[int]]:
        own = hashes = _mixed(np.array(self.labels, np.int64))
        levels: list[Sequence[int]] = []
        for radius in range(RADII[-1] + 1):
            if radius:
                total = own.copy()
                np.add.at(total, items, _mixed(hashes[neighbours] ^ salts))
                hashes = _mixed(total)
            if radius in RADII:
                levels.append(hashes.data)
        return levels


def _mixed(numbers: NDArray[np.int64] | Hashes) -> Hashes:
    """SplitMix64's finalizer."""
    bits: Hashes = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def _positions(flow: Flow) -> list[int]:
    """How many operators run before each item, in post-order from the outputs. Repeated blocks differ in it.

    An item that no output needs comes just after its last operand, and those that tie share a position.
    """
    keys = [(0, 0)] * len(flow)
    seen = [False] * len(flow)
    finished = 0
    for root in (flow.main, *range(len(flow))):
        if seen[root]:
            continue
        seen[root] = True
        path = [(root, iter(flow.sources[root]))]
        while path:
            item, sources = path[-1]
            for source in sources:
                if source != NONE and not seen[source]:
                    seen[source] = True
                    path.append((source, iter(flow.sources[source])))
                    break
            else:
                path.pop()
                if root == flow.main:
                    finished += 1
                    keys[item] = (finished, 0)
                else:
                    after, steps = max((keys[s] for s in flow.sources[item] if s != NONE), default=(0, 0))
                    keys[item] = (after, steps + 1)
    counted = sorted(key for key, sources in zip(keys, flow.sources, strict=True) if sources)
    return [bisect_left(counted, key) for key in keys]


def agreement(first: Sequence[Sequence[int]], a: int, second: Sequence[Sequence[int]], b: int) -> int:
    """At how many levels the hashes of item `a` in one model equal those of `b` in the other."""
    if first[-1][a] == second[-1][b]:
        return FULL
    level = 0
    while first[level][a] == second[level][b]:
        level += 1
    return level
