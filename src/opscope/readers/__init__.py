"""`load`: any source to a Model."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from opscope.ir import Model, OpscopeError
from opscope.ir.copying import copy_model
from opscope.ir.errors import printable, quoted
from opscope.ir.inherit import inherit_spans_and_scopes
from opscope.readers.content import Content, read_file, unpacked
from opscope.readers.formats import READERS, format_of_content, format_of_object, is_model_text
from opscope.readers.options import Options


def load(
    source: Any,
    example_inputs: Any = None,
    *,
    format: str | None = None,
    dynamic_shapes: Any = None,
    fill_spans: bool | None = None,
) -> Model:
    """Read a model from a path, bytes, model text or a framework's object, which is left unchanged.

    `example_inputs` and `dynamic_shapes` are for exporting a PyTorch module; for TVM the second argument
    is the params. The format comes from the content unless `format` names it. Nodes with no span or
    scope take their consumers', unless `fill_spans` is False, or is None with OPSCOPE_SPANFILLING=0.
    A Model is returned as it is, or as a filled copy with `fill_spans=True`.
    """
    if isinstance(source, Model):
        if not fill_spans:
            return source
        model = copy_model(source)
    else:
        if format is not None and format not in READERS:
            raise OpscopeError(f"unknown format {quoted(str(format))}: choose from {', '.join(READERS)}")
        with collector_paused():
            model = _read(source, format, Options(example_inputs, dynamic_shapes))
    if fill_spans or (fill_spans is None and os.environ.get("OPSCOPE_SPANFILLING") != "0"):
        inherit_spans_and_scopes(model)
    return model


def _read(source: Any, format: str | None, options: Options) -> Model:
    if isinstance(source, os.PathLike) or (isinstance(source, str) and not is_model_text(source)):
        path = os.fsdecode(source)
        try:
            if path.startswith(("http://", "https://")):
                raise OpscopeError("opscope opens no URL: download the file, and give its path")
            return _read(read_file(Path(os.path.expanduser(path))), format, options)
        except OpscopeError as error:
            error.args = (f"{printable(path, limit=1000)}: {error}",)
            raise
    if isinstance(source, str):
        source = Content(source.encode(errors="replace"))
    elif isinstance(source, bytes | bytearray | memoryview):
        source = Content(unpacked(bytes(source)))
    if format is None:
        format = format_of_content(source) if isinstance(source, Content) else format_of_object(source)
    model: Model = import_module(READERS[format]).read(source, options)
    return model


@contextmanager
def collector_paused() -> Iterator[None]:
    """Building a large model frees nothing, and the cycle collector would scan it again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
