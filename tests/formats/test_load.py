import bz2
import gzip
import os
import random
import re
import tracemalloc

import onnx
import pytest

import opscope
from opscope import OpscopeError, examples
from opscope.formats import gzipped
from tests.formats.onnx_models import outline, parse
from tests.relayviz_support import SAMPLE, contents
from tests.support import RELAY_PROGRAMS

MODEL = examples.mlp().SerializeToString()
BAD_FILES = {
    "empty": (b"", "it is empty"),
    "blank": (b"\xef\xbb\xbf \r\n", "it is empty"),
    "cut": (MODEL[:9000], "cut off"),
    "header": (MODEL[:2], "cut off"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:1f\nsize 9\n", "Git LFS pointer"),
    "html": (b"\n\n<!DOCTYPE html>\n<html><script>let %x = fn(1)</script>", "HTML page"),
    "commented": (b"<!-- saved -->\n<HTML lang=en>", "HTML page"),
    "prose": (b"Entry not found", "no format that opscope reads"),
    "config": (b'{"hidden_size": 384}', "no format that opscope reads"),
    "noise": (b"\x07\x00 fn( \xfe" * 50, "no format that opscope reads"),
    "utf16": ("g () => () {}".encode("utf-16")[:-1], "UTF-16 text is damaged or cut off"),
    "nul": ("def @main(%x) { %x }".encode("utf-16-le"), "NUL bytes"),
    "safetensors": (b'\x08\x01\0\0\0\0\0\0{"w":{}}', "safetensors"),
    "gguf": (b"GGUF\x03\0\0\0", "GGUF"),
    "hdf5": (b"\x89HDF\r\n\x1a\n", "HDF5"),
    "ort": (b"\x14\0\0\0ORTM", "ORT format"),
    "bzip2": (bz2.compress(b"model"), "unpack it"),
    "cut_gzip": (gzip.compress(MODEL, 1)[:5000], "gzip data is cut off"),
    "bad_gzip": (b"\x1f\x8b\x08\0\0\0\0\0\0\0\xff\xff\xff", "gzip data is damaged"),
    "gzipped_html": (gzip.compress(b"<html>"), "HTML page"),
    "dangling": (
        parse("g () => (float y) { y = Relu (x) }").SerializeToString(),
        "'x', which nothing defines",
    ),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name):
    data, cause = BAD_FILES[name]
    path = tmp_path / "model.onnx"
    path.write_bytes(data)
    with pytest.raises(OpscopeError, match=f"^{re.escape(str(path))}: .*{cause}"):
        opscope.load(path)


@pytest.mark.parametrize(
    "path",
    [
        "model.onnx",
        "",
        "{name}.onnx",
        "{run}/model",
        "out(%d).onnx",
        "fn (2).onnx",
        "./graph{1}",
        "a\0b",
        "x" * 5000,
    ],
    ids=lambda path: repr(path[:20]),
)
def test_a_mistyped_path(path):
    with pytest.raises(OpscopeError, match="there is no such file" if path else "folder"):
        opscope.load(path)


def test_a_url():
    with pytest.raises(OpscopeError, match="opens no URL"):
        opscope.load("https://example.invalid/model.onnx")


def test_a_folder_and_a_pipe(tmp_path):
    with pytest.raises(OpscopeError, match="this is a folder"):
        opscope.load(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OpscopeError, match="pipe"):
        opscope.load(tmp_path / "pipe")


@pytest.mark.parametrize("source", [None, 3, [1], {"a": 1}, onnx.NodeProto()])
def test_an_unknown_object(source):
    with pytest.raises(OpscopeError, match=f"a {type(source).__name__} is not"):
        opscope.load(source)


def test_an_unknown_format_name():
    with pytest.raises(OpscopeError, match=r"choose from circle, .*onnx"):
        opscope.load(MODEL, format="caffe")


@pytest.mark.parametrize("cleared", [["ir_version"], ["ir_version", "producer_name"]])
def test_onnx_that_does_not_start_with_its_version(cleared):
    proto = examples.mlp()
    for field in cleared:
        proto.ClearField(field)
    assert outline(opscope.load(proto.SerializeToString())) == outline(opscope.load(MODEL))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("path", [RELAY_PROGRAMS / "names.print.txt", RELAY_PROGRAMS / "refs.json", SAMPLE])
def test_text_that_powershell_redirected(path, encoding):
    data = f"\ufeff{path.read_text('utf-8')}".replace("\n", "\r\n").encode(encoding)
    assert contents(opscope.load(data)) == contents(opscope.load(path.read_bytes()))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            f"g () => () {{\n y = Relu <{'a = 1, ' * 200}> (x) }}",
            "line: 2.*Identifier expected",
        ),
        (
            '{"graph": {"node": [{"attribute": [{"f": "x"}]}]}, "irVersion": 9}',
            "parsed: Couldn't parse float",
        ),
    ],
    ids=["syntax", "json"],
)
def test_the_cause_of_an_error_in_onnx_text_is_not_crowded_out(text, cause):
    with pytest.raises(OpscopeError, match=cause):
        opscope.load(text)


def test_onnx_text_that_quotes_relay():
    proto = examples.control_flow()
    proto.doc_string = "def @main(%x) { add(%x, %x) }"
    assert opscope.load(str(proto)).format == "onnx"


@pytest.mark.parametrize("unchecked_bytes", [1, 2**26])
def test_gzip_in_several_members(monkeypatch, unchecked_bytes):
    monkeypatch.setattr(gzipped, "_UNCHECKED_BYTES", unchecked_bytes)
    assert gzipped.decompressed(gzip.compress(MODEL, 1) * 5) == MODEL * 5


def test_gzip_that_starts_like_a_bomb_and_is_none(monkeypatch):
    monkeypatch.setattr(gzipped, "MAX_DECOMPRESSED_BYTES", 2**25)
    monkeypatch.setattr(gzipped, "_UNCHECKED_BYTES", 2**20)
    parts = bytes(2**24), random.Random(0).randbytes(2**23)
    assert gzipped.decompressed(b"".join(gzip.compress(part, 1) for part in parts)) == b"".join(parts)


@pytest.mark.parametrize("members", [1, 32])
def test_a_gzip_bomb_is_refused_in_little_memory(monkeypatch, members):
    monkeypatch.setattr(gzipped, "MAX_DECOMPRESSED_BYTES", 2**25)
    monkeypatch.setattr(gzipped, "_UNCHECKED_BYTES", 2**20)
    bomb = gzip.compress(bytes(2**26 // members), 1) * members
    tracemalloc.start()
    try:
        with pytest.raises(OpscopeError, match="opscope's limit"):
            opscope.load(bomb)
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "text",
    [
        "define i32 @f(i32 %a) {\n  %0 = add i32 %a, 1\n  ret i32 %0\n}",
        "graph(%x : Tensor):\n  %1 : Tensor = aten::relu(%x)\n  return (%1)",
        "graph():\n  %x = placeholder[target=x]\n  %a = call_function[target=relu](args = (%x,))",
        "HloModule f\nENTRY main {\n  %p = f32[2] parameter(0)\n  ROOT %e = f32[2] exponential(%p)\n}",
    ],
    ids=["llvm", "torchscript", "fx", "hlo"],
)
def test_another_compiler_s_text_is_not_taken_for_relay(text):
    with pytest.raises(OpscopeError, match=r"in no format that opscope reads|XLA's HLO, not StableHLO"):
        opscope.load(text)
