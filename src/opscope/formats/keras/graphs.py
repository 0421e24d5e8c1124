"""A network as a Model: a node for each call of a layer, and a scope for each nested model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from opscope.formats.keras.names import COMPARISONS, MERGES, ops
from opscope.formats.keras.network import (
    OPERATION,
    Call,
    Literal,
    Network,
    Tensor,
    Weight,
    leaves,
    mapped,
    tensors_in,
)
from opscope.formats.keras.shapes import infer
from opscope.ir import (
    Graph,
    Model,
    Node,
    OpscopeError,
    Scope,
    Shape,
    Value,
    add_constant,
    add_input,
    add_output,
    build_model,
)
from opscope.ir.errors import quoted
from opscope.ir.limits import check_nesting, check_node_count
from opscope.ir.remarks import Remarks

_ATTENTION_ARGUMENTS = ("query", "value", "key", "attention_mask")
_ARGUMENTS = dict.fromkeys(
    ("MultiHeadAttention", "GroupedQueryAttention", "GroupQueryAttention"), _ATTENTION_ARGUMENTS
)
# A number among their arguments is an operand, as in `x * 2`. TensorFlow names the second one.
_ARITHMETIC = (MERGES + COMPARISONS + ops("Where")).split()
_OPERANDS = ("", "x", "y", "x1", "x2")
# A recurrent layer keeps its weights in a cell, whose name would crowd their roles out of the box.
_ONLY_CELL = re.compile(r"^(lstm|gru|simple_rnn)_cell/")


@dataclass
class Program:
    """What runs a live model: by node id, Keras's object and its arguments, with slots for tensors."""

    steps: dict[str, Call] = field(default_factory=dict)
    # The model, where its graph comes from a trace of Python code, which a real call may not follow.
    traced: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, ()


@dataclass(frozen=True)
class Slot:
    """An operand of the node."""

    at: int


def build(name: str, network: Network, unused: Sequence[Weight], notices: Sequence[str]) -> Model:
    """`unused` are weights that no call is known to read. Their roles are whole paths."""
    builder = _Builder()
    graph = builder.graph
    inputs = [Value(title, tensor.dtype, tensor.shape) for tensor, title in network.inputs.items()]
    for value in inputs:
        add_input(graph, value)
    results = builder.add(network, inputs, ())
    for (title, _), value in zip(network.outputs, results, strict=True):
        add_output(
            graph, value, name=f"{value.name}_output" if title == "output" and len(results) > 1 else title
        )
    for weight in unused:
        builder.weight(weight, "", ())
    model = build_model(name, "keras", [graph], scope_classes=builder.classes)
    model._source = Program({node.id: call for node, call in builder.steps.items()})
    frozen = frozenset(value.producer.id for weight, value in builder.weights.items() if weight.is_frozen)
    model._remarks = Remarks(notices=tuple(notices), frozen=frozen)
    infer(model, builder.hints)
    return model


