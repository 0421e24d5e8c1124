"""The parts of Relay text that hold no expression: types, attribute values, and the comments with data."""

import re
from typing import Any

from opscope.formats.relay import syntax, types
from opscope.formats.relay.metadata import Metadata
from opscope.formats.relay.scanner import Scanner, TextError
from opscope.formats.relay.types import UNKNOWN, Type
from opscope.ir import Dim, Span

IDENTIFIER = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*)*")
META = re.compile(r"meta\[([^\]\s]{1,200})\]\[([0-9]{1,18})\]")
NUMBER = re.compile(
    r"(?P<digits>-?(?:[0-9]{1,400}(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?|inf(?=f)|nan(?=f)))"
    r"(?:(?P<letter>[fi])(?P<bits>[0-9]{0,2}))?(?!\w)"
)
KEY = re.compile(r"([^\W\d][\w.\-]*)\s*=(?![=>])")
_STATIC_TENSOR = re.compile(r"Tensor\[\([\d, ?]*\), \w+\]")
_DTYPE = re.compile(r"(?:u?int|b?float|e\dm\d_float)\d+(?:_\w+)?(?:x\d+)?|bool|u?int|float|handle")
_ELEMENT_TYPE = re.compile(r"custom\[\w+\]\d+|\w+")
_SIZE = re.compile(r"(-?[0-9]{1,20})(?:i\d\d)?(?![\w.])")
_SYMBOL = re.compile(r"\{(\w+)\|[^{}]*\}|([^\W\d]\w*)(?:: int\d+)?")
# TVM escapes nothing in a string, so a quote ends one only where a value can end.
_STRING = re.compile(r"""(["'])(.*?)\1(?=\s*(?:[,)\]}=:]|/[*/]|\Z))""")
_STRING_IN_OBJECT = re.compile(r"""(["'])(.{0,1000}?)\1""")
_ADDRESS = re.compile(r"id=[0-9a-fx]+,\s*")
_WORDS = {"True": True, "False": False, "None": None, "nullptr": None}
_COMMENT = re.compile(r"(\s*)/\*")
_DATA_COMMENT = re.compile(r"/\*\s*(?:ty|span)=")
# Nor does it escape a span's name, which may hold `*/`: a comment that has a span ends in `:line:column`.
_REST_OF_SPAN = re.compile(r"(?:(?!/\* ).){0,1000}?:-?\d+:-?\d+ \*/")
_PLACE = re.compile(r":(-?[0-9]{1,18}):(-?[0-9]{1,18})\Z")
_SPAN_KEY = re.compile(r"(?:^|\s)span=")


def parse_type(text: str, metadata: Metadata | None = None) -> Type:
    """The type that `text` spells. One that is not Relay's, as a fork may print, is kept as text."""
    parser = ValueParser(text, metadata or Metadata())
    try:
        parsed = parser.type()
        if not parser.peek():
            return parsed
    except TextError:
        pass
    return Type("opaque", text) if text else UNKNOWN


def number_value(found: re.Match[str]) -> int | float:
    digits = found["digits"]
    return int(digits) if found["letter"] != "f" and digits.lstrip("-").isdigit() else float(digits)


