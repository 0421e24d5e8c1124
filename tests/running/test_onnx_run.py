"""`run` on ONNX models, against onnxruntime's own results."""

import pickle

import ml_dtypes
import numpy as np
import onnx
import pytest

import opscope
from opscope import OpscopeError, examples
from opscope.running import run as run_module
from opscope.running.planes import attention_weights
from opscope.running.records import place_of
from opscope.running.summary import summarize
from tests.formats import onnx_models
from tests.formats.onnx_models import minilm_feeds, parse

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def every_value(proto, feeds):
    exposed = onnx.ModelProto()
    exposed.CopyFrom(proto)
    given = {output.name for output in proto.graph.output}
    for name in (name for node in proto.graph.node for name in node.output if name not in given):
        exposed.graph.output.add(name=name)
    return onnx_models.run(exposed, feeds)


def record(run, name):
    return run._values[place_of(run._targets.value_of(name))]


def test_every_value_is_the_runtimes(minilm_path):
    run = opscope.run(minilm_path, minilm_feeds())
    expected = every_value(onnx.load(minilm_path), minilm_feeds())
    assert len(expected) > 600
    for name, array in expected.items():
        np.testing.assert_allclose(run[name], array, rtol=1e-5, atol=1e-5, err_msg=name, strict=True)
    assert run.outputs[0] is run.outputs["last_hidden_state"]
    assert np.array_equal(run["layer.3"], run["/encoder/layer.3/output/LayerNorm/Add_1_output_0"])
    assert run.first_nonfinite is None


@pytest.mark.parametrize(
    "array",
    [
        normal(3000, 700),
        np.maximum(normal(70_000), 0).reshape(7, -1).T,
        normal(100_000) * 1e-3 + 1000,
        normal(1000) * 1e25,
        normal(1000) * 1e-25,
        normal(1000).astype(np.float16),
        normal(1000).astype(ml_dtypes.bfloat16),
        RANDOM.integers(-5, 2**40, 1000),
        normal(1000) > 0,
        np.float32(3).reshape(()),
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_summaries_are_numpys(array):
    wide, summary = array.astype(np.float64), summarize(array)
    assert (summary.low, summary.high, summary.zeros) == (wide.min(), wide.max(), (wide == 0).sum())
    assert summary.mean == pytest.approx(wide.mean(), abs=1e-5 * wide.std())
    assert summary.deviation == pytest.approx(wide.std(), rel=1e-4, abs=0)


def test_a_summary_counts_what_is_no_ordinary_number():
    summary = summarize(np.array([1, 3, np.nan, np.inf, -np.inf, -np.inf, np.finfo("f").min], "f"))
    assert (summary.nans, summary.infinities, summary.masked) == (1, 3, 1)
    assert (summary.low, summary.high, summary.mean) == (1, 3, 2)


TWO_INPUTS = "g (float[N, 2] a, int32[N, 2] b) => (float[N, 2] y) { c = Cast<to=1>(b)  y = Add(a, c) }"


def test_inputs_come_in_any_usual_form(tmp_path):
    a, b = np.array([[1.0, 2.0]]), np.array([[10, 20]])
    np.savez(tmp_path / "named.npz", b=b, a=a)
    np.savez_compressed(tmp_path / "ordered.npz", a, b)
    forms = [{"b": b, "a": a}, (a, b), [a.tolist(), b.tolist()], np.load(tmp_path / "named.npz")]
    for inputs in (*forms, tmp_path / "named.npz", str(tmp_path / "ordered.npz")):
        assert opscope.run(parse(TWO_INPUTS), inputs)["y"].tolist() == [[11, 22]]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"a": [[1, 2]]}, "was not given 'b'"),
        ({"a": [[1, 2]], "b": [[1, 2]], "bb": 1}, "none is 'bb'. Did you mean 'b'"),
        (np.ones((1, 2)), r"takes 2 inputs \('a', 'b'\), and was given 1"),
        (([[1, 2, 3]], [[1, 2]]), "'a' takes N×2, and got 1×3"),
        (([[1, 2]], [[1.5, 2]]), "int32, which cannot hold these float64 numbers"),
        (([["x", "y"]], [[1, 2]]), "'a' takes float32"),
        ("missing.npz", "missing.npz: the inputs cannot be read"),
        (__file__, "not an .npz"),
    ],
)
def test_wrong_inputs_are_named(inputs, message):
    with pytest.raises(OpscopeError, match=message):
        opscope.run(parse(TWO_INPUTS), inputs)


def test_random_inputs_are_seeded_and_announced():
    first, second = (opscope.run(examples.transformer(1)) for _ in range(2))
    assert np.array_equal(first.outputs[0], second.outputs[0])
    assert len(np.unique(first[first.model.main.inputs[0]])) > 10
    assert "seeded random" in repr(first)


