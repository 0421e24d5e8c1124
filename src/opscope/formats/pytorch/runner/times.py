"""Each operator's time from torch.profiler, with the module called plainly, as for inference."""

import copy
import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import nn, profiler

from opscope.formats.pytorch.recording import record
from opscope.formats.pytorch.recording.leaves import with_tensors
from opscope.formats.pytorch.runner.traces import RUN_MARK, peak_bytes, read_trace
from opscope.formats.pytorch.runner.values import failure_of, input_notes, runnable
from opscope.formats.pytorch.state import bytes_restored, quiet, random_state_restored, ready_for_inference
from opscope.formats.pytorch.tree import ModuleTree, uncompiled_module
from opscope.formats.runner import Job, Rounds, Timing, failed
from opscope.formats.silence import native_logs_dropped


def time(job: Job, rounds: Rounds) -> Timing:
    source = uncompiled_module(runnable(job.source))
    recording = record(source, job.inputs)
    if failure := failure_of(recording):
        raise failed(recording.model, failure)
    if any(map(nn.parameter.is_lazy, ModuleTree(source).parameters())):
        source = copy.deepcopy(source)
    tree, example = ModuleTree(source), recording.example
    state = [it.content for it in tree.weights.values() if not isinstance(it.content, nn.Parameter)]

    def call() -> None:
        # The model may write to its inputs.
        args = [with_tensors(torch.clone, it) for it in example.args]
        kwargs = {name: with_tensors(torch.clone, it) for name, it in example.kwargs.items()}
        with torch.set_grad_enabled(recording.uses_backward), profiler.record_function(RUN_MARK):
            source(*args, **kwargs)

    with quiet(), random_state_restored(), ready_for_inference(tree.parts(), False), bytes_restored(state):
        call()
        # Following the memory slows a run down, so this one is also a warm-up.
        with native_logs_dropped():
            memory_events = _profiled(call, range(1), profile_memory=True)
        timing = read_trace(recording.model, _profiled(call, rounds()))
    return replace(
        timing, peak_bytes=peak_bytes(memory_events), notes=[*input_notes(recording), *timing.notes]
    )


def _profiled(call: Callable[[], None], rounds: Iterable[int], **options: Any) -> list[dict[str, Any]]:
    session = profiler.profile(**options)
    with native_logs_dropped():
        session.start()
    try:
        for _ in rounds:
            call()
    finally:
        with native_logs_dropped():
            session.stop()
    with TemporaryDirectory() as folder:
        path = Path(folder) / "trace.json"
        session.export_chrome_trace(str(path))
        return list(json.loads(path.read_bytes())["traceEvents"])
