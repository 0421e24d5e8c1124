"""A copy of a function without most of its equal turns."""

from dataclasses import dataclass

from opscope.ir import Graph, Model, Node, build_model
from opscope.ir.copying import ValueCopies, copy_node
from opscope.structure.shortcut.period import Period


@dataclass(frozen=True)
class Short:
    model: Model
    # The copies of the operators, in order, and the original of every copy.
    operators: list[Node]
    originals: dict[Node, Node]


def shortened(model: Model, function: Graph, period: Period) -> Short | None:
    """None if anything but an output reads a turn that is left out, other than the last."""
    operators, cut, length = period.operators, period.cut, period.length
    resumed = cut + period.skipped * length
    values = ValueCopies()
    for last, stand_in in zip(
        operators[resumed - length : resumed], operators[cut - length : cut], strict=True
    ):
        values.update(
            (value, values[other]) for value, other in zip(last.outputs, stand_in.outputs, strict=True)
        )
    kept_operators = operators[:cut] + operators[resumed:]
    left_out, inner = set(operators[cut:resumed]), set(operators[cut : resumed - length])
    read = {value.producer for node in kept_operators for value in node.inputs if value is not None}
    if not read.isdisjoint(inner):
        return None

    def is_kept(node: Node) -> bool:
        if node.kind == "output":
            return node.inputs[0] is not None and node.inputs[0].producer not in left_out
        return not node.outputs[0].consumers or node.outputs[0].consumers[0].kind == "output"

    wanted = read.union(kept_operators) - left_out
    outside = ("input", "output", "constant")
    kept = [node for node in function.nodes if node in wanted or (node.kind in outside and is_kept(node))]
    copies = {node: copy_node(node, values) for node in kept}
    graph = Graph(function.name, function.attrs)
    graph.nodes = list(copies.values())
    graph.inputs = [node.outputs[0] for node in graph.nodes if node.kind == "input"]
    graph.outputs = [value for node in graph.nodes if node.kind == "output" for value in node.inputs if value]
    short = build_model(
        model.name,
        model.format,
        [graph],
        attrs=model.attrs,
        scope_classes=model.scope_classes,
        keep_order=True,
    )
    return Short(
        short, [copies[node] for node in kept_operators], {copy: node for node, copy in copies.items()}
    )
