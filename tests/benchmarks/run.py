"""What the command line asks of a section."""

import statistics
import time
from dataclasses import dataclass
from pathlib import Path

USUAL_REPEATS = 3
# Once this has passed, set-up included, no further repeat starts.
SLOW_SECONDS = 10


class NoResult(Exception):
    """What was measured crashed or ran out of time. The text goes into its cell of the table."""


@dataclass(frozen=True)
class Run:
    folder: Path
    only: list[str]
    repeats: int | None
    cap: float
    scale: float
    screenshots: Path | None

    def pick(self, choices, usual=None):
        """The choices that --only names, or else the usual ones, which are all unless given."""
        return [choice for choice in choices if choice in self.only] or list(usual or choices)

    def scaled(self, size):
        return max(1, round(size * self.scale))

    def median(self, measure, *arguments, usual_repeats=USUAL_REPEATS):
        """Call `measure` several times. It gives a number, or a dict of numbers."""
        results, start = [], time.perf_counter()
        for _ in range(self.repeats or usual_repeats):
            results.append(measure(*arguments))
            if not self.repeats and time.perf_counter() - start > SLOW_SECONDS:
                break
        if isinstance(results[0], dict):
            return {key: statistics.median(result[key] for result in results) for key in results[0]}
        return statistics.median(results)

    def photograph(self, page, name):
        if self.screenshots:
            page.screenshot(path=self.screenshots / f"{name}.png")
