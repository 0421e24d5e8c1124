"""ONNX's three text forms: its own syntax, protobuf's text format and protobuf's JSON."""

import re
from itertools import accumulate

import onnx
from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError

from opscope.ir import OpscopeError
from opscope.ir.errors import printable
from opscope.ir.limits import check_nesting
from opscope.readers.onnx.messages import as_text

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"?|#.*')
_FENCED = re.compile(r"\s*```.*\n((?s:.*?))^```", re.M)
_LONGEST_MESSAGE = 300


def parse_text(text: str) -> onnx.ModelProto:
    if fenced := _FENCED.match(text):
        text = fenced[1]
    code = _STRING_OR_COMMENT.sub("", text).lstrip()
    # ONNX's parser recurses in C++, where running out of stack ends the process.
    steps = (1 if bracket in "({" else -1 for bracket in re.findall(r"[(){}]", code))
    check_nesting(max(accumulate(steps), default=0), "brackets")
    model = onnx.ModelProto()
    try:
        if code.startswith("{"):
            json_format.Parse(text, model)
        elif "=>" not in code and not code.startswith("<"):
            text_format.Parse(text, model)
        elif code.startswith("<"):
            model = onnx.parser.parse_model(text)
        else:
            model = onnx.helper.make_model(onnx.parser.parse_graph(text))
    # The built-in errors are C++ exceptions, as for a number that is out of range.
    except (
        json_format.ParseError,
        text_format.ParseError,
        onnx.parser.ParseError,
        DecodeError,
        ValueError,
        IndexError,
        RuntimeError,
    ) as error:
        reason = as_text(error.args[0]) if error.args and isinstance(error.args[0], bytes) else str(error)
        reason = printable(" ".join(reason.split()), _LONGEST_MESSAGE)
        raise OpscopeError(f"the ONNX text cannot be parsed: {reason}") from None
    return model
