"""Runs a few operators on sample numbers, to tell which function they spell out."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, pvariance

Vector = Sequence[float]
# Off centre and on both sides of every knee, so that no two of the known functions agree on them.
SAMPLES: Vector = (-4.0, -2.5, -1.1, -0.3, 0.6, 1.4, 2.6, 3.5, 7.0)
# Constants may have been rounded to 16 or 8 bits.
_TOLERANCE = 0.006


def sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(-x))


def clip(x: float, low: float, high: float) -> float:
    return min(max(x, low), high)


POINTWISE: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "pow": math.pow,
    "square": lambda x: x * x,
    "squared_difference": lambda x, y: (x - y) ** 2,
    "sqrt": math.sqrt,
    "rsqrt": lambda x: 1 / math.sqrt(x),
    "reciprocal": lambda x: 1 / x,
    "exp": math.exp,
    "log": math.log,
    "erf": math.erf,
    "erfc": math.erfc,
    "abs": abs,
    "maximum": max,
    "minimum": min,
    "clip": clip,
    "relu": lambda x: max(x, 0),
    "relu6": lambda x: clip(x, 0, 6),
    "sigmoid": sigmoid,
    "tanh": math.tanh,
    "softplus": lambda x: math.log1p(math.exp(x)),
    "hardsigmoid": lambda x, slope: clip(slope * x + 0.5, 0, 1),
}
# The samples stand for an axis of `length` numbers.
REDUCTIONS: dict[str, Callable[[Vector, int], float]] = {
    "mean": lambda xs, length: fmean(xs),
    "sum": lambda xs, length: fmean(xs) * length,
    "length": lambda xs, length: math.sqrt(fmean(x * x for x in xs) * length),
    "max": lambda xs, length: max(xs),
    "variance": lambda xs, length: pvariance(xs),
}

# An operand is a number, or the place of an earlier line as text. The input's place is "0".
Line = tuple[str, tuple[str | float, ...]]


@dataclass(frozen=True)
class Program:
    lines: tuple[Line, ...]
    # Of the axis that its reductions remove. 0 if it has none, or if that is unknown.
    length: int = 0

    def run(self) -> Vector | None:
        """None if the arithmetic fails on the samples, or an operator has the wrong operands."""
        results: list[Vector] = [SAMPLES]
        try:
            for word, operands in self.lines:
                columns = [
                    results[int(it)] if isinstance(it, str) else [it] * len(SAMPLES) for it in operands
                ]
                if word in REDUCTIONS:
                    results.append([REDUCTIONS[word](columns[0], self.length)] * len(SAMPLES))
                else:
                    results.append([POINTWISE[word](*row) for row in zip(*columns, strict=True)])
        except (ArithmeticError, ValueError, TypeError, LookupError, AttributeError):
            return None
        return results[-1]


def agree(found: Vector, expected: Vector) -> bool:
    scale = max(map(abs, expected))
    return all(
        abs(one - other) <= _TOLERANCE * (abs(other) + min(1, scale))
        for one, other in zip(found, expected, strict=True)
    )
