"""Where NaN or infinity first arises, leaving out the infinities that a model uses on purpose.

An infinity is on purpose if the model spells it out, as a scalar or an attribute, or if it is negative and
only masks a softmax. What is computed from such infinities is too, unless it holds a NaN.
"""

import math
from collections.abc import Mapping

from opscope.ir import Model, Node, Value
from opscope.ir.order import dependencies
from opscope.operators import primitive
from opscope.running.summary import Summary
from opscope.structure.flow import in_order

_MASKED = ("softmax", "dot_product", "attention")


def first_nonfinite(model: Model, summaries: Mapping[Value, Summary]) -> tuple[Node | None, set[Value]]:
    """The node, and the values whose infinities are on purpose."""
    unusual = {value: summary for value, summary in summaries.items() if summary.nonfinite}
    if not unusual:
        return None, set()
    nodes = list(in_order(model.main))
    masks = _masks(model, nodes, unusual)
    intended: set[Value] = set()
    first: Node | None = None
    for node in nodes:
        operands = [value for value in _operands(node) if value in unusual]
        faulty = [value for value in operands if value not in intended]
        results = [value for value in node.outputs if value in unusual]
        for value in results:
            is_excused = operands or value in masks or _is_spelled_out(node, unusual[value])
            if is_excused and not faulty and not unusual[value].nans:
                intended.add(value)
        # A weight or an input is to blame only once it spoils something.
        is_spoilt = node.kind not in ("input", "constant") and not intended.issuperset(results)
        if first is None and (is_spoilt or (node.kind == "output" and faulty)):
            first = faulty[0].producer if faulty else node
    return first, intended


def _operands(node: Node) -> list[Value]:
    inner = (value for region in node.regions.values() for value in region.outputs)
    return [*dependencies(node), *inner]


def _is_spelled_out(node: Node, summary: Summary) -> bool:
    if node.kind == "constant":
        return summary.count == 1
    return any(isinstance(item, float) and math.isinf(item) for item in map(_plain, node.attrs.values()))


def _plain(item: object) -> object:
    """The number in a list or an array of one."""
    while isinstance(item, list) and len(item) == 1:
        item = item[0]
    return item.item() if getattr(item, "size", 0) == 1 and hasattr(item, "item") else item


def _masks(model: Model, nodes: list[Node], unusual: Mapping[Value, Summary]) -> set[Value]:
    masks: set[Value] = set()
    for node in reversed(nodes):
        if primitive(model, node) in _MASKED or not masks.isdisjoint(node.outputs):
            for value in _operands(node):
                summary = unusual.get(value)
                if summary and summary.negative_infinities == summary.nonfinite:
                    masks.add(value)
    return masks
