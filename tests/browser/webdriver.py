"""Firefox and WebKit, which Playwright drives only in builds of its own, behind the part of its `Page` that
`hosts.jupyter` and the tests of other browsers use.
"""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.browser.hosts import free_port

PATIENCE_SECONDS = 60
KEYS = {"Enter": "\ue007", "Escape": "\ue00c", "ArrowDown": "\ue015"}
_EVALUATE = """
    const [argument, done] = arguments;
    (async (it) => (typeof it === "function" ? it(argument) : it))(%s).then(
        (value) => done(JSON.stringify({ value })),
        (error) => done(JSON.stringify({ error: String(error) })),
    );
"""


class Page:
    """`run` takes a script that ends by calling its last argument, and `perform` WebDriver's actions."""

    def __init__(self, goto, run, perform):
        self.goto, self._run, self._perform = goto, run, perform

    def evaluate(self, script, argument=None):
        result = json.loads(self._run(_EVALUATE % script, argument))
        assert "error" not in result, result["error"]
        return result.get("value")

    def wait_for_function(self, script):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.evaluate(f"Boolean({script})"):
            assert time.monotonic() < deadline, (script, self.evaluate("document.body.innerText"))
            time.sleep(0.1)

    def wait_for_timeout(self, milliseconds):
        time.sleep(milliseconds / 1000)

    def point_at(self, x, y, clicks=0):
        move = {"type": "pointerMove", "x": round(x), "y": round(y), "duration": 0}
        click = [{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        mouse = {"type": "pointer", "id": "mouse", "parameters": {"pointerType": "mouse"}}
        self._perform([mouse | {"actions": [move, *click * clicks]}])

    def press(self, *keys):
        strokes = [{"type": way, "value": KEYS.get(key, key)} for key in keys for way in ("keyDown", "keyUp")]
        self._perform([{"type": "key", "id": "keyboard", "actions": strokes}])


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"there is no {names[0]}")


@contextmanager
def _running(*command, **options):
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@contextmanager
def firefox(folder):
    from marionette_driver.marionette import Marionette

    port, profile = free_port(), folder / "profile"
    profile.mkdir()
    preferences = {
        "marionette.port": port,
        "browser.download.folderList": 2,
        "browser.download.dir": str(folder),
        "browser.download.alwaysOpenPanel": False,
        "browser.download.viewableInternally.enabledTypes": "",
        # No name is looked up, so it reaches only the loopback address.
        "network.dns.disabled": True,
    }
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in preferences.items()]
    (profile / "user.js").write_text("\n".join(lines))
    command = (_program("firefox-esr", "firefox"), "--headless", "--marionette", "--profile", profile)
    with _running(*command, stdout=subprocess.DEVNULL, env=os.environ | {"HOME": str(folder)}):
        browser = Marionette("127.0.0.1", port)
        browser.start_session(timeout=PATIENCE_SECONDS)
        browser.timeout.script = PATIENCE_SECONDS
        browser.set_window_rect(width=1300, height=1000)
        yield Page(
            browser.navigate,
            lambda script, argument: browser.execute_async_script(script, [argument], sandbox=None),
            browser.actions.perform,
        )
        browser.delete_session()


@contextmanager
def webkit(folder):
    """WebKitGTK, on a screen of its own."""
    from selenium import webdriver
    from selenium.webdriver.webkitgtk.service import Service

    driver = _program("WebKitWebDriver")
    options = webdriver.WebKitGTKOptions()
    options.binary_location = str(next(Path("/usr/lib").glob("*/webkit2gtk-4.*/MiniBrowser")))
    options.add_argument("--automation")
    command = (_program("Xvfb"), "-displayfd", "1", "-screen", "0", "1400x1100x24")
    with _running(*command, stdout=subprocess.PIPE, text=True) as screen:
        variables = {"DISPLAY": f":{screen.stdout.readline().strip()}", "HOME": str(folder)}
        with webdriver.WebKitGTK(options, Service(driver, env=os.environ | variables)) as browser:
            browser.set_script_timeout(PATIENCE_SECONDS)
            browser.set_window_rect(0, 0, 1300, 1000)
            yield Page(
                browser.get,
                browser.execute_async_script,
                lambda actions: browser.execute("actions", {"actions": actions}),
            )
