import re

import numpy as np
import onnx
import pytest

import opscope
from opscope import OpscopeError
from opscope.structure.weights.names import scopes_of_flattened
from tests.relayviz_support import assert_round_trip

tvm = pytest.importorskip("tvm")
relax = tvm.relax

SCRIPT = """
@I.ir_module
class Module:
    @R.function
    def helper(x: R.Tensor(("n", 4), "float32")) -> R.Tensor(("n", 4), "float32"):
        return R.exp(x)

    @R.function(pure=False)
    def main(
        x: R.Tensor(("n", 4), "float32"), c: R.Tensor((), "bool"), s: R.Shape(["k"]),
        u: R.Tensor(ndim=2), o: R.Any, size: R.Prim("int64"),
    ):
        n, m = T.int64(), T.int64()

        @R.function
        def inner(y: R.Tensor((2, 4), "float32")) -> R.Tensor((2, 4), "float32"):
            again = inner(y)
            return R.add(again, R.sum(x))

        with R.dataflow():
            a = Module.helper(x)
            flat = R.reshape(a, R.shape([n * 4]))
            parts = R.split(x, 2, axis=1)
            half = parts[1]
            R.output(a, flat, half)
        applied = inner(R.ones((2, 4), "float32"))
        b = R.call_dps_packed("ext", (a, x), out_ty=R.Tensor((n, 4), "float32"))
        d = R.call_packed(
            "packed", b, R.prim_value(3), R.str("hi"), R.dtype("float16"), R.shape([(n + 1) * 2, 2]),
            R.prim_value(n), R.prim_value(n - 1), R.shape([5, 6]), Module.helper,
            ty_args=R.Tensor(ndim=2, dtype="float32"),
        )
        e = R.match_cast(d, R.Tensor((m, 4), "float32"))
        if c:
            r = R.add(e, R.const(1.5))
        else:
            r = e
        return (r, flat, half)
"""


@pytest.fixture(scope="module")
def module():
    return tvm.script.from_source(SCRIPT)


@pytest.fixture(scope="module")
def model(module):
    return opscope.load(module)


def sources(node):
    return [value.producer.id for value in node.inputs]


def variable(name, *shape):
    return relax.Var(name, relax.TensorType(shape, "float32"))


def function_of(parameters, build, **attrs):
    builder = relax.BlockBuilder()
    with builder.function("main", parameters, attrs=attrs):
        builder.emit_func_output(build(builder, *parameters))
    return builder.get()


def fused(module):
    passes = relax.transform
    return tvm.transform.Sequential(
        [
            passes.DecomposeOpsForInference(),
            passes.LegalizeOps(),
            passes.AnnotateTIROpPattern(),
            passes.FuseOps(),
        ]
    )(module)


def test_types(model):
    assert [(value.type, value.dtype, value.shape) for value in model.main.inputs] == [
        ("Tensor((n, 4), float32)", "float32", ("n", 4)),
        ("Tensor((), bool)", "bool", ()),
        ("Shape(k)", "", None),
        ("Tensor((?, ?))", "", (None, None)),
        ("Any", "", None),
        ("int64", "int64", ()),
    ]
    assert model["flat"].outputs[0].type == "Tensor((n * 4,), float32)"
    assert model["inner"].outputs[0].type == "Callable((Tensor((2, 4), float32)), Tensor((2, 4), float32))"


def test_tuples(model):
    assert model["parts"].attrs == {"indices_or_sections": 2, "axis": 1}
    assert [member.shape for member in model["parts"].outputs[0]._fields] == [("n", 2)] * 2
    assert (model["half"].kind, model["half"].attrs, sources(model["half"])) == (
        "item",
        {"index": 1},
        ["parts"],
    )
    assert sources(model.main.outputs[0].producer) == ["r", "flat", "half"]


def test_if_and_match_cast(model):
    then, otherwise = model["r"].regions.values()
    assert (model["r"].kind, sources(model["r"])) == ("control", ["c"])
    assert (model["e"].op, model["e"].outputs[0].shape) == ("relax.match_cast", ("m", 4))
    assert otherwise.outputs == list(model["e"].outputs)
    assert then.outputs[0].producer.inputs[1].data() == 1.5


