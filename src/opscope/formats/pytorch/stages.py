"""A stage of a PyTorch model as an `fx.GraphModule`, for inference.

The module takes the stage's inputs in order and returns a tuple of its outputs. It changes none of its
inputs or weights: the reader has made every write explicit, so an in-place operator here works on a copy.
Parameters share their memory with the user's module.
"""

import copy
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx, nn
from torch.amp.autocast_mode import _enter_autocast, _exit_autocast

from opscope.formats.pytorch.convert import CONTROL
from opscope.formats.pytorch.flatten import higher_order_name
from opscope.formats.pytorch.marks import (
    AUTOCAST,
    EXPECTED,
    MODULE,
    SUBGRAPH,
    UNRUNNABLE,
    VIEW,
    WRITES,
    Call,
    Seen,
    Source,
    View,
    Weight,
)
from opscope.ir import Graph, Model, Node, OpscopeError, Value
from opscope.ir.errors import quoted
from opscope.ir.order import captures

_aten = torch.ops.aten


def write_stage(stage: Model) -> fx.GraphModule:
    source: Source = stage._source
    calls = [node._origin.node.name for node in stage.main.nodes if isinstance(node._origin, Call)]
    if source.transformed.intersection(calls) and not source.transformed.issubset(calls):
        raise OpscopeError(
            "the operators inside torch.vmap, or another torch.func transform, can only run together in the "
            "first stage: cut after the last of them"
        )
    return _Writer(source.has_writes).write(stage.main, [], tuple)


