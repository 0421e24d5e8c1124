"""Many widgets, and many runs of one cell.

In JupyterLab, with SqueezeNet. A view has drawn if it is ready and its canvas has more than one colour.
Workers are those that the browser lists. Canvases, listeners and observers are those that the widget's code
made and that are still alive after garbage collection. They are counted while the views show, and again after
the outputs are cleared, for up to 30 s until none is left.
"""

import time

from tests.benchmarks.lab import new_notebook, time_cell
from tests.benchmarks.models import warm_up_model
from tests.benchmarks.table import Table, duration

WIDGETS = 30
RUNS = 100
KINDS = ("workers", "canvases", "listeners", "observers")
# The count falls for some seconds after the outputs are cleared.
SETTLING_SECONDS = 30

_HAS_DRAWN = """(root) => {
    const canvas = root.querySelector("canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return root.dataset.state === "ready" && new Uint32Array(data.buffer).some((it, _, all) => it !== all[0]);
}"""


def many_widgets(run, notebook, source):
    count = run.scaled(WIDGETS)
    notebook.run(*[source] * count)
    drawn = 0
    for index in range(count):
        # JupyterLab renders a cell only near the screen.
        notebook.page.evaluate("(at) => jupyterapp.shell.currentWidget.content.scrollToItem(at)", index)
        view = notebook.page.locator(
            f"[data-windowed-list-index='{index}'] .opscope:not([data-state=loading])"
        )
        drawn += view.evaluate(_HAS_DRAWN)
    return count, drawn


def many_runs(run, notebook, source):
    count, drawn = run.scaled(RUNS), 0
    for _ in range(count):
        time_cell(notebook, source)
        drawn += notebook.views.evaluate(_HAS_DRAWN)
    return count, drawn


CASES = {"many_widgets": many_widgets, "many_runs": many_runs}
CHOICES = tuple(CASES)


def alive(page):
    page.request_gc()
    workers = sum(worker.url.startswith("blob:") for worker in page.workers)
    return {"workers": workers} | page.evaluate("leaks()")


def left_behind(page):
    deadline = time.monotonic() + SETTLING_SECONDS
    while any((counts := alive(page)).values()) and time.monotonic() < deadline:
        page.wait_for_timeout(250)
    return counts


def measure(run):
    table = Table("Case", "Drawn", "Time", *(f"{kind.capitalize()}, shown → cleared" for kind in KINDS))
    for name in run.pick(CASES):
        with new_notebook(run.folder / name, "leaks.js") as notebook:
            start = time.perf_counter()
            count, drawn = CASES[name](run, notebook, f"opscope.show({str(warm_up_model())!r})")
            seconds = time.perf_counter() - start
            run.photograph(notebook.page, f"widgets-{name}")
            shown = alive(notebook.page)
            if not (shown["canvases"] and shown["listeners"]):
                raise RuntimeError(f"the count misses the views that are on the page: {shown}")
            notebook.command("notebook:clear-all-cell-outputs")
            left = left_behind(notebook.page)
        table.row(
            name,
            f"{drawn} of {count}",
            duration(seconds),
            *(f"{shown[kind]} → {left[kind]}" for kind in KINDS),
            target="all draw, none left",
            met=drawn == count and not any(left.values()),
        )
