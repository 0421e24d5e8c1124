"""Any file gives a model or an OpscopeError."""

import random
import struct

import pytest

import opscope
from opscope import OpscopeError
from tests.formats.fuzzing import read_mutant, seeds
from tests.formats.tflite_files import File, control_flow_file, flatbuffers, table, while_options


def loads(data, seed):
    return read_mutant(data, seed) is not None


def mutants(data, seed, count):
    generator = random.Random(seed)
    for number in seeds(count):
        mutant = bytearray(data)
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(len(data) - 4)
            if generator.random() < 0.5:
                mutant[at] = generator.randrange(256)
            else:
                struct.pack_into(
                    "<i", mutant, at - at % 4, generator.choice((0, 1, 2, -1, -2, 2**31 - 1, 2**24))
                )
        mutant[4:8] = data[4:8]
        yield bytes(mutant), number


@pytest.mark.parametrize("format", ["tflite", "circle"])
def test_mutations(format):
    data = control_flow_file().bytes(format)
    assert {loads(*mutant) for mutant in mutants(data, format, 400)} == {True, False}


@pytest.mark.parametrize("name", ["while_000.circle", "audio_preprocessor_int8.tflite"])
def test_mutations_of_real_files(shared, name):
    data = (shared / "tflite" / name).read_bytes()
    assert {loads(*mutant) for mutant in mutants(data, name, 80)} == {True, False}


def test_a_file_that_is_cut_off_is_refused():
    data = control_flow_file().bytes()
    # The last bytes are padding.
    assert not any(loads(data[:length], length) for length in range(8, len(data) - 8, 7))


def test_a_name_that_runs_past_the_end_is_not_shortened_in_silence():
    data = control_flow_file().bytes().replace(b"\5\0\0\0limit", b"\0\0\1\0limit")
    with pytest.raises(OpscopeError, match="cut off or damaged"):
        opscope.load(data)


@pytest.mark.parametrize(
    ("part", "field", "value", "message"),
    [
        ("operator", "inputs", [0, 57], r"operator 0 \(ADD\) of subgraph 0 uses tensor 57, but there are 2"),
        ("operator", "inputs", [-2], r"\(ADD\).* tensor -2"),
        ("operator", "outputs", [9], r"\(ADD\).* tensor 9"),
        ("operator", "inputs", [1], "cycle"),
        ("operator", "opcodeIndex", 4, "operator code 4"),
        ("tensor", "buffer", 8, "'x' uses buffer 8"),
        ("graph", "outputs", [3], "an output of subgraph 0 uses tensor 3"),
        ("model", "subgraphs", [], "no subgraph"),
        ("model", "signatureDefs", [table("SignatureDef", subgraphIndex=2)], "uses subgraph 2"),
    ],
)
def test_bad_references_are_named(part, field, value, message):
    file = File()
    file.operator("ADD", [file.input(), 0])
    parts = {"operator": file.graph.operators[0], "tensor": file.graph.tensors[0], **vars(file)}
    setattr(parts[part], field, value)
    with pytest.raises(OpscopeError, match=message):
        opscope.load(file.bytes())


def nested_loops(depth, last):
    file = File()
    for level in range(1, depth):
        file.operator("WHILE", [file.input()], options=while_options(level, level))
        file.subgraph("")
    file.operator("ABS" if last is None else "WHILE", [file.input()], options=last)
    return file.bytes()


@pytest.mark.parametrize(
    ("depth", "last", "message"),
    [
        (1, while_options(0, 0), "subgraph 0 contains itself"),
        (3, while_options(1, 1), "subgraph 1 contains itself"),
        (1, while_options(5, 5), r"\(WHILE\).* uses subgraph 5"),
        (60, None, "same subgraphs so often"),
        (300, None, "nested more than"),
    ],
)
def test_subgraphs_that_would_never_end(depth, last, message):
    with pytest.raises(OpscopeError, match=message):
        opscope.load(nested_loops(depth, last))


def test_one_large_table_listed_many_times():
    file = File()
    tensor = table("Tensor", shape=[1] * 20_000)
    offsets = []
    pack = tensor.Pack

    def pack_once(builder: flatbuffers.Builder):
        offsets.append(offsets[0] if offsets else pack(builder))
        return offsets[0]

    tensor.Pack = pack_once
    file.graph.tensors = [tensor] * 20_000
    with pytest.raises(OpscopeError, match="far more than it holds"):
        opscope.load(file.bytes())


def test_a_flexbuffer_that_doubles_at_every_level_stays_bytes():
    vector = 10 << 2
    # A key, an empty vector, 41 vectors that each hold the one before twice, and a map of the last.
    stored = b"k\0" + bytes([0]) + bytes([2, 1, 2, vector, vector]) + bytes([2, 5, 6, vector, vector]) * 40
    stored += bytes([1, len(stored) + 1, 1, 1, 1, 9, vector, 2, 9 << 2, 1])
    file = File()
    file.operator("CUSTOM", [], custom="Bomb", customOptions=list(stored))
    assert opscope.load(file.bytes()).main.nodes[0].attrs == {"custom_options": stored}
