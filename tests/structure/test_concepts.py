"""Each concept is found in several formats, and what only resembles it is not."""

import math
import random

import numpy as np
import pytest

from tests.structure.concept_models import (
    FORMATS,
    Attention,
    Encoder,
    Experts,
    F,
    Formula,
    as_onnx,
    concepts_in,
    concepts_of,
    earlier,
    mlp,
    nn,
    rotate_halves,
    rotate_pairs,
    torch,
)

TOKENS, IMAGE = (1, 6, 32), (1, 8, 10, 10)
in_two_formats = pytest.mark.parametrize("format", ["pytorch", "onnx"])
in_all_formats = pytest.mark.parametrize("format", FORMATS)


def kinds(concepts):
    return sorted(concept.kind for concept in concepts)


def said(concepts, kind):
    return [(concept.title, concept.detail) for concept in concepts if concept.kind == kind]


def centred(x, axis=-1):
    return x - x.mean(axis, keepdim=True)


def root_mean_square(x, axis=-1):
    return (x.pow(2).mean(axis, keepdim=True) + 1e-6).sqrt()


def gelu_by_tanh(x, cubic=0.044715):
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + cubic * x**3)))


def layernorm_as_keras_does(it, x):
    mean = x.mean(-1, keepdim=True)
    factor = torch.rsqrt(((x - mean) ** 2).mean(-1, keepdim=True) + 1e-3) * it.w
    return x * factor + (it.b - mean * factor)


FORMULAS = {
    "layernorm": lambda it, x: (d := centred(x)) / root_mean_square(d),
    "layernorm, as Keras does": layernorm_as_keras_does,
    "layernorm, fused": lambda it, x: F.layer_norm(x, (32,), it.w, it.b),
    "rmsnorm": lambda it, x: x / root_mean_square(x) * it.w,
    "rmsnorm, by a sum": lambda it, x: it.w * x.mul(((x * x).sum(-1, keepdim=True) / 32 + 1e-5).rsqrt()),
    "l2norm": lambda it, x: x / (x * x).sum(-1, keepdim=True) ** 0.5,
    "l2norm, by its length": lambda it, x: F.normalize(x, dim=-1),
    "gelu": lambda it, x: x * 0.5 * (1 + torch.erf(x / math.sqrt(2))),
    "gelu, by tanh": lambda it, x: gelu_by_tanh(x),
    "gelu, by sigmoid": lambda it, x: x * torch.sigmoid(1.702 * x),
    "silu": lambda it, x: x * torch.sigmoid(x),
    "silu, by exp": lambda it, x: x / (1 + torch.exp(-x)),
    "mish": lambda it, x: x * torch.tanh(F.softplus(x)),
    "hardswish": lambda it, x: x * F.relu6(x + 3) / 6,
    "hardswish, by hardsigmoid": lambda it, x: x * F.hardsigmoid(x),
    "hardsigmoid": lambda it, x: F.relu6(x + 3) / 6,
    "softmax": lambda it, x: (e := x.exp()) / e.sum(-1, keepdim=True),
}
NEAR_FORMULAS = {
    "centred on another axis": lambda it, x: centred(x, 1) / root_mean_square(x),
    "over the batch": lambda it, x: x / root_mean_square(x, 0),
    "divided by its sum of squares": lambda it, x: x / (x * x).sum(-1, keepdim=True).sqrt() ** 2,
    "divided by the variance": lambda it, x: x / root_mean_square(x) ** 2,
    "weighted by position": lambda it, x: x / root_mean_square(x) * it.w[:6, None],
    "erf of the wrong width": lambda it, x: x * 0.5 * (1 + torch.erf(x)),
    "twice gelu": lambda it, x: x * (1 + torch.erf(x / math.sqrt(2))),
    "the wrong cubic": lambda it, x: gelu_by_tanh(x, 0.44715),
    "a steeper swish": lambda it, x: x * torch.sigmoid(3 * x),
    "a gate of two halves": lambda it, x: (halves := x.chunk(2, -1))[0] * halves[1].sigmoid(),
    "a gate of the transpose": lambda it, x: (y := x[..., :6]) * y.transpose(1, 2).sigmoid(),
    "a knee elsewhere": lambda it, x: x * F.relu6(x + 2) / 6,
    "exp over a plain sum": lambda it, x: x.exp() / x.sum(-1, keepdim=True),
}


