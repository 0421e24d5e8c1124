"""Sizes.

Bytes on disk, with no compression for transfer. A page is `show(path).save("x.html")`.
"""

from importlib.resources import files

from tests.benchmarks.models import MODELS, saved_page
from tests.benchmarks.table import Table

CHOICES = MODELS
LARGEST_BUNDLE = 300_000
LARGEST_PAGE = 1_500_000


def measure(run):
    table = Table("File", "Bytes")
    size = len(files("opscope.export").joinpath("bundle.js").read_bytes())
    table.row("bundle.js", size, target=f"≤ {LARGEST_BUNDLE:,}", met=size <= LARGEST_BUNDLE)
    for name in run.pick(MODELS, usual=["llama_126"]):
        size = saved_page(name, run.folder).stat().st_size
        table.row(f"{name} as HTML", size, target=f"≤ {LARGEST_PAGE:,}", met=size <= LARGEST_PAGE)
