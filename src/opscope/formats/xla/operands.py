"""What lies behind an operand. XLA spells out every broadcast and cast, and folds nothing."""

import operator

from opscope.formats.xla.finishing import WEIGHT_INPUT
from opscope.formats.xla.keys import key
from opscope.ir import Value
from opscope.ir.constants import small_data

MOST_STEPS_BEHIND = 6
KEEPS_NUMBERS = frozenset({"broadcast_in_dim", "convert_element_type", "reshape", "squeeze", "copy"})
_KEEPS_WEIGHTS = KEEPS_NUMBERS | {"transpose", "slice", "dynamic_slice", "rev"}
_FOLDED = {"sub": operator.sub, "gt": operator.gt}


def behind(value: Value, through: frozenset[str], steps: int = MOST_STEPS_BEHIND) -> Value:
    for _ in range(steps):
        node = value.producer
        if node.kind != "op" or key(node) not in through or not node.inputs or node.inputs[0] is None:
            break
        value = node.inputs[0]
    return value


def number(value: Value, steps: int = 2) -> float | None:
    """`var` subtracts its `ddof` from a length, and tests the difference, at run time."""
    value = behind(value, KEEPS_NUMBERS)
    node = value.producer
    if steps and node.kind == "op" and key(node) in _FOLDED and len(node.inputs) == 2 and value.shape == ():
        left, right = (it and number(it, steps - 1) for it in node.inputs)
        return None if left is None or right is None else float(_FOLDED[key(node)](left, right))
    data = small_data(value, 1) if node.kind == "constant" else None
    return float(data.item()) if data is not None and data.size and data.dtype.kind in "fiuV" else None


def is_weight(value: Value) -> bool:
    node = behind(value, _KEEPS_WEIGHTS).producer
    return node.kind == "constant" or (node.kind == "input" and node.op == WEIGHT_INPUT)
