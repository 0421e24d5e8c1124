"""Markdown tables, printed row by row."""

from typing import ClassVar

# A target of "about 50 ms" is met up to 60.
ABOUT = 1.2


class Table:
    verdicts: ClassVar[list[bool]] = []

    def __init__(self, *columns):
        print()
        _print_row([*columns, "Target", "Met"])
        _print_row(["---"] * (len(columns) + 2))

    def row(self, *cells, target="", met=None):
        """`met` is None where there is no target, or nothing to compare with."""
        if met is not None:
            Table.verdicts.append(bool(met))
        _print_row([*cells, target, "" if met is None else "yes" if met else "**no**"])


def _print_row(cells):
    print(f"| {' | '.join(f'{cell:,}' if isinstance(cell, int) else cell for cell in cells)} |")


def duration(seconds):
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.{0 if seconds >= 0.02 else 1}f} ms"


def megabytes(size):
    return f"{size / 1e6:,.{0 if size >= 1e7 else 1}f} MB"


def times(ratio):
    return f"{ratio:.{0 if ratio >= 100 else 1 if ratio >= 3 else 2}f}×"
