"""Stages: the steps of a convolutional chain between two changes of resolution."""

from dataclasses import replace

from opscope.ir import Node
from opscope.operators.primitives import uniform_attr
from opscope.structure.chains import Chain, Network
from opscope.structure.forms import Forms
from opscope.structure.framing import lone_stack
from opscope.structure.groups import Child, Group, Label
from opscope.structure.tree import Block, Tree

_FEWEST_STAGES = 2
_LATERAL = Label("lateral", "Side branch", family="convolution")


def stage_blocks(tree: Tree, forms: Forms, network: Network, chain: Chain) -> list[Block]:
    """A long skip, as in a U or a pyramid, joins between two stages."""
    steps = [(at, unit) for at, step in enumerate(chain.steps) if (unit := network.units[step]) is not None]
    if not any(forms.shrinks(unit) for _, unit in steps):
        return []
    last_join = max(
        (at for at, step in enumerate(chain.steps) if network.word(step) in ("add", "concat")),
        default=len(chain.steps),
    )
    stages: list[list[Child]] = [[]]
    for at, unit in steps:
        work = forms.contractions(unit)
        is_convolutional = any(tree.words[node] == "conv" for node in work)
        is_between = not work and (
            forms.word(unit) in ("pool", "mean") or len(network.feeders[chain.steps[at]]) > 1
        )
        # The head that follows the last skip is one stage, though it may enlarge.
        enlarges = at < last_join and forms.enlarges(unit)
        if forms.shrinks(unit) or enlarges or is_between or (work and not is_convolutional):
            stages.append([])
        if is_convolutional or (stages[-1] and not is_between and not work):
            stages[-1] += (*network.children(chain.helpers.get(at, ())), unit)
    stages = [units for units in stages if sum(len(forms.contractions(unit)) for unit in units) > 1]
    if len(stages) < _FEWEST_STAGES:
        return []
    titles = [f"Stage {number}" for number in range(1, len(stages) + 1)]
    if any(map(forms.enlarges, stages[-1])):
        titles[-1] = "Upsampling"
    return [
        Block(units, Label("stage", title, _resolution(tree, forms, units), "convolution"))
        for title, units in zip(titles, stages, strict=True)
    ]


def lateral_blocks(forms: Forms, network: Network, chains: list[Chain]) -> list[Block]:
    """In a pyramid, each row of layers that leaves the main way, as one block."""
    if not chains or not any(map(forms.enlarges, network.children(chains[0].steps))):
        return []
    rows = (chain.steps for chain in chains[1:] if not chain.skips)
    plain = (network.children(row) for row in rows if all(len(network.users[unit]) == 1 for unit in row[:-1]))
    return [Block(units, _LATERAL) for units in plain if len(units) > 1 and forms.word(units[0]) == "conv"]


def tell_stage(group: Group, stage: Label) -> None:
    """A stage seldom has a frame, so its stack says which it is."""
    stack = group.stacks[0] if len(group.stacks) == 1 else lone_stack(group)
    if stack and not stack.label.is_atom and (stage.detail or stack.label.family == "convolution"):
        stack.label = replace(
            stack.label, detail=" · ".join(filter(None, (stage.title.lower(), stage.detail)))
        )


def _resolution(tree: Tree, forms: Forms, units: list[Child]) -> str:
    """That of the largest map, as an excitation's convolutions work on a single pixel."""
    last = next(work for unit in reversed(units) if (work := forms.contractions(unit)))
    return max((_map_size(tree, node) for node in last[-3:]), key=len)


def _map_size(tree: Tree, node: Node) -> str:
    layout, shape = uniform_attr(tree.model, node, "Data format") or "", node.outputs[0].shape or ()
    if len(layout) != len(shape):
        return ""
    sizes = [size for axis, size in zip(layout, shape, strict=True) if axis not in "NC"]
    return (
        "×".join(map(str, sizes))
        if all(isinstance(size, int) for size in sizes) and set(sizes) != {1}
        else ""
    )
