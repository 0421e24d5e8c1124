import opscope
from opscope.pages.call_graph_page import call_graph_page
from tests.relayviz_support import assert_round_trip
from tests.support import RELAY_PROGRAMS


def test_the_drawing_comes_first_and_opens_the_functions():
    graph = opscope.call_graph(RELAY_PROGRAMS / "calls.relay")
    page = call_graph_page(graph)
    drawing = page.model.main
    assert list(page.model.functions) == [drawing.name, *graph.module.functions]
    assert [(node.id, node.op, node.callee) for node in drawing.nodes] == [(name,) * 3 for name in graph]
    counts = {(value.producer.id, value.consumers[0].id): text for value, text in page.value_captions.items()}
    assert set(counts) == set(graph.to_networkx().edges)
    assert (counts["main", "a"], counts["c", "c"]) == ("× 3", "× 1")
    assert page.node_captions == {
        "c": "recursive",
        **dict.fromkeys(["even", "odd"], "mutually recursive"),
        **dict.fromkeys(["lost1", "lost2"], "mutually recursive, unreachable"),
    }
    assert assert_round_trip(page.model).main.name == drawing.name


def test_a_function_keeps_its_name_as_id_and_the_module_is_unchanged():
    graph = opscope.call_graph("def @exp(%x) { exp(%x) }\ndef @main(%y) { @exp(%y) }")
    assert call_graph_page(graph).model["exp"].callee == "exp"
    assert (graph.module["exp"].kind, graph.module.main.name) == ("op", "main")