def test_a_nested_function_captures_and_calls_itself(model):
    body = model["inner"].regions["body"]
    assert sources(model["applied"])[0] == sources(model["again"])[0] == "inner"
    assert [sources(node) for node in body.nodes if node.op == "relax.sum"] == [["x"]]


def test_packed_calls_and_their_literals(model):
    assert (model["b"].op, model["b"].attrs, sources(model["b"])) == (
        "relax.call_dps_packed",
        {"func": "ext"},
        ["a", "x"],
    )
    assert (model["d"].op, model["d"].attrs) == ("relax.call_packed", {"func": "packed"})
    *literals, function = (value.producer for value in model["d"].inputs[1:])
    assert [node.attrs["value"] for node in literals] == [
        3,
        "hi",
        "float16",
        ["(n + 1) * 2", 2],
        "n",
        "n - 1",
        [5, 6],
    ]
    assert {node.kind for node in literals} == {"constant"}
    assert (literals[0].outputs[0].data(), literals[-1].outputs[0].data().tolist()) == (3, [5, 6])
    assert (function.kind, function.callee) == ("function", "helper")


def test_a_shape_depends_on_the_scalars_that_it_uses():
    size = relax.Var("size", tvm.ir.PrimType("int64"))
    model = opscope.load(function_of([size], lambda b, size: relax.op.zeros([size * 2, 3], "float32")))
    assert (sources(model["relax.shape"]), model["relax.shape"].attrs) == (
        ["size"],
        {"value": ["size * 2", 3]},
    )


def test_call_graph_and_relayviz(module, model):
    graph = opscope.call_graph(module)
    assert (graph.ref_count(module.get_global_var("helper")), len(graph.call_sites("helper"))) == (1, 2)
    assert assert_round_trip(model)["d"].inputs[-2].data().tolist() == [5, 6]


def test_a_function_alone_keeps_its_calls(module):
    model = opscope.load(module["main"])
    assert (model["a"].callee, model.functions["helper"].attrs) == ("helper", {"external": True})


def test_a_deep_bare_expression():
    value = relax.op.add(variable("x", 2), variable("y", 2))
    for _ in range(2000):
        value = relax.op.multiply(value, value)
    main = opscope.load(value).main
    assert ([value.name for value in main.inputs], len(main.nodes)) == (["x", "y"], 2004)


def test_one_call_bound_twice_is_two_nodes():
    x, first, second = (variable(name, 2) for name in "xab")
    call = relax.op.exp(x)
    block = relax.BindingBlock([relax.VarBinding(first, call), relax.VarBinding(second, call)])
    model = opscope.load(relax.SeqExpr([block], relax.Tuple([first, second])))
    assert sources(model["tuple"]) == ["a", "b"]


def test_a_variable_that_nothing_defines():
    function = relax.Function([], relax.SeqExpr([], variable("ghost", 2)), relax.TensorType((2,), "float32"))
    with pytest.raises(OpscopeError, match="uses 'ghost' where nothing defines it"):
        opscope.load(function)


WEIGHT = np.arange(2, dtype=np.float32)


@pytest.fixture
def linear():
    return function_of([variable("x", 2), variable("w", 2)], lambda b, x, w: x * w, num_input=1)


@pytest.mark.parametrize(
    "params", [{"main": [WEIGHT]}, {"w": WEIGHT, "gone": WEIGHT}, [WEIGHT], [("w", WEIGHT)]]
)
def test_each_form_of_params(linear, params):
    for model in (opscope.load(linear, params), opscope.load((linear, params))):
        assert (model["w"].op, model["w"].outputs[0].data().tolist()) == ("param", [0, 1])


