"""Which item of one model is which item of the other. Near linear.

A matching grows from seeds along edges, always by the surest pair first. In a model of repeated blocks
one wrong pair would put all that follows a block out of step, so a doubtful pair waits until nothing
surer is left, by when its items have mostly found their true partners from another side. Models of the
same structure are matched wholly by sure pairs and ties.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum, auto
from functools import partial
from heapq import heappop, heappush
from itertools import count, islice, product

from opscope.analysis.diff.features import FULL, Features, agreement
from opscope.analysis.diff.flow import NONE, Flow
from opscope.analysis.diff.keys import Pair, by_shared_key
from opscope.analysis.diff.types import same_results

# The agreement of items whose surroundings are the same for four steps.
_STRONG = 4
# How many items a search across an edit looks at, on each side.
_WINDOW = 64
# Up to this many operands or users, every pairing is worth trying.
_FEW = 6
# By how many operators an edge may grow or shrink, for a sure pair and for one that a search found.
_SURE_STRETCH, _FOUND_STRETCH = 2, 12


class _Tier(IntEnum):
    SURE = auto()  # next to a pair, with the same surroundings
    SEARCH = auto()  # look past an edit
    FOUND = auto()  # what a search found, with the same ancestors
    TIE = auto()  # interchangeable users of a pair
    UNIQUE = auto()  # anywhere, with surroundings that nothing else has
    HINT = auto()  # the same weight's name or the same span
    WEAK = auto()  # next to a pair, with the same operator
    REVISIT = auto()  # the users that a pair has left over
    REPLACED = auto()  # another operator in the same place
    LAST = auto()  # anywhere, with little to go by


class Matching:
    """`forward` has each old item's partner, or NONE, and `backward` each new item's."""

    def __init__(
        self, before: Features, after: Features, seeds: Iterable[Pair], hints: Iterable[Pair]
    ) -> None:
        self.before, self.after = before, after
        self._old, self._new = before.flow, after.flow
        self.forward = [NONE] * len(before.flow)
        self.backward = [NONE] * len(after.flow)
        self._queue: list[tuple[_Tier, int, int, Callable[[], object]]] = []
        self._serial = count()
        # Pairs whose neighbours are yet to be looked at.
        self._fresh: deque[Pair] = deque()

        for a, b in seeds:
            self._match(a, b)
        self._later(_Tier.UNIQUE, self._offer_look_alikes)
        for a, b in hints:
            self._offer(_Tier.HINT, 0, a, b)
        for level in reversed(range(FULL)):
            self._later(_Tier.LAST, partial(self._offer_unique, _Tier.LAST, level))
        self._later(_Tier.LAST, self._offer_moved_stretches)
        self._later(_Tier.LAST, self._match_unused_constants)
        self.grow(())

    def __getstate__(self) -> dict[str, object]:
        return {name: item for name, item in vars(self).items() if name not in ("_queue", "_serial")}

    def grow(self, pairs: Iterable[Pair]) -> None:
        """Match all that can be reached from these pairs, which are already matched."""
        self._fresh += pairs
        while self._fresh or self._queue:
            if self._fresh:
                a, b = self._fresh.popleft()
                self._look_at_sources(a, b)
                self._look_at_users(a, b)
            else:
                heappop(self._queue)[-1]()

    def same_edge(self, a: int, old_slot: int, b: int, new_slot: int) -> bool:
        old, new = self._old.sources[a][old_slot], self._new.sources[b][new_slot]
        if old == NONE or new == NONE:
            return old == new
        return self.forward[old] == new and self._old.ports[a][old_slot] == self._new.ports[b][new_slot]

    def distance(self) -> int:
        """How many nodes and operand edges differ, which is less for a better matching."""
        return sum(map(self.distance_at, range(len(self.forward)))) + len(self.backward) - len(self.forward)

    def distance_at(self, a: int) -> int:
        """An old item with no partner counts twice, for it leaves a new item without one too."""
        if (b := self.forward[a]) == NONE:
            return 2
        old, new = len(self._old.nodes[a].inputs), len(self._new.nodes[b].inputs)
        total = abs(old - new) + (self.before.labels[a] != self.after.labels[b])
        for slot in range(min(old, new)):
            total += not self.same_edge(a, slot, b, slot)
        return total

    def pair(self, a: int, b: int) -> None:
        self.forward[a], self.backward[b] = b, a

    def unmatch(self, a: int) -> None:
        self.backward[self.forward[a]] = NONE
        self.forward[a] = NONE

    def _match(self, a: int, b: int) -> None:
        if self._are_free(a, b):
            self.pair(a, b)
            self._fresh.append((a, b))

    def _are_free(self, a: int, b: int) -> bool:
        return a != NONE and b != NONE and self.forward[a] == NONE and self.backward[b] == NONE

    def _later(self, tier: _Tier, step: Callable[[], object], score: int = 0) -> None:
        heappush(self._queue, (tier, -score, next(self._serial), step))

    def _offer(self, tier: _Tier, score: int, a: int, b: int) -> None:
        if self._are_free(a, b):
            self._later(tier, partial(self._match, a, b), score)

    # Growing from a pair

    def _look_at_sources(self, a: int, b: int) -> None:
        old, new = self._old.sources[a], self._new.sources[b]
        old_count, new_count = len(self._old.nodes[a].inputs), len(self._new.nodes[b].inputs)
        if len(old) == len(new) and old_count == new_count:
            for pair in zip(old, new, strict=True):
                if self._are_free(*pair):
                    self._consider(pair, (a, b), upward=True)
            return
        for olds, news in ((old[:old_count], new[:new_count]), (old[old_count:], new[new_count:])):
            # Operands were added or dropped, and those after the place have moved.
            pairs = [*zip(olds, news, strict=False), *zip(reversed(olds), reversed(news), strict=False)]
            may_be_sure = len(olds) == len(news) or len(olds) <= _FEW
            for pair in dict.fromkeys(pairs):
                if self._are_free(*pair):
                    self._consider(pair, (a, b), upward=True, may_be_sure=may_be_sure)

    def _look_at_users(self, a: int, b: int, revisit: bool = False) -> None:
        olds = [use for use in self._old.users[a] if self.forward[use[0]] == NONE]
        news = [use for use in self._new.users[b] if self.backward[use[0]] == NONE]
        if not olds or not news:
            return
        if len(olds) == len(news) == 1:
            (old_user, slot), (new_user, _) = olds[0], news[0]
            # A weight that is not yet bound is an input, and is not its user's first operand.
            # An input also has an edge to its function.
            kind = self._old.nodes[a].kind
            is_weight = kind == "constant" or (kind == "input" and slot > 0)
            has_one_use = len(self._old.users[a]) == len(self._new.users[b]) == 1 + (kind == "input")
            if is_weight and has_one_use and self.before.ops[old_user] == self.after.ops[new_user]:
                self._match(old_user, new_user)
            else:
                self._consider((old_user, new_user), (a, b), upward=False)
            return
        groups = by_shared_key(
            ((user, (slot, self._old.ports[user][slot], self.before.below[-1][user])) for user, slot in olds),
            ((user, (slot, self._new.ports[user][slot], self.after.below[-1][user])) for user, slot in news),
        )
        for old_users, new_users in groups:
            if len(old_users) == len(new_users) == 1:
                self._consider((old_users[0], new_users[0]), (a, b), upward=False)
            elif revisit:
                self._break_ties(_Tier.WEAK, deque(old_users), deque(new_users), strict=True)
            else:
                self._later(_Tier.TIE, partial(self._tie_look_alikes, _Tier.TIE, old_users, new_users))
        if revisit:
            self._later(_Tier.REVISIT, partial(self._try_all_users, a, b))
            return
        self._later(_Tier.REVISIT, partial(self._look_at_users, a, b, revisit=True))
        # A user that has an edit downstream is in no group, but may be known by what it is computed from.
        old_grouped, new_grouped = ({user for group in groups for user in group[side]} for side in (0, 1))
        old_above, new_above = self.before.above[-1], self.after.above[-1]
        for old_users, new_users in by_shared_key(
            ((user, old_above[user]) for user, _ in olds), ((user, new_above[user]) for user, _ in news)
        ):
            if min(len(old_users), len(new_users)) == 1 and len(old_users) + len(new_users) <= _FEW:
                for pair in product(old_users, new_users):
                    if pair[0] not in old_grouped or pair[1] not in new_grouped:
                        self._consider(pair, (a, b), upward=False)

    def _try_all_users(self, a: int, b: int) -> None:
        olds = [user for user, _ in self._old.users[a] if self.forward[user] == NONE]
        news = [user for user, _ in self._new.users[b] if self.backward[user] == NONE]
        if len(olds) <= _FEW and len(news) <= _FEW:
            for pair in product(olds, news):
                self._consider(pair, (a, b), upward=False, may_be_sure=False)

    def _consider(self, pair: Pair, origin: Pair, *, upward: bool, may_be_sure: bool = True) -> None:
        a, b = pair
        above, below = self._agreements(a, b)
        ahead, behind = (above, below) if upward else (below, above)
        stretch = self._stretch(pair, origin)
        # The same operator on the same operands is the same node, whatever follows. The reverse is not so.
        is_alike = (ahead >= _STRONG and behind >= 2) or (not upward and above == FULL)
        if may_be_sure and is_alike and stretch <= _SURE_STRETCH:
            if above == below == FULL and not stretch:
                self._match(a, b)
            else:
                self._offer(_Tier.SURE, above + below - stretch, a, b)
            return
        if self.before.ops[a] != self.after.ops[b]:
            self._later(_Tier.REPLACED, partial(self._match_if_replaced, a, b), self._score(pair, origin))
        elif upward or self._old.nodes[a].kind != "call" or not self._old.is_function(origin[0]):
            self._offer(_Tier.WEAK, self._score(pair, origin), a, b)
        if upward and may_be_sure and self._old.sources[a] and self._new.sources[b]:
            self._later(_Tier.SEARCH, partial(self._search, pair, origin))

    def _agreements(self, a: int, b: int) -> tuple[int, int]:
        before, after = self.before, self.after
        return agreement(before.above, a, after.above, b), agreement(before.below, a, after.below, b)

    def _stretch(self, pair: Pair, origin: Pair) -> int:
        """How far out of step the pair is, with the pair that it was reached from or with the start."""
        if not self._old.sources[pair[0]] and not self._new.sources[pair[1]]:
            return 0
        old, new = self.before.positions, self.after.positions
        offset = old[pair[0]] - new[pair[1]]
        return min(abs(offset), abs(offset - old[origin[0]] + new[origin[1]]))

    def _score(self, pair: Pair, origin: Pair) -> int:
        a, b = pair
        old, new = self._old.nodes[a], self._new.nodes[b]
        slots = range(min(len(old.inputs), len(new.inputs), _FEW))
        kept_operands = sum(self.same_edge(a, slot, b, slot) for slot in slots)
        new_uses = self._new.users[b][:_FEW]
        kept_uses = sum((self.forward[user], slot) in new_uses for user, slot in self._old.users[a][:_FEW])
        return (
            sum(self._agreements(a, b))
            + 2 * (kept_operands + kept_uses)
            + 2 * same_results(old, new)
            + (old.name == new.name)
            - 2 * self._stretch(pair, origin).bit_length()
        )

    # Crossing an edit

    def _search(self, start: Pair, origin: Pair) -> None:
        """Offer the best pair among the unmatched ancestors of `start`, then search again."""
        if not self._are_free(*start):
            return
        olds = _window(self._old.sources, self.forward, start[0])
        news = _window(self._new.sources, self.backward, start[1])
        for level in (_STRONG - 1, 1, 0):
            old_hashes, new_hashes = self.before.above[level], self.after.above[level]
            groups = by_shared_key(((a, old_hashes[a]) for a in olds), ((b, new_hashes[b]) for b in news))
            pairs = [pair for group in groups for pair in self._most_in_step(*group, origin)]
            if level == _STRONG - 1:
                in_step = [pair for pair in pairs if self._stretch(pair, origin) <= _FOUND_STRETCH]
                tier, pairs = (_Tier.FOUND, in_step) if in_step else (_Tier.WEAK, pairs)
            else:
                tier = _Tier.WEAK
                pairs = [(a, b) for a, b in pairs if same_results(self._old.nodes[a], self._new.nodes[b])]
            if pairs:
                score, pair = max((self._score(p, origin) - (olds[p[0]] + news[p[1]]) // 2, p) for p in pairs)
                self._later(tier, partial(self._take_found, pair, start, origin), score)
                return

    def _most_in_step(self, olds: list[int], news: list[int], origin: Pair) -> Iterator[Pair]:
        """For each of `olds`, the one of `news` that is as far from `origin`."""
        old, new = self.before.positions, self.after.positions
        news = sorted(news, key=new.__getitem__)
        for a in olds:
            at = bisect_left(news, old[a] - old[origin[0]] + new[origin[1]], key=new.__getitem__)
            yield min(((a, b) for b in news[max(0, at - 1) : at + 1]), key=lambda p: self._stretch(p, origin))

    def _take_found(self, pair: Pair, start: Pair, origin: Pair) -> None:
        self._match(*pair)
        self._later(_Tier.SEARCH, partial(self._search, start, origin))

    def _match_if_replaced(self, a: int, b: int) -> None:
        """Match two different operators if they take the same operands, as far as is known."""
        old, new = self._old.nodes[a], self._new.nodes[b]
        if not self._are_free(a, b) or not {old.kind, new.kind} <= {"op", "call", "control"}:
            return
        olds = [
            source
            for source in self._old.operands(a)
            if source != NONE and source not in self.before.literals
        ]
        news = [
            source for source in self._new.operands(b) if source != NONE and source not in self.after.literals
        ]
        partners = {self.forward[source] for source in olds}
        if len(olds) != len(news) or partners != {s if self.backward[s] != NONE else NONE for s in news}:
            return
        users = {self.forward[user] for user, _ in self._old.users[a]}
        is_in_place = not users or any(user in users for user, _ in self._new.users[b])
        if (is_in_place and NONE not in partners) or (
            same_results(old, new) and (is_in_place or old.kind != new.kind)
        ):
            self._match(a, b)

    # Items that no edge from a pair singles out

    def _unmatched(self) -> tuple[list[int], list[int]]:
        olds, news = (
            [i for i, partner in enumerate(side) if partner == NONE] for side in (self.forward, self.backward)
        )
        return olds, news

    def _offer_look_alikes(self) -> None:
        olds, news = self._unmatched()
        if olds and news:
            self._tie_look_alikes(_Tier.UNIQUE, olds, news)
            for level in range(FULL - 1, _STRONG - 2, -1):
                self._later(_Tier.UNIQUE, partial(self._offer_unique, _Tier.UNIQUE, level), -len(olds) - 1)

    def _offer_unique(self, tier: _Tier, level: int) -> None:
        olds, news = self._unmatched()
        old_above, new_above = self.before.above[level], self.after.above[level]
        old_below, new_below = self.before.below[level], self.after.below[level]
        # A source's ancestors and a sink's users say nothing.
        groups = by_shared_key(
            ((a, old_above[a]) for a in olds if self._old.sources[a] or self._old.is_function(a)),
            ((b, new_above[b]) for b in news if self._new.sources[b] or self._new.is_function(b)),
        ) + by_shared_key(
            ((a, old_below[a]) for a in olds if self._old.users[a]),
            ((b, new_below[b]) for b in news if self._new.users[b]),
        )
        for (a, *old_rest), (b, *new_rest) in groups:
            if (
                not old_rest
                and not new_rest
                and (level or same_results(self._old.nodes[a], self._new.nodes[b]))
            ):
                self._later(tier, partial(self._match_unless_apart, a, b), sum(self._agreements(a, b)))

    def _offer_moved_stretches(self) -> None:
        """A long run of nodes that both models have left over has moved, even if it repeats itself."""
        olds, news = self._unmatched()
        level, old, new = _STRONG - 1, self.before, self.after
        for old_items, new_items in by_shared_key(
            ((a, (old.above[level][a], old.below[level][a])) for a in olds if self._old.sources[a]),
            ((b, (new.above[level][b], new.below[level][b])) for b in news if self._new.sources[b]),
        ):
            old_items.sort(key=old.positions.__getitem__)
            new_items.sort(key=new.positions.__getitem__)
            self._later(_Tier.LAST, partial(self._break_ties, _Tier.LAST, deque(old_items), deque(new_items)))

    def _match_unless_apart(self, a: int, b: int) -> None:
        """Look-alikes in two blocks are told apart by having matched neighbours, and none in common."""
        if self._are_free(a, b):
            olds = {self.forward[item] for item in _neighbours(self._old, a)} - {NONE}
            news = {item for item in _neighbours(self._new, b) if self.backward[item] != NONE}
            if not olds or not news or olds & news:
                self._match(a, b)

    def _match_unused_constants(self) -> None:
        """A weight that lost its only user is still there, and has nothing but its type to be known by."""
        sides = zip((self.before, self.after), self._unmatched(), strict=True)
        keyed = (
            [(item, side.labels[item]) for item in items if side.flow.nodes[item].kind == "constant"]
            for side, items in sides
        )
        for olds, news in by_shared_key(*keyed):
            olds.sort(key=lambda a: bool(self._old.users[a]))
            news.sort(key=lambda b: bool(self._new.users[b]))
            for a, b in zip(olds, news, strict=False):
                if not self._old.users[a] or not self._new.users[b]:
                    self._match(a, b)

    def _tie_look_alikes(self, tier: _Tier, olds: list[int], news: list[int]) -> None:
        """Pair items that have all the same surroundings, the rarest kinds and the earliest items first."""
        olds = sorted((a for a in olds if self.forward[a] == NONE), key=self.before.positions.__getitem__)
        news = sorted((b for b in news if self.backward[b] == NONE), key=self.after.positions.__getitem__)
        if olds and news:
            old_hashes, new_hashes = self.before.around, self.after.around
            for old, new in by_shared_key(
                ((a, old_hashes[a]) for a in olds), ((b, new_hashes[b]) for b in news)
            ):
                self._later(tier, partial(self._break_ties, tier, deque(old), deque(new)), -len(old))

    def _break_ties(self, tier: _Tier, olds: deque[int], news: deque[int], strict: bool = False) -> None:
        """Match one pair, and let the matching grow from it before the next is chosen."""
        while olds:
            a = olds.popleft()
            if self.forward[a] != NONE:
                continue
            while news and self.backward[news[0]] != NONE:
                news.popleft()
            for b in islice(news, _WINDOW):
                if self.backward[b] == NONE and self._fits_operands(a, b, strict):
                    self._match(a, b)
                    self._later(tier, partial(self._break_ties, tier, olds, news, strict), -len(olds))
                    return

    def _fits_operands(self, a: int, b: int, strict: bool) -> bool:
        """Whether the operands that are matched agree. If `strict`, all computed ones must be matched."""
        for old, new in islice(zip(self._old.sources[a], self._new.sources[b], strict=False), _WINDOW):
            if old == NONE or new == NONE or self.forward[old] == new:
                continue
            if not self._are_free(old, new) or (strict and self._old.sources[old]):
                return False
        return True


def _neighbours(flow: Flow, item: int) -> list[int]:
    """Those that tell where an item is, which a constant that all blocks share does not."""
    sources = [source for source in flow.sources[item] if source != NONE and len(flow.users[source]) <= _FEW]
    return sources + [user for user, _ in flow.users[item]]


def _window(sources: Sequence[Sequence[int]], partners: Sequence[int], start: int) -> dict[int, int]:
    """The nearest unmatched operators at and above `start`, each with its distance."""
    distances, pending = {start: 0}, deque([start])
    while pending and len(distances) < _WINDOW:
        item = pending.popleft()
        for source in sources[item][:_WINDOW]:
            if source != NONE and partners[source] == NONE and sources[source] and source not in distances:
                distances[source] = distances[item] + 1
                pending.append(source)
    return distances
