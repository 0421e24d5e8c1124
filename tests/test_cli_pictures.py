"""`--size` and PDF on the command line."""

import pypdf
import pytest

from opscope import examples, show
from opscope.cli import main


@pytest.fixture
def model(tmp_path):
    show(examples.resnet()).save(tmp_path / "model.json")
    return str(tmp_path / "model.json")


@pytest.mark.parametrize("command", [["{}"], ["split", "{}", "--stages", "2"]])
def test_a_pdf_of_a_size(command, model, tmp_path):
    words = [word.format(model) for word in command]
    assert main([*words, "-o", str(tmp_path / "slide.pdf"), "--size", "1920×1080"]) == 0
    (page,) = pypdf.PdfReader(tmp_path / "slide.pdf").pages
    assert (page.mediabox.width, page.mediabox.height) == (1440, 810)


@pytest.mark.parametrize(
    ("name", "size", "cause"),
    [
        ("a.png", "16:9", "such as 1920x1080"),
        ("a.png", "16x9", "in pixels"),
        ("a.html", "800x600", "--size needs"),
    ],
)
def test_a_wrong_size_is_a_wrong_word(name, size, cause, model, tmp_path, capsys):
    assert main([model, "-o", str(tmp_path / name), "--size", size]) == 2
    assert cause in capsys.readouterr().err
