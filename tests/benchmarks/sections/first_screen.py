"""File to first painted screen.

Ours is in JupyterLab, from the command that runs the cell `opscope.show(path)` to the end of the frame in
which the view is ready, preview picture included. "First" is in a new page, with a new kernel that has only
imported opscope. "Later" is in a new kernel that has shown SqueezeNet. A peer's server runs, its page is
loaded and it has drawn SqueezeNet. Netron is timed from the choice of the file to the frame that shows its
nodes, and Model Explorer from the click on "View selected models" to the frame that draws its boxes.
Every run opens a new copy of the file. The clock is in the page.
"""

import uuid

from tests.benchmarks.lab import new_notebook, restart, time_cell
from tests.benchmarks.models import MODELS, fresh_copy, warm_up_model
from tests.benchmarks.peers import PEERS, time_peer
from tests.benchmarks.run import NoResult
from tests.benchmarks.table import Table, duration, times

VIEWERS = ("ours", *PEERS)
CHOICES = (*MODELS, *VIEWERS)
LEAST_SPEEDUP = 4
AIMED_SPEEDUP = 10


def time_ours(run, model):
    with new_notebook(run.folder / uuid.uuid4().hex) as notebook:

        def show(path):
            return time_cell(notebook, f"opscope.show({str(path)!r})")

        def once(is_first):
            restart(notebook, reloads_page=is_first)
            if not is_first:
                show(warm_up_model())
            seconds = show(fresh_copy(model, run.folder))
            run.photograph(notebook.page, f"first_screen-{model}-ours")
            return seconds

        return [run.median(once, is_first) for is_first in (True, False)]


def measure(run):
    columns = "Netron", "Model Explorer", "Ours, first", "Ours, later", "Faster, first", "Faster, later"
    table = Table("Model", *columns)
    viewers = run.pick(VIEWERS)
    for model in run.pick(MODELS):
        cells, finished = dict.fromkeys(PEERS, ""), []
        for peer in (peer for peer in PEERS if peer in viewers):
            try:
                finished.append(time_peer(run, peer, model))
                cells[peer] = duration(finished[-1])
            except NoResult as failure:
                cells[peer] = str(failure)
        ours = time_ours(run, model) if "ours" in viewers else []
        speedups = [min(finished) / seconds for seconds in ours] if finished else []
        figures = [*cells.values(), *map(duration, ours), *map(times, speedups)]
        figures += [""] * (len(columns) - len(figures))
        target = f"later ≥ {LEAST_SPEEDUP}× the faster peer; aim {AIMED_SPEEDUP}×"
        table.row(model, *figures, target=target, met=speedups[-1] >= LEAST_SPEEDUP if speedups else None)
