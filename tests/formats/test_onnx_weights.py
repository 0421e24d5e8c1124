import subprocess
import sys

import numpy as np
import onnx
import onnx_ir
import pytest
from onnx import helper, numpy_helper

import opscope
from opscope import OpscopeError, examples
from tests.formats.onnx_models import values

WEIGHT = np.float32([1, 2, 3])


def save_external(path, location, **entries):
    tensor = onnx.TensorProto(name="w", data_type=1, dims=[3], data_location=onnx.TensorProto.EXTERNAL)
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(helper.make_model(helper.make_graph([], "g", [], [], [tensor])).SerializeToString())
    return path


def weight(source):
    return values(opscope.load(source))["w"]


def test_external_data_is_read_only_when_asked_for(tmp_path):
    value = weight(save_external(tmp_path / "m.onnx", "data", offset=2, length=12))
    assert value.type == "float32[3]"
    with pytest.raises(OpscopeError, match="no such file"):
        value.data()
    (tmp_path / "data").write_bytes(b"--" + WEIGHT.tobytes() + b"--")
    assert (value.data() == WEIGHT).all()
    assert (weight(onnx_ir.load(tmp_path / "m.onnx")).data() == WEIGHT).all()
    with pytest.raises(OpscopeError, match="load the model from its path"):
        weight((tmp_path / "m.onnx").read_bytes()).data()


def test_loading_opens_no_weights_even_for_shapes(tmp_path, monkeypatch):
    path = tmp_path / "m.onnx"
    onnx.save(
        examples.transformer(1), path, save_as_external_data=True, size_threshold=0, convert_attribute=True
    )
    opened, original = [], type(path).open
    monkeypatch.setattr(type(path), "open", lambda it, *a, **k: opened.append(it) or original(it, *a, **k))
    opscope.load(path)
    assert opened == [path]


@pytest.mark.parametrize(
    "location", ["../outside", "a/../../outside", "..\\outside", "ABSOLUTE", "link", "up/outside"]
)
def test_nothing_outside_the_folder_is_read(tmp_path, location):
    (tmp_path / "outside").write_bytes(WEIGHT.tobytes())
    path = save_external(
        tmp_path / "model" / "m.onnx", location.replace("ABSOLUTE", str(tmp_path / "outside"))
    )
    (path.parent / "link").symlink_to(tmp_path / "outside")
    (path.parent / "up").symlink_to(tmp_path)
    with pytest.raises(OpscopeError, match="outside the model's folder"):
        weight(path).data()


def test_a_hugging_face_snapshot(tmp_path):
    blobs, folder = (
        tmp_path / "models--a--b" / "blobs",
        tmp_path / "models--a--b" / "snapshots" / "1f" / "onnx",
    )
    folder.mkdir(parents=True)
    (folder / "m.onnx").symlink_to(save_external(blobs / "aa", "m.onnx_data"))
    (blobs / "bb").write_bytes(WEIGHT.tobytes())
    (folder / "m.onnx_data").symlink_to("../../../blobs/bb")
    assert (weight(folder / "m.onnx").data() == WEIGHT).all()


@pytest.mark.parametrize(
    ("target", "is_followed"),
    [
        (f"blobs/ab/{'ab' * 32}", True),
        (f"blobs/ab/{'ab' * 32}.refs", False),
        (f"blobs/cd/{'ab' * 32}", False),
        (f"models--c--d/blobs/{'ab' * 32}", False),
        ("notes", False),
    ],
)
def test_the_blobs_that_hugging_face_repositories_share(tmp_path, target, is_followed):
    repository = tmp_path / "models--a--b"
    path = save_external(repository / "snapshots" / "1f" / "m.onnx", "m.onnx_data")
    for folder in (repository / "blobs", (tmp_path / target).parent):
        folder.mkdir(parents=True, exist_ok=True)
    (tmp_path / target).write_bytes(WEIGHT.tobytes())
    (repository / "blobs" / "etag").symlink_to(f"../../{target}")
    (path.parent / "m.onnx_data").symlink_to("../../blobs/etag")
    if is_followed:
        assert (weight(path).data() == WEIGHT).all()
    else:
        with pytest.raises(OpscopeError, match="outside the model's folder"):
            weight(path).data()


@pytest.mark.parametrize("offset", [4, -1, 10**30, "x"])
def test_a_bad_offset(tmp_path, offset):
    (tmp_path / "data").write_bytes(WEIGHT.tobytes())
    with pytest.raises(OpscopeError, match="'w' is in 'data'"):
        weight(save_external(tmp_path / "m.onnx", "data", offset=offset)).data()


@pytest.mark.parametrize(
    "data_type", [onnx.TensorProto.FLOAT, onnx.TensorProto.INT4, onnx.TensorProto.STRING, 999]
)
def test_a_shape_far_larger_than_its_data(data_type):
    tensor = onnx.TensorProto(name="w", data_type=data_type, dims=[10**6, 10**6], raw_data=b"1234")
    with pytest.raises(OpscopeError, match="does not fit"):
        weight(helper.make_graph([], "g", [], [], [tensor])).data()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_inline_weights_are_in_memory_once(tmp_path):
    big = numpy_helper.from_array(np.ones(6_000_000, np.float32), "w")
    branch = helper.make_graph([], "branch", [], [onnx.ValueInfoProto(name="w")], [big])
    nodes = [
        helper.make_node("Constant", [], ["c"], value=big),
        helper.make_node("If", ["c"], ["y"], then_branch=branch),
    ]
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [], [], [big])), tmp_path / "m.onnx")
    code = """if True:
        import re, sys, opscope, opscope.formats.onnx.reader
        peak = lambda: 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        before = peak()
        opscope.load(sys.argv[1])
        print(peak() - before)"""
    growth = int(subprocess.check_output([sys.executable, "-c", code, tmp_path / "m.onnx"]))
    assert growth < 1.25 * (tmp_path / "m.onnx").stat().st_size
