"""The first notebook in the JupyterLab that `./run` starts, on a laptop's screen."""

import re
import shutil

from playwright.sync_api import expect

from tests.browser.hosts import Notebook, jupyter_server, open_notebook
from tests.support import ROOT


def test_it_shows_pictures_then_views_and_links_to_the_docs(new_page, tmp_path):
    for name in ("docs", "notebooks"):
        shutil.copytree(ROOT / name, tmp_path / name)
    *flags, pattern = re.search(r'^exec jupyter lab (.*) "\$@"', (ROOT / "run").read_text(), re.M)[1].split()
    [first] = (path.relative_to(tmp_path).as_posix() for path in tmp_path.glob(pattern))
    with jupyter_server(tmp_path, "jupyterlab", "lab/tree", *flags, first, notebook=first) as address:
        page = new_page(1366, 700)
        open_notebook(page, address)
        lab = Notebook(page)
        page.locator(".jp-OutputArea img").first.scroll_into_view_if_needed()
        expect(page.locator(".jp-OutputArea img").first).to_be_visible()

        lab.command("notebook:run-all-cells")
        page.get_by_role("heading", name="Draw it").scroll_into_view_if_needed()
        view = lab.view(0)
        view.root.scroll_into_view_if_needed()
        assert {"image", "logits", "Residual block"} <= set(view.texts())
        expect(page.locator(".jp-OutputArea img:visible")).to_have_count(0)

        page.get_by_role("link", name="The view").click()
        expect(page.locator(".jp-MarkdownViewer").get_by_role("heading", name="Callouts")).to_be_visible()
        page.close()
