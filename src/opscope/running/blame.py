"""How much of a value's error is its own, and which node is to blame for that.

Between matched values lie stretches of one node or more. A stretch that differs from the other model's, in
an operator, a weight or a dtype, adds what its error exceeds its operands' by. One that does not differ can
only pass on and magnify what it is given, so it is blamed just for what no magnifying explains.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from opscope.ir import Model, Node, Value
from opscope.ir.order import dependencies
from opscope.operators import family
from opscope.operators.table import CONTRACTIONS
from opscope.structure.flow import in_order

_MOST_GAIN = 100


@dataclass(frozen=True)
class Blame:
    added: float
    # The matched value at which the error showed.
    value: Value


@dataclass(frozen=True)
class _Inflow:
    """What reaches a value since the last matched ones."""

    is_data: bool = False
    # The largest error of those, and of all before them.
    nearest: float = 0.0
    highest: float = 0.0
    differs: bool = False
    suspect: Node | None = None


def blame(model: Model, errors: Mapping[Value, float], altered: Collection[Node]) -> dict[Node, Blame]:
    """`altered` has the operators and the weights that differ."""
    inflows: dict[Value, _Inflow] = {}
    found: dict[Node, Blame] = {}
    for node in in_order(model.main):
        inner = [value for region in node.regions.values() for value in region.outputs]
        operands = [inflows[value] for value in (*dependencies(node), *inner) if value in inflows]
        inflow = _joined(model, node, operands, node in altered)
        for value in node.outputs:
            inflows[value] = inflow
            if value not in errors or not inflow.is_data:
                continue
            error = errors[value]
            inflows[value] = _Inflow(True, error, max(error, inflow.highest))
            if node.kind != "input":
                inherited = inflow.nearest if inflow.differs else _MOST_GAIN * inflow.highest
                added = 0.0 if inherited == math.inf else max(0.0, error - inherited)
                culprit = inflow.suspect or node
                if culprit not in found or added > found[culprit].added:
                    found[culprit] = Blame(added, value)
    return found


def _joined(model: Model, node: Node, operands: list[_Inflow], is_altered: bool) -> _Inflow:
    is_data = node.kind == "input" or any(it.is_data for it in operands)
    differs = is_altered or any(it.differs for it in operands)
    suspect = next((it.suspect for it in operands if it.suspect), None)
    # Of a stretch, it is the last product, as scaling and casting seldom lose much.
    if is_data and differs and family(model, node) in (*CONTRACTIONS, "embedding"):
        suspect = node
    nearest = max((it.nearest for it in operands), default=0.0)
    return _Inflow(is_data, nearest, max((it.highest for it in operands), default=0.0), differs, suspect)
