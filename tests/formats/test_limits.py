"""A file past a limit is refused by name, in a process whose memory and processor time are capped."""

import gzip
import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

import opscope
from opscope.ir import limits
from opscope.ir.limits import MAX_DECOMPRESSED_BYTES, MAX_NESTING, MAX_NODES
from tests.formats.onnx_models import FORMS, HEADER
from tests.relayviz_support import SAMPLE
from tests.support import RELAY_PROGRAMS

TOO_MANY = MAX_NODES + 1
OPERATORS_SLOT = 10
# Processor time, which other work on the machine does not add to. It stops a hang, and measures no speed.
LOAD_UNDER_CAPS = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
import opscope
for path in sys.argv[1:]:
    try:
        print(opscope.load(path))
    except opscope.OpscopeError as error:
        print(repr(str(error)))
"""


def messages(tmp_path, files, size=None):
    """What loading each of `files` says, by its name. Each is padded to `size` with a hole."""
    for name, make in files.items():
        data = make()
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        if size is not None:
            os.truncate(tmp_path / name, size)
    # Each thread of the BLAS reserves address space.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-u", "-c", LOAD_UNDER_CAPS, *(tmp_path / name for name in files)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    for name in files:
        (tmp_path / name).unlink()
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]
    return dict(zip(files, done.stdout.splitlines(), strict=True))


def lacking(cause, said):
    return {name: message for name, message in said.items() if cause not in message}


def field(number, body):
    """A protobuf field that holds a message. The library would refuse to nest these so deep."""
    size, length = len(body), bytearray()
    while size >= 0x80:
        length.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + body


def onnx_binary(graph):
    return b"\x08\x0a" + field(7, graph)


def relayviz(entries):
    return f'{{"format": "relayviz", "version": [1, 0], "nodes": [{entries}]}}'


def relay_json(objects):
    return f'{{"root": 1, "nodes": [{{"type_key": ""}}{objects}]}}'


def flatbuffer_of_operators(format):
    """The subgraph is given a list that long, whose entries lead nowhere: building them takes a minute."""
    from tests.formats.tflite_files import File, circle

    file = File()
    file.operator("ABS", [file.input()])
    data = bytearray(file.bytes(format))
    subgraph = circle.Model.Model.GetRootAs(data).Subgraphs(0)._tab
    slot = subgraph.Pos + subgraph.Offset(OPERATORS_SLOT)
    data[slot : slot + 4] = (len(data) - slot).to_bytes(4, "little")
    return bytes(data) + np.array([TOO_MANY, *[0] * TOO_MANY], "<u4").tobytes()


X = '{"node_kind": "Var", "name": "x"}'
MANY_NODES = {
    "onnx": lambda: onnx_binary(field(1, onnx.NodeProto(op_type="Relu").SerializeToString()) * TOO_MANY),
    "onnx.gz": lambda: gzip.compress(onnx_binary(field(1, b"") * 20 * MAX_NODES), 1),
    "onnx syntax": lambda: f"{HEADER}g (float x) => (float y) {{\n{'y = Relu (x) ' * TOO_MANY}}}",
    "onnx textproto": lambda: "ir_version: 10 graph {" + 'node { op_type: "Relu" }\n' * TOO_MANY + "}",
    "onnx json": lambda: json.dumps({"irVersion": 10, "graph": {"node": [{"opType": "Relu"}] * TOO_MANY}}),
    "relay": lambda: "def @main(%x) {\n%0 = %x;\n" + "%0 = exp(%0);\n" * TOO_MANY + "%0\n}",
    "relay json": lambda: relay_json(', {"type_key": "relay.Call", "attrs": {"op": "0"}}' * TOO_MANY),
    "relayviz": lambda: relayviz(X + ', {"node_kind": "Call", "op": "exp", "args": [0]}' * TOO_MANY),
    "tflite": lambda: flatbuffer_of_operators("tflite"),
    "circle": lambda: flatbuffer_of_operators("circle"),
}


def test_too_many_nodes(tmp_path):
    assert not lacking(f"more than {MAX_NODES:,} nodes", messages(tmp_path, MANY_NODES))


def test_a_model_of_just_the_limit_is_not_refused_by_an_early_count(monkeypatch):
    sources = [path.read_bytes() for path in RELAY_PROGRAMS.iterdir() if ".answers" not in path.name]
    sources += [SAMPLE.read_bytes(), *(save(opscope.examples.control_flow()) for save in FORMS.values())]
    for source in sources:
        count = len(opscope.load(source).nodes())
        with monkeypatch.context() as patched:
            patched.setattr(limits, "MAX_NODES", count)
            assert len(opscope.load(source).nodes()) == count


def test_nodes_that_no_sign_foretells_stop_the_relay_parser(monkeypatch):
    monkeypatch.setattr(limits, "MAX_NODES", 100)
    with pytest.raises(opscope.OpscopeError, match="more than 100 nodes"):
        opscope.load(f"def @main() {{ ({'1, ' * 200} never read")


def onnx_regions(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    return onnx_binary(graph)


def onnx_sequences(depth):
    type = b""
    for _ in range(depth):
        type = field(4, field(1, type))
    return onnx_binary(field(11, field(1, b"x") + field(2, type)))


def nested(opening, core, closing, depth):
    return opening * depth + core + closing * depth


def relay_json_functions(depth):
    function = ', {{"type_key": "relay.Function", "attrs": {{"params": "0", "body": "{}"}}}}'
    tuple = ', {"type_key": "relay.Tuple", "attrs": {"fields": "0"}}'
    return relay_json("".join(function.format(level + 2) for level in range(depth)) + tuple)


def flatbuffer_loops(depth, format):
    from tests.formats.tflite_files import File, while_options

    file = File()
    for level in range(1, min(depth, 3 * MAX_NESTING)):
        file.operator("WHILE", [file.input()], options=while_options(level, level))
        file.subgraph("")
    return file.bytes(format)


def deep_files(depth):
    in_json = nested('"node": [{"attribute": [{"g": {', "", "}}]}]", depth)
    return {
        "onnx regions": lambda: onnx_regions(depth),
        "onnx types": lambda: onnx_sequences(depth),
        "onnx syntax": lambda: f"{HEADER}g ({nested('seq(', 'float', ')', depth)} x) => () {{}}",
        "onnx textproto": lambda: "graph {" + nested("node { attribute { g {", "", "}}}", depth) + "}",
        "onnx textproto <>": lambda: "graph {" + nested("node < attribute < g <", "", ">>>", depth) + "}",
        "onnx json": lambda: '{"irVersion": 10, "graph": {' + in_json + "}}",
        "relay": lambda: f"def @main(%x) {{ {nested('if (%x) {', '%x', '} else { %x }', depth)} }}",
        "relay json": lambda: relay_json_functions(depth),
        "relayviz": lambda: relayviz(
            X + "".join(f', {{"node_kind": "Function", "body": {level}}}' for level in range(depth))
        ),
        "relayviz attrs": lambda: relayviz(f'{X[:-1]}, "attrs": {{"a": {nested("[", "", "]", depth)}}}}}'),
        "tflite": lambda: flatbuffer_loops(depth, "tflite"),
        "circle": lambda: flatbuffer_loops(depth, "circle"),
    }


@pytest.mark.parametrize("depth", [MAX_NESTING + 5, 5000])
def test_too_deep(tmp_path, depth):
    assert not lacking("nested", messages(tmp_path, deep_files(depth)))


def test_an_onnx_object_that_protobuf_cannot_copy():
    proto = onnx.ModelProto()
    graph = proto.graph
    for _ in range(MAX_NESTING + 5):
        graph = graph.node.add(op_type="If").attribute.add(name="then_branch").g
    with pytest.raises(opscope.OpscopeError, match="nested"):
        opscope.load(proto)


def test_gzip_bombs(tmp_path):
    member = gzip.compress(bytes(2**24))
    count = MAX_DECOMPRESSED_BYTES // 2**24 + 1
    # An empty last member hides the size from whoever reads only the trailer.
    files = {"members": lambda: member * count, "empty last": lambda: member * count + gzip.compress(b"")}
    assert not lacking(f"more than {MAX_DECOMPRESSED_BYTES:,} bytes", messages(tmp_path, files))


def test_a_checkpoint_larger_than_the_memory_is_not_read(tmp_path):
    files = {"pickle": lambda: b"\x80\x02}q", "zip": lambda: b"PK\x03\x04", "gguf": lambda: b"GGUF"}
    said = messages(tmp_path, files, size=2**32)
    assert all(f"it is a {name}" in message.lower() for name, message in said.items()), said


def test_long_runs_of_one_sign_take_no_longer_than_other_text(tmp_path):
    signs = ["\n", " ", "%", "a", "a(", "(", "/*", '"', "\\", "@", "`", "def ", "#", "1"]
    starts = ["x", "def @main(%x) { f(%x, a=", "ir_version: 10 doc_string: "]
    files = {
        f"{start}.{at}": lambda text=text, sign=sign: f"{text}{sign * 200_000}?"
        for start, text in enumerate(starts)
        for at, sign in enumerate(signs)
    }
    assert not lacking(str(tmp_path), messages(tmp_path, files))