class _Writer:
    def __init__(self, has_writes: bool) -> None:
        self._has_writes = has_writes
        self._root = nn.Module()
        self._graph = fx.Graph()
        self._results: dict[Value, Any] = {}

    def write(self, graph: Graph, outer: Sequence[Value], pack: Callable[[list[Any]], Any]) -> fx.GraphModule:
        """`outer` are further inputs, and `pack` makes the outputs into what the module returns."""
        for value in (*graph.inputs, *outer):
            # fx makes a node's name a unique identifier, but takes the argument's name as it is given.
            self._results[value] = node = self._graph.create_node("placeholder", "x", name=value.name or "x")
            node.target = node.name
        for step in graph.nodes:
            if isinstance(step._origin, Weight):
                self._results[step.outputs[0]] = self._constant(step._origin)
            elif isinstance(step._origin, Call):
                self._call(step, step._origin)
            elif step.kind not in ("input", "output"):
                raise OpscopeError(f"{quoted(step.id)} did not come from PyTorch, so it cannot run there")
        self._graph.output(pack([self._results[value] for value in graph.outputs]))
        return fx.GraphModule(self._root, self._graph, "Stage")

    def _constant(self, weight: Weight) -> Any:
        content = weight.content
        if content is None or isinstance(content, int | float | str):
            return content
        if weight.op == "parameter":
            content = nn.Parameter(content.detach(), requires_grad=False)
        elif isinstance(content, torch.Tensor):
            # Batch normalization in training mode updates its statistics, though its schema does not say so.
            content = content.detach().clone()
        return self._graph.get_attr(self._hold(weight.name, content))

    def _hold(self, path: str, content: Any) -> str:
        """Put `content` in the module at `path`, or under a flat name if something is in the way."""
        *parents, name = path.split(".")
        owner = self._root
        for parent in parents:
            if not hasattr(owner, parent):
                owner.add_module(parent, nn.Module())
            owner = getattr(owner, parent)
        if hasattr(owner, name) or hasattr(fx.GraphModule, path.partition(".")[0]):
            return self._hold(f"{path.replace('.', '_')}_{len(self._graph.nodes)}", content)
        if isinstance(content, torch.Tensor) and not isinstance(content, nn.Parameter):
            owner.register_buffer(name, content)
        else:
            setattr(owner, name, content)
        return path

    def _call(self, step: Node, call: Call) -> None:
        node = call.node
        if UNRUNNABLE in node.meta:
            raise OpscopeError(f"no stage can run {quoted(step.id)}, where the model {node.meta[UNRUNNABLE]}")
        # A called module's weights follow its operands, and stay inside the module.
        slots = zip(call.operands, step.inputs, strict=False)
        operands = {operand: self._results[value] for operand, value in slots if operand and value}
        for operand in node.meta.get(WRITES, ()):
            operands[operand] = self._graph.call_function(_copied(operand), (operands[operand],))

        def argument(given: fx.Node) -> Any:
            if SUBGRAPH in given.meta:
                return self._graph.get_attr(self._hold(given.name, copy.deepcopy(given.meta[SUBGRAPH])))
            return operands[given]

        if higher_order_name(node) in CONTROL:
            args = self._control_arguments(step, node, argument)
        else:
            args = fx.map_arg(node.args, argument)
        kwargs = fx.map_arg(node.kwargs, argument)
        casts = [self._graph.call_function(_enter_autocast, cast) for cast in _autocasts(node)]
        if VIEW in node.meta:
            result = self._write_back(node.meta[VIEW], args, kwargs)
        else:
            result = self._graph.create_node(node.op, self._target(node), args, kwargs, node.name)
        for cast in reversed(casts):
            self._graph.call_function(_exit_autocast, (cast,))

        if EXPECTED in node.meta:
            self._graph.call_function(_check_same_path, (result, node.meta[EXPECTED], str(step.span)))

        results = (
            [result] if call.unpacked is None else [self._member(result, at) for at in range(call.unpacked)]
        )
        results += [operands[operand] for operand in call.also_written]
        self._results.update(zip(step.outputs, results, strict=True))

    def _target(self, node: fx.Node) -> Any:
        if MODULE in node.meta:
            return self._hold(node.name, copy.deepcopy(node.meta[MODULE]).requires_grad_(False))
        # A copy may have other strides than the tensor that was written, and `view` needs particular ones.
        if self._has_writes and node.target is _aten.view.default:
            return _aten.reshape.default
        return (
            "reshape" if self._has_writes and node.target == "view" and _views_as_shape(node) else node.target
        )

    def _control_arguments(self, step: Node, node: fx.Node, argument: Callable[[fx.Node], Any]) -> Any:
        """The regions are written anew, to take just the outer values that they use."""
        outer = captures(step)
        args: list[Any] = []
        for name, given in zip(CONTROL[higher_order_name(node)], node.args[:-1], strict=False):
            if name in step.regions:
                original: Any = given
                is_bare = isinstance(original.meta[SUBGRAPH].graph.output_node().args[0], fx.Node)
                pack: Any = operator.itemgetter(0) if is_bare else tuple
                body = _Writer(self._has_writes).write(step.regions[name], outer, pack)
                args.append(self._graph.get_attr(self._hold(f"{node.name}_{name}", body)))
            else:
                args.append(fx.map_arg(given, argument))
        return (*args, tuple(self._results[value] for value in outer))

    def _write_back(self, view: View, args: Any, kwargs: Any) -> fx.Node:
        whole, content, *view_args = args
        graph = self._graph
        result = graph.call_function(
            _aten.clone.default, (whole,), {"memory_format": torch.contiguous_format}
        )
        # The view may be taken by an operator such as `transpose_`, which must not reshape the result.
        handle = graph.call_function(_aten.alias.default, (result,))
        part = graph.create_node(view.node.op, view.node.target, (handle, *view_args), kwargs)
        graph.call_function(
            _aten.copy_.default, (part if view.index is None else self._member(part, view.index), content)
        )
        return result

    def _member(self, node: fx.Node, index: Any) -> fx.Node:
        return self._graph.call_function(operator.getitem, (node, index))


def _check_same_path(result: Any, expected: str, place: str) -> None:
    first = result[0] if isinstance(result, list | tuple) and result else result
    found = repr(first.shape if isinstance(first, torch.Tensor) else result)
    if found != expected:
        raise OpscopeError(
            f"this stage holds one run's path, and these inputs leave it at {place}: {found}, not {expected}"
        )


def _copied(operand: fx.Node) -> Any:
    """Without traced types, `+=` may be on a number."""
    return _aten.clone.default if isinstance(operand.meta.get("val"), torch.Tensor | Seen) else _copy


def _copy(value: Any) -> Any:
    return value.clone() if isinstance(value, torch.Tensor) else copy.copy(value)


def _views_as_shape(node: fx.Node) -> bool:
    return not any(isinstance(given, torch.dtype) for given in (*node.args, *node.kwargs.values()))


def _autocasts(node: fx.Node) -> list[tuple[Any, ...]]:
    return [tuple(cast) for cast in node.meta.get(AUTOCAST, {}).values() if cast[2]]