@in_two_formats
@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_is_one_concept_however_it_is_spelled(format, name):
    [concept] = concepts_in(format, Formula(FORMULAS[name], w=(32,), b=(32,)), TOKENS)
    assert (concept.kind, concept.is_atom) == (name.partition(",")[0], True)
    assert [user.kind for user in concept.nodes[-1].outputs[0].consumers] == ["output"]


@in_two_formats
@pytest.mark.parametrize("name", NEAR_FORMULAS)
def test_other_arithmetic_gets_no_name(format, name):
    assert concepts_in(format, Formula(NEAR_FORMULAS[name], w=(32,)), (2, 6, 32)) == []


@in_two_formats
def test_a_formula_leaves_out_what_comes_before_it_and_changes_little(format):
    shifted = Formula(lambda it, x: (y := x + 0.001) * y.sigmoid())
    scaled = Formula(lambda it, x: (y := x * 8) / root_mean_square(y))
    for module in (shifted, scaled):
        [concept] = concepts_in(format, module, TOKENS)
        assert concept.nodes[0].inputs[0].producer.kind == "op"


@in_all_formats
def test_a_linear_layer_holds_its_bias(format):
    [concept] = concepts_in(format, nn.Linear(32, 48), TOKENS)
    assert (concept.title, concept.detail) == ("Linear", "48×32")
    assert "bias" in concept.nodes[-1].input_names or concept.nodes[-1].op in ("Add", "relax.add")
    assert concepts_in(format, Formula(lambda it, x, y: x @ y), TOKENS, (32, 48)) == []


@in_two_formats
def test_a_convolution_holds_its_norm_and_activation(format):
    layers = nn.Sequential(
        *(nn.Conv2d(8, 16, 3, 2), nn.GroupNorm(4, 16), nn.SiLU()),
        *(nn.Conv2d(16, 16, 3, padding=1, groups=16), nn.ReLU6()),
        *(nn.Conv2d(16, 16, (1, 3), padding=2, groups=4, dilation=2), nn.ConvTranspose2d(16, 4, 2, 2)),
    )
    found = concepts_in(format, layers, IMAGE)
    assert set(said(found, "conv")) == {
        ("Conv 3×3 / 2", "+ GroupNorm + SiLU"),
        ("Depthwise conv 3×3", "+ ReLU6"),
        ("Grouped conv 1×3, dilated 2", ""),
        ("Transposed conv 2×2 / 2", ""),
    }
    assert [concept.title for concept in found if "depthwise" in concept.tags] == ["Depthwise conv 3×3"]


@in_two_formats
def test_a_convolution_leaves_out_an_activation_that_is_bypassed(format):
    module = Formula(lambda it, x: (y := it.conv(x)) + y.relu(), conv=nn.Conv2d(8, 8, 1))
    assert said(concepts_in(format, module, IMAGE), "conv") == [("Conv 1×1", "")]


@in_two_formats
@pytest.mark.parametrize("rotate", [rotate_halves, rotate_pairs])
def test_rotary(format, rotate):
    size = (6, 32 if rotate is rotate_halves else 16)
    module = Formula(lambda it, x: rotate(x, it.cos, it.sin), cos=torch.rand(size), sin=torch.rand(size))
    assert kinds(concepts_in(format, module, TOKENS)) == ["rotary"]


@in_two_formats
def test_rotary_angles_that_come_from_an_input(format):
    module = Formula(
        lambda it, x, at: rotate_halves(x, it.cos[at], it.sin[at]),
        cos=torch.rand(9, 32),
        sin=torch.rand(9, 32),
    )
    assert kinds(concepts_in(format, module, TOKENS, torch.arange(6))) == ["rotary", "rotary_angles"]


@in_two_formats
def test_swapped_halves_are_no_rotation(format):
    module = Formula(lambda it, x: rotate_halves(x, it.a, it.b, torch.abs), a=(6, 32), b=(6, 32))
    assert concepts_in(format, module, TOKENS) == []


