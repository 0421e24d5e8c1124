"""StableHLO, and whatever else MLIR parses: text, bytecode, and JAX's lowered and exported functions."""

import re

from opscope.formats.content import Content
from opscope.formats.record import Format, Match, certain_if, deferred, is_from

BYTECODE = b"ML\xefR"
# How a file of MLIR starts, in any dialect, once its comments are passed over.
_COMMENTS = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s+|//[^\n]*|```[^\n]*)*")
_OPENING = re.compile(
    rb"(?:builtin\.)?module\s*(?:[{@]|attributes\b)|[#!][A-Za-z_][\w$.]*\s*=|\{-#"
    rb"|\w+\.[\w.]+\s+(?:\w+\s+){0,3}@"
    rb'|(?:%[\w$.:, %-]{1,200}=\s*)?"\w+\.[\w.]+"\s*\('
    rb"|%[\w$.:, %-]{1,200}=\s*\w+\.[\w.]+(?: [^\n(]|[^\n]*\s:\s[^\n]*\b(?:tensor|memref|vector)<)"
)
_EMBEDDED = re.compile(re.escape(BYTECODE) + rb".StableHLO_v", re.S)
_LATEST_ROOT = 256
_OBJECTS = ("Lowered", "Exported", "Module")


def module_in_export(data: bytes) -> bytes:
    """That in what `Exported.serialize` gives: a FlatBuffer with no mark. Empty if there is none."""
    is_flatbuffer = 0 < int.from_bytes(data[:4], "little") < _LATEST_ROOT
    found = _EMBEDDED.search(data) if is_flatbuffer else None
    if found is None:
        return b""
    size = int.from_bytes(data[found.start() - 4 : found.start()], "little")
    return data[found.start() : found.start() + size]


def _match_content(content: Content) -> Match:
    if content.data.startswith(BYTECODE):
        return Match.CERTAIN
    if not content.is_text:
        return Match.POSSIBLE if module_in_export(content.data) else Match.NONE
    comments = _COMMENTS.match(content.data)
    return certain_if(comments and _OPENING.match(content.data, comments.end()))


FORMAT = Format(
    "stablehlo",
    "StableHLO",
    read=deferred(f"{__name__}.reader:read"),
    table="opscope.formats.xla.operators:TABLE",
    match_content=_match_content,
    match_object=lambda source, options: certain_if(
        (type(source).__name__ in _OBJECTS and is_from(source, "jax", "jaxlib", "mlir"))
        or (type(source).__name__ == "Lowered" and is_from(source, "equinox"))
    ),
    has_files=True,
    has_objects=True,
    infer_again=deferred(f"{__name__}.sizes:infer_again"),
    binding_advice="keep their names with as_text(debug_info=True), or show the lowered function itself",
)
