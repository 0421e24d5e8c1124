"""What differs between the two nodes of each pair.

An edit is reported where it was made. So a type is no change if it follows from an operand's new type,
nor is an operand that is the old one but for nodes inserted, removed or rewritten on the way.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Literal

import numpy as np

from opscope.analysis.diff.flow import NONE, Flow, Wrapper
from opscope.analysis.diff.labels import digest, frozen, function_attrs, is_literal, title
from opscope.analysis.diff.matching import Matching
from opscope.analysis.diff.types import renamed_symbols, types_differ
from opscope.ir import Node, OpscopeError, Value
from opscope.ir.constants import ExternalData, LiveData, Unwatched
from opscope.ir.errors import quoted
from opscope.operators.facts import attrs_with_defaults

DifferenceKind = Literal["op", "attribute", "type", "operand", "value", "weights", "place"]
# The slots of one operand in the old node and in the new, with None where a node lacks it.
Slots = tuple[int | None, int | None]

# How many nodes may lie between an old operand and the new one, for it to be the same operand.
_LONGEST_DETOUR = 256


@dataclass(frozen=True, slots=True)
class Difference:
    """One thing that changed. `name` tells which attribute, operand or output; None is for what is absent."""

    kind: DifferenceKind
    name: str
    old: Any
    new: Any


@dataclass(frozen=True, slots=True)
class Change:
    before: Node
    after: Node
    differences: tuple[Difference, ...]


class Comparison:
    def __init__(self, matching: Matching, wrappers: Mapping[Wrapper, Wrapper], weights: bool) -> None:
        self._matching, self._weights = matching, weights
        self._old, self._new = old, new = matching.before.flow, matching.after.flow
        pairs = [(a, b) for b, a in enumerate(matching.backward) if a != NONE and not new.is_function(b)]
        inputs = [(a, b) for a, b in pairs if new.nodes[b].kind == "input" and new.holder[b] == new.main]
        self._symbols = renamed_symbols(
            [(old.nodes[a].outputs[0], new.nodes[b].outputs[0]) for a, b in inputs]
        )
        self._swapped = self._swapped_weights(pairs)
        self._moved = self._moved_in_signature()
        self._function_differences = dict(self._compare_functions())

        # By pair: the operands that do not come straight from the same node as before.
        self.rewired: dict[tuple[int, int], list[Slots]] = {}
        # How many nodes have another type only because an operand has.
        self.retyped = 0
        # The weights that both models read from one object, where a write would have gone unnoticed.
        self.uncompared: list[Node] = []
        changes: dict[tuple[Node, Node], Change] = {}
        for a, b in pairs:
            if differences := tuple(self._compare(a, b)):
                changes.setdefault(
                    (old.nodes[a], new.nodes[b]), Change(old.nodes[a], new.nodes[b], differences)
                )
        for first, second in wrappers.items():
            differences = (
                *_attribute_differences(first.call.attrs, second.call.attrs),
                *_attribute_differences(
                    function_attrs(old.model, first.body), function_attrs(new.model, second.body), "function "
                ),
            )
            if differences:
                changes[first.call, second.call] = Change(first.call, second.call, differences)
        self.changes = list(changes.values())

    def _compare(self, a: int, b: int) -> list[Difference]:
        before, after = self._matching.before, self._matching.after
        old, new = self._old.nodes[a], self._new.nodes[b]
        found: list[Difference] = []
        old_callee, new_callee = self._old.callee(a), self._new.callee(b)
        calls_another = (
            NONE not in (old_callee, new_callee) and self._matching.forward[old_callee] != new_callee
        )
        if before.ops[a] != after.ops[b] or calls_another:
            found.append(Difference("op", "", title(old), title(new)))
        if new.kind == "constant":
            found += self._constant_differences(a, b)
        elif before.ops[a] != after.ops[b]:
            found += _attribute_differences(old.attrs, new.attrs) if old.kind == new.kind else ()
        elif before.labels[a] != after.labels[b]:
            old_attrs = attrs_with_defaults(self._old.model, old)
            found += _attribute_differences(old_attrs, attrs_with_defaults(self._new.model, new))
        found += self._function_differences.get(b, ())
        if slots := self._unequal_operands(a, b):
            self.rewired[a, b] = slots
            found += self._operand_differences(a, b, slots)
        if self._matching.forward[self._old.holder[a]] != self._new.holder[b] and self._has_moved(a, b):
            found.append(Difference("place", "", _place(self._old, a), _place(self._new, b)))
        if b in self._moved:
            found.append(self._moved[b])
        if types := self._type_differences(old, new):
            if found or not self._has_new_operand_types(a, b):
                found += types
            else:
                self.retyped += 1
        return found

    # Types

    def _type_differences(self, old: Node, new: Node) -> list[Difference]:
        if len(old.outputs) != len(new.outputs):
            return [
                Difference(
                    "type", "", *(", ".join(v.type or "?" for v in node.outputs) for node in (old, new))
                )
            ]
        return [
            Difference(
                "type", (role or str(port)) if len(new.outputs) > 1 else "", _type(first), _type(second)
            )
            for port, (first, second, role) in enumerate(
                zip(old.outputs, new.outputs, new.output_names, strict=True)
            )
            if types_differ(first, second, self._symbols)
        ]

    def _has_new_operand_types(self, a: int, b: int) -> bool:
        """Also where the type may follow from a literal, a region or a function that changed."""
        old, new, matching = self._old, self._new, self._matching
        if (
            (a, b) in self.rewired
            or len(new.sources[b]) > len(new.nodes[b].inputs)
            or new.holder[b] != new.main
        ):
            return bool(new.sources[b])
        for slot, (first, second) in enumerate(zip(old.operands(a), new.operands(b), strict=False)):
            values = old.operand_value(a, slot), new.operand_value(b, slot)
            if values[0] is None or values[1] is None:
                continue
            is_shape = (
                values[1].dtype == "int64" and len(values[1].shape or ()) <= 1 and bool(new.sources[second])
            )
            if is_shape or matching.before.literals.get(first) != matching.after.literals.get(second):
                return True
            if types_differ(values[0], values[1], self._symbols):
                return True
        return False

    # Constants

    def _constant_differences(self, a: int, b: int) -> Iterator[Difference]:
        old, new = self._old.nodes[a], self._new.nodes[b]
        if self._weights:
            _check_unchanged(old.outputs[0], "before")
            _check_unchanged(new.outputs[0], "after")
        first, second = self._matching.before.literals.get(a), self._matching.after.literals.get(b)
        if first is not None and second is not None:
            if frozen(first) != frozen(second):
                yield Difference("value", "", first, second)
        elif self._weights and not (is_literal(old) and is_literal(new)):
            if _share_unwatched_data(old.outputs[0], new.outputs[0]):
                self.uncompared.append(new)
            else:
                yield from _weight_differences(old.outputs[0], new.outputs[0])
        elif b in self._swapped:
            yield Difference("weights", "name", old.name, new.name)

    def _swapped_weights(self, pairs: list[tuple[int, int]]) -> set[int]:
        """A few weights that traded places leave the structure as it was, and only their names tell."""
        old, new = self._old.nodes, self._new.nodes
        weights = [(a, b) for a, b in pairs if new[b].kind == "constant" and not is_literal(new[b])]
        renamed = [(a, b) for a, b in weights if old[a].name != new[b].name]
        is_trade = {old[a].name for a, _ in renamed} == {new[b].name for _, b in renamed}
        return {b for _, b in renamed} if is_trade and 2 * len(renamed) <= len(weights) else set()

    # Functions and places

    def _compare_functions(self) -> Iterator[tuple[int, list[Difference]]]:
        """A function's attributes are reported on its calls, or if it has none, on its first output."""
        old, new = self._old, self._new
        for name, b in new.functions.items():
            if (a := self._matching.backward[b]) == NONE:
                continue
            first, second = old.model.functions[old.nodes[a].name], new.model.functions[name]
            if differences := _attribute_differences(
                function_attrs(old.model, first), function_attrs(new.model, second), "function "
            ):
                outputs = [end for end in new.sources[b] if new.nodes[end].kind == "output"]
                for item in [call for call, _ in new.users[b]] or outputs[:1]:
                    yield item, differences

    def _moved_in_signature(self) -> dict[int, Difference]:
        old, new = self._old, self._new
        moved = {}
        for owner, partner in enumerate(self._matching.forward):
            if partner == NONE or not (old.is_function(owner) or old.nodes[owner].regions):
                continue
            olds = [end for end in old.sources[owner] if end != NONE and old.holder[end] == owner]
            news = [end for end in new.sources[partner] if end != NONE and new.holder[end] == partner]
            for kind in ("input", "output"):
                was = {
                    self._matching.forward[end]: at
                    for at, end in enumerate(e for e in olds if old.nodes[e].kind == kind)
                }
                now = [end for end in news if new.nodes[end].kind == kind]
                if was.keys() == set(now):
                    moved.update(
                        {b: Difference("place", kind, was[b], at) for at, b in enumerate(now) if was[b] != at}
                    )
        return moved

    def _has_moved(self, a: int, b: int) -> bool:
        """Into or out of a region or function that both models have. A constant has no place of its own."""
        is_kept = self._matching.forward[self._old.holder[a]] != NONE
        return self._new.nodes[b].kind != "constant" and (
            is_kept or self._matching.backward[self._new.holder[b]] != NONE
        )

    # Operands

    def _unequal_operands(self, a: int, b: int) -> list[Slots]:
        old, new, matching = self._old, self._new, self._matching
        old_count, new_count = len(old.nodes[a].inputs), len(new.nodes[b].inputs)
        if old_count == new_count:
            return [(slot, slot) for slot in range(new_count) if not matching.same_edge(a, slot, b, slot)]
        olds = [
            (NONE if source == NONE else matching.forward[source], port)
            if source == NONE or matching.forward[source] != NONE
            else None
            for source, port in zip(old.operands(a), old.ports[a], strict=False)
        ]
        news = list(zip(new.operands(b), new.ports[b], strict=False))
        return [
            (first, second)
            for first, second in _aligned(olds, news)
            if (first is not None and old.sources[a][first] != NONE)
            or (second is not None and new.sources[b][second] != NONE)
        ]

    def _operand_differences(self, a: int, b: int, slots: list[Slots]) -> Iterator[Difference]:
        old, new = self._old, self._new
        is_replaced = self._matching.before.ops[a] != self._matching.after.ops[b]
        for first, second in slots:
            was = NONE if first is None else old.sources[a][first]
            now = NONE if second is None else new.sources[b][second]
            if is_same_operand(self._matching, was, now):
                continue
            # Another operator has its own way to take sizes and axes.
            if is_replaced and (
                was in self._matching.before.literals or now in self._matching.after.literals
            ):
                continue
            node, slot = (old.nodes[a], first) if second is None else (new.nodes[b], second)
            yield Difference(
                "operand",
                node.input_names[slot or 0] or str(slot),
                None if first is None else old.operand_value(a, first),
                None if second is None else new.operand_value(b, second),
            )


