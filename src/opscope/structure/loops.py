"""A loop whose turns are known says how many they are. One over layers reads as a stack of them."""

from opscope.operators.work import trip_count
from opscope.structure.flow import Role
from opscope.structure.groups import Group
from opscope.structure.tree import Tree


def holds_layers(tree: Tree, group: Group) -> bool:
    """Whether it is the body of a loop that lines pass straight into."""
    loop = group.parent.owner if group.kind == "region" and group.parent else None
    return loop is not None and tree.flow.roles[loop] is Role.BOUNDARY


def tell_loop(tree: Tree, group: Group) -> None:
    turns = trip_count(tree.model, group.owner) if group.kind == "control" and group.owner else None
    if turns is None:
        return
    group.turns = turns.evaluate() or 0
    for body in group.children:
        if isinstance(body, Group) and holds_layers(tree, body):
            shown = body
            while len(parts := list(filter(tree.size_of, shown.children))) == 1:
                if not isinstance(parts[0], Group) or parts[0].kind != "scope" or parts[0].label.is_atom:
                    break
                shown.is_framed, shown = False, parts[0]
            shown.is_framed = False
            group.label, group.class_name = shown.label, shown.class_name
            group.name = shown.scope[-1] if shown.scope else group.name