def test_weights_without_data_and_without_num_input(linear):
    with pytest.raises(OpscopeError, match="not stored"):
        opscope.load(linear)["w"].outputs[0].data()
    plain = linear["main"].without_attr("num_input")
    assert [len(opscope.load(plain, params).main.inputs) for params in (None, {"w": WEIGHT})] == [2, 1]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ([WEIGHT, WEIGHT], "takes 1 weights, but 2 were given"),
        ({"w1": WEIGHT}, "Did you mean 'w'"),
        ({"w": np.ones(3)}, r"but its data is \(3,\)"),
        ({"w": "text"}, "must be a tensor"),
        (WEIGHT, "a dict or a list"),
    ],
)
def test_params_that_do_not_fit(linear, params, message):
    with pytest.raises(OpscopeError, match=message):
        opscope.load(linear, params)


def test_tvmscript_is_never_run(tmp_path):
    marker = tmp_path / "ran"
    with pytest.raises(OpscopeError, match=r"tvm\.script\.from_source"):
        opscope.load(f"open({str(marker)!r}, 'w')\n{SCRIPT}")
    assert not marker.exists()


def test_saved_json_says_how_to_load_it():
    text = '{"root_index": 0, "nodes": [{"type": "relax.expr.Function", "data": {}}]}'
    with pytest.raises(OpscopeError, match="load_json"):
        opscope.load(text)


@pytest.mark.parametrize(
    "expected",
    [
        {"layers.0.mlp.weight": "layers.0/mlp", "scale": None, "onnx::MatMul_12": None},
        {
            "p_layer1_0_conv1_weight": "layer1.0/conv1",
            "b_layer1_0_bn1_running_mean": "layer1.0/bn1",
            "p_cls_token": None,
        },
        {
            "p_model_embed_tokens_weight": "model/embed_tokens",
            "p_model_layers_0_self_attn_q_proj_weight": "model/layers.0/self_attn/q_proj",
            "p_model_layers_0_self_attn_k_proj_bias": "model/layers.0/self_attn/k_proj",
            "p_model_layers_0_input_layernorm_weight": "model/layers.0/input_layernorm",
            "p_lm_head_weight": "lm_head",
        },
        {
            "h_0_attn_c_attn_weight": "h.0/attn/c_attn",
            "h_0_attn_c_proj_weight": "h.0/attn/c_proj",
            "rnn_weight_ih_l0": "rnn",
        },
    ],
)
def test_scopes_in_names(expected):
    scopes = scopes_of_flattened(expected)
    assert {name: "/".join(scopes[name]) if name in scopes else None for name in expected} == expected


@pytest.fixture(scope="module")
def resnet():
    torch = pytest.importorskip("torch")
    from tvm.relax.frontend.torch import from_exported_program

    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv1, self.conv2 = (torch.nn.Conv2d(4, 4, 3, padding=1, bias=False) for _ in range(2))
            self.bn = torch.nn.BatchNorm2d(4)

        def forward(self, x):
            return (self.bn(self.conv2(self.conv1(x).relu())) + x).relu()

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.stem, self.fc = torch.nn.Conv2d(3, 4, 3, stride=2), torch.nn.Linear(4, 2)
            self.layer1 = torch.nn.Sequential(Block(), Block())

        def forward(self, x):
            return self.fc(self.layer1(self.stem(x).relu()).mean((2, 3)))

    net = Net().eval()
    program = torch.export.export(net, (torch.ones(2, 3, 9, 9),), dynamic_shapes=[{0: torch.export.Dim("b")}])
    return net, from_exported_program(program, keep_params_as_input=True)


def test_a_module_from_pytorch(resnet):
    net, module = resnet
    for model in (opscope.load(module), opscope.load(relax.frontend.detach_params(module))):
        assert np.array_equal(model["p_fc_weight"].outputs[0].data(), net.fc.weight.detach())
    (x,) = model.main.inputs
    conv = x.consumers[0]
    assert (conv.op, conv.input_names, conv.attrs["strides"]) == (
        "relax.nn.conv2d",
        ("data", "weight"),
        [2, 2],
    )
    assert isinstance(x.shape[0], str)
    assert conv.outputs[0].shape == (x.shape[0], 4, 4, 4)
    assert_round_trip(model)


