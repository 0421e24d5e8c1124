"""Whatever runs is drawn, as export would draw it, and is left as it was."""

import gc
import pickle
import weakref
from dataclasses import dataclass

import numpy as np
import pytest

import opscope
from opscope import OpscopeError
from opscope.ir.order import post_order
from tests.formats.pytorch_models import Function, case, llama_config, nn, torch, transformers

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::UserWarning"
)


def operators(model):
    return [node for node in model.nodes() if node.kind == "op" and "_assert" not in node.op]


def names(model):
    return [node.op.removeprefix("aten.").partition(".")[0] for node in operators(model)]


def reaches_output(model, node):
    return node in post_order(model.main, [value.producer for value in model.main.outputs])


def described(model):
    return [
        (
            (node.id, node.op, node.scope, node.span, node.attrs),
            [value and value.name for value in node.inputs],
            [(value.name, value.type) for value in node.outputs],
        )
        for node in operators(model)
    ]


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        act = nn.ReLU()
        self.body = nn.Sequential(nn.Linear(4, 4), act, nn.Dropout(), nn.Linear(4, 4), act)
        self.table = torch.arange(4.0)

    def forward(self, index):
        y = self.body(index)[:, torch.tensor([0, 1, 2, 3])]
        y.detach()
        return {"sum": nn.functional.dropout(y, training=False) + y * self.table * torch.tensor(2.0).item()}


@pytest.mark.parametrize("name", ["gpt2", "resnet", "encoder", "lstm", "in_place", "tied"])
def test_a_run_gives_the_graph_that_export_gives(name):
    module, inputs = (Tied(), torch.ones(2, 4)) if name == "tied" else (case(name).module, case(name).inputs)
    run, exported = (opscope.load(module, inputs, trace=way) for way in ("eager", "export"))
    assert described(run) == described(exported)
    assert {node.id for node in run.nodes() if node.kind != "op"} == {
        node.id for node in exported.nodes() if node.kind != "op"
    }
    assert run.scope_classes == exported.scope_classes
    assert opscope.cost(run).by_scope == opscope.cost(exported).by_scope
    assert run._remarks.notices == ()


class Branch(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(4, 2), nn.Sequential(nn.Linear(4, 3), nn.ReLU())
        self.drop = nn.Dropout()

    def forward(self, x):
        if x.sum() > 0:
            return self.up(x)
        return self.down(x)


@pytest.mark.parametrize(("sign", "idle", "params"), [(1, "down", 15), (-1, "up", 10)])
def test_a_branch_is_marked_and_the_other_side_is_listed(sign, idle, params):
    model = opscope.load(Branch(), sign * torch.ones(1, 4))
    (decision,), (layer,) = model._remarks.decisions, model._remarks.idle_layers
    assert (decision.outcome, decision.span.text) == (str(sign > 0), "if x.sum() > 0:")
    assert model[decision.node].inputs[0].producer.op == "aten.gt.Scalar"
    assert (layer.scope, layer.params) == ((idle,), params)
    assert model._remarks.notices == ("One run's path",)
    assert pickle.loads(pickle.dumps(model))._remarks == model._remarks


def test_a_stage_refuses_inputs_that_leave_its_path():
    module, x = Branch(), torch.ones(1, 4)
    (stage,) = opscope.split(opscope.load(module, x), stages=1).runnable()
    torch.testing.assert_close(stage(2 * x)[0], module(2 * x))
    with pytest.raises(OpscopeError, match=r"one run's path.*False, not True"):
        stage(-x)


def test_what_export_can_follow_holds_for_any_values():
    module = Function(lambda x: x[x > 0] * x.max().item())
    model = opscope.load(module, torch.tensor([1.0, -1.0]))
    assert not model._remarks.decisions
    assert isinstance(model.main.outputs[0].shape[0], str)
    run = opscope.load(module, torch.tensor([3.0, -1.0]), trace="eager")
    assert [decision.outcome for decision in run._remarks.decisions] == ["size 1", "3"]


def test_control_operators_can_be_followed_for_one_run():
    module = Function(lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)))
    assert names(opscope.load(module, -torch.ones(2), trace="eager"))[-1] == "cos"


