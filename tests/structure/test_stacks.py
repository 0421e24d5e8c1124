"""A stack says "the same" only of blocks that are."""

import pytest

import opscope
from tests.formats.onnx_models import read
from tests.structure.checks import summary_of


def layers(body, count=4, weights=""):
    """`body(number)` leads from `in` to `out`, with `W` as its weight. Each `$` starts a name of its own."""
    lines, stored = [], [weights] if weights else []
    for number in range(count):
        stored.append(f"float[2,2] W{number} = {{1, 2, 3, {number}}}")
        for at, line in enumerate(f"$product = MatMul(x{number}, W{number}); {body(number)}".split(";")):
            line = line.replace("$out", f"x{number + 1}").replace("$", f"v{number}_")
            lines.append(f'["/layers.{number}/op{at}"] {line}')
    inputs = "float[2,2] x0, float[2,2] near, float[2,2] far"
    return read(f"g ({inputs}) => (float[2,2] x{count}) <{', '.join(stored)}> {{ {' '.join(lines)} }}")


def likeness(model):
    ((_, count, words),) = summary_of(model)
    return count, words


def test_blocks_that_differ_only_in_weights_are_the_same():
    assert likeness(layers(lambda _: "$out = Add($product, near)")) == (4, "the same")


def test_two_masks_alternate():
    model = layers(lambda number: f"$out = Add($product, {('near', 'far')[number % 2]})", count=6)
    assert likeness(model) == (6, "two kinds alternate")


def test_two_folded_masks_alternate():
    masks = "float[2,2] even = {0, 1, 0, 0}, float[2,2] odd = {0, 1, 1, 0}"
    model = layers(lambda number: f"$out = Add($product, {('even', 'odd')[number % 2]})", 6, masks)
    assert likeness(model) == (6, "two kinds alternate")


@pytest.mark.parametrize(("count", "odd"), [(4, 1), (4, 2), (40, 20)])
@pytest.mark.parametrize("type", ["float", "float[1]"])
def test_one_block_with_another_scale_is_no_alternation(type, count, odd):
    scales = ", ".join(f"{type} scale{number} = {{{2 + (number == odd)}}}" for number in range(count))
    model = layers(lambda number: f"$out = Mul($product, scale{number})", count, scales)
    assert likeness(model) == (count, "the same form")


@pytest.mark.parametrize(
    "body",
    [
        lambda odd: (
            f"$c = Constant <value_float = 2.0> (); $f = {('Abs', 'Exp')[odd]}($c); $out = Mul($product, $f)"
        ),
        lambda odd: (
            f"$c = Constant <value_int = {2 + odd}> (); $f = Cast <to = 1> ($c); $out = Mul($product, $f)"
        ),
        lambda odd: f"$scale = Constant <value_float = {2.0 + odd}> (); $out = Mul($product, $scale)",
        lambda odd: f"$out = LeakyRelu <alpha = {0.1 + odd}> ($product)",
    ],
    ids=["a folded operator", "a constant behind a Cast", "a constant named scale", "an attribute"],
)
def test_what_makes_a_block_another(body):
    assert likeness(layers(lambda _: body(False))) == (4, "the same")
    assert likeness(layers(lambda number: body(number == 3))) == (4, "the same form")


@pytest.mark.parametrize("trace", ["eager", "export"])
def test_gemma_alternates_its_masks(trace):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 2}
    config = transformers.Gemma2Config(
        vocab_size=32, head_dim=8, num_hidden_layers=6, sliding_window=3, use_cache=False, **sizes
    )
    assert config.layer_types == ["sliding_attention", "full_attention"] * 3
    ids = torch.zeros(1, 8, dtype=torch.long)
    model = opscope.load(transformers.Gemma2Model(config).eval(), {"input_ids": ids}, trace=trace)
    assert likeness(model) == (6, "two kinds alternate")
