"""What the model of a PyTorch module holds."""

import io
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import opscope
from opscope import OpscopeError
from opscope.ir.order import captures, post_order
from tests.formats import pytorch_models
from tests.formats.pytorch_models import Function, case, llama_config, loaded, nn, torch, transformers


def named(model, op):
    return [node for node in model.nodes() if node.op == op]


def upstream(model, value):
    return post_order(model.main, [value.producer])


def weights(model):
    return {node.name: node for node in model.nodes() if node.op in ("parameter", "buffer")}


def test_a_language_model_with_its_tokenizers_output():
    model = loaded("gpt2")
    assert isinstance(case("gpt2").inputs, transformers.BatchEncoding)
    assert (model.name, model.format) == ("GPT2LMHeadModel", "pytorch")
    assert [value.name for value in model.main.inputs] == ["input_ids", "attention_mask"]
    assert [(value.name, value.type) for value in model.main.outputs] == [("logits", "float32[1, 4, 32]")]
    assert model["logits"].kind == "output"
    attention = named(model, "aten.scaled_dot_product_attention.default")
    assert [node.scope for node in attention] == [("transformer", f"h.{at}", "attn") for at in range(2)]
    assert model.scope_classes["transformer", "h.1"] == "GPT2Block"
    assert attention[0].span.name.endswith("modeling_gpt2.py")
    assert case("gpt2").module.config.use_cache is True


def test_tied_weights_are_one_node_under_their_first_name():
    model = loaded("gpt2")
    assert list(weights(model)) == [name for name, _ in case("gpt2").module.named_parameters()]
    users = model["transformer.wte.weight"].outputs[0].consumers
    assert [node.op for node in users] == ["aten.embedding.default", "aten.linear.default"]


def test_resnet():
    model, module = loaded("resnet"), case("resnet").module
    assert set(weights(model)) == set(module.state_dict())
    conv = named(model, "aten.conv2d.default")[0]
    assert conv.attrs == {"stride": [2, 2], "padding": [3, 3], "dilation": [1, 1], "groups": 1}
    assert list(conv.input_names) == ["input", "weight", "bias"]
    assert conv.inputs[2] is None
    assert model.scope_classes[conv.scope] == "Conv2d"
    assert conv.inputs[1].producer.scope == conv.scope
    np.testing.assert_array_equal(conv.inputs[1].data(), module.get_parameter(conv.inputs[1].name).detach())
    assert named(model, "aten.batch_norm.default")[0].inputs[3].producer.op == "buffer"
    assert len(named(model, "aten.add_.Tensor")) == 3
    assert all(node in upstream(model, model.main.outputs[0]) for node in model.nodes() if node.kind == "op")


def test_transformer_encoder_is_not_one_fused_kernel():
    model = loaded("encoder")
    attention = named(model, "aten.scaled_dot_product_attention.default")
    assert [node.scope for node in attention] == [("layers.0", "self_attn"), ("layers.1", "self_attn")]
    assert model.scope_classes["layers.0", "self_attn"] == "MultiheadAttention"
    assert attention[0].span.name.endswith("transformer.py")


def test_a_transformer_with_a_causal_mask_and_no_hint():
    module, x = nn.Transformer(4, 1, 1, 1, 4), torch.ones(3, 1, 4)
    mask = nn.Transformer.generate_square_subsequent_mask(3)
    model = opscope.load(module, {"src": x, "tgt": x, "src_mask": mask, "tgt_mask": mask})
    assert {model["src_mask"], model["tgt_mask"]} < set(upstream(model, model.main.outputs[0]))
    assert not module.encoder._forward_pre_hooks


def test_an_encoder_decoder_with_its_tokenizers_output():
    config = transformers.T5Config(vocab_size=8, d_model=4, d_kv=2, d_ff=4, num_layers=1, num_heads=2)
    model = opscope.load(transformers.T5ForConditionalGeneration(config), pytorch_models.tokenize("a graph"))
    assert model["decoder_input_ids"].outputs[0].type == "int64[1, 1]"
    assert model["logits"].inputs[0].shape == (1, 1, 8)


def test_another_higher_order_operator_has_its_functions_as_regions():
    from torch.nn.attention.flex_attention import flex_attention

    module = Function(lambda q: flex_attention(q, q, q, score_mod=lambda score, *_: score.tanh()).relu_())
    (node,) = named(opscope.load(module, torch.ones(1, 1, 4, 16)), "flex_attention")
    assert "aten.tanh.default" in [inner.op for inner in node.regions["score_mod"].nodes]


def test_lstm_is_one_operator_with_lists_of_tensors_and_three_outputs():
    model = loaded("lstm")
    (lstm,) = named(model, "aten.lstm.input")
    assert list(lstm.input_names) == ["input", "hx", "hx", *["params"] * 8]
    assert lstm.attrs["num_layers"] == 2
    assert lstm.outputs == model.main.outputs
    assert [value.name for value in lstm.outputs] == ["output.0", "output.1.0", "output.1.1"]
    assert [value.shape for value in lstm.outputs] == [(3, 1, 5), (2, 1, 5), (2, 1, 5)]
    assert not named(model, "operator.getitem")


