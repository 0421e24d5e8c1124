"""Weights with no graph: safetensors, GGUF and state dicts."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from opscope.formats.content import Content
from opscope.formats.foreign import GGUF_SIGN, SAFETENSORS_SIGN
from opscope.formats.options import Options
from opscope.formats.record import Format, Match, certain_if, deferred
from opscope.ir.limits import MAX_NESTING, MAX_NODES

_TABLE = f"{__name__}.tree:TABLE"
_KEYS_OF_CHECKPOINTS = ("state_dict", "model_state_dict", "model_state", "model", "net", "params")
_INDEX = re.compile(rb'"weight_map"\s*:\s*\{\s*"[^"]*"\s*:\s*"[^"]*\.safetensors"')


def is_tensor(item: object) -> bool:
    # The class is asked first, as a lazy parameter raises when it is asked for its shape.
    has_shape = hasattr(type(item), "shape") or hasattr(item, "shape")
    return has_shape and hasattr(item, "dtype") and not isinstance(item, type)


def _match_safetensors(content: Content) -> Match:
    start = content.data if content.name.endswith(".index.json") else content.head
    return certain_if(SAFETENSORS_SIGN.match(content.data) or (content.is_json and _INDEX.search(start)))


def _match_state_dict(source: object, options: Options) -> Match:
    """A dict of dicts may be one of steps, so only a checkpoint may hold what could be a model."""
    if not isinstance(source, Mapping):
        return Match.NONE
    level = list(source.values())
    if any(map(is_tensor, level)):
        return Match.CERTAIN
    if not all(isinstance(item, Mapping | list | tuple | int | float | None) for item in level):
        level = [source[key] for key in _KEYS_OF_CHECKPOINTS if key in source]
    for _ in range(MAX_NESTING):
        holders = {id(each): each for each in level if isinstance(each, Mapping | list | tuple)}
        level = list(islice((item for each in holders.values() for item in _members(each)), MAX_NODES))
        if any(map(is_tensor, level)):
            return Match.CERTAIN
    return Match.NONE


def _members(holder: Any) -> Iterable[object]:
    members: Iterable[object] = holder.values() if isinstance(holder, Mapping) else holder
    return members


SAFETENSORS = Format(
    "safetensors",
    "safetensors",
    read=deferred(f"{__name__}.safetensors_file:read"),
    table=_TABLE,
    match_content=_match_safetensors,
    has_files=True,
)
GGUF = Format(
    "gguf",
    "GGUF",
    read=deferred(f"{__name__}.gguf_file:read"),
    table=_TABLE,
    match_content=lambda content: certain_if(GGUF_SIGN.match(content.data)),
    has_files=True,
)
STATE_DICT = Format(
    "state_dict",
    "state dict",
    read=deferred(f"{__name__}.state_dict:read"),
    table=_TABLE,
    match_object=_match_state_dict,
)
