"""The camera's one rule, over random sequences of actions on real models: js/test/camera/rule.ts.

For a wider sweep, set OPSCOPE_CAMERA_RUNS, and OPSCOPE_CAMERA_SEED for other sequences.
"""

import base64
import json
import os
import subprocess

import pytest

import opscope
from opscope import examples
from tests.support import ROOT

SOURCES = {
    "transformer": examples.transformer,
    "resnet": examples.resnet,
    "control flow": examples.control_flow,
    "recursion": examples.recursion,
    "chips": lambda: examples.compiler_passes()["simplified"],
}


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    path = tmp_path_factory.mktemp("camera") / "rule.cjs"
    build = ["npx", "esbuild", "test/camera/rule.ts", "--bundle", "--platform=node", f"--outfile={path}"]
    subprocess.run(build, cwd=ROOT / "js", check=True, capture_output=True)
    return path


@pytest.mark.parametrize("name", SOURCES)
def test_what_the_reader_was_looking_at_stays_in_view(script, tmp_path, name):
    view = opscope.show(SOURCES[name](), theme="light", preview=False)
    file = tmp_path / "view.json"
    file.write_text(
        json.dumps({"document": base64.b64encode(view._document).decode(), "state": view._state()})
    )
    runs, seed = os.environ.get("OPSCOPE_CAMERA_RUNS", "40"), os.environ.get("OPSCOPE_CAMERA_SEED", "1")
    ran = subprocess.run(["node", script, file, runs, seed], capture_output=True, encoding="utf-8")
    assert ran.returncode == 0, ran.stderr
