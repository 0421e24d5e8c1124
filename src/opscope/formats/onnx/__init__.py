"""ONNX."""

import re

from opscope.formats.content import Content, is_binary
from opscope.formats.record import Format, Match, certain_if, deferred, is_from
from opscope.formats.runner import Runner

# The tags of a ModelProto's fields, which may come in any order.
_MODEL_PROTO_TAGS = (
    *(bytes([tag]) for tag in b"\x08\x12\x1a\x22\x28\x32\x3a\x42\x72"),
    b"\xa2\x01",
    b"\xca\x01",
)
_HEADER = re.compile(rb"(?:<\s*)?(?:ir_version|opset_import|producer_name)\s*[:{]")
_JSON_FIELD = re.compile(rb'"(?:ir_?[vV]ersion|opset_?[iI]mport|op_?[tT]ype)"\s*:')
_JSON_AMONG_OTHER_LINES = re.compile(rb'\{\s*"irVersion"')
_TEXT_SIGN = re.compile(rb"\bir_version\s*:|\bgraph\s*\{|\)\s*=>\s*\(")


def _match_content(content: Content) -> Match:
    data = content.data
    if data.startswith(_MODEL_PROTO_TAGS) and is_binary(data):
        return Match.CERTAIN
    if content.is_json:
        return Match.POSSIBLE if _JSON_FIELD.search(data) else Match.NONE
    if not content.is_text:
        return Match.NONE
    # Its strings may quote code in any language, so its header outweighs every other sign.
    if _HEADER.match(content.head):
        return Match.CERTAIN
    if _JSON_AMONG_OTHER_LINES.search(data):
        return Match.LIKELY
    return Match.POSSIBLE if _TEXT_SIGN.search(data) else Match.NONE


FORMAT = Format(
    "onnx",
    "ONNX",
    read=deferred(f"{__name__}.reader:read"),
    table=f"{__name__}.operators:TABLE",
    match_content=_match_content,
    match_object=lambda source, options: certain_if(is_from(source, "onnx", "onnx_ir")),
    preloads=("onnx", f"{__name__}.reader", f"{__name__}.operators"),
    has_files=True,
    has_objects=True,
    runner=Runner(
        run=deferred(f"{__name__}.runner.values:run"),
        time=deferred(f"{__name__}.runner.times:time"),
        read_trace=deferred(f"{__name__}.runner.times:read_trace"),
    ),
    infer_again=deferred(f"{__name__}.inference:infer_again"),
    replaced_symbols=lambda model: model._source.replaced_symbols if model._source else (),
    write_stage=deferred(f"{__name__}.stages:write_stage"),
    stage_bytes=deferred(f"{__name__}.stage_files:stage_bytes"),
)
