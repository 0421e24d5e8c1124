"""Groups, and stacks of them.

Rules that hold for every tree that the passes leave:

- Each node of a function has one innermost group, and groups nest.
- Among a group's children, data only runs forwards, so closing any of them makes no cycle.
- A stack's members are children of one group, and closing it makes no cycle either.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal

from opscope.ir import Node, Scope

GroupKind = Literal["root", "scope", "block", "control", "region", "fused"]


@dataclass(frozen=True, slots=True)
class Label:
    """What a group does. `block:` finds it by `concept` and by each of `tags`."""

    concept: str = ""
    title: str = ""
    detail: str = ""
    family: str = ""
    tags: tuple[str, ...] = ()
    # It reads as one box, as a norm or a convolution with its activation does.
    is_atom: bool = False
    # It was recognised whole by its arithmetic, so no blocks are looked for inside.
    is_recognised: bool = False


NO_LABEL = Label()


class Likeness(Enum):
    """How a stack's members compare, as the view says it."""

    SAME_WEIGHTS = "the same weights"
    SAME = "the same"
    ALTERNATING = "two kinds alternate"
    IN_TURNS = "kinds take turns"
    FORM = "the same form"
    BUT_FOR_SKIPS = "one form, other skips"


@dataclass(slots=True)
class Stack:
    members: list[Group]
    likeness: Likeness
    # Per member, the number of the first that is the same.
    variants: list[int]
    label: Label


@dataclass(eq=False, slots=True)
class Group:
    kind: GroupKind
    # Those that carry data, in execution order.
    nodes: list[Node]
    children: list[Child] = field(default_factory=list)
    # How the file names it. One that was found has no path, and at most the name of its main layer.
    path: str = ""
    name: str = ""
    class_name: str = ""
    # The scope that it stands for or lies in.
    scope: Scope = ()
    # The node that a branch, loop or fused function stands for.
    owner: Node | None = None
    label: Label = NO_LABEL
    parent: Group | None = None
    # Unique in its function: the path, with `#2` where a module is entered again, or like `residual@3`.
    id: str = ""
    # With no frame it can be named and searched for, and its children are drawn in its place.
    is_framed: bool = True
    # How many of its nodes are no plumbing.
    size: int = 0
    # Of a residual block: the skip, its addition and what follows that.
    bypass: list[Child] = field(default_factory=list)
    stacks: list[Stack] = field(default_factory=list)
    # Of a loop: how often it runs its body. 0 if that is not known.
    turns: int = 0
    # Equal for groups that differ only in sizes.
    form: int = -1

    def lineage(self) -> list[Group]:
        """The groups around it, outermost first, and itself. The root is none of them."""
        found, group = [], self
        while group.parent is not None:
            found.append(group)
            group = group.parent
        return found[::-1]

    def walk(self) -> Iterator[Group]:
        """Itself and all the groups inside, each before its children."""
        pending = [self]
        while pending:
            yield (group := pending.pop())
            pending += [child for child in reversed(group.children) if isinstance(child, Group)]


Child = Group | Node


def nodes_of(child: Child) -> list[Node]:
    return child.nodes if isinstance(child, Group) else [child]


def common_group(first: Group, second: Group) -> Group:
    around: set[Group] = set()
    group: Group | None = first
    while group is not None:
        if group is second:
            return second
        around.add(group)
        group = group.parent
    while second not in around:
        assert second.parent is not None
        second = second.parent
    return second