@in_two_formats
def test_position_embeddings(format):
    ids, parts = (
        torch.zeros(1, 6, dtype=torch.long),
        {"words": nn.Embedding(50, 32), "rows": nn.Embedding(9, 32)},
    )
    looked_up = Formula(lambda it, x: it.words(x) + it.rows(torch.arange(x.shape[1])), **parts)
    added = Formula(lambda it, x: it.words(x) + it.table, table=(1, 6, 32), **parts)
    by_input = Formula(lambda it, x: it.words(x) + it.rows(x % 2), **parts)
    for module in (looked_up, added):
        assert kinds(concepts_in(format, module, ids)) == ["embedding", "position_embedding"]
    assert kinds(concepts_in(format, by_input, ids)) == ["embedding", "embedding"]


@in_all_formats
@pytest.mark.parametrize("is_fused", [False, True])
def test_attention_holds_its_projections(format, is_fused):
    found = concepts_in(format, Attention(is_fused=is_fused), TOKENS)
    assert kinds(found) == ["attention", "dot_product", *["linear"] * 4]
    assert said(found, "attention") == [("Attention", "4 heads")]
    assert said(found, "dot_product") == [("Scaled dot-product", "head size 8")]
    assert all(set(concept.nodes) <= set(found[-1].nodes) for concept in found)


@in_two_formats
@pytest.mark.parametrize("is_fused", [False, True])
def test_cross_attention_and_shared_keys(format, is_fused):
    found = concepts_in(format, Attention(key_heads=2, is_fused=is_fused), TOKENS, (1, 9, 32))
    assert said(found, "attention") == [("Cross-attention", "4 heads, 2 for keys and values")]
    assert found[-1].tags == ("cross_attention", "grouped_query")


SIGHTS = {
    "compared": (earlier, "4 heads · causal"),
    "triangle": (lambda length: torch.ones(length, length).tril() > 0, "4 heads · causal"),
    "window": (lambda length: earlier(length, 3), "4 heads · causal · window 3"),
    "later": (lambda length: torch.arange(length)[None] >= torch.arange(length)[:, None], "4 heads"),
    "upper triangle": (lambda length: torch.ones(length, length).triu() > 0, "4 heads"),
    "band": (lambda length: torch.ones(length, length).tril(2).triu(-2) > 0, "4 heads"),
    "prefix": (lambda length: earlier(length) | (torch.arange(length) < 3), "4 heads"),
}


@in_two_formats
@pytest.mark.parametrize("name", SIGHTS)
def test_what_a_mask_lets_a_query_see(format, name):
    sees, detail = SIGHTS[name]
    assert said(concepts_in(format, Attention(sees=sees), TOKENS), "attention") == [("Attention", detail)]


@in_two_formats
def test_a_mask_that_comes_from_an_input(format):
    def attend(it, x, mask):
        it.layer.sees = lambda length: (mask > 0)[:, None, None] & earlier(length)
        return it.layer(x)

    found = concepts_in(format, Formula(attend, layer=Attention()), TOKENS, (1, 6))
    assert said(found, "mask") == [("Mask", "")]


@in_two_formats
def test_a_softmax_over_queries_is_no_attention(format):
    assert kinds(concepts_in(format, Attention(axis=2), TOKENS)) == ["linear"] * 4


@in_two_formats
def test_the_attention_module_of_pytorch(format):
    module = Formula(lambda it, x: it.layer(x, x, x)[0], layer=nn.MultiheadAttention(32, 2, batch_first=True))
    assert said(concepts_in(format, module, (3, 6, 32)), "attention") == [("Attention", "2 heads")]


@in_all_formats
def test_mlps(format):
    parts = {"gate": nn.Linear(32, 48), "up": nn.Linear(32, 48), "down": nn.Linear(48, 32)}
    gated = Formula(lambda it, x: it.down(F.silu(it.gate(x)) * it.up(x)), **parts)
    assert said(concepts_in(format, mlp(), TOKENS), "mlp") == [("MLP", "GELU · 48 wide")]
    found = concepts_in(format, gated, TOKENS)
    assert (found[-1].detail, found[-1].tags) == ("SwiGLU · 48 wide", ("gated_mlp", "swiglu"))


