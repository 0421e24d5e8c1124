"""Inputs for a `transformers` model, from the arguments of its `forward` and from its config.

No processor or weight is needed, so this serves a model on the meta device too. Models disagree on the
layout of an image or a sound, so each usual one is offered in turn, and the first that runs is taken.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import torch
from torch import nn

from opscope.formats.pytorch.examples import Maker, signature_of, tensors_in
from opscope.formats.record import is_from

Keywords = dict[str, Any]

_TOKENS = 16
_DECODED_TOKENS = 8
_SIDE = 224
# One second at the usual rate, and as frames of a spectrogram.
_SAMPLES = 16_000
_FRAMES = 100
# Patches along each side, where an image may have any size.
_GRID = 16
_MOST_ELEMENTS = 2**27


def model_in(module: nn.Module) -> Any:
    """The module itself, or the model that an adapter library has wrapped; else None."""
    inner: Any = module
    if is_from(module, "peft") and hasattr(module, "get_base_model"):
        inner = inner.get_base_model()
    return inner if is_from(inner, "transformers") and hasattr(inner, "main_input_name") else None


def guesses(model: Any, maker: Maker, record: Callable[[Any, Any], Any]) -> Iterator[Keywords]:
    # A config may have any value under the names that are read here.
    with suppress(TypeError, ValueError, RuntimeError, OverflowError):
        yield from _guesses(model, maker, record)


def _guesses(model: Any, maker: Maker, record: Callable[[Any, Any], Any]) -> Iterator[Keywords]:
    names, config = signature_of(model).parameters, model.config
    # A classifier gives its decoder the same text.
    has_target = "decoder_input_ids" in names and "SequenceClassification" not in type(model).__name__
    decoder = {"decoder_input_ids": _ids(config, maker, _DECODED_TOKENS)} if has_target else {}
    text = _text(_ids(config, maker, _TOKENS), names) if "input_ids" in names else {}
    image_token = _setting([config], "image_token_id", "image_token_index")
    for image in _images(config, names, maker):
        if text and image_token is not None and hasattr(model, "get_image_features"):
            if count := _count_tokens(model.get_image_features, image, record):
                yield _with_placeholders(config, names, maker, image_token, count, "vision") | image | decoder
        else:
            yield text | image | decoder
    sound_token = _setting([config], "audio_token_id", "audio_token_index")
    if text and sound_token is not None:
        for sound in _sounds(config, names, maker):
            if count := _count_sound_tokens(model, sound, record):
                yield _with_placeholders(config, names, maker, sound_token, count, "audio") | sound | decoder
    if "past_values" in names and (steps := _setting([config], "context_length")):
        yield {"past_values": _floats(maker, 1, steps, _setting([config], "num_input_channels") or 1)}
    if "input_ids" not in names or model.main_input_name != "input_ids" or hasattr(config, "projection_dim"):
        for sound in _sounds(config, names, maker):
            yield text | sound | decoder
    if text:
        yield text | decoder
        # Some pad their input to a block, or pool it several times.
        yield _text(_ids(config, maker, 8 * _TOKENS), names) | decoder
        if "MultipleChoice" in type(model).__name__:
            yield {name: value[:, None].repeat(1, 2, 1) for name, value in text.items()}


def _floats(maker: Maker, *shape: int) -> torch.Tensor:
    if math.prod(map(int, shape)) > _MOST_ELEMENTS:
        raise ValueError("too large to make up")
    return maker.floats(*shape)


def _setting(configs: list[Any], *names: str) -> Any:
    found = (getattr(config, name, None) for config in configs for name in names)
    return next((value for value in found if value is not None), None)


def _with_parts(config: Any, *parts: str) -> list[Any]:
    """The configs of those parts that the model has, then its own."""
    return [*filter(None, (getattr(config, part, None) for part in parts)), config]


def _ids(config: Any, maker: Maker, count: int) -> torch.Tensor:
    configs = _with_parts(config, "text_config", "decoder")
    vocabulary = _setting(configs, "vocab_size") or 2
    longest = _setting(configs, "max_position_embeddings")
    count = min(count, longest) if isinstance(longest, int) and longest > 0 else count
    end, padding = (_setting(configs, name) for name in ("eos_token_id", "pad_token_id"))
    special = (end, padding, _setting([config], "image_token_id", "image_token_index"))
    word = next((id for id in range(min(vocabulary, 10) - 1, 0, -1) if id not in special), 0)
    # Classifiers look for the end of the text.
    last = end if isinstance(end, int) and 0 <= end < vocabulary and end != padding else word
    return maker.integers([[word] * (count - 1) + [last]])


def _text(ids: torch.Tensor, names: Any) -> Keywords:
    return {"input_ids": ids} | (
        {"attention_mask": torch.ones_like(ids)} if "attention_mask" in names else {}
    )


def _images(config: Any, names: Any, maker: Maker) -> Iterator[Keywords]:
    name = next((name for name in ("pixel_values", "pixel_values_videos") if name in names), None)
    if name is None:
        return
    configs = _with_parts(config, "vision_config", "encoder", "backbone_config")
    channels = _setting(configs, "num_channels", "in_channels", "in_chans") or 3
    size = _setting(configs, "image_size", "crop_size", "img_size") or _SIDE
    height, width = size[-2:] if isinstance(size, list | tuple) else (size, size)
    patch = _setting(configs, "patch_size")
    if "image_grid_thw" in names and isinstance(patch, int):
        # The image comes cut into patches, each as one row.
        row = channels * (_setting(configs, "temporal_patch_size") or 1) * patch**2
        yield {name: _floats(maker, _GRID**2, row), "image_grid_thw": maker.integers([[1, _GRID, _GRID]])}
    sizes = {"image_sizes": maker.integers([[height, width]])} if "image_sizes" in names else {}
    frames = _setting(configs, "num_frames", "frames_per_clip")
    if frames:
        yield {name: _floats(maker, 1, frames, channels, height, width)}
    yield {name: _floats(maker, 1, channels, height, width)}
    if sizes:
        yield {name: _floats(maker, 1, channels, height, width)} | sizes
    # Several images, or several tiles of one, for each text.
    for tiles in (1, 3, 2):
        yield {name: _floats(maker, 1, tiles, channels, height, width)} | sizes
    if "spatial_shapes" in names and isinstance(patch, int):
        mask = maker.integers([[1] * _GRID**2])
        yield {
            name: _floats(maker, 1, _GRID**2, channels * patch**2),
            "pixel_attention_mask": mask,
            "spatial_shapes": maker.integers([[_GRID, _GRID]]),
        }


def _count_sound_tokens(model: Any, sound: Keywords, record: Callable[[Any, Any], Any]) -> int:
    owners = (model, model.base_model)
    encode = _setting([*owners], "get_audio_features") or _setting([*owners], "audio_tower")
    return 0 if encode is None else _count_tokens(encode, sound, record)


def _count_tokens(encode: Any, media: Keywords, record: Callable[[Any, Any], Any]) -> int:
    """The text needs a placeholder for each vector that an image or sound becomes. 0 if it is not taken."""
    signature = signature_of(encode).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.values())
    given = {name: value for name, value in media.items() if takes_any or name in signature}
    required = (p for p in signature.values() if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD)
    given |= {parameter.name: None for parameter in required if parameter.name not in given}
    result = record(encode, given).result
    pooled = getattr(result, "pooler_output", None)
    features = tensors_in(result if pooled is None else pooled)
    return sum(each.numel() // each.shape[-1] for each in features)


def _with_placeholders(config: Any, names: Any, maker: Maker, token: int, count: int, kind: str) -> Keywords:
    start, end = (_setting([config], f"{kind}_{side}_token_id") for side in ("start", "end"))
    placeholders = [id for id in (start, *[token] * count, end) if id is not None]
    ids = torch.cat([maker.integers([placeholders]), _ids(config, maker, _TOKENS)], dim=1)
    kinds = {"mm_token_type_ids": (ids == token).long()} if "mm_token_type_ids" in names else {}
    return _text(ids, names) | kinds


def _sounds(config: Any, names: Any, maker: Maker) -> Iterator[Keywords]:
    configs = _with_parts(config, "audio_config", "encoder_config", "encoder")
    bins = _setting(
        configs, "num_mel_bins", "feature_projection_input_dim", "input_feat_per_channel", "feature_size"
    )
    if "input_values" in names:
        if bins and (length := _setting(configs, "max_length")):
            yield {"input_values": _floats(maker, 1, length, bins)}
        yield {"input_values": _floats(maker, 1, _SAMPLES)}
        yield {"input_values": _floats(maker, 1, _setting(configs, "audio_channels") or 1, _SAMPLES)}
    if "input_features" in names and bins:
        if positions := _setting(configs, "max_source_positions"):
            # Two frames make one position.
            features = {"input_features": _floats(maker, 1, bins, 2 * positions)}
            mask = {"feature_attention_mask": maker.integers([[1] * 2 * positions])}
            yield features | (mask if mask.keys() <= names.keys() else {})
        yield {"input_features": _floats(maker, 1, _FRAMES, bins)}
        yield {"input_features": _floats(maker, 1, 1, _FRAMES, bins)}
