"""Forks that meet again: residual blocks, squeeze-and-excitation, dense connections and parallel branches."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

from opscope.operators.primitives import fused_activation
from opscope.operators.vocabulary import ACTIVATIONS, NORMS
from opscope.structure.chains import Chain, Network, Skip
from opscope.structure.forms import Forms
from opscope.structure.groups import Child, Label, nodes_of
from opscope.structure.tree import Block, Tree

_ADDING = frozenset({"add", "add_layernorm", "add_rmsnorm"})
_GATES = frozenset({"sigmoid", "hardsigmoid", "clip", "relu6"})
_MOST_STEPS = 200
_MOST_DENSE_WORK = 3

_RESIDUAL = Label("residual", "Residual block")
_PROJECTED = Label("residual", "Residual block with projection", tags=("projection",))
_EXCITATION = Label("squeeze_excitation", "Squeeze-and-excitation", family="pooling")
_DENSE = Label("dense_connection", "Densely connected layer", "concat with its input", "convolution")
_CONCATENATED = Label("fork", "Block", "concat with its input")
_HALVES = Label("fork", "Branches", "split + concat")
_U_LEVEL = Label("fork", "Down and up", "concat with its input", "convolution", ("u_level",))


@dataclass(slots=True)
class Fork:
    """The steps of a chain that overlapping skips go round: those after `start`, up to the join at `end`."""

    start: int
    end: int
    # Those that end at the join.
    skips: list[Skip]


def forks_of(forms: Forms, network: Network, chain: Chain) -> list[Fork]:
    forks: list[Fork] = []
    for skip in _local_skips(forms, network, chain):
        fork = Fork(skip.start, skip.end, [skip])
        while forks and forks[-1].end > fork.start:
            earlier = forks.pop()
            fork.start = min(fork.start, earlier.start)
            if earlier.end == fork.end:
                earlier.skips += fork.skips
                fork.skips = earlier.skips
        forks.append(fork)
    return forks


def _local_skips(forms: Forms, network: Network, chain: Chain) -> list[Skip]:
    """Less the long ones: those of a U or a pyramid, and those that go round several residual blocks."""
    if len(chain.skips) < 2 and len(chain.steps) < 4:
        return chain.skips

    def counter(test: Callable[[Child], object]) -> Callable[[Skip], int]:
        units = (network.units[step] for step in chain.steps)
        totals = list(accumulate(unit is not None and bool(test(unit)) for unit in units))
        return lambda skip: totals[skip.end] - totals[skip.start]

    enlarging, shrinking, working = (
        counter(forms.enlarges),
        counter(forms.shrinks),
        counter(forms.contractions),
    )
    are_blocks = counter(lambda unit: getattr(unit, "bypass", None))
    joins = sorted(
        {skip.end for skip in chain.skips if network.word(chain.steps[skip.end]) in _ADDING and working(skip)}
    )
    return [
        skip
        for skip in chain.skips
        if not (enlarging(skip) and (shrinking(skip) or network.word(chain.steps[skip.end - 1]) == "resize"))
        and bisect_left(joins, skip.end) - bisect_right(joins, skip.start) + are_blocks(skip) < 2
        and skip.end - skip.start <= _MOST_STEPS
    ]


class Namer:
    """Makes a block of a fork whose shape has a name."""

    def __init__(self, tree: Tree, forms: Forms, network: Network, chain: Chain) -> None:
        self._tree, self._forms, self._network, self._chain = tree, forms, network, chain

    def block(self, fork: Fork) -> Block | None:
        network, chain = self._network, self._chain
        inside = set(chain.steps[fork.start + 1 : fork.end + 1])
        for step in range(fork.start + 1, fork.end + 1):
            inside.update(
                unit for unit in chain.beside(step) if chain.start_of.get(unit, fork.start) >= fork.start
            )
        join = chain.steps[fork.end]
        is_closed = all(inside.issuperset(network.users[unit]) for unit in inside if unit != join)
        main = network.children(chain.steps[fork.start + 1 : fork.end])
        if not is_closed or not self._work(main):
            return None
        word, bypass, source = network.word(join), list[int](), chain.steps[fork.start]
        if word in _ADDING and (shortcut := self._shortcut(fork, inside, main)) is not None:
            label = _PROJECTED if self._work(network.children(shortcut)) else _RESIDUAL
            bypass = [*shortcut, join, *self._tail(fork)]
            if (
                label is _PROJECTED
                and network.word(source) in NORMS
                and inside.issuperset(network.users[source])
            ):
                # Where norms come first, a block's projection shares the norm of its main way.
                inside.add(source)
        elif word == "mul" and self._is_direct(fork) and self._excites(main):
            label = _EXCITATION
        elif word == "concat" and self._is_direct(fork) and len(fork.skips) == 1:
            has_one_source = all({source, *inside}.issuperset(network.feeders[unit]) for unit in inside)
            is_split = network.word(source) == "split"
            label = _HALVES if is_split else self._concatenation_label(main, has_one_source)
            if label is _HALVES and inside.issuperset(network.users[source]):
                inside.add(source)
        elif word in ("concat", "add") and all(skip.start == fork.start for skip in fork.skips):
            label = self._branches_label(fork, main)
        else:
            return None
        return Block(
            network.children(inside.union(bypass)), label, network.children(bypass), network.units[join]
        )

    def _work(self, units: list[Child]) -> int:
        return sum(len(self._forms.contractions(unit)) for unit in units)

    def _is_direct(self, fork: Fork) -> bool:
        return any(skip.last == self._chain.steps[fork.start] for skip in fork.skips)

    def _shortcut(self, fork: Fork, inside: set[int], main: list[Child]) -> list[int] | None:
        """The units on the one skip from the fork to the join, if it does little beside the main way."""
        if len(fork.skips) != 1 or fork.skips[0].start != fork.start:
            return None
        units, unit = [], fork.skips[0].last
        while unit in inside:
            units.append(unit)
            if len(self._network.feeders[unit]) != 1:
                return None
            unit = self._network.feeders[unit][0]
        work = self._work(self._network.children(units))
        is_lora = any(self._forms.word(step) == "lora" for step in main)
        return units if work <= 1 and work < self._work(main) and not is_lora else None

    def _tail(self, fork: Fork) -> list[int]:
        """The activation after the addition or, in a block that starts with none, the norm."""
        network, steps = self._network, self._chain.steps
        if fork.end + 1 == len(steps):
            return []
        join, following = steps[fork.end], steps[fork.end + 1]
        if network.users[join] != [following] or network.feeders[following] != [join]:
            return []
        word = network.word(following)
        ends_in_norm = word in NORMS - {"batchnorm"} and network.word(steps[fork.start + 1]) not in NORMS
        return [following] if word in ACTIVATIONS or word == "clip" or ends_in_norm else []

    def _excites(self, main: list[Child]) -> bool:
        nodes = [node for unit in main for node in nodes_of(unit)]
        words = [self._tree.words[node] for node in nodes]
        words += (fused_activation(self._tree.model, node) for node in nodes if self._tree.words[node])
        return self._forms.word(main[0]) in ("pool", "mean") and not _GATES.isdisjoint(words)

    def _concatenation_label(self, main: list[Child], has_one_source: bool) -> Label:
        nodes = [node for unit in main for node in nodes_of(unit)]
        if any(map(self._forms.shrinks, nodes)) and any(map(self._forms.enlarges, nodes)):
            return _U_LEVEL
        return _DENSE if has_one_source and self._work(main) <= _MOST_DENSE_WORK else _CONCATENATED

    def _branches_label(self, fork: Fork, main: list[Child]) -> Label:
        count, is_concat = len(fork.skips) + 1, self._network.word(self._chain.steps[fork.end]) == "concat"
        detail = f"{count} branches + {'concat' if is_concat else 'add'}"
        is_convolutional = any(self._tree.words[node] == "conv" for unit in main for node in nodes_of(unit))
        if is_concat and is_convolutional and count > 2 and self._work(main) > 1:
            return Label("fork", "Inception block", detail, "convolution", ("inception",))
        return Label("fork", "Branches", detail, "convolution" if is_convolutional else "")
