"""The embedded JavaScript engine, in the places where scripts run it."""

import os
import subprocess
import sys

import pytest

PREAMBLE = """
import networkx, opscope
def boxes(size=3):
    return len(opscope.layout(networkx.path_graph(size, networkx.DiGraph))["boxes"])
"""

SCRIPTS = {
    "outliving an event loop": """
import asyncio
async def main():
    return boxes()
print(asyncio.run(main()), boxes(4))
""",
    "threads": """
from concurrent.futures import ThreadPoolExecutor
print(*ThreadPoolExecutor(2).map(boxes, [3, 4]))
""",
    "beside torch": """
first = boxes()
import torch
print(first, boxes(4))
""",
}
if hasattr(os, "fork"):
    SCRIPTS["a forked worker"] = """
import multiprocessing
first = boxes()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(first, pool.apply(boxes, [4]))
"""


@pytest.mark.parametrize("place", SCRIPTS)
def test_a_script_gets_its_answers_and_exits_cleanly(place):
    command = [sys.executable, "-X", "faulthandler", "-c", PREAMBLE + SCRIPTS[place]]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout) == (0, "3 4\n"), result.stderr