class _Builder:
    def __init__(self) -> None:
        self.graph = Graph("main")
        self.classes: dict[Scope, str] = {}
        self.weights: dict[Weight, Value] = {}
        self.steps: dict[Node, Call] = {}
        self.hints: dict[Value, Shape] = {}

    def add(self, network: Network, given: Sequence[Value], scope: Scope) -> list[Value]:
        check_nesting(len(scope), "models")
        if len(given) < len(network.inputs):
            raise OpscopeError(f"the model {quoted(scope[-1])} is given fewer tensors than it takes")
        values = dict(zip(network.inputs, given, strict=False))
        for call in network.calls:
            if call.body is None:
                results = self._add_node(call, values, scope)
            else:
                self.classes[inner := (*scope, call.layer.name)] = call.layer.op
                results = self.add(
                    call.body, [values[it] for it in tensors_in(call.args, call.kwargs)], inner
                )
            for tensor, value in zip(call.outputs, results, strict=False):
                values[tensor] = value
                if tensor.shape is not None and (value.shape is None or None in value.shape[1:]):
                    value.shape = tensor.shape
                value.dtype = value.dtype or tensor.dtype
                if tensor.built_for:
                    self.hints[value] = tensor.built_for
        return [values[tensor] for _, tensor in network.outputs]

    def weight(self, weight: Weight, owner: str, scope: Scope) -> Value:
        if weight not in self.weights:
            name = "/".join(filter(None, (*scope, owner, weight.role)))
            self.weights[weight] = value = Value(name, weight.dtype, weight.shape, data=weight.data)
            add_constant(self.graph, value, "Weight" if weight.is_learned else "State", scope=scope)
        return self.weights[weight]

    def _literal(self, array: Any, owner: str, scope: Scope) -> Value:
        value = Value(f"{owner}/constant", array.dtype.name, array.shape, data=partial(np.array, array))
        add_constant(self.graph, value, scope=scope)
        return value

    def _add_node(self, call: Call, values: dict[Tensor, Value], scope: Scope) -> list[Value]:
        layer, attrs = call.layer, dict(call.layer.attrs)
        operands: list[tuple[str, Value]] = []
        slots: dict[Tensor, Slot] = {}
        key_of_layer = f"ops.{layer.op}" if layer.domain == OPERATION else ""
        positional = _ARGUMENTS.get(layer.op, ())
        named = [(positional[at] if at < len(positional) else "", item) for at, item in enumerate(call.args)]
        order = dict.fromkeys((*positional, *call.kwargs))
        keywords = [(role, call.kwargs[role]) for role in order if role in call.kwargs]
        for at, (role, item) in enumerate([*named, *keywords]):
            count = len(operands)
            is_number = type(item) in (int, float) and key_of_layer in _ARITHMETIC and role in _OPERANDS
            for leaf in leaves(item):
                if isinstance(leaf, Tensor):
                    slots[leaf] = Slot(len(operands))
                    operands.append((role, values[leaf]))
                elif isinstance(leaf, Weight):
                    operands.append((role, self.weight(leaf, "", scope)))
                elif isinstance(leaf, Literal) or is_number:
                    array = (
                        np.array(leaf, "float32" if type(leaf) is float else None)
                        if is_number
                        else leaf.array
                    )
                    operands.append((role, self._literal(array, layer.name, scope)))
            if count == len(operands) and any(leaf is not None for leaf in leaves(item)):
                attrs[role or ("key" if layer.op == "GetItem" else f"argument_{at}")] = _written(item)
        for weight in sorted(layer.weights, key=_place):
            operands.append((_ONLY_CELL.sub("", weight.role), self.weight(weight, layer.name, scope)))
        count = max(1, len(call.outputs))
        outputs = [Value(layer.name if count == 1 else f"{layer.name}:{at}") for at in range(count)]
        roles, inputs = [role for role, _ in operands], [value for _, value in operands]
        node = Node(
            "op", layer.op, layer.name, inputs, outputs, attrs, scope, input_names=roles, domain=layer.domain
        )
        self.graph.nodes.append(node)
        check_node_count(len(self.graph.nodes))
        if layer.live is not None:
            args, kwargs = mapped(
                (call.args, call.kwargs), lambda it: slots[it] if isinstance(it, Tensor) else it
            )
            self.steps[node] = Call(layer, args, kwargs, [])
        return outputs


def _place(weight: Weight) -> tuple[str, bool]:
    """Sources differ in the order of a layer's parts, and in where a quantized or frozen kernel comes."""
    part, _, leaf = weight.role.rpartition("/")
    return part, leaf not in ("kernel", "embeddings")


def _written(item: Any) -> Any:
    if isinstance(item, list | tuple):
        return [_written(part) for part in item]
    if isinstance(item, slice):
        ends = [item.start, item.stop, *([] if item.step is None else [item.step])]
        return ":".join("" if end is None else str(end) for end in ends)
    return item if isinstance(item, int | float | str | None) else "..." if item is ... else str(item)
