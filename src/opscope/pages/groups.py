"""A page's structure on the wire. js/src/graph/wire.ts describes each field."""

from collections.abc import Mapping
from typing import Any

from opscope.ir import Node
from opscope.pages.page import Page
from opscope.structure import Group, Label, Stack

_PASSING, _CHECKING, _STORED = 1, 2, 3


def wire_groups(page: Page, node_number: Mapping[Node, int], graphs: list[dict[str, Any]]) -> dict[str, Any]:
    structure = page.structure
    groups = [group for each in structure.groups.values() for group in each]
    group_number: dict[Group | None, int] = {group: number for number, group in enumerate(groups)}
    for graph in graphs:
        if graph["owner"] < 0:
            graph["root"] = group_number[structure.groups[graph["name"]][0]]
    labels = _Labels()
    stacks = [stack for group in groups for stack in group.stacks]
    rows = [_row(page, group, group_number, node_number, labels) for group in groups]
    for number, stack in enumerate(stacks):
        for member, variant in zip(stack.members, stack.variants, strict=True):
            rows[group_number[member]].update(stack=number, same=group_number[stack.members[variant]])
    plumbing = [0] * len(node_number)
    for kind, nodes in (
        (_PASSING, structure.passing),
        (_CHECKING, structure.checking),
        (_STORED, structure.stored),
    ):
        for node in nodes:
            plumbing[node_number[node]] = kind
    return {
        "groups": rows,
        "stacks": [_stack_row(stack, labels) for stack in stacks],
        "labels": labels.rows(),
        "groupOf": [group_number[group] for group in map(structure.home.__getitem__, node_number)],
        "roles": list(map(int, map(structure.roles.__getitem__, node_number))),
        "plumbing": plumbing,
        "idleParams": structure.idle_params,
        "joins": sorted(node_number[node] for node in structure.joins),
    }


class _Labels(dict[Label, int]):
    def __missing__(self, label: Label) -> int:
        self[label] = len(self)
        return self[label]

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                "concept": label.concept,
                "tags": label.tags,
                "title": label.title,
                "detail": label.detail,
                "family": label.family,
                "isAtom": label.is_atom,
            }
            for label in self
        ]


def _row(
    page: Page,
    group: Group,
    group_number: Mapping[Group | None, int],
    node_number: Mapping[Node, int],
    labels: _Labels,
) -> dict[str, Any]:
    """What most groups leave at its default is left out."""
    optional = {
        "path": group.path != group.id and group.path,
        "name": group.name,
        "className": group.class_name,
        "caption": group.kind == "scope" and page.group_captions.get(group.scope),
        "turns": group.turns,
        "isUnframed": not group.is_framed,
    }
    row = {"kind": group.kind, "id": group.id, "label": labels[group.label], "form": group.form}
    row |= {key: item for key, item in optional.items() if item}
    if group.parent is not None:
        row["parent"] = group_number[group.parent]
    if group.owner is not None:
        row["owner"] = node_number[group.owner]
    return row


def _stack_row(stack: Stack, labels: _Labels) -> dict[str, Any]:
    return {
        "label": labels[stack.label],
        "likeness": stack.likeness.value,
        "isSame": len(set(stack.variants)) == 1,
    }
