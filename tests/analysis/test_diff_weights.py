"""Weights that change under a loaded model are noticed, and not compared as if they were its own."""

import copy
import os

import onnx
import pytest
from onnx import numpy_helper

import opscope
from opscope import OpscopeError, examples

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