def test_dimensions_have_the_users_names():
    model = loaded("dynamic")
    assert [value.shape for value in model.main.inputs] == [("batch", "seq", 4), ("2*half",)]
    assert {value.name: value.shape for value in model.main.outputs} == {
        "rows": ("batch*seq", 6),
        "padded": ("seq + 1", 6),
        "sums": ("half",),
    }
    (reshape,) = named(model, "aten.reshape.default")
    assert (list(reshape.input_names), reshape.attrs) == (["self", "shape"], {"shape": ["batch*seq", 6]})


def test_control_flow_is_regions_that_use_outer_values():
    model = loaded("control")
    controls = {node.op: node for node in model.nodes() if node.kind == "control"}
    assert {op: list(node.regions) for op, node in controls.items()} == {
        "cond": ["true", "false"],
        "while_loop": ["cond", "body"],
        "scan": ["body"],
        "map_impl": ["body"],
    }
    assert {value.name for value in captures(controls["cond"])} == {"neg", "cos", "step.weight", "step.bias"}
    linear = controls["cond"].regions["true"].nodes[0]
    assert (linear.op, linear.scope, model.scope_classes[linear.scope]) == (
        "aten.linear.default",
        ("step",),
        "Linear",
    )
    assert linear.span.text.startswith("x = torch.cond(")
    assert len(controls["while_loop"].inputs) == len(controls["while_loop"].regions["body"].inputs) == 2


def test_wrappers_are_inlined():
    model = loaded("wrapped")
    assert not any(node.regions for node in model.nodes())
    assert named(model, "aten._assert_tensor_metadata.default")[0].outputs == []
    assert named(model, "aten.linear.default")[0].outputs[0].dtype == "bfloat16"


def test_outputs_depend_on_what_was_assigned():
    model = loaded("in_place")
    assert model["patch"] in upstream(model, model.main.outputs[0])
    assert model["patch"] not in upstream(model, named(model, "aten.sin.default")[0].outputs[0])
    # Filling a copy leaves the original alone.
    assert not set(named(model, "aten.zero_.default")) & set(upstream(model, model.main.outputs[0]))


class Shared(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = nn.Linear(2, 2)
        self.layers = nn.ModuleList(nn.Tanh() for _ in range(3))
        self.scale = torch.tensor([1.5, -2], dtype=torch.bfloat16)

    def forward(self, parts, flag=False, *, extra):
        x = self.block(torch.cat(parts))
        x = self.block(x + extra["Bias"])
        for layer in self.layers[1:]:
            x = layer(x)
        for layer in self.layers[-1:]:
            x = layer(x)
        return x * self.scale, None, parts[0]


@pytest.fixture(scope="module")
def shared_program():
    return torch.export.export(
        Shared(), ([torch.ones(1, 2), torch.ones(1, 2)], True), {"extra": {"Bias": torch.ones(2)}}
    )


def test_an_exported_program(shared_program):
    code = shared_program.graph_module.code
    model = opscope.load(shared_program)
    assert model.name == "Shared"
    assert [value.name for value in model.main.inputs] == ["parts.0", "parts.1", "extra.Bias"]
    assert [node.name for node in model.nodes() if node.kind == "output"] == ["output.0", "output.2"]
    assert [node.scope for node in named(model, "aten.linear.default")] == [("block",), ("block",)]
    assert [node.scope[0] for node in named(model, "aten.tanh.default")] == [
        "layers.1",
        "layers.2",
        "layers.2",
    ]
    assert list(opscope.load(shared_program)) == list(model)
    assert shared_program.graph_module.code == code
    assert not any("opscope" in key for node in shared_program.graph.nodes for key in node.meta)


def test_spans_are_the_users_lines(shared_program):
    span = named(opscope.load(shared_program), "aten.linear.default")[1].span
    assert (span.name, span.text) == (__file__, 'x = self.block(x + extra["Bias"])')
    assert Path(__file__).read_text().splitlines()[span.line - 1].strip() == span.text
    files = {node.span.name for node in loaded("dynamic").nodes() if node.span}
    assert files == {pytorch_models.__file__}


def test_bfloat16_data_is_given_and_cannot_be_written(shared_program):
    data = opscope.load(shared_program)["scale"].outputs[0].data()
    assert (data.dtype, data.tolist()) == (ml_dtypes.bfloat16, [1.5, -2])
    assert not data.flags.writeable


def test_a_graph_that_torch_compile_gives_its_backend():
    models = []

    def backend(graph, inputs):
        models.append(opscope.load(graph))
        return graph

    torch.compile(nn.Sequential(nn.Linear(2, 3), nn.ReLU()), backend=backend)(torch.ones(2))
    (linear,) = named(models[0], "torch.nn.functional.linear")
    assert (linear.scope, linear.outputs[0].type) == (("0",), "float32[3]")


def test_the_module_of_an_exported_program(shared_program):
    model = opscope.load(shared_program.module())
    assert {node.op.partition(".")[0] for node in model.nodes() if node.kind == "op"} == {"aten"}
    assert list(weights(model)) == ["block.weight", "block.bias"]
    assert model.main.outputs[0].type == "float32[2, 2]"


def test_a_saved_and_decomposed_program_keeps_ties_and_leaves_out_buffer_updates():
    module = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Linear(2, 2))
    module[2].weight = module[0].weight
    saved = io.BytesIO()
    torch.export.save(torch.export.export(module, (torch.ones(3, 2),)).run_decompositions({}), saved)
    model = opscope.load(torch.export.load(saved))
    assert len(model["0.weight"].outputs[0].consumers) == 2
    assert [value.name for value in model.main.outputs] == ["output"]


