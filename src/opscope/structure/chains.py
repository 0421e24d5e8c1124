"""A level as chains: the longest way through it, with the skips that go round parts of that.

Masks, positions and an encoder's result feed every layer, and a loop's results are gathered from every
turn. Such edges would make the whole level one tangle, so they are looked past.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from opscope.ir import Node
from opscope.structure.forms import Forms
from opscope.structure.groups import Child, Group
from opscope.structure.tree import Level, Tree

_NEVER = 1 << 30
_FEWEST_LANDINGS = 3
_MOST_CHAINS = 12
_MOST_HELPERS = 32


@dataclass(slots=True)
class Skip:
    """From after the step at `start` into the step at `end`, whose feeder `last` is its last unit."""

    start: int
    end: int
    last: int


@dataclass
class Chain:
    """Units are named by their number in `Network`, and steps by their place in `steps`."""

    steps: list[int]
    skips: list[Skip] = field(default_factory=list)
    # The units on skips, by the step that they lead into, and the step that each comes from.
    branches: dict[int, list[int]] = field(default_factory=dict)
    start_of: dict[int, int] = field(default_factory=dict)
    # By step: the few units that serve it alone, such as the slice that picks a turn's input.
    helpers: dict[int, list[int]] = field(default_factory=dict)

    def beside(self, step: int) -> list[int]:
        return self.branches.get(step, []) + self.helpers.get(step, [])


class Network:
    """The units of a level without its outputs. An input, or with `entries` any outer value, is None."""

    def __init__(
        self, tree: Tree, forms: Forms, level: Level, *, entries: bool, without: Child | None = None
    ) -> None:
        self._forms = forms
        outer = level.entries if entries else []
        shift = len(outer)
        self.units: list[Child | None] = [None] * shift
        self.feeders: list[list[int]] = [[] for _ in outer]
        self._weights = [0] * shift
        for unit, feeders in zip(level.units, level.feeders, strict=True):
            is_left_out = unit is without or (isinstance(unit, Node) and unit.kind == "output")
            is_input = _is_given(tree, unit)
            self.units.append(None if is_left_out or is_input else unit)
            self.feeders.append([] if is_left_out else [other + shift for other in feeders])
            self._weights.append(
                0 if is_left_out or is_input else tree.size_of(unit) + 2 * isinstance(unit, Group)
            )
        for entry, fed in enumerate(outer):
            for number in fed:
                if level.units[number] is not without:
                    self.feeders[number + shift].append(entry)
        self.users = _users_of(self.feeders)
        # The units that an edge which was looked past leads into or out of.
        self.tapped: set[int] = set()

    def word(self, number: int) -> str:
        unit = self.units[number]
        return "" if unit is None else self._forms.word(unit)

    def children(self, numbers: Iterable[int]) -> list[Child]:
        return [unit for number in sorted(numbers) if (unit := self.units[number]) is not None]

    def chains(self) -> list[Chain]:
        free = list(range(len(self.units)))
        steps = self._main_way(free)
        chains: list[Chain] = []
        while len(steps) > 1 and len(chains) < _MOST_CHAINS:
            chains.append(chain := self._chain(steps, free))
            taken = {*steps, *(unit for each in chain.helpers.values() for unit in each)}
            # The laterals of a pyramid are chains of their own.
            if not any(map(self._forms.enlarges, self.children(steps))):
                taken.update(chain.start_of)
            free = [unit for unit in free if unit not in taken]
            steps = self._main_way(free)
        return chains

    def _main_way(self, free: list[int]) -> list[int]:
        steps = self._longest_path(free)
        has_changed = len(steps) >= _FEWEST_LANDINGS and self._look_past_shared_edges(steps, free)
        return self._longest_path(free) if has_changed else steps

    def _longest_path(self, free: list[int]) -> list[int]:
        lengths: dict[int, int] = {}
        previous: dict[int, int] = {}
        for unit in free:
            most = -1
            for other in self.feeders[unit]:
                if lengths.get(other, -1) > most:
                    most, previous[unit] = lengths[other], other
            lengths[unit] = max(most, 0) + self._weights[unit]
        path = [max(lengths, key=lengths.__getitem__)] if lengths else []
        while path and path[-1] in previous:
            path.append(previous[path[-1]])
        return path[::-1]

    def _spans(self, steps: list[int], free: list[int]) -> tuple[dict[int, int], dict[int, int]]:
        """Per free unit, the last step before it (or -1) and the first step after it (or _NEVER)."""
        place = {unit: at for at, unit in enumerate(steps)}
        before, after = dict(place), dict(place)
        others = [unit for unit in free if unit not in place]
        for unit in others:
            before[unit] = max((before.get(other, -1) for other in self.feeders[unit]), default=-1)
        for unit in reversed(others):
            after[unit] = min((after.get(other, _NEVER) for other in self.users[unit]), default=_NEVER)
        return before, after

    def _look_past_shared_edges(self, steps: list[int], free: list[int]) -> bool:
        if not any(len(each) > 1 for each in self.users):
            return False
        before, after = self._spans(steps, free)
        cut = {
            (unit, user)
            for unit, users in enumerate(self.users)
            for user in self._shared(users, after, steps)
        } | {
            (feeder, unit)
            for unit, feeders in enumerate(self.feeders)
            if len(feeders) >= _FEWEST_LANDINGS
            for feeder in self._shared(feeders, before, steps)
        }
        for source, unit in pairwise(steps) if cut else ():
            # In a dense block, a layer's result is the main way into the next layer too.
            is_dense = all((other, unit) in cut for other in self.feeders[unit])
            if is_dense and self.word(unit) == "concat":
                cut.discard((source, unit))
        for source, unit in cut:
            self.tapped.update((source, unit))
        if cut:
            self.feeders = [
                [o for o in feeders if (o, unit) not in cut] for unit, feeders in enumerate(self.feeders)
            ]
            self.users = _users_of(self.feeders)
        return bool(cut)

    def _shared(self, neighbours: list[int], landing: dict[int, int], steps: list[int]) -> list[int]:
        """Those of a unit's neighbours that meet the path at several steps of one form."""
        if len(neighbours) < 2:
            return []
        by_form: defaultdict[int, list[int]] = defaultdict(list)
        for neighbour in neighbours:
            if (
                0 <= landing.get(neighbour, -1) < _NEVER
                and (step := self.units[steps[landing[neighbour]]]) is not None
            ):
                by_form[self._forms.of(step)].append(neighbour)
        found: list[int] = []
        for alike in by_form.values():
            places = {landing[neighbour] for neighbour in alike}
            step = self.units[steps[landing[alike[0]]]]
            is_layer = isinstance(step, Group) and step.label.concept in ("attention", "layer")
            if len(places) >= (2 if is_layer else _FEWEST_LANDINGS):
                found += alike
        return found

    def _chain(self, steps: list[int], free: list[int]) -> Chain:
        before, after = self._spans(steps, free)
        chain, on_path = Chain(steps), set(steps)
        for end, step in enumerate(steps):
            for feeder in self.feeders[step]:
                start = before.get(feeder, -1)
                if start >= 0 and (start < end - 1 or feeder not in on_path):
                    chain.skips.append(Skip(start, end, feeder))
        aside = [unit for unit in free if unit not in on_path and self.units[unit] is not None]
        for unit in aside:
            if before[unit] >= 0 and after[unit] < _NEVER:
                chain.branches.setdefault(after[unit], []).append(unit)
                chain.start_of[unit] = before[unit]
        self._attach_helpers(chain, [unit for unit in aside if unit not in chain.start_of], before, after)
        return chain

    def _attach_helpers(
        self, chain: Chain, aside: list[int], before: dict[int, int], after: dict[int, int]
    ) -> None:
        step_of = {unit: after[unit] for unit in (*chain.steps, *chain.start_of)}
        for unit in reversed(aside):
            served = {step_of.get(user) for user in self.users[unit]}
            if not served and unit in self.tapped and before[unit] >= 0:
                # A turn's result, which was gathered by an edge that is now cut.
                step_of[unit] = before[unit]
            elif len(served) == 1 and (step := served.pop()) is not None:
                step_of[unit] = step
        for unit in aside:
            if unit in step_of:
                chain.helpers.setdefault(step_of[unit], []).append(unit)
        chain.helpers = {
            step: units for step, units in chain.helpers.items() if self._only_help(units, before)
        }

    def _only_help(self, units: list[int], before: dict[int, int]) -> bool:
        """More would be a tower that leads into the chain, or a head that leaves it."""
        blocks = sum(bool(getattr(unit, "bypass", None)) for unit in self.children(units))
        leaving = self.children(unit for unit in units if before[unit] >= 0)
        work = sum(len(self._forms.contractions(unit)) for unit in leaving)
        return len(units) <= _MOST_HELPERS and blocks < 2 and work < 2


def _is_given(tree: Tree, unit: Child) -> bool:
    """An input, a first state or a mask belongs to no block."""
    if isinstance(unit, Group):
        return unit.label.concept in ("mask", "rotary_angles")
    return unit.kind == "input" or (tree.words[unit] == "fill" and not tree.flow.inputs[unit])


def _users_of(feeders: list[list[int]]) -> list[list[int]]:
    users: list[list[int]] = [[] for _ in feeders]
    for unit, others in enumerate(feeders):
        for other in others:
            users[other].append(unit)
    return users
