from collections import Counter
from random import Random

import networkx as nx
import numpy as np
import onnx
import onnxruntime
import pytest

import opscope
from opscope import OpscopeError, diff
from tests import synthetic
from tests.analysis.edits import KINDS, Draft
from tests.support import RELAY_PROGRAMS

PROGRAMS = sorted(path.stem for path in RELAY_PROGRAMS.glob("*.relay"))


def relay(name):
    return opscope.load(RELAY_PROGRAMS / f"{name}.relay")


def parsed(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> {text}')


def reported(found):
    return [*found.added, *found.removed, *(change.after for change in found.changed)]


def differences(found):
    return [(d.kind, d.name, d.old, d.new) for change in found.changed for d in change.differences]


def operators(model):
    return [node for node in model.nodes() if node.kind == "op"]


@pytest.fixture(scope="module")
def transformer():
    return opscope.load(synthetic.transformer(5000))


@pytest.mark.parametrize("name", [*PROGRAMS, *synthetic.SHAPES])
def test_names_and_order_make_no_difference(name):
    model = relay(name) if name in PROGRAMS else opscope.load(synthetic.SHAPES[name](300))
    for other in (model, Draft(model, Random(0)).disguise().build()):
        found = diff(model, other)
        assert not found, found
        assert len(found.matched) == len(model.nodes())
        assert "no differences" in str(found)


@pytest.mark.parametrize("seed", range(40))
def test_drawn_graphs_with_few_labels_and_cycles_equal_their_shuffled_copies(seed):
    random = Random(seed)
    edges = {tuple(random.sample(range(30), 2)) for _ in range(35)}
    graph = nx.DiGraph(sorted(edges if seed % 4 == 0 else {tuple(sorted(edge)) for edge in edges}))
    nx.set_node_attributes(graph, "same", "op")
    model = opscope.load(graph)
    assert not diff(model, Draft(model, random).disguise().build())


@pytest.mark.parametrize("seed", range(10))
def test_one_edit_in_a_large_transformer_is_that_one_place(transformer, seed):
    random = Random(seed)
    draft = Draft(transformer, random)
    edited = draft.edit(KINDS[seed % len(KINDS)], random.choice(operators(transformer)[5:]))
    (node,) = reported(diff(transformer, draft.disguise().build()))
    # Of two like operators in a row, either may be the new one.
    assert node is edited or (node.op == edited.op and node.outputs[0] in edited.inputs)


@pytest.mark.parametrize("shape", synthetic.SHAPES)
def test_one_edit_of_any_shape_is_one_difference(shape):
    model = opscope.load(synthetic.SHAPES[shape](150))
    for seed in range(20):
        random = Random(seed)
        draft = Draft(model, random)
        draft.edit(KINDS[seed % len(KINDS)], random.choice(operators(model)[10:]))
        found = diff(model, draft.disguise().build())
        assert len(reported(found)) == 1, (seed, found)


def test_scattered_edits_are_each_one_place(transformer):
    random = Random(0)
    draft = Draft(transformer, random)
    for number in range(20):
        draft.edit(
            KINDS[number % len(KINDS)], operators(transformer)[240 * number + random.randrange(30, 90)]
        )
    assert len(reported(diff(transformer, draft.disguise().build()))) == 20


def test_names_tell_which_of_identical_blocks_was_removed():
    model = opscope.load(synthetic.chain(40))
    draft = Draft(model, Random(0))
    block = [node for node in operators(model) if node.scope == ("layers.4",)]
    for node in block:
        draft.edit("remove", node)
    assert reported(diff(model, draft.build())) == block


def test_numbered_names_that_shift_do_not_mislead():
    def numbered(ops):
        lines = "".join(f"v{at + 1} = {op}(v{at}) " for at, op in enumerate(ops))
        model = parsed(f"g (float[2] v0) => (float[2] v{len(ops)}) {{ {lines} }}")
        for at, node in enumerate(model.graph.node):
            node.name = f"{node.op_type}_{ops[:at].count(node.op_type)}"
        return model

    ops = ["Relu", "Neg", "Exp"] * 10
    assert [node.op for node in reported(diff(numbered(ops), numbered([*ops[:5], "Relu", *ops[5:]])))] == [
        "Relu"
    ]


@pytest.mark.parametrize("name", ["calls", "control_flow", "adt", "convnet_fused"])
def test_an_edit_in_any_region_or_renamed_function_is_found(name):
    model = relay(name)
    for node in operators(model):
        draft = Draft(model, Random(0))
        edited = draft.edit("attribute", node)
        found = diff(model, draft.disguise().build())
        assert reported(found) == [edited], found


SCALED = (
    "g (float[{0}] x) => (float[{0}] y) <float k = {{{1}}}> {{ a = Mul(x, k) b = Softmax{2}(a) y = Relu(b) }}"
)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (("rows, 4", 2, ""), []),
        (("n, 4", 2, "<axis = -1>"), []),
        (("n, 4", 2, "<axis = 0>"), [("attribute", "axis", -1, 0)]),
        (("n, 4", 3, ""), [("value", "", 2, 3)]),
        (("n, 8", 2, ""), [("type", "", "float32[n, 4]", "float32[n, 8]")]),
        (("1, 4", 2, ""), [("type", "", "float32[n, 4]", "float32[1, 4]")]),
    ],
)
def test_what_changed(fields, expected):
    assert differences(diff(parsed(SCALED.format("n, 4", 2, "")), parsed(SCALED.format(*fields)))) == expected


