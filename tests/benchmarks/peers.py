"""How Netron and Model Explorer are made to open a file, and what counts as their first drawing."""

import uuid

from playwright.sync_api import Error, TimeoutError

from tests.benchmarks.chromium import new_page, timed_seconds
from tests.benchmarks.models import fresh_copy, warm_up_model
from tests.benchmarks.peer_environment import serving_peer
from tests.benchmarks.run import NoResult

_NETRON_HAS_DRAWN = """() => document.body.classList.contains("default")
    && ![null, window.old].includes(document.querySelector("#origin .graph-node"))"""

# It draws its boxes as instances of one WebGL mesh.
_WATCH_WEBGL = """() => {
    const { prototype } = WebGL2RenderingContext;
    for (const name of ["drawArraysInstanced", "drawElementsInstanced"]) {
        const original = prototype[name];
        prototype[name] = function (...parts) {
            window.hasDrawn ||= parts.at(-1) > 0;
            return original.apply(this, parts);
        };
    }
    clock.time(clock.frameWhere(() => window.hasDrawn), "click");
}"""


def _open_in_netron(page, address, path):
    if not page.url.startswith(address):
        # With this cookie it does not look up the user's country.
        page.context.add_cookies([{"name": "consent", "value": "1", "url": address}])
        page.goto(address)
        page.wait_for_selector("body.welcome:not(.spinner)")
    page.evaluate(f"""() => {{
        window.old = document.querySelector("#origin .graph-node");
        clock.time(clock.frameWhere({_NETRON_HAS_DRAWN}), "change");
    }}""")
    page.set_input_files("#open-file-dialog", path)


def _open_in_model_explorer(page, address, path):
    page.goto(address)
    # By its path, which it recommends for large models, as that needs no upload.
    page.get_by_placeholder("Absolute file paths").fill(str(path))
    page.locator(".btn-add-model-path").click()
    view = page.get_by_role("button", name="View selected models")
    view.wait_for()
    page.evaluate(_WATCH_WEBGL)
    view.click(no_wait_after=True)


PEERS = {"netron": _open_in_netron, "model_explorer": _open_in_model_explorer}


def time_peer(run, peer, model):
    """The median seconds. Each model has its own server and browser, so that a hang slows no other."""
    folder = run.folder / uuid.uuid4().hex
    with serving_peer(peer, folder) as address, new_page() as page:

        def once():
            PEERS[peer](page, address, warm_up_model())
            timed_seconds(page)
            PEERS[peer](page, address, fresh_copy(model, folder))
            try:
                seconds = timed_seconds(page, run.cap)
            except TimeoutError:
                raise NoResult(f"not in {run.cap:g} s") from None
            except Error as error:
                if "crashed" in error.message:
                    raise NoResult("tab crashes") from None
                raise
            run.photograph(page, f"first_screen-{model}-{peer}")
            return seconds

        return run.median(once)
