"""The user's names for positions and classes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from opscope.ir.errors import WrongTypeError, printable, shortened

_LONGEST_LABEL = 60


@dataclass(frozen=True)
class Labels:
    # Of the first item of the batch.
    tokens: tuple[str, ...]
    classes: dict[int, str]


def checked_labels(tokens: Any, classes: Any) -> Labels:
    for name, given in (("tokens", tokens), ("classes", classes)):
        if given is not None and (isinstance(given, str | bytes) or not isinstance(given, Iterable)):
            raise WrongTypeError(f"{name} is a list of strings, not {printable(repr(given))}")
    pairs = classes.items() if hasattr(classes, "items") else enumerate(() if classes is None else classes)
    try:
        # A config's JSON has its numbers as strings.
        named = {int(number): _text(name) for number, name in pairs}
    except (TypeError, ValueError):
        raise WrongTypeError(
            "classes is a list of names, or a dict from each class's number to its name"
        ) from None
    return Labels(tuple(map(_text, () if tokens is None else tokens)), named)


def _text(label: object) -> str:
    return shortened(str(label), _LONGEST_LABEL)
