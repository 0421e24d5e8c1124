"""Opening groups of llama_126.

In a saved page with one layer in a callout, newly loaded for each run: from a double-click, or the key for
"open all", to the end of the first frame with the new boxes, rasterised. The longest block is the longest gap
between the beats of a 4 ms timer, until the animation has ended. "About" allows a fifth more, and
"responsive" is taken as no block above 200 ms.
"""

from tests.benchmarks.chromium import new_page, open_saved
from tests.benchmarks.models import saved_page
from tests.benchmarks.table import ABOUT, Table, duration

# What is done, and its target in seconds. A group is found on the first screen by its tooltip.
ACTIONS = {
    "attention": ("gestures.openGroup('^Attention')", 0.05),
    "stack": ("gestures.openGroup('^Transformer layer × 126')", 0.05),
    "all": ("gestures.openAll()", 1),
}
CHOICES = tuple(ACTIONS)
LONGEST_BLOCK = 0.2


def measure(run):
    table = Table("Opened", "Boxes after", "Time", "Longest block")
    path = saved_page("llama_126", run.folder, callouts=["model.layers.0"])
    with new_page("gestures.js") as page:

        def once(script):
            open_saved(page, path)
            return page.evaluate(script)

        for name in run.pick(ACTIONS):
            script, seconds = ACTIONS[name]
            taken = run.median(once, script)
            run.photograph(page, f"opening-{name}")
            table.row(
                name,
                int(taken["boxes"]),
                duration(taken["seconds"]),
                duration(taken["block"]),
                target=f"about {duration(seconds)}, responsive",
                met=taken["seconds"] <= seconds * ABOUT and taken["block"] <= LONGEST_BLOCK,
            )
