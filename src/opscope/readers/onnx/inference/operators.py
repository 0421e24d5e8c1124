"""The outputs of one operator from its operands, worked out once for each distinct case."""

from typing import Any

from opscope.ir import Node
from opscope.readers.onnx.inference import arithmetic, movement
from opscope.readers.onnx.inference.facts import RULE_ERRORS, Facts, Operation
from opscope.readers.onnx.messages import parse, parse_standard
from opscope.readers.onnx.schemas import find_schema
from opscope.readers.onnx.types import dtype_name

_RULES = arithmetic.RULES | movement.RULES
# Each takes about a millisecond.
_MAX_LIBRARY_CALLS = 3000
# The operators whose rule may fail, and whose dtype is not their first operand's.
_OTHER_DTYPES = {"ArgMax": "int64", "ArgMin": "int64", "MatMulInteger": "int32", "SplitToSequence": ""}

Operands = tuple[Facts | None, ...]


class Operators:
    def __init__(self) -> None:
        self._known: dict[tuple[Any, ...], list[Facts]] = {}
        self._library_calls = 0

    def outputs(self, node: Node, inputs: Operands, opsets: dict[str, int]) -> list[Facts]:
        """Facts for the first outputs of `node`: for all, for some or for none."""
        attributes = node._origin.attribute[:] if node.attrs else ()
        key = (node.op, node.domain, opsets.get(node.domain), node.output_names, inputs, *attributes)
        known = self._known.get(key)
        if known is None:
            known = self._known[key] = self._infer(node, inputs, opsets)
        return known

    def _infer(self, node: Node, inputs: Operands, opsets: dict[str, int]) -> list[Facts]:
        written_outputs = node._origin.output[:]
        attributes = [parse("AttributeProto", data) for data in node._origin.attribute]
        if not node.domain and node.op in _RULES:
            attrs = node.attrs
            if node.op == "ConstantOfShape":
                attrs = {**attrs, "dtype": dtype_name(attributes[0].t.data_type) if attributes else "float32"}
            operation = Operation(node.op, inputs, attrs, len(written_outputs), opsets.get("", 1))
            try:
                found = _RULES[node.op](operation)
            except NotImplementedError:
                pass
            except RULE_ERRORS:
                first = inputs[0].dtype if inputs and inputs[0] else ""
                dtype = attrs["dtype"] if node.op == "ConstantOfShape" else _OTHER_DTYPES.get(node.op, first)
                return [Facts(dtype)] * (len(node.outputs) if node.op == "Split" else 1)
            else:
                found = found if isinstance(found, list) else [found]
                return [facts for facts, name in zip(found, written_outputs, strict=False) if name]
        is_known = node.domain == "com.microsoft" or find_schema(
            node.op, node.domain, opsets.get(node.domain)
        )
        depends_on_caller = any(attribute.ref_attr_name for attribute in attributes)
        if not is_known or depends_on_caller or self._library_calls >= _MAX_LIBRARY_CALLS:
            return []
        from opscope.readers.onnx.inference.library import infer_node

        self._library_calls += 1
        proto = parse_standard("NodeProto", node._origin.SerializeToString())
        proto.domain = node.domain
        return infer_node(proto, inputs, opsets)
