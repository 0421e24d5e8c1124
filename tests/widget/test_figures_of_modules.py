"""The first screens of modules that are written in the ways that people write them."""

import pytest

import opscope
from tests.widget.drawing import assert_sound

torch = pytest.importorskip("torch")
nn = torch.nn
TOKENS, IMAGE = torch.zeros(1, 6, 16), torch.zeros(1, 8, 32, 32)


class Residual(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.body = nn.Sequential(*layers)

    def forward(self, x):
        return x + self.body(x)


class Wrapper(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, x):
        return self.layers(x)


def mlp():
    return nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 16))


def drawn(module, example):
    return assert_sound(opscope.show(module.eval(), example))


def test_a_skip_starts_where_its_block_does_though_the_block_transposes_first():
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    drawing = drawn(nn.Sequential(nn.TransformerEncoder(layer, 3), nn.Linear(16, 2)), TOKENS)
    panel = drawing.scene["panels"][0]
    assert len([net for net in drawing.scene["nets"] if net["source"] == panel]) == 1


def test_a_stage_that_only_wraps_its_blocks_shows_their_count():
    def stage(count):
        convolutions = lambda: (nn.Conv2d(8, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 8, 1))  # noqa: E731
        return Wrapper(*(Residual(*convolutions()) for _ in range(count)))

    drawing = drawn(nn.Sequential(stage(2), nn.MaxPool2d(2), stage(3)), IMAGE)
    assert {"Residual block × 2", "Residual block × 3"} < set(drawing.titles)
    assert list(drawing.callouts.values()) == [["Conv 3×3", "Conv 1×1", "+"]]


def test_layers_of_two_like_halves_are_one_stack():
    layers = [Wrapper(*(Residual(nn.LayerNorm(16), mlp()) for _ in range(2))) for _ in range(4)]
    drawing = drawn(nn.Sequential(nn.Linear(16, 16), *layers), TOKENS)
    assert [title[-3:] for title in drawing.titles if "×" in title] == ["× 4"]
    assert next(iter(drawing.callouts.values())) == ["LayerNorm", "MLP", "+"] * 2


def test_attention_beside_an_mlp_is_a_transformer_layer():
    class Parallel(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.attention, self.mlp = nn.LayerNorm(16), nn.MultiheadAttention(16, 2), mlp()

        def forward(self, x):
            h = self.norm(x)
            return self.attention(h, h, h, need_weights=False)[0] + self.mlp(h) + x

    assert "Transformer layer × 3" in drawn(nn.Sequential(*(Parallel() for _ in range(3))), TOKENS).titles


def test_a_convolution_keeps_its_name_beside_a_functional_activation():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv1, self.conv2 = nn.Conv2d(8, 8, 5), nn.Conv2d(8, 8, 3)

        def forward(self, x):
            return self.conv2(nn.functional.max_pool2d(self.conv1(x).relu(), 2))

    assert drawn(Net(), IMAGE).titled("Conv 5×5")["lines"] == ["conv1 + ReLU"]


def test_in_a_narrow_room_a_callout_goes_below_a_short_overview(minilm_path):
    view = opscope.show(minilm_path)
    view._room = {"width": 820, "height": 600}
    drawing = assert_sound(view)
    layer, attention = (drawing.scene["boxes"][panel] for panel in drawing.scene["panels"])
    last = drawing.titled("last_hidden_state")
    assert attention["title"] == "Attention"
    assert attention["y"] > last["y"] + last["height"]
    assert attention["x"] + attention["width"] < layer["x"]


def test_the_decisions_of_a_loop_are_inside_its_turns():
    class Halting(nn.Module):
        def __init__(self):
            super().__init__()
            self.cell, self.gate = nn.Linear(16, 16), nn.Linear(16, 1)

        def forward(self, x):
            for _ in range(6):
                score = self.gate(x := self.cell(x).tanh()).mean()
                x = x * score
                if score.item() > 99:
                    break
            return x

    drawing = drawn(Halting(), TOKENS)
    assert not [title for title in drawing.overview if title.startswith("Decided")]
    assert max(sign["count"] for sign in drawing.scene["annex"]["signs"]) == 6


@pytest.mark.parametrize(("count", "boxes"), [(2, 2), (5, 0)])
def test_many_decisions_on_an_integer_input_are_one_box(count, boxes):
    class Gridded(nn.Module):
        def __init__(self):
            super().__init__()
            self.net = mlp()

        def forward(self, x, grid):
            return self.net(x) * sum(1 for at in range(count) if grid[at] > at)

    drawing = drawn(Gridded(), (TOKENS, torch.full((5,), 3)))
    assert sum(title.startswith("Decided") for title in drawing.titles) == boxes
    assert sum(sign["count"] for sign in drawing.scene["annex"]["signs"]) == count
