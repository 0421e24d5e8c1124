"""`view.save` and the picture in the notebook file, with no browser, Node.js or Graphviz."""

import base64
import io
import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
from PIL import Image

import opscope
from opscope import OpscopeError, examples
from tests.widget.drawing import Drawing

SUFFIXES = ["html", "svg", "png", "dot", "json"]
HOSTILE = [
    "</script><script>alert(1)</script>",
    "<!--<script>",
    "]]><a>&amp;'\"",
    "\x00\x1b[31m\x85",
    "\ud800x\uffff",
    "\u202ea\u2028b",
]


@pytest.fixture
def saved(tmp_path):
    def save(view, suffix):
        view.save(tmp_path / f"view.{suffix}")
        return (tmp_path / f"view.{suffix}").read_bytes()

    return save


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall("{*}text")]


def image(png):
    return Image.open(io.BytesIO(png)).convert("RGB")


def preview(view):
    return image(base64.b64decode(view._repr_mimebundle_()[0]["image/png"]))


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.tags = []
        self.feed(content.decode())
        (data,) = re.findall(r"standalone\(document\.body, JSON\.parse\((.*)\)\)</script>", content.decode())
        self.data = json.loads(json.loads(data))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)


def test_every_kind_is_written_with_no_program_on_the_path(tmp_path):
    script = "import opscope\nview = opscope.show(opscope.examples.mlp())\n"
    script += "".join(f"view.save('mlp.{suffix}')\n" for suffix in SUFFIXES)
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PATH": ""}, check=True)
    model = opscope.load(examples.mlp())
    assert sorted(path.suffix[1:] for path in tmp_path.iterdir()) == sorted(SUFFIXES)
    assert "Softmax" in texts((tmp_path / "mlp.svg").read_bytes())
    assert (tmp_path / "mlp.dot").read_text(encoding="utf-8") == opscope.to_dot(model)
    assert not opscope.diff(model, tmp_path / "mlp.json")


def test_a_page_keeps_the_document_and_the_state(saved):
    view = opscope.show(examples.transformer(), selected="head", expanded=["layers.2"], query="softmax")
    view.annotate("tokens", "a note")
    view.overlay({"tokens": 1})
    view.tour(["Hello"])
    data = Page(saved(view, "HTML")).data
    assert base64.b64decode(data["document"]) == view._document
    assert data["state"] == json.loads(json.dumps(view._state()))


def test_a_picture_shows_open_groups_overlay_legend_and_notes(saved):
    view = opscope.show(examples.transformer(), expanded=["layers.2.attention"])
    view.overlay({opscope.find(view.model, "op:Softmax scope:layers.2")[0]: 12.5}, title="Latency")
    view.annotate("embedding", "Tokens become vectors")
    svg = saved(view, "svg")
    assert {
        "Transformer layer × 2",
        "layers.2",
        "Scaled dot-product",
        "12.5",
        "Latency",
        "Tokens become vectors",
    } <= set(texts(svg))

    box, picture, root = (
        Drawing(view).titled("Scaled dot-product"),
        image(saved(view, "png")),
        ElementTree.fromstring(svg),
    )
    assert picture.size == (2 * int(root.get("width")), 2 * int(root.get("height")))
    left, top = map(float, root.get("viewBox").split()[:2])
    inside = (2 * (box["x"] + 6 - left), 2 * (box["y"] + 6 - top))
    assert f"#{bytes(picture.getpixel(inside)).hex()}" == box["tint"]["color"]


def test_the_theme(saved):
    light, dark = (
        image(saved(opscope.show(examples.mlp(), theme=theme), "png")) for theme in ("auto", "dark")
    )
    assert min(light.getpixel((0, 0))) > 240
    assert max(dark.getpixel((0, 0))) < 50


def test_the_same_view_gives_the_same_file(saved):
    for suffix in SUFFIXES:
        assert saved(opscope.show(examples.mlp()), suffix) == saved(opscope.show(examples.mlp()), suffix)


def test_a_large_png_is_scaled_with_a_warning(saved):
    with pytest.warns(UserWarning, match=r"scaled to \d+ %\. Close some groups") as caught:
        picture = image(saved(opscope.show(nx.path_graph(500, nx.DiGraph)), "png"))
    assert caught[0].filename == __file__
    assert 16_000 < picture.height <= 16_384