class Experts(nn.Module):
    def __init__(self):
        super().__init__()
        self.experts = nn.ModuleList(nn.Linear(4, 4, bias=False) for _ in range(3))

    def forward(self, x):
        choice, y = x.argmax(1), torch.zeros_like(x)
        for at, expert in enumerate(self.experts):
            mask = choice == at
            if mask.any():
                y[mask] = expert(x[mask])
        return y


def test_a_mixture_of_experts_costs_what_ran():
    model = opscope.load(Experts(), torch.eye(4)[[0, 0, 2]])
    assert [layer.scope for layer in model._remarks.idle_layers] == [("experts.1",)]
    assert opscope.cost(model).macs == 3 * 16
    assert all(reaches_output(model, node) for node in opscope.find(model, "op:linear"))


class Halving(nn.Module):
    def forward(self, x):
        return self(x / 2) if x.max() > 1 else x


def test_recursion():
    assert names(opscope.load(Halving(), torch.tensor([8.0]))).count("div") == 3


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.GRU(3, 5)

    def forward(self, x, lengths):
        packed = nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False)
        return nn.utils.rnn.pad_packed_sequence(self.rnn(packed)[0])[0]


def test_packed_sequences():
    model = opscope.load(Packed(), (torch.ones(4, 2, 3), torch.tensor([2, 4])))
    assert model.main.outputs[0].shape == (4, 2, 5)
    assert opscope.cost(model).macs == 6 * 15 * (3 + 5)
    packed = nn.utils.rnn.pack_sequence([torch.ones(2, 3), torch.ones(1, 3)])
    assert opscope.load(nn.GRU(3, 5), packed).main.inputs[0].name == "input.data"


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * 2

    @staticmethod
    def backward(ctx, gradient):
        return gradient * 2


def slope(x):
    x = x.requires_grad_()
    return torch.autograd.grad(x.tanh().sum(), x, create_graph=True)[0]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: torch.sparse.mm(x.to_sparse(), x), "_sparse_mm"),
        (lambda x: torch.tensor([x.sum(), x.max()]), "torch"),
        (lambda x: torch.from_numpy(np.sin(x.numpy())).exp(), "NumPy"),
        (lambda x: torch.tensor([sorted(row) for row in x.tolist()]), "Python"),
        (lambda x: np.tanh(x.exp().numpy()), "NumPy"),
        (Doubling.apply, "mul"),
        (slope, "tanh_backward"),
        (lambda x: torch.utils.checkpoint.checkpoint(torch.sin, x, use_reentrant=False), "sin"),
        (lambda x: torch.distributions.Categorical(logits=x), "logsumexp"),
    ],
)
def test_the_output_depends_on_the_input_through(function, expected):
    model = opscope.load(function, torch.eye(2))
    assert expected in names(model)
    assert reaches_output(model, model["x"] if "x" in model else model.main.inputs[0].producer)
    assert not [node for node in model.nodes() if node.kind == "constant"]
    assert [gap.through for gap in model._remarks.gaps] == [expected] * (expected in ("NumPy", "Python"))


def test_any_object_that_holds_tensors_goes_in_and_out():
    @dataclass
    class Batch:
        x: torch.Tensor
        extra: dict

    def step(batch):
        batch.x = batch.x.mul_(2) + batch.extra["bias"]
        return batch

    batch = Batch(x := torch.ones(2), {"bias": torch.ones(1)})
    model = opscope.load(step, batch)
    assert [value.name for value in model.main.inputs] == ["batch.x", "batch.extra.bias"]
    assert [node.name for node in model.nodes() if node.kind == "output"] == ["x", "extra.bias"]
    assert batch.x is x
    assert x.tolist() == [1, 1]


def test_a_lazy_module_stays_lazy():
    module = nn.Sequential(nn.LazyConv2d(2, 3), nn.LazyBatchNorm2d(), nn.Flatten(), nn.LazyLinear(3))
    model = opscope.load(module, torch.ones(1, 1, 4, 4))
    assert names(model) == ["conv2d", "batch_norm", "flatten", "linear"]
    assert (model["3.weight"].outputs[0].shape, model.scope_classes["3",]) == ((3, 8), "Linear")
    assert module[3].has_uninitialized_params()
    assert module(torch.ones(2, 1, 5, 5)).shape == (2, 3)


