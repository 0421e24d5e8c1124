"""Arithmetic on symbolic sizes, and how they are written."""

import itertools
import operator
import random

import pytest

from opscope.ir import dims
from opscope.ir.notation import ShortNames, dimension_text
from opscope.ir.polynomial import Polynomial

OPERATIONS = {
    dims.add: operator.add,
    dims.subtract: operator.sub,
    dims.multiply: operator.mul,
    dims.minimum: min,
    dims.maximum: max,
    dims.divide: operator.floordiv,
    dims.divide_up: lambda a, b: -(-a // b),
    dims.divide_toward_zero: lambda a, b: int(a / b),
}
POINTS = [{"h": h, "batch size": b} for h, b in itertools.product((1, 2, 3, 7, 16, 33), (1, 2, 5))]


def test_a_simplified_size_has_the_value_of_the_steps_that_made_it():
    chosen, compared = random.Random(0), 0
    for _ in range(500):
        pool = [(name, [point[name] for point in POINTS]) for name in POINTS[0]]
        for _ in range(5):
            symbolic, plain = chosen.choice(list(OPERATIONS.items()))
            number = chosen.choice((-3, -1, 1, 2, 2, 3, 4, 7))
            left, lefts = chosen.choice(pool[-2:])
            right, rights = chosen.choice([chosen.choice(pool), *[(number, [number] * len(POINTS))] * 2])
            if 0 not in rights and (size := symbolic(left, right)) is not None:
                pool.append((size, list(map(plain, lefts, rights))))
                assert [Polynomial.of(size).evaluate(point) for point in POINTS] == pool[-1][1], size
                compared += 1
    assert compared > 2000


@pytest.mark.parametrize(
    ("dim", "text"),
    [
        ("floor((floor(n/8 - 1/8) + 2)/2)", "⌈n/16⌉"),
        ("(((n - 1)//2)//8) + 1", "⌈n/16⌉"),
        ("TruncToInt(0.5*ToFloat(s))", "⌊s/2⌋"),
        ("Min(512, seq)", "min(seq,512)"),
        ("min(min(seq, 512), 3)", "min(seq,3)"),
        ("past + 2*seq", "(past+2·seq)"),
        ("2*'batch size'", "2·batch size"),
        ("batch-size", "batch-size"),
        ("Mod(s, 3)", "Mod(s,3)"),
        ("n**2", "n²"),
        ("n // 0", "(n//0)"),
    ],
)
def test_sizes_are_written_as_a_person_would(dim, text):
    assert dimension_text(dim) == text


def test_long_sizes_get_short_names_that_the_model_does_not_use():
    names = ShortNames(lambda: {"d1"})
    label = names.label(
        (
            "batch_size",
            64,
            "floor(('p2o.DynamicDimension.1' + 15)/16)",
            "a*b*c*floor(height/2)*floor(width/2)",
        )
    )
    assert label.text == "batch×64×⌈d2/16⌉×d3"
    assert label.names == {"d2": "p2o.DynamicDimension.1", "d3": "a·b·c⌊height/2⌋⌊width/2⌋"}
    assert names.label(("p2o.DynamicDimension.1",)).text == "d2"
