"""The widget in Notebook 7, marimo and Voilà, each with a real kernel."""

import nbformat
from playwright.sync_api import expect

from tests.browser.driver import View
from tests.browser.hosts import jupyter, serving

MARIMO_NOTEBOOK = """
import marimo

app = marimo.App(width="medium")

@app.cell
def _():
    import marimo as mo
    import opscope

    view = mo.ui.anywidget(opscope.show(opscope.examples.mlp(), height=520))
    view
    return mo, view

@app.cell
def _(mo, view):
    mo.md(f"Python sees {[node.op for node in view.selected_nodes]}".replace("'", ""))
    return
"""


def hover_and_click(view):
    view.hover("Linear")
    expect(view.tooltip).to_contain_text("128×784")
    view.click("Linear")
    expect(view.details.get_by_role("img", name="Histogram").first).to_be_visible()


def test_notebook_7(new_page, tmp_path):
    with jupyter(new_page(), tmp_path, "notebook", "notebooks") as notebook:
        view = notebook.run("import opscope\nview = opscope.show(opscope.examples.mlp(), height=520)\nview")
        hover_and_click(view)
        notebook.expect("view.selected", ["fc1.Gemm"])
        notebook.page.keyboard.press("ArrowDown")
        notebook.expect("view.selected", ["Relu"])
        view.expect_theme("light")
        notebook.command("apputils:change-theme", theme="JupyterLab Dark")
        view.expect_theme("dark")


def test_marimo(new_page, tmp_path):
    (tmp_path / "test.py").write_text(MARIMO_NOTEBOOK)
    (tmp_path / ".marimo.toml").write_text(
        '[display]\ntheme = "system"\n[runtime]\nauto_instantiate = true\n'
    )
    arguments = ("edit", "test.py", "--headless", "--host=127.0.0.1", "--skip-update-check")
    with serving(tmp_path, "marimo", *arguments, "--token-password=test") as address:
        page = new_page()
        page.goto(f"{address}/?access_token=test")
        view = View(page.locator(".opscope"))
        hover_and_click(view)
        expect(page.get_by_text("Python sees [Gemm]")).to_be_visible()
        page.keyboard.press("ArrowDown")
        expect(page.get_by_text("Python sees [Relu]")).to_be_visible()
        view.search.press_sequentially("op:Gemm")
        expect(view.part("count")).to_have_text("3 hits")
        view.expect_theme("light")
        page.emulate_media(color_scheme="dark")
        view.expect_theme("dark")
        page.close()


def test_voila(new_page, tmp_path):
    # The same text in two cells is two cells.
    shows = ["opscope.show(opscope.examples.mlp(), height=520)"] * 2
    cells = [nbformat.v4.new_code_cell(source) for source in ("import opscope", *shows)]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "test.ipynb")
    with serving(
        tmp_path, "voila", "test.ipynb", "--no-browser", "--Voila.ip=127.0.0.1", "--theme=dark"
    ) as address:
        page = new_page()
        page.goto(address)
        expect(page.locator(".opscope")).to_have_count(2)
        view = View(page.locator(".opscope").first)
        hover_and_click(view)
        view.expect_theme("dark")
        expect(page.locator(".opscope-picture")).to_have_count(2)
        expect(page.locator(".opscope-picture:visible")).to_have_count(0)
        page.close()
