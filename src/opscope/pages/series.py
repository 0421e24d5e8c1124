"""A series: a named measurement of nodes, values or groups. Every number in the view is read from one.

The view reads a box as the set of nodes that it holds: js/src/graph/series.ts, which also decodes the wire.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal, NamedTuple

from opscope.ir import Node, Value

Reduce = Literal["sum", "max", "min", "mean"]
# How a number is printed: 0.29, 6.74B, 1.5 MB, 3.4 ms, 12 %.
Unit = Literal["number", "count", "bytes", "seconds", "share"]
# One label among a series' readings makes labels of them all.
Reading = float | str

_EXACT_INTEGERS = 2**53
_REDUCERS: dict[Reduce, Any] = {
    "sum": sum,
    "max": max,
    "min": min,
    "mean": lambda readings: sum(readings) / len(readings),
}


class GroupReading(NamedTuple):
    """Wherever a box holds all these nodes, this stands in place of their readings and of inner groups'."""

    ids: Collection[str]
    reading: Reading


@dataclass(frozen=True)
class Series:
    """What has no reading was not measured, which is not zero. NaN and infinity are readings.

    Series("error", "Relative error", {"fc1": 0.02, "fc2": 0.29}, reduce="max")
    """

    # What `color_by` calls it.
    key: str
    title: str
    # By node id.
    nodes: Mapping[str, Reading] = field(default_factory=dict)
    # Shown on a line's tooltip. A node with no reading of its own takes its outputs', reduced.
    values: Mapping[Value, float] = field(default_factory=dict)
    groups: Sequence[GroupReading] = ()
    reduce: Reduce = "sum"
    unit: Unit = "number"
    # Follows the number in a box, as in `1.2M MACs`.
    noun: str = ""
    # "auto" turns logarithmic where the range is wide.
    scale: Literal["auto", "linear", "log"] = "auto"
    # What a box with no reading says under this colour, such as "no gradient".
    absent: str = ""
    # The ids of nodes whose reading lacks a part. A total that holds one says so.
    partial: Collection[str] = ()
    # What the numbers assume, for the legend and the panel.
    note: str = ""
    # Its name in tooltips, the panel and the menu, if not the title.
    label: str = ""
    # Whether tooltips and the panel have a row for it.
    listed: bool = True


def encode_series(series: Series, ids: Sequence[str], values: Sequence[Value] = ()) -> dict[str, Any]:
    """Nodes and values are numbered by their places in `ids` and `values`."""
    by_node = {**_from_outputs(series), **series.nodes} if series.values else series.nodes
    # Thousands of nodes share a few readings.
    readings = dict.fromkeys(chain(by_node.values(), (group.reading for group in series.groups)))
    is_labelled = any(isinstance(reading, str) for reading in readings)
    labels = {label: at for at, label in enumerate(dict.fromkeys(map(str, readings)))} if is_labelled else {}
    encoded: dict[Reading | None, Any] = {
        reading: labels[str(reading)] if is_labelled else json_number(reading) for reading in readings
    }
    numbers = dict(zip(ids, range(len(ids)), strict=True)) if series.groups else {}
    partial = set(series.partial)
    return {
        "key": series.key,
        "title": series.title,
        "label": series.label or series.title,
        "reduce": series.reduce,
        "unit": series.unit,
        "noun": series.noun,
        "scale": series.scale,
        "absent": series.absent,
        "note": series.note,
        "isListed": series.listed,
        "labels": list(labels) if is_labelled else None,
        "nodes": list(map(encoded.get, map(by_node.get, ids))),
        "values": [
            json_number(series.values[value]) if value in series.values else None
            for value in (values if series.values else ())
        ],
        "groups": [
            {"nodes": [numbers[id] for id in group.ids], "reading": encoded[group.reading]}
            for group in series.groups
        ],
        "partial": [at for at, id in enumerate(ids if partial else ()) if id in partial],
    }


def _from_outputs(series: Series) -> dict[str, Reading]:
    outputs: dict[Node, list[float]] = {}
    for value, reading in series.values.items():
        outputs.setdefault(value.producer, []).append(reading)
    return {node.id: _reduced(readings, series.reduce) for node, readings in outputs.items()}


def _reduced(readings: list[float], reduce: Reduce) -> float:
    # Python's max and min would let a NaN through or not by its place.
    return float(_REDUCERS[reduce](readings) if all(map(math.isfinite, readings)) else sum(readings))


def json_number(reading: Any) -> float | str:
    """JSON has no NaN or infinity, so they travel as the words that JavaScript's `Number` reads."""
    if isinstance(reading, int):
        return reading if abs(reading) < _EXACT_INTEGERS else float(max(-(10**300), min(10**300, reading)))
    number = float(reading)
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
