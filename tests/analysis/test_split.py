import random

import networkx as nx
import pytest

import opscope
from opscope import OpscopeError, split
from opscope.analysis.split.sequence import order_from_outputs
from opscope.ir import Graph, Node, Value, add_constant, add_input, add_output, build_model
from opscope.ir.model import walk
from opscope.ir.order import dependencies
from opscope.pages.split_page import split_page
from tests import synthetic
from tests.support import RELAY_PROGRAMS


def relay(name):
    return opscope.load(RELAY_PROGRAMS / f"{name}.relay")


def cut(name, index):
    return {"operator_name": name, "operator_index": index}


def ops(model):
    return [node.op for node in model.main.nodes if node.kind == "op"]


def chain(names):
    graph, value = Graph("main"), Value("x", "float32", (4,))
    add_input(graph, value)
    for at, name in enumerate(names):
        graph.nodes.append(Node("op", name, f"n{at}", [value], [value := Value(f"v{at}", "float32", (4,))]))
    add_output(graph, value)
    return build_model("chain", "pytorch", [graph])


def run(model, inputs):
    """A number for each output that depends on every node and edge behind it."""
    results = dict(zip(model.main.inputs, inputs, strict=True))
    for node in model.main.nodes:
        if node.kind != "input":
            operands = tuple(results[value] for value in dependencies(node))
            results.update({value: hash((node.id, at, operands)) for at, value in enumerate(node.outputs)})
    return [results[value] for value in model.main.outputs]


def assert_chains(model, pipeline):
    results = {None: list(range(len(model.main.inputs)))}

    def inputs_of(target):
        found = [c for c in pipeline.connections if c.target_stage == target]
        assert [c.input_index for c in found] == list(range(len(found)))
        return [results[c.source_stage][c.output_index] for c in found]

    for number, stage in enumerate(pipeline.stages):
        results[number] = run(stage, inputs_of(number))
    assert inputs_of(None) == run(model, results[None])


def test_a_stage_is_a_stretch_of_the_order_from_the_outputs():
    model = relay("pipeline")
    pipeline = split(model, [{"op_name": "add", "op_index": 2}, cut("add", 0)])
    assert pipeline.cuts == [cut("add", 0), cut("add", 2)]
    assert [sorted(ops(stage)) for stage in pipeline.stages] == [
        ["add"],
        ["add", "add", "multiply", "multiply", "split"],
        ["add", "subtract"],
    ]
    routes = [(c.source_stage, c.target_stage, c.bytes) for c in pipeline.connections]
    assert routes == [(None, 0, 36), (0, 1, 36), (None, 2, 36), (0, 2, 36), (1, 2, 36), (2, None, 36)]
    assert "cut after add 2" in str(pipeline)
    assert_chains(model, pipeline)


@pytest.mark.parametrize("path", sorted(RELAY_PROGRAMS.glob("*.relay")), ids=lambda path: path.stem)
def test_every_cut_of_every_relay_program_chains_and_draws(path):
    model = opscope.load(path)
    operators = sum(node.kind in ("op", "call", "control") for node in order_from_outputs(model.main))
    for count in range(1, min(operators, 5) + 1):
        pipeline = split(model, stages=count)
        assert_chains(model, pipeline)
        assert split(model, pipeline.cuts).connections == pipeline.connections
        assert set(split_page(pipeline).model) == set(model)
        for stage in pipeline.stages:
            assert {node.callee for node in stage.nodes()} <= {None, *stage.functions}


def test_random_cuts_keep_ids_types_spans_and_scopes():
    model = opscope.load(synthetic.transformer(120))
    operators = [node for node in model.main.nodes if node.kind == "op"][:-1]
    for seed in range(10):
        chosen = random.Random(seed).sample(operators, 4)
        pipeline = split(model, [*chosen[:2], *(node.id for node in chosen[2:])])
        assert_chains(model, pipeline)
        copies = [node for stage in pipeline.stages for node in stage.nodes() if node.kind == "op"]
        assert len(copies) == len(operators) + 1
        for node in copies:
            old = model[node.id]
            assert (node.span, node.scope, node.outputs[0].type) == (old.span, old.scope, old.outputs[0].type)


