"""A model and each result are ordinary Python objects: they can be pickled, copied and sent to a process."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import networkx as nx
import numpy as np
import onnx
import onnxruntime
import pytest

import opscope
from opscope import examples
from opscope.pages import wire
from opscope.pages.sources import pages_of
from tests.released.samples import OWN
from tests.support import RELAY_PROGRAMS

SAMPLES = OWN | {
    "onnx_bytes": lambda: (examples.transformer(1).SerializeToString(),),
    "relayviz": lambda: (opscope.to_relayviz(examples.mlp()),),
}


def pickled(item):
    return pickle.loads(pickle.dumps(item))


both_ways = pytest.mark.parametrize("copied", [pickled, copy.deepcopy])


def drawn(item):
    return wire.encode(pages_of(item))


def weights(model):
    found = {}
    for node in opscope.find(model, "kind:constant"):
        try:
            found[node.id] = node.outputs[0].data()
        except opscope.OpscopeError as error:
            found[node.id] = str(error)
    return found


@pytest.mark.parametrize("name", SAMPLES)
def test_a_model_and_its_results_survive_in_every_format(name):
    model = opscope.load(*SAMPLES[name]())
    results = [opscope.diff(model, examples.mlp()), opscope.call_graph(model)]
    if name != "networkx":
        results.append(opscope.split(model, stages=1 + (len(opscope.find(model, "kind:op")) > 8)))
    # Drawn first, so that whatever that caches on the model is copied too.
    pictures = [drawn(item) for item in (model, *results)]
    for copied in (pickled, copy.deepcopy):
        twin, cost, *twins = copied([model, opscope.cost(model), *results])
        assert not set(twin.nodes()) & set(model.nodes())
        assert twins[0].before is twin
        assert set(twins[0].removed) <= set(twin.nodes())
        assert [drawn(item) for item in (twin, *twins)] == pictures
        assert list(map(repr, twins)) == list(map(repr, results))
        assert cost == opscope.cost(twin)
        assert repr(cost) == repr(opscope.cost(model))
        np.testing.assert_equal(weights(twin), weights(model))


@both_ways
def test_nodes_alone_keep_their_graph(copied):
    model = opscope.load(examples.transformer())
    first, second = copied(opscope.find(model, "op:Softmax")[:2])
    assert first.outputs[0].producer is first
    assert second in second.inputs[0].consumers
    assert copy.copy(first).inputs is first.inputs


def test_a_chain_of_any_length():
    twin = pickled(opscope.load(nx.path_graph(20_000, nx.DiGraph)))
    assert twin["19999"].inputs[0].producer is twin["19998"]


def test_a_long_chain_is_deep_copied_from_any_of_its_nodes():
    node = copy.deepcopy(opscope.load(nx.path_graph(3000, nx.DiGraph))["1500"])
    assert node.inputs[0].producer.id == "1499"


@both_ways
def test_onnx_stages_still_run(copied, tmp_path):
    onnx.save(examples.mlp(), tmp_path / "m.onnx", save_as_external_data=True, size_threshold=100_000)
    expected = x = np.random.default_rng(0).normal(size=(2, 784)).astype(np.float32)

    def run(proto, operand):
        session = onnxruntime.InferenceSession(proto.SerializeToString())
        return session.run(None, {proto.graph.input[0].name: operand})[0]

    for stage in copied(opscope.split(tmp_path / "m.onnx", stages=2)).runnable():
        x = run(stage, x)
    np.testing.assert_allclose(x, run(examples.mlp(), expected), rtol=1e-5)


@both_ways
def test_relay_stages_are_the_same_text(copied):
    split = opscope.split(RELAY_PROGRAMS / "convnet.json", stages=2)
    assert copied(split).runnable() == split.runnable()


def test_pytorch_stages_still_run():
    torch = pytest.importorskip("torch")

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.fc, self.out = torch.nn.Linear(4, 4), torch.nn.Linear(4, 2)

        def forward(self, x):
            y = self.fc(x).contiguous(memory_format=torch.contiguous_format)
            y[:, :2] += 1
            y = torch.cond(y.sum() > 0, lambda it: it.sin(), lambda it: it.cos(), (y,))
            return self.out(y.to(torch.float32).relu_())

    x, plain = torch.randn(3, 4), torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU())
    for module, source in ((net := Net(), net), (plain, torch.fx.symbolic_trace(plain))):
        model = opscope.load(source, x)
        for copied in (pickled, copy.deepcopy):
            first, second = opscope.split(copied(copied(model)), stages=2).runnable()
            torch.testing.assert_close(second(*first(x))[0], module(x))


def test_a_process_pool_returns_a_model_and_a_cost():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        model = pool.submit(opscope.load, examples.resnet()).result()
        assert pool.submit(opscope.cost, model).result() == opscope.cost(model)
    assert not opscope.diff(model, examples.resnet(), weights=True)


def test_a_custom_operator_need_not_be_known_where_its_model_is_unpickled():
    torch = pytest.importorskip("torch")
    with torch.library._scoped_library("passing", "DEF") as library:
        library.define("twice(Tensor x) -> Tensor")
        library.impl("twice", lambda x: 2 * x, "CPU")
        data = pickle.dumps(opscope.load(lambda x: torch.ops.passing.twice(x).relu(), torch.ones(2)))
    model = pickled(pickle.loads(data))
    assert opscope.find(model, "op:twice")
    first, _ = opscope.split(model, stages=2).runnable()
    with pytest.raises(opscope.OpscopeError, match="import the library that adds it"):
        first(torch.ones(2))
