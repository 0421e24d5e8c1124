import io
from dataclasses import astuple

import numpy as np
import onnx
import pytest

import opscope
from opscope.ir import Graph, Node, Value, add_input, add_output, build_model
from tests.operators.builders import onnx_model, relax_module, zeros
from tests.support import RELAY_PROGRAMS


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def network(torch):
    nn = torch.nn
    features = nn.Sequential(
        nn.Conv2d(3, 8, 3, 2, 1),
        nn.ReLU(),
        nn.Conv2d(8, 8, 3, groups=8, bias=False),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 4, 1),
    )
    return nn.Sequential(features, nn.Flatten(), nn.Linear(36, 10)).eval(), (torch.zeros(2, 3, 16, 16),)


def counted_macs(module, inputs):
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        module(*inputs)
    return counter.get_total_flops() // 2


def numel(module):
    return sum(parameter.numel() for parameter in module.parameters())


def totals(cost):
    return cost.params, cost.weight_bytes, cost.macs, cost.activation_bytes


def test_pytorch_agrees_with_numel_and_the_flop_counter(network):
    module, inputs = network
    cost = opscope.cost(opscope.load(module, inputs))
    assert (cost.params, cost.weight_bytes) == (numel(module), 4 * numel(module))
    assert cost.macs == counted_macs(module, inputs)
    assert cost.activation_bytes == 4 * 2 * (512 + 512 + 288 + 72 + 36 + 36 + 10)
    assert cost.uncounted == {}
    assert (cost.by_scope["0"].params, cost.by_scope["0"].macs) == (
        numel(module[0]),
        counted_macs(module[0], inputs),
    )
    assert astuple(cost.by_scope["2"]) == astuple(cost.by_node["linear"]) == (370, 1480, 720, 80)
    assert tuple(map(sum, zip(*map(astuple, cost.by_node.values()), strict=True))) == totals(cost)


@pytest.mark.filterwarnings("ignore")
def test_one_network_costs_the_same_through_pytorch_onnx_and_relax(torch, network):
    tvm = pytest.importorskip("tvm")
    from tvm.relax import transform
    from tvm.relax.frontend.torch import from_exported_program

    module, inputs = network
    program, file = torch.export.export(module, inputs), io.BytesIO()
    torch.onnx.export(module, inputs, file, dynamo=False)
    relax = from_exported_program(program)
    lowered = transform.LegalizeOps()(relax)
    fused = tvm.transform.Sequential([transform.AnnotateTIROpPattern(), transform.FuseOps()])(lowered)
    for source in (
        program,
        program.run_decompositions(),
        file.getvalue(),
        relax,
        lowered,
        fused,
        transform.FuseTIR()(fused),
    ):
        cost = opscope.cost(source)
        assert (cost.params, cost.macs, cost.uncounted) == (numel(module), counted_macs(module, inputs), {})


def test_tied_weights_count_once_and_buffers_not_at_all(torch):
    nn = torch.nn
    module = nn.Sequential(nn.Embedding(10, 4), nn.BatchNorm1d(4), nn.Linear(4, 10, bias=False))
    module[2].weight = module[0].weight
    cost = opscope.cost(opscope.load(module, torch.zeros(3, dtype=torch.long)))
    assert (cost.params, cost.macs) == (numel(module), 120)
    assert cost.params == 48


def test_an_lstm_follows_its_formula(torch):
    module = torch.nn.LSTM(3, 8, num_layers=2, bidirectional=True, batch_first=True)
    cost = opscope.cost(opscope.load(module, torch.zeros(2, 5, 3)))
    assert cost.macs == 2 * 5 * 2 * 4 * 8 * ((3 + 8) + (16 + 8))
    assert (cost.params, cost.uncounted) == (numel(module), {})


def test_a_transformer_follows_its_formula_at_any_length(torch):
    module = torch.nn.TransformerEncoderLayer(16, 4, 32, batch_first=True)
    model = opscope.load(
        module, torch.zeros(2, 5, 16), dynamic_shapes=[{1: torch.export.Dim("seq", max=512)}]
    )
    cost = opscope.cost(model, dims={"seq": 128})
    assert cost.by_scope["self_attn"].macs == 2 * 128 * (4 * 16 * 16 + 2 * 128 * 16)
    assert cost.macs == cost.by_scope["self_attn"].macs + 2 * 128 * 2 * 16 * 32
    assert cost.by_scope["self_attn.out_proj"].params == 16 * 17
    assert (cost.params, cost.uncounted) == (numel(module), {})


def test_minilm(minilm_path):
    cost = opscope.cost(minilm_path, {"batch_size": 1, "sequence_length": 128})
    assert cost.macs == 6 * 128 * (4 * 384 * 384 + 2 * 384 * 1536 + 2 * 128 * 384)
    # The published 22,713,216, less the pooler, which the export leaves out.
    assert cost.params == 22_713_216 - 384 * 385


