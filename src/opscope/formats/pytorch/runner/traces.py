"""torch.profiler's JSON as kernels. It names operators and not nodes, so the two sequences are aligned."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import median_low
from typing import Any

from opscope.formats.runner import Kernel, Timing
from opscope.ir import Model, Node, OpscopeError

RUN_MARK = "opscope run"
_RUN_MARKS = (RUN_MARK, "ProfilerStep#")
_TRAINING = ("autograd::engine::", "Optimizer.")
_ON_A_DEVICE = ("kernel", "gpu_memcpy", "gpu_memset")
_MICROSECOND = 1e-6
_Event = dict[str, Any]


@dataclass
class _Call:
    """Of an operator, by the model's own code."""

    name: str
    start: float
    microseconds: float
    on_device: float = 0.0


def read_trace(model: Model, events: list[_Event]) -> Timing:
    calls, has_training = _outermost_calls(events)
    if not calls:
        raise OpscopeError("the trace has no operator times of torch.profiler")
    nodes = [node for node in model.main.nodes if node.kind == "op"]
    names = [_plain(node.op.split(".")[1] if node.op.count(".") > 1 else node.op) for node in nodes]
    marks = [it for it in events if it.get("cat") == "user_annotation" and it["name"].startswith(_RUN_MARKS)]
    is_ours = any(mark["name"] == RUN_MARK for mark in marks)
    runs = [run for part in _within(calls, marks) for run in ([part] if is_ours else _repeats(part, names))]
    # A first run may fill caches, and a run's path may differ.
    sequences = [tuple(call.name for call in run) for run in runs]
    usual = Counter(reversed(sequences)).most_common(1)[0][0] if runs else ()
    runs = [run for run, sequence in zip(runs, sequences, strict=True) if sequence == usual]
    partners = _aligned(usual, names)
    uses_device = any(call.on_device for call in calls)
    origins: list[list[Node]] = [[nodes[partners[at]]] if at in partners else [] for at in range(len(usual))]
    kernels = [
        Kernel(
            name,
            [(it[at].on_device if uses_device else it[at].microseconds) * _MICROSECOND for it in runs],
            own,
        )
        for at, (name, own) in enumerate(zip(usual, origins, strict=True))
    ]
    notes = ["The backward pass and the optimizer are left out."] if has_training else []
    if not is_ours and partners:
        inside = kernels[min(partners) : max(partners) + 1]
        if outside := len(kernels) - len(inside):
            notes.append(f"Calls before and after the model are left out: {outside:,}.")
        kernels = inside
    method = "torch.profiler, on the device" if uses_device else "torch.profiler"
    return Timing(
        model, kernels, method, peak_bytes=None if has_training else peak_bytes(events), notes=notes
    )


def peak_bytes(events: list[_Event]) -> int | None:
    changes = sorted(
        (it["ts"], at, it["args"]["Bytes"]) for at, it in enumerate(events) if it.get("name") == "[memory]"
    )
    return max(accumulate(change for *_, change in changes), default=None)


def _plain(name: str) -> str:
    """The same for an operator's forms that do and do not write in place."""
    return name.rpartition("::")[2].strip("_")


def _outermost_calls(events: list[_Event]) -> tuple[list[_Call], bool]:
    timed = [
        event
        for event in events
        if event.get("ph") == "X" and event.get("cat") in ("cpu_op", "user_annotation")
        if event["name"].startswith(_TRAINING) or (event["cat"] == "cpu_op" and "::" in event["name"])
    ]
    calls: list[_Call] = []
    owners: dict[Any, _Call] = {}
    running: dict[Any, tuple[float, _Call | None]] = {}
    has_training = False
    for event in sorted(timed, key=lambda event: (event["ts"], -event["dur"])):
        end, call = running.get(event["tid"], (float("-inf"), None))
        # By its middle, as rounding blurs the ends.
        if event["ts"] + event["dur"] / 2 > end:
            is_training = event["name"].startswith(_TRAINING)
            has_training |= is_training
            call = None if is_training else _Call(_plain(event["name"]), event["ts"], event["dur"])
            calls += [call] if call else []
            running[event["tid"]] = event["ts"] + event["dur"], call
        if call:
            owners[event.get("args", {}).get("External id")] = call
    for event in events:
        if event.get("cat") in _ON_A_DEVICE and (owner := owners.get(event["args"].get("External id"))):
            owner.on_device += event["dur"]
    return calls, has_training


def _within(calls: list[_Call], marks: list[_Event]) -> list[list[_Call]]:
    marks = sorted(marks, key=lambda mark: mark["ts"])
    starts = [mark["ts"] for mark in marks]
    parts: dict[int, list[_Call]] = defaultdict(list)
    for call in calls:
        at = bisect_right(starts, call.start) - 1
        if not marks or (at >= 0 and call.start <= starts[at] + marks[at]["dur"]):
            parts[at].append(call)
    return list(parts.values())


def _repeats(calls: list[_Call], names: list[str]) -> list[list[_Call]]:
    """Several runs with no mark between them, told apart by how often each operator comes."""
    called, drawn = Counter(call.name for call in calls), Counter(names)
    shared = [name for name in drawn if called[name]]
    count = median_low(round(called[name] / drawn[name]) for name in shared) if shared else 1
    if count < 2:
        return [calls]
    first = next((name for name in shared if called[name] == count * drawn[name]), None)
    places = [at for at, call in enumerate(calls) if call.name == first]
    starts = places[:: max(1, len(places) // count)] or [0]
    # So many calls come before the first that is certainly the model's.
    lead = min(starts[0], names.index(first) if first else 0)
    return [calls[start:end] for start, end in pairwise([*(start - lead for start in starts), len(calls)])]


def _aligned(called: Sequence[str], drawn: Sequence[str]) -> dict[int, int]:
    """A longest common subsequence, as places in `called` to places in `drawn`, a row at a time in bits."""
    places: dict[str, int] = defaultdict(int)
    for at, name in enumerate(drawn):
        places[name] |= 1 << at
    everything = (1 << len(drawn)) - 1
    # A zero bit is a place at which the subsequence grows.
    rows = [everything]
    for name in called:
        hits = rows[-1] & places[name]
        rows.append(((rows[-1] + hits) | (rows[-1] - hits)) & everything)
    partners = {}
    row, column = len(called), len(drawn)
    while row and column:
        if called[row - 1] == drawn[column - 1]:
            row, column = row - 1, column - 1
            partners[row] = column
        elif rows[row] >> (column - 1) & 1:
            column -= 1
        else:
            row -= 1
    return partners
