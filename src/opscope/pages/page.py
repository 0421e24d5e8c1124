"""What a view shows: a model, with what a diff, a split or a call graph adds to its drawing."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from opscope.ir import Model, Node, Scope, Value
from opscope.ir.remarks import Failure
from opscope.operators.tables import table_of
from opscope.pages.series import Series
from opscope.structure import Structure, structure_of

if TYPE_CHECKING:
    from opscope.pages.tensors.exhibits import Gallery

Status = Literal["added", "removed", "changed"]


@dataclass(frozen=True)
class Mark:
    """How a node differs from the model before. A marked node is never folded or stacked."""

    status: Status
    # Tooltip rows of (what, old, new). A row with no old text is a plain remark.
    changes: tuple[tuple[str, str, str], ...] = ()


@dataclass
class Page:
    model: Model
    # The step's name, where a view has several pages.
    name: str = ""
    # One line for the toolbar, in place of the counts of nodes and parameters.
    summary: str = ""
    # Shown after the model's own, in `Model._remarks`.
    notices: tuple[str, ...] = ()
    # Where a run of the model stopped, in place of the model's own.
    failure: Failure | None = None
    # By node id. With any mark, the first screen opens the groups that hold marks and no others.
    marks: dict[str, Mark] = field(default_factory=dict)
    # By (node id, operand slot): edges that only one side of a diff has.
    edge_marks: dict[tuple[str, int], Status] = field(default_factory=dict)
    # By node id: a line of text inside the box.
    node_captions: dict[str, str] = field(default_factory=dict)
    # A group's second line, in place of its counts. Such groups are never stacked or merged away.
    group_captions: dict[Scope, str] = field(default_factory=dict)
    # Shown on a value's line after its shape.
    value_captions: dict[Value, str] = field(default_factory=dict)
    # Measurements to colour by and to list in tooltips, beside the costs that every page has.
    series: list[Series] = field(default_factory=list)
    # The key of the series that the view opens with.
    color_by: str = ""
    # The ids of the nodes that the view opens at.
    selected: tuple[str, ...] = ()
    # The tensors of a run.
    gallery: "Gallery | None" = None
    # The user's sizes for the costs, as `cost` takes them.
    dims: dict[str, int | tuple[int, ...]] | None = None
    # Ids of nodes that are never folded away, though they have no mark.
    pinned: Collection[str] = ()
    # Whether "Split here" is offered.
    may_cut: bool = True
    # What `view.model` gives, where `model` is a drawing with removed nodes put back in.
    own_model: Model | None = None
    # Pairs of (id on the previous page, id on this one), along which the selection is carried.
    carried: list[tuple[str, str]] = field(default_factory=list)

    @property
    def series_keys(self) -> list[str]:
        """Those that `color_by` takes on this page, beside the ones that every page has."""
        return [
            *(["trainable"] if self.model._remarks.frozen else []),
            *(series.key for series in self.series),
        ]

    @cached_property
    def structure(self) -> Structure:
        """The model's own, unless marks or captions must stay in sight. Ask once the page is complete."""
        marked = {self.model[id]: mark for id, mark in self.marks.items()}
        pinned = {node for node in marked if not _is_told_by_users(self.model, node, marked)}
        pinned.update(self.model[id] for id in self.pinned)
        failure = self.failure or self.model._remarks.failure
        if failure is not None and failure.node in self.model:
            failed = self.model[failure.node]
            # The reshape that gave it the wrong size is no mere plumbing.
            pinned.update([failed], (it.producer for it in failed.inputs if it and it.producer.kind == "op"))
        if not pinned and not self.group_captions:
            return structure_of(self.model)
        return Structure(self.model, pinned, self.group_captions)


def _is_told_by_users(model: Model, node: Node, marks: dict[Node, Mark]) -> bool:
    """A weight that came or went with all its users needs no box of its own."""
    users = [user for value in node.outputs for user in value.consumers]
    is_told = bool(users) and all(
        user in marks and marks[user].status == marks[node].status for user in users
    )
    is_weight_input = node.kind == "input" and table_of(model).is_weight_input(node)
    return is_told and (node.kind == "constant" or is_weight_input)