def test_llama_70b_on_the_meta_device_with_cpu_inputs():
    sizes = {
        "hidden_size": 8192,
        "intermediate_size": 28672,
        "num_attention_heads": 64,
        "num_key_value_heads": 8,
    }
    with torch.device("meta"):
        module = transformers.LlamaForCausalLM(llama_config(vocab_size=128256, num_hidden_layers=80, **sizes))
    model = opscope.load(module, torch.ones(1, 8, dtype=torch.long))
    parameters = [node.outputs[0] for node in named(model, "parameter")]
    assert sum(np.prod(value.shape) for value in parameters) == module.num_parameters() > 70e9
    assert model.scope_classes["model", "layers.79", "mlp"] == "LlamaMLP"
    with pytest.raises(OpscopeError, match="meta device"):
        parameters[0].data()


def test_a_meta_module_with_meta_inputs():
    model = opscope.load(nn.Linear(2, 3, device="meta"), torch.ones(1, 2, device="meta"))
    assert model.main.outputs[0].shape == (1, 3)


def test_one_tensor_given_twice_is_two_inputs():
    x = torch.ones(2)
    model = opscope.load(Function(torch.sub), (x, x))
    assert named(model, "aten.sub.Tensor")[0].inputs == model.main.inputs


def test_scalars_are_attributes_and_omitted_indices_keep_their_slots():
    model = opscope.load(
        Function(lambda x, i: (x[:, i] * 2).sum(0, dtype=torch.half)), (torch.ones(2, 3), torch.tensor([0]))
    )
    assert named(model, "aten.index.Tensor")[0].inputs[1:] == [None, model.main.inputs[1]]
    assert named(model, "aten.mul.Tensor")[0].attrs == {"other": 2}
    assert named(model, "aten.sum.dim_IntList")[0].attrs == {"dim": [0], "keepdim": False, "dtype": "float16"}


class Traceable(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(1, 2, 3, stride=2), nn.ReLU(inplace=True))
        self.gain = nn.Parameter(torch.ones(1))

    def forward(self, image):
        x = self.stem(image)
        x[0].add_(self.gain)
        return {"scores": nn.functional.softmax(x.flatten(1), 1)}


def test_symbolic_trace_without_inputs():
    model = opscope.load(torch.fx.symbolic_trace(Traceable()))
    ops = [node.op for node in upstream(model, model.main.outputs[0]) if node.kind == "op"]
    assert ops == [
        *("nn.Conv2d", "nn.ReLU", "operator.getitem", "Tensor.add_", "write_back", "Tensor.flatten"),
        "torch.nn.functional.softmax",
    ]
    (conv,) = named(model, "nn.Conv2d")
    assert [value.name for value in conv.inputs] == ["image", "stem.0.weight", "stem.0.bias"]
    assert (conv.attrs["stride"], conv.scope, model.scope_classes[conv.scope]) == (
        [2, 2],
        ("stem.0",),
        "Conv2d",
    )
    assert named(model, "Tensor.flatten")[0].attrs == {"start_dim": 1}
    assert (model["gain"].op, model["scores"].kind) == ("parameter", "output")


def test_symbolic_trace_with_inputs_or_propagated_shapes():
    from torch.fx.passes.shape_prop import ShapeProp

    traced, image = torch.fx.symbolic_trace(Traceable()), torch.ones(1, 1, 5, 5)
    model = opscope.load(traced, image)
    assert named(model, "aten.conv2d.default")[0].scope == ("stem.0",)
    assert not any(node.span and "opscope/formats" in node.span.name for node in model.nodes())
    ShapeProp(traced).propagate(image)
    assert opscope.load(traced).main.outputs[0].type == model.main.outputs[0].type == "float32[1, 8]"


def test_a_residual_goes_round_a_norm_that_casts_to_the_same_dtype():
    class Norm(torch.nn.Module):
        def forward(self, x):
            return x.to(torch.float32).tanh()

    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = Norm()

        def forward(self, x):
            x = x.exp()
            return x + self.norm(x)

    (add,) = opscope.find(opscope.load(Block(), torch.ones(2)), "op:add")
    assert [value.producer.op for value in add.inputs] == ["aten.exp.default", "aten.tanh.default"]
