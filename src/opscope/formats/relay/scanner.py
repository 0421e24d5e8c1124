"""A position in Relay text. There is no token list, since what a name may contain depends on where it is."""

import re
from collections.abc import Iterator
from typing import NoReturn

from opscope.ir.errors import quoted
from opscope.ir.limits import MAX_NESTING

_SPACE = re.compile(r"\s*")
_COMMENT_MARK = re.compile(r"/\*|\*/")
_BRACKET_OR_STRING = re.compile(r"""[(\[{]|[)\]}]|"[^"\n]*"|'[^'\n]*'""")
_TOKEN = re.compile(r"[%@]?[\w.]{1,30}|.")


class TextError(Exception):
    """A fault at an offset in the text. Only one that reaches the user is worth a line and a column."""

    def __init__(self, position: int, problem: str) -> None:
        self.position = position
        self.problem = problem

    def describe(self, text: str) -> str:
        line = text.count("\n", 0, self.position) + 1
        column = self.position - text.rfind("\n", 0, self.position)
        return f"line {line}, column {column}: {self.problem}"


class Scanner:
    """Every method that looks for something first skips white space and comments."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0
        self.depth = 0

    def peek(self) -> str:
        """The next character, or "" at the end."""
        text = self.text
        while True:
            character = text[self.position : self.position + 1]
            if character.isspace():
                self.look(_SPACE, advance=True)
            elif character != "/":
                return character
            elif text.startswith("/*", self.position):
                self.position = self.comment_end(self.position)
            elif text.startswith("//", self.position):
                self.position = self.line_end()
            else:
                return character

    def line_end(self) -> int:
        end = self.text.find("\n", self.position)
        return len(self.text) if end < 0 else end

    def comment_end(self, start: int) -> int:
        """Comments nest."""
        open_comments = 0
        for mark in _COMMENT_MARK.finditer(self.text, start):
            open_comments += 1 if mark[0] == "/*" else -1
            if not open_comments:
                return mark.end()
        raise TextError(start, "expected '*/' to close this comment")

    def look(self, pattern: re.Pattern[str], *, advance: bool = False) -> re.Match[str] | None:
        """Match right here, skipping nothing."""
        found = pattern.match(self.text, self.position)
        if found and advance:
            self.position = found.end()
        return found

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self.peek()
        return self.look(pattern, advance=True)

    def need(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        return self.take(pattern) or self.fail(what)

    def accept(self, symbol: str) -> bool:
        if self.peek() == symbol[0] and self.text.startswith(symbol, self.position):
            self.position += len(symbol)
            return True
        return False

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            self.fail(f"'{symbol}'")

    def fail(self, expected: str) -> NoReturn:
        token = self.peek() and self.look(_TOKEN)
        found = quoted(token[0]) if token else "the end of the text"
        raise TextError(self.position, f"expected {expected}, found {found}")

    def items(self, close: str) -> Iterator[None]:
        """Yield at each item of a list with commas, whose opening bracket has been read."""
        while not self.accept(close):
            yield
            if not self.accept(","):
                if not self.accept(close):
                    self.fail(f"',' or '{close}'")
                return

    def enter(self, what: str) -> None:
        """Go one level down. The caller comes back up by lowering `depth`."""
        if self.depth > MAX_NESTING:
            problem = f"{what} are nested more than {MAX_NESTING} deep, which is opscope's limit"
            raise TextError(self.position, problem)
        self.depth += 1

    def skip_brackets(self) -> None:
        """Move past the next bracket and all that it holds."""
        start = self.position
        open_brackets = 0
        for mark in _BRACKET_OR_STRING.finditer(self.text, start):
            if len(mark[0]) == 1:
                open_brackets += 1 if mark[0] in "([{" else -1
                if open_brackets <= 0:
                    self.position = mark.end()
                    return
        raise TextError(start, "expected a closing bracket for what begins here, found the end of the text")
