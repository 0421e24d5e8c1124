"""Patterns over steps, written as the expression that they match."""

from collections.abc import Callable
from dataclasses import dataclass, field

from opscope.structure.concepts.steps import Step

_COMMUTATIVE = frozenset({"add", "mul"})


@dataclass(slots=True)
class Match:
    # Those that an `op` matched.
    steps: list[Step] = field(default_factory=list)
    named: dict[str, Step] = field(default_factory=dict)

    def undo(self, steps: int, names: int) -> None:
        del self.steps[steps:]
        while len(self.named) > names:
            self.named.popitem()


# It is given None for an operand that is no data.
Pattern = Callable[[Step | None, Match], bool]


def match(pattern: Pattern, step: Step) -> Match | None:
    found = Match()
    return found if pattern(step, found) else None


def anything(step: Step | None, found: Match) -> bool:
    return True


def constant(step: Step | None, found: Match) -> bool:
    return step is None


def data(name: str) -> Pattern:
    """Any step, but the same one wherever the name is used. It stays outside the match."""
    return lambda step, found: step is not None and found.named.setdefault(name, step) is step


def op(words: str, *operands: Pattern, name: str = "", in_any_order: bool = False) -> Pattern:
    """A step with one of the words, whose first operands match. Those of add and mul may be swapped."""
    allowed = frozenset(words.split())
    may_swap = len(operands) == 2 and (in_any_order or allowed <= _COMMUTATIVE)
    orders = (operands, operands[::-1]) if may_swap else (operands,)

    def matches(step: Step | None, found: Match) -> bool:
        if step is None or step.word not in allowed or len(step.args) < len(operands):
            return False
        steps, names = len(found.steps), len(found.named)
        for order in orders:
            for pattern, arg in zip(order, step.args, strict=False):
                if not pattern(arg, found):
                    break
            else:
                if not name or found.named.setdefault(name, step) is step:
                    found.steps.append(step)
                    return True
            found.undo(steps, names)
        return False

    return matches


def either(*patterns: Pattern) -> Pattern:
    def matches(step: Step | None, found: Match) -> bool:
        for pattern in patterns:  # noqa: SIM110, as a generator is twice as slow
            if pattern(step, found):
                return True
        return False

    return matches