def test_what_is_not_kept_says_how_to_keep_it(monkeypatch):
    model = opscope.load(examples.resnet())
    convolution, relu = (opscope.find(model, f"op:{op}")[0] for op in ("Conv", "Relu"))
    whole, some = opscope.run(model), opscope.run(model, keep="op:Conv")
    assert np.array_equal(some[convolution], whole[convolution])
    assert record(some, relu).summary == record(whole, relu).summary
    with pytest.raises(OpscopeError, match="was not kept: run again with keep='") as caught:
        some[relu]
    advised = str(caught.value).split("keep='")[1].split("'")[0]
    assert np.array_equal(opscope.run(model, keep=advised)[relu], whole[relu])
    assert np.array_equal(opscope.run(model, keep=[relu])[relu], whole[relu])
    with pytest.raises(OpscopeError, match="finds no node"):
        opscope.run(model, keep="op:Nothing")

    monkeypatch.setattr(run_module, "BUDGET_BYTES", 200_000)
    large = [it for it in opscope.run(model)._values.values() if it.summary.count > 1024]
    assert 100_000 < sum(it.array.nbytes for it in large if it.array is not None) <= 200_000


def test_a_failure_names_its_node_and_keeps_what_ran():
    text = (
        "g (float[N] x, int64[1] i) => (float[1] z) { [a] a = Neg(x) [pick] y = Gather(a, i) [c] z = Abs(y) }"
    )
    with pytest.raises(OpscopeError, match=r"failed at Gather 'pick': indices element out of") as caught:
        opscope.run(parse(text), ([1, 2], [7]))
    assert caught.value.run["a"].tolist() == [-1, -2]
    with pytest.raises(OpscopeError, match="stopped before it"):
        caught.value.run["c"]
    with pytest.raises(OpscopeError, match="failed at Gather 'pick'"):
        opscope.profile(parse(text), ([1, 2], [7]))


def test_a_model_that_the_runtime_refuses_blames_no_node():
    proto = parse("g (float[1] x) => (float[1] y) { y = Neg(x) }")
    proto.ir_version = 99
    with pytest.raises(OpscopeError, match=r"cannot be run: .*IR version"):
        opscope.run(proto)


def test_the_branch_that_is_taken_is_seen():
    text = """g (float[2] x, bool c) => (float[2] z) {
        y = If(c) <then_branch = t () => (float[2] a) { n = Neg(x)  a = Exp(n) },
                   else_branch = e () => (float[2] b) { b = Abs(x) }>
        z = Add(y, x) }"""
    run = opscope.run(parse(text), ([0, -1], True))
    assert run["n"].tolist() == [0, 1]
    np.testing.assert_allclose(run["z"], [1, np.e - 1], rtol=1e-6)
    with pytest.raises(OpscopeError, match="not seen"):
        run["b"]


@pytest.mark.parametrize("length", [1, 512])
def test_loops_sequences_and_narrow_types_pass_between_stretches(monkeypatch, length):
    monkeypatch.setattr("opscope.formats.onnx.runner.values._LONGEST_STRETCH", length)
    monkeypatch.setattr("opscope.formats.onnx.runner.values._FIRST_STRETCH", length)
    text = """g (float[3] x) => (float[6] z) {
        h = Cast<to=16>(x)  f = Cast<to=1>(h)
        s = SequenceConstruct(f, x)  z = ConcatFromSequence<axis=0>(s) }"""
    run = opscope.run(parse(text), [1.0, 2.5, 1.001])
    assert run["h"].dtype == ml_dtypes.bfloat16
    np.testing.assert_allclose(run["z"], [1, 2.5, 1, 1, 2.5, 1.001])
    looped = opscope.run(examples.control_flow())
    feeds = {value.name: looped[value] for value in looped.model.main.inputs}
    for name, array in onnx_models.run(examples.control_flow(), feeds).items():
        np.testing.assert_allclose(looped.outputs[name], array, rtol=1e-5)


def test_quantized_values_are_summarized_dequantized():
    text = """g (float[4] x) => (float[4] y) <float s = {0.5}, uint8 p = {10}> {
        q = QuantizeLinear(x, s, p)  y = DequantizeLinear(q, s, p) }"""
    run = opscope.run(parse(text), [-1, 0, 1.1, 3])
    assert run["q"].tolist() == [8, 10, 12, 16]
    assert np.array_equal(record(run, "q").numbers(), run["y"])
    assert (record(run, "q").summary.low, record(run, "q").stored) == (-1, (8, 16))


