"""What each value is, as far as its picture goes."""

from collections.abc import Mapping
from enum import Enum

from opscope.ir import Model, Node, Value
from opscope.operators import primitive
from opscope.operators.vocabulary import PLUMBING
from opscope.running.records import Record
from opscope.structure.flow import in_order

_SPATIAL = ("conv", "pool", "resize")
_NO_LONGER_SPATIAL = ("matmul", "einsum", "gather", "embedding", "dot_product", "attention", "reshape")
_AFTER_WEIGHTS = PLUMBING | {"dropout", "where", "mul"}
_AFTER_LOGITS = PLUMBING | {"softmax", "log_softmax", "sigmoid", "tanh", "add", "mul", "div", "slice"}
_MOST_STEPS = 12
_SMALLEST_VOCABULARY = 1000


class Look(Enum):
    IMAGE = "image"
    MAPS = "maps"
    HEADS = "heads"
    TOP = "top"


def looks_of(model: Model, records: Mapping[Value, Record], class_count: int) -> dict[Value, Look]:
    """A value with none is shown as a histogram."""
    looks: dict[Value, Look] = {}
    for node in in_order(model.main):
        word = primitive(model, node)
        for value in node.outputs:
            if value in records and node.kind != "constant" and len(shape := records[value].shape) >= 2:
                ranks = {it: len(records[it].shape) for it in node.inputs if it is not None and it in looks}
                before = {looks[it] for it, rank in ranks.items() if rank == len(shape)}
                if word == "softmax" and _weighs_values(model, value):
                    looks[value] = Look.HEADS
                elif len(shape) >= 3 and (look := _spatial_look(node, word, before)):
                    looks[value] = look
    for output in model.main.outputs:
        if looks.get(output) is Look.MAPS:
            looks[output] = Look.IMAGE
        looks.update((value, Look.TOP) for value in _logits(model, output, records, class_count))
    return looks


def _spatial_look(node: Node, word: str, before: set[Look]) -> Look | None:
    """An image that proves to have other than one or three channels is drawn as maps."""
    if node.kind == "input":
        return Look.IMAGE
    if word == "conv" or (Look.MAPS in before and word not in _NO_LONGER_SPATIAL):
        return Look.MAPS
    if Look.IMAGE in before and word not in (*_NO_LONGER_SPATIAL, "linear"):
        return Look.IMAGE
    return Look.MAPS if word in _SPATIAL else None


def _weighs_values(model: Model, weights: Value) -> bool:
    """Whether it is multiplied with something that is no weight, as a router's or a classifier's is not."""
    reached = [weights]
    for value in reached:
        for user in value.consumers:
            word = primitive(model, user)
            if word in ("matmul", "einsum"):
                return True
            if word in _AFTER_WEIGHTS and len(reached) < _MOST_STEPS:
                reached += user.outputs
    return False


def _logits(model: Model, output: Value, records: Mapping[Value, Record], class_count: int) -> list[Value]:
    """The values from a last layer to an output, if they hold one score for each class."""
    if output not in records or not _has_scores(records[output], class_count):
        return []
    size, found, value = records[output].summary.count, [], output
    for _ in range(_MOST_STEPS):
        node, record = value.producer, records.get(value)
        word = primitive(model, node)
        if record and record.summary.count == size and _has_scores(record, class_count):
            found.append(value)
        if word in ("linear", "matmul", "conv", "softmax", "log_softmax") and node.inputs:
            before = node.inputs[0]
            return found + (
                _logits(model, before, records, class_count) if before and "softmax" in word else []
            )
        data = [it for it in node.inputs if it in records and it and it.producer.kind != "constant"]
        if not data or word not in (*_AFTER_LOGITS, "pool", "mean") or (word == "tanh" and value is output):
            break
        value = max(data, key=lambda it: records[it].summary.count)
    return found[:1] if scores_shape(records[output].shape)[-1] == class_count else []


def scores_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Without the axes of one that a convolution leaves."""
    return (*shape[:1], *(size for size in shape[1:] if size != 1))


def _has_scores(record: Record, class_count: int) -> bool:
    shape = scores_shape(record.shape)
    if not shape or shape[-1] < 2 or not record.summary.count or (len(shape) == 1 and len(record.shape) > 1):
        return False
    is_real = record.quantization is not None or "float" in record.dtype
    is_by_position = len(shape) == 3 and (shape[-1] == class_count or shape[-1] >= _SMALLEST_VOCABULARY)
    return is_real and (len(shape) <= 2 or is_by_position)