@in_two_formats
def test_what_is_no_mlp(format):
    parts = {"gate": nn.Linear(32, 48), "up": nn.Linear(32, 48), "down": nn.Linear(48, 32)}
    gated_by_another = Formula(lambda it, x, y: it.down(F.silu(it.gate(y)) * it.up(x)), **parts)
    assert "mlp" not in kinds(concepts_in(format, gated_by_another, TOKENS, TOKENS))
    assert kinds(concepts_in(format, mlp(nn.Identity), TOKENS)) == ["linear", "linear"]


@in_two_formats
@pytest.mark.parametrize("rank", [4, 32])
def test_lora_has_a_low_rank(format, rank):
    parts = {"base": nn.Linear(32, 48), "a": nn.Linear(32, rank, False), "b": nn.Linear(rank, 48, False)}
    found = concepts_in(format, Formula(lambda it, x: it.base(x) + it.b(it.a(x)) * 2, **parts), TOKENS)
    expected = ["Linear", "Linear + LoRA", "LoRA down", "LoRA up"] if rank == 4 else ["Linear"] * 3
    assert sorted(concept.title for concept in found) == expected


@in_two_formats
@pytest.mark.parametrize("way", ["stacked", "dense", "sparse"])
def test_experts(format, way):
    torch.manual_seed(0)
    module = Experts(way)
    found = concepts_in(format, module, (12, 32))
    assert said(found, "moe") == [("4 experts, top 2", "Mixture of experts")]
    assert said(found, "router") == [("Router", "softmax, top 2")]
    assert said(found, "experts") == [("experts × 4", "ReLU · 48 wide")]
    assert kinds(found).count("weighted_sum") == 1
    params = sum(it.numel() for it in module.parameters()) - module.gate.weight.numel()
    assert found[-1].routing.idle_params == params // 2


@in_two_formats
def test_picking_the_best_classes_is_no_routing(format):
    def best(it, x):
        scores, rows = it.head(x).softmax(-1).topk(2)
        return (it.rows(rows) * scores[..., None]).sum(1) + x

    module = Formula(best, head=nn.Linear(32, 4), rows=nn.Embedding(4, 32))
    assert kinds(concepts_in(format, module, (12, 32))) == ["embedding", "linear"]


def optimized(source, target):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options)


def quantized(way, source, target, shape=TOKENS):
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        feeds = iter([{"x": np.random.default_rng(0).normal(size=shape).astype("f4")}])

        def get_next(self):
            return next(self.feeds, None)

    if way == "dynamic":
        quantization.quantize_dynamic(source, target)
    elif way == "4-bit":
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        quantizer = MatMulNBitsQuantizer(str(source), block_size=16)
        quantizer.process()
        quantizer.model.save_model_to_file(str(target))
    else:
        unsigned = quantization.QuantType.QUInt8
        form = quantization.QuantFormat[way]
        quantization.quantize_static(source, target, Samples(), form, activation_type=unsigned)


@pytest.mark.parametrize("is_optimized", [False, True])
@pytest.mark.parametrize("way", ["float", "dynamic", "QDQ", "QOperator", "4-bit"])
def test_quantized_and_optimized_forms(tmp_path, way, is_optimized):
    pytest.importorskip("onnxruntime")
    torch.manual_seed(0)
    proto = as_onnx(Encoder().eval(), (torch.randn(TOKENS),))
    old, proto.graph.input[0].name = proto.graph.input[0].name, "x"
    for node in proto.graph.node:
        node.input[:] = ["x" if name == old else name for name in node.input]
    (path := tmp_path / "float.onnx").write_bytes(proto.SerializeToString())
    if way != "float":
        quantized(way, path, path := tmp_path / "quantized.onnx")
    if is_optimized:
        optimized(path, path := tmp_path / "optimized.onnx")
    found = concepts_of(path)
    assert said(found, "attention") == [("Attention", "4 heads")] * 2
    assert said(found, "mlp") == [("MLP", "GELU · 48 wide")] * 2
    assert (
        sorted(detail for _, detail in said(found, "linear")) == ["32×32"] * 8 + ["32×48"] * 2 + ["48×32"] * 2
    )
    assert kinds(found).count("layernorm") == 4
    if way == "QDQ" and not is_optimized:
        assert {concept.nodes[-1].op for concept in found if concept.kind == "mlp"} == {"DequantizeLinear"}


