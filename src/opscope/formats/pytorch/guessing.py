"""Inputs for a module that was given none, the likeliest first."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn

from opscope.formats.pytorch import hugging_face
from opscope.formats.pytorch.examples import Example, Maker, signature_of
from opscope.formats.pytorch.tree import ModuleTree

_STEPS = 16
# By the number of spatial axes: the sizes of well-known data sets. Only one may fit a later linear layer.
_SIDES = {1: (128, 1024, 16000), 2: (224, 32, 28, 64, 256, 128, 96, 84, 299, 384), 3: (32, 16, 64)}


def guesses(source: Any, record: Callable[[Any, Any], Any]) -> Iterator[Example]:
    """`record` runs a part of the model, where the inputs depend on what that gives."""
    if not isinstance(source, nn.Module):
        return
    maker, required = Maker(source), _required_arguments(source)
    if not signature_of(source).parameters:
        yield Example((), {})
    elif known := hugging_face.model_in(source):
        for keywords in hugging_face.guesses(known, maker, record):
            yield Example((), keywords, is_guess=True)
    else:
        layer = next(filter(_tells_input, ModuleTree(source).parts()), None)
        # Attention takes the same sequence several times.
        count = required if isinstance(source, nn.MultiheadAttention | nn.Transformer) else 1
        for tensor in _inputs_of(layer, maker) if layer is not None and required <= count else ():
            yield Example((tensor,) * count, {}, (tensor,), is_guess=True)


def _required_arguments(module: nn.Module) -> int:
    parameters = signature_of(module).parameters.values()
    return sum(p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters)


def _tells_input(layer: nn.Module) -> bool:
    return isinstance(layer, _TELLING)


def _inputs_of(layer: Any, maker: Maker) -> Iterator[torch.Tensor]:
    if isinstance(layer, nn.modules.lazy.LazyModuleMixin):
        return
    if isinstance(layer, nn.Embedding | nn.EmbeddingBag):
        for steps in (_STEPS, 8, 1):
            yield maker.integers([[at % layer.num_embeddings for at in range(steps)]])
    elif isinstance(layer, nn.Linear | nn.RNNCellBase):
        width = layer.in_features if isinstance(layer, nn.Linear) else layer.input_size
        yield maker.floats(1, width)
        yield maker.floats(1, _STEPS, width)
    elif isinstance(layer, nn.RNNBase | nn.MultiheadAttention):
        width = layer.input_size if isinstance(layer, nn.RNNBase) else layer.embed_dim
        yield maker.floats(1, _STEPS, width) if layer.batch_first else maker.floats(_STEPS, 1, width)
    else:
        axes = len(layer.kernel_size)
        # A generator starts from one pixel.
        for side in ((1, 8) if layer.transposed else ()) + _SIDES[axes]:
            yield maker.floats(1, layer.in_channels, *[side] * axes)


_TELLING = (
    nn.Linear,
    nn.modules.conv._ConvNd,
    nn.Embedding,
    nn.EmbeddingBag,
    nn.RNNBase,
    nn.RNNCellBase,
    nn.MultiheadAttention,
)
