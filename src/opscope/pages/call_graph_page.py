"""A call graph as a page: one box for each function, which opens that function."""

from opscope.analysis.call_graph import CallGraph
from opscope.ir import Graph, Node, Value, build_model
from opscope.ir.copying import ValueCopies, copy_graph
from opscope.pages.page import Page


def call_graph_page(graph: CallGraph) -> Page:
    """The page's main function is the drawing, and copies of the module's functions follow it."""
    module, calls = graph.module, graph.to_networkx()
    title = "call graph"
    while title in module.functions:
        title += "'"

    values = {(caller, callee): Value(f"{caller} → {callee}") for caller, callee in calls.edges}
    drawing = Graph(title)
    for name in graph:
        inputs = [values[caller, name] for caller in graph.callers(name)]
        outputs = [values[name, callee] for callee in graph.callees(name)]
        attrs = {"ref_count": len(inputs), "global_call_count": len(outputs)}
        drawing.nodes.append(Node("call", name, name, inputs, outputs, attrs, scope=(), callee=name, id=name))

    copies = ValueCopies()
    model = build_model(
        module.name,
        module.format,
        [drawing, *(copy_graph(function, copies) for function in module.functions.values())],
        attrs=dict(module.attrs),
        scope_classes=dict(module.scope_classes),
        keep_order=True,
    )
    model._entry = title
    return Page(
        model,
        summary=graph._summary(),
        may_cut=False,
        node_captions={
            node.id: ", ".join(remarks) for node in drawing.nodes if (remarks := graph._remarks(node.op))
        },
        value_captions={value: f"× {calls.edges[pair]['calls']}" for pair, value in values.items()},
    )
