"""From what the user gave to a format's runner and its job."""

from collections.abc import Callable
from os import PathLike
from typing import Any, NamedTuple

from opscope import formats
from opscope.formats.record import Format
from opscope.formats.runner import Job, Runner
from opscope.ir import Model, OpscopeError, Value
from opscope.ir.errors import printable, quoted
from opscope.loading import load
from opscope.running.inputs import feeds_of, random_feeds

_MOST_LISTED = 3


class Plan(NamedTuple):
    runner: Runner
    job: Job
    notes: list[str]


def runner_of(format: Format) -> Runner:
    if format.runner is None:
        raise OpscopeError(f"opscope cannot run {format.title} models, only those of {titles_with(bool)}")
    return format.runner


def titles_with(ability: Callable[[Runner], object]) -> str:
    *others, last = sorted(it.title for it in formats.FORMATS.values() if it.runner and ability(it.runner))
    return f"{', '.join(others)} and {last}" if others else last


def _shapes_text(feeds: dict[Value, Any]) -> str:
    texts = [
        f"{printable(value.producer.name, 30)} {'×'.join(map(str, it.shape))}" for value, it in feeds.items()
    ]
    return ", ".join(map(str.strip, texts[:_MOST_LISTED])) + (", …" if len(texts) > _MOST_LISTED else "")


def _format_to_run(source: Any, inputs: Any, needs_more_than_values: bool) -> Format | None:
    """A model may be its own framework's and its backend's. Only the backend has gradients and times."""
    if isinstance(source, Model):
        return formats.format_of(source)
    own = formats.format_taking(source)
    is_own = own and own.runner and own.runner.loads_with_inputs and not needs_more_than_values
    return own if is_own else formats.format_taking(source, inputs)


def plan(source: Any, inputs: Any, loss: Callable[[Any], Any] | None = None, is_timed: bool = False) -> Plan:
    format = _format_to_run(source, inputs, loss is not None or is_timed)
    if format is not None and format.runner is not None and format.runner.is_live:
        return Plan(format.runner, Job(source, inputs, loss=loss), [])
    needs_inputs = format is not None and format.runner is not None and format.runner.loads_with_inputs
    examples = inputs if needs_inputs and not isinstance(inputs, str | PathLike) else None
    model = load(source, examples, format=format.name if format and needs_inputs else None)
    runner = runner_of(formats.format_of(model))
    if runner.is_live:
        raise OpscopeError(
            f"{quoted(model.name)} is only an architecture: load it with its weights, and run that"
        )
    if loss is not None and not runner.has_gradients:
        raise OpscopeError(f"{formats.format_of(model).title} models give no gradients: leave out the loss")
    is_made_up = inputs is None and bool(model.main.inputs)
    feeds = random_feeds(model) if inputs is None else feeds_of(model, inputs)
    notes = [f"The inputs are seeded random numbers: {_shapes_text(feeds)}."] if is_made_up else []
    return Plan(runner, Job(source, inputs, model, feeds, loss), notes)
