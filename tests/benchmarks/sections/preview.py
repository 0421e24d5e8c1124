"""What the preview picture adds to a display.

The time of the view's `_repr_mimebundle_`, less that with `preview=False`, in a fresh process. "First"
includes starting the embedded engine. "Later" follows the display of another, small model.
"About" allows a fifth more.
"""

import opscope
from tests.benchmarks.models import MODELS, fresh_copy, warm_up_model
from tests.benchmarks.process import in_fresh_process, seconds_of
from tests.benchmarks.table import ABOUT, Table, duration

CHOICES = MODELS
TARGET_SECONDS = 0.15


def time_first(path):
    view = opscope.show(path, preview=False)
    without = seconds_of(view._repr_mimebundle_)
    view.preview = True
    shown = {}
    seconds = seconds_of(lambda: shown.update(view._repr_mimebundle_()[0]))
    if "image/png" not in shown:
        raise RuntimeError(f"the display of {path} has no picture")
    return seconds - without


def time_later(path):
    time_first(warm_up_model())
    return time_first(path)


def measure(run):
    table = Table("Model", "First", "Later")
    for name in run.pick(MODELS):
        path = fresh_copy(name, run.folder)
        first, later = (run.median(in_fresh_process, timer, path) for timer in (time_first, time_later))
        target = f"later: about {duration(TARGET_SECONDS)}"
        table.row(name, duration(first), duration(later), target=target, met=later <= TARGET_SECONDS * ABOUT)
