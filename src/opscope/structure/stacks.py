"""Stacks: groups of one form that follow each other, or stand side by side."""

from collections import Counter
from itertools import pairwise
from math import inf

from opscope.ir import Dim
from opscope.structure.describing import describe
from opscope.structure.forms import Forms, without_numbers
from opscope.structure.framing import ROOMY_LEVEL, lone_stack
from opscope.structure.groups import Child, Group, Label, Likeness, Stack
from opscope.structure.ordering import contracted
from opscope.structure.sameness import are_same, share_weights
from opscope.structure.tree import Level, Tree

# How many other children may lie between two members.
_LONGEST_GAP = 32
_MOST_VARIANTS_COMPARED = 3


def find_stacks(tree: Tree, forms: Forms, group: Group, is_stage_of_crowd: bool) -> None:
    """Single layers stack only where boxes are scarce, as in the stages of a long plain network."""
    if sum(isinstance(child, Group) for child in group.children) < 2:
        return
    level = tree.level(group)
    runs = [run for run in _Runs(tree, forms, level).find() if len(run) > 1]
    for run in contracted(level.feeders, runs) if runs else ():
        members = [unit for number in run if isinstance(unit := level.units[number], Group)]
        if len(members) > 1:
            group.stacks += _stacks_of(tree, members, len(level.units) > ROOMY_LEVEL, is_stage_of_crowd)
    # A member may have lost its frame for holding only a stack, and needs it to be counted.
    for member in (member for stack in group.stacks for member in stack.members):
        if not member.is_framed:
            member.is_framed = True
            _unstack_pair(tree, forms, member)


def _unstack_pair(tree: Tree, forms: Forms, group: Group) -> None:
    """A pair, such as the two mixing steps of a layer, is easier to read than to step through."""
    if (stack := lone_stack(group)) and len(stack.members) == 2 and (owner := stack.members[0].parent):
        owner.stacks.remove(stack)
        describe(tree, forms, group)


class _Runs:
    def __init__(self, tree: Tree, forms: Forms, level: Level) -> None:
        self._tree, self._forms, self._level = tree, forms, level

    def find(self) -> list[list[int]]:
        runs: list[list[int]] = []
        taken: set[int] = set()
        for start, unit in enumerate(self._level.units):
            if start not in taken and self._may_stack(unit):
                runs.append(self._run_from(start, taken))
                taken.update(runs[-1])
        return runs

    def _run_from(self, start: int, taken: set[int]) -> list[int]:
        """What lies between two members goes before the run, or after it if the run feeds it."""
        units, feeders = self._level.units, self._level.feeders
        run, members, fed = [start], {start}, set[int]()
        at = start + 1
        while at < len(units) and at - run[-1] <= _LONGEST_GAP:
            is_blocked = not fed.isdisjoint(feeders[at])
            if not is_blocked and at not in taken and self._continues(run[-1], at):
                run.append(at)
                members.add(at)
            elif is_blocked or not members.isdisjoint(feeders[at]):
                fed.add(at)
            at += 1
        return run

    def _may_stack(self, unit: Child) -> bool:
        if not isinstance(unit, Group) or unit.kind not in ("scope", "block") or self._tree.is_kept(unit):
            return False
        pinned = self._tree.flow.pinned
        return not pinned or not any(node in pinned for node in unit.nodes)

    def _continues(self, last: int, following: int) -> bool:
        forms, level = self._forms, self._level
        one, other = level.units[last], level.units[following]
        if not (isinstance(one, Group) and isinstance(other, Group) and self._may_stack(other)):
            return False
        if one.class_name != other.class_name:
            return False
        if last not in level.feeders[following]:
            # Side by side, `query` and `key` are alike but are no repetition.
            is_numbered = one.name != other.name and without_numbers(one.name) == without_numbers(other.name)
            is_listed = one.name.rpartition(".")[2].isdigit()
            is_numbered &= is_listed or set(level.feeders[last]) == set(level.feeders[following])
            is_branch = all("parallel" in (it.label.concept, *it.label.tags) for it in (one, other))
            has_one_shape = _result_shape(one) == _result_shape(other)
            return (is_numbered or is_branch) and forms.of(one) == forms.of(other) and has_one_shape
        if forms.of(one) != forms.of(other):
            has_skip = forms.has_skip(one) or forms.has_skip(other)
            if not (has_skip and forms.trunk(one) and forms.trunk(one) == forms.trunk(other)):
                return False
        # A stage starts where the resolution changes, and a level of a U keeps its skip.
        return not (forms.shrinks(other) or forms.enlarges(other))


