"""The embedded JavaScript engine, in the places where scripts run it."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil
import pytest

import opscope
from opscope import examples
from opscope.export import engine
from opscope.export.engine.process import RUNTIMES, Engine
from opscope.export.engine.scripts import headless_script
from tests import synthetic

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="QuickJS and `ulimit -v` are for Linux")
SPINNER = "(name) => { while (name === 'spin'); if (name === 'throw') throw Error('no luck'); return '7' }"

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
    "at exit": """
import atexit
atexit.register(lambda: print(boxes(), boxes(4)))
""",
}
if hasattr(os, "fork"):
    SCRIPTS["a forked worker"] = """
import multiprocessing
first = boxes()
with multiprocessing.get_context("fork").Pool(1) as pool:
    second = pool.apply(boxes, [4])
print(boxes(first), second)
"""


@pytest.mark.parametrize("place", SCRIPTS)
def test_a_script_gets_its_answers_and_exits_cleanly(place):
    command = [sys.executable, "-X", "faulthandler", "-c", PREAMBLE + SCRIPTS[place]]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout) == (0, "3 4\n"), result.stderr


@on_linux
def test_a_view_works_where_addresses_are_limited(tmp_path):
    script = """
import opscope
view = opscope.show(opscope.examples.transformer(), expanded=[])
assert "image/png" in view._repr_mimebundle_()[0]
view.expand("layers.1")
view.focus(opscope.find(view.model, "op:Softmax")[0])
for suffix in ("html", "pdf", "png", "svg"):
    view.save("view." + suffix)
print("layers.1" in view.expanded)
"""
    command = ["bash", "-c", 'ulimit -v 16000000 && exec "$@"', "-", sys.executable, "-c", script]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout, result.stderr) == (0, "True\n", "")
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".html", ".pdf", ".png", ".svg"]


@on_linux
def test_both_runtimes_draw_the_same():
    small = Engine(headless_script, ("quickjs",))
    for view in (
        opscope.show(examples.transformer(), color_by="macs", query="op:Softmax"),
        opscope.show(examples.control_flow(), detail="full"),
        opscope.show(synthetic.chain(300), expanded="all"),
    ):
        first, second = (
            call("svg", view._state(), None, document=view._document) for call in (engine.call, small.call)
        )
        assert first == second


def new_child(action):
    before = set(psutil.Process().children())
    action()
    (child,) = set(psutil.Process().children()) - before
    return child


@on_linux
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_ctrl_c_ends_the_work_and_the_next_call_is_answered(runtime):
    spinner = Engine(lambda: SPINNER, (runtime,))
    child = new_child(lambda: spinner.call("rest"))
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        spinner.call("spin")
    assert not child.is_running()
    assert spinner.call("rest") == 7


def test_a_failure_is_an_error_and_the_engine_goes_on():
    spinner = Engine(lambda: SPINNER)
    child = new_child(spinner.start)
    with pytest.raises(opscope.OpscopeError, match="no luck"):
        spinner.call("throw")
    threading.Timer(0.3, child.kill).start()
    with pytest.raises(opscope.OpscopeError, match="the drawing engine stopped"):
        spinner.call("spin")
    idle = new_child(lambda: spinner.call("rest"))
    idle.kill()
    while idle.status() != psutil.STATUS_ZOMBIE or idle.num_threads() > 1:
        time.sleep(0.01)
    assert spinner.call("rest") == 7


@on_linux
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_busy_engine_ends_with_a_parent_that_is_killed(runtime):
    """The parent has a forked worker, which outlives it and must not keep the engine alive."""
    script = f"""
import os, sys
from opscope.export.engine.process import Engine
spinner = Engine(lambda: {SPINNER!r}, ({runtime!r},))
spinner.call("rest")
if not os.fork():
    sys.stdin.read()
    os._exit(0)
print(spinner._process.popen.pid, flush=True)
spinner.call("spin")
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        time.sleep(0.3)
        parent.kill()
        deadline = time.monotonic() + 30
        with suppress(psutil.NoSuchProcess):
            while child.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.05)