class TestFailures:
    @pytest.fixture
    def old(self, tmp_path):
        path = tmp_path / "old.png"
        path.write_bytes(b"old")
        yield path
        assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")

    def test_a_huge_png_is_refused_with_advice(self, old):
        with pytest.raises(OpscopeError, match=r"too large for PNG\. Close some groups, or save it as SVG"):
            opscope.show(nx.path_graph(4000, nx.DiGraph)).save(old)

    def test_a_write_that_is_cut_short(self, old):
        resource = pytest.importorskip("resource")
        view, limits = opscope.show(examples.mlp()), resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            with pytest.raises(OpscopeError, match=r"cannot write .*old\.png: File too large"):
                view.save(old)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    @pytest.mark.parametrize(
        ("name", "message"),
        [
            ("x.eps", "one of .html, .svg"),
            ("x", "one of .html"),
            ("absent/x.svg", "No such file"),
            ("old.png/x.svg", "Not a directory"),
            ("\0.svg", "cannot write"),
        ],
    )
    def test_a_bad_path(self, old, name, message):
        with pytest.raises(OpscopeError, match=message):
            opscope.show(examples.mlp()).save(old.parent / name)

    def test_something_that_is_no_path(self):
        with pytest.raises(OpscopeError, match="save takes a path"):
            opscope.show(examples.mlp()).save(io.BytesIO())


def test_saving_again_keeps_a_link_and_the_files_mode(tmp_path):
    target, link = tmp_path / "target.svg", tmp_path / "link.svg"
    target.touch(0o600)
    link.symlink_to(target)
    opscope.show(examples.mlp()).save(link)
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o600)
    assert "Softmax" in texts(target.read_bytes())


def hostile_view(text):
    graph = nx.DiGraph([(text, "b"), ("b", "c"), ("c", "d")], name=text)
    graph.nodes[text].update(kind="input", shape=[text], dtype=text)
    graph.nodes["b"].update({"op": text, "scope": [text], "span": text, text: text})
    graph.nodes["c"].update(scope=[text])
    graph.graph["scope_classes"] = {(text,): text}
    view = opscope.show({text: graph, "again": graph}, detail="full", selected=text, query=text)
    view.annotate(text, text)
    view.overlay({"b": text}, title=text)
    view.tour([text])
    return view


@pytest.mark.parametrize("text", HOSTILE, ids=ascii)
def test_hostile_names_stay_text(saved, text):
    view = hostile_view(text)
    svg = saved(view, "svg")
    tags = {element.tag.partition("}")[2] for element in ElementTree.fromstring(svg).iter()}
    assert tags == {"svg", "title", "style", "rect", "path", "text"}
    assert text in texts(svg) if text.isprintable() else all(shown.isprintable() for shown in texts(svg))
    page = Page(saved(view, "html"))
    assert page.tags == Page(saved(opscope.show(examples.mlp()), "html")).tags
    assert page.data["state"]["selected"] == [text]
    assert image(saved(view, "png")).width > 100
    assert preview(view).width > 100
    assert saved(view, "dot").decode().startswith("digraph")
    assert text in opscope.load(saved(view, "json"))
    assert repr(view).isprintable()


class TestPreview:
    def test_a_display_carries_a_picture_and_a_summary(self):
        view = opscope.show(examples.resnet())
        data, _ = view._repr_mimebundle_()
        assert set(data) == {"application/vnd.jupyter.widget-view+json", "image/png", "text/plain"}
        assert data["text/plain"] == repr(view)
        assert len(data["image/png"]) < 200_000
        assert np.asarray(preview(view)).std() > 10

    def test_it_can_be_turned_off(self):
        assert "image/png" not in opscope.show(examples.mlp(), preview=False)._repr_mimebundle_()[0]

    def test_it_follows_the_view(self):
        view = opscope.show(examples.resnet())
        first = preview(view)
        view.expanded = []
        assert preview(view).width < first.width

    def test_a_drawing_that_nearly_fits_is_not_cut_off(self):
        view = opscope.show(nx.DiGraph((f"input number {letter}", "sum") for letter in "abcdefghijk"))
        picture = np.asarray(preview(view))
        assert picture.shape[1] > 900
        assert (picture[:, [1, -2]] == picture[0, 0]).all()

    def test_a_big_view_gets_its_first_screen(self):
        model = opscope.load(examples.transformer(40))
        assert preview(opscope.show(model, expanded="all")) == preview(opscope.show(model))

    def test_a_big_flat_graph_gets_its_start(self):
        picture = preview(opscope.show(nx.path_graph(5000, nx.DiGraph)))
        assert picture.height <= 700
        assert np.asarray(picture).std() > 10

    def test_an_empty_graph_has_one_too(self):
        assert preview(opscope.show(nx.DiGraph())).width > 0
