"""ONNX's three text forms: its own syntax, protobuf's text format and protobuf's JSON."""

import re
from itertools import accumulate

import onnx
from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError

from opscope.formats.onnx.messages import TOO_DEEP, as_text
from opscope.ir import OpscopeError
from opscope.ir.errors import printable
from opscope.ir.limits import check_nesting, check_node_signs

_STRING_OR_COMMENT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|#.*')
# In the text format, in JSON, and in ONNX's syntax.
_NODE_SIGN = re.compile(r'node ?[{<]|"op(?:_t|T)ype"|= ?[\w.]{1,100} ?[(<]')
_LONGEST_MESSAGE = 300
_LONGEST_CONTEXT = 200


def parse_text(text: str) -> onnx.ModelProto:
    check_node_signs(_NODE_SIGN, text)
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
    except (DecodeError, RecursionError):
        raise OpscopeError(TOO_DEEP) from None
    # The built-in errors are C++ exceptions, as for a number that is out of range.
    except (
        json_format.ParseError,
        text_format.ParseError,
        onnx.parser.ParseError,
        ValueError,
        IndexError,
        RuntimeError,
    ) as error:
        reason = as_text(error.args[0]) if error.args and isinstance(error.args[0], bytes) else str(error)
        reason = printable(_without_trail(" ".join(reason.split())), _LONGEST_MESSAGE)
        raise OpscopeError(f"the ONNX text cannot be parsed: {reason}") from None
    return model


def _without_trail(reason: str) -> str:
    """The parsers put the cause after a whole line of the text, or after every field on the way to it."""
    reason = re.sub(r"(?:Failed to parse \w+ field: )+", "", reason)
    place, _, rest = reason.partition(" Error context: ")
    return f"{place} {'…' * (len(rest) > _LONGEST_CONTEXT)}{rest[-_LONGEST_CONTEXT:]}".rstrip()
