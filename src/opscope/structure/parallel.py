"""Parallel repeats: three or more branches of one form, from the same values into one join."""

from collections import defaultdict

from opscope.ir import Node
from opscope.structure.forms import Forms
from opscope.structure.groups import Label, nodes_of
from opscope.structure.tree import Block, Level, Tree

_FEWEST_BRANCHES = 3
_JOINING = frozenset({"concat", "add", "sum", ""})


def parallel_blocks(tree: Tree, forms: Forms, level: Level) -> list[Block]:
    alike: defaultdict[tuple[object, ...], list[list[int]]] = defaultdict(list)
    for last, numbers in _branches(forms, level).items():
        inside = set(numbers)
        sources = {other for number in numbers for other in level.feeders[number] if other not in inside}
        form = sorted(forms.of(level.units[number]) for number in numbers)
        alike[level.users[last][0], frozenset(sources), tuple(form)].append(numbers)
    blocks = []
    for branches in alike.values():
        units = [level.units[number] for number in branches[0]]
        is_named = len(units) == 1 and not isinstance(units[0], Node) and units[0].name and units[0].size > 1
        if len(branches) >= _FEWEST_BRANCHES and not is_named and any(map(forms.contractions, units)):
            attends = any(
                tree.words[node] in ("softmax", "dot_product") for unit in units for node in nodes_of(unit)
            )
            label = Label("parallel", "Head", family="attention") if attends else Label("parallel", "Branch")
            blocks += [Block([level.units[number] for number in numbers], label) for numbers in branches]
    return blocks


def _branches(forms: Forms, level: Level) -> dict[int, list[int]]:
    """By its last unit, each branch into a wide join: the units that lead nowhere else."""
    joins = {
        number
        for number, feeders in enumerate(level.feeders)
        if len(feeders) >= _FEWEST_BRANCHES and forms.word(level.units[number]) in _JOINING
    }
    last_of: dict[int, int] = {}
    for number in reversed(range(max(joins, default=0))):
        users, unit = level.users[number], level.units[number]
        if not users or (isinstance(unit, Node) and unit.kind == "input"):
            continue
        if users[0] in last_of and all(last_of.get(user) == last_of[users[0]] for user in users):
            last_of[number] = last_of[users[0]]
        elif len(users) == 1 and users[0] in joins:
            last_of[number] = number
    branches: defaultdict[int, list[int]] = defaultdict(list)
    for number in reversed(last_of):
        branches[last_of[number]].append(number)
    return branches
