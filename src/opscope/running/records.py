"""What is remembered of each tensor, and the witness that takes it down as the model runs."""

from collections.abc import Container, Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from opscope.formats.heap import Heap
from opscope.formats.runner import Array, FusedAttention
from opscope.ir import Model, Quantization, Value
from opscope.running.copies import Copier, frozen_copy
from opscope.running.planes import Planes, attention_planes, attention_shape, plane_axes, planes_of
from opscope.running.progress import Progress
from opscope.running.summary import SAMPLE_SIZE, Summary, is_numeric, real_numbers, sample_of, summarize


class Place(NamedTuple):
    """A value, in a form that holds for every copy of its model."""

    id: str
    slot: int

    def value_in(self, model: Model) -> Value:
        return model[self.id].outputs[self.slot]


def place_of(value: Value) -> Place:
    return Place(value.producer.id, value.producer.outputs.index(value))


@dataclass(frozen=True, slots=True)
class Record:
    """`array` is as the runtime had it. All else is of the real numbers that it stands for."""

    dtype: str
    shape: tuple[int, ...]
    summary: Summary
    quantization: Quantization | None = None
    # The lowest and highest of a quantized tensor's integers.
    stored: tuple[int, int] | None = None
    array: Array | None = None
    # These two stand in for an array that was not kept.
    sample: Array | None = None
    planes: Planes | None = None

    def numbers(self) -> Array | None:
        return None if self.array is None else real_numbers(self.array, self.quantization)

    @property
    def is_numeric(self) -> bool:
        return not self.dtype.startswith(("object", "str", "bytes", "void", "date", "time"))

    def sampled(self) -> Array:
        if self.array is not None and not (self.quantization and len(self.quantization.scale) > 1):
            return real_numbers(sample_of(self.array), self.quantization)
        numbers = self.numbers()
        return (
            sample_of(numbers) if numbers is not None else np.empty(0) if self.sample is None else self.sample
        )


@dataclass(frozen=True, slots=True)
class AttentionRecord:
    shape: tuple[int, ...]
    operands: FusedAttention | None = None
    planes: Planes | None = None


def record_of(array: Array, quantization: Quantization | None = None, numbers: Array | None = None) -> Record:
    """With no elements. `numbers` are the real numbers, if they are at hand."""
    numbers = real_numbers(array, quantization) if numbers is None else numbers
    if numbers is array or quantization is None or not array.size:
        return Record(array.dtype.name, array.shape, summarize(numbers))
    stored = int(array.min()), int(array.max())
    return Record(array.dtype.name, array.shape, summarize(numbers), quantization, stored)


class Collector:
    """Keeps the tensors in `wanted`, and others for as long as `budget` bytes last."""

    def __init__(
        self, wanted: Container[Hashable], budget: float, channels_last: bool, progress: Progress
    ) -> None:
        self._wanted = wanted
        self._budget = budget
        self._heap = Heap()
        self._channels_last = channels_last
        self.advanced = progress.advanced
        self.restart()

    def restart(self) -> None:
        self.values: dict[Hashable, Record] = {}
        self.gradients: dict[Hashable, Record] = {}
        self.attentions: dict[Hashable, AttentionRecord] = {}
        self._room = self._budget
        self._copy = Copier().copy

    def saw(self, key: Hashable, array: Array, quantization: Quantization | None = None) -> None:
        self.values[key] = self._record(key, array, quantization)

    def saw_weight(self, key: Hashable, array: Array, quantization: Quantization | None = None) -> None:
        numbers = real_numbers(array, quantization)
        record = record_of(array, quantization, numbers)
        if array.size <= SAMPLE_SIZE:
            self.values[key] = replace(record, array=frozen_copy(array))
        else:
            self.values[key] = replace(record, sample=sample_of(numbers))

    def saw_gradient(self, key: Hashable, array: Array) -> None:
        self.gradients[key] = self._record(key, array, None)

    def saw_attention(self, key: Hashable, attention: FusedAttention) -> None:
        query, keys, mask = attention.query, attention.key, attention.mask
        if self._keeps(key, query.nbytes + keys.nbytes + (0 if mask is None else mask.nbytes)):
            mask = None if mask is None else self._copy(mask)
            operands = replace(attention, query=self._copy(query), key=self._copy(keys), mask=mask)
            self.attentions[key] = AttentionRecord(attention_shape(attention), operands)
        else:
            self.attentions[key] = AttentionRecord(
                attention_shape(attention), None, attention_planes(attention)
            )

    def _keeps(self, key: Hashable, size: int) -> bool:
        if key in self._wanted:
            return True
        if size > self._room:
            return False
        self._room -= size
        return True

    def _record(self, key: Hashable, array: Array, quantization: Quantization | None) -> Record:
        numbers = real_numbers(array, quantization)
        record = record_of(array, quantization, numbers)
        # A tensor no larger than its sample is its own.
        if array.size <= SAMPLE_SIZE or self._keeps(key, array.nbytes):
            return replace(record, array=self._copy(array))
        self._heap.passed(array.nbytes)
        if not is_numeric(array):
            return record
        planes = planes_of(numbers, plane_axes(array.shape, self._channels_last))
        return replace(record, sample=sample_of(numbers), planes=planes)
