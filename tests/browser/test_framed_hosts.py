"""The widget in pages that impose the rules of VS Code and of Colab, and the signs of other hosts' themes.

Neither host runs here. VS Code's rules are from its source (webview/browser/pre/index.html and
webviewPreloads.ts). Colab's page is not public: its rules are those of its output frames.
"""

import base64
import json

import pytest
from playwright.sync_api import expect

import opscope
from opscope import examples
from tests.browser.driver import View

# Playwright answers for both, and nothing connects to them. Their origins differ, as in Colab.
OUTER, INNER = "http://127.0.0.1:8001/", "http://127.0.0.1:8002/"
# The frame's coordinates are then the page's.
FLUSH = "<!doctype html><style>body { margin: 0 } iframe { border: 0 }</style>"
RENDER = """<div id="output" tabindex="0"></div><script type="module">
    const { module, state, document: packed } = %s;
    const bytes = Uint8Array.from(atob("AAAA" + packed), (character) => character.charCodeAt(0));
    state._document = bytes.subarray(3);
    const listeners = [];
    const model = {
        get: (key) => state[key],
        set(key, value) {
            state[key] = value;
            for (const [name, listener] of listeners) if (name === `change:${key}`) listener();
        },
        on: (...listener) => listeners.push(listener),
        off() {}, save_changes() {}, send() {},
    };
    const widget = await import(URL.createObjectURL(new Blob([module], { type: "text/javascript" })));
    widget.default.render({ model, el: output });
    window.heard = { keys: [], wheels: 0, files: [] };
    addEventListener("keydown", (event) => heard.keys.push(event.key));
    addEventListener("wheel", () => heard.wheels++);
</script>"""
VS_CODE = {
    "sandbox": "allow-same-origin allow-pointer-lock allow-scripts allow-downloads allow-forms",
    # It saves a link's file itself. Workers are forbidden where its policy is turned on.
    "page": """<meta http-equiv="Content-Security-Policy" content="worker-src 'none'">
        <body data-vscode-theme-kind="vscode-dark" style="background: white"><script>
        document.body.addEventListener("click", async (event) => {
            const link = event.composedPath().find((node) => node.href?.startsWith("blob:"));
            if (!link) return;
            event.preventDefault();
            heard.files.push([link.download, await (await fetch(link.href)).text()]);
        })</script>""",
}
COLAB = {
    "sandbox": "allow-downloads allow-forms allow-pointer-lock allow-popups allow-same-origin allow-scripts",
    "page": '<html theme="dark"><body>',
}


@pytest.fixture
def hosted(new_page):
    pages = []

    def hosted(page, sandbox=None, height=900, color_scheme="light", **traits):
        view = opscope.show(examples.mlp(), **{"height": 700, "expanded": "all"} | traits)
        state = view._state() | {"_mark": view._mark}
        given = {"module": view._esm, "state": state, "document": base64.b64encode(view._document).decode()}
        inner = (
            "<!doctype html><meta charset=utf-8>" + page + RENDER % json.dumps(given).replace("<", "\\u003c")
        )
        frame = f'<iframe sandbox="{sandbox}" src="{INNER}" width="1000" height="740"></iframe>'
        tab = new_page(height=height, color_scheme=color_scheme)
        pages.append(tab)
        tab.route(INNER, lambda route: route.fulfill(body=inner, content_type="text/html"))
        tab.route(OUTER, lambda route: route.fulfill(body=FLUSH + frame, content_type="text/html"))
        tab.goto(OUTER if sandbox else INNER)
        return View((tab.frame_locator("iframe") if sandbox else tab).locator(".opscope"))

    yield hosted
    for page in pages:
        page.close()


def heard(view, what):
    return view.root.evaluate(f"() => heard.{what}")


