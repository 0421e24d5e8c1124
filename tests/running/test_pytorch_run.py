"""`run`, `compare` and `profile` on PyTorch modules, against hooks and autograd."""

import copy
import json
import pickle
import weakref

import numpy as np
import pytest

import opscope
from opscope import OpscopeError
from opscope.formats.pytorch.runner.traces import _aligned
from opscope.ir.collector import collector_paused
from opscope.running.planes import attention_weights

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
nn = torch.nn


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.relu = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(inplace=True)
        self.drop, self.mix, self.act = nn.Dropout(), nn.Linear(30, 6), nn.ReLU(inplace=True)
        self.spare = nn.Linear(2, 2)

    def forward(self, x):
        x = self.drop(self.relu(self.norm(self.conv(x))))
        x = self.mix(x)
        x += 1
        return self.act(x)


def bert(**options):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4, "vocab_size": 100}
    return transformers.BertModel(transformers.BertConfig(num_hidden_layers=3, **sizes, **options)).eval()


TOKENS = {
    "input_ids": torch.arange(14).reshape(2, 7),
    "attention_mask": (torch.arange(14) < 12).reshape(2, 7).long(),
}


def hooked(module):
    """Each layer's result. It goes on as a copy, so that no write reaches it."""
    seen = {}

    def keep(name, result):
        seen[name] = result
        result.retain_grad()
        return result.clone()

    for name, layer in module.named_children():
        layer.register_forward_hook(lambda _, __, result, name=name: keep(name, result))
    return seen


@pytest.mark.parametrize("is_training", [False, True])
def test_values_and_gradients_are_those_of_hooks(is_training):
    net, x = Convolutional().train(is_training), torch.randn(2, 3, 32, 32)
    twin, state = copy.deepcopy(net), copy.deepcopy(net.state_dict())
    torch.manual_seed(1)
    run = opscope.run(net, x, loss=lambda y: (y**2).mean())
    seen, own = hooked(twin), x.clone().requires_grad_()
    result = twin(own)
    (result**2).mean().backward()

    assert np.array_equal(run.outputs[0], result.detach())
    assert run["norm"].min() < 0
    for name, tensor in {**seen, "x": own, **dict(twin.named_parameters())}.items():
        if tensor.grad is not None:
            np.testing.assert_array_equal(run[name], tensor.detach(), err_msg=name)
            np.testing.assert_allclose(run.gradient(name), tensor.grad, rtol=1e-4, atol=1e-7, err_msg=name)
    assert all(parameter.grad is None for parameter in net.parameters())
    assert all(torch.equal(tensor, state[name]) for name, tensor in net.state_dict().items())
    assert ("training mode" in repr(run)) == is_training


def test_what_gets_no_gradient_says_so():
    class Cut(nn.Module):
        def __init__(self):
            super().__init__()
            self.before, self.frozen = nn.Linear(2, 2), nn.Linear(2, 2).requires_grad_(False)
            self.after = nn.Linear(2, 2)

        def forward(self, x):
            return self.after(self.frozen(self.before(x).detach()))

    run = opscope.run(Cut(), torch.ones(1, 2), loss=torch.sum)
    assert run.gradient("after.bias").tolist() == [1, 1]
    for name in ("before", "before.weight", "frozen.weight"):
        with pytest.raises(OpscopeError, match="gets no gradient"):
            run.gradient(name)
    with pytest.raises(OpscopeError, match="one number"):
        opscope.run(Cut(), torch.ones(1, 2), loss=lambda y: y)
    with pytest.raises(OpscopeError, match=r"give opscope\.run a loss"):
        opscope.run(Cut(), torch.ones(1, 2)).gradient("after")


def test_fused_attention_gives_the_weights_of_the_plain_one():
    run = opscope.run(bert(), TOKENS)
    plain = bert(attn_implementation="eager")(**TOKENS, output_attentions=True)
    assert len(run._attentions) == 3
    for attention, expected in zip(run._attentions.values(), plain.attentions, strict=True):
        for item, head in np.ndindex(2, 4):
            found = attention_weights(attention.operands, item, head)
            np.testing.assert_allclose(found, expected[item, head].detach(), atol=1e-6)
    np.testing.assert_allclose(run["encoder.layer.2"], plain.last_hidden_state.detach(), atol=1e-5)
    assert run.first_nonfinite is None
    assert np.array_equal(pickle.loads(pickle.dumps(run))["encoder.layer.2"], run["encoder.layer.2"])