def is_same_operand(matching: Matching, was: int, now: int) -> bool:
    """Whether an operand is the old one, but for nodes inserted, removed or rewritten on the way."""
    if was == NONE or now == NONE or matching.forward[was] == now:
        return False
    if was in matching.before.literals and matching.before.labels[was] == matching.after.labels[now]:
        return True
    if matching.forward[was] == NONE and matching.backward[now] == NONE:
        return True
    if matching.forward[was] == NONE:
        return _leads_to(matching.before.flow, matching.forward, was, matching.backward[now])
    return _leads_to(matching.after.flow, matching.backward, now, matching.forward[was])


def _leads_to(flow: Flow, partners: list[int], start: int, goal: int) -> bool:
    """Whether `start` is unmatched, and computed from `goal` through unmatched items."""
    reached = [start] if partners[start] == NONE else []
    seen = set(reached)
    for item in reached:
        for source in flow.sources[item][:_LONGEST_DETOUR]:
            if source == goal:
                return True
            if (
                source != NONE
                and partners[source] == NONE
                and source not in seen
                and len(seen) < _LONGEST_DETOUR
            ):
                seen.add(source)
                reached.append(source)
    return False


def _aligned(olds: Sequence[object], news: Sequence[object]) -> Iterator[Slots]:
    """The slots that differ, where the lists are of unequal length."""
    start, shorter = 0, min(len(olds), len(news))
    while start < shorter and olds[start] == news[start]:
        start += 1
    end = 0
    while end < shorter - start and olds[-1 - end] == news[-1 - end]:
        end += 1
    old_slots, new_slots = range(start, len(olds) - end), range(start, len(news) - end)
    old_keys, new_keys = {olds[slot] for slot in old_slots}, {news[slot] for slot in new_slots}
    lost = [slot for slot in old_slots if olds[slot] not in new_keys]
    gained = [slot for slot in new_slots if news[slot] not in old_keys]
    # Operands that were only repeated or reordered are all that is left to report.
    yield from zip_longest(lost, gained) if lost or gained else zip_longest(old_slots, new_slots)


