"""Small networks from PyTorch's two exporters, with fixed and with dynamic axes."""

import contextlib
import io
import warnings

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn import functional


class Truncated(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.rnn = nn.Linear(16, 16), nn.LSTM(16, 8, batch_first=True, bidirectional=True)

    def forward(self, x):
        y = self.linear(x[:, :512])
        return self.rnn(y[:, -3:])[0], y[:, 1::2]


class Chunked(nn.Module):
    def forward(self, x):
        return x.chunk(3, 1)[2] * 2, x.flip(1)[:, :4].sum(1), x.topk(2).values


class Unrolled(nn.Module):
    """When it is scripted, its loop and its branch are exported as such."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(16, 16)

    def forward(self, x):
        state, states = x[:, 0], []
        for step in range(x.size(1)):
            state = torch.tanh(self.linear(state) + x[:, step])
            states.append(state)
        y = torch.stack(states, 1)
        if x.size(1) > 4:
            y = y[:, :4]
        return self.linear(y)


class Pyramid(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.down = nn.Conv2d(3, 16, 3, 2, 1), nn.Conv2d(16, 32, 3, 2, 1, groups=2)
        self.up, self.head = nn.ConvTranspose2d(32, 16, 2, 2), nn.Linear(32, 5)

    def forward(self, x):
        fine = self.stem(x).relu()
        coarse = functional.leaky_relu(self.down(functional.max_pool2d(fine, 3, 2, 1, ceil_mode=True)))
        merged = torch.cat([fine, functional.interpolate(self.up(coarse), fine.shape[2:])], 1)
        halved = functional.interpolate(functional.avg_pool2d(merged, 3, 1, 1), scale_factor=0.5)
        pooled = functional.adaptive_avg_pool2d(halved * halved.sigmoid() + halved, 1).flatten(1)
        return self.head(pooled).relu().softmax(1), functional.interpolate(
            x, scale_factor=0.7, recompute_scale_factor=True
        )


class _First(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x):
        return self.model(x)[0]


def _transformer(kind, **config):
    import transformers

    return lambda: _First(
        transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **config))
    )


def _floats(*shapes):
    return [np.random.default_rng(0).random(shape, "f") for shape in shapes]


_TEXT = {
    "vocab_size": 64,
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "use_cache": False,
}
_TOKENS = [np.ones(shape, np.int64) for shape in ((2, 9), (1, 1), (3, 7), (1, 40))]
_IMAGES = _floats((2, 3, 32, 48), (1, 3, 33, 71), (3, 3, 90, 40))
_STAGES = {"hidden_sizes": [16, 32], "depths": [1, 1]}
# Each network, with inputs of which the first is the example.
NETWORKS = {
    "truncated": (Truncated, _floats((2, 600, 16), (1, 1, 16), (1, 7, 16), (3, 513, 16))),
    "chunked": (Chunked, _floats((2, 9, 4), (1, 7, 4), (3, 5, 4), (1, 16, 4))),
    "unrolled": (lambda: torch.jit.script(Unrolled()), _floats((2, 9, 16), (1, 1, 16), (3, 101, 16))),
    "pyramid": (Pyramid, _IMAGES),
    "bert": (_transformer("bert", intermediate_size=64, **_TEXT), _TOKENS),
    "gpt2": (_transformer("gpt2", **_TEXT), _TOKENS),
    "llama": (_transformer("llama", intermediate_size=64, num_key_value_heads=1, **_TEXT), _TOKENS),
    "deberta": (_transformer("deberta-v2", intermediate_size=64, relative_attention=True, **_TEXT), _TOKENS),
    "swin": (_transformer("swin", embed_dim=16, depths=[2, 1], num_heads=[1, 2], window_size=3), _IMAGES),
    "convnext": (_transformer("convnext", num_stages=2, **_STAGES), _IMAGES),
    "segformer": (
        _transformer(
            "segformer", num_encoder_blocks=2, sr_ratios=[2, 1], num_attention_heads=[1, 2], **_STAGES
        ),
        _IMAGES,
    ),
}


# What PyTorch cannot export: a network, and whether that is with dynamo.
NOT_EXPORTABLE = {("gpt2", False), ("llama", False), ("chunked", True), ("swin", True), ("unrolled", True)}


def exported(name, dynamo, dynamic):
    """The model, and the feeds to run it on."""
    make, inputs = NETWORKS[name]
    torch.manual_seed(0)
    axes = {0: "batch", 2: "height", 3: "width"} if inputs[0].ndim == 4 else {0: "batch", 1: "seq"}
    sizes = {"dynamic_shapes": [axes]} if dynamo else {"dynamic_axes": {"x": axes}}
    keywords = {"input_names": ["x"], "dynamo": dynamo, **(sizes if dynamic else {})}
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        arguments = make().eval(), (torch.from_numpy(inputs[0]),)
        if dynamo:
            proto = torch.onnx.export(*arguments, **keywords).model_proto
        else:
            torch.onnx.export(*arguments, file := io.BytesIO(), **keywords)
            proto = onnx.ModelProto.FromString(file.getvalue())
    return proto, [{"x": array} for array in (inputs if dynamic else inputs[:1])]
