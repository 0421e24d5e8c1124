"""Linear layers, convolutions and norms, each with what a figure puts in the same box."""

import math
from contextlib import suppress

from opscope.ir import Shape, Value
from opscope.operators.facts import family
from opscope.operators.reading import UnknownError
from opscope.operators.titles import NAMES, added, wording
from opscope.operators.vocabulary import ACTIVATIONS
from opscope.structure.concepts.concept import Concept
from opscope.structure.concepts.constants import long_axes, shape_of
from opscope.structure.concepts.patterns import constant, data, either, match, op
from opscope.structure.concepts.steps import Step, Steps

_CHANNEL_NORMS = ("batchnorm", "groupnorm", "instancenorm")
_ENDINGS = ACTIVATIONS | {"clip"}
# Operators that are a concept as they stand, and its kind.
_SINGLE = {
    **{word: word for word in ("layernorm", "rmsnorm", "gelu", "silu", "mish", "hardswish", "hardsigmoid")},
    **{word: word for word in ("l2norm", "rotary", "lstm", "gru", "rnn")},
    "add_layernorm": "layernorm",
    "add_rmsnorm": "rmsnorm",
    "embedding_layernorm": "embedding",
}

_UPDATE = op("linear", op("linear", data("x"), name="down"), name="up")
_LORA = op("add", op("linear", data("x"), name="base"), either(_UPDATE, op("mul", _UPDATE, constant)))


def find_single_operators(steps: Steps) -> None:
    for step in steps.having(*_SINGLE):
        if step.concept is None:
            steps.name(step, Concept(_SINGLE[step.word], NAMES[step.word], family(steps.model, step.node)))


def find_linear_layers(steps: Steps) -> None:
    for step in steps.having("linear", "matmul", "einsum"):
        weight = step.values[1] if step.concept is None and len(step.values) > 1 else None
        if not isinstance(weight, Value) or (step.word != "linear" and step.args[1]):
            continue
        reading, features, activation = steps.reading(step), None, ""
        with suppress(UnknownError):
            activation = steps.vocabulary.activation(reading)
            if step.word != "einsum":
                features = steps.vocabulary.features(reading, weight)
        if features is None and step.word != "linear" and not _is_projection(steps, step, weight):
            continue
        parts = _with_scale_and_bias(steps, step, features[1] if features else None)
        if len(parts) > 1:
            activation = _fused_activation(steps, parts[-1])
        size = f"{features[1]}×{features[0]}" if features else "×".join(map(str, shape_of(weight)))
        detail = f"{size} {added([activation])}" if activation else size
        concept = Concept("linear", NAMES["linear"], "linear", detail)
        if merged := _unite(steps, parts, "linear", concept, step):
            merged.features, merged.activation = features, activation


def _is_projection(steps: Steps, step: Step, weight: Value) -> bool:
    """An einsum that sums over an axis of a learned weight, and keeps the weight's other axes apart."""
    if step.word != "einsum" or len(step.values) != 2 or not steps.constants.weights_behind([weight]):
        return False
    with suppress(UnknownError):
        operands, _, result = steps.vocabulary.equation(steps.reading(step)).partition("->")
        first, _, second = operands.partition(",")
        shared = set(filter(str.isalpha, first)) & set(second)
        return bool(shared and result) and shared.isdisjoint(result)
    return False


def find_lora(steps: Steps) -> None:
    for step in steps.having("add"):
        if (found := match(_LORA, step)) is None:
            continue
        base, down, up = (found.named[name] for name in ("base", "down", "up"))
        if not (base.features and down.features and up.features) or down.activation or up.activation:
            continue
        features, rank = base.features, down.features[1]
        if rank >= min(features) or (down.features[0], up.features[1]) != features:
            continue
        halves = {"LoRA down": down.concept, "LoRA up": up.concept}
        detail = f"{features[1]}×{features[0]} · rank {rank}"
        concept = Concept("lora", "Linear + LoRA", "linear", detail, is_atom=False)
        if merged := steps.merge(found.steps, "linear", concept, [base, down, up]):
            merged.features = features
            for title, half in halves.items():
                if half is not None:
                    half.title = title


def find_convolutions(steps: Steps) -> None:
    for step in steps.having("conv"):
        if step.concept is not None:
            continue
        words = wording(steps.model, step.node)
        parts = _with_scale_and_bias(steps, step, None)
        extras = [_fused_activation(steps, parts[-1])]
        if not extras[0]:
            _add_norm_and_activation(steps, parts, extras)
        before = step.args[0] if step.args else None
        if before is not None and before.word == "pad" and steps.follower(before) is step:
            parts.append(before)
        variant = words.heading.split()[0].lower()
        tags = (variant,) if variant in ("depthwise", "grouped", "transposed") else ()
        _unite(steps, parts, "conv", Concept("conv", words.heading, "convolution", added(extras), tags), step)


