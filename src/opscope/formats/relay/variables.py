"""The variables in scope at a point in Relay text, whose names the printer does not escape."""

import re

from opscope.formats.relay.syntax import Expr

_LONGEST_ODD_NAME = 2000
_TYPE_START = r"(?:Tensor\[|\(|fn\b|ref\(|u?int\d|b?float\d|bool\b|[A-Z]\w*\[)"
# A name with a type after it may hold nearly anything. One without ends at the first space or bracket.
DECLARATION = re.compile(
    rf"%(\w+)(?=: |,\s|\) )"
    rf"|%((?:(?!/\*)[^\n%={{]){{1,{_LONGEST_ODD_NAME}}}?)(?<! )(?=: {_TYPE_START})"
    rf"|%((?:(?!/\*|:\s|:{_TYPE_START})[^\s,;=(){{}}%])+)"
)
_WORD = re.compile(r"\w*")
_WORD_CHARACTER = re.compile(r"\w")
# What the printer adds when one variable is bound twice, as when two functions share a parameter.
_REBOUND = "-malformed-ir"


class Variables:
    def __init__(self) -> None:
        self._in_scope: dict[str, Expr] = {}
        self._shadowed: list[tuple[str, Expr | None]] = []
        self._declared: dict[str, Expr] = {}
        # For a first word such as `input`, the lengths of names such as `input.1`, longest first.
        self._odd_lengths: dict[str, list[int]] = {}

    def new(self, name: str) -> Expr:
        """A variable that is not yet in scope."""
        if name.endswith(_REBOUND) and (earlier := self._declared.get(name.removesuffix(_REBOUND))):
            return earlier
        self._declared[name] = variable = Expr("var", name, printed_name=name)
        return variable

    def bind(self, name: str, expr: Expr, *, for_good: bool = False) -> None:
        if not for_good:
            self._shadowed.append((name, self._in_scope.get(name)))
        self._in_scope[name] = expr
        word = _word_at(name, 0)
        if word != name and len(name) not in (lengths := self._odd_lengths.setdefault(word, [])):
            lengths.append(len(name))
            lengths.sort(reverse=True)

    def mark(self) -> int:
        return len(self._shadowed)

    def leave(self, mark: int) -> None:
        """End the scope of all that was bound since `mark`."""
        while len(self._shadowed) > mark:
            name, outer = self._shadowed.pop()
            if outer is None:
                self._in_scope.pop(name, None)
            else:
                self._in_scope[name] = outer

    def find(self, text: str, start: int) -> tuple[str, Expr | None]:
        """The longest name in scope at `start`, so that `%x.1` is a projection only if it is no name."""
        word = _word_at(text, start)
        for length in self._odd_lengths.get(word, ()):
            end = start + length
            if not _WORD_CHARACTER.match(text, end) and (name := text[start:end]) in self._in_scope:
                return name, self._in_scope[name]
        return word, self._in_scope.get(word)


def _word_at(text: str, start: int) -> str:
    word = _WORD.match(text, start)
    return word[0] if word else ""