def test_relay():
    found = concepts_of("""def @main(%x: Tensor[(1, 8, 9, 9), float32],
      %weight: Tensor[(8, 1, 3, 3), float32],
      %bias: Tensor[(8), float32], %gamma: Tensor[(8), float32], %beta: Tensor[(8), float32],
      %moving_mean: Tensor[(8), float32], %moving_var: Tensor[(8), float32]) {
      %0 = nn.conv2d(%x, %weight, strides=[2, 2], groups=8);
      %1 = nn.bias_add(%0, %bias);
      %2 = nn.batch_norm(%1, %gamma, %beta, %moving_mean, %moving_var);
      %3 = %2.0;
      %4 = sigmoid(%3);
      multiply(%3, %4)
    }""")
    assert said(found, "conv") == [("Depthwise conv 3×3 / 2", "+ BatchNorm + SiLU")]


def test_quantized_relay_layers_hold_their_conversions():
    pool, conv = sorted(
        concepts_of("""def @main(%x: Tensor[(1, 8, 9, 9), int8], %weight: Tensor[(4, 8, 3, 3), int8]) {
      %0 = qnn.conv2d(%x, %weight, 0, 0, 0.5f, 0.5f, kernel_size=[3, 3], channels=4, out_dtype="int32");
      %1 = qnn.requantize(%0, 0.25f, 0, 0.1f, 0, out_dtype="int8");
      %2 = cast(%1, dtype="int32");
      %3 = nn.avg_pool2d(%2, pool_size=[2, 2]) /* ty=Tensor[(1, 4, 6, 6), int32] */;
      cast(%3, dtype="int8")
    }"""),
        key=lambda concept: concept.title,
    )
    assert [node.op for node in conv.nodes] == ["qnn.conv2d", "qnn.requantize"]
    assert (pool.title, len(pool.nodes)) == ("AvgPool 2×2", 3)


def test_tflite_with_activations_fused_into_other_operators():
    from tests.formats.tflite_files import File, enum, table

    file, fused = File(), enum("ActivationFunctionType")

    def constant(array):
        return file.tensor("", np.shape(array), data=np.asarray(array, "f4").tobytes())

    def apply(op, operands, width, options=None):
        return file.operator(op, operands, file.tensor("", (1, width)), options)

    relu = table("FullyConnectedOptions", fusedActivationFunction=fused.RELU)
    hidden = apply("FULLY_CONNECTED", [file.input("x", (1, 4)), constant(np.ones((6, 4)))], 6, relu)
    x = apply("FULLY_CONNECTED", [hidden, constant(np.ones((4, 6)))], 4)
    knee = apply("ADD", [x, constant(3)], 4, table("AddOptions", fusedActivationFunction=fused.RELU6))
    apply("MUL", [x, apply("MUL", [knee, constant(1 / 6)], 4)], 4)
    found = concepts_of(file.bytes())
    assert said(found, "linear") == [("Linear", "6×4 + ReLU"), ("Linear", "4×6")]
    assert said(found, "mlp") == [("MLP", "ReLU · 6 wide")]
    assert kinds(found).count("hardswish") == 1


def test_a_concept_stays_within_its_branch():
    found = concepts_of("""def @main(%x: Tensor[(4), float32], %flag: bool) {
      %0 = sigmoid(%x);
      let %gate = %0;
      if (%flag) { multiply(%x, %gate) } else { %x }
    }""")
    assert found == []


def test_a_random_graph_has_no_concept():
    from onnx import TensorProto, helper

    rng, names, nodes = random.Random(0), ["x", "y"], []
    arities = {"Add": 2, "Mul": 2, "Sub": 2, "Div": 2, "Relu": 1, "Tanh": 1, "Sqrt": 1, "Erf": 1, "Neg": 1}
    for number in range(3000):
        op = rng.choice([*arities])
        nodes.append(helper.make_node(op, rng.choices(names[-4:], k=arities[op]), [f"v{number}"]))
        names.append(f"v{number}")
    x, y, last = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, (4, 4)) for name in (*"xy", names[-1])
    )
    assert concepts_of(helper.make_model(helper.make_graph(nodes, "random", [x, y], [last]))) == []