def test_blocks_hold_their_activations_and_residual_adds(resnet):
    operators = [
        (node.op.rpartition(".")[2], node.scope)
        for node in opscope.load(resnet[1]).nodes()
        if node.kind == "op"
    ]
    expected = [
        ("conv2d", ("conv1",)),
        ("relu", ()),
        ("conv2d", ("conv2",)),
        ("batch_norm", ("bn",)),
        ("add", ()),
        ("relu", ()),
    ]
    for block in ("layer1.0", "layer1.1"):
        assert [(op, scope[1:]) for op, scope in operators if scope[:1] == (block,)] == expected
    assert [op for op, scope in operators if not scope] == ["relu", "mean"]


def test_call_tir_is_linked_to_its_kernel(resnet):
    model = opscope.load(relax.transform.LegalizeOps()(resnet[1]))
    conv = model.main.inputs[0].consumers[0]
    kernel = model.functions[conv.callee]
    assert (conv.kind, conv.op, conv.scope) == ("call", "relax.call_tir", ("stem",))
    assert [value.shape for value in kernel.inputs] == [value.shape for value in conv.inputs]
    assert [value.shape for value in kernel.outputs] == [conv.outputs[0].shape]
    assert re.findall(r"def (\w+)", kernel.attrs["script"]) == [conv.callee]


def test_fused_functions_stay_global(resnet):
    model = opscope.load(fused(resnet[1]))
    graph = opscope.call_graph(model)
    call = model.main.inputs[0].consumers[0]
    assert (call.callee, model.functions[call.callee].attrs["Primitive"]) == ("fused_conv2d_add_relu", True)
    assert (graph.callees(call.callee), graph.unreachable()) == (["add", "conv2d", "relu"], [])
    assert {node.scope[:1] for node in model.main.nodes if node.callee} >= {
        ("layer1.0",),
        ("layer1.1",),
        ("fc",),
    }
    assert_round_trip(model, validate=False)


def test_a_module_that_is_lowered_for_the_virtual_machine(resnet):
    module = relax.frontend.detach_params(resnet[1])[0]
    model = opscope.load(
        relax.get_pipeline("default_build")(relax.transform.DecomposeOpsForInference()(module))
    )
    assert "conv2d" in opscope.call_graph(model).callees("main")


def test_a_module_from_onnx():
    from tvm.relax.frontend.onnx import from_onnx

    proto = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 17]>
        net (float[batch, 2] x) => (float[batch, 2] y) <float[2, 2] "fc.weight" = {1, 2, 3, 4}> {
            h = MatMul (x, "fc.weight")
            y = Relu (h)
        }
    """)
    module = from_onnx(proto, keep_params_in_input=True)
    before, after = opscope.load(module), opscope.load(fused(module))
    operators = [(node.op, node.scope) for node in before.nodes() if node.kind == "op"]
    assert operators == [("relax.matmul", ("fc",)), ("relax.nn.relu", ())]
    assert [node.callee for node in after.main.nodes if node.callee] == ["fused_matmul_relu"]
    assert after.main.outputs[0].shape == ("batch", 2)


@pytest.mark.parametrize("mode", ["plain", "packed"])
def test_a_transformer_from_tvms_own_modules(mode):
    from tvm.relax.frontend import nn

    class Layer(nn.Module):
        def __init__(self):
            self.norm = nn.RMSNorm(4, -1, bias=False)
            self.mlp = nn.ModuleList([nn.Linear(4, 8), nn.Linear(8, 4)])

        def forward(self, x):
            hidden = self.mlp[0](self.norm(nn.square(x)))
            flat = nn.reshape(hidden * nn.sigmoid(hidden), (-1, 8))
            return x + nn.reshape(self.mlp[1](flat), x.shape)

    class Net(nn.Module):
        def __init__(self):
            self.layers = nn.ModuleList([Layer(), Layer()])

        def forward(self, x):
            return self.layers(x)

    spec = {"x": nn.spec.Tensor(("n", 3, 4), "float32"), "$": {"param_mode": mode, "effect_mode": "none"}}
    model = opscope.load(Net().export_tvm({"forward": spec}))
    operators = [node for node in model.main.nodes if node.kind == "op"]
    assert [node.scope[0] for node in operators] == ["layers.0"] * 13 + ["layers.1"] * 13
    assert [node.scope[1:] for node in operators[:13]] == [node.scope[1:] for node in operators[13:]]