@pytest.mark.parametrize(
    ("op", "default", "other"),
    [("LeakyRelu", "alpha = 0.01", "alpha = 0.02"), ("Gelu", 'approximate = "none"', 'approximate = "tanh"')],
)
def test_a_default_that_is_written_out_is_no_change(op, default, other):
    bare, written, changed = (
        f'<ir_version: 10, opset_import: ["": 21]> g (float[2] x) => (float[2] y) {{ y = {op} {attrs} (x) }}'
        for attrs in ("", f"<{default}>", f"<{other}>")
    )
    assert not opscope.diff(bare, written)
    assert opscope.diff(bare, changed).changed


def test_swapped_and_added_operands_are_named():
    text = "g (float[2] a, float[2] b) => (float[2] y) {{ y = {} }}"
    found = diff(parsed(text.format("Sub(a, b)")), parsed(text.format("Sub(b, a)")))
    assert [(name, old.name, new.name) for _, name, old, new in differences(found)] == [
        ("A", "a", "b"),
        ("B", "b", "a"),
    ]
    found = diff(parsed(text.format("Sum(a, a)")), parsed(text.format("Sum(a, b, a)")))
    assert [(kind, old, new.name) for kind, _, old, new in differences(found)] == [("operand", None, "b")]


def test_weights_are_compared_when_asked():
    before, after = synthetic.transformer(30), synthetic.transformer(30)
    tensor = next(each for each in after.graph.initializer if each.name.endswith("up.weight"))
    array = onnx.numpy_helper.to_array(tensor).copy()
    old, array[2, 3] = array[2, 3], 9
    tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))
    assert not diff(before, after)
    assert differences(diff(before, after, weights=True)) == [("weights", "[2, 3]", np.float32(old), 9)]
    with pytest.raises(OpscopeError, match="cannot be compared"):
        diff(relay("convnet"), RELAY_PROGRAMS / "convnet.print.txt", weights=True)


def test_two_weights_that_trade_places_are_reported():
    model = opscope.load(synthetic.transformer(30))
    draft = Draft(model, Random(0))
    query, key = (draft.copy_of[model[f"/layers.0/attention/{name}/MatMul"]] for name in ("query", "key"))
    query.inputs[1], key.inputs[1] = key.inputs[1], query.inputs[1]
    assert len(diff(model, draft.build()).changed) == 2


