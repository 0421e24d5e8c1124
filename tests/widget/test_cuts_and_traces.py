""" "Split here" against `split`, the connections of a split's drawing, and traces through regions."""

from random import Random

import networkx as nx
import pytest

import opscope
from opscope import examples
from opscope.ir.text import short_number
from tests.analysis.edits import Draft
from tests.formats.onnx_models import parse
from tests.probe import probe
from tests.support import RELAY_PROGRAMS
from tests.widget.drawing import Drawing


def ask(name, view):
    return probe.call(name, view._state(), document=view._document)


def test_a_cut_in_a_diff_is_that_cut_of_the_later_model():
    before = opscope.load(examples.resnet())
    draft, relus = Draft(before, Random(0)), opscope.find(before, "op:Relu")
    draft.edit("remove", relus[1])
    draft.edit("rewire", opscope.find(before, "op:Add")[2])
    after = draft.build()
    cuts = ask("cuts", opscope.show(opscope.diff(before, after)))
    assert relus[1].id not in cuts
    assert relus[2].id in cuts
    assert cuts == {id: opscope.split(after, id).cuts for id in cuts}
    assert cuts == ask("cuts", opscope.show(after))


def test_no_cut_is_offered_where_split_would_refuse():
    assert not ask("cuts", opscope.show(opscope.call_graph(RELAY_PROGRAMS / "calls.relay")))
    assert not ask("cuts", opscope.show(nx.DiGraph([(0, 1), (1, 2), (2, 1), (2, 3), (3, 4)])))
    assert ask("cuts", opscope.show(nx.DiGraph([(0, 1), (1, 2), (2, 3), (3, 4)])))


@pytest.mark.parametrize("expanded", [[], "all"])
def test_a_split_draws_every_connection_between_its_stages(expanded):
    split = opscope.split(examples.transformer(), stages=3)
    drawing = Drawing(opscope.show(split, expanded=expanded))
    drawn = {drawing.values[value].name for net in drawing.scene["nets"] for value in net["values"]}
    crossing = {it.name for it in split.connections if None not in (it.source_stage, it.target_stage)}
    assert len(crossing) > 2
    assert crossing <= drawn


def test_a_stage_is_not_titled_as_the_layer_that_it_resembles():
    split = opscope.split(examples.transformer(), stages=3, dims={"sequence": 512})
    page = Drawing(opscope.show(split)).page
    stages = [group for group in page["groups"] if "caption" in group]
    assert [page["labels"][group["label"]]["title"] for group in stages] == [""] * 3


def traced(source, selected, direction, **options):
    view = opscope.show(source, expanded="all", selected=selected, **options)
    view._trace = direction
    return set(ask("traced", view))


def test_a_trace_enters_and_leaves_a_loop():
    model = opscope.load(examples.control_flow())
    assert {"mix", "add_input", "squash", "average"} <= traced(model, "activate", "downstream")
    assert "go_on" not in traced(model, "activate", "downstream")
    assert {"activate", "x", "squash"} <= traced(model, "mix", "upstream")
    assert "average" not in traced(model, "mix", "upstream")


@pytest.mark.parametrize(
    ("call", "inputs", "outputs"),
    [
        ('Loop (n, "", p, q) <', "i, go, a, b", "go, {}"),
        ("Scan (p, q, rows) <num_scan_inputs = 1, ", "a, b, row", "{}"),
    ],
)
@pytest.mark.parametrize(("results", "is_mixed"), [("left, right", False), ("right, left", True)])
def test_a_loop_hands_each_result_to_its_own_input(call, inputs, outputs, results, is_mixed):
    model = parse(f"""g (int64 n, float[2] p, float[2] q, float[3, 2] rows) => (y, z) {{
        y, z = {call} body = b ({inputs}) => ({outputs.format(results)}) {{
            [relu] left = Relu (a) [tanh] right = Tanh (b) }}> }}""")
    assert ("tanh" in traced(model, "p", "downstream")) == is_mixed
    assert ("q" in traced(model, "relu", "upstream")) == is_mixed


def test_a_trace_follows_one_carry_of_a_jax_scan():
    jax = pytest.importorskip("jax")

    def scanned(p, q, fixed, other, rows):
        def step(carry, row):
            return (jax.lax.sin(carry[0]) * fixed * other, jax.lax.tanh(carry[1] + row)), carry[0]

        return jax.lax.scan(step, (p, q), rows)

    x = jax.numpy.ones(2)
    model = opscope.load(scanned, (x, x, x, x, jax.numpy.ones((3, 2))))
    (sin,), (tanh,) = (opscope.find(model, f"op:{op}") for op in ("sin", "tanh"))
    reached = [traced(model, value.producer, "downstream") & {sin.id, tanh.id} for value in model.main.inputs]
    assert reached == [{sin.id}, {tanh.id}, {sin.id}, {sin.id}, {tanh.id}]


def test_a_trace_enters_and_leaves_a_match_arm():
    model = opscope.load(RELAY_PROGRAMS / "adt.relay")
    (relu,), (zeros,) = (opscope.find(model, f"op:{op}") for op in ("nn.relu", "zeros"))
    tree = model.functions["total"].inputs[0].producer
    downstream = traced(model, tree, "downstream", function="total")
    assert {relu.id, opscope.find(model, "op:add")[0].id} <= downstream
    assert zeros.id not in downstream
    assert tree.id in traced(model, relu, "upstream", function="total")


@pytest.mark.parametrize(("subject", "neighbour"), [("activate", "mix"), ("mix", "activate")])
def test_only_nearby_crosses_a_loop_s_frame(subject, neighbour):
    view = opscope.show(examples.control_flow(), expanded="all")
    view._near = {"nodes": [subject], "steps": 2}
    assert Drawing(view).shows(neighbour)


def test_a_stage_s_caption_has_its_cost_at_the_sizes_that_the_page_names():
    split = opscope.split(examples.mlp(), stages=2)
    page = opscope.show(split)._pages[0]
    assert page.notices == ("MACs at batch=1",)
    for stage, caption in zip(split.stages, page.group_captions.values(), strict=True):
        assert f" {short_number(opscope.cost(stage, {'batch': 1}).macs)} MACs" in caption