MASKED = """g (float[2, 2] x, bool[2, 2] hide) => (float[2, 2] z) <float low = {-inf}> {
    [mask] m = Where(hide, low, x) [softmax] p = Softmax(m) [log] l = Log(x) [sum] z = Add(p, l) }"""


@pytest.mark.parametrize(
    ("x", "hide", "culprit"),
    [
        ([[1, 2], [3, 4]], [[0, 1], [0, 0]], None),
        ([[1, 2], [3, -4]], [[0, 1], [0, 0]], "log"),
        ([[1, 2], [3, 0]], [[0, 1], [0, 0]], "log"),
        ([[1, 2], [3, 4]], [[1, 1], [0, 0]], "softmax"),
        ([[1, np.nan], [3, 4]], [[0, 0], [0, 0]], "x"),
    ],
)
def test_first_nonfinite_passes_over_a_mask(x, hide, culprit):
    run = opscope.run(parse(MASKED), (x, hide))
    assert (run.first_nonfinite and run.first_nonfinite.id) == culprit


def test_first_nonfinite_is_the_weight_that_brought_it():
    proto = examples.mlp()
    weight = [tensor for tensor in proto.graph.initializer if len(tensor.dims) == 2][1]
    array = onnx.numpy_helper.to_array(weight).copy()
    array[3, 4] = np.inf
    weight.CopyFrom(onnx.numpy_helper.from_array(array, weight.name))
    assert opscope.run(proto).first_nonfinite.id == weight.name


PADDING = np.array([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]], np.int32)
QKV = {"q": normal(2, 5, 16), "k": normal(2, 5, 16), "v": normal(2, 5, 16)}
SHARED_KEYS = QKV | {"k": normal(2, 5, 8), "v": normal(2, 5, 8)}
LENGTHS = {"n": np.array([4, 4], np.int32), "t": np.array(5, np.int32)}


@pytest.mark.parametrize(
    ("operator", "attrs", "feeds"),
    [
        (".Attention", {"q_num_heads": 2, "kv_num_heads": 1, "is_causal": 1, "scale": 0.3}, SHARED_KEYS),
        (".Attention", {"q_num_heads": 2, "kv_num_heads": 2}, QKV | {"mask": normal(5, 5)}),
        ("com.microsoft.MultiHeadAttention", {"num_heads": 2}, QKV | {"": None, "mask": PADDING}),
        ("com.microsoft.MultiHeadAttention", {"num_heads": 2, "unidirectional": 1}, QKV),
        (
            "com.microsoft.Attention",
            {"num_heads": 2},
            {"x": normal(2, 5, 16), "w": normal(16, 48) / 4, "b": normal(48), "mask": PADDING.sum(1, "i4")},
        ),
        (
            "com.microsoft.GroupQueryAttention",
            {"num_heads": 2, "kv_num_heads": 1},
            SHARED_KEYS | {"": None, " ": None} | LENGTHS,
        ),
    ],
)
def test_fused_attention_weights_give_the_operators_result(operator, attrs, feeds):
    helper, (domain, _, op) = onnx.helper, operator.rpartition(".")
    results = ["y", "pk", "pv"] if "Group" in op else ["y"]
    node = helper.make_node(op, [name.strip() for name in feeds], results, domain=domain, **attrs)
    feeds = {name: array for name, array in feeds.items() if array is not None}
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(it.dtype), it.shape)
        for name, it in feeds.items()
    ]
    graph = helper.make_graph([node], "g", inputs, [helper.make_tensor_value_info("y", 1, None)])
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    run = opscope.run(helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds)
    (attention,) = run._attentions.values()
    values = feeds["v"] if "v" in feeds else (feeds["x"] @ feeds["w"] + feeds["b"])[..., 32:]
    for item, head in np.ndindex(2, 2):
        own = values[item].reshape(5, -1, 8)[:, head % (values.shape[-1] // 8)]
        mixed = attention_weights(attention.operands, item, head) @ own
        np.testing.assert_allclose(mixed, run["y"][item, :, 8 * head : 8 * head + 8], atol=1e-4)


def test_results_can_be_pickled():
    run = opscope.run(examples.mlp())
    copies = pickle.loads(pickle.dumps([run, opscope.compare(run, run), opscope.profile(examples.mlp())]))
    last = run.model.main.outputs[0]
    assert np.array_equal(copies[0][last.name], run[last])
    assert copies[1].errors[last.producer.id] == 0
    assert copies[2].total > 0


def test_a_format_with_no_runtime_says_which_have_one():
    with pytest.raises(OpscopeError, match=r"cannot run Relay models, only those of .*ONNX"):
        opscope.run("def @main(%x) { exp(%x) }")
    with pytest.raises(OpscopeError, match="ONNX models give no gradients"):
        opscope.run(examples.mlp(), loss=np.sum)