def _attribute_differences(
    old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = ""
) -> list[Difference]:
    return [
        Difference("attribute", f"{prefix}{name}", old.get(name), new.get(name))
        for name in {**old, **new}
        if frozen(old.get(name)) != frozen(new.get(name))
    ]


def _weight_differences(old: Value, new: Value) -> Iterator[Difference]:
    """The first of the elements that differ most. Other shapes or dtypes are a difference of type."""
    try:
        first, second = old.data(), new.data()
    except OpscopeError as error:
        raise OpscopeError(f"the weights of {quoted(new.name)} cannot be compared: {error}") from error
    if (first.dtype, first.shape) != (second.dtype, second.shape) or digest(first) == digest(second):
        return
    with np.errstate(all="ignore"):
        if first.dtype.kind in "OSUc":
            gaps = (first != second).astype(np.float64)
        else:
            floats = first.astype(np.float64), second.astype(np.float64)
            gaps = np.nan_to_num(np.abs(floats[0] - floats[1]), nan=np.inf)
            gaps = np.where((floats[0] == floats[1]) | (np.isnan(floats[0]) & np.isnan(floats[1])), 0, gaps)
    at = int(gaps.argmax())
    index = [int(part) for part in np.unravel_index(at, first.shape)]
    yield Difference("weights", str(index), first.item(at), second.item(at))


