"""Sensible sizes for what a user leaves open, from an axis's name, its place and what reads it."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import chain

from opscope.analysis.dims.given import CheckedDims, Dims, checked_dims, input_shapes, symbols_of
from opscope.analysis.dims.sizing import sized
from opscope.ir import Dim, Model, Value
from opscope.ir.expressions import names_in
from opscope.operators import family
from opscope.operators.sizes import UNNAMED


class _Role(Enum):
    BATCH = auto()
    PAST = auto()
    CHANNELS = auto()
    LENGTH = auto()
    SIDE = auto()
    VOLUME_SIDE = auto()


# The first of each is the usual one. The others are tried where the model cannot take it.
_SIZES = {
    _Role.BATCH: (1,),
    # An empty cache, with which a sequence and a mask of one length agree.
    _Role.PAST: (0,),
    _Role.CHANNELS: (3, 1, 4),
    _Role.LENGTH: (128, 512, 16000, 64, 16, 1),
    _Role.SIDE: (224, 256, 512, 384, 64, 32, 28),
    _Role.VOLUME_SIDE: (64, 128, 32),
}
_ROLE_BY_NAME = {
    _Role.BATCH: re.compile(r"batch|^(b|bs|bsz)$"),
    _Role.PAST: re.compile(r"^past"),
    _Role.CHANNELS: re.compile(r"channel"),
    _Role.LENGTH: re.compile(r"seq|len|time|token|frame|sample|step"),
    _Role.SIDE: re.compile(r"height|width"),
}
_MOST_CHANNELS = 4


def assumed_dims(model: Model, dims: Dims | None = None) -> CheckedDims:
    """`dims`, with a size for each other symbol of the inputs, and a shape for each with unnamed axes.

    A batch is 1, a sequence 128 and an image 224 × 224, unless the model cannot take those and can take
    other common ones. Empty for a model whose inputs are fixed.
    """
    first, *others = _candidates(model, checked_dims(model, dims))
    return at_assumed_sizes(model, dims)[0] if others else first


def at_assumed_sizes(model: Model, dims: Dims | None) -> tuple[CheckedDims, Model]:
    """`assumed_dims`, and the model at those sizes."""
    trials = ((it, sized(model, it)) for it in _candidates(model, checked_dims(model, dims)))
    first = next(trials)
    chosen, result = next((it for it in chain([first], trials) if not it[1].misfits), first)
    return chosen, result.model


def usual_dims(model: Model) -> CheckedDims:
    """What `assumed_dims` tries first. It takes no inference, and does not ask whether the model fits it."""
    return next(_candidates(model, {}))


def _candidates(model: Model, given: CheckedDims) -> Iterator[CheckedDims]:
    """The usual sizes, and then others for one role at a time."""
    usual = {role: sizes[0] for role, sizes in _SIZES.items()}
    first = _completed(model, given, usual)
    yield first
    for role, sizes in _SIZES.items():
        for size in sizes[1:]:
            if (other := _completed(model, given, usual | {role: size})) != first:
                yield other


def _completed(model: Model, given: CheckedDims, sizes: dict[_Role, int]) -> CheckedDims:
    inputs, dims = model.main.inputs, dict(given)
    # An input of higher rank tells more about a symbol that several share.
    shapes = sorted(zip(inputs, input_shapes(model, given), strict=True), key=lambda it: -len(it[1] or ()))
    for value, shape in shapes:
        for axis, dim in enumerate(shape or ()):
            for name in names_in(dim) if isinstance(dim, str) else ():
                dims.setdefault(name, _width(model, value, axis) or sizes[_role(value, axis, name)])
    for value, shape in zip(inputs, input_shapes(model, dims), strict=True):
        if shape is not None and None in shape:
            dims[value.producer.id] = tuple(
                dim if isinstance(dim, int) else _width(model, value, axis) or sizes[_role(value, axis, dim)]
                for axis, dim in enumerate(shape)
            )
    # The members of a tuple have no axes of their own to go by.
    for name in symbols_of([value.producer for value in inputs if value._fields]):
        dims.setdefault(name, sizes[_Role.BATCH if name == UNNAMED else _named_role(name) or _Role.LENGTH])
    return dims


def _named_role(name: str) -> _Role | None:
    return next((role for role, sign in _ROLE_BY_NAME.items() if sign.search(name.lower())), None)


def _role(value: Value, axis: int, name: Dim) -> _Role:
    if isinstance(name, str) and (role := _named_role(name)):
        return role
    shape = value.shape or ()
    if axis == 0:
        return _Role.BATCH if len(shape) > 1 or str(name).lower() == "n" else _Role.LENGTH
    if len(shape) < 4 or ("float" not in value.dtype and value.dtype not in ("uint8", "int8")):
        return _Role.LENGTH
    last = shape[-1]
    if axis == 1 and not (isinstance(last, int) and last <= _MOST_CHANNELS):
        return _Role.CHANNELS
    return _Role.SIDE if len(shape) == 4 else _Role.VOLUME_SIDE


def _width(model: Model, value: Value, axis: int) -> int | None:
    """The size that the weights of a dense layer ask of an input's last axis."""
    if axis != len(value.shape or ()) - 1:
        return None
    for user in value.consumers:
        if family(model, user) == "linear" and user.inputs[0] is value and user.outputs:
            weight = next((it.shape for it in user.inputs[1:2] if it is not None), None) or ()
            result = user.outputs[0].shape or ()
            if len(weight) == 2 and result and result[-1] in weight:
                width = weight[1 - weight.index(result[-1])]
                return width if isinstance(width, int) else None
    return None
