"""The fx graph of a run, named as export would name it, and which node gave each live tensor.

It holds no activation: a result is noted as a `Seen`, and a tensor is known by a weak reference.
"""

import itertools
import operator
import weakref
from collections.abc import Hashable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import torch
from torch import fx, nn

from opscope.formats.pytorch.marks import NAME, PLACE, WEIGHT, Place, Seen, Weight
from opscope.formats.pytorch.tree import Held, joined
from opscope.ir import Span
from opscope.ir.limits import check_node_count

_aten = torch.ops.aten


class Origin(IntEnum):
    """What a tensor's values can depend on. A result has the highest of its operands'."""

    # One number, written in the code.
    LITERAL = 0
    # The code and the sizes of the inputs.
    FIXED = 1
    # Inputs, weights or chance.
    VARIABLE = 2


@dataclass(frozen=True)
class Read:
    """Python has looked at the values that `node` stands for."""

    node: fx.Node
    outcome: str
    span: Span | None


class Tape:
    def __init__(self) -> None:
        self.graph = fx.Graph()
        self._first_input: fx.Node | None = None
        self._tensors: dict[int, tuple[weakref.ref[torch.Tensor], fx.Node]] = {}
        self._layouts: dict[Hashable, fx.Node] = {}
        # Not `StorageWeakRef`: what it keeps alive lies between freed tensors, and so fragments the heap.
        self._storages: dict[int, tuple[weakref.ref[torch.UntypedStorage], int]] = {}
        # Below zero, where no stand-in's identity is.
        self._serials = itertools.count(-1, -1)
        self._origins: dict[int, Origin] = {}
        # Memory that the run itself has allocated.
        self.own_memory: set[int] = set()
        # Constants that have no name yet, each with the path of the layer that made it.
        self._nameless: dict[fx.Node, str] = {}

    def add_input(self, name: str, tensor: torch.Tensor) -> fx.Node:
        node = self.graph.create_node("placeholder", "x", name=name.lower() or "input")
        node.meta[NAME] = name or node.name
        self._first_input = self._first_input or node
        self._bind(node, tensor, Origin.VARIABLE)
        return node

    def add_weight(self, weight: Held, layer: str = "") -> fx.Node:
        with self.graph.inserting_before(self._first_input or self.graph._root):
            node = self.graph.create_node("get_attr", "weight", name="_weight")
        node.meta[WEIGHT] = weight
        tensor, origin = weight.content, Origin.FIXED if weight.op == "constant" else Origin.VARIABLE
        if not weight.name:
            self._nameless[node] = layer
            origin = Origin.LITERAL if origin is Origin.FIXED and tensor.numel() <= 1 else origin
        self._bind(node, tensor, origin)
        return node

    def add_call(self, target: Any, name: str, args: Any, kwargs: Any, place: Place) -> fx.Node:
        check_node_count(len(self.graph.nodes))
        op = "call_method" if isinstance(target, str) else "call_function"
        node = self.graph.create_node(op, target, args, kwargs, name)
        node.meta[PLACE], node.meta["val"] = place, None
        return node

    def set_result(self, node: fx.Node, result: Any, origin: Origin) -> None:
        if isinstance(result, torch.Tensor):
            self._bind(node, result, origin, is_result=True)
        elif isinstance(result, tuple | list):
            members = []
            for at, member in enumerate(result):
                item = self.add_call(operator.getitem, "getitem", (node, at), {}, node.meta[PLACE])
                self.set_result(item, member, origin)
                members.append(item.meta["val"])
            node.meta["val"] = members
        else:
            node.meta["val"] = result

    def node_of(self, tensor: torch.Tensor) -> fx.Node | None:
        reference, node = self._tensors.get(id(tensor), (None, None))
        if reference is not None and reference() is tensor:
            return node
        # `nn.Parameter(x)` and autograd's saved tensors are new objects that no operator made.
        return self._layouts.get(self._seen(tensor)) if torch._C._has_storage(tensor) else None

    def origin_of(self, nodes: list[fx.Node]) -> Origin:
        values = [node.meta["val"] for node in nodes]
        origins = [self._origins[each.memory] if type(each) is Seen else Origin.VARIABLE for each in values]
        return max(origins, default=Origin.FIXED)

    def finish(self, results: list[Any]) -> fx.Graph:
        """Drop what export drops, so that the names of what is left are the same."""
        self.graph.output(tuple(results))
        for node in reversed(self.graph.find_nodes(op="call_function", target=_aten.detach.default)):
            if not node.users:
                self.graph.erase_node(node)
        count = 0
        for node, layer in self._nameless.items():
            if unused := _unused_literal(node):
                for each in reversed(unused):
                    self.graph.erase_node(each)
            else:
                node.meta[WEIGHT] = node.meta[WEIGHT]._replace(name=joined(layer, f"lifted_tensor_{count}"))
                count += 1
        for node in self.graph.find_nodes(op="get_attr", sort=False):
            node.meta[WEIGHT] = Weight(*node.meta[WEIGHT])
        return self.graph

    def _bind(self, node: fx.Node, tensor: torch.Tensor, origin: Origin, is_result: bool = False) -> None:
        if nn.parameter.is_lazy(tensor):
            seen = Seen(tensor.dtype, None, tensor.device, (), 0, False, id(node))
        else:
            seen = self._seen(tensor, id(node))
        if is_result and seen.memory not in self._origins:
            self.own_memory.add(seen.memory)
        if origin is Origin.LITERAL and tensor.numel() > 1:
            origin = Origin.FIXED
        self._origins[seen.memory] = max(origin, self._origins.get(seen.memory, origin))
        node.meta["val"] = seen
        self._tensors[id(tensor)] = weakref.ref(tensor), node
        self._layouts[seen] = node

    def _memory_of(self, storage: torch.UntypedStorage) -> int:
        """PyTorch keeps one Python object for a storage, for as long as any tensor has it."""
        known = self._storages.get(id(storage))
        if known is None or known[0]() is not storage:
            known = self._storages[id(storage)] = weakref.ref(storage), next(self._serials)
        return known[1]

    def _seen(self, tensor: torch.Tensor, stand_in_memory: int = 0) -> Seen:
        if tensor.layout is not torch.strided or tensor.is_nested or not torch._C._has_storage(tensor):
            shape = None if tensor.is_nested else tensor.shape
            return Seen(tensor.dtype, shape, tensor.device, (), 0, False, stand_in_memory)
        return Seen(
            tensor.dtype,
            tensor.shape,
            tensor.device,
            tensor.stride(),
            tensor.storage_offset(),
            tensor.is_conj(),
            self._memory_of(tensor.untyped_storage()),
        )


def _unused_literal(constant: fx.Node) -> list[fx.Node]:
    """The nodes of a `torch.tensor(...)` that nothing reads; none if something does."""
    chain = [constant]
    for target in (_aten.lift_fresh_copy.default, _aten.detach_.default):
        users = list(chain[-1].users)
        if len(users) == 1 and users[0].target is target:
            chain += users
    return [] if chain[-1].users else chain