def _check_unchanged(weight: Value, side: str) -> None:
    """A model reads its weights when asked, so it would pass off the present ones as its own."""
    if not isinstance(weight._data, LiveData) or not weight._data.has_changed():
        return
    if isinstance(weight._data, ExternalData):
        cause, advice = "its external data file was written again", "save each version in a folder of its own"
    else:
        cause = "the tensor that it is read from was changed"
        advice = f"keep a copy before the change: {side} = copy.deepcopy(opscope.load(...))"
    raise OpscopeError(
        f"the weights of `{side}` cannot be compared: {quoted(weight.name)} is no longer what it was when "
        f"that model was loaded, as {cause}. To compare versions, {advice}"
    )


def _share_unwatched_data(old: Value, new: Value) -> bool:
    first, second = (it._data.has_changed if isinstance(it._data, LiveData) else None for it in (old, new))
    return isinstance(first, Unwatched) and isinstance(second, Unwatched) and first.holder is second.holder


def _type(value: Value) -> str:
    quantization = value.quantization
    if quantization is None:
        return value.type
    return f"{value.type}, scale {list(quantization.scale)}, zero point {list(quantization.zero_point)}"


def _place(flow: Flow, item: int) -> str:
    holder = flow.nodes[flow.holder[item]]
    return holder.id or holder.name
