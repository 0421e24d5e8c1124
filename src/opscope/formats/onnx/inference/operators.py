"""The outputs of one operator from its operands, worked out once for each distinct case."""

from collections.abc import Iterable
from typing import Any

import onnx

from opscope.formats.onnx.attributes import attribute_value
from opscope.formats.onnx.inference import arithmetic, movement
from opscope.formats.onnx.inference.context import Context
from opscope.formats.onnx.inference.facts import RULE_ERRORS, Facts, Operation
from opscope.formats.onnx.messages import parse, parse_standard
from opscope.formats.onnx.schemas import find_schema
from opscope.formats.onnx.types import dtype_name
from opscope.formats.onnx.weights import Weights
from opscope.ir import Node

_RULES = arithmetic.RULES | movement.RULES
# Each takes about a millisecond.
_MAX_LIBRARY_CALLS = 3000
# The operators whose rule may fail, and whose dtype is not their first operand's.
_OTHER_DTYPES = {
    "ArgMax": "int64",
    "ArgMin": "int64",
    "MatMulInteger": "int32",
    "SplitToSequence": "",
    "SequenceConstruct": "",
}

Operands = tuple[Facts | None, ...]


class Operators:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._known: dict[tuple[Any, ...], list[Facts]] = {}
        self._library_calls = 0

    def outputs(self, node: Node, inputs: Operands, context: Context) -> list[Facts]:
        """Facts for the first outputs of `node`: for all, for some or for none."""
        attributes = context.attributes(node._origin) if node.attrs else []
        key = (node.op, node.domain, context.opsets.get(node.domain), node.output_names, inputs, *attributes)
        known = self._known.get(key)
        if known is None:
            known = self._by_rule(node, inputs, attributes, context)
            if known is None:
                known = self._by_library(node, inputs, attributes, context)
            self._known[key] = known
        return known

    def _by_rule(
        self, node: Node, inputs: Operands, attributes: list[bytes], context: Context
    ) -> list[Facts] | None:
        if node.domain or node.op not in _RULES:
            return None
        parsed = [parse("AttributeProto", data) for data in attributes]
        attrs = {attribute.name: attribute_value(attribute, self._weights) for attribute in parsed}
        if node.op == "ConstantOfShape":
            attrs["dtype"] = dtype_name(parsed[0].t.data_type) if parsed else "float32"
        try:
            found = _RULES[node.op](
                Operation(node.op, inputs, attrs, len(node._origin.output), context.opsets.get("", 1))
            )
        except NotImplementedError:
            return None
        except RULE_ERRORS:
            first = inputs[0].dtype if inputs and inputs[0] else ""
            dtype = attrs["dtype"] if node.op == "ConstantOfShape" else _OTHER_DTYPES.get(node.op, first)
            return [Facts(dtype)] * (len(node.outputs) if node.op == "Split" else 1)
        return not_omitted(node, found if isinstance(found, list) else [found])

    def _by_library(
        self, node: Node, inputs: Operands, attributes: list[bytes], context: Context
    ) -> list[Facts]:
        has_schema = find_schema(node.op, node.domain, context.opsets.get(node.domain)) is not None
        if not (has_schema or node.domain == "com.microsoft") or self._library_calls >= _MAX_LIBRARY_CALLS:
            return []
        from opscope.formats.onnx.inference.library import infer_node

        self._library_calls += 1
        proto = onnx.NodeProto(op_type=node.op, domain=node.domain, output=node._origin.output[:])
        proto.attribute.extend(parse_standard("AttributeProto", data) for data in attributes)
        return infer_node(proto, inputs, context.opsets)


def not_omitted(node: Node, slots: Iterable[Facts]) -> list[Facts]:
    """Of facts for each output slot in the file, those for the outputs that `node` has."""
    return [facts for facts, name in zip(slots, node._origin.output, strict=False) if name]
