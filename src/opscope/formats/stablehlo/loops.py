"""What a `while` leaves unchanged, and how often it turns if it only counts."""

from collections.abc import Callable
from dataclasses import dataclass

from opscope.formats.stablehlo.records import Block, Operation

# The integer that a value is known to be, by the value's number.
Integers = Callable[[int], int | None]


@dataclass(frozen=True)
class Counter:
    slot: int
    turns: int


def unchanged_slots(loop: Operation) -> set[int]:
    body = loop["regions"][1][0]
    pairs = zip(body["arguments"], body["operations"][-1]["operands"], strict=False)
    return {slot for slot, (argument, result) in enumerate(pairs) if argument["number"] == result}


def counter_of(loop: Operation, outer: Integers) -> Counter | None:
    """Of a loop like `for (i = start; i < end; i += step)`."""
    [test], [body] = loop["regions"]
    unchanged = unchanged_slots(loop)

    def integer(block: Block, number: int) -> int | None:
        slot = _slot_of(block, number)
        if slot is not None:
            return outer(loop["operands"][slot]) if slot in unchanged else None
        maker = _maker(block, number)
        elements = maker.get("constant", {}).get("elements", []) if maker else [outer(number)]
        return elements[0] if len(elements) == 1 and type(elements[0]) is int else None

    comparison = _maker(test, test["operations"][-1]["operands"][0])
    if comparison is None or comparison["attrs"].get("comparison_direction") != "LT":
        return None
    slot = _slot_of(test, comparison["operands"][0])
    addition = None if slot is None else _maker(body, body["operations"][-1]["operands"][slot])
    if slot is None or addition is None or not addition["op"].endswith(".add"):
        return None
    others = [number for number in addition["operands"] if _slot_of(body, number) != slot]
    start, end = outer(loop["operands"][slot]), integer(test, comparison["operands"][1])
    step = integer(body, others[0]) if len(others) == 1 else None
    if start is None or end is None or step is None or step < 1:
        return None
    return Counter(slot, max(0, -((start - end) // step)))


def _slot_of(block: Block, number: int) -> int | None:
    return next((slot for slot, it in enumerate(block["arguments"]) if it["number"] == number), None)


def _maker(block: Block, number: int) -> Operation | None:
    return next(
        (it for it in block["operations"] if any(made["number"] == number for made in it["results"])), None
    )
