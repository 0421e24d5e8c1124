"""A tensor that the view can show: its figures, a small picture, and any of its matrices on request."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from opscope.formats.runner import Array
from opscope.ir import Model, OpscopeError, Value
from opscope.ir.errors import quoted
from opscope.pages.tensors.looks import Look, scores_shape
from opscope.pages.tensors.pictures import encode_planes, histogram, number_text, top_classes
from opscope.running.labels import Labels
from opscope.running.planes import (
    MOST_HEADS,
    MOST_MAPS,
    Planes,
    attention_planes,
    attention_weights,
    planes_of,
    shrunk,
)
from opscope.running.records import AttentionRecord, Place, Record, place_of
from opscope.running.summary import mask_level, real_numbers
from opscope.running.targets import Targets
from opscope.structure import Role
from opscope.structure.subjects import Subjects

Part = Literal["value", "attention", "gradient", "difference"]
# What a box shows under these colours. js/src/graph/tensors.ts has the same.
PART_BY_SERIES: dict[str, Part] = {"gradient": "gradient", "error": "difference", "added_error": "difference"}

# With the view's own code, a saved page then stays under 3 MB.
_MOST_CELLS = 1_600_000
_COLORS = 3
_FULL_SIDE = 224
_MOST_SPELLED_OUT = 8


@dataclass(frozen=True)
class Exhibit:
    place: Place
    part: Part
    record: Record | AttentionRecord
    look: Look | None
    # Those of its matrices' rows and columns.
    axes: tuple[int, int]
    # For the panel, when the tensor is not there.
    advice: str
    # Reads a weight again.
    read: Callable[[], Array] | None = None

    def planes(self) -> Planes | None:
        record = self.record
        if isinstance(record, AttentionRecord):
            return attention_planes(record.operands) if record.operands else record.planes
        numbers = record.numbers()
        return record.planes if numbers is None else planes_of(numbers, self.axes)

    @property
    def is_kept(self) -> bool:
        whole = self.record.operands if isinstance(self.record, AttentionRecord) else self.record.array
        return whole is not None or self.read is not None


@dataclass(frozen=True)
class Gallery:
    exhibits: Sequence[Exhibit]
    labels: Labels = field(default_factory=lambda: Labels((), {}))

    def encode(self, model: Model, value_number: Mapping[Value, int]) -> dict[str, Any]:
        tensors = [
            self._entry(it) | {"number": number, "value": value_number[it.place.value_in(model)]}
            for number, it in enumerate(self.exhibits)
        ]
        room = _MOST_CELLS
        # Images and attention tell most. Those of one look get like shares of what is left.
        for look, most in ((Look.IMAGE, MOST_MAPS), (Look.HEADS, MOST_HEADS), (Look.MAPS, MOST_MAPS)):
            numbers = [number for number, it in enumerate(self.exhibits) if it.look is look]
            for done, number in enumerate(numbers):
                exhibit = self.exhibits[number]
                if room <= 0 or (planes := exhibit.planes()) is None:
                    continue
                size, is_few = planes.cells[0].size, planes.total <= _COLORS
                count = _COLORS if is_few else max(1, min(room // (len(numbers) - done) // size, most))
                is_image = (
                    look is Look.IMAGE and planes.total in (1, _COLORS) and len(exhibit.record.shape) > 3
                )
                kind = "image" if is_image else "heads" if look is Look.HEADS else "maps"
                tensors[number]["picture"] = {"kind": kind, **encode_planes(planes, count, is_image)}
                room -= size * min(count, len(planes.indices))
        return {"tokens": self.labels.tokens, "list": tensors}

    def _entry(self, exhibit: Exhibit) -> dict[str, Any]:
        record = exhibit.record
        entry: dict[str, Any] = {
            "part": exhibit.part,
            "shape": record.shape,
            "axes": exhibit.axes,
            "advice": "" if exhibit.is_kept else exhibit.advice,
            "facts": [] if isinstance(record, AttentionRecord) else _facts(record),
        }
        if isinstance(record, Record) and record.summary.count > _MOST_SPELLED_OUT and record.is_numeric:
            entry["histogram"] = histogram(record.sampled(), record.summary)
        if (
            isinstance(record, Record)
            and exhibit.look is Look.TOP
            and (numbers := record.numbers()) is not None
        ):
            scores = numbers.reshape(scores_shape(record.shape))
            entry["top"] = top_classes(scores[(0, -1)[: scores.ndim - 1]], self.labels.classes)
            entry["topOf"] = "of the last position" if scores.ndim == 3 else ""
        return entry

    def pin(self, model: Model, target: Any, color_by: str) -> dict[str, Any]:
        """A group's attention if it has just one; else its output, or the part that the colours are of."""
        subjects = Subjects(model)
        nodes = subjects.nodes_of(target)
        ids = {node.id for node in nodes}
        heads = [at for at, it in enumerate(self.exhibits) if it.look is Look.HEADS and it.place.id in ids]
        place = place_of(Targets(model).value_of(target, {it.place for it in self.exhibits}))
        own = {it.part: at for at, it in enumerate(self.exhibits) if it.place == place}
        number = (
            heads[0] if len(heads) == 1 else own.get(PART_BY_SERIES.get(color_by, "value"), own.get("value"))
        )
        if number is None:
            raise OpscopeError(f"the run has no tensor for {quoted(place.id)}")
        first = next((node for node in nodes if subjects.structure.roles[node] is Role.DATA), nodes[0]).id
        return {
            "tensor": number,
            "node": first if len(ids) == 1 else self.exhibits[number].place.id,
            "from": first,
        }

    def matrix(self, number: int, at: Sequence[int]) -> dict[str, Any] | str:
        """The matrix through the element at `at`, and that element. Else a sentence that says why not."""
        exhibit = self.exhibits[number]
        record, shape = exhibit.record, exhibit.record.shape
        if not exhibit.is_kept:
            return exhibit.advice
        if len(at) != len(shape) or not all(0 <= index < size for index, size in zip(at, shape, strict=True)):
            return "There is no such element."
        if isinstance(record, AttentionRecord):
            assert record.operands
            plane, floor = attention_weights(record.operands, at[0], at[1]), -np.inf
            element = number_text(plane[at[2], at[3]], 7)
        else:
            try:
                array = exhibit.read() if exhibit.read and record.array is None else record.array
            except OpscopeError as error:
                return f"It cannot be read: {error}."
            assert array is not None
            numbers = real_numbers(array, record.quantization)
            element = _element_text(array[tuple(at)])
            if record.quantization:
                element = f"{_element_text(numbers[tuple(at)])} (stored as {element})"
            if not record.is_numeric:
                return {"element": element}
            through = tuple(slice(None) if axis in exhibit.axes else index for axis, index in enumerate(at))
            plane = np.atleast_2d(numbers[through])
            floor = mask_level(record.dtype)
        with np.errstate(all="ignore"):
            cells = shrunk(plane, _FULL_SIDE, floor)[None]
        picture = encode_planes(Planes(cells, (0,), 1, cells[0].shape == plane.shape), 1)
        return {"element": element, "picture": {"kind": "maps", **picture}}