def test_causal_attention_with_shared_keys():
    query, key = torch.randn(1, 4, 5, 8), torch.randn(1, 2, 5, 8)
    attend = torch.nn.functional.scaled_dot_product_attention
    identity = torch.eye(5).expand(1, 2, 5, 5)
    run = opscope.run(
        lambda q, k, v: attend(q, k, v, is_causal=True, enable_gqa=True), (query, key, identity)
    )
    (attention,) = run._attentions.values()
    for head in range(4):
        np.testing.assert_allclose(
            attention_weights(attention.operands, 0, head), run.outputs[0][0, head], atol=1e-6
        )


def test_first_nonfinite_passes_over_masks():
    def masked(x):
        later = torch.full((3, 3), float("-inf")).triu(1)
        weights = (x.masked_fill(x == 2, float("-inf")) + later).softmax(-1)
        return weights @ (x - 1).sqrt()

    assert opscope.run(masked, torch.tensor([[1.0, 2, 3]] * 3)).first_nonfinite is None
    assert "sqrt" in opscope.run(masked, torch.tensor([[0.0, 2, 3]] * 3)).first_nonfinite.op
    net = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    net[1].weight.data[0, 0] = torch.nan
    assert opscope.run(net, torch.ones(1, 2)).first_nonfinite.name == "1.weight"


def test_keep_takes_a_search_and_a_changed_weight_is_refused():
    net, x = nn.Sequential(nn.Linear(100, 100), nn.Tanh(), nn.Linear(100, 2)), torch.randn(50, 100)
    run = opscope.run(net, x, keep="op:tanh")
    assert np.array_equal(run["1"], net[:2](x).detach())
    with pytest.raises(OpscopeError, match="was not kept"):
        run["0"]
    assert np.array_equal(run["0.weight"], net[0].weight.detach())
    net[0].weight.data *= 2
    with pytest.raises(OpscopeError, match="changed since the run"):
        run["0.weight"]


def test_bfloat16_and_a_shape_for_an_input():
    net = nn.Linear(4, 3).to(torch.bfloat16)
    run = opscope.run(net, (2, 4))
    x = torch.tensor(run[run.model.main.inputs[0]].astype("f")).bfloat16()
    assert run.outputs[0].astype("f").tolist() == net(x).tolist()
    assert "random" in repr(run)


def test_a_failure_names_its_layer_and_keeps_what_ran():
    net, x = nn.Sequential(nn.Linear(2, 3), nn.Linear(4, 1)), torch.ones(1, 2)
    with pytest.raises(OpscopeError, match=r"failed at .*linear_1.* takes 4 features, and got 3") as caught:
        opscope.run(net, x)
    assert np.array_equal(caught.value.run["0"], net[0](x).detach())
    with pytest.raises(OpscopeError, match="meta device"):
        opscope.run(net.to("meta"), x)