class ValueParser(Scanner):
    def __init__(self, text: str, metadata: Metadata) -> None:
        super().__init__(text)
        self.metadata = metadata
        self._types: dict[str, Type] = {}
        self._comments: dict[str, tuple[Type, Span | None]] = {}
        self._in_object = False

    def comments(self, *, may_be_bare: bool) -> tuple[Type, Span | None]:
        """The type and span in the comments here. TVM 0.8 prints a span as a bare comment after a call."""
        type, span = UNKNOWN, None
        while opening := self.look(_COMMENT):
            start = opening.end() - 2
            if _DATA_COMMENT.match(self.text, start):
                found_type, found_span = self._data_comment(start)
                type, span = types.first_known(found_type, type), found_span or span
            elif "\n" in opening[1]:
                break
            else:
                self.position = self.comment_end(start)
                name = self.text[start + 2 : self.position - 2].strip()
                if may_be_bare and name and "\n" not in name and span is None:
                    span = _span(name)
        return type, span

    def _data_comment(self, start: int) -> tuple[Type, Span | None]:
        end = self.text.find("*/", start + 2)
        if end < 0:
            raise TextError(start, "expected '*/' to close this comment")
        body = self.text[start + 2 : end].strip()
        if body not in self._comments:
            if "span=" in body and not _PLACE.search(body) and (rest := _REST_OF_SPAN.match(self.text, end)):
                end = rest.end() - 2
                self.position = end + 2
                return self._read_comment(self.text[start + 2 : end].strip())
            self._comments[body] = self._read_comment(body)
        self.position = end + 2
        return self._comments[body]

    def _read_comment(self, body: str) -> tuple[Type, Span | None]:
        type_text, *span_text = _SPAN_KEY.split(body, maxsplit=1)
        type_text = type_text.removeprefix("ty=").strip()
        if type_text not in self._types:
            self._types[type_text] = parse_type(type_text, self.metadata)
        return self._types[type_text], _span(span_text[0]) if span_text else None

    def type(self) -> Type:
        self.peek()
        if static := self.look(_STATIC_TENSOR):
            if static[0] not in self._types or self._types[static[0]].kind != "tensor":
                self._types[static[0]] = self._any_type()
            self.position = static.end()
            return self._types[static[0]]
        self.enter("types")
        type = self._any_type()
        self.depth -= 1
        return type

    def _any_type(self) -> Type:
        if self.accept("("):
            return types.tuple_type(self.types(")"))
        if meta := self.take(META):
            return self.metadata.type(meta[1], int(meta[2]), meta.start())
        name = self.need(IDENTIFIER, "a type")[0]
        if name == "Tensor":
            self.expect("[")
            self.expect("(")
            shape = tuple(self._dimension() for _ in self.items(")"))
            self.expect(",")
            dtype = self.need(_ELEMENT_TYPE, "an element type such as float32")[0]
            self.expect("]")
            return types.tensor_type(shape, dtype)
        if name == "fn":
            type_params = self.type_params()
            self.expect("(")
            arguments = self.types(")")
            self.expect("->")
            return types.function_type(arguments, self.type(), type_params)
        if name == "ref":
            self.expect("(")
            held = self.type()
            self.expect(")")
            return types.ref_type(held)
        if name == "IncompleteTypeNode":
            self.skip_brackets()
        if name in ("_", "IncompleteTypeNode"):
            return UNKNOWN
        if _DTYPE.fullmatch(name):
            return types.tensor_type((), name)
        if self.text.startswith("[", self.position):
            self.position += 1
            return types.named_type(name, self.types("]"))
        return types.named_type(name)

    def types(self, close: str) -> list[Type]:
        return [self.type() for _ in self.items(close)]

    def type_params(self) -> list[str]:
        names = []
        for _ in self.items("]") if self.accept("[") else ():
            names.append(self.need(IDENTIFIER, "a type parameter")[0])
            if self.accept(":"):
                self.need(IDENTIFIER, "a kind")
        return names

    def _dimension(self) -> Dim:
        if size := self.take(_SIZE):
            return int(size[1]) if int(size[1]) >= 0 else None
        if self.accept("?"):
            return None
        if meta := self.take(META):
            return self.metadata.dimension(meta[1], int(meta[2]), meta.start())
        symbol = self.need(_SYMBOL, "a dimension")
        return symbol[1] or symbol[2]

    def value(self) -> Any:
        """An attribute's value."""
        if number := self.take(NUMBER):
            return number_value(number)
        if string := self.take(_STRING_IN_OBJECT if self._in_object else _STRING):
            return string[2]
        if meta := self.take(META):
            return self.metadata.value(meta[1], int(meta[2]), meta.start())
        if self.accept("?"):
            return None
        self.enter("attribute values")
        if self.accept("["):
            value: Any = [self.value() for _ in self.items("]")]
        elif self.accept("("):
            value = [self.value() for _ in self.items(")")]
        elif self.accept("{"):
            value = self._entries("}")
        else:
            value = self._word_or_object()
        self.depth -= 1
        return value

    def _entries(self, close: str) -> Any:
        """`a=1` or `"a"=1` or `'a': 1`, as a dict; with no keys, as a list."""
        entries, members = {}, []
        for _ in self.items(close):
            if key := self.take(KEY):
                entries[key[1]] = self.value()
                continue
            first = self.value()
            if self.accept("=") or self.accept(":"):
                entries[str(first)] = self.value()
            else:
                members.append(first)
        if entries and members:
            self.fail("a key for each value")
        return members or entries

    def _word_or_object(self) -> Any:
        word = self.take(IDENTIFIER)
        if word and word[0] in _WORDS:
            return _WORDS[word[0]]
        if not word or not self.text.startswith("(", self.position):
            self.position = word.start() if word else self.position
            self.fail("a value: a number, a string in quotes, a list, True, False or None")
        if self._in_object:
            return self._object_fields(word[0])
        # Objects print themselves in any form. One that cannot be taken apart is kept as text.
        start, depth, self._in_object = self.position, self.depth, True
        try:
            return self._object_fields(word[0])
        except TextError:
            self.position, self.depth = start, depth
            self.skip_brackets()
            return self.text[word.start() : self.position]
        finally:
            self._in_object = False

    def _object_fields(self, name: str) -> Any:
        self.expect("(")
        if name == "VirtualDevice" and self.accept("?)"):
            return {}
        if name not in ("VirtualDevice", "Target"):
            self.fail("a device")
        self.take(_ADDRESS)
        return self._entries(")")


def _span(text: str) -> Span:
    place = _PLACE.search(text)
    return syntax.span(text[: place.start()], int(place[1]), int(place[2])) if place else Span(text)
