"""The folders import in one direction, and only `formats` knows a framework."""

import ast
import re

import pytest

from tests.support import ROOT

PACKAGE = ROOT / "src" / "opscope"
# Each may import those before it.
LAYERS = [
    *("ir", "operators", "formats", "structure", "loading", "analysis", "running"),
    *("pages", "export", "widget", "cli"),
]
FRAMEWORKS = {
    *("onnx", "onnx_ir", "onnxruntime", "torch", "transformers", "tvm", "tflite", "circle_schema"),
    *("ai_edge_litert", "jax", "jaxlib", "flax", "equinox", "keras", "h5py", "huggingface_hub"),
    *("safetensors", "gguf"),
}
# RelayViz and networkx are written as well as read, so `export` shares their vocabulary.
WRITTEN = ("relayviz", "networkx")
FILES = {
    layer: sorted((PACKAGE / layer).rglob("*.py")) + sorted(PACKAGE.glob(f"{layer}.py")) for layer in LAYERS
}
FORMAT_FOLDERS = {path.name for path in (PACKAGE / "formats").iterdir() if (path / "__init__.py").exists()}


def imported_by(path):
    for statement in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(statement, ast.Import):
            yield from (alias.name.split(".") for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            yield from ([*statement.module.split("."), alias.name] for alias in statement.names)


def test_every_folder_is_a_layer():
    found = {path.stem for path in PACKAGE.iterdir() if path.suffix in ("", ".py") and path.name[0] != "_"}
    assert found <= {*LAYERS, "examples"}


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_a_layer_imports_only_those_before_it(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    wrong = [
        (path.name, ".".join(name))
        for path in FILES[layer]
        for name in imported_by(path)
        if name[0] == "opscope" and name[1] not in allowed
    ]
    assert wrong == []


@pytest.mark.parametrize("layer", [layer for layer in LAYERS if layer != "formats"])
def test_no_other_layer_knows_a_format(layer):
    private = FORMAT_FOLDERS - set(WRITTEN if layer == "export" else ())
    for path in FILES[layer]:
        for name in imported_by(path):
            assert name[0] not in FRAMEWORKS, path
            assert not (name[:2] == ["opscope", "formats"] and private.intersection(name[2:3])), path
        assert not re.search(r"\.format (==|!=|(not )?in) [(\"]", path.read_text(encoding="utf-8")), path
