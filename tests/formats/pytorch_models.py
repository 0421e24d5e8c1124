"""Modules for the tests of the PyTorch reader and of its stages. Each is exported once a session."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import pytest

import opscope

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
nn = torch.nn
Dim = torch.export.Dim


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


class InPlace(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)
        self.register_buffer("cache", torch.zeros(2, 4))

    def forward(self, x, patch):
        y = self.linear(x).detach()
        before, row = y.sin(), y[0]
        y[1:, 1] = patch[:2]
        y[y > 0.5] = 2
        y.t()[3].mul_(3)
        y.chunk(2, 1)[1].add_(1)
        y.reshape(-1)[5] += 7
        y.t().reshape(-1).zero_()
        y.contiguous().sub_(1)
        y.double().zero_()
        x.add_(1)
        self.cache[1] = x[0]
        return before + y.relu_(), row * 2, self.cache + x[1]


class Control(nn.Module):
    def __init__(self):
        super().__init__()
        self.step = nn.Linear(4, 4)

    def forward(self, x):
        from torch._higher_order_ops import map, scan, while_loop

        scale = x.cos()
        x = torch.cond(x.sum() > 0, lambda x: self.step(x), lambda x: x * scale, (x.neg(),))
        _, x = while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x.sin() + scale), (torch.tensor(0), x))
        total, rows = scan(lambda total, row: (total + row, total * row), torch.zeros(4), scale)
        return x + map(lambda row, total: row - total, rows, total)


class Dynamic(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 6)

    def forward(self, x, pairs):
        y = self.linear(x).reshape(x.shape[0] * x.shape[1], 6)
        padded = torch.zeros(x.shape[1] + 1, 6)
        padded[1:] = y[: x.shape[1]]
        return {"rows": y.tanh(), "padded": padded, "sums": pairs.view(-1, 2).sum(1)}


class Wrapped(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        with torch.no_grad():
            x = x.sin()
            with torch.autocast("cpu"):
                y = self.linear(x)
                with torch.autocast("cpu", enabled=False):
                    z = x @ x.T
        return y, z, x.nonzero().float().sum()


def llama_config(**sizes):
    tiny = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2}
    return transformers.LlamaConfig(**{"vocab_size": 32, "num_hidden_layers": 2, **tiny, **sizes})


def tokenize(text):
    import tokenizers

    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "a": 1, "graph": 2}, unk_token="?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words)(text, return_tensors="pt")


@dataclass
class Case:
    """`inputs` are what it is exported with, and `other_inputs` fit it too."""

    module: Any
    inputs: Any
    dynamic_shapes: Any = None
    other_inputs: Any = None


def _gpt2():
    config = transformers.GPT2Config(vocab_size=32, n_positions=8, n_embd=8, n_layer=2, n_head=2)
    return Case(transformers.GPT2LMHeadModel(config), tokenize("a graph a day"))


def _resnet():
    config = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[4, 8], depths=[1, 2], layer_type="basic"
    )
    return Case(transformers.ResNetForImageClassification(config), (torch.randn(1, 3, 16, 16),))


def _dynamic():
    shapes = ({0: Dim("batch"), 1: Dim("seq")}, {0: 2 * Dim("half")})
    return Case(
        Dynamic(), (torch.randn(2, 3, 4), torch.randn(6)), shapes, (torch.randn(5, 7, 4), torch.randn(10))
    )


def _encoder():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    return Case(nn.TransformerEncoder(layer, 2), (torch.randn(2, 3, 8),))


_CASES = {
    "gpt2": _gpt2,
    "resnet": _resnet,
    "dynamic": _dynamic,
    "encoder": _encoder,
    "lstm": lambda: Case(nn.LSTM(4, 5, num_layers=2), (torch.randn(3, 1, 4),)),
    "in_place": lambda: Case(InPlace(), (torch.randn(3, 4), torch.randn(3))),
    "control": lambda: Case(Control(), (torch.rand(3, 4),), other_inputs=(-torch.rand(3, 4),)),
    "wrapped": lambda: Case(Wrapped(), (torch.randn(3, 4),)),
}
CASE_NAMES = tuple(_CASES)


@cache
def case(name):
    torch.manual_seed(0)
    return _CASES[name]()


@cache
def loaded(name):
    return opscope.load(case(name).module, case(name).inputs, dynamic_shapes=case(name).dynamic_shapes)
