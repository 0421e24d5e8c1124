import random

import numpy as np
import onnx
import pytest

import opscope
from opscope import OpscopeError, examples
from opscope.analysis.split.sequence import order_from_outputs
from opscope.formats.onnx.stages import write_stage
from tests.formats.onnx_models import LIGHT_NETWORKS, minilm_feeds, parse, run


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def operators(model):
    return [node for node in order_from_outputs(model.main) if node.kind in ("op", "call", "control")]


def assert_chains(model, cuts, feeds, expected):
    known = dict(feeds)
    stages = opscope.split(model, cuts).runnable()
    assert len(stages) == len(cuts) + 1
    for stage in stages:
        onnx.checker.check_model(stage, full_check=True)
        known |= run(stage, known)
    for name, array in expected.items():
        np.testing.assert_allclose(known[name], array, rtol=1e-5, atol=1e-6)


def assert_random_cuts_chain(source, proto, feeds, rounds):
    model, expected = opscope.load(source), run(proto, feeds)
    for seed in range(rounds):
        assert_chains(model, random.Random(seed).sample(operators(model)[:-1], 3), feeds, expected)


@pytest.mark.parametrize(
    ("example", "feeds"),
    [
        (examples.mlp, {"pixels": noise(3, 784)}),
        (examples.resnet, {"image": noise(1, 3, 32, 32)}),
        (examples.transformer, {"tokens": np.arange(10).reshape(2, 5)}),
        (examples.control_flow, {"x": noise(2, 4), "steps": np.array(3)}),
    ],
)
def test_examples(example, feeds):
    assert_random_cuts_chain(example(), example(), feeds, rounds=5)


def test_an_old_ir_version():
    path = LIGHT_NETWORKS / "light_squeezenet.onnx"
    feeds = {opscope.load(path).main.inputs[0].name: noise(1, 3, 224, 224)}
    assert_random_cuts_chain(path, onnx.load(path), feeds, rounds=3)


def test_minilm(minilm_path):
    assert_random_cuts_chain(minilm_path, onnx.load(minilm_path), minilm_feeds(), rounds=2)


def test_every_cut_through_sequences_captures_and_nested_calls():
    proto = parse("""g (float[n, 2] x, bool c) => (float[n, 2] y) <float[2] w = {1, 2}, int64 one = {1}> {
        r = Relu (x) s = SequenceConstruct (x, r) t = SequenceAt (s, one) u = Neg (t)
        y = If (c) <then_branch = p () => (float[n, 2] o) { o = a.Outer (u, w) },
                    else_branch = q () => (float[n, 2] e) { e = Sub (r, x) }> }
        <domain: "a", opset_import: ["b" : 1]> Outer (i, j) => (k) { k = b.Inner (i, j) }
        <domain: "b", opset_import: ["" : 21]> Inner (i, j) => (k) { k = Add (i, j) }""")
    model, feeds = opscope.load(proto), {"x": noise(3, 2), "c": np.array(True)}
    for cut in operators(model)[:-1]:
        assert_chains(model, [cut], feeds, run(proto, feeds))
    assert [len(stage.functions) for stage in opscope.split(model, [cut]).runnable()] == [0, 2]


def test_external_weights_move_into_the_stages(tmp_path):
    onnx.save(examples.mlp(), tmp_path / "m.onnx", save_as_external_data=True, location="weights")
    assert_random_cuts_chain(tmp_path / "m.onnx", examples.mlp(), {"pixels": noise(1, 784)}, rounds=1)
    (tmp_path / "weights").unlink()
    with pytest.raises(OpscopeError, match="no such file"):
        opscope.split(tmp_path / "m.onnx", stages=2).runnable()


def test_stripped_weights_are_named():
    proto = examples.mlp()
    proto.graph.initializer[0].ClearField("raw_data")
    with pytest.raises(OpscopeError, match=r"'fc1\.weight' was not stored"):
        opscope.split(proto, stages=2).runnable()


@pytest.mark.parametrize(("cut", "lacks"), [("Mystery", "type of 'u'"), ("Cast", "rank of 'v'")])
def test_a_crossing_value_that_the_checker_would_refuse(cut, lacks):
    proto = parse("g (float[2] x) => (float[2] y) { u = a.Mystery (x) v = Cast <to = 1> (u) y = Relu (v) }")
    with pytest.raises(OpscopeError, match=lacks):
        opscope.split(proto, [{"operator_name": cut, "operator_index": 0}]).runnable()


def test_a_model_from_relayviz_has_no_source():
    with pytest.raises(OpscopeError, match="not read from ONNX"):
        write_stage(opscope.load(opscope.to_relayviz(examples.mlp())))
