"""Which constants are learned parameters.

Some formats say so themselves. Elsewhere it is told from a constant's type and name and from the slots
that it fills; its data is never read.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from opscope.ir import Model, Node, Value
from opscope.operators.facts import family, known_family
from opscope.operators.reading import Reading, UnknownError
from opscope.operators.sizes import size_of
from opscope.operators.table import CONTRACTIONS, words
from opscope.operators.tables import table_of

# Bounds on the search for a constant's uses, which keep it constant in time.
_MOST_USES = 32
_MOST_OPERANDS = 256

_PASSES_ON = words("Identity Cast Unsqueeze Expand DENSIFY cast astype expand_dims")
_FLOAT_BYTES = {"float16": 2, "float64": 8}
_ADDS_BIAS = words("bias_add add")
_WEIGHTED = CONTRACTIONS | {"embedding", "normalization"}
_BUFFER_NAME = re.compile(
    r"(^|[._/])(mask|masked_bias|inv_freq|(cos|sin)_cached?|(running|moving)_(mean|var|variance))$"
)


def is_parameter(model: Model, node: Node) -> bool:
    """Whether `node` is a constant that was learned: not a buffer, literal, size, mask or scale."""
    if node.kind != "constant" or len(node.outputs) != 1 or node.op == "Variable":
        return False
    table = table_of(model)
    if table.is_parameter is not None:
        return table.is_parameter(node)
    value = node.outputs[0]
    if node.attrs.get("has_data") is False:
        return False
    if value.dtype in ("", "bool", "string") or is_named_like_buffer(value.name):
        return False
    uses = list(_uses(model, value))
    learned = [user for user, slot in uses if slot not in table.settings.get(table.key(user), ())]
    if uses and all(map(_multiplies_scales, learned)):
        return False
    if value.shape == ():
        return node.op == "param" and "float" in value.dtype
    found = {known_family(model, user) for user in learned}
    if not found.isdisjoint(_WEIGHTED):
        is_bias = any("bias" in user.input_names[slot] for user, slot in uses)
        return value.dtype != "int64" or is_bias or value.quantization is not None
    if value.dtype in ("int32", "int64", "uint32", "uint64"):
        is_scaled = "quantization" in found or value.quantization is not None
        return is_scaled or any(_adds_bias(model, user) for user in learned)
    is_literal = node.op == "Constant" and size_of(value.shape) == 1
    return not _looks_like_mask(value) and (not is_literal or any(_adds_bias(model, u) for u in learned))


def is_named_like_buffer(name: str) -> bool:
    return _BUFFER_NAME.search(name[-40:]) is not None


def parameter_count(model: Model, node: Node) -> int:
    """A parameter's logical elements, however they are packed, or those in an operator's attributes."""
    if node.kind == "op":
        return weights_in_attributes(model, node).elements
    return (count_elements(model, node) or 0) if is_parameter(model, node) else 0


class HeldWeights(NamedTuple):
    elements: int
    size: int


def weights_in_attributes(model: Model, node: Node) -> HeldWeights:
    """As a linear classifier or an ensemble of trees holds them."""
    table, count, size = table_of(model), 0, 0
    for name, width in table.weight_attributes.get(table.key(node), {}).items():
        if isinstance(elements := node.attrs.get(name), list):
            operand = node.inputs[0] if node.inputs else None
            count += len(elements)
            size += len(elements) * (width or _FLOAT_BYTES.get(operand.dtype if operand else "", 4))
    return HeldWeights(count, size)


def count_elements(model: Model, constant: Node) -> int | None:
    """None if the shape is not known."""
    value, table = constant.outputs[0], table_of(model)
    count = size_of(value.shape)
    for user, slot in _uses(model, value) if table.packed and "int" in value.dtype else ():
        if formula := table.packed.get(table.key(user), {}).get(slot):
            count = None
            with suppress(UnknownError):
                count = formula(Reading(model, user))
    return None if count is None else count.evaluate()


def has_unstored_kernels(model: Model) -> bool:
    """Whether a convolution takes its weights from an input, or makes them at run time."""
    convolutions = (node for node in model.main.nodes if family(model, node) == "convolution")
    kernels = (value for node in convolutions if node.kind == "op" for value in node.inputs[1:2] if value)
    return any(value.producer.kind == "input" or value.producer.op == "ConstantOfShape" for value in kernels)


def _uses(model: Model, constant: Value) -> Iterator[tuple[Node, int]]:
    """The operators that read a constant and in which slot, looking through calls and casts."""
    table, pending, visits = table_of(model), [constant], 0
    while pending:
        value = pending.pop()
        for user in value.consumers:
            visits += 1
            if visits > _MOST_USES:
                return
            for slot, operand in enumerate(user.inputs[:_MOST_OPERANDS]):
                if operand is not value:
                    continue
                if user.kind == "call":
                    body = user.regions.get("body") or model.functions.get(user.callee or "")
                    pending += body.inputs[slot : slot + 1] if body is not None else []
                elif slot == 0 and table.key(user) in _PASSES_ON:
                    pending += user.outputs
                elif user.kind == "op":
                    yield user, slot


def _multiplies_scales(user: Node) -> bool:
    """Dynamic quantization multiplies a weight's scale by the one that it has found for the input."""
    return user.op == "Mul" and any(
        value is not None and value.producer.op == "DynamicQuantizeLinear" for value in user.inputs[:2]
    )


def _adds_bias(model: Model, user: Node) -> bool:
    if table_of(model).key(user).lower() not in _ADDS_BIAS:
        return False
    producers = [value.producer for value in user.inputs[:2] if value is not None]
    return any(
        node.kind == "op" and known_family(model, node) in ("convolution", "linear") for node in producers
    )


def _looks_like_mask(value: Value) -> bool:
    """Square in its last two axes, for any batch and head."""
    shape = tuple(value.shape or ())
    return len(shape) == 4 and shape[:2] == (1, 1) and shape[2] == shape[3] != 1
