"""What patterns ask of the operands that are no data."""

import math
from collections.abc import Iterable

from opscope.ir import Node, Shape, Value
from opscope.ir.constants import small_data
from opscope.operators.parameters import is_parameter
from opscope.operators.primitives import primitive
from opscope.operators.vocabulary import PLUMBING, Operand
from opscope.structure.flow import Flow, Role

_MOST_NUMBERS = 8
# Bounds on the walks behind an operand, which keep them constant in time.
_MOST_PLUMBING = 8
_MOST_NODES_BEHIND = 32


def shape_of(operand: Operand) -> Shape:
    """Empty where it is unknown."""
    return (operand.shape or ()) if isinstance(operand, Value) else ()


def long_axes(operand: Operand) -> Shape | None:
    """The sizes other than 1, so that a bias is the same however it is broadcast. None if unknown."""
    if isinstance(operand, Value):
        return None if operand.shape is None else tuple([size for size in operand.shape if size != 1])
    return None if operand is None else ()


class Constants:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._model = flow.model
        # Exporters write the same literal thousands of times, and a reader gives them all one `data`.
        self._contents: dict[int, tuple[float, ...] | None] = {}

    def number(self, operand: Operand) -> float | None:
        if not isinstance(operand, Value):
            return operand
        found = self.numbers(operand)
        return found[0] if found and len(found) == 1 else None

    def numbers(self, value: Value) -> tuple[float, ...] | None:
        """The few real numbers of a constant, which may have been cast, reshaped or quantized."""
        scale, zero = 1.0, 0.0
        for _ in range(_MOST_PLUMBING):
            value = self._flow.source(value)
            node = value.producer
            if node.kind == "constant":
                found = self._stored(value)
                if (stated := value.quantization) and len(stated.scale) == len(stated.zero_point) == 1:
                    scale, zero = stated.scale[0], stated.zero_point[0]
                return found and (
                    found if (scale, zero) == (1, 0) else tuple(scale * (it - zero) for it in found)
                )
            word = primitive(self._model, node)
            if word not in PLUMBING or not node.inputs or node.inputs[0] is None:
                return None
            if word == "dequantize" and len(node.inputs) > 1:
                settings = [self._stored(it) if it else (0.0,) for it in (*node.inputs[1:3], None)[:2]]
                if not all(it and len(it) == 1 for it in settings):
                    return None
                scale, zero = (it[0] for it in settings if it)
            elif word == "quantize":
                scale, zero = 1.0, 0.0
            value = node.inputs[0]
        return None

    def weights_behind(self, operands: Iterable[Operand]) -> list[Node]:
        """The parameters that operands are made of, however they were transposed, cut or dequantized."""
        flow = self._flow
        nodes = list(dict.fromkeys(flow.source(it).producer for it in operands if isinstance(it, Value)))
        most = _MOST_NODES_BEHIND * len(nodes)
        seen = set(nodes)
        for node in nodes:
            if node not in flow.position and len(nodes) < most and primitive(self._model, node) != "shape":
                earlier = [flow.source(value).producer for value in node.inputs if value is not None]
                nodes += [it for it in dict.fromkeys(earlier) if it not in seen]
                seen.update(earlier)
        return [
            node
            for node in nodes
            if flow.roles.get(node) is Role.CONSTANT
            and (node.kind == "input" or is_parameter(self._model, node))
        ]

    def has_root(self, operand: Operand) -> bool:
        """Whether a square root is taken on the way to it."""
        nodes = [operand.producer] if isinstance(operand, Value) else []
        for node in nodes:
            if primitive(self._model, node) in ("sqrt", "rsqrt"):
                return True
            if len(nodes) < _MOST_NODES_BEHIND:
                nodes += [value.producer for value in node.inputs[:2] if value is not None]
        return False

    def _stored(self, value: Value) -> tuple[float, ...] | None:
        key = id(value._data)
        if key not in self._contents:
            data = small_data(value, _MOST_NUMBERS)
            is_real = data is not None and data.dtype.kind in "fiubV"
            try:
                found = tuple(map(float, data.ravel().tolist())) if data is not None and is_real else None
            except (TypeError, ValueError):
                found = None
            self._contents[key] = None if found and any(map(math.isnan, found)) else found
        return self._contents[key]
