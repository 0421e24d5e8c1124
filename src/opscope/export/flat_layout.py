"""`layout`: the positions of every node, with no groups and nothing folded."""

from typing import Any

from opscope.export import engine
from opscope.ir import Node, OpscopeError
from opscope.ir.collector import collector_paused
from opscope.ir.errors import quoted
from opscope.ir.model import walk
from opscope.loading import load
from opscope.operators.tables import table_of

_HEIGHT = 32
_LEAST_WIDTH = 60
_WIDTH_PER_CHARACTER = 7
_PADDING = 24
_LONGEST_LABEL = 40
_LONGEST_SIDE = 1_000_000


def layout(source: Any) -> dict[str, Any]:
    """Lay out the main function top-down, with its regions' nodes. The same input gives the same result.

    Returns `{"boxes": {id: [x, y, width, height]}, "edges": [[source, target, [[x, y], ...]], ...]}`,
    with x, y the top left corner, and one edge for each operand. A networkx node keeps its own `width`
    and `height`.
    """
    model = load(source)
    nodes = list(walk(model.main))
    boxes = [(node.id, (0, 0, *_size(node, table_of(model).is_drawn))) for node in nodes]
    edges = [(value.producer.id, node.id) for node in nodes for value in node.inputs if value is not None]
    edges += [
        (inner.id, node.id)
        for node in nodes
        for region in node.regions.values()
        for inner in region.nodes
        if inner.kind == "output"
    ]
    with collector_paused():
        result = engine.call("layout", {"boxes": boxes, "edges": edges})
    return {"boxes": dict(result["boxes"]), "edges": result["edges"]}


def _size(node: Node, may_be_given: bool) -> list[float]:
    label = min(len(node.op or node.name), _LONGEST_LABEL)
    usual = {"width": max(_LEAST_WIDTH, _PADDING + _WIDTH_PER_CHARACTER * label), "height": _HEIGHT}
    given = node.attrs if may_be_given else {}
    sizes = {side: given.get(side, length) for side, length in usual.items()}
    for side, length in sizes.items():
        if not isinstance(length, int | float) or not 0 < length <= _LONGEST_SIDE:
            raise OpscopeError(
                f"the {side} of node {quoted(node.id)} must be a positive number, at most {_LONGEST_SIDE:,}"
            )
    return list(sizes.values())
