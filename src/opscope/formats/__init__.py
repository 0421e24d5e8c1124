"""The formats, one folder and one record each, and how a source picks its own."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from opscope.formats import (
    hub,
    jax,
    keras,
    networkx,
    onnx,
    pytorch,
    relax,
    relay,
    relayviz,
    stablehlo,
    tensors,
    tflite,
)
from opscope.formats.content import Content, is_binary, read_file, unpacked
from opscope.formats.foreign import refuse_archive, refuse_foreign
from opscope.formats.options import Options
from opscope.formats.record import Format, Match
from opscope.ir import Model, OpscopeError
from opscope.ir.errors import printable, quoted
from opscope.operators.tables import register_table

# Those that the first bytes tell come first, so that no pattern is run over a large binary file.
FORMATS = {
    format.name: format
    for format in (
        tflite.TFLITE,
        tflite.CIRCLE,
        tensors.SAFETENSORS,
        tensors.GGUF,
        tensors.STATE_DICT,
        keras.FORMAT,
        onnx.FORMAT,
        pytorch.FORMAT,
        stablehlo.FORMAT,
        jax.FORMAT,
        relayviz.FORMAT,
        relax.FORMAT,
        relay.FORMAT,
        networkx.FORMAT,
        hub.FORMAT,
    )
}
for _format in FORMATS.values():
    register_table(_format.name, _format.table)

# A line that starts from a root, or ends in a suffix.
_PATH_SIGNS = re.compile(r"\A(?:/(?![/*])|\.{1,2}[/\\]|~|[A-Za-z]+:[/\\])|\.[A-Za-z]\w{0,15}\Z")


def format_of(model: Model) -> Format:
    """A model that opscope made up, such as a call graph, is a drawn graph."""
    return FORMATS.get(model.format, networkx.FORMAT)


def read(source: Any, format: str | None, options: Options) -> Model:
    """The model as its reader gives it, with no spans or scopes filled in."""
    if format is not None and format not in FORMATS:
        raise OpscopeError(f"unknown format {quoted(str(format))}: choose from {', '.join(sorted(FORMATS))}")
    if isinstance(source, os.PathLike) or (isinstance(source, str) and not _is_model_text(source)):
        path = os.fsdecode(source)
        try:
            if path.startswith(("http://", "https://")):
                raise OpscopeError("opscope opens no URL: download the file, and give its path")
            return read(_content_at(os.path.expanduser(path)), format, options)
        except OpscopeError as error:
            error.args = (f"{printable(path, limit=1000)}: {error}",)
            raise
    if isinstance(source, str):
        source = Content(source.encode(errors="replace"))
    elif isinstance(source, bytes | bytearray | memoryview):
        source = Content(unpacked(bytes(source)))
    if format is not None:
        return FORMATS[format].read(source, options)
    found = _format_of_content(source) if isinstance(source, Content) else _format_of_object(source, options)
    return found.read(source, options)


def _content_at(place: str) -> Content:
    found = _best(lambda format: format.match_place(place))
    return found.locate(place) if found and found.locate else read_file(Path(place))


def is_model_object(source: object) -> bool:
    """Whether a format takes `source`, which tells a model that is a mapping from a dict of steps."""
    return format_taking(source) is not None


def format_taking(source: object, example_inputs: Any = None) -> Format | None:
    """That of a framework's object."""
    return _best(lambda format: format.match_object(source, Options(example_inputs)))


def _best(match: Callable[[Format], Match]) -> Format | None:
    best, best_match = None, Match.NONE
    for format in FORMATS.values():
        if (found := match(format)) > best_match:
            best, best_match = format, found
        if found is Match.CERTAIN:
            break
    return best


def _best_for(content: Content) -> Format | None:
    return _best(lambda format: format.match_content(content))


def _is_model_text(text: str) -> bool:
    """Whether a string is plainly a model and not a path."""
    if "\n" in text.strip():
        return True
    if _PATH_SIGNS.search(text.strip()) or os.path.exists(text):
        return False
    return bool(re.match(r'\ufeff?\s*\{\s*["}]', text) or _best_for(Content(text.encode(errors="replace"))))


def _format_of_content(content: Content) -> Format:
    refuse_foreign(content.data)
    if found := _best_for(content):
        return found
    refuse_archive(content.data)
    if not content.head and not content.data.removeprefix(b"\xef\xbb\xbf").strip():
        raise OpscopeError("it is empty")
    without_nul = content.head.replace(b"\0", b"")
    if b"\0" in content.head and not is_binary(without_nul) and _best_for(Content(without_nul)):
        raise OpscopeError("it is model text with NUL bytes in it, as UTF-16 has: save it as UTF-8")
    titles = sorted(format.title for format in FORMATS.values() if format.has_files)
    raise OpscopeError(f"it is in no format that opscope reads ({', '.join(titles)})")


def _format_of_object(source: object, options: Options) -> Format:
    if found := _best(lambda format: format.match_object(source, options)):
        return found
    titles = [format.title for format in FORMATS.values() if format.has_objects]
    raise OpscopeError(
        f"a {type(source).__name__} is not a model that opscope reads. Give a path, model text or bytes, "
        f"or an object of {', '.join(titles[:-1])} or {titles[-1]}"
    )
