"""The manual's examples run, in a real kernel or shell, and its links lead somewhere."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path
from urllib.parse import unquote

import nbformat
import numpy as np
import onnx
import pytest
from jupyter_client.manager import start_new_kernel

from opscope import examples
from tests.formats.tflite_files import File, enum, table
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
PATIENCE_SECONDS = 300
_FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def name_of(path):
    return path.relative_to(ROOT).as_posix()


def blocks(page, languages):
    found = _FENCE.findall(page.read_text(encoding="utf-8"))
    return [code for _, language, code in found if re.fullmatch(languages, language, re.IGNORECASE)]


def python_blocks(page):
    """Under any of its names, so that no block can opt out."""
    return blocks(page, r"i?py\w*")


def quantized_convolution():
    file = File()
    scales = table("QuantizationParameters", scale=[0.5, 0.25], zeroPoint=[0, 0])
    weights = file.tensor("weights", (2, 1, 1, 3), "INT8", np.arange(6, dtype="int8"), quantization=scales)
    options = table("Conv2DOptions", fusedActivationFunction=enum("ActivationFunctionType").RELU6)
    file.operator("CONV_2D", [file.input("image", (1, 8, 8, 3), "INT8"), weights, -1], options=options)
    return file


@pytest.fixture
def folder(tmp_path):
    """The files that the examples name."""
    for name, layers in (("model", 4), ("before", 2), ("after", 3)):
        onnx.save(examples.transformer(layers), tmp_path / f"{name}.onnx")
    for format in ("tflite", "circle"):
        (tmp_path / f"model.{format}").write_bytes(quantized_convolution().bytes(format))
    return tmp_path


@pytest.fixture(scope="module")
def run_cell():
    """One kernel serves all pages, as importing the frameworks is most of the time."""
    manager, client = start_new_kernel(startup_timeout=PATIENCE_SECONDS)

    def run_cell(code):
        messages = []
        reply = client.execute_interactive(code, timeout=PATIENCE_SECONDS, output_hook=messages.append)
        assert reply["content"]["status"] == "ok", "\n".join(reply["content"]["traceback"])
        assert not [each["content"] for each in messages if each["msg_type"] == "error"]

    yield run_cell
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.mark.parametrize("page", [page for page in PAGES if python_blocks(page)], ids=name_of)
def test_python_examples(page, folder, run_cell):
    run_cell(f"import os\nos.chdir({str(folder)!r})\n%reset -f")
    for code in python_blocks(page):
        run_cell(code)


def test_command_line_examples(folder):
    commands = "".join(blocks(ROOT / "docs" / "command-line.md", "sh")).splitlines()
    assert commands
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    environment = os.environ | {"PATH": path, "BROWSER": "true", "TMPDIR": str(folder)}
    for command in commands:
        done = subprocess.run(
            command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, ""), command
        assert done.stdout


def prose_of(path):
    if path.suffix == ".ipynb":
        cells = nbformat.read(path, as_version=4).cells
        return "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    return _FENCE.sub("", path.read_text(encoding="utf-8"))


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    file, _, anchor = unquote(link).partition("#")
    target = Path(os.path.normpath(page.parent / file)) if file else page
    return target.is_relative_to(ROOT) and target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", PAGES + NOTEBOOKS, ids=name_of)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose_of(page)))
    assert [link for link in links if not leads_somewhere(link, page)] == []