def _result_shape(group: Group) -> list[Dim]:
    """Less the first size, as each expert gets its own number of tokens."""
    return [size for value in group.nodes[-1].outputs[:1] for size in (value.shape or ())[1:]]


def _stacks_of(tree: Tree, members: list[Group], is_crowded: bool, is_stage_of_crowd: bool) -> list[Stack]:
    shares_weights = share_weights(tree, members)
    are_layers = members[0].size == 1 or (members[0].label.is_atom and not members[0].name)
    fewest = 2 if is_stage_of_crowd else 3 if is_crowded or shares_weights else inf
    if are_layers and len(members) < fewest:
        return []
    variants = _variants(tree, members)
    if shares_weights or len(set(variants)) == 1:
        likeness = Likeness.SAME_WEIGHTS if shares_weights else Likeness.SAME
        return [Stack(members, likeness, variants, members[0].label)]
    # An encoder and a decoder may have one form, and are no repetition for that.
    is_mixed = len({member.label.title for member in members}) > 1 and members[0].label.is_atom
    if is_mixed or len({without_numbers(member.name) for member in members}) > 1:
        return _stacks_of_equals(members, variants)
    return [Stack(members, _likeness(members, variants), variants, _common_label(members))]


def _variants(tree: Tree, members: list[Group]) -> list[int]:
    """Per member, the number of the first that is the same."""
    variants, latest = [0], {0: members[0]}
    for number, member in enumerate(members[1:], start=1):
        variant = number
        for candidate, other in list(reversed(latest.items()))[:_MOST_VARIANTS_COMPARED]:
            if other.form == member.form and are_same(tree, other, member):
                variant = candidate
                break
        latest.pop(variant, None)
        latest[variant] = member
        variants.append(variant)
    return variants


def _stacks_of_equals(members: list[Group], variants: list[int]) -> list[Stack]:
    edges = [0, *(at for at in range(1, len(members)) if variants[at] != variants[at - 1]), len(members)]
    return [
        Stack(members[start:end], Likeness.SAME, [0] * (end - start), members[start].label)
        for start, end in pairwise(edges)
        if end - start > 1
    ]


def _likeness(members: list[Group], variants: list[int]) -> Likeness:
    if len({member.form for member in members}) > 1:
        return Likeness.BUT_FOR_SKIPS
    # The first block often prepares what the others share.
    rest = variants if variants[0] in variants[1:] else variants[1:]
    for period in range(2, len(members) // 2 + 1):
        if len(set(rest)) > 1 and rest[period:] == rest[:-period]:
            return Likeness.ALTERNATING if period == 2 else Likeness.IN_TURNS
        if period > 16:
            break
    return Likeness.FORM


def _common_label(members: list[Group]) -> Label:
    """What is true of all. If some have no skip, the others are no less what those are."""
    skipless = [member for member in members if "residual" not in (member.label.concept, *member.label.tags)]
    plain = skipless or [member for member in members if "projection" not in member.label.tags] or members
    title = Counter(member.label.title for member in plain).most_common(1)[0][0]
    label = next(member.label for member in plain if member.label.title == title)
    details = {member.label.detail for member in members}
    detail = label.detail if len(details) == 1 else ""
    return Label(label.concept, title, detail, label.family, is_atom=label.is_atom)
