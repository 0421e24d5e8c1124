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
_OBJECTS = ("Lowered", "Exported", "Module")


def _match_content(content: Content) -> Match:
    if content.data.startswith(BYTECODE):
        return Match.CERTAIN
    comments = _COMMENTS.match(content.data)
    return certain_if(content.is_text and comments and _OPENING.match(content.data, comments.end()))


FORMAT = Format(
    "stablehlo",
    "StableHLO",
    read=deferred(f"{__name__}.reader:read"),
    table="opscope.formats.xla.operators:TABLE",
    match_content=_match_content,
    match_object=lambda source, options: certain_if(
        type(source).__name__ in _OBJECTS and is_from(source, "jax", "jaxlib", "mlir")
    ),
    has_files=True,
    has_objects=True,
    infer_again=deferred(f"{__name__}.sizes:infer_again"),
    binding_advice="keep their names with as_text(debug_info=True), or show the lowered function itself",
)
