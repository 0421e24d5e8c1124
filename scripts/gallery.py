"""Writes docs/gallery.md and its pictures: the first screens of a dozen architectures, with no option given.

`python scripts/gallery.py llama t5` retakes only those. The models have their published sizes and no weights.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn

import opscope

DOCS = Path(__file__).resolve().parent.parent / "docs"
INTRODUCTION = """\
# Gallery

Each picture is `opscope.show(model, inputs).save("x.png")`, with no option given. The models are PyTorch \
modules on the `meta` device, so they have no weights. `python scripts/gallery.py` makes this page.
"""


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (64, 128, 256)) -> None:
        super().__init__()
        self.downs = nn.ModuleList(map(self.level, (3, *widths), widths))
        self.bottom = self.level(widths[-1], 2 * widths[-1])
        self.ups = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in reversed(widths))
        self.merges = nn.ModuleList(self.level(2 * width, width) for width in reversed(widths))
        self.head = nn.Conv2d(widths[0], 2, 1)

    @staticmethod
    def level(inputs: int, outputs: int) -> nn.Module:
        first, second = nn.Conv2d(inputs, outputs, 3, padding=1), nn.Conv2d(outputs, outputs, 3, padding=1)
        return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())

    def forward(self, image: torch.Tensor) -> Any:
        skips, x = [], image
        for down in self.downs:
            skips.append(down(x))
            x = nn.functional.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for up, merge in zip(self.ups, self.merges, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return self.head(x)


@dataclass(frozen=True)
class Entry:
    title: str
    remark: str
    build: Callable[[], nn.Module]
    inputs: dict[str, torch.Tensor]


def named(class_name: str, **sizes: Any) -> Callable[[], nn.Module]:
    kind = getattr(transformers, class_name)
    return lambda: kind(kind.config_class(**sizes, use_cache=False))


TEXT = {"input_ids": torch.zeros(1, 128, dtype=torch.long)}
SHORT_TEXT = {"input_ids": torch.zeros(1, 16, dtype=torch.long)}
IMAGE = {"pixel_values": torch.zeros(1, 3, 224, 224)}
TARGET = {"decoder_input_ids": torch.zeros(1, 32, dtype=torch.long)}
SOUND = {"input_features": torch.zeros(1, 80, 3000)}
ENTRIES = {
    "llama": Entry(
        "Llama 7B", "One stack, its layer, and that layer's parts.", named("LlamaForCausalLM"), TEXT
    ),
    "mixtral": Entry(
        "Mixtral 8×7B", "A router picks two experts of eight.", named("MixtralForCausalLM"), TEXT
    ),
    "bert": Entry("BERT", "The norms come after the additions.", named("BertModel"), TEXT),
    "t5": Entry("T5", "Two towers, joined by cross-attention.", named("T5Model"), TEXT | TARGET),
    "whisper": Entry("Whisper", "Convolutions feed the encoder.", named("WhisperModel"), SOUND | TARGET),
    "vit": Entry("ViT", "Patches take the place of tokens.", named("ViTForImageClassification"), IMAGE),
    "clip": Entry("CLIP", "Both towers have one kind of layer.", named("CLIPModel"), SHORT_TEXT | IMAGE),
    "mamba": Entry("Mamba", "A scan takes the place of attention.", named("MambaModel"), SHORT_TEXT),
    "resnet": Entry("ResNet-50", "Four stages, and two forms of block.", named("ResNetModel"), IMAGE),
    "mobilenet": Entry(
        "MobileNetV2", "Blocks of one form and other sizes.", named("MobileNetV2Model"), IMAGE
    ),
    "convnext": Entry("ConvNeXt", "A stage holds a stack.", named("ConvNextModel"), IMAGE),
    "unet": Entry("U-Net", "Nested skips fold into a U.", UNet, {"image": torch.zeros(1, 3, 256, 256)}),
}


def main() -> None:
    (DOCS / "gallery").mkdir(exist_ok=True)
    for name in sys.argv[1:] or ENTRIES:
        with torch.device("meta"):
            module = ENTRIES[name].build().eval()
        opscope.show(module, ENTRIES[name].inputs).save(DOCS / "gallery" / f"{name}.png")
    sections = [
        f"## {entry.title}\n\n{entry.remark}\n\n![The first screen of {entry.title}](gallery/{name}.png)\n"
        for name, entry in ENTRIES.items()
    ]
    (DOCS / "gallery.md").write_text("\n".join([INTRODUCTION, *sections]), encoding="utf-8")


if __name__ == "__main__":
    main()
