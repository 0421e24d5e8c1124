"""PDF, pictures of a given size, and the font inside an SVG."""

import base64
import io
import re
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pypdf
import pytest
from fontTools.ttLib import TTFont
from PIL import Image

import opscope
from opscope import examples
from opscope.formats.content import stem_of

SLIDE, COLUMN = (1920, 1080), (320, 480)


def saved(view, path, **options):
    view.save(path, **options)
    return path


def svg_texts(path):
    return [text.text for text in ElementTree.parse(path).findall(".//{*}text")]


def fonts_in(resources):
    """Those of a page and of the forms in it."""
    for font in resources.get("/Font", {}).values():
        yield font.get_object()["/DescendantFonts"][0].get_object()["/FontDescriptor"]
    for form in resources.get("/XObject", {}).values():
        assert form.get_object()["/Subtype"] != "/Image"
        yield from fonts_in(form.get_object().get("/Resources", {}))


def inked_share(path):
    """Of the picture's height and of its width, from the first mark to the last."""
    pixels = np.asarray(Image.open(path).convert("RGB"))
    marks = np.argwhere((pixels != pixels[0, 0]).any(axis=2))
    return np.ptp(marks, axis=0) / pixels.shape[:2]


def chain(length):
    return nx.DiGraph(
        (f"step {'x' * (n % 7)}{n}", f"step {'x' * ((n + 1) % 7)}{n + 1}") for n in range(length)
    )


def test_a_pdf_has_every_text_of_the_svg_in_embedded_fonts(tmp_path):
    view = opscope.show(examples.resnet(), color_by="macs")
    view.annotate("head", 'Ça "va" #set <b> & Привет')
    (page,) = pypdf.PdfReader(saved(view, tmp_path / "a.pdf")).pages
    svg = saved(view, tmp_path / "a.svg")
    said = re.sub(r"\s", "", page.extract_text())
    assert [text for text in svg_texts(svg) if text.replace(" ", "") not in said] == []
    descriptors = list(fonts_in(page["/Resources"]))
    assert descriptors
    assert all("Inter" in each["/FontName"] and "/FontFile2" in each for each in descriptors)
    assert float(page.mediabox.width) == pytest.approx(
        0.75 * int(ElementTree.parse(svg).getroot().get("width"))
    )
    assert saved(view, tmp_path / "b.pdf").read_bytes() == (tmp_path / "a.pdf").read_bytes()


def test_an_svg_carries_each_letter_that_it_uses(tmp_path):
    svg = saved(opscope.show(nx.DiGraph([("Größe", "Слой")])), tmp_path / "a.svg").read_text(encoding="utf-8")
    faces = re.findall(r"font-weight:(\d+);src:url\(data:font/woff;base64,([^)]*)\)", svg)
    letters = {
        weight: set(TTFont(io.BytesIO(base64.b64decode(data))).getBestCmap()) for weight, data in faces
    }
    assert letters.keys() == {"400", "600"}
    assert all(found >= set(map(ord, "ößСлой")) for found in letters.values())


@pytest.mark.parametrize("size", [SLIDE, COLUMN, (900, 900)])
@pytest.mark.parametrize("source", [examples.transformer, examples.resnet, lambda: chain(40)])
def test_a_figure_fills_its_frame(source, size, tmp_path):
    png = saved(opscope.show(source()), tmp_path / "a.png", size=size)
    assert Image.open(png).size == size
    shares = inked_share(png)
    assert shares.max() > 0.85
    assert shares.min() > 0.5


def test_each_kind_of_picture_has_the_size_and_the_view_is_unchanged(tmp_path):
    view = opscope.show(examples.transformer())
    before = saved(view, tmp_path / "before.svg").read_bytes()
    root = ElementTree.parse(saved(view, tmp_path / "a.svg", size=np.array(SLIDE))).getroot()
    assert (root.get("width"), root.get("height")) == ("1920", "1080")
    (page,) = pypdf.PdfReader(saved(view, tmp_path / "a.pdf", size=[3.5 * 96, 480])).pages
    assert (page.mediabox.width, page.mediabox.height) == (3.5 * 72, 360)
    assert saved(view, tmp_path / "after.svg").read_bytes() == before


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("a.png", (16, 9), "in pixels"),
        ("a.png", (1e6, 100), "8,000"),
        ("a.png", (float("nan"), 100), "in pixels"),
        ("a.svg", "1920x1080", "a width and a height"),
        ("a.svg", 1920, "a width and a height"),
        ("a.pdf", (100, None), "a width and a height"),
        ("a.html", SLIDE, "only .svg, .png, .pdf"),
    ],
)
def test_a_wrong_size_is_refused(name, size, message, tmp_path):
    with pytest.raises(opscope.OpscopeError, match=message):
        opscope.show(examples.mlp()).save(tmp_path / name, size=size)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", ["", ".onnx", ".onnx.gz", ".TFLITE", ".json"])
def test_a_dotted_name_stays_whole(suffix):
    assert stem_of(f"llama-3.2.v1{suffix}") == "llama-3.2.v1"