def test_one_network_costs_the_same_in_tflite_and_relay(shared):
    pytest.importorskip("tflite")
    original = opscope.cost(shared / "tflite" / "kws_ref_model.tflite", {"?": 1})
    imported = opscope.cost(shared / "relay" / "networks" / "kws_from_tflite.json")
    assert original.macs == imported.macs == 125 * 64 * (40 + 4 * (9 + 64)) + 64 * 12


@pytest.mark.parametrize("form", ["convnet_fused", "convnet_let_form", "convnet_partitioned"])
def test_relay_passes_keep_the_macs(form):
    plain, changed = (opscope.cost(RELAY_PROGRAMS / f"{name}.relay") for name in ("convnet", form))
    assert changed.macs == plain.macs > 0
    assert changed.uncounted == {}


def test_a_kernels_symbols_are_bound_at_each_call():
    relax = pytest.importorskip("tvm.relax")
    shapes = ("n", 4), ("m", 4), (4, 5)
    module = relax_module(lambda op, a, b, w: op.concat([op.matmul(a, w), op.matmul(b, w)]), *shapes)
    for source in (module, relax.transform.LegalizeOps()(module)):
        cost = opscope.cost(source, {"n": 2, "m": 7})
        assert (cost.macs, cost.activation_bytes, cost.uncounted) == (9 * 20, 2 * 9 * 20, {})


def test_a_missing_size_is_listed_with_the_way_to_give_it():
    model = onnx_model("MatMul", ("batch", "seq", 4), zeros(4, 5), results=[("batch", "seq", 5)])
    cost = opscope.cost(model, {"batch": 2})
    assert cost.uncounted == {"it": "MACs and activation bytes: dims has no size for 'seq'"}
    assert str(cost).splitlines()[-4:] == [
        "total             20            80   ? *               ? *",
        "* Not fully counted: 1 node, listed in .uncounted",
        "  MACs and activation bytes of 1 × MatMul: dims has no size for 'seq'",
        "Give the inputs' sizes, as in dims={'seq': 128}.",
    ]
    complete = opscope.cost(model, {"batch": 2, "seq": np.int64(3)})
    assert totals(complete) == (20, 80, 120, 120)
    assert {type(figure) for figure in totals(complete)} == {int}
    assert "*" not in str(complete)


def test_each_cell_that_lacks_a_part_is_starred():
    lines = str(opscope.cost(opscope.examples.transformer(1))).splitlines()
    rows = {label: cells for label, *cells in map(str.split, lines)}
    assert rows["query"] == ["4,160", "16,640", "?", "*", "?", "*"]
    assert rows["norm1"] == ["128", "512", "0", "?", "*"]


def test_a_gap_in_a_function_stars_its_calls():
    model = opscope.load(
        "def @inner(%x: Tensor[(2), float32]) { mystery(%x) }\n"
        "def @outer(%x: Tensor[(2), float32]) { @inner(%x) }\n"
        "def @main(%x: Tensor[(2), float32]) { @outer(%x) }"
    )
    assert ["outer", "0", "0", "?", "*", "?", "*"] in map(str.split, str(opscope.cost(model)).splitlines())


def test_unnamed_dimensions_take_the_size_of_the_question_mark():
    model = onnx_model("MatMul", (None, 4), zeros(4, 5))
    assert "'?'" in opscope.cost(model).uncounted["it"]
    assert opscope.cost(model, {"?": 3}).macs == 60


def test_an_unknown_operator_is_listed_as_text():
    cost = opscope.cost(onnx_model("<b>\x1b[2J", (2,), results=[(2,)]))
    assert cost.uncounted == {"it": "MACs: the operator is unknown"}
    assert "<b>\\x1b[2J" in str(cost)
    assert "&lt;b&gt;" in cost._repr_html_()
    assert "<b>" not in cost._repr_html_()


@pytest.mark.parametrize(
    ("dims", "message"),
    [
        ({"sequence": 1}, "no dimension 'sequence'. Its symbols are 'batch', 'seq'"),
        ({"seq": -1}, "whole number"),
        ({"seq": 1.5}, "whole number"),
        ({"seq": "128"}, "whole number"),
    ],
)
def test_bad_dims(dims, message):
    with pytest.raises(opscope.OpscopeError, match=message):
        opscope.cost(onnx_model("Relu", ("batch", "seq + 1")), dims)


def parsed(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18, "my": 1]> {text}')


def test_the_scales_of_dynamic_quantization_are_not_parameters():
    cost = opscope.cost(
        parsed("""main (float[1,2] x) => (float[1,2] y) <int8[2,2] w = {1,2,3,4}, float[2] steps = {1,1}> {
          q, step, zero = DynamicQuantizeLinear (x)
          both = Mul (step, steps)
          sums = MatMulInteger (q, w, zero)
          real = Cast <to = 1> (sums)
          y = Mul (real, both)
        }""")
    )
    assert (cost.params, cost.weight_bytes, cost.macs) == (4, 4, 4)


