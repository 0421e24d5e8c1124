"""PyTorch."""

import re
import sys
from collections.abc import Mapping

from opscope.formats.content import Content
from opscope.formats.foreign import PICKLE_OR_ZIP, TAIL_BYTES
from opscope.formats.options import Options
from opscope.formats.record import Format, Match, certain_if, deferred, is_from
from opscope.formats.runner import Runner

_ARCHIVE_MEMBER = re.compile(rb"archive_format|serialized_exported_program|/constants\.pkl|/data\.pkl")


def _match_content(content: Content) -> Match:
    """Its files are known only so as to say how to open them."""
    if content.data.startswith(b"PK\x03\x04"):
        # The list of members may be longer than the tail, but `torch.save` writes its pickle first.
        ends = content.head + content.data[-TAIL_BYTES:]
        return certain_if(_ARCHIVE_MEMBER.search(ends) or content.name.endswith(".pt2"))
    return certain_if(PICKLE_OR_ZIP.match(content.data))


def _match_object(source: object, options: Options) -> Match:
    is_state_dict = isinstance(source, Mapping) and any(
        is_from(item, "torch") and hasattr(item, "dtype") and hasattr(item, "shape")
        for item in source.values()
    )
    if is_from(source, "torch") or is_state_dict:
        return Match.CERTAIN
    if not callable(source) or "torch" not in sys.modules:
        return Match.NONE
    # A function says nothing of its framework, but its inputs may.
    owner = source if isinstance(source, type) else type(getattr(source, "__self__", None))
    if any(str(cls.__module__).startswith("torch.") for cls in owner.__mro__) or _has_tensor(
        options.example_inputs
    ):
        return Match.CERTAIN
    return Match.NONE if options.example_inputs is None else Match.POSSIBLE


def _has_tensor(inputs: object) -> bool:
    members = (
        inputs.values()
        if isinstance(inputs, Mapping)
        else inputs
        if isinstance(inputs, list | tuple)
        else [inputs]
    )
    return any(is_from(member, "torch") for member in members)


FORMAT = Format(
    "pytorch",
    "PyTorch",
    read=deferred(f"{__name__}.reader:read"),
    table=f"{__name__}.operators:TABLE",
    match_content=_match_content,
    match_object=_match_object,
    has_objects=True,
    runner=Runner(
        run=deferred(f"{__name__}.runner.values:run"),
        time=deferred(f"{__name__}.runner.times:time"),
        read_trace=deferred(f"{__name__}.runner.traces:read_trace"),
        is_live=True,
        has_gradients=True,
    ),
    write_stage=deferred(f"{__name__}.stages:write_stage"),
)