@pytest.mark.parametrize("attribute", ["layers", "modules", "parameters", "children"])
def test_layers_in_a_plain_list(attribute):
    class Listed(nn.Module):
        def forward(self, x):
            for layer in vars(self)[attribute]:
                x = layer(x)
            return x

    module = Listed()
    setattr(module, attribute, [nn.Linear(2, 3), nn.ReLU()])
    model = opscope.load(module, torch.ones(2))
    assert [node.scope for node in operators(model)] == [(f"{attribute}.0",), (f"{attribute}.1",)]
    assert opscope.cost(model).params == 9


def test_a_function_has_the_layers_that_it_names():
    encoder = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3))
    model = opscope.load(lambda x: encoder(x).relu(), torch.ones(1, 2))
    assert [node.scope for node in operators(model)] == [("encoder.0",), ("encoder.1",), ()]
    assert encoder.training


@pytest.mark.parametrize(
    "compile", [torch.jit.script, lambda module: torch.jit.trace(module, -torch.ones(1, 4))]
)
def test_torchscript(compile):
    script = compile(Branch())
    model = opscope.load(script, -torch.ones(1, 4))
    assert [(node.op, node.scope) for node in operators(model)][-2:] == [
        ("aten.linear.default", ("down.0",)),
        ("aten.relu.default", ("down.1",)),
    ]
    assert (model.name, model.scope_classes["down.0",], opscope.cost(model).macs) == ("Branch", "Linear", 12)
    assert script.training


@pytest.mark.parametrize("layer", [lambda: nn.Linear(4, 6), lambda: nn.LSTM(4, 6), lambda: nn.GRUCell(4, 6)])
def test_dynamic_quantization_keeps_the_counts(layer):
    module, x = nn.Sequential(layer()), torch.ones(3, 4)
    x = x[None] if isinstance(module[0], nn.LSTM) else x
    plain = opscope.cost(opscope.load(module, x))
    quantized = opscope.cost(opscope.load(torch.ao.quantization.quantize_dynamic(module), x))
    assert (quantized.params, quantized.macs) == (sum(p.numel() for p in module.parameters()), plain.macs)
    assert quantized.weight_bytes < plain.weight_bytes / 2


def test_a_module_can_be_trained_afterwards():
    class Caching(nn.Linear):
        def forward(self, x):
            if not hasattr(self, "table"):
                self.table = torch.arange(2.0)
            self.weight.data = self.weight.data.clamp(-0.1, 0.1)
            with torch.no_grad():
                self.bias.add_(1)
            return super().forward(x) * self.table * self.bias

    module = Caching(2, 2)
    loss = module(torch.ones(2)).sum()
    module.weight.data.fill_(1)
    bias = module.bias.clone()
    opscope.load(module, torch.ones(2))
    assert module.weight.eq(1).all()
    assert module.bias.equal(bias)
    loss.backward()
    assert module.weight.grad.tolist() == [[0, 0], [bias[1].item()] * 2]


def test_no_activation_is_kept():
    module, references, alive = nn.Sequential(*(nn.Linear(4, 4) for _ in range(8))), [], []

    def count(layer, args, result):
        references.append(weakref.ref(result.untyped_storage()))
        alive.append(sum(reference() is not None for reference in references))

    for layer in module:
        layer.register_forward_hook(count)
    model = opscope.load(module, torch.ones(1, 4))
    gc.collect()
    assert len(operators(model)) == len(alive) == 8
    assert max(alive) == 2
    assert not any(reference() for reference in references)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_callers_mode_makes_no_difference(mode):
    with mode():
        assert names(opscope.load(nn.Linear(2, 2), torch.ones(2))) == ["linear"]
    assert names(opscope.load(mode()(nn.Linear(2, 2).forward), torch.ones(2))) == ["linear"]


def test_a_meta_module_can_branch_on_its_inputs():
    with torch.device("meta"):
        module = Branch()
    assert opscope.load(module, -torch.ones(1, 4)).main.outputs[0].shape == (1, 3)
    with pytest.raises(OpscopeError, match="meta device has none"):
        opscope.load(nn.Sequential(nn.Linear(4, 4, device="meta"), module), torch.ones(1, 4))


