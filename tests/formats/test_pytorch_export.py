"""Tracing leaves no trace, and says what to try when it fails."""

import copy
import logging
import pickle
import random
import subprocess
import sys
import warnings
from collections import UserDict
from contextlib import nullcontext

import numpy as np
import pytest

import opscope
from opscope import OpscopeError
from tests.formats.pytorch_models import Dim, Function, case, nn, tokenize, torch


class Restless(nn.Module):
    def __init__(self, fails):
        super().__init__()
        self.norm, self.frozen = nn.BatchNorm1d(2), nn.Dropout().eval()
        self.register_buffer("steps", torch.zeros(()))
        self.total, self.calls, self.seen, self.fails = torch.zeros(1), 0, {"inputs": []}, fails

    def forward(self, x):
        self.steps += 1
        self.total.add_(1)
        with torch.no_grad():
            self.norm.weight.mul_(2)
        self.calls += 1
        self.seen["inputs"].append(x)
        self.last = x
        torch.manual_seed(random.getrandbits(8) + np.random.randint(8))
        warnings.warn("noise", stacklevel=1)
        logging.getLogger("noisy").warning("noise")
        y = self.norm(x.add_(1)) + torch.rand(2)
        if self.fails and y.sum() > 0:
            return y @ y
        return y


@pytest.mark.parametrize("trace", ["eager", "export"])
@pytest.mark.parametrize("fails", [False, True])
def test_nothing_is_changed_and_nothing_printed(fails, trace, capfd, caplog, recwarn):
    module, x = Restless(fails), torch.ones(3, 2)
    state, weight, seen = copy.deepcopy(module.state_dict()), module.norm.weight, module.seen
    generators = torch.get_rng_state(), random.getstate(), np.random.get_state()[1:3]
    with pytest.raises(OpscopeError) if fails else nullcontext():
        opscope.load(module, x, trace=trace)
    assert (module.training, module.norm.training, module.frozen.training) == (True, True, False)
    torch.testing.assert_close(module.state_dict(), state)
    assert module.norm.weight is weight
    assert module.seen is seen
    assert (module.calls, module.total.item(), seen, hasattr(module, "last")) == (0, 0, {"inputs": []}, False)
    assert x.eq(1).all()
    assert torch.get_rng_state().equal(generators[0])
    assert random.getstate() == generators[1]
    np.testing.assert_equal(np.random.get_state()[1:3], generators[2])
    logged = [record for record in caplog.records if record.levelno > logging.DEBUG]
    assert (tuple(capfd.readouterr()), logged, recwarn.list) == (("", ""), [], [])
    assert logging.root.manager.disable == logging.NOTSET


def test_the_cache_setting_is_restored_after_a_failure():
    module = case("gpt2").module
    with pytest.raises(OpscopeError, match='return_tensors="pt"'):
        opscope.load(module, {name: ids.tolist() for name, ids in tokenize("a graph").items()})
    assert module.config.use_cache is True


class Pair(nn.Module):
    def forward(self, left, right):
        return left + right


class Batch(nn.Module):
    def forward(self, batch):
        return sum(batch.values() if isinstance(batch, dict) else batch)


@pytest.mark.parametrize(
    ("module", "pack", "names"),
    [
        (Pair(), lambda a, b: [a, b], ["left", "right"]),
        (Pair(), lambda a, b: UserDict(right=a, left=b), ["right", "left"]),
        (Batch(), lambda a, b: [a, b], ["batch.0", "batch.1"]),
        (Batch(), lambda a, b: {"a": a, "b": b}, ["batch.a", "batch.b"]),
        (Batch(), lambda a, b: (UserDict(a=a, b=b),), ["batch.a", "batch.b"]),
    ],
)
def test_forms_of_example_inputs(module, pack, names):
    model = opscope.load(module, pack(torch.ones(2), torch.ones(2)))
    assert [value.name for value in model.main.inputs] == names