@pytest.mark.parametrize("other", ["convnet.json", "convnet.print.txt", "convnet_let_form.relay"])
def test_the_forms_of_one_program_are_equal(other):
    assert not diff(relay("convnet"), RELAY_PROGRAMS / other)


def test_simplification_is_told_as_expanded_batch_norms():
    found = diff(relay("convnet"), relay("convnet_simplified"), weights=True)
    assert [(r.kind, r.before[0].op, len(r.after)) for r in found.rewrites] == [
        ("expanded", "nn.batch_norm", 11)
    ] * 3
    assert not found.changed
    assert not any(node.kind == "constant" for node in found.removed)


def test_fusion_adds_only_the_calls_and_tells_what_each_holds():
    before, after = relay("convnet_simplified"), relay("convnet_fused")
    found = diff(before, after)
    assert reported(found) == [node for node in after.nodes() if node.kind == "call"]
    for rewrite in found.rewrites:
        (call,) = rewrite.after
        held = Counter(node.op for node in call.regions["body"].nodes if node.kind == "op")
        assert (rewrite.kind, Counter(node.op for node in rewrite.before)) == ("fused", held)
    assert Counter(rewrite.kind for rewrite in diff(after, before).rewrites) == {"inlined": 10}


def test_fusion_of_a_whole_network(shared):
    networks = shared / "relay" / "networks"
    found = diff(networks / "resnet18.json", networks / "resnet18_fused.json.gz")
    convolutions = [old for old, new in found.matched if old.op == new.op == "nn.conv2d"]
    assert len(convolutions) == sum(node.op == "nn.conv2d" for node in found.before.nodes())
    assert {node.op for node in found.removed if node.kind == "op"} == {"nn.batch_norm"}
    assert not found.changed


