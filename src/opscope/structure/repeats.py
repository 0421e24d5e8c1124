"""Repeats along a chain, of several steps each: layers, unrolled turns, blocks with no skip."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from opscope.operators.vocabulary import ACTIVATIONS
from opscope.structure.chains import Chain, Network
from opscope.structure.forks import Fork
from opscope.structure.forms import Forms
from opscope.structure.groups import NO_LABEL, Child, Group, Label
from opscope.structure.tree import Block, Tree

_LONGEST_PERIOD = 64
_NEXT_OCCURRENCES = 6
_MOST_PERIODS = 12
# A longer fork may go round a whole repeat, as a gate goes round a scan.
_LONGEST_LINK = 12
_FEWEST_TURNS = 4
_LARGEST_PART_OF_TURN = 64
_LETTERS = {"attention": "a", "mlp": "m", "moe": "m"}
_LAYER = re.compile("a{1,2}m(?!m)")
_PICKS = ("slice", "gather")
_TURN = Label("step", "Step")


@dataclass(slots=True)
class _Link:
    """Steps that belong together: one, or all that a skip goes round, with what lies beside them."""

    numbers: list[int]
    units: list[Child]
    token: int


@dataclass(frozen=True, slots=True)
class _Run:
    start: int
    end: int
    period: int


class Repeats:
    def __init__(self, tree: Tree, forms: Forms, network: Network, chain: Chain, forks: list[Fork]) -> None:
        self._tree, self._forms, self._network = tree, forms, network
        self._numbers: dict[Hashable, int] = {}
        self._links = [self._link(numbers) for numbers in self._link_numbers(chain, forks)]
        self._tokens = [link.token for link in self._links]
        self._is_taken = [False] * len(self._links)

    def transformer_layers(self) -> list[Block]:
        """Attention and then an MLP, each in a residual block, are a layer, repeated or not."""
        letters = "".join(map(self._sublayer_letter, self._links))
        # With an MLP before its attention too, a layer starts elsewhere, and only its repetition tells where.
        if letters.lstrip("-").startswith("m") or _LAYER.fullmatch(letters):
            return []
        return [self._take(*match.span(), NO_LABEL) for match in _LAYER.finditer(letters)]

    def _sublayer_letter(self, link: _Link) -> str:
        unit = link.units[-1]
        if not isinstance(unit, Group) or not unit.bypass:
            return "-"
        working = [inner for inner in self._tree.level(unit).units if self._forms.contractions(inner)]
        return _LETTERS.get(self._forms.word(working[0]), "?") if len(working) == 1 else "?"

    def blocks_without_skips(self) -> list[Block]:
        """Steps that do what a residual block on the chain does, as where a MobileNet changes its width."""
        forms, links = self._forms, self._links
        trunks = [self._loose_trunk(link) for link in links]
        residuals = (link.units[0] for link in links if _is_residual(link.units[0]))
        motifs = sorted(
            {forms.trunk(unit) for unit in residuals if self._is_convolutional(unit)}, key=len, reverse=True
        )
        blocks = []
        for motif in motifs[:_MOST_PERIODS]:
            for start in range(len(links)):
                end, matched = start, 0
                while end < len(links) and not self._is_taken[end] and matched < len(motif):
                    if not trunks[end] or motif[matched : matched + len(trunks[end])] != trunks[end]:
                        break
                    matched, end = matched + len(trunks[end]), end + 1
                if matched == len(motif) and end - start > 1:
                    blocks.append(self._take(start, end, NO_LABEL))
        return blocks

    def blocks(self, is_crowded: bool) -> list[Block]:
        blocks: list[Block] = []
        patterns: dict[tuple[int, ...], Label] = {}
        for run in sorted(self._runs(), key=lambda run: (run.period - (run.end - run.start), run.period)):
            start, end = self._free_part(run)
            if end - start < 2 * run.period:
                continue
            if run.period == 1 and len(self._links[start].units) == 1:
                self._is_taken[start:end] = [True] * (end - start)
            elif (label := self._label(start, end, run.period, is_crowded)) is not None:
                start = self._best_phase(start, end, run.period)
                starts = range(start, end - run.period + 1, run.period)
                blocks += [self._take(at, at + run.period, label) for at in starts]
                blocks += [
                    self._take(at.start, at.stop, label)
                    for at in self._outer_turns(start, end, run.period)
                    if at
                ]
                patterns[tuple(self._tokens[start : start + run.period])] = label
        for pattern, label in list(patterns.items())[:_MOST_PERIODS]:
            for start, token in enumerate(self._tokens):
                end = start + len(pattern)
                if (
                    token == pattern[0]
                    and tuple(self._tokens[start:end]) == pattern
                    and not any(self._is_taken[start:end])
                ):
                    blocks.append(self._take(start, end, label))
        return blocks

    def _link_numbers(self, chain: Chain, forks: list[Fork]) -> Iterator[list[int]]:
        forks = [fork for fork in forks if fork.end - fork.start <= _LONGEST_LINK]
        inner = {step for fork in forks for step in range(fork.start + 1, fork.end)}
        local = {step: fork.start for fork in forks for step in range(fork.start + 1, fork.end + 1)}
        numbers: list[int] = []
        for step, unit in enumerate(chain.steps):
            if self._network.units[unit] is None:
                continue
            # What lies on a long skip belongs to neither of its ends.
            numbers += (
                n
                for n in chain.branches.get(step, ())
                if chain.start_of[n] >= local.get(step, step) or self._network.word(n) in _PICKS
            )
            numbers += (*chain.helpers.get(step, ()), unit)
            # Padding is a way to write the convolution that follows.
            if step not in inner and self._network.word(unit) != "pad":
                yield numbers
                numbers = []

    def _link(self, numbers: list[int]) -> _Link:
        units = self._network.children(numbers)
        trunks = sorted(filter(None, map(self._forms.trunk, units)))
        return _Link(numbers, units, self._numbers.setdefault(tuple(trunks), len(self._numbers)))

    def _loose_trunk(self, link: _Link) -> tuple[int, ...]:
        return () if any(map(_is_residual, link.units)) else sum(map(self._forms.trunk, link.units), ())

    def _is_convolutional(self, unit: Child) -> bool:
        return all(self._tree.words[node] == "conv" for node in self._forms.contractions(unit))

    def _runs(self) -> Iterator[_Run]:
        tokens = self._tokens
        seen: defaultdict[int, list[int]] = defaultdict(list)
        distances: Counter[int] = Counter()
        for at, token in enumerate(tokens):
            distances.update(at - earlier for earlier in seen[token][-_NEXT_OCCURRENCES:])
            seen[token].append(at)
        likely = [
            period for period, count in distances.most_common() if period <= min(count, _LONGEST_PERIOD)
        ]
        for period in likely[:_MOST_PERIODS]:
            start = 0
            for at in range(len(tokens) - period + 1):
                if at + period == len(tokens) or tokens[at] != tokens[at + period]:
                    if at - start >= period:
                        yield _Run(start, at + period, period)
                    start = at + 1

    def _free_part(self, run: _Run) -> tuple[int, int]:
        start = next((at for at in range(run.start, run.end) if not self._is_taken[at]), run.end)
        return start, next((at for at in range(start, run.end) if self._is_taken[at]), run.end)

    def _label(self, start: int, end: int, period: int, is_crowded: bool) -> Label | None:
        """None where the repeat is no block, as a convolution and its pooling are none."""
        forms, links = self._forms, self._links[start : start + period]
        units = [unit for link in links for unit in link.units]
        if any(
            forms.enlarges(unit) or (forms.word(unit) == "pool" and forms.shrinks(unit)) for unit in units
        ):
            return None
        is_tapped = any(not self._network.tapped.isdisjoint(link.numbers) for link in links)
        has_blocks = any(isinstance(unit, Group) and unit.label.concept in _BLOCKS for unit in units)
        if has_blocks and any(map(forms.shrinks, units)) and period > 2:
            return None
        picks = any(forms.word(unit) in _PICKS for unit in units)
        is_small = all(self._tree.size_of(unit) <= _LARGEST_PART_OF_TURN for unit in units)
        if (
            is_tapped
            and picks
            and is_small
            and not has_blocks
            and (end - start) // period >= _FEWEST_TURNS - 1
        ):
            return _TURN
        return NO_LABEL if (is_crowded or has_blocks) and any(map(forms.contractions, units)) else None

    def _best_phase(self, start: int, end: int, period: int) -> int:
        def merit(at: int) -> float:
            first, last = self._links[at], self._links[at + period - 1]
            closing = self._network.word(last.numbers[-1])
            words = (
                self._tree.words[node] for unit in first.units for node in getattr(unit, "nodes", [unit])
            )
            return (
                2 * ((end - at) // period + sum(map(bool, self._outer_turns(at, end, period))))
                + 3 * any(word in ("softmax", "dot_product", "attention") for word in words)
                + 1.5 * (closing in _BLOCKS or closing in ACTIVATIONS)
                + (closing in ("add", "concat"))
            )

        return max(range(start, min(start + period, end - 2 * period + 1)), key=merit)

    def _outer_turns(self, start: int, end: int, period: int) -> Iterator[range]:
        """A loop's first turn has its state from elsewhere and its last hands none on: their ways differ."""
        wanted = sorted(
            self._forms.of(unit) for link in self._links[start : start + period] for unit in link.units
        )
        for outwards in (range(start - 1, -1, -1), range(end - (end - start) % period, len(self._links))):
            forms: list[int] = []
            passed: list[int] = []
            for at in outwards:
                if self._is_taken[at] or len(forms) >= len(wanted):
                    break
                forms += map(self._forms.of, self._links[at].units)
                passed.append(at)
            yield range(min(passed), max(passed) + 1) if sorted(forms) == wanted else range(0)

    def _take(self, start: int, end: int, label: Label) -> Block:
        self._is_taken[start:end] = [True] * (end - start)
        return Block([unit for link in self._links[start:end] for unit in link.units], label)


_BLOCKS = frozenset({"residual", "fork", "dense_connection", "attention", "mlp", "moe"})


def _is_residual(unit: Child) -> bool:
    return isinstance(unit, Group) and bool(unit.bypass)
