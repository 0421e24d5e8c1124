"""What the reader's passes note in `fx.Node.meta`, and what it leaves in `Node._origin` for the stage writer.

The marks go on the reader's own copy of a graph, never on the user's.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import fx
from torch._subclasses.fake_tensor import FakeTensor

from opscope.formats.pytorch.changes import Stamp, stamp_of
from opscope.formats.pytorch.portable import pickled_record
from opscope.ir import Scope, Span

# On a placeholder or get_attr: its readable name, its Weight, or the fx.GraphModule that it stands for.
NAME = "opscope.name"
WEIGHT = "opscope.weight"
SUBGRAPH = "opscope.subgraph"
# On a call_module: the module.
MODULE = "opscope.module"
# On an operator: the arguments of torch.autocast for each device type, and the operands that it writes to.
AUTOCAST = "opscope.autocast"
WRITES = "opscope.writes"
# On a `write_back`: the View that it writes through.
VIEW = "opscope.view"
# On an operator of a real run: its Place; its name, if it is a `stand_in`; the repr of the value or shape
# that the program saw there and went on by; and why a stage cannot hold it.
PLACE = "opscope.place"
OPERATOR = "opscope.operator"
EXPECTED = "opscope.expected"
UNRUNNABLE = "opscope.unrunnable"


class Place(NamedTuple):
    # One number for each call of a module that is running, the outermost first.
    calls: tuple[int, ...]
    scope: Scope
    span: Span | None


@dataclass(slots=True, unsafe_hash=True)
class Seen:
    """What a real run leaves in `meta["val"]` in place of a tensor. `memory` is equal for views of one."""

    dtype: torch.dtype
    shape: tuple[int, ...] | None
    device: torch.device
    strides: tuple[int, ...]
    offset: int | torch.SymInt
    is_conjugate: bool
    memory: int


@dataclass(frozen=True, eq=False)
class Weight:
    """A constant's origin. `content` is the module's own tensor, or a Python literal."""

    name: str
    op: str
    content: Any
    # What the tensor was like when the model was read.
    stamp: Stamp | None = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "stamp", stamp_of(self.content))

    def has_changed(self) -> bool:
        return self.stamp != stamp_of(self.content)

    def __reduce__(self) -> tuple[Any, ...]:
        content = self.content
        if isinstance(content, FakeTensor):
            content = torch.empty(content.shape, dtype=content.dtype, device="meta")
        elif isinstance(content, torch.Tensor) and not torch.nn.parameter.is_lazy(content):
            content = content.detach()
        # A copy of what has changed is no more the weight that was read.
        return (
            Weight,
            (self.name, self.op, content),
            {"stamp": Stamp(-1, b"")} if self.has_changed() else None,
        )


@dataclass(frozen=True)
class View:
    """An operator that gives a view, and the index of the result if it has several, else None."""

    node: fx.Node
    index: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_record(self, self.node)


@dataclass(frozen=True)
class Call:
    """An operator's origin.

    `operands` has what stands in the arguments of `node` for each operand slot. The node's outputs are
    its result, or the `unpacked` members of that, then the operands in `also_written` after the call.
    """

    node: fx.Node
    operands: tuple[fx.Node | None, ...]
    unpacked: int | None
    also_written: tuple[fx.Node, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_record(self, self.node)


@dataclass
class Source:
    """`Model._source`. `transformed` names the operators that run inside torch.vmap or the like."""

    has_writes: bool = False
    transformed: set[str] = field(default_factory=set)


def write_back(self: Any, src: Any, *view_args: Any, **view_kwargs: Any) -> None:
    """Stands in a graph for a copy of `self` in which a view of it holds `src`. Never called."""


def stand_in(values: Any) -> None:
    """Stands in a graph for what Python did with `values`, which no operator shows. Never called."""


def written(writer: Any, operand: Any) -> None:
    """Stands in a graph for `operand` after `writer`, which does not return it. Never called."""
