"""The concepts of one or a few operators, each in two formats and beside a near miss."""

import pytest

from tests.structure.concept_models import Attention, F, Formula, concepts_in, nn, rotate_halves, torch

TOKENS, IMAGE = (1, 6, 32), (1, 8, 10, 10)
pytestmark = pytest.mark.parametrize("format", ["pytorch", "onnx"])


def said(format, module, *inputs):
    return [(it.title, it.detail) for it in concepts_in(format, module, *inputs)]


def titles(format, module, *inputs):
    return sorted(title for title, _ in said(format, module, *inputs))


@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU, nn.RNN])
def test_recurrent_layers(format, layer):
    module = Formula(lambda it, x: it.layer(x)[0], layer=layer(32, 4))
    assert titles(format, module, TOKENS) == [layer.__name__]


def test_instance_norm(format):
    assert titles(format, nn.InstanceNorm2d(8, affine=True), IMAGE) == ["InstanceNorm"]


def test_the_mean_of_a_whole_map_is_a_pool(format):
    assert titles(format, Formula(lambda _, x: x.mean((2, 3))), IMAGE) == ["Global AvgPool"]
    assert titles(format, Formula(lambda _, x: x.sum((2, 3)) / 100), IMAGE) == ["Global AvgPool"]
    assert titles(format, Formula(lambda _, x: x.sum((2, 3)) / 10), IMAGE) == []
    assert titles(format, Formula(lambda _, x: x.mean((0, 1))), IMAGE) == []


def test_a_learned_factor_for_each_channel(format):
    assert said(format, Formula(lambda it, x: x * it.w, w=(32,)), TOKENS) == [("Scale", "32 factors")]
    assert said(format, Formula(lambda it, x: x * it.w, w=(6, 32)), TOKENS) == []


@pytest.mark.parametrize(("rest", "wanted"), [("x", "8 of 32 features"), ("other", "")])
def test_a_rotation_of_the_first_features(format, rest, wanted):
    def turn(it, x, other):
        kept = (x if rest == "x" else other)[..., 8:]
        return torch.cat([rotate_halves(x[..., :8], it.cos, it.sin), kept], -1)

    module = Formula(turn, cos=torch.rand(6, 8), sin=torch.rand(6, 8))
    assert said(format, module, TOKENS, TOKENS) == [("Rotary", wanted)]


class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v = (nn.Linear(32, 8) for _ in range(3))

    def forward(self, x):
        return F.softmax(self.q(x) @ self.k(x).transpose(1, 2) / 8**0.5, -1) @ self.v(x)


def test_heads_that_are_modules_of_their_own(format):
    parts = {"heads": nn.ModuleList(Head() for _ in range(3)), "out": nn.Linear(24, 32)}
    together = Formula(lambda it, x: it.out(torch.cat([head(x) for head in it.heads], -1)), **parts)
    assert said(format, together, TOKENS)[-1] == ("Attention", "3 heads")
    apart = Formula(lambda it, *xs: it.out(torch.cat(list(map(Head.__call__, it.heads, xs)), -1)), **parts)
    assert titles(format, apart, TOKENS, TOKENS, TOKENS).count("Attention") == 3


def test_arithmetic_on_integer_inputs(format):
    ids = torch.ones(1, 6, dtype=torch.long)
    layers = nn.Sequential(nn.Embedding(9, 4), nn.Linear(4, 4))
    assert "Indices" in titles(format, Formula(lambda it, x: it.net(x.cumsum(1) * x - 1), net=layers), ids)
    assert titles(format, Formula(lambda _, x: x.cumsum(1) * x - 1), ids) == []


def test_a_comparison_that_no_attention_reads_is_no_mask(format):
    module = Formula(lambda it, x, keep: it.layer(x) * (keep > 0)[..., None], layer=Attention())
    assert "Mask" not in titles(format, module, TOKENS, (1, 6))


@pytest.mark.parametrize(("heads", "wanted"), [(4, [("Attention", "4 heads · in 3 parts")]), (1, [])])
def test_windows_of_tokens_that_attend_one_by_one(format, heads, wanted):
    def attend(it, x):
        parts = (layer(x).view(1, 6, heads, -1).transpose(1, 2).split(2, 2) for layer in (it.q, it.k, it.v))
        windows = [F.scaled_dot_product_attention(*window) for window in zip(*parts, strict=True)]
        return it.out(torch.cat(windows, 2).transpose(1, 2).flatten(2))

    module = Formula(attend, **{name: nn.Linear(32, 32) for name in ("q", "k", "v", "out")})
    assert [found for found in said(format, module, TOKENS) if found[0] == "Attention"] == wanted