def name_scales(steps: Steps) -> None:
    """A learned factor for each channel that is part of no other layer."""
    for step in steps.having("mul"):
        factor = step.fixed_operand()
        sizes, shape = long_axes(factor) or (), shape_of(factor)
        if step.concept or len(sizes) != 1 or sizes not in (shape[-1:], shape[-3:-2]):
            continue
        weights = [weight.outputs[0] for weight in steps.constants.weights_behind([factor])]
        if len(weights) == 1 and long_axes(weights[0]) == sizes and "float" in weights[0].dtype:
            steps.name(step, Concept("scale", "Scale", "elementwise", f"{sizes[0]} factors"))


def name_channel_norms(steps: Steps) -> None:
    for step in steps.having(*_CHANNEL_NORMS):
        if step.concept is not None and step.word != "instancenorm":
            continue
        word = "groupnorm" if step.word == "instancenorm" and _is_regrouped(steps, step) else step.word
        _unite(
            steps,
            [step, *_affine_after(steps, step)],
            word,
            Concept(word, NAMES[word], "normalization"),
            step,
        )


def _is_regrouped(steps: Steps, norm: Step) -> bool:
    """Exporters spell a GroupNorm as an InstanceNorm of the channels reshaped into groups."""
    given = norm.values[0] if norm.values else None
    if not isinstance(given, Value) or len(shape_of(given)) != 3:
        return False
    groups, channels = shape_of(given)[1], shape_of(steps.view(given))[1:2]
    return isinstance(groups, int) and all(isinstance(it, int) and it > groups for it in channels or (None,))


def find_activated_norms(steps: Steps) -> None:
    """A norm that comes before its convolution shares a box with its activation."""
    for step in steps.having(*_CHANNEL_NORMS):
        after = steps.follower(step)
        if step.concept is not None and after is not None and after.word in _ENDINGS:
            alone = step.concept
            concept = Concept(step.word, NAMES[step.word], "normalization", added([after.word]))
            activation = after.word
            if merged := steps.merge([step, after], "activated_norm", concept, [step]):
                merged.activation = activation
                steps.withdrawn.add(alone)


def _add_norm_and_activation(steps: Steps, parts: list[Step], extras: list[str]) -> None:
    after = steps.follower(parts[-1])
    if after is not None and after.word in _CHANNEL_NORMS:
        parts.append(after)
        extras.append(after.word)
    elif affine := _affine_after(steps, parts[-1]):
        # A norm that was folded for inference, or a layer scale: the arithmetic does not tell which.
        parts += affine
        extras += ["Scale", _fused_activation(steps, affine[-1])]
    after = steps.follower(parts[-1])
    if after is not None and after.word in _ENDINGS and extras[-1] not in _ENDINGS:
        parts.append(after)
        extras.append(after.word)
        if len(affine := _affine_after(steps, after)) == 2 and "Scale" in extras:
            parts += affine


def _affine_after(steps: Steps, last: Step) -> list[Step]:
    """A multiplication by one number for each channel, and the addition that may follow it.

    One number for all channels counts only if both are there.
    """
    found: list[Step] = []
    for word in ("mul", "add"):
        after = steps.follower(last)
        if (
            after is None
            or after.word != word
            or (sizes := long_axes(after.fixed_operand())) is None
            or len(sizes) > 1
        ):
            break
        found.append(last := after)
    return found if len(found) != 1 or long_axes(found[0].fixed_operand()) else []


def _with_scale_and_bias(steps: Steps, layer: Step, width: int | None) -> list[Step]:
    parts = [layer]
    after = steps.follower(layer) or _transposed_bias(steps, layer, width)
    if after is not None and after.word == "mul" and len(after.args) == 2:
        scale = after.args[after.args[0] is layer]
        if scale is not None and scale.word == "scale" and scale.user is after:
            parts += [scale, after]
            after = steps.follower(after)
    if after is not None and after.word == "add" and not _fused_activation(steps, layer):
        sizes = long_axes(after.fixed_operand())
        if sizes is not None and (_count(sizes) == width if width and width > 1 else len(sizes) <= 1):
            parts.append(after)
    return parts


def _transposed_bias(steps: Steps, layer: Step, width: int | None) -> Step | None:
    """`W @ x` for a batch of vectors gives its outputs first, and is turned round before the bias."""
    after = layer.user
    if after is None or after.word != "add" or not steps.share_graph(after.node, layer.node):
        return None
    is_at_front = shape_of(layer.node.outputs[0])[:1] == (width,)
    return after if is_at_front and shape_of(after.node.outputs[0])[-1:] == (width,) else None


def _count(sizes: Shape) -> int:
    """A bias may have an axis for the heads and one for their size."""
    return math.prod(size if isinstance(size, int) else 0 for size in sizes)


def _fused_activation(steps: Steps, step: Step) -> str:
    try:
        return steps.vocabulary.activation(steps.reading(step))
    except UnknownError:
        return ""


def _unite(steps: Steps, parts: list[Step], word: str, concept: Concept, core: Step) -> Step | None:
    if len(parts) > 1:
        return steps.merge(parts, word, concept, [core])
    steps.name(core, concept, word)
    return core
