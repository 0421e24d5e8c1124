"""Shapes, arrays and nothing at all stand for example inputs."""

import numpy as np
import pytest

import opscope
from opscope import OpscopeError
from tests.formats.pytorch_models import llama_config, nn, torch, transformers


def input_types(model):
    return [value.type for value in model.main.inputs]


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.linear = nn.Embedding(5, 3), nn.Linear(2, 3)

    def forward(self, tokens, x=None):
        words = self.words(tokens.T)
        return words if x is None else words + self.linear(x)


class Zeros(nn.Module):
    def forward(self, rows, columns):
        return torch.zeros(rows, columns)


@pytest.mark.parametrize(
    ("source", "inputs", "types"),
    [
        (nn.Conv2d(3, 2, 1), (1, 3, 4, 4), ["float32[1, 3, 4, 4]"]),
        (nn.Linear(4, 2).double(), (4,), ["float64[4]"]),
        (nn.Linear(4, 2), [2, 4], ["float32[2, 4]"]),
        (nn.Linear(4, 2), torch.Size([2, 4]), ["float32[2, 4]"]),
        (nn.LazyLinear(2), (3, 4), ["float32[3, 4]"]),
        (nn.LazyLinear(2), np.ones((3, 4)), ["float32[3, 4]"]),
        (Mixed(), (2, 7), ["int64[2, 7]"]),
        (Mixed(), [(2, 7), (1, 2)], ["int64[2, 7]", "float32[1, 2]"]),
        (Mixed(), {"x": (2,), "tokens": (2, 7)}, ["float32[2]", "int64[2, 7]"]),
        (Mixed(), (torch.ones(1, 1).int(), (2,)), ["int32[1, 1]", "float32[2]"]),
        (Mixed(), (np.ones((1, 1), int), np.ones(2)), ["int64[1, 1]", "float32[2]"]),
        (lambda x: x * 2, (3,), ["float32[3]"]),
        (torch.matmul, ((2, 3), (3, 4)), ["float32[2, 3]", "float32[3, 4]"]),
        # Numbers that `forward` takes are its arguments.
        (Zeros(), (2, 3), []),
        (lambda x, size: x.view(size), (torch.ones(6), (2, 3)), ["float32[6]"]),
    ],
)
def test_what_stands_for_a_tensor(source, inputs, types):
    before = torch.get_rng_state()
    assert input_types(opscope.load(source, inputs)) == types
    assert torch.get_rng_state().equal(before)


def test_a_shape_serves_export_too():
    shapes = ({0: torch.export.Dim("rows")},)
    assert input_types(opscope.load(Mixed(), (2, 7), dynamic_shapes=shapes)) == ["int64[rows, 7]"]


@pytest.mark.parametrize(
    ("module", "shape"),
    [
        (nn.Sequential(nn.Linear(5, 2), nn.ReLU()), "1×5"),
        (nn.Sequential(nn.Conv2d(3, 2, 3), nn.AdaptiveAvgPool2d(1)), "1×3×224×224"),
        (nn.Sequential(nn.Conv2d(1, 2, 5), nn.Flatten(), nn.Linear(2 * 24 * 24, 2)), "1×1×28×28"),
        (nn.Sequential(nn.Embedding(9, 2), nn.Linear(2, 2)), "1×16"),
        (nn.GRU(3, 2), "16×1×3"),
        (nn.TransformerEncoderLayer(4, 2, 4, batch_first=True), "1×16×4"),
    ],
)
def test_the_first_layer_tells_the_input(module, shape):
    assert opscope.load(module)._remarks.notices == (f"Input assumed: {shape}",)


@pytest.mark.filterwarnings("ignore")
def test_a_scripted_or_quantized_layer_tells_it_too():
    linear = nn.Sequential(nn.Linear(5, 2))
    for module, shape in (
        (torch.jit.script(linear), (1, 5)),
        (torch.jit.script(nn.Conv1d(3, 2, 3)), (1, 3, 128)),
        (torch.ao.quantization.quantize_dynamic(linear), (1, 5)),
    ):
        assert opscope.load(module).main.inputs[0].shape == shape


def test_a_batch_norm_in_training_gets_a_batch():
    run = opscope.run(nn.Sequential(nn.Linear(5, 2), nn.BatchNorm1d(2)))
    assert run.outputs[0].shape == (2, 2)


def test_a_guess_that_fails_asks_for_inputs():
    with pytest.raises(OpscopeError, match=r"needs example inputs.*With 1×2, it fails: layer 1 takes 4"):
        opscope.load(nn.Sequential(nn.Linear(2, 3), nn.Linear(4, 1)))


_LAYER = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1}
_VISION = {**_LAYER, "image_size": 8, "patch_size": 4}


def _qwen():
    text = {**_LAYER, "hidden_size": 16, "vocab_size": 32, "num_key_value_heads": 2}
    text["rope_parameters"] = {"rope_type": "default", "mrope_section": [2, 1, 1], "rope_theta": 1e4}
    vision = {"depth": 2, "hidden_size": 8, "intermediate_size": 8, "num_heads": 2, "out_hidden_size": 16}
    tokens = {
        "image_token_id": 28,
        "video_token_id": 29,
        "vision_start_token_id": 30,
        "vision_end_token_id": 31,
    }
    config = transformers.Qwen2_5_VLConfig(text_config=text, vision_config=vision, **tokens)
    return transformers.Qwen2_5_VLForConditionalGeneration(config)


def _whisper():
    sizes = {f"{side}_{name}": 2 for side in ("encoder", "decoder") for name in ("layers", "attention_heads")}
    return transformers.WhisperModel(transformers.WhisperConfig(d_model=8, max_source_positions=10, **sizes))


def _llava():
    vision = transformers.CLIPVisionConfig(**_VISION)
    config = transformers.LlavaConfig(vision_config=vision, text_config=llama_config(), image_token_index=31)
    return transformers.LlavaForConditionalGeneration(config)


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("build", "shapes"),
    [
        (lambda: transformers.LlamaForCausalLM(llama_config()), {"input_ids": (1, 16)}),
        (lambda: transformers.ViTModel(transformers.ViTConfig(**_VISION)), {"pixel_values": (1, 3, 8, 8)}),
        (_whisper, {"input_features": (1, 80, 20), "decoder_input_ids": (1, 8)}),
        (_llava, {"input_ids": (1, 4 + 16), "pixel_values": (1, 3, 8, 8)}),
        (_qwen, {"input_ids": (1, 64 + 2 + 16), "image_grid_thw": (1, 3)}),
    ],
)
def test_a_hugging_face_model_needs_no_inputs(build, shapes, device):
    with torch.device(device):
        module = build()
    model = opscope.load(module)
    assert shapes.items() <= {value.name: value.shape for value in model.main.inputs}.items()
    assert "assumed" in model._remarks.notices[0]
    assert opscope.cost(model).params == sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize("inputs", [torch.ones(1, 2), (1, 2), {"input": torch.ones(1, 2)}])
def test_inputs_given_to_cost_are_not_said_to_be_missing(inputs):
    with pytest.raises(OpscopeError, match=r"Example inputs go to load"):
        opscope.cost(nn.Linear(2, 2), inputs)
