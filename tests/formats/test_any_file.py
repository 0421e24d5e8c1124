"""A file of any format, with bytes changed or its end cut off, gives a model or an OpscopeError.

The format is not named here, so detection is tried too. Each format's own tests mutate its structure.
"""

import gzip
import random

import pytest

from opscope import examples
from tests.formats.fuzzing import read_mutant, seeds
from tests.formats.onnx_models import FORMS
from tests.relayviz_support import SAMPLE
from tests.support import RELAY_PROGRAMS


def small_transformer():
    proto = examples.transformer(1)
    for tensor in proto.graph.initializer:
        tensor.raw_data = tensor.raw_data[: 2100 if "head" in tensor.name else 4]
    return proto.SerializeToString()


def flatbuffer(format):
    from tests.formats.tflite_files import control_flow_file

    return control_flow_file().bytes(format)


FILES = {
    "onnx transformer": small_transformer,
    **{f"onnx {form}": lambda save=save: save(examples.control_flow()) for form, save in FORMS.items()},
    "relay print": (RELAY_PROGRAMS / "control_flow.print.txt").read_bytes,
    "relay astext": (RELAY_PROGRAMS / "pipeline.relay").read_bytes,
    "relay json": (RELAY_PROGRAMS / "refs.json").read_bytes,
    "relay gzip": lambda: gzip.compress((RELAY_PROGRAMS / "adt.relay").read_bytes(), mtime=0),
    "relayviz": SAMPLE.read_bytes,
    "tflite": lambda: flatbuffer("tflite"),
    "circle": lambda: flatbuffer("circle"),
}


def mutated(data, generator):
    # A checksum catches nearly every change to the packed bytes.
    if data.startswith(b"\x1f\x8b") and generator.random() < 0.5:
        return gzip.compress(mutated(gzip.decompress(data), generator))
    data = bytearray(data)
    for _ in range(generator.randint(1, 3)):
        choices = [0, 1, 0x7F, 0xFF, generator.randrange(256), generator.choice(data)]
        data[generator.randrange(len(data))] = generator.choice(choices)
    return bytes(data[: generator.randrange(len(data))] if generator.random() < 0.1 else data)


@pytest.mark.parametrize("name", FILES)
def test_changed_bytes(name):
    data = FILES[name]()
    refused = {read_mutant(mutated(data, random.Random(seed)), seed) is None for seed in seeds(200)}
    assert refused == {True, False}


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_cut_off(name):
    """Some cuts leave a whole file, such as a module less its last function."""
    data = FILES[name]()
    assert read_mutant(data, 0)
    ends = [random.Random(seed).randrange(len(data)) for seed in seeds(60)]
    assert sum(read_mutant(data[:end], end) is None for end in ends) > len(ends) / 2
