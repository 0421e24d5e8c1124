"""TFLite and Circle files. Circle extends TFLite's schema, so one reader serves both, each with its bindings.

`decode` is the only step that follows the file's offsets, and gives plain records; `graphs` checks the
references between those and makes the nodes.
"""

from typing import Any

from opscope.formats.content import Content
from opscope.formats.options import Options
from opscope.formats.tflite import FORMAT_BY_IDENTIFIER
from opscope.formats.tflite.schema import load_schema
from opscope.ir import Model, OpscopeError


def read(source: Any, options: Options) -> Model:
    if not isinstance(source, Content):
        raise OpscopeError(f"a {type(source).__name__} is not a TFLite or Circle model: give a path or bytes")
    format = FORMAT_BY_IDENTIFIER.get(source.data[4:8])
    if format is None:
        raise OpscopeError("it is not a TFLite or Circle file: it has neither identifier, TFL3 or CIR0")
    schema = load_schema(format)
    # These need flatbuffers, which comes with the bindings.
    from opscope.formats.tflite.decode import decode
    from opscope.formats.tflite.graphs import build

    model = build(decode(source.data, schema, source.folder), source.name, format)
    # For LiteRT to run.
    model._source = source.data
    return model