def _element_text(element: Any, digits: int = 7) -> str:
    plain = element.item() if hasattr(element, "item") else element
    return number_text(plain, digits) if isinstance(plain, float) else str(plain)[:200]


def _facts(record: Record) -> list[tuple[str, str]]:
    summary, array = record.summary, record.array
    facts = []
    if array is not None and summary.count <= _MOST_SPELLED_OUT:
        elements = real_numbers(array, record.quantization) if record.quantization else array
        facts.append(("data", ", ".join(_element_text(it, 4) for it in np.ravel(elements)) or "empty"))
    elif record.is_numeric and summary.ordinary:
        facts.append(("range", f"{number_text(summary.low)} … {number_text(summary.high)}"))
        facts.append(("mean, sd", f"{number_text(summary.mean)}, {number_text(summary.deviation)}"))
        if summary.zeros:
            facts.append(("zeros", f"{number_text(100 * summary.zeros / summary.count)} %"))
    if record.quantization and record.stored:
        facts.append(
            (
                "stored as",
                f"{record.dtype}, {number_text(record.stored[0])} … {number_text(record.stored[1])}",
            )
        )
    counts = {"NaN": summary.nans, "+∞": summary.positive_infinities, "−∞": summary.negative_infinities}
    counts["masked"] = summary.masked
    return facts + [(name, f"{count:,} of {summary.count:,}") for name, count in counts.items() if count]
