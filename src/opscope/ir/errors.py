"""The errors we raise, and how their messages quote text from a model."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

_LONGEST_QUOTE = 120
_IN_A_NUMBER = "0123456789.e+-"


class OpscopeError(Exception):
    """The base of every error that opscope raises on bad input."""


class UnknownNameError(OpscopeError, KeyError):
    """A node, function or group that the model does not have."""

    def __str__(self) -> str:
        # KeyError would print the message in quotes.
        return str(self.args[0])


class WrongTypeError(OpscopeError, TypeError):
    """An argument of a class that the operation does not take."""


class FailedRunError(OpscopeError):
    """A model raised an exception while it was traced. `model` is what ran, with the failing node."""

    def __init__(self, message: str, model: Any = None) -> None:
        super().__init__(message)
        self.model = model


def shortened(text: str, limit: int) -> str:
    """A number that does not fit is left out whole, since its first digits would read as another."""
    if len(text) <= limit:
        return text
    head = text[: limit - 1]
    whole = head.rstrip(_IN_A_NUMBER) if text[limit - 1] in _IN_A_NUMBER else head
    return (
        whole if whole.endswith((" ", "[", "(")) and any(map(str.isdigit, text[len(whole) : limit])) else head
    ) + "…"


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
