"""Counts of statements that were compared with a runtime."""

from collections import Counter
from dataclasses import dataclass, field

from opscope.ir.polynomial import Polynomial

# A value as loaded, with its symbols; the same value with `dims`; an operator's MACs; a split that ran.
KINDS = ("symbolic", "sized", "macs", "stages")


@dataclass
class Tally:
    compared: Counter = field(default_factory=Counter)
    unknown: dict = field(default_factory=lambda: {kind: [] for kind in KINDS})
    wrong: list = field(default_factory=list)

    def value(self, kind, where, value, dtype, shape, symbols):
        """A stated type is wrong if any part of it is, and unknown if any part is not stated."""
        stated = value.shape and [
            None if dim is None else Polynomial.of(dim).evaluate(symbols) for dim in value.shape
        ]
        fits = stated is None or (
            len(stated) == len(shape) and all(a in (None, b) for a, b in zip(stated, shape, strict=True))
        )
        is_right = fits and value.dtype in ("", dtype)
        is_known = value.dtype and stated is not None and None not in stated
        described = f"{where}: {value.name} of {value.producer.op} is {dtype}{list(shape)}, not {value.type}"
        self.record(kind, described, is_right, is_known)

    def record(self, kind, described, is_right, is_known=True):
        self.compared[kind] += 1
        if not is_right:
            self.wrong.append(f"{kind}, {described}")
        elif not is_known:
            self.unknown[kind].append(described)

    def row(self, title):
        cells = (f"{self.compared[kind]:,} ({len(self.unknown[kind]):,} unknown)" for kind in KINDS)
        return f"| {title} | {' | '.join(cells)} | {len(self.wrong):,} |"
