"""`compare`, on models with a known fault."""

from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import opscope
from opscope import OpscopeError, examples
from tests.formats.onnx_models import minilm_feeds, parse


def spoil(proto, node_name, strength):
    node = next(node for node in proto.graph.node if node.name == node_name)
    tensor = next(it for it in proto.graph.initializer if it.name in node.input)
    array = numpy_helper.to_array(tensor)
    noise = np.random.default_rng(0).standard_normal(array.shape) * array.std() * strength
    tensor.CopyFrom(numpy_helper.from_array((array + noise).astype(array.dtype), tensor.name))


@pytest.fixture(scope="module")
def sound(minilm_path):
    return opscope.run(minilm_path, minilm_feeds())


@pytest.mark.parametrize(
    "faults",
    [
        {"/encoder/layer.3/attention/self/query/MatMul": 0.05},
        {"/encoder/layer.3/intermediate/dense/MatMul": 0.3, "/encoder/layer.1/output/dense/MatMul": 0.01},
    ],
)
def test_the_spoilt_products_come_first(minilm_path, sound, faults):
    proto = onnx.load(minilm_path)
    for name, strength in faults.items():
        spoil(proto, name, strength)
    spoilt = opscope.run(proto, minilm_feeds())
    comparison = opscope.compare(sound, spoilt)
    assert [node.id for node in comparison.worst[: len(faults)]] == list(faults)
    assert comparison.errors["/encoder/layer.0/output/dense/MatMul"] == 0
    assert comparison.unmatched == []
    for name in (*faults, "/encoder/layer.5/output/dense/MatMul"):
        a, b = sound[name].ravel().astype(float), spoilt[name].ravel().astype(float)
        assert comparison.errors[name] == pytest.approx(np.linalg.norm(b - a) / np.linalg.norm(a))
        assert comparison.cosines[name] == pytest.approx(a @ b / np.linalg.norm(a) / np.linalg.norm(b))


def test_a_pass_that_fuses_adds_only_rounding(tmp_path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    for proto in (examples.resnet(), examples.transformer(2)):
        onnxruntime.InferenceSession(proto.SerializeToString(), options)
        before = opscope.run(proto)
        after = opscope.run(tmp_path / "fused.onnx", [before[value] for value in before.model.main.inputs])
        comparison = opscope.compare(before, after)
        assert len(after.model.nodes()) < len(before.model.nodes())
        operators = [node.id for node in opscope.find(after.model, "kind:op dtype:float32")]
        assert sum(id in comparison.errors for id in operators) > 0.9 * len(operators)
        assert max(comparison.errors[id] for id in operators if id in comparison.errors) < 1e-4


def test_what_has_no_partner_is_counted():
    plain = parse("g (float[4] x) => (float[4] y) { [double] y = Add(x, x) }")
    longer = parse(
        "g (float[4] x) => (float[4] y) { [join] j = Concat<axis=0>(x, x) a, b = Split<num_outputs=2>(j)"
        "[double] y = Add(a, b) }"
    )
    comparison = opscope.compare(opscope.run(plain), opscope.run(longer))
    assert comparison.errors["double"] == 0
    assert "join" in [node.id for node in comparison.unmatched]
    assert f"{len(comparison.unmatched)} not" in repr(comparison)


def test_tensors_that_were_not_kept_are_compared_by_samples():
    proto = examples.resnet()
    spoil(proto, name := [node.name for node in proto.graph.node if node.op_type == "Conv"][3], 0.2)
    exact, rough = (
        opscope.compare(opscope.run(examples.resnet(), keep=keep), opscope.run(proto, keep=keep))
        for keep in (True, False)
    )
    assert rough.worst[0].id == exact.worst[0].id == name
    assert rough.errors[name] == pytest.approx(exact.errors[name], rel=0.15)
    assert "from samples" in repr(rough)
    assert "from samples" not in repr(exact)


def test_different_inputs_are_pointed_out():
    model = parse("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    assert "different inputs" in repr(opscope.compare(opscope.run(model, [1, 2]), opscope.run(model, [1, 3])))
    with pytest.raises(OpscopeError, match=r"two results of opscope\.run"):
        opscope.compare(model, model)


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_statically_quantized_model_is_matched_throughout(tmp_path, form):
    from onnxruntime import quantization

    exact = opscope.run(examples.resnet())
    (image,) = exact.model.main.inputs
    feeds = iter([{image.name: exact[image]}])
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    options = {
        "quant_format": quantization.QuantFormat[form],
        "activation_type": quantization.QuantType.QUInt8,
    }
    quantization.quantize_static(examples.resnet(), tmp_path / "q.onnx", reader, reduce_range=True, **options)
    rough = opscope.run(tmp_path / "q.onnx", exact[image])
    comparison = opscope.compare(exact, rough)
    assert comparison.unmatched == []
    assert max(comparison.errors.values()) < 0.2
