"""Which groups get a frame, and which loose operators get one."""

import re
from itertools import groupby, takewhile

from opscope.ir import Node
from opscope.operators.facts import family
from opscope.operators.titles import listed
from opscope.structure.groups import Child, Group, Label, Stack
from opscope.structure.tree import Block, Tree

# In a level with no more boxes than this, every single layer can have its own.
ROOMY_LEVEL = 12
_MOST_BOXES_OF_STAGES = 24
_WRAPPER_SHARE = 0.85
_WRAPPER_NAME = re.compile(r"(^|\.)(model|module|transformer|net|network|sequential|functional)(_\d+)?$")
_LONG_STRETCH = 8
_CROWDED_LEVEL = 20


def is_terminal(child: Child) -> bool:
    return isinstance(child, Node) and child.kind in ("input", "output")


def unframe_wrappers(tree: Tree) -> None:
    """A frame round the whole model, or all but its head, would say nothing."""
    parts = [child for child in tree.root.children if tree.size_of(child) and not is_terminal(child)]
    total = sum(map(tree.size_of, parts))
    while wrapper := next(
        (p for p in parts if isinstance(p, Group) and p.size >= _WRAPPER_SHARE * total), None
    ):
        if wrapper.kind not in ("scope", "block") or tree.is_kept(wrapper) or wrapper.label.is_atom:
            return
        if len(parts) > 1 and not _WRAPPER_NAME.search(wrapper.name):
            return
        wrapper.is_framed = False
        parts.remove(wrapper)
        parts += filter(tree.size_of, wrapper.children)


def frame_sparingly(tree: Tree, group: Group) -> None:
    """Found frames are for making a level short. One that is short without them shows its skips."""
    if group.kind in ("scope", "block") and not tree.is_kept(group) and (stack := lone_stack(group)):
        # A frame round one stack would only hide how many it has.
        group.is_framed = stack.members[0].label.is_atom and group.kind == "scope"
    for concepts, most in ((("residual", "fork"), ROOMY_LEVEL), (("stage",), _MOST_BOXES_OF_STAGES)):
        stacked = {member for stack in group.stacks for member in stack.members}
        optional = [
            child
            for child in group.children
            if isinstance(child, Group) and child.kind == "block" and child.label.concept in concepts
            if child.is_framed and child not in stacked
        ]
        counts = [_box_count(tree, child) for child in optional]
        is_short = optional and _box_count(tree, group) + sum(counts) - len(optional) <= most
        for child, count in zip(optional, counts, strict=True):
            child.is_framed = not is_short and count > 1


def take_in_decisions(tree: Tree) -> None:
    """A value that Python only reads leads nowhere, so no block claims it. It joins those that make it."""
    model = tree.model
    for node in (model[it.node] for it in model._remarks.decisions if it.node in model):
        sources = tree.flow.inputs[node] if node in tree.home else ()
        if len(sources) == 1 and not any(value.consumers for value in node.outputs):
            own, theirs = tree.home[node].lineage(), tree.home[sources[0]].lineage()
            inner = list(takewhile(lambda group: group.kind == "block", theirs[len(own) :]))
            # A box that reads as one operator would hide a decision on its result.
            inner = [it for it in inner if not it.label.is_atom or it.nodes[-1] is not sources[0]]
            if theirs[: len(own)] == own and inner:
                tree.sink(node, inner[-1])


def lone_stack(group: Group) -> Stack | None:
    """The stack that is all there is to a group, however many modules wrap it."""
    for stack in group.stacks:
        if sum(member.size for member in stack.members) == group.size:
            return stack
    wrappers = (it for it in group.children if isinstance(it, Group) and it.size == group.size)
    return next((lone_stack(wrapper) for wrapper in wrappers if not wrapper.is_framed), None)


def _box_count(tree: Tree, group: Group) -> int:
    count = -sum(len(stack.members) - 1 for stack in group.stacks)
    for child in group.children:
        if isinstance(child, Group) and not child.is_framed:
            count += _box_count(tree, child)
        elif tree.size_of(child) and not is_terminal(child):
            count += 1
    return count


def gather_stretches(tree: Tree, group: Group) -> None:
    """Operators that belong to no module can bury the modules beside them. Long stretches become groups."""
    if len(group.children) <= _CROWDED_LEVEL:
        return
    units = [child for child in group.children if tree.size_of(child)]
    if not any(isinstance(unit, Group) and unit.size > 1 for unit in units):
        return
    runs = [list(run) for is_loose, run in groupby(units, _is_loose) if is_loose]
    if sum(map(len, runs)) > _CROWDED_LEVEL:
        tree.wrap(group, [Block(run, _stretch_label(tree, run)) for run in runs if len(run) >= _LONG_STRETCH])


def _is_loose(child: Child) -> bool:
    return isinstance(child, Node) and not is_terminal(child)


def _stretch_label(tree: Tree, run: list[Child]) -> Label:
    nodes = [node for node in run if isinstance(node, Node)]
    families = {family(tree.model, node) for node in nodes}
    detail = listed(tree.model, nodes)
    if families <= {"shape"}:
        return Label("stretch", "Rearranging", detail, "shape")
    is_arithmetic = families <= {"shape", "elementwise", "reduction", "activation"}
    return Label("stretch", "Arithmetic" if is_arithmetic else "Operators", detail)