def test_outputs_may_be_inputs_constants_and_repeats_and_regions_may_use_what_crosses():
    graph, branch = Graph("main"), Graph("then")
    x, k, a, b, c, inner, dead = (Value(name) for name in ("x", "k", "a", "b", "c", "inner", "dead"))
    add_input(graph, x)
    add_constant(graph, k)
    branch.nodes.append(Node("op", "exp", "inner", [a], [inner]))
    add_output(branch, inner)
    graph.nodes += [
        Node("op", "neg", "a", [x], [a]),
        Node("op", "assert", "dead", [a], [dead]),
        Node("op", "abs", "b", [x], [b]),
        Node("control", "if", "c", [b], [c], regions={"then": branch}),
    ]
    for value in (a, c, x, k, c):
        add_output(graph, value)
    model = build_model("odd", "tflite", [graph])
    pipeline = split(model, "a")
    assert_chains(model, pipeline)
    assert [[value.name for value in stage.main.outputs] for stage in pipeline.stages] == [["a"], ["k", "c"]]
    assert ops(pipeline.stages[0]) == ["neg", "assert"]
    assert pipeline.connections[0].bytes is None
    for bad, message in (("inner", "inside a region of 'c'"), ("dead", "no output"), ("k", "'constant'")):
        with pytest.raises(OpscopeError, match=message):
            split(model, [bad])
    with pytest.raises(OpscopeError, match="ONNX, PyTorch and Relay"):
        pipeline.runnable()


@pytest.mark.parametrize("op", ["add", "nn.add", "aten.add.Tensor", "Add"])
def test_a_short_name_finds_the_one_kind_that_fits(op):
    assert split(chain([op, "aten.addmm.default", op, "exp"]), [cut("add", 1)]).cuts == [cut(op, 1)]


@pytest.mark.parametrize(
    ("cuts", "message"),
    [
        ([cut("add", 3)], "3 add operators: indices 0 to 2"),
        ([cut("add", -1)], "indices 0 to 2"),
        ([cut("add", 2)], "empty stage"),
        ([cut("add", 0), "n0"], "cut twice"),
        ([cut("mul", 0)], "fits several operators: 1 a.mul, 1 b.mul"),
        ([cut("ad", 0)], "Did you mean 'add'"),
        ([cut("add", "0")], "whole number"),
        ([{"operator_name": "add"}], "name and its index"),
        (["add"], "not a node's id"),
        (["n9"], "no node 'n9'"),
        (4, "a cut is a node"),
        (None, "either the cuts or a number"),
    ],
)
def test_a_bad_cut_says_what_exists(cuts, message):
    with pytest.raises(OpscopeError, match=message):
        split(chain(["add", "a.mul", "add", "b.mul", "add"]), cuts)


@pytest.mark.parametrize("stages", [0, 3, 1.5, True])
def test_a_bad_number_of_stages_is_refused(stages):
    with pytest.raises(OpscopeError, match="stages"):
        split(chain(["add", "add"]), stages=stages)


def test_a_mistyped_dimension_is_refused():
    with pytest.raises(opscope.OpscopeError, match=r"no dimension 'seq'\. .* 'batch', 'sequence'"):
        split(synthetic.chain(8), stages=2, dims={"seq": 16})


def test_a_cut_inside_a_fused_function_offers_the_call():
    with pytest.raises(OpscopeError, match=r"inside the fused function .* give \{"):
        split(relay("convnet_fused"), [cut("conv2d", 0)])


def test_a_model_with_no_original_cannot_run():
    with pytest.raises(OpscopeError, match="no longer has"):
        split(chain(["add", "add"]), "n0").runnable()


