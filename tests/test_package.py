"""The wheel holds all that the package needs, and works away from the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SCRIPT = """
import sys
sys.modules.update(dict.fromkeys(["torch", "tvm", "tflite", "circle_schema"]))
import opscope
for example in (opscope.examples.resnet, opscope.examples.recursion):
    opscope.show(example()).save(example.__name__ + ".png")
print(opscope.__file__)
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as archive:
        yield archive


def test_every_source_file_is_in_the_wheel(wheel):
    files = [path for path in (ROOT / "src").rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    assert {path.relative_to(ROOT / "src").as_posix() for path in files} <= set(wheel.namelist())


def test_pictures_are_saved_with_no_extra_and_no_other_program(wheel, tmp_path):
    wheel.extractall(tmp_path / "site")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "PATH": ""}
    printed = subprocess.check_output(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, text=True
    )
    assert Path(printed.strip()).is_relative_to(tmp_path / "site")
    for name in ("resnet.png", "recursion.png"):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")
