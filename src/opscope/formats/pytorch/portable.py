"""fx nodes as plain data, for pickles and deep copies.

An fx node is linked to its whole graph, and holds fake tensors and operators that cannot be pickled. A
`Recipe` has only what the stage writer reads: the call, and our own marks.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any, NamedTuple

import torch
from torch import fx
from torch._ops import HigherOrderOperator, OpOverload, OpOverloadPacket

from opscope.ir.errors import OpscopeError, quoted

_OUR_MARKS = "opscope."


class _Place(NamedTuple):
    """Of a node in its recipe."""

    at: int


class _Operator(NamedTuple):
    """Its path under `torch.ops`."""

    path: str


class _Unregistered:
    """Stands for a custom operator whose library this process has not imported yet."""

    def __init__(self, path: str) -> None:
        self.path, self.__name__ = path, path.replace(".", "_")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        operator = _operator_at(self.path)
        if isinstance(operator, _Unregistered):
            raise OpscopeError(
                f"PyTorch has no operator {quoted(self.path)}: import the library that adds it"
            )
        return operator(*args, **kwargs)


def _operator_at(path: str) -> Any:
    try:
        return reduce(getattr, path.split("."), torch.ops)
    except AttributeError:
        return _Unregistered(path)


class _Step(NamedTuple):
    op: str
    name: str
    target: Any
    args: Any
    kwargs: Any
    marks: dict[str, Any]
    is_tensor: bool


class _Subgraph(NamedTuple):
    recipe: "Recipe"
    members: dict[str, Any]


class Recipe:
    """`nodes` with their calls. Any other node that they mention becomes a placeholder with its marks."""

    def __init__(self, nodes: Iterable[fx.Node]) -> None:
        self._steps: list[_Step] = []
        self._places: dict[fx.Node, _Place] = {}
        for node in nodes:
            self._add(node, node.op, node.target, node.args, node.kwargs)

    def __getstate__(self) -> dict[str, Any]:
        return {"_steps": self._steps}

    def _add(self, node: fx.Node, op: str, target: Any, args: Any, kwargs: Any) -> None:
        # An operand is only asked whether it is a subgraph, and its other marks would lead along the graph.
        is_operand = op != node.op or op == "placeholder"
        marks = {
            key: self.plain(item)
            for key, item in node.meta.items()
            if key.startswith(_OUR_MARKS) and (not is_operand or isinstance(item, fx.GraphModule))
        }
        is_tensor = hasattr(node.meta.get("val"), "device")
        step = _Step(
            op, node.name, self.plain(target), self.plain(args), self.plain(kwargs), marks, is_tensor
        )
        self._places[node] = _Place(len(self._steps))
        self._steps.append(step)

    def plain(self, item: Any) -> Any:
        """`item` with no fx object in it. `restored` is the way back."""
        if isinstance(item, fx.Node):
            if item not in self._places:
                self._add(item, "placeholder", item.name, (), {})
            return self._places[item]
        if isinstance(item, OpOverload | OpOverloadPacket):
            return _Operator(str(item))
        if isinstance(item, _Unregistered):
            return _Operator(item.path)
        if isinstance(item, HigherOrderOperator):
            return _Operator(f"higher_order.{item.__name__}")
        if isinstance(item, fx.GraphModule):
            held = {node.target for node in item.graph.nodes if node.op in ("get_attr", "call_module")}
            members = {path: self.plain(reduce(getattr, path.split("."), item)) for path in held}
            return _Subgraph(Recipe(item.graph.nodes), members)
        return _mapped(item, self.plain)

    def graph(self) -> tuple[fx.Graph, list[fx.Node]]:
        graph, nodes = fx.Graph(), list[fx.Node]()
        for step in self._steps:
            target, args, kwargs = (restored(part, nodes) for part in (step.target, step.args, step.kwargs))
            node = graph.create_node(step.op, target, args, kwargs, step.name)
            node.meta.update(restored(step.marks, nodes), val=torch.empty(0) if step.is_tensor else None)
            nodes.append(node)
        return graph, nodes


def restored(item: Any, nodes: list[fx.Node]) -> Any:
    if isinstance(item, _Place):
        return nodes[item.at]
    if isinstance(item, _Operator):
        return _operator_at(item.path)
    if isinstance(item, _Subgraph):
        return fx.GraphModule(restored(item.members, nodes), item.recipe.graph()[0])
    return _mapped(item, lambda part: restored(part, nodes))


def _mapped(item: Any, convert: Any) -> Any:
    if isinstance(item, dict):
        return {key: convert(part) for key, part in item.items()}
    if isinstance(item, slice):
        return slice(convert(item.start), convert(item.stop), convert(item.step))
    if isinstance(item, list):
        return list(map(convert, item))
    return tuple(map(convert, item)) if type(item) is tuple else item


def pickled_record(record: Any, node: fx.Node) -> tuple[Any, ...]:
    """What `__reduce__` gives for a dataclass about `node`."""
    recipe = Recipe([node])
    return _record, (type(record), recipe.plain(vars(record)), recipe)


def _record(kind: type, fields: dict[str, Any], recipe: Recipe) -> Any:
    return kind(**restored(fields, recipe.graph()[1]))
