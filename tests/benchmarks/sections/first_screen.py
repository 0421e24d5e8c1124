"""File to first painted screen.

Ours is in JupyterLab, from the command that runs the cell `opscope.show(path)` to the end of the frame in
which the view is ready, with the preview on. "First" is in a new page, with a new kernel that has only
imported opscope, a second before. "Later" is in a new kernel that has shown SqueezeNet and is idle again.
A peer's server runs, its page is loaded and it has drawn SqueezeNet. Netron is timed from the choice of the
file to the frame that shows its nodes, and Model Explorer from the click on "View selected models" to the
frame that draws its boxes. Every run opens a new copy of the file. The clock is in the page. With no GPU,
Model Explorer's WebGL runs on the CPU.
"""

import uuid

from tests.benchmarks.lab import new_notebook, restart, time_cell
from tests.benchmarks.models import MODELS, fresh_copy, warm_up_model
from tests.benchmarks.peers import PEERS, time_peer
from tests.benchmarks.run import NoResult
from tests.benchmarks.table import Table, duration, times
from tests.browser.hosts import wait_until_idle

VIEWERS = ("ours", *PEERS)
CHOICES = (*MODELS, *VIEWERS)


def least_speedup(model, show):
    return 3 if show == "first" else 4 if model in ("minilm", "gpt2_12") else 10


def time_ours(run, model):
    with new_notebook(run.folder / uuid.uuid4().hex) as notebook:

        def show(path):
            return time_cell(notebook, f"opscope.show({str(path)!r})")

        def once(is_first):
            restart(notebook, reloads_page=is_first)
            if not is_first:
                show(warm_up_model())
                # The view paints before its cell has made the preview.
                wait_until_idle(notebook.page)
            seconds = show(fresh_copy(model, run.folder))
            run.photograph(notebook.page, f"first_screen-{model}-ours")
            return seconds

        return {"first": run.median(once, True), "later": run.median(once, False)}


def time_peers(run, model):
    """Their cells in the table, and the faster one's seconds, or None."""
    cells, finished = dict.fromkeys(PEERS, ""), []
    for peer in (viewer for viewer in run.pick(VIEWERS) if viewer in PEERS):
        try:
            finished.append(time_peer(run, peer, model))
            cells[peer] = duration(finished[-1])
        except NoResult as failure:
            cells[peer] = str(failure)
    return cells.values(), min(finished, default=None)


def measure(run):
    table = Table("Model", "Netron", "Model Explorer", "Show", "Ours", "Faster peer ÷ ours")
    for model in run.pick(MODELS):
        cells, best = time_peers(run, model)
        if "ours" not in run.pick(VIEWERS):
            table.row(model, *cells, "", "", "")
            continue
        for show, seconds in time_ours(run, model).items():
            table.row(
                model,
                *cells,
                show,
                duration(seconds),
                times(best / seconds) if best else "",
                target=f"≥ {least_speedup(model, show)}×",
                met=best / seconds >= least_speedup(model, show) if best else None,
            )