def test_effects_stay_in_order_or_the_cut_is_refused():
    stages = split(relay("refs"), [cut("abs", 0)]).stages
    effects = [node.op for node in relay("refs").main.nodes if node.kind == "ref"]
    assert [node.op for stage in stages for node in stage.main.nodes if node.kind == "ref"] == effects
    swapped = """def @main(%x: float32) {
      let %r = ref(%x); let %old = ref_read(%r); let %u = ref_write(%r, abs(%x)); let %new = ref_read(%r);
      add(exp(%new), %old)
    }"""
    with pytest.raises(OpscopeError, match="order matters"):
        split(swapped, [cut("exp", 0)])


def test_a_main_function_that_calls_itself_still_calls_all_of_itself():
    model = opscope.load("def @main(%x: float32) { exp(@main(abs(%x))) }")
    stage = split(model, [cut("abs", 0)]).stages[1]
    (callee,) = {node.callee for node in stage.nodes()} - {None}
    assert ops(stage) == ["exp"]
    assert [node.op for node in walk(stage.functions[callee]) if node.kind == "op"] == ["abs", "exp"]


def test_a_drawn_graph_ends_at_its_sinks_and_may_have_no_cycle():
    graph = nx.DiGraph([("a", "b"), ("b", "c"), ("b", "d"), ("c", "e")])
    pipeline = split(graph, "b")
    assert [c.source_stage for c in pipeline.connections if c.target_stage is None] == [1, 1]
    graph.add_edge("e", "b")
    with pytest.raises(OpscopeError, match="cycle"):
        split(graph, "b")


@pytest.mark.parametrize("dims", [None, {"batch": 2, "sequence": 16}])
def test_balanced_stages_of_a_transformer_cross_only_the_hidden_state(dims):
    pipeline = split(synthetic.transformer(600), stages=4, dims=dims)
    work = [opscope.cost(stage, dims={"batch": 2, "sequence": 16}).macs for stage in pipeline.stages]
    assert max(work) <= 1.15 * min(work)
    crossing = [c.bytes for c in pipeline.connections if None not in (c.source_stage, c.target_stage)]
    assert crossing == [dims and 2 * 16 * synthetic.WIDTH * 4] * 3


def test_a_tuple_crosses_with_the_bytes_of_its_members():
    connections = split(relay("pipeline"), [cut("split", 0)]).connections
    assert [c.bytes for c in connections if (c.source_stage, c.target_stage) == (0, 1)] == [36] * 3


def test_a_fused_function_weighs_what_it_holds():
    pipeline = split(relay("convnet_fused"), stages=3)
    assert [sum(node.op == "nn.conv2d" for node in stage.nodes()) for stage in pipeline.stages] == [1, 1, 1]
    assert str(pipeline).count("147K MACs") == 1


def test_unnamed_dimensions_are_balanced_too():
    model = synthetic.transformer(240)
    for value in (*model.graph.input, *model.graph.value_info, *model.graph.output):
        value.type.tensor_type.shape.dim[0].Clear()
    pipeline = split(model, stages=2, dims={"?": 1, "sequence": 4})
    assert pipeline.cuts == split(synthetic.transformer(240), stages=2, dims={"sequence": 4}).cuts
    assert pipeline.connections[-1].bytes == 4 * synthetic.WIDTH * 4


def test_with_no_macs_the_operators_are_evened_out():
    assert [len(ops(stage)) for stage in split(chain(["mystery"] * 3000), stages=3).stages] == [1000] * 3


def test_the_page_groups_stages_and_captions_what_crosses():
    model = relay("convnet")
    page = split_page(split(model, [cut("relu", 0)]))
    assert {node.scope[:1] for node in page.model.nodes()} == {(), ("stage 0",), ("stage 1",)}
    assert all("MACs" in page.group_captions[scope] for scope in [("stage 0",), ("stage 1",)])
    assert [(value.producer.op, text) for value, text in page.value_captions.items()] == [
        ("nn.relu", "8192 B")
    ]
    assert page.summary == "2 stages, 8192 B between them"
    assert not any(node.scope[:1] == ("stage 0",) for node in model.nodes())
