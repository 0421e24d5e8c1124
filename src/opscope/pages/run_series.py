"""What a run measured, as series."""

import math
from collections.abc import Callable, Iterator

from opscope.ir import Model, Node
from opscope.operators import is_parameter
from opscope.pages.series import GroupReading, Reduce, Series, Unit
from opscope.running.distance import is_real
from opscope.running.records import place_of
from opscope.running.run import Run
from opscope.running.summary import Summary
from opscope.running.targets import output_of
from opscope.structure import Role, structure_of


def carriers_of(model: Model) -> set[Node]:
    """The nodes through which the inputs' data flows."""
    return {node for node, role in structure_of(model).roles.items() if role is Role.DATA}


def value_series(run: Run, model: Model) -> Iterator[Series]:
    records = {place.value_in(model): record for place, record in run._values.items()}
    carriers = carriers_of(model)
    # Weights, sizes and token ids would drown what flows.
    flowing = {
        value: record.summary
        for value, record in records.items()
        if value.producer in carriers and is_real(record) and record.summary.ordinary
    }
    outputs = (
        (it, output_of(it.nodes, run._values)) for it in structure_of(model).groups[model.main.name][1:]
    )
    results = [(group, flowing[output]) for group, output in outputs if output and output in flowing]

    def series(
        key: str, title: str, read: Callable[[Summary], float], reduce: Reduce, unit: Unit = "number"
    ) -> Series:
        values = {value: read(summary) for value, summary in flowing.items()}
        # A mean of means would say little. And a norm that is spelled out squares its input on the way.
        groups = [
            GroupReading([node.id for node in group.nodes], read(summary))
            for group, summary in results
            if reduce == "mean" or group.label.is_atom
        ]
        return Series(key, title, values=values, groups=groups, reduce=reduce, unit=unit, listed=False)

    yield series("largest", "Largest absolute value", lambda it: it.largest, "max")
    yield series("min", "Minimum", lambda it: it.low, "min")
    yield series("max", "Maximum", lambda it: it.high, "max")
    yield series("mean", "Mean", lambda it: it.mean, "mean")
    yield series("deviation", "Standard deviation", lambda it: it.deviation, "mean")
    yield series("zeros", "Share of zeros", lambda it: it.zeros / it.count, "mean", "share")
    counts = {
        value: record.summary.nonfinite
        for value, record in records.items()
        if record.summary.nonfinite and place_of(value) not in run._intended
    }
    note = "without a mask's own infinities" if run._intended else ""
    yield Series(
        "nonfinite",
        "NaN and infinity",
        values=counts,
        unit="count",
        noun="not finite",
        note=note,
        listed=False,
    )


def gradient_series(run: Run, model: Model) -> Iterator[Series]:
    norms = {place.value_in(model): _norm(record.summary) for place, record in run._gradients.items()}
    of_weights = {value: norm for value, norm in norms.items() if value.producer.kind == "constant"}
    of_values = {value: norm for value, norm in norms.items() if value not in of_weights}
    for key, title, values, absent in (
        ("gradient", "Gradient norm", of_values, "no gradient"),
        ("weight_gradient", "Weights' gradient norm", of_weights, ""),
    ):
        yield Series(key, title, values=values, reduce="max", scale="log", absent=absent, label=title.lower())


def _norm(summary: Summary) -> float:
    if summary.nonfinite:
        return math.nan if summary.nans else math.inf
    return summary.norm if summary.ordinary else 0.0


def untrained(run: Run) -> Iterator[str]:
    """The ids of the operators that have weights, none of which gets a gradient."""
    for node in run.model.nodes():
        weights = [value for value in node.inputs if value and is_parameter(run.model, value.producer)]
        if weights and not any(place_of(weight) in run._gradients for weight in weights):
            yield node.id