def test_a_compiled_module_and_a_shapes_collection():
    x, shapes = torch.ones(3, 2), torch.export.ShapesCollection()
    shapes[x] = {0: Dim("rows")}
    model = opscope.load(torch.compile(nn.Linear(2, 2), backend="eager"), x, dynamic_shapes=shapes)
    assert (model.name, model["weight"].op, model.main.outputs[0].shape) == (
        "Linear",
        "parameter",
        ("rows", 2),
    )


@pytest.mark.parametrize(
    ("source", "inputs", "shapes", "message"),
    [
        (Pair(), None, None, r"Pair.forward\(left, right\) needs example inputs"),
        (Pair(), torch.ones(1), None, "do not fit .* 'right'"),
        (Restless(fails=True), torch.ones(3, 2), None, r"(?s)if self.fails and y.sum\(\) > 0.*torch.cond"),
        (nn.Linear(2, 2), torch.ones(1, 5), None, r"(?s)could not trace Linear.*runs on these inputs"),
        (nn.Linear(2, 2), torch.ones(3, 2), ({1: Dim("n")},), "Dim.AUTO"),
        (Pair(), (torch.ones(2), torch.ones(2)), (None,), "one entry for each"),
        (Function(lambda x: object()), torch.ones(1), None, "Have forward return tensors"),
        (Function(lambda x: x.numpy()), torch.ones(1), None, "NumPy"),
        (nn.LazyLinear(2), torch.ones(1), None, "run it once"),
        (torch.ones(1), None, None, "Tensor is not a model"),
    ],
)
def test_errors_of_export_say_what_to_try(source, inputs, shapes, message):
    with pytest.raises(OpscopeError, match=message):
        opscope.load(source, inputs, dynamic_shapes=shapes, trace="export")


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_torchscript_file_gives_a_line_that_works(tmp_path):
    torch.jit.trace(nn.ReLU(), torch.ones(1)).save(tmp_path / "script.pt")
    with pytest.raises(OpscopeError, match="TorchScript") as caught:
        opscope.load(tmp_path / "script.pt", torch.ones(1))
    line = str(caught.value).partition("run: ")[2].replace("opscope.show", "opscope.load")
    assert "relu" in eval(line, {"opscope": opscope, "torch": torch, "example_inputs": (1,)})


@pytest.mark.parametrize("name", ["model.pt", "it's.pth", "model.pt2", "program"])
def test_a_file_gives_a_line_that_works(name, tmp_path):
    module, x = nn.Linear(2, 2), torch.ones(1, 2)
    with open(tmp_path / name, "wb") as file:
        if name.endswith((".pt", ".pth")):
            torch.save(module, file, _use_new_zipfile_serialization=name == "model.pt")
        else:
            torch.export.save(torch.export.export(module, (x,)), file)
    with pytest.raises(OpscopeError, match="If you trust the file") as caught:
        opscope.load(tmp_path / name)
    line = str(caught.value).partition("run: ")[2].splitlines()[0].replace("opscope.show", "opscope.load")
    assert "linear" in eval(line, {"opscope": opscope, "torch": torch, "example_inputs": x})


def test_a_pickle_is_not_loaded_and_torch_is_not_imported(tmp_path):
    class Loud:
        def __reduce__(self):
            return print, ("unpickled",)

    (tmp_path / "m.pt").write_bytes(pickle.dumps(Loud()))
    script = "import sys, opscope; sys.modules['torch'] = None; opscope.load('m.pt')"
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout == ""
    assert "torch.load(" in run.stderr


def test_a_meta_module_with_some_real_tensors():
    model = nn.Sequential(nn.Linear(4, 4, device="meta"), nn.BatchNorm1d(4))
    before = model.state_dict(keep_vars=True)
    loaded = opscope.load(model, torch.zeros(2, 4))
    assert opscope.cost(loaded).params == 28
    assert all(tensor is before[name] for name, tensor in model.state_dict(keep_vars=True).items())
