"""The text of a saved picture fits its boxes, in real fonts. Chromium sets the SVG."""

import base64
import io
import shutil
import subprocess
from importlib.resources import files

import networkx as nx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import opscope
from opscope import examples
from tests.widget.drawing import Drawing

NAMES = {
    "latin": ["W" * 40, "m" * 40, "@%" * 20, "0123456789" * 4, "il.," * 10, "fit  two   spaces"],
    "european": [
        "Größenänderung_Œuvre_ÆÆÆÆÆÆ",
        "ШИРОКИЙ_ЖЁЛТЫЙ_ЩИТ_ФЮЖН",
        "Свёрточный слой внимания",
        "ΜΕΓΑΛΟ_ΣΥΝΕΛΙΞΗ_ΩΨΦ",
    ],
    "cjk": [
        "卷积神经网络的注意力层" * 5,
        "畳み込みレイヤー（１）",
        "합성곱 신경망 계층",
        "層 mixed with Latin 層",
    ],
}
ADD_INTER = "async (url) => document.fonts.add(await new FontFace('Inter', url, {weight: '100 900'}).load())"
# Each text that crosses the side of a rectangle, or another text.
MISFITS = """() => {
  const [texts, rects] = ["text", "rect"].map((tag) => [...document.querySelectorAll(tag)]);
  const meets = (a, b) => a.x < b.x + b.width - 0.5 && b.x < a.x + a.width - 0.5
    && a.y + a.height / 2 > b.y && a.y + a.height / 2 < b.y + b.height;
  const isWithin = (a, b) => a.x >= b.x && a.x + a.width <= b.x + b.width;
  const boxes = new Map([...texts, ...rects].map((element) => [element, element.getBBox()]));
  return texts.filter((text) => {
    const box = boxes.get(text);
    return !isWithin(box, boxes.get(rects[0]))
      || rects.some((rect) => meets(box, boxes.get(rect)) && !isWithin(box, boxes.get(rect)))
      || texts.some((other) => other !== text && meets(box, boxes.get(other)));
  }).map((text) => text.textContent);
}"""


@pytest.fixture(scope="module", params=["Inter", "the system's fonts"])
def page(request):
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("chromium-browser")
        page = playwright.chromium.launch(executable_path=path).new_page()
        if request.param == "Inter":
            font = (files("fontpkg_inter") / "files" / "Inter[opsz,wght].ttf").read_bytes()
            source = f"url(data:font/ttf;base64,{base64.b64encode(font).decode()})"
            page.evaluate(ADD_INTER, source)
        yield page


@pytest.fixture
def misfits(page, tmp_path):
    def misfits(view):
        view.save(tmp_path / "view.svg")
        svg = (tmp_path / "view.svg").read_text(encoding="utf-8")
        page.evaluate("(svg) => { document.body.innerHTML = svg }", svg)
        assert page.locator("text").count() > 5
        return page.evaluate(MISFITS)

    return misfits


def need_a_cjk_font():
    if not (shutil.which("fc-list") and subprocess.check_output(["fc-list", ":lang=zh"])):
        pytest.skip("no CJK font is installed")


def named_everywhere(name, **options):
    graph = nx.path_graph(7, nx.DiGraph)
    graph.nodes[0].update(kind="input", name=name, shape=[name, 3])
    graph.nodes[1].update({"op": name, "scope": [name + "1"], name: name})
    for node, scope in {2: [name], 3: [name], 4: ["open", name], 5: ["open", name]}.items():
        graph.nodes[node].update(op=name, scope=scope)
    graph.graph["scope_classes"] = {(name,): name}
    view = opscope.show(graph, expanded=["open"], **options)
    view.annotate(1, f"{name} {name}")
    view.overlay({1: name}, title=name)
    return view


@pytest.mark.parametrize("script", NAMES)
def test_names(misfits, script):
    if script == "cjk":
        need_a_cjk_font()
    for name in NAMES[script]:
        assert misfits(named_everywhere(name)) == []
        assert misfits(named_everywhere(name, direction="left-right", detail="full")) == []


@pytest.mark.parametrize(
    "options", [{}, {"direction": "left-right"}, {"detail": "full", "color_by": "macs"}], ids=str
)
def test_a_transformer(misfits, options):
    assert misfits(opscope.show(examples.transformer(1), expanded="all", **options)) == []


def test_a_png_has_cjk_characters_and_not_their_placeholders(tmp_path):
    need_a_cjk_font()
    pictures = set()
    for name in ("卷积", "池化"):
        opscope.show(nx.DiGraph([(name, "b")])).save(tmp_path / "view.png")
        pictures.add(Image.open(io.BytesIO((tmp_path / "view.png").read_bytes())).tobytes())
    assert len(pictures) == 2


def test_one_unusual_character_leaves_the_rest_of_a_png_line_as_it_was(tmp_path):
    need_a_cjk_font()
    starts = []
    for ending in ("T", "ᵀ", "层"):
        view = opscope.show(nx.DiGraph([("a", "b")]))
        view.annotate("a", f"every token against K{ending}")
        view.save(tmp_path / "view.png")
        note = Drawing(view).titled("a")["note"]
        # The picture has a margin of 16, and two pixels to a point.
        left, top = 2 * (16 + note["x"]), 2 * (16 + note["y"])
        with Image.open(tmp_path / "view.png") as picture:
            starts.append(
                np.asarray(picture.crop((left + 10, top + 10, left + 200, top + 40)).convert("L"), int)
            )
    assert starts[0].std() > 10
    assert max(np.abs(start - starts[0]).mean() for start in starts) < 1
