"""`profile`: where a model's time goes."""

import json
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

from opscope import formats
from opscope.analysis.cost import cost
from opscope.analysis.cost.report import Report
from opscope.analysis.dims import assumed_dims, at_sizes, dims_text
from opscope.formats.gzipped import decompressed
from opscope.formats.runner import Timing
from opscope.ir import Model, Node, OpscopeError
from opscope.ir.errors import WrongTypeError, printable, quoted
from opscope.ir.text import short_bytes
from opscope.loading import completed, load
from opscope.running.jobs import plan, runner_of, titles_with
from opscope.running.memory import peak_bytes
from opscope.running.progress import Progress
from opscope.running.records import place_of
from opscope.running.shapes import with_shapes
from opscope.running.sharing import share_out
from opscope.running.time_table import seconds_text, time_rows

_FEWEST_RUNS = 5
_MOST_RUNS = 25
_ENOUGH_SECONDS = 1.0
_LEAST_KNOWN = 1 / 3


class Profile:
    """Each operator's time. Get one from `opscope.profile`. It prints as a table by scope.

    `seconds` is by node id, and adds up to `total`. `peak_bytes` is the most memory that live tensors take
    at once, without the weights, or None if their sizes are not known.
    """

    def __init__(self, timing: Timing, notes: list[str]) -> None:
        self.model = model = timing.model
        self._notes = (*notes, *timing.notes)
        self._runs = max((len(kernel.seconds) for kernel in timing.kernels), default=0)
        self._method = timing.method
        given = {it.producer.id: timing.shapes[it] for it in model.main.inputs if it in timing.shapes}
        # A trace tells at most the shapes of the inputs.
        dims = assumed_dims(model, given) if len(timing.shapes) == len(given) else {}
        if assumed := {name: size for name, size in dims.items() if name not in given}:
            self._notes += (f"MACs and memory assume {dims_text(assumed)}.",)
        shapes = {place_of(value): shape for value, shape in timing.shapes.items()}
        self._sized = with_shapes(at_sizes(model, dims), shapes)
        self._macs = {id: figures.macs for id, figures in cost(self._sized).by_node.items()}
        kernels = [replace(kernel, seconds=[median(kernel.seconds)]) for kernel in timing.kernels]
        self.seconds, self._fusions = share_out(model, kernels, self._macs)
        self.total = sum(self.seconds.values())
        self.peak_bytes = peak_bytes(self._sized) if timing.peak_bytes is None else timing.peak_bytes

    def _headline(self) -> str:
        memory = "" if self.peak_bytes is None else f", {short_bytes(self.peak_bytes)} live at the peak"
        return seconds_text(self.total) + memory

    def _basis(self) -> str:
        return f"{f'The median of {self._runs:,} runs' if self._runs > 1 else 'One run'}, by {self._method}."

    def _report(self) -> Report:
        nodes: dict[Node, float] = {self.model[id]: seconds for id, seconds in self.seconds.items()}
        title = f"Profile of {quoted(self.model.name)}: {self._headline()}"
        return Report(title, time_rows(self.model, nodes, self._macs), [self._basis(), *self._notes])

    def __repr__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report().html()


def profile(source: Any, inputs: Any = None, *, trace_file: str | os.PathLike[str] | None = None) -> Profile:
    """Time each operator, after a warm-up, as the median of several runs.

    With no `inputs`, seeded random ones are made. With a `trace_file`, the JSON that onnxruntime's profiler
    or torch.profiler wrote for this model, the times are read from there.
    """
    if trace_file is not None:
        return Profile(_traced(load(source, inputs), trace_file), [])
    planned = plan(source, inputs, is_timed=True)
    if planned.runner.time is None:
        raise OpscopeError(f"opscope times only models of {titles_with(lambda runner: runner.time)}")
    timing = planned.runner.time(planned.job, _rounds)
    if planned.runner.is_live:
        completed(timing.model)
    return Profile(timing, planned.notes)


def _rounds() -> Iterator[int]:
    started = time.monotonic()
    with Progress("Profiling", "runs") as progress:
        for done in range(_MOST_RUNS):
            if done >= _FEWEST_RUNS and time.monotonic() - started > _ENOUGH_SECONDS:
                break
            yield done
            progress.advanced(done + 1, _FEWEST_RUNS if done < _FEWEST_RUNS else None)


def _traced(model: Model, path: Any) -> Timing:
    if not isinstance(path, str | os.PathLike):
        raise WrongTypeError(f"trace_file is a path, not a {type(path).__name__}")
    read_trace = runner_of(formats.format_of(model)).read_trace
    if read_trace is None:
        raise OpscopeError(f"opscope reads traces only for {titles_with(lambda runner: runner.read_trace)}")
    try:
        timing = read_trace(model, _events(Path(os.path.expanduser(path))))
        if (known := sum(bool(it.nodes) for it in timing.kernels)) >= _LEAST_KNOWN * len(timing.kernels):
            return timing
        problem = (
            f"it seems to be of another model: only {known:,} of its {len(timing.kernels):,} kernels "
            f"fit {quoted(model.name)}"
        )
    except OpscopeError as error:
        problem = str(error)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        problem = f"an event lacks what the profiler writes ({printable(repr(error))})"
    raise OpscopeError(f"{printable(os.fsdecode(path), 1000)}: {problem}")


def _events(path: Path) -> list[dict[str, Any]]:
    try:
        trace = json.loads(decompressed(path.read_bytes()))
    except OSError as error:
        raise OpscopeError(f"the trace cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise OpscopeError(f"the trace is not JSON: {printable(str(error))}") from None
    events = trace.get("traceEvents") if isinstance(trace, dict) else trace
    if not isinstance(events, list):
        raise OpscopeError("it is JSON, but no profiler's trace: it has no list of events")
    return [event for event in events if isinstance(event, dict)]
