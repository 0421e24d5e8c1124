"""How Netron and Model Explorer are made to open a file. js/bench has what counts as their first drawing."""

import uuid

from playwright.sync_api import Error, TimeoutError

from tests.benchmarks.chromium import PATIENCE_SECONDS, new_page
from tests.benchmarks.models import fresh_copy, warm_up_model
from tests.benchmarks.peer_environment import serving_peer
from tests.benchmarks.run import NoResult

_REPORT = "clock: "


def _prepare_netron(page, address, path):
    if not page.url.startswith(address):
        # With this cookie it does not look up the user's country.
        page.context.add_cookies([{"name": "consent", "value": "1", "url": address}])
        page.goto(address)
        page.wait_for_selector("body.welcome:not(.spinner)")
    return lambda: page.set_input_files("#open-file-dialog", path)


def _prepare_model_explorer(page, address, path):
    page.goto(address)
    # By its path, which it recommends for large models, as that needs no upload.
    page.get_by_placeholder("Absolute file paths").fill(str(path))
    page.locator(".btn-add-model-path").click()
    view = page.get_by_role("button", name="View selected models")
    view.wait_for()
    return view.click


# Each gets the page ready, and gives the action that opens the file.
PEERS = {"netron": _prepare_netron, "model_explorer": _prepare_model_explorer}


def _seconds_to_draw(page, open_file, patience):
    with page.expect_console_message(
        lambda it: it.text.startswith(_REPORT), timeout=patience * 1000
    ) as report:
        open_file()
    return float(report.value.text.removeprefix(_REPORT))


def time_peer(run, peer, model):
    """The median seconds. Each model has its own server and browser, so that a hang slows no other."""
    folder, prepare = run.folder / uuid.uuid4().hex, PEERS[peer]
    with serving_peer(peer, folder) as address, new_page(f"{peer}.js") as page:

        def once():
            _seconds_to_draw(page, prepare(page, address, warm_up_model()), PATIENCE_SECONDS)
            open_file = prepare(page, address, fresh_copy(model, folder))
            try:
                seconds = _seconds_to_draw(page, open_file, run.cap)
            except TimeoutError:
                raise NoResult(f"not in {run.cap:g} s") from None
            except Error as error:
                if "crashed" in error.message:
                    raise NoResult("tab crashes") from None
                raise
            run.photograph(page, f"first_screen-{model}-{peer}")
            return seconds

        return run.median(once)