def test_onnxruntime_fusions_of_minilm_with_and_without_names(minilm_path, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    runtime.InferenceSession(minilm_path, options)
    before, after = opscope.load(minilm_path), opscope.load(options.optimized_model_filepath)
    for other in (after, Draft(after, Random(0)).disguise().build()):
        found = diff(before, other)
        fusions = Counter((len(r.before), r.after[0].op) for r in found.rewrites if r.kind == "fused")
        assert fusions == {(9, "LayerNormalization"): 13, (2, "FusedMatMul"): 6, (6, "BiasGelu"): 6}
        assert not found.changed
        assert "fused 6 times: MatMul, Div → FusedMatMul" in str(found)


def test_relax_lowering_and_fusion():
    transform = pytest.importorskip("tvm.relax").transform
    nn = pytest.importorskip("tvm.relax.frontend.nn")

    class Net(nn.Module):
        def __init__(self):
            self.layers = nn.ModuleList([nn.Linear(8, 8) for _ in range(3)])

        def forward(self, x):
            for layer in self.layers:
                x = nn.relu(layer(x))
            return x

    imported, _ = Net().export_tvm({"forward": {"x": nn.spec.Tensor(("n", 8), "float32")}})
    legal = transform.AnnotateTIROpPattern()(transform.LegalizeOps()(imported))
    fused = transform.FuseOps()(legal)

    def told(before, after):
        return Counter((r.kind, len(r.before), len(r.after)) for r in diff(before, after).rewrites)

    assert told(imported, legal) == {("lowered", 1, 1): 12}
    assert told(legal, fused) == {("fused", 3, 1): 3}
    assert [node.kind for node in reported(diff(legal, fused))] == ["call"] * 3
    assert told(fused, transform.FuseTIR()(fused)) == {("lowered", 1, 1): 3}
    assert told(imported, transform.FuseTIR()(fused)) == {("lowered", 1, 1): 3, ("fused", 3, 1): 3}


def test_the_summary_spells_out_control_characters():
    before, after = nx.DiGraph([("a", "b")]), nx.DiGraph([("a", "b"), ("b", "\x1b[31m")])
    assert "\\x1b[31m" in str(diff(before, after))


@pytest.mark.parametrize("distance", [-3, -2, 1, 2, 3])
def test_a_relu_removed_and_another_added_nearby_are_two_edits(distance):
    model = opscope.load(opscope.examples.resnet())
    nodes = operators(model)
    for at, node in enumerate(nodes[3:-3], start=3):
        if node.op == "Relu" and nodes[at + distance].outputs[0] not in node.inputs:
            draft = Draft(model, Random(0))
            draft.insert_after(draft.copy_of[nodes[at + distance]], "Relu")
            draft.edit("remove", node)
            found = diff(model, draft.disguise().build())
            assert (len(found.removed), len(found.added), found.changed) == (1, 1, []), found


@pytest.mark.parametrize(
    ("opsets", "shape", "call"),
    [
        ((11, 13), "2, 3, 4", "Softmax <axis = 1> (x)"),
        ((11, 13), "2, 3, 4", "LogSoftmax <axis = -2> (x)"),
        ((11, 13), "2, 3, 4", "Hardmax <axis = 0> (x)"),
        ((11, 13), "2, 3, 4", "Softmax (x)"),
        ((11, 13), "2, 3, 4", "Softmax <axis = 2> (x)"),
        ((11, 13), "2, 3, 1", "Softmax <axis = 1> (x)"),
        ((9, 12), "2, 3, 4", "Softmax <axis = 1> (x)"),
        ((11, 12), "2, 3, 4", "MaxPool <kernel_shape = [2]> (x)"),
        ((7, 19), "2, 3, 4", "AveragePool <kernel_shape = [2]> (x)"),
    ],
)
def test_one_node_at_two_opsets_differs_where_the_runtime_does(opsets, shape, call):
    x = np.random.default_rng(0).normal(size=[int(dim) for dim in shape.split(",")]).astype(np.float32)
    models, results = [], []
    for opset in opsets:
        text = f'<ir_version: 8, opset_import: ["": {opset}]> g (float[{shape}] x) => (float[a, b, c] y)'
        models.append(onnx.parser.parse_model(f"{text} {{ y = {call} }}"))
        results += onnxruntime.InferenceSession(models[-1].SerializeToString()).run(None, {"x": x})
    assert bool(diff(*models)) == (not np.allclose(*results))


RESIZE = "<float[4] s = {1, 1, 1.5, 1.5}, float[0] roi = {}> { y = Resize %s (x, %s s) }"
ROI_ALIGN = "<float[1, 4] box = {0.5, 1, 3, 3}, int64[1] at = {0}> { y = RoiAlign %s (x, box, at) }"


@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [
        ((10, RESIZE % ('<mode = "linear">', "")), (11, RESIZE % ('<mode = "linear">', "roi,")), True),
        ((11, RESIZE % ("", "roi,")), (19, RESIZE % ("", "roi,")), False),
        (
            (10, RESIZE % ("", "")),
            (13, RESIZE % ('<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">', '"",')),
            False,
        ),
        ((10, ROI_ALIGN % ""), (16, ROI_ALIGN % ""), True),
        (
            (10, ROI_ALIGN % ""),
            (16, ROI_ALIGN % '<coordinate_transformation_mode = "output_half_pixel">'),
            False,
        ),
    ],
)
def test_a_default_that_an_opset_changed_differs_where_the_runtime_does(old, new, differs):
    x = np.random.default_rng(0).normal(size=(1, 1, 4, 4)).astype(np.float32)
    header = '<ir_version: 8, opset_import: ["": {}]> g (float[1, 1, 4, 4] x) => (float[1, 1, h, w] y) {}'
    models = [onnx.parser.parse_model(header.format(*it)) for it in (old, new)]
    results = [onnxruntime.InferenceSession(it.SerializeToString()).run(None, {"x": x}) for it in models]
    assert np.allclose(*results) != differs
    found = diff(*models)
    assert bool(found) == differs
    assert ("coordinate_transformation_mode" in repr(found)) == differs