def test_frozen_parameters_are_told_apart():
    peft = pytest.importorskip("peft")
    module = peft.get_peft_model(
        transformers.LlamaForCausalLM(llama_config()), peft.LoraConfig(r=2, task_type="CAUSAL_LM")
    )
    model = opscope.load(module)
    trainable, total = module.get_nb_trainable_parameters()
    cost = opscope.cost(model)
    assert (cost.trainable_params, cost.params) == (trainable, total)
    assert f"{trainable:,} parameters are trainable" in repr(cost)
    assert model._remarks.frozen == {name for name, p in module.named_parameters() if not p.requires_grad}
    assert ("base_model", "model", "model", "layers.0", "self_attn", "q_proj", "lora_A", "default") in (
        model.scope_classes
    )


def test_a_joint_program_keeps_its_gradients():
    from torch.export.experimental import _export_forward_backward

    class Loss(nn.Linear):
        def forward(self, x):
            return super().forward(x).sum()

    model = opscope.load(_export_forward_backward(torch.export.export(Loss(3, 2), (torch.ones(4, 3),))))
    outputs = {node.name: node.inputs[0].shape for node in model.nodes() if node.kind == "output"}
    assert outputs == {"output": (), "weight.grad": (2, 3), "bias.grad": (2,)}


@pytest.mark.parametrize("trace", ["eager", "export"])
def test_a_sequential_is_a_group_and_a_list_is_none(trace):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = nn.Sequential(nn.Linear(2, 2), nn.Softmax(0), nn.Linear(2, 2))
            self.heads = nn.ModuleList([nn.Linear(2, 1), nn.Linear(2, 1)])

        def forward(self, x):
            x = self.encoder(x)
            return [head(x) for head in self.heads]

    model = opscope.load(Net(), (2,), trace=trace)
    assert (model["linear"].scope, "encoder" in model["linear"].groups) == (("encoder.0",), True)
    assert "heads" not in model["linear_2"].groups
    opscope.show(model).annotate("encoder", "a note")


@pytest.mark.parametrize("update", [torch.add, lambda old, x: old.to(x.dtype)], ids=["new", "itself"])
def test_an_assigned_buffer_is_drawn_as_export_draws_it(update):
    class Counting(nn.BatchNorm1d):
        def forward(self, x):
            self.running_mean = update(self.running_mean, x)
            return self.running_mean

    module = Counting(2)
    assert described(opscope.load(module, (2,))) == described(opscope.load(module, (2,), trace="export"))
    assert not module.running_mean.any()


def test_a_traced_module_has_no_idle_layer():
    traced = torch.jit.trace(nn.Sequential(nn.Linear(2, 2), nn.ReLU()), torch.ones(2))
    assert opscope.load(traced, (2,))._remarks.idle_layers == ()


def test_a_layer_that_is_not_reached_is_listed_whole():
    llama = transformers.LlamaModel(llama_config(num_hidden_layers=2))
    llama.layers[0].mlp.down_proj = nn.Linear(3, 3)
    with pytest.raises(OpscopeError) as caught:
        opscope.load(llama, (1, 4))
    assert [layer.scope for layer in caught.value.model._remarks.idle_layers] == [("layers.1",), ("norm",)]


def test_returned_numbers_come_from_where_they_were_read():
    def decode(x):
        return [int((x * sign).argmax()) for sign in (1, -1, 2) if x.sum() > 0]

    model = opscope.load(decode, torch.tensor([1.0, 2.0]))
    picks = [value.producer.inputs[0].producer for value in model.main.outputs]
    assert picks == opscope.find(model, "op:argmax")
    assert not model._remarks.gaps


def test_a_meta_module_can_count_a_mask_that_is_shaped_like_its_activations():
    class Masked(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(9, 4)

        def forward(self, ids):
            x = self.embed(ids)
            return x[(ids == 7).unsqueeze(-1).expand_as(x)]

    ids = torch.tensor([[7, 1, 7]])
    with torch.device("meta"):
        module = Masked()
    assert opscope.load(module, ids, trace="eager").main.outputs[0].shape == Masked()(ids).shape
