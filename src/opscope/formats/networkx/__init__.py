"""networkx: graphs drawn by hand."""

from opscope.formats.record import Format, certain_if, deferred, is_from

FORMAT = Format(
    "networkx",
    "networkx",
    read=deferred(f"{__name__}.reader:read"),
    table=f"{__name__}.operators:TABLE",
    match_object=lambda source, options: certain_if(is_from(source, "networkx")),
    has_objects=True,
)
