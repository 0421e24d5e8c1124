"""Keras 3 models on any backend, and the files of Keras 2 and 3."""

import re

from opscope.formats.content import Content
from opscope.formats.foreign import HDF5_SIGN, TAIL_BYTES
from opscope.formats.options import Options
from opscope.formats.record import Format, Match, certain_if, deferred, is_from
from opscope.formats.runner import Runner

_MEMBER = re.compile(rb"\0(metadata\.json|model\.weights\.h5)")
_CONFIG = re.compile(rb'\{\s*("module"\s*:\s*"[^"]*",\s*)?"class_name"\s*:')


def _match_content(content: Content) -> Match:
    if content.data.startswith(b"PK\x03\x04"):
        ends = content.head[:64] + content.data[-TAIL_BYTES:]
        return certain_if(_MEMBER.search(ends) or content.name.endswith(".keras"))
    return certain_if(HDF5_SIGN.match(content.data) or _CONFIG.match(content.head))


def _match_object(source: object, options: Options) -> Match:
    # On the torch backend it is a PyTorch module too, and is read as one if it is given inputs.
    is_torch_call = is_from(source, "torch") and options.example_inputs is not None
    return certain_if(is_from(source, "keras", "tf_keras") and not is_torch_call)


FORMAT = Format(
    "keras",
    "Keras",
    read=deferred(f"{__name__}.reader:read"),
    table=f"{__name__}.operators:TABLE",
    match_content=_match_content,
    match_object=_match_object,
    has_files=True,
    has_objects=True,
    infer_again=deferred(f"{__name__}.shapes:infer_again"),
    infers_from_nodes=True,
    runner=Runner(run=deferred(f"{__name__}.runner:run"), loads_with_inputs=True, channels_last=True),
)
