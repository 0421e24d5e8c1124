"""The parameters of the main function and of all that it mentions, each once."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from opscope.analysis.cost.figures import Alike, Figures, Gaps
from opscope.ir import Graph, Model, Node, Scope
from opscope.ir.constants import storage_of
from opscope.ir.model import walk
from opscope.operators import is_parameter, primitive, value_bytes
from opscope.operators.parameters import count_elements, weights_in_attributes
from opscope.operators.tables import table_of

_PREPARING = ("transpose", "reshape", "cast", "dequantize", "identity")
_MOST_PREPARING_STEPS = 8


class Weight(NamedTuple):
    """`holder` is the node of the main function that first reads the weight, or calls what does."""

    holder: Node
    scope: Scope
    figures: Figures
    node: Node


def count_weights(
    model: Model, mentions: dict[str, Node], gaps: Gaps, alike: Alike = id, root: Graph | None = None
) -> Iterator[Weight]:
    """From `root` in place of the main function, if one is given."""
    holds_weights = table_of(model).weight_attributes
    learned: dict[Hashable, bool] = {}
    counted: dict[Hashable, Figures] = {}
    # Where several functions use one stored tensor, each has a node for it, and they share its reader.
    stored: set[object] = set()
    for graph, site in (
        (root or model.main, None),
        *((model.functions[name], at) for name, at in mentions.items()),
    ):
        for node in walk(graph):
            if node.op in holds_weights and (held := weights_in_attributes(model, node)).elements:
                holder = site or node
                yield Weight(holder, holder.scope, Figures(*held), node)
            if (likeness := alike(node)) not in learned:
                learned[likeness] = is_parameter(model, node)
            if not learned[likeness]:
                continue
            value = node.outputs[0]
            storage = storage_of(value)
            tensor = (storage and storage.place) or (value._data or value, value.name, value.type)
            if tensor in stored:
                continue
            stored.add(tensor)
            holder = site or next(iter(value.consumers), node)
            scope = holder.scope if site or not node.scope else node.scope
            twin = (likeness, storage and storage.size)
            figures = counted.get(twin) or _figures(model, node, gaps)
            if node not in gaps:
                counted[twin] = figures
            yield Weight(holder, scope, figures, node)


def applier_of(model: Model, weight: Weight) -> Node:
    """The operator that applies a weight, past those that only transpose, cast or dequantize it."""
    node = weight.holder
    for _ in range(_MOST_PREPARING_STEPS):
        readers = node.outputs[0].consumers if node.outputs else ()
        if not readers or readers[0].kind == "output" or primitive(model, node) not in _PREPARING:
            break
        node = readers[0]
    return node


def _figures(model: Model, constant: Node, gaps: Gaps) -> Figures:
    elements, size = count_elements(model, constant), value_bytes(constant.outputs[0])
    storage = storage_of(constant.outputs[0])
    stored = storage.size if storage else None if size is None else size.evaluate()
    for figure, count in (("params", elements), ("weight_bytes", stored)):
        if count is None:
            gaps.setdefault(constant, {})[figure] = (
                "the weight's type is not fully known" if stored is None else "how it is packed is not known"
            )
    return Figures(elements or 0, stored or 0)
