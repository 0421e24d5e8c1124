"""Weights that change under a loaded model are noticed, and not compared as if they were its own."""

import copy
import os

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import opscope
from opscope import OpscopeError, examples
from opscope.formats import watching
from tests.formats.onnx_models import parse

torch = pytest.importorskip("torch")


def step_with_optimizer(module, x):
    module(x).sum().backward()
    torch.optim.SGD(module.parameters(), 0.1).step()


def step_by_hand(module, x):
    module.weight.data -= 0.1


@pytest.mark.parametrize("step", [step_with_optimizer, step_by_hand])
def test_a_training_step_is_noticed_and_the_advice_works(step):
    module, x = torch.nn.Linear(40, 30), torch.ones(2, 40)
    before = opscope.load(module, x)
    kept = copy.deepcopy(before)
    assert not opscope.diff(before, kept, weights=True)
    step(module, x)
    after = opscope.load(module, x)
    for stale in (before, copy.deepcopy(before)):
        with pytest.raises(OpscopeError, match=r"'weight' is no longer what it was.*copy\.deepcopy"):
            opscope.diff(stale, after, weights=True)
    assert not opscope.diff(before, after)
    assert "weight" in [change.after.name for change in opscope.diff(kept, after, weights=True).changed]


def test_an_external_file_that_is_written_again_is_noticed(tmp_path):
    def save(scale):
        proto = examples.mlp()
        for tensor in proto.graph.initializer:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) * scale, tensor.name))
        (tmp_path / "weights").unlink(missing_ok=True)
        onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, location="weights")
        # A file system's clock may be too coarse to tell two quick writes apart.
        os.utime(tmp_path / "weights", (scale, scale))
        return opscope.load(tmp_path / "m.onnx")

    before = save(1)
    assert not opscope.diff(before, tmp_path / "m.onnx", weights=True)
    with pytest.raises(OpscopeError, match=r"external data file was written again.*folder of its own"):
        opscope.diff(before, save(2), weights=True)


def in_a_proto(weight):
    proto = parse("g (float[1, 40] x) => (y) { y = MatMul (x, w) }")
    proto.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    return (proto,), lambda: setattr(proto.graph.initializer[0], "raw_data", weight.tobytes())


def in_onnx_ir(weight):
    import onnx_ir

    model = onnx_ir.from_proto(in_a_proto(weight)[0][0])
    model.graph.initializers["w"].const_value = onnx_ir.Tensor(weight, name="w")
    return (model,), lambda: None


def in_relay_params(weight):
    text = "def @main(%x: Tensor[(1, 40), float32], %w: Tensor[(40, 200), float32]) { nn.matmul(%x, %w) }"
    return (text, {"w": weight}), lambda: None


def in_relax_params(weight):
    tvm = pytest.importorskip("tvm")
    from tvm.relax.frontend import nn

    mod, _ = nn.Linear(200, 40, bias=False).export_tvm(
        {"forward": {"x": nn.spec.Tensor((1, 200), "float32")}}
    )
    tensor = tvm.runtime.tensor(weight)
    return (mod, [tensor]), lambda: tensor.copyfrom(weight)


def in_a_dict(weight):
    return ({"w": weight},), lambda: None


def in_keras(weight):
    from tests.formats.keras_models import keras

    model = keras.Sequential([keras.Input((40,)), keras.layers.Dense(200, use_bias=False)])
    model.set_weights([weight])
    return (model,), lambda: model.set_weights([weight])


HOLDERS = [in_a_dict, in_keras, in_a_proto, in_onnx_ir, in_relay_params, in_relax_params]


@pytest.mark.parametrize("held", HOLDERS)
def test_a_write_to_one_element_is_noticed_and_the_advice_works(held):
    weight = np.ones((40, 200), "f")
    source, store = held(weight)
    before = opscope.load(*source)
    kept = copy.deepcopy(before)
    assert not opscope.diff(before, opscope.load(*source), weights=True)
    weight[17, 5] = 3
    store()
    for stale in (before, copy.deepcopy(before)):
        with pytest.raises(OpscopeError, match=r"is no longer what it was.*copy\.deepcopy"):
            opscope.diff(stale, opscope.load(*source), weights=True)
    [change] = opscope.diff(kept, opscope.load(*source), weights=True).changed
    assert [(it.name, it.old, it.new) for it in change.differences] == [("[17, 5]", 1, 3)]


@pytest.mark.parametrize("held", HOLDERS)
def test_weights_too_large_to_watch_are_not_passed_as_equal(held, monkeypatch):
    monkeypatch.setattr(watching, "_MOST_BYTES", 0)
    source, _ = held(np.ones((40, 200), "f"))
    before = opscope.load(*source)
    with pytest.warns(UserWarning, match=r"\(1 in all\) are not compared"):
        opscope.diff(before, opscope.load(*source), weights=True)


def test_a_small_tensor_of_a_proto_stays_as_it_was_loaded():
    proto = parse("g (float[6] x) => (y) <int64[2] shape = {2, 3}> { y = Reshape (x, shape) }")
    before = opscope.load(proto)
    proto.graph.initializer[0].int64_data.reverse()
    assert "[2, 3] → [3, 2]" in repr(opscope.diff(before, proto))
