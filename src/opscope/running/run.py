"""`run`: one run of a model, with a record of each of its tensors."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from opscope.analysis.query import find
from opscope.formats.runner import Array, Bystander, Outcome, failed
from opscope.ir import Model, Node, OpscopeError, Value
from opscope.ir.errors import WrongTypeError, printable, quoted
from opscope.ir.remarks import Failure
from opscope.ir.text import short_bytes
from opscope.loading import completed
from opscope.running.copies import frozen_copy
from opscope.running.jobs import Plan, plan
from opscope.running.labels import Labels, checked_labels
from opscope.running.nonfinite import first_nonfinite
from opscope.running.progress import Progress
from opscope.running.records import (
    AttentionRecord,
    Collector,
    Place,
    Record,
    place_of,
    record_of,
)
from opscope.running.targets import Targets, layer_text

T = TypeVar("T")

BUDGET_BYTES = 512_000_000
_MOST_LISTED = 4


class Outputs(dict[str, Any]):
    """By name, or by position."""

    def __missing__(self, key: Any) -> Any:
        if isinstance(key, int):
            return list(self.values())[key]
        raise KeyError(key)


class Run:
    """The values of one run. Get one from `opscope.run`.

    `run[target]` is the array of a node, a value, an id, a name or a group. `outputs` has the model's
    results, by name or position. `first_nonfinite` is the node where NaN or infinity first arose, or None.
    """

    def __init__(self, outcome: Outcome, collector: Collector, labels: Labels, notes: Sequence[str]) -> None:
        self.model = model = outcome.model
        self.outputs = Outputs(outcome.outputs)

        def by_place(taken: Mapping[Hashable, T]) -> dict[Place, T]:
            values = outcome.values or {key: key for key in taken if isinstance(key, Value)}
            return {place_of(values[key]): item for key, item in taken.items() if key in values}

        self._values: dict[Place, Record] = by_place(collector.values)
        self._gradients: dict[Place, Record] = by_place(collector.gradients)
        self._attentions: dict[Place, AttentionRecord] = by_place(collector.attentions)
        self._loss = outcome.loss
        self._labels = labels if labels.classes else replace(labels, classes=dict(outcome.classes or {}))
        self._notes = (*notes, *outcome.notes)
        stop = outcome.failure
        self._failure = stop and Failure(stop.node.id if stop.node else "", stop.message)
        self._failure_text = " ".join([f"{failed(model, stop)}".rstrip(".") + ".", *notes]) if stop else ""
        for value, result in zip(model.main.outputs, self.outputs.values(), strict=False):
            record = self._values.get(place_of(value))
            if record and record.array is None and getattr(result, "shape", None) == record.shape:
                self._values[place_of(value)] = replace(record, array=result, sample=None, planes=None)
        summaries = {place.value_in(model): record.summary for place, record in self._values.items()}
        first, intended = first_nonfinite(model, summaries)
        self._first_nonfinite = first and first.id
        self._intended = set(map(place_of, intended))

    @property
    def first_nonfinite(self) -> Node | None:
        return self.model[self._first_nonfinite] if self._first_nonfinite else None

    def __getitem__(self, target: Any) -> Array:
        """As it was made, before any later write in place. A quantized one holds its integers."""
        value = self._targets.value_of(target, self._values)
        record = self._values.get(place_of(value))
        if record is None:
            why = "the run stopped before it" if self._failure else "it is no tensor, or was not seen"
            raise OpscopeError(f"the run has no array for {quoted(value.producer.id)}: {why}")
        if record.array is None and value.producer.kind == "constant":
            return self._weight(value, record)
        return _kept(record, value, "value")

    def gradient(self, target: Any) -> Array:
        """That of the loss with respect to a value or a weight."""
        if self._loss is None:
            raise OpscopeError(
                "the run has no gradients: give opscope.run a loss, as in loss=lambda y: y.sum()"
            )
        value = self._targets.value_of(target, self._values)
        if place_of(value) not in self._gradients:
            raise OpscopeError(
                f"{quoted(value.producer.id)} gets no gradient: it is frozen, detached or no real number, "
                "or the loss does not depend on it"
            )
        return _kept(self._gradients[place_of(value)], value, "gradient")

    # Else `in` and `for` would ask for the targets 0, 1, 2 …
    __iter__ = None

    @cached_property
    def _targets(self) -> Targets:
        return Targets(self.model)

    def __getstate__(self) -> dict[str, Any]:
        return {name: item for name, item in vars(self).items() if name != "_targets"}

    def _weight(self, value: Value, record: Record) -> Array:
        array = frozen_copy(value.data())
        now, then = record_of(array, record.quantization).summary, record.summary
        # By their text, in which NaN equals NaN.
        if repr(now) != repr(then):
            raise OpscopeError(f"the weight {quoted(value.producer.id)} has changed since the run: run again")
        return array

    def _headline(self) -> str:
        made = [it for place, it in self._values.items() if self.model[place.id].kind != "constant"]
        kept = [record.array.nbytes for record in made if record.array is not None]
        share = "all" if len(kept) == len(made) else f"{len(kept):,}"
        loss = "" if self._loss is None else f", loss {self._loss:.4g}"
        return f"{len(made):,} values, {share} kept ({short_bytes(sum(kept))}){loss}"

    def _nonfinite_text(self, with_id: bool = True) -> str:
        node = self.first_nonfinite
        if node is None:
            return ""
        records = (self._values.get(place_of(value)) for value in node.outputs)
        what = "NaN" if any(record and record.summary.nans for record in records) else "Infinity"
        verb = "comes in with" if node.kind in ("input", "constant") else "first arises at"
        noun = {"input": "the input", "constant": "the weight"}.get(node.kind) or printable(node.op)
        return (
            f"{what} {verb} {noun} {quoted(node.id)}{layer_text(node)}"
            if with_id or not node.inputs
            else f"{what} first arises here"
        )

    def __repr__(self) -> str:
        lines = [f"Run of {quoted(self.model.name)}: {self._headline()}"]
        names = list(self.outputs)
        for name, value in list(zip(names, self.model.main.outputs, strict=False))[:_MOST_LISTED]:
            if record := self._values.get(place_of(value)):
                lines.append(f"{printable(name)}: {_in_brief(record)}")
        if len(names) > _MOST_LISTED:
            lines.append(f"and {len(names) - _MOST_LISTED:,} more outputs")
        return "\n  ".join(filter(None, [*lines, self._nonfinite_text(), *map(_whole, self._notes)]))


def _in_brief(record: Record) -> str:
    summary = record.summary
    parts = [f"{record.dtype}[{', '.join(map(str, record.shape))}]"]
    if summary.ordinary:
        span = f"{summary.low:.4g}" if summary.count == 1 else f"from {summary.low:.4g} to {summary.high:.4g}"
        parts.append(span + " dequantized" * bool(record.quantization))
    counts = {"NaN": summary.nans, "infinite": summary.infinities}
    return ", ".join([*parts, *(f"{count:,} {word}" for word, count in counts.items() if count)])


def _whole(note: str) -> str:
    return printable(note, 1000)


def _kept(record: Record, value: Value, noun: str) -> Array:
    if record.array is None:
        raise OpscopeError(f"the {noun} of {quoted(value.producer.id)} was not kept: {how_to_keep(value)}")
    return record.array


def how_to_keep(value: Value) -> str:
    id = value.producer.id
    term = f'name:"{id}"' if " " in id else f"name:{id}"
    return f"run again with keep={printable(repr(term), 300)}, or with keep=True for all"


def run(
    source: Any,
    inputs: Any = None,
    loss: Callable[[Any], Any] | None = None,
    keep: Any = None,
    *,
    tokens: Sequence[str] | None = None,
    classes: Sequence[str] | Mapping[int, str] | None = None,
) -> Run:
    """Run a model once, and summarize every value. With no `inputs`, seeded random ones are made.

    `loss` takes the model's result and gives one number, whose gradients are then taken. Whole tensors are
    kept up to 512 MB, or as `keep` says: a search, a list of targets, True for all or False for none.
    `tokens` and `classes` label the pictures of attention and of logits.

    If the runtime fails, the OpscopeError names the node, and its `run` holds what ran.
    """
    if loss is not None and not callable(loss):
        raise WrongTypeError("loss is a function of the model's result, such as lambda y: y.sum()")
    labels = checked_labels(tokens, classes)
    planned = plan(source, inputs, loss)
    budget = BUDGET_BYTES if keep is None else math.inf if keep is True else 0
    with Progress("Running") as progress:
        collector = Collector(_wanted(planned, keep), budget, planned.runner.channels_last, progress)
        outcome = planned.runner.run(planned.job, collector)
    if planned.runner.is_live:
        completed(outcome.model)
    result = Run(outcome, collector, labels, planned.notes)
    # The runner's own cycles hold the collector, and would keep the tensors of a run that was dropped.
    collector.restart()
    if outcome.failure:
        error = failed(outcome.model, outcome.failure)
        advice = "\nTo see what ran, catch this error and call opscope.show(error.run)."
        error.args = (result._failure_text + (advice if outcome.failure.node else ""),)
        error.run = result  # type: ignore[attr-defined]
        raise error
    return result


def _wanted(planned: Plan, keep: Any) -> set[Hashable]:
    if isinstance(keep, bool | None) or (isinstance(keep, str | list | tuple) and not keep):
        return set()
    if planned.job.model is not None:
        return set(_chosen(planned.job.model, keep))
    # The model that `keep` speaks of comes only from a run.
    rehearsal = planned.runner.run(planned.job, Bystander())
    chosen = set(_chosen(completed(rehearsal.model), keep))
    return {key for key, value in (rehearsal.values or {}).items() if value in chosen}


def _chosen(model: Model, keep: Any) -> list[Value]:
    nodes = find(model, keep) if isinstance(keep, str) else Targets(model).nodes_of_all(keep)
    if not nodes:
        raise OpscopeError(f"keep={printable(repr(keep))} finds no node in {quoted(model.name)}")
    return [value for node in nodes for value in (node.outputs or node.inputs) if value is not None]