def test_weights_that_are_inputs_are_pointed_out():
    cost = opscope.cost(onnx_model("Conv", (1, 1, 3, 3), (2, 1, 3, 3), zeros(2)))
    assert (cost.params, cost.macs) == (2, 18)
    assert "Weights that are inputs" in str(cost)


def test_the_costliest_branch_counts():
    cost = opscope.cost(
        parsed("""main (bool c, float[2,2] x) => (float[2,2] y) {
          [pick] y = If (c) <then_branch = a () => (float[2,2] p) { p = MatMul (x, x) },
            else_branch = b () => (float[2,2] r) <float[2,2] q> { q = MatMul (x, x)  r = MatMul (q, x) }>
        }""")
    )
    assert cost.macs == 16
    assert "costliest branch, 'else" in cost.uncounted["pick"]


@pytest.mark.parametrize(("turns", "macs", "listed"), [("five", 40, []), ("n", 8, ["repeat"])])
def test_a_loop_counts_its_turns_where_they_are_known(turns, macs, listed):
    cost = opscope.cost(
        parsed(f"""main (int64 n, float[2,2] x) => (float[2,2] y) <int64 five = {{5}}, bool yes = {{1}}> {{
          [repeat] y = Loop ({turns}, yes, x) <body = b (int64 i, bool c, float[2,2] h)
            => (bool d, float[2,2] k) {{ d = Identity (c)  k = MatMul (h, x) }}>
        }}""")
    )
    assert (cost.macs, list(cost.uncounted)) == (macs, listed)


def test_a_scan_runs_once_for_each_row():
    scan = parsed("""main (float[2,2] x, float[n,2,2] xs) => (float[2,2] y) {
      y = Scan (x, xs) <num_scan_inputs = 1,
        body = b (float[2,2] h, float[2,2] row) => (float[2,2] k) { k = MatMul (h, row) }>
    }""")
    assert opscope.cost(scan, {"n": 3}).macs == 24


def test_a_local_function_counts_at_each_call():
    cost = opscope.cost(
        parsed("""main (float[2,2] x) => (float[2,2] z) { [one] y = my.Square (x)  [two] z = my.Square (y) }
        <domain: "my", opset_import: ["": 18]>
        Square (a) => (b) <float[2,2] a, float[2,2] b> { b = MatMul (a, a) }""")
    )
    assert (cost.macs, cost.by_node["one"].macs, cost.by_node["two"].macs, cost.uncounted) == (16, 8, 8, {})


def test_recursion_and_functions_that_never_run_are_listed():
    cost = opscope.cost(RELAY_PROGRAMS / "calls.relay")
    assert set(cost.uncounted.values()) == {"MACs and activation bytes: the call is recursive"}
    assert "'lost1', 'lost2'" in str(cost)


def test_a_closure_counts_at_each_call():
    square = "Tensor[(2, 2), float32]"
    program = f"""def @main(%x: {square}) {{
      let %f = fn (%a: {square}) {{ nn.dense(%a, %a, units=2) /* ty={square} */ }};
      %0 = %f(%x);
      %f(%0)
    }}"""
    cost = opscope.cost(program)
    assert (cost.macs, cost.uncounted) == (16, {})


def test_a_call_of_a_function_that_is_not_there_is_listed():
    cost = opscope.cost("fn (%x: Tensor[(2, 2), float32]) {\n  @elsewhere(%x)\n}")
    assert ["function that it calls is not known" in reason for reason in cost.uncounted.values()] == [True]


def nested_calls(depth, calls_each):
    functions = []
    for level in range(depth + 1):
        graph = Graph(f"f{level}" if level else "main")
        [value] = add_input(graph, Value("x", "float32", (2, 2))).outputs
        for _ in range(calls_each):
            result = Value("", "float32", (2, 2))
            if level < depth:
                graph.nodes.append(Node("call", "f", "", [value], [result], callee=f"f{level + 1}"))
            else:
                graph.nodes.append(Node("op", "MatMul", "", [value, value], [result]))
            value = result
        add_output(graph, value)
        functions.append(graph)
    return build_model("nested", "onnx", functions)


def test_calls_nest_to_any_depth_and_each_function_is_counted_once():
    assert opscope.cost(nested_calls(5000, 1)).macs == 8
    assert opscope.cost(nested_calls(60, 2)).macs == 8 * 2**61
    assert "past all bounds" in str(opscope.cost(nested_calls(200, 2)))


def test_equal_blocks_share_a_row(shared):
    cost = opscope.cost(shared / "onnx" / "llama_32.onnx.gz", {"seq": 8})
    assert cost.by_scope["model.layers"].macs == 32 * cost.by_scope["model.layers.7"].macs > 0
    assert "layers.0 … layers.31, each of 32" in str(cost)
    assert len(str(cost).splitlines()) < 40
