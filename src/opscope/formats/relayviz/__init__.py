"""RelayViz. A document keeps the format of the model that it was written from."""

import re
from collections.abc import Mapping

from opscope.formats.record import Format, certain_if, deferred

_SIGN = re.compile(rb'"format"\s*:\s*"relayviz"')


def is_document(source: object) -> bool:
    return (
        isinstance(source, Mapping)
        and isinstance(source.get("format"), str)
        and source["format"] == "relayviz"
    )


FORMAT = Format(
    "relayviz",
    "RelayViz",
    read=deferred(f"{__name__}.reader:read"),
    table="opscope.formats.tvm.operators:RELAY_TABLE",
    match_content=lambda content: certain_if(content.is_text and _SIGN.search(content.data)),
    match_object=lambda source, options: certain_if(is_document(source)),
    has_files=True,
)
