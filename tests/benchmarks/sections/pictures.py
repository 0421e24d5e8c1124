"""SVG time by the number of inputs and outputs, in each of the engine's runtimes.

The model has that many numbered inputs of one type, each with one operator and one output. The time is
that of drawing it in an engine that has started, and has not seen it before.
"""

from functools import partial

import networkx as nx

import opscope
from opscope.export.engine.process import RUNTIMES, Engine
from opscope.export.engine.scripts import headless_script
from tests.benchmarks.process import seconds_of
from tests.benchmarks.table import Table, duration

CHOICES = RUNTIMES
PAIRS = (5_000, 10_000, 20_000)


def pairs(count):
    graph = nx.DiGraph()
    for number in range(count):
        graph.add_node(f"x{number}", kind="input", shape=(1, 2))
        graph.add_node(number, op="Relu")
        graph.add_node(f"y{number}", kind="output")
        nx.add_path(graph, [f"x{number}", number, f"y{number}"])
    return opscope.show(graph, preview=False)


def measure(run):
    counts = [round(count * run.scale) for count in PAIRS]
    views = [pairs(count) for count in counts]
    table = Table("Runtime", *(f"{count:,} pairs" for count in counts))
    for runtime in run.pick(RUNTIMES):
        draw = partial(Engine(headless_script, (runtime,)).call, "svg")
        draws = [partial(draw, view._state(), None, document=view._document) for view in (pairs(10), *views)]
        table.row(runtime, *[duration(seconds_of(each)) for each in draws][1:])
