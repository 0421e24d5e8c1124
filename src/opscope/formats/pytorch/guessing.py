"""Inputs for a module that was given none, the likeliest first."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn

from opscope.formats.pytorch import hugging_face
from opscope.formats.pytorch.examples import Example, Maker, signature_of
from opscope.formats.pytorch.tree import ModuleTree, class_name

_STEPS = 16
# By the number of spatial axes: the sizes of well-known data sets. Only one may fit a later linear layer.
_SIDES = {1: (128, 1024, 16000), 2: (224, 32, 28, 64, 256, 128, 96, 84, 299, 384), 3: (32, 16, 64)}
_KINDS = {
    "Linear": "linear",
    **{f"Conv{form}{axes}d": "convolution" for form in ("", "Transpose") for axes in _SIDES},
    **dict.fromkeys(("Embedding", "EmbeddingBag"), "embedding"),
    **dict.fromkeys(("RNN", "GRU", "LSTM"), "recurrent"),
    **dict.fromkeys(("RNNCell", "GRUCell", "LSTMCell"), "cell"),
    "MultiheadAttention": "attention",
}
_WIDTHS = {
    "linear": "in_features",
    "convolution": "in_channels",
    "embedding": "num_embeddings",
    "recurrent": "input_size",
    "cell": "input_size",
    "attention": "embed_dim",
}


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
        parts = ModuleTree(source).parts()
        layer = next(filter(_kind_of, parts), None)
        # Attention takes the same sequence several times.
        count = required if isinstance(source, nn.MultiheadAttention | nn.Transformer) else 1
        tensors = list(_inputs_of(layer, maker)) if layer is not None and required <= count else []
        if any(isinstance(part, nn.modules.batchnorm._BatchNorm) and part.training for part in parts):
            # In training, it takes no batch of one number for each channel.
            tensors += [torch.cat([it, it.flip(-1)]) for it in tensors if len(it) == 1]
        for tensor in tensors:
            yield Example((tensor,) * count, {}, (tensor,), is_guess=True)


def _required_arguments(module: nn.Module) -> int:
    parameters = signature_of(module).parameters.values()
    return sum(p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters)


def _kind_of(layer: nn.Module) -> str | None:
    """By the names of its classes, which its quantized and scripted forms keep, as they do its sizes."""
    names = [cls.__name__ for cls in type(layer).__mro__ if cls.__module__.startswith("torch.")]
    names += [class_name(layer)] if isinstance(layer, torch.jit.ScriptModule) else []
    kinds = (_KINDS[name] for name in names if name in _KINDS)
    return next((kind for kind in kinds if isinstance(getattr(layer, _WIDTHS[kind], None), int)), None)


def _inputs_of(layer: Any, maker: Maker) -> Iterator[torch.Tensor]:
    if isinstance(layer, nn.modules.lazy.LazyModuleMixin):
        return
    kind = _kind_of(layer)
    assert kind is not None
    width = getattr(layer, _WIDTHS[kind])
    if kind == "embedding":
        for steps in (_STEPS, 8, 1):
            yield maker.integers([[at % width for at in range(steps)]])
    elif kind in ("linear", "cell"):
        yield maker.floats(1, width)
        yield maker.floats(1, _STEPS, width)
    elif kind in ("recurrent", "attention"):
        is_batch_first = getattr(layer, "batch_first", False)
        yield maker.floats(1, _STEPS, width) if is_batch_first else maker.floats(_STEPS, 1, width)
    else:
        axes = len(layer.kernel_size)
        # A generator starts from one pixel.
        for side in ((1, 8) if getattr(layer, "transposed", False) else ()) + _SIDES[axes]:
            yield maker.floats(1, width, *[side] * axes)
