"""Frame cost of pan, zoom and hover, with all groups open.

In a saved page of 1280 × 800 pixels, at the middle of the drawing, one event in each of 100 frames.
A frame's cost is the main thread's time for the event, the view's painting, rasterising the canvas on the
CPU (forced by reading a pixel), and the page's style, layout and paint. The compositor's work is left out,
and so are frames in which nothing changed. The figures are 95th percentiles. A zoom swings between 0.67 and
1.5 times the stated scale. Where that scale is below the one that fits MiniLM, MiniLM is fitted. The pointer
hovers over something else in each frame.
"""

from statistics import quantiles

from tests.benchmarks.chromium import new_page, open_saved
from tests.benchmarks.models import saved_page
from tests.benchmarks.table import Table, duration, times

ZOOMS = {"fit": 0, "1%": 0.01, "2%": 0.02, "5%": 0.05, "15%": 0.15, "40%": 0.4, "100%": 1}
GESTURES = ("pan", "zoom", "hover")
CHOICES = (*ZOOMS, *GESTURES)
FRAMES = 100
LONGEST_FRAME = 0.016
MOST_TIMES_MINILM = 2


def frame_cost(run, page, model, zoom, gesture):
    page.bring_to_front()
    scales = page.evaluate("(wanted) => gestures.zoomTo(wanted)", ZOOMS[zoom])
    if abs(scales["reached"] / max(ZOOMS[zoom], scales["fitted"]) - 1) > 0.01:
        raise RuntimeError(f"{model} is at a scale of {scales['reached']}, not {zoom}")
    costs = page.evaluate(f"gestures.{gesture}({FRAMES})")
    if len(costs) < FRAMES / 2:
        raise RuntimeError(f"{gesture} changed only {len(costs)} frames of {model} at {zoom}")
    run.photograph(page, f"frames-{model}-{zoom}-{gesture}")
    return quantiles(costs, n=20, method="inclusive")[-1]


def measure(run):
    table = Table("Zoom", "Gesture", "llama_126", "MiniLM", "llama_126 ÷ MiniLM")
    with new_page("gestures.js") as page:
        pages = {"llama_126": page, "minilm": page.context.new_page()}
        for model, each in pages.items():
            open_saved(each, saved_page(model, run.folder, expanded="all"))
        for zoom in run.pick(ZOOMS):
            for gesture in run.pick(GESTURES):
                llama, minilm = (
                    run.median(frame_cost, run, each, model, zoom, gesture, usual_repeats=1)
                    for model, each in pages.items()
                )
                table.row(
                    zoom,
                    gesture,
                    duration(llama),
                    duration(minilm),
                    times(llama / minilm),
                    target=f"≤ {duration(LONGEST_FRAME)} and ≤ {MOST_TIMES_MINILM}×",
                    met=llama <= min(LONGEST_FRAME, MOST_TIMES_MINILM * minilm),
                )
