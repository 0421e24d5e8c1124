"""Time and peak memory, in a process that has done nothing else."""

import json
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

import psutil

from tests.benchmarks.run import NoResult
from tests.support import ROOT

PATIENCE_SECONDS = 60


def in_fresh_process(function, *arguments):
    """Call a module's function. Its arguments arrive as strings, and its result travels as JSON."""
    command = [sys.executable, "-m", __name__, function.__module__, function.__name__, *map(str, arguments)]
    try:
        output = subprocess.check_output(command, cwd=ROOT, timeout=PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        raise NoResult(f"no result in {PATIENCE_SECONDS} s") from None
    except subprocess.CalledProcessError as error:
        raise NoResult(f"fails with status {error.returncode}") from None
    return json.loads(output.splitlines()[-1])


def seconds_of(action):
    start = time.perf_counter()
    result = action()
    seconds = time.perf_counter() - start
    del result  # Only now, as freeing it is no part of the action.
    return seconds


def cost_of(prepare, warm_up_path, path):
    """`prepare(path)` gives the action to time. Memory is that of both, above a warmed-up process."""
    prepare(warm_up_path)()
    before = _memory("VmRSS")
    seconds = seconds_of(prepare(path))
    return {"seconds": seconds, "bytes": _memory("VmHWM") - before}


def _memory(field):
    # Not getrusage: its peak starts at that of the parent.
    # The drawing engine is a child process.
    processes = [psutil.Process(), *psutil.Process().children()]
    lines = [line for each in processes for line in Path(f"/proc/{each.pid}/status").read_text().splitlines()]
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


if __name__ == "__main__":
    _module, _function, *_arguments = sys.argv[1:]
    print(json.dumps(getattr(import_module(_module), _function)(*_arguments)))
