"""Keras models and files.

A live model (`live`) and a stored config (`wiring`, with the weights from `files`) both become the records of
`network`, from which `graphs` makes the nodes. Only `live`, `tracing` and `runner` import Keras.
"""

from typing import Any

from opscope.formats.content import Content
from opscope.formats.options import Options, import_framework
from opscope.ir import Model


def read(source: Any, options: Options) -> Model:
    if isinstance(source, Content):
        from opscope.formats.keras.files import read_file

        return read_file(source)
    import_framework("keras", "keras")
    from opscope.formats.keras.live import read_model

    return read_model(source, options.example_inputs)