def test_a_module_against_its_export(tmp_path):
    net = bert()
    torch.onnx.export(net, (), tmp_path / "bert.onnx", kwargs=TOKENS, verbose=False)
    exported = opscope.run(tmp_path / "bert.onnx", TOKENS)
    comparison = opscope.compare(opscope.run(net, TOKENS), exported)
    assert max(comparison.errors.values()) < 1e-4
    norms = opscope.find(exported.model, "op:LayerNormalization")
    assert len(norms) == 7
    assert all(node.id in comparison.errors for node in norms)

    net.encoder.layer[1].intermediate.dense.weight.data *= 1.05
    worst = opscope.compare(opscope.run(net, TOKENS), exported).worst[0]
    assert (worst.op, worst.scope[-3:]) == ("MatMul", ("layer.1", "intermediate", "dense"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("strength", [0.1, 1.5])
def test_a_norm_that_export_fused_does_not_take_the_blame(tmp_path, strength):
    torch.manual_seed(0)
    net = nn.Sequential(
        *(layer for _ in range(3) for layer in (nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4, momentum=1), nn.ReLU()))
    )
    x = torch.randn(1, 4, 12, 12)
    net(x)
    torch.onnx.export(net.eval(), (x,), tmp_path / "net.onnx", dynamo=False)
    exported = opscope.run(tmp_path / "net.onnx", x)
    net[3].weight.data += strength * net[3].weight.std() * torch.randn(4, 4, 3, 3)
    spoilt = opscope.run(net, x)
    for comparison in (opscope.compare(exported, spoilt), opscope.compare(spoilt, exported)):
        assert comparison.worst[0].scope == ("3",)
    assert "conv2d_1 in 3" in repr(opscope.compare(exported, spoilt))


def test_profile_times_every_product_and_leaves_the_module():
    net = Convolutional()
    state = copy.deepcopy(net.state_dict())
    profile = opscope.profile(net, torch.randn(2, 3, 32, 32))
    assert all(profile.seconds[node.id] > 0 for node in opscope.find(profile.model, "kind:op"))
    assert profile.total == pytest.approx(sum(profile.seconds.values()))
    assert profile.peak_bytes >= 2 * (2 * 8 * 30 * 30 * 4)
    assert net.training
    assert all(torch.equal(tensor, state[name]) for name, tensor in net.state_dict().items())


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_trace_of_training_gives_each_layer_its_own_time(tmp_path, repeats):
    net = bert()
    with torch.profiler.profile() as taken:
        for _ in range(repeats):
            net(**TOKENS).pooler_output.sum().backward()
    taken.export_chrome_trace(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    norms = [
        it["dur"] for it in sorted(events, key=lambda it: it.get("ts", 0)) if it["name"] == "aten::layer_norm"
    ]
    profile = opscope.profile(opscope.load(net, TOKENS), trace_file=tmp_path / "trace.json")
    found = [profile.seconds[node.id] * 1e6 for node in opscope.find(profile.model, "op:layer_norm")]
    assert found == pytest.approx(np.median(np.reshape(norms, (repeats, 7)), axis=0))
    assert "backward pass" in repr(profile)


def test_kernels_on_a_device_count_in_place_of_their_launch(tmp_path):
    def event(cat, name, ts, dur, id):
        return {
            "ph": "X",
            "cat": cat,
            "name": name,
            "ts": ts,
            "dur": dur,
            "tid": 1,
            "args": {"External id": id},
        }

    events = [event("cpu_op", "aten::linear", 0, 9, 1), event("cpu_op", "aten::addmm", 1, 7, 2)]
    events += [event("cpu_op", "aten::relu", 10, 3, 3)]
    events += [event("kernel", "sgemm", 5, 500, 2), event("kernel", "clamp", 505, 20, 3)]
    (tmp_path / "trace.json").write_text(json.dumps({"traceEvents": events}))
    net = nn.Sequential(nn.Linear(2, 2), nn.ReLU())
    profile = opscope.profile(net, torch.ones(1, 2), trace_file=tmp_path / "trace.json")
    assert profile.seconds == pytest.approx({"linear": 500e-6, "relu": 20e-6})


def test_the_alignment_is_a_longest_one():
    generator = np.random.default_rng(0)
    for _ in range(50):
        a, b = (generator.choice(list("abc"), generator.integers(12)).tolist() for _ in range(2))
        lengths = np.zeros((len(a) + 1, len(b) + 1), int)
        for i, j in np.ndindex(len(a), len(b)):
            lengths[i + 1, j + 1] = max(lengths[i, j] + (a[i] == b[j]), lengths[i, j + 1], lengths[i + 1, j])
        partners = _aligned(a, b)
        assert len(partners) == lengths[-1, -1]
        assert all(a[i] == b[j] for i, j in partners.items())


def test_a_run_that_is_dropped_frees_its_tensors_at_once():
    with collector_paused():
        run = opscope.run(nn.Sequential(nn.Linear(64, 64), nn.ReLU()), torch.ones(64, 64))
        kept = weakref.ref(run["0"])
        assert kept() is not None
        del run
        assert kept() is None
