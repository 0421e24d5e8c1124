"""All that the command prints. No text acts on the terminal, and every encoding can take it."""

import codecs
import io
import logging
import sys
import warnings
from contextlib import suppress

from opscope.ir.errors import printable

_LONGEST_LINE = 2000
_ERROR_HANDLER = "opscope.plain"
_PLAIN = {"×": "x", "→": "->", "…": "...", "–": "-", "−": "-", "›": ">", "·": "|"}


def prepare() -> None:
    codecs.register_error(_ERROR_HANDLER, _spell_plainly)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_ERROR_HANDLER)
    warnings.showwarning = lambda message, *_, **__: remark(f"warning: {message}")
    # The libraries that read a model quote its names in their logs.
    logging.lastResort = _LogRemarks(logging.WARNING)


def say(text: str) -> None:
    print("\n".join(printable(line, _LONGEST_LINE) for line in text.split("\n")), flush=True)


def remark(message: str) -> None:
    """One line on standard error, if there is one to write to."""
    line = " ".join(part.strip() for part in message.split("\n") if part.strip())
    if sys.stderr:
        with suppress(OSError):
            print(f"opscope: {printable(line, _LONGEST_LINE)}", file=sys.stderr, flush=True)


class _LogRemarks(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        remark(f"warning: {record.getMessage()}")


def _spell_plainly(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    characters = error.object[error.start : error.end]
    return "".join(_PLAIN.get(character) or ascii(character)[1:-1] for character in characters), error.end
