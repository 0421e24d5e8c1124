"""A table of how time and memory grow from a small input to one ten times as large."""

from tests.benchmarks.process import in_fresh_process
from tests.benchmarks.run import USUAL_REPEATS, NoResult
from tests.benchmarks.table import Table, duration, megabytes, times

WARM_UP_SIZE = 100
SIZES = (10_000, 100_000)
MOST_GROWTH = 15


class GrowthTable:
    def __init__(self, run, *columns, usual_repeats=USUAL_REPEATS):
        self._run, self._usual_repeats = run, usual_repeats
        small, large = map(run.scaled, SIZES)
        self.sizes = (WARM_UP_SIZE, small, large)
        figures = (
            f"{what}{at}" for what in ("Time", "Memory") for at in (f", {small:,}", f", {large:,}", " grows")
        )
        self._table = Table(*columns, *figures)

    def measure(self, labels, paths, cost, *arguments):
        """`paths` has a file for each of `sizes`. `cost` takes the warm-up's path, a path and `arguments`."""
        warm_up, *measured = paths
        target = f"both ≤ {MOST_GROWTH}×"
        try:
            small, large = (
                self._run.median(
                    in_fresh_process, cost, warm_up, path, *arguments, usual_repeats=self._usual_repeats
                )
                for path in measured
            )
        except NoResult as failure:
            self._table.row(*labels, str(failure), *[""] * 5, target=target, met=False)
            return
        cells, growths = [], []
        for key, text in (("seconds", duration), ("bytes", megabytes)):
            growths.append(large[key] / small[key] if small[key] else float("inf"))
            cells += [text(small[key]), text(large[key]), times(growths[-1])]
        self._table.row(*labels, *cells, target=target, met=max(growths) <= MOST_GROWTH)
