import pytest
from IPython.core.interactiveshell import InteractiveShell

import opscope


@pytest.fixture
def shell(tmp_path):
    shell = InteractiveShell.instance(ipython_dir=str(tmp_path))
    assert shell.run_cell("%load_ext opscope").success
    yield shell
    InteractiveShell.clear_instance()


def test_the_cell_is_drawn(shell):
    view = shell.run_cell("%%relay\ndef @main(%x: int32) {\n  negative(%x)\n}\n").result
    assert isinstance(view, opscope.GraphView)
    assert [node.op for node in view.model.nodes() if node.kind == "op"] == ["negative"]


def test_a_short_cell_is_not_taken_for_a_path(shell):
    assert "add" in shell.run_cell_magic("relay", "", "1 + 2").model


def test_an_error_counts_lines_as_the_notebook_shows_them(shell):
    with pytest.raises(opscope.OpscopeError, match="line 3, column 10: expected"):
        shell.run_cell_magic("relay", "", "def @main(%x) {\n  add(%x %x)\n}")


def test_text_on_the_first_line_is_not_dropped_in_silence(shell):
    with pytest.raises(opscope.OpscopeError, match="takes no arguments"):
        shell.run_cell_magic("relay", "free_var %x;", "exp(%x)")
