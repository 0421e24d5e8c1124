"""The errors we raise, and how their messages quote text from a model."""

from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST_QUOTE = 120


class OpscopeError(Exception):
    """The base of every error that opscope raises on bad input."""


class UnknownNameError(OpscopeError, KeyError):
    """A node, function or group that the model does not have."""

    def __str__(self) -> str:
        # KeyError would print the message in quotes.
        return str(self.args[0])


class WrongTypeError(OpscopeError, TypeError):
    """An argument of a class that the operation does not take."""


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def printable(text: str, limit: int = _LONGEST_QUOTE) -> str:
    """`text` on one short line, with control characters spelled out so that no terminal acts on them."""
    text = shortened(text, limit)
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def quoted(text: str) -> str:
    return f"'{printable(text)}'"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known names, with a leading space; empty if none is near."""
    near = get_close_matches(name[:_LONGEST_QUOTE], list(known), n=3)
    return f" Did you mean {' or '.join(map(quoted, near))}?" if near else ""
