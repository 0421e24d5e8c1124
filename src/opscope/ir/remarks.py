"""What is known of a model beside its graph: how it was got, and what happened when it ran."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opscope.ir.model import Scope, Span


@dataclass(frozen=True)
class Failure:
    """Where a run stopped."""

    # The id of the node that failed.
    node: str
    # The framework's own words.
    message: str
    # The cause in ours, where we know it: "fc1 takes 256 features, and got 400".
    cause: str = ""
    span: Span | None = None


@dataclass(frozen=True)
class Decision:
    """A place where the program read a value, so that another input may take another path."""

    # The id of the node that gave the value.
    node: str
    # What was read: "True", "3".
    outcome: str
    span: Span | None = None


@dataclass(frozen=True)
class Gap:
    """A node that stands for work which the framework did not see."""

    node: str
    # What did that work: "NumPy".
    through: str
    span: Span | None = None


@dataclass(frozen=True)
class IdleLayer:
    """A layer that was never called or, after a failure, not reached."""

    scope: Scope
    class_name: str
    params: int


@dataclass(frozen=True)
class Remarks:
    """Nodes are named by id, so a copy of the model can share this. An id that it lacks is passed over."""

    # Short phrases that the view and its pictures always show: "Input assumed: 1×3×224×224".
    notices: tuple[str, ...] = ()
    failure: Failure | None = None
    decisions: tuple[Decision, ...] = ()
    gaps: tuple[Gap, ...] = ()
    idle_layers: tuple[IdleLayer, ...] = ()
    # The parameters that training leaves alone. None where the format does not tell.
    frozen: frozenset[str] | None = None
