"""TVM's Relax."""

import re

from opscope.formats.content import Content
from opscope.formats.record import Format, Match, certain_if, deferred
from opscope.formats.tvm import BINDING_ADVICE, dialect_of

_SCRIPT = re.compile(rb"^[ \t]*@(I\.ir_module|R\.function|tvm\.script\.ir_module)", re.M)


def _match_content(content: Content) -> Match:
    """Its files are known only so as to say how to open them."""
    if content.is_json:
        return certain_if(b'"root_index"' in content.data)
    return certain_if(content.is_text and _SCRIPT.search(content.data))


FORMAT = Format(
    "relax",
    "Relax",
    read=deferred(f"{__name__}.reader:read"),
    table="opscope.formats.tvm.operators:RELAX_TABLE",
    match_content=_match_content,
    match_object=lambda source, options: certain_if(dialect_of(source) == "relax"),
    has_objects=True,
    binding_advice=BINDING_ADVICE,
)
