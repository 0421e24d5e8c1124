"""The outputs of one operator from its operands, by a rule of ours or by the library."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import onnx

from opscope.formats.onnx.attributes import attribute_value
from opscope.formats.onnx.inference import arithmetic, classical, contributed, movement, sequences, windows
from opscope.formats.onnx.inference.context import Context
from opscope.formats.onnx.inference.facts import RULE_ERRORS, Facts, MisfitError, Operation, Rule
from opscope.formats.onnx.messages import parse, parse_standard
from opscope.formats.onnx.schemas import find_schema
from opscope.formats.onnx.types import dtype_name
from opscope.formats.onnx.weights import Weights
from opscope.ir import Node

_RULES_BY_DOMAIN = {
    "": arithmetic.RULES | movement.RULES | sequences.RULES | windows.RULES,
    "ai.onnx.ml": classical.RULES,
    "com.microsoft": contributed.RULES,
    contributed.BLOCKED_DOMAIN: contributed.BLOCKED_RULES,
}
# Each takes about a millisecond.
_MAX_LIBRARY_CALLS = 3000
# The standard operators whose rule may fail, and whose dtype is not their first operand's.
_OTHER_DTYPES = {
    **dict.fromkeys(("ArgMax", "ArgMin"), "int64"),
    **dict.fromkeys(("MatMulInteger", "ConvInteger"), "int32"),
    **dict.fromkeys(arithmetic.COMPARISONS.split(), "bool"),
    **dict.fromkeys(("Where", "QLinearConv", "QLinearMatMul", "QuantizeLinear", "DequantizeLinear"), ""),
    **dict.fromkeys(
        ("Cast", "OneHot", "RandomNormalLike", "RandomUniformLike", "MelWeightMatrix", *sequences.RULES), ""
    ),
}

Operands = Sequence[Facts | None]


class Outputs(NamedTuple):
    # For the first outputs of a node: for all, for some or for none.
    facts: list[Facts]
    # Why the operator cannot take its operands, or empty.
    misfit: str = ""


class Operators:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._library_calls = 0

    def outputs(self, node: Node, inputs: Operands, context: Context) -> Outputs:
        attributes = context.attributes(node._origin)
        if has_rule(node):
            return self._by_rule(_RULES_BY_DOMAIN[node.domain][node.op], node, inputs, attributes, context)
        return Outputs(self._by_library(node, inputs, attributes, context))

    def _by_rule(
        self, rule: Rule, node: Node, inputs: Operands, attributes: Sequence[bytes], context: Context
    ) -> Outputs:
        parsed = [parse("AttributeProto", data) for data in attributes]
        attrs = {attribute.name: attribute_value(attribute, self._weights) for attribute in parsed}
        if node.op == "ConstantOfShape":
            attrs["dtype"] = dtype_name(parsed[0].t.data_type) if parsed else "float32"
        count, is_blocked = len(node._origin.output), node.domain == contributed.BLOCKED_DOMAIN
        try:
            found = rule(
                Operation(node.op, tuple(inputs), attrs, count, context.opsets.get("", 1), is_blocked)
            )
        except RULE_ERRORS as error:
            first = inputs[0].dtype if inputs and inputs[0] and not node.domain else ""
            dtype = attrs["dtype"] if node.op == "ConstantOfShape" else _OTHER_DTYPES.get(node.op, first)
            facts = [Facts(dtype)] * (len(node.outputs) if node.op == "Split" else 1)
            return Outputs(facts, str(error) if isinstance(error, MisfitError) else "")
        return Outputs(not_omitted(node, found if isinstance(found, list) else [found]))

    def _by_library(
        self, node: Node, inputs: Operands, attributes: Sequence[bytes], context: Context
    ) -> list[Facts]:
        has_schema = find_schema(node.op, node.domain, context.opsets.get(node.domain)) is not None
        if not (has_schema or node.domain == "com.microsoft") or self._library_calls >= _MAX_LIBRARY_CALLS:
            return []
        from opscope.formats.onnx.inference.library import infer_node

        self._library_calls += 1
        proto = onnx.NodeProto(op_type=node.op, domain=node.domain, output=node._origin.output[:])
        proto.attribute.extend(parse_standard("AttributeProto", data) for data in attributes)
        return infer_node(proto, tuple(inputs), context.opsets)


def has_rule(node: Node) -> bool:
    return node.op in _RULES_BY_DOMAIN.get(node.domain, ())


def not_omitted(node: Node, slots: Iterable[Facts]) -> list[Facts]:
    """Of facts for each output slot in the file, those for the outputs that `node` has."""
    return [facts for facts, name in zip(slots, node._origin.output, strict=False) if name]
