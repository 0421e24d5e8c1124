"""A real JupyterLab, in which a cell is timed until its view has painted."""

from contextlib import contextmanager

from tests.benchmarks.chromium import PATIENCE_SECONDS, new_page
from tests.browser.hosts import jupyter, wait_until_idle


@contextmanager
def new_notebook(folder, *scripts):
    folder.mkdir()
    with new_page(*scripts) as page, jupyter(page, folder, "jupyterlab", "lab/tree") as notebook:
        notebook.run("import opscope")
        yield notebook


def restart(notebook, reloads_page=False):
    """Gives a kernel that has only imported opscope."""
    page = notebook.page
    notebook.command("notebook:clear-all-cell-outputs")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    if reloads_page:
        page.reload()
    wait_until_idle(page)
    notebook.run("import opscope")
    # The page's start-up goes on after the kernel's, and is no part of what is timed.
    page.wait_for_timeout(1000)


def time_cell(notebook, source):
    """Makes `source` the first cell, and runs it until a new view has painted."""
    return notebook.page.evaluate(
        """async ([source, patience]) => {
            const { content } = jupyterapp.shell.currentWidget;
            content.activeCellIndex = 0;
            content.activeCell.model.sharedModel.setSource(source);
            const old = new WeakSet(document.querySelectorAll(".opscope"));
            const painted = clock.painted((root) => !old.has(root));
            const start = performance.now();
            const ran = jupyterapp.commands.execute("notebook:run-cell").then(() => {
                const failure = content.activeCell.model.outputs.toJSON().find((output) => output.ename);
                if (failure) throw new Error(failure.evalue);
                return painted;
            });
            const late = new Promise((_, reject) => setTimeout(reject, patience * 1000, "nothing was drawn"));
            await Promise.race([painted, ran, late]);
            return (performance.now() - start) / 1000;
        }""",
        [source, PATIENCE_SECONDS],
    )
