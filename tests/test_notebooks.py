"""The course: each notebook runs in a real kernel, and is stored as it should read on GitHub."""

import base64
import io
import re

import nbformat
import pytest
from PIL import Image

from scripts.store_notebooks import COURSE, METADATA, executed, for_reading

MOST_BYTES = 400_000
# Its text has TVM's names for passes and variables, which change between releases.
PRINTS_VARY = "04-what-a-compiler-does"

each_notebook = pytest.mark.parametrize("path", COURSE, ids=lambda path: path.stem)


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def printed(notebook, stream):
    return "".join(output.text for output in outputs_of(notebook) if output.get("name") == stream)


def kinds_of_output(notebook):
    return [[sorted(each.get("data", ())) for each in cell.get("outputs", [])] for cell in notebook.cells]


def test_the_course_has_eleven_parts():
    assert [path.name[:3] for path in COURSE] == [f"{number:02}-" for number in range(1, 12)]


@each_notebook
def test_it_runs_and_gives_what_is_stored(path, tmp_path, monkeypatch):
    beside = tmp_path / "notebooks"
    beside.mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    if path == COURSE[0]:
        monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    fresh = executed(path, beside)
    assert "UserWarning" not in printed(fresh, "stderr")
    assert not list(beside.iterdir())

    fresh, stored = for_reading(fresh), nbformat.read(path, as_version=4)
    advice = "check the prose, then run scripts/store_notebooks.py"
    assert kinds_of_output(fresh) == kinds_of_output(stored), advice
    if path.stem != PRINTS_VARY:
        assert printed(fresh, "stdout") == printed(stored, "stdout"), advice


@each_notebook
def test_the_stored_form(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert path.stat().st_size < MOST_BYTES
    assert notebook.metadata == METADATA
    assert not any(cell.metadata for cell in notebook.cells)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))

    outputs = outputs_of(notebook)
    pictures = [output.data.pop("image/png") for output in outputs if "image/png" in output.get("data", ())]
    assert len(pictures) >= 2
    for picture in pictures:
        darkest, lightest = Image.open(io.BytesIO(base64.b64decode(picture))).convert("L").getextrema()
        assert lightest - darkest > 100
    assert not re.search(r"widget|stderr|traceback|/(tmp|home|Users|root)/|site-packages|\d%\|", str(outputs))
