"""TVM's Relay."""

import re

from opscope.formats.content import Content
from opscope.formats.record import Format, Match, certain_if, deferred
from opscope.formats.tvm import BINDING_ADVICE, dialect_of

_MODULE_SIGN = re.compile(
    rb'#\[version|\bdef\s+@|\bfree_var\s+%|"b64ndarrays":|meta\[relay\.|/\* (?:ty|span)='
)
_EXPRESSION_SIGN = re.compile(
    rb"\bfn\s*[(\[]|\blet\s+%|%\w+\s*=|\w\(%"
    # Bare expressions, down to `zeros(shape=[2], dtype="int8")`, `add(1f, 2f)` and `%x + %y`.
    rb"|[(,]\s{0,80}%[A-Za-z]\w{0,99}\s{0,80}[,)]|\(shape=\["
    rb"|\A\s*type [A-Z]\w*(?:\[| \{)|\A\s*%[A-Za-z]\w*\s[-+*/<>=!]"
    rb"|\A\s*(?:[a-z][\w.]*\()+-?\d[\d.e+-]*(?:[fi]\d*)?(?:, .*)?\)\s*\Z"
)
# MLIR, LLVM, HLO and PyTorch's IRs write `%0 = ` too. Relay has none of their types, quoted operators,
# or operands with no parentheses.
_OTHER_IR_SIGN = re.compile(
    rb"\b(?:tensor|memref|vector|vtensor)<|\b(?:func|llvm|tt)\.func\b|\bmodule (?:@\S+ |attributes )?\{"
    rb'|= "\w+\.[\w.]+"\(|= [a-z][\w.]* (?:\w+ ){0,4}[%@]\w|^\s*(?:define|declare) [^\n(]*@|\bHloModule\b'
    rb"|\b(?:aten|prim)::|\bcall_function\[",
    re.M,
)


def _match_content(content: Content) -> Match:
    data = content.data
    if content.is_json:
        return Match.LIKELY if b'"type_key"' in data else Match.NONE
    is_relay = content.is_text and (
        _MODULE_SIGN.search(data) or (_EXPRESSION_SIGN.search(data) and not _OTHER_IR_SIGN.search(data))
    )
    return Match.LIKELY if is_relay else Match.NONE


FORMAT = Format(
    "relay",
    "Relay",
    read=deferred(f"{__name__}.reader:read"),
    table="opscope.formats.tvm.operators:RELAY_TABLE",
    match_content=_match_content,
    match_object=lambda source, options: certain_if(dialect_of(source) == "relay"),
    has_files=True,
    has_objects=True,
    write_stage=deferred(f"{__name__}.stages:write_stage"),
    binding_advice=BINDING_ADVICE,
)
