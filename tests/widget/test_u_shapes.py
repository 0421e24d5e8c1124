"""A U-Net folds into a U, however its modules divide it."""

import pytest

import opscope
from tests.widget.drawing import Drawing, assert_sound

torch = pytest.importorskip("torch")
nn = torch.nn
WIDTHS = (4, 8, 16, 32)


def twice(inputs, outputs):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.Conv2d(outputs, outputs, 3, padding=1)
    )


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(map(twice, (3, *WIDTHS), WIDTHS))

    def forward(self, x):
        maps = [self.blocks[0](x)]
        for block in self.blocks[1:]:
            maps.append(block(nn.functional.max_pool2d(maps[-1], 2)))
        return maps


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(twice(3 * width, width) for width in WIDTHS[-2::-1])

    def forward(self, maps):
        x = maps.pop()
        for block in self.blocks:
            x = block(torch.cat([maps.pop(), nn.functional.interpolate(x, scale_factor=2)], 1))
        return x


class Arms(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = Encoder(), Decoder()

    def forward(self, x):
        return self.decoder(self.encoder(x))


class Flat(nn.Module):
    def __init__(self):
        super().__init__()
        self.downs, self.ups = Encoder().blocks, Decoder().blocks

    def forward(self, x):
        maps = Encoder.forward(type("Arm", (), {"blocks": self.downs}), x)
        return Decoder.forward(type("Arm", (), {"blocks": self.ups}), maps)


class Level(nn.Module):
    def __init__(self, width, depth):
        super().__init__()
        inner = Level(2 * width, depth - 1) if depth > 1 else nn.Conv2d(2 * width, 4 * width, 1)
        down, up = nn.Conv2d(width, 2 * width, 2, 2), nn.ConvTranspose2d(4 * width, width, 2, 2)
        self.body = nn.Sequential(down, inner, up)

    def forward(self, x):
        return torch.cat([x, self.body(x)], 1)


def show(module):
    return opscope.show(module, (1, 3, 32, 32))


@pytest.mark.parametrize("build", [Flat, Arms, lambda: nn.Sequential(nn.Conv2d(3, 4, 1), Level(4, 3))])
def test_the_way_up_stands_beside_the_way_down(build):
    drawing = assert_sound(show(build()))
    joins = [drawing.box_of(node.id) for node in opscope.find(drawing.model, "op:cat")]
    assert len(joins) == 3
    assert joins[0]["y"] > joins[1]["y"] > joins[2]["y"]
    assert all(join["x"] > drawing.boxes[0]["x"] + drawing.boxes[0]["width"] for join in joins)


def test_arms_are_named_in_their_boxes_and_get_frames_when_more_is_opened():
    view = show(Arms())
    assert {"encoder.blocks.0", "decoder.blocks.0"} < set(Drawing(view).titles)
    assert set(Drawing(view).scene["expanded"]) == {"encoder", "decoder"}
    view.expand("decoder.blocks.1")
    assert assert_sound(view).keyed("encoder")["shape"] == "frame"
    view.expanded = []
    assert assert_sound(view).keyed("encoder")["shape"] == "group"


def test_a_split_that_is_concatenated_again_is_no_dense_layer():
    class Half(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = twice(2, 2)

        def forward(self, x):
            kept, changed = x.chunk(2, 1)
            return torch.cat([kept, self.body(changed)], 1)

    model = opscope.load(nn.Sequential(nn.Conv2d(3, 4, 1), Half()), (1, 3, 8, 8))
    assert opscope.find(model, "block:fork")
    assert not opscope.find(model, "block:dense_connection")