@pytest.mark.parametrize("host", [VS_CODE, COLAB], ids=["VS Code", "Colab"])
def test_it_draws_and_keeps_its_keys_and_its_wheel(hosted, host):
    view = hosted(**host)
    view.expect_theme("dark")
    view.hover("Softmax")
    expect(view.tooltip).to_contain_text("axis")
    view.page.keyboard.down("Control")
    view.page.mouse.wheel(0, 20)
    view.page.keyboard.up("Control")
    view.click("Softmax")
    view.details.get_by_role("heading").first.click()
    # In a notebook these delete, add, cut and convert cells.
    for key in ("d", "d", "a", "x", "m", "/", "b", "Escape", "Escape", "Escape", "Control+s"):
        view.page.keyboard.press(key)
    assert heard(view, "keys") == ["Escape", "Control", "s"]
    assert view.root.evaluate("() => document.activeElement.id") == "output"
    assert heard(view, "wheels") == 0

    view.choose("View", "Full screen")
    expect(view.root.get_by_role("alert")).to_contain_text("does not allow full screen")


def test_vs_code_hears_of_an_export(hosted):
    view = hosted(**VS_CODE)
    view.choose("Export", "SVG")
    view.expect(
        lambda: [(name, ">Softmax<" in text) for name, text in heard(view, "files")], [("MLP.svg", True)]
    )


def test_colab_downloads_an_export(hosted):
    view = hosted(**COLAB)
    with view.page.expect_download() as download:
        view.choose("Export", "PNG")
    assert download.value.path().read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("host", [{"page": ""}, COLAB], ids=["on the page", "in a frame"])
def test_tooltips_and_arrow_keys_keep_to_what_a_low_window_shows(hosted, host):
    view = hosted(**host, height=400, theme="light")
    lowest = max((it for it in view.drawn().texts if it.text == "Linear" and it.y < 390), key=lambda it: it.y)
    view.page.mouse.move(lowest.x, lowest.y)
    bounds = view.tooltip.bounding_box()
    assert 0 <= bounds["y"] < bounds["y"] + bounds["height"] <= 400
    assert view.find("probabilities").y > 400
    view.click("pixels")
    view.press(*["ArrowDown"] * 7)
    assert view.ringed() == ["probabilities"]
    assert 50 < view.find("probabilities").y < 390


def test_panels_and_menus_keep_to_what_a_low_window_shows(hosted):
    view = hosted("", height=400)

    def expect_in_window(part):
        def is_inside():
            bounds = part.bounding_box()
            return bool(bounds) and 0 <= bounds["y"] < bounds["y"] + bounds["height"] <= 400

        view.expect(is_inside, True)

    lowest = max((it for it in view.drawn().texts if it.text == "Linear" and it.y < 390), key=lambda it: it.y)
    view.page.mouse.click(lowest.x, lowest.y, button="right")
    expect_in_window(view.root.get_by_role("menu"))
    assert view.ringed() == ["Linear"]
    expect(view.details).to_be_hidden()
    view.page.keyboard.press("Escape")
    view.press("t")
    expect_in_window(view.tour)
    view.press(*["ArrowRight"] * 7)
    assert 50 < view.find("probabilities").y < view.tour.bounding_box()["y"]
    view.press("Escape", "0")

    view.page.evaluate("scrollTo(0, 300)")
    view.click("Softmax")
    expect_in_window(view.details.get_by_role("heading").first)
    expect_in_window(view.button("Close details"))
    view.press("?")
    expect_in_window(view.root.get_by_role("dialog"))


@pytest.mark.parametrize(
    ("page", "theme"),
    [
        ('<html data-theme="light">', "light"),
        ('<html data-theme="dark">', "dark"),
        ('<body class="quarto-light">', "light"),
        ('<body class="quarto-dark">', "dark"),
        ('<html class="dark">', "dark"),
        ('<body style="background: #222">', "dark"),
        ("<body>", "light"),
    ],
)
def test_the_theme_is_the_pages_whatever_the_system_prefers(hosted, page, theme):
    hosted(page, color_scheme="dark" if theme == "light" else "light").expect_theme(theme)


def test_the_search_hint_has_the_views_colours(hosted):
    view = hosted("<style>::placeholder { color: #fff }</style>", theme="light")
    hint = view.search.evaluate("(box) => getComputedStyle(box, '::placeholder').color")
    assert hint == view.part("summary").evaluate("(text) => getComputedStyle(text).color")
