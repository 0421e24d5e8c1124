"""Real notebook servers, on the loopback address and with folders of their own."""

import ast
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat

from tests.browser.driver import View, eventually

_FOLDERS = (
    "HOME",
    "IPYTHONDIR",
    "JUPYTER_CONFIG_DIR",
    "JUPYTER_DATA_DIR",
    "JUPYTER_RUNTIME_DIR",
    "JUPYTERLAB_WORKSPACES_DIR",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
)
_JUPYTER_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},
}


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@contextmanager
def serving(folder, module, *arguments, **variables):
    """Runs `python -m module`, and gives its address once it listens."""
    port = free_port()
    folders = {name: folder / ".private" / name for name in _FOLDERS}
    for private in folders.values():
        private.mkdir(parents=True)
    log = folder / ".private" / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", module, *arguments, f"--port={port}"],
            cwd=folder,
            env=os.environ | {name: str(value) for name, value in (folders | variables).items()},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + 120
        while not _listens(port):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        try:
            server.wait(30)
        finally:
            server.kill()


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def jupyter(page, folder, module, route):
    """A new notebook in JupyterLab or Notebook 7, with its kernel ready."""
    with jupyter_server(folder, module, route) as address:
        open_notebook(page, address)
        yield Notebook(page)
        page.close()


def open_notebook(page, address):
    page.goto(address)
    wait_until_idle(page)


def wait_until_idle(page):
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
    )


@contextmanager
def jupyter_server(folder, module, route, *given, notebook="test.ipynb"):
    """Gives the address of a notebook, by default an empty one."""
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(metadata=kernel), folder / "test.ipynb")
    settings = folder / ".settings"
    for name, values in _JUPYTER_SETTINGS.items():
        path = settings / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    token = secrets.token_hex()
    arguments = (
        *given,
        "--ip=127.0.0.1",
        "--no-browser",
        "--allow-root",
        "--expose-app-in-browser",
        "--ServerApp.port_retries=0",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    )
    with serving(
        folder, module, *arguments, JUPYTER_TOKEN=token, JUPYTERLAB_SETTINGS_DIR=settings
    ) as address:
        yield f"{address}/{route}/{notebook}?token={token}"


class Notebook:
    def __init__(self, page):
        self.page = page

    @property
    def views(self):
        return self.page.locator(".jp-Notebook .opscope")

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, options]) => void (await jupyterapp.commands.execute(name, options))",
            [name, arguments],
        )

    def run(self, *sources):
        """Replaces the notebook's cells, runs them, and gives the first view."""
        self.page.mouse.move(0, 0)
        self.run_cells(*sources)
        return self.view(0)

    def run_cells(self, *sources):
        self.page.evaluate(
            """(sources) => {
                const cells = jupyterapp.shell.currentWidget.model.sharedModel;
                cells.insertCells(0, sources.map((source) => ({ cell_type: "code", source })));
                cells.deleteCellRange(sources.length, cells.cells.length);
            }""",
            sources,
        )
        self.command("notebook:run-all-cells")
        errors = [output for cell in self.cells() for output in cell["outputs"] if "ename" in output]
        assert not errors, errors[0]["evalue"]

    def view(self, index):
        return View(self.views.nth(index))

    def cells(self):
        return self.page.evaluate("jupyterapp.shell.currentWidget.model.toJSON().cells")

    def execute(self, code, expression="None"):
        """Runs code in the kernel, outside any cell."""
        reply = self.page.evaluate(
            """async ([code, value]) => {
                const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
                return (await kernel.requestExecute({ code, user_expressions: { value } }).done).content;
            }""",
            [code, f"repr({expression})"],
        )
        assert reply["status"] == "ok", reply["evalue"]
        value = reply["user_expressions"]["value"]
        assert value["status"] == "ok", value["evalue"]
        return ast.literal_eval(ast.literal_eval(value["data"]["text/plain"]))

    def value(self, expression):
        return self.execute("", expression)

    def expect(self, expression, expected):
        eventually(self.page, lambda: self.value(expression), expected)
