"""Flat layout, against dagre and elkjs.

Each run is a cold Node process. Its time includes loading the engine, but not reading the graph.
Crossings, width and defects are by `score.py`. The peers may put operands in any order; ours may not.
Bends are an edge's changes of direction, on average. The peers get the two llama graphs only if `--only`
names the peer, as they do not finish them.
"""

import json
import subprocess
import sys

from tests.benchmarks.run import SLOW_SECONDS, USUAL_REPEATS
from tests.benchmarks.table import Table, duration, times
from tests.support import ROOT, SHARED

LEAST_SPEEDUP = {"minilm": 5, "inception_v2": 5, "gpt2_12": 50, "piper": 50}
GRAPHS = (*LEAST_SPEEDUP, "llama_32", "llama_126")
ENGINES = ("ours", "dagre", "elkjs")
CHOICES = (*GRAPHS, *ENGINES)
AIMED_AT = ("gpt2_12", "piper")
AIMED_SPEEDUP = 200
AIMED_BENDS = 1.2
WIDEST_LLAMA = 10_000


def lay_out(run, graph, engine):
    options = {"graphs": graph, "engines": engine, "seconds": run.cap, "python": sys.executable}
    options |= {"runs": run.repeats} if run.repeats else {"runs": USUAL_REPEATS, "slow": SLOW_SECONDS}
    command = ["node", "bench/layout.mjs", SHARED, *(f"--{key}={value}" for key, value in options.items())]
    (result,) = json.loads(subprocess.check_output(command, cwd=ROOT / "js"))
    if engine == "ours" and "error" in result:
        raise RuntimeError(f"our layout of {graph}: {result['error']}")
    return result


def add_figures(table, graph, engine, result):
    if "error" in result:
        table.row(graph, engine, result["error"], "", "", "")
        return
    figures = (
        duration(result["seconds"]),
        result["crossings"],
        result["width"],
        f"{result['bendsPerEdge']:.2f}",
    )
    verdict = {"target": "no defects", "met": not result["defects"]} if engine == "ours" else {}
    table.row(graph, engine, *figures, **verdict)


def add_verdicts(table, graph, results):
    def at_most(what, figure, limit, target):
        table.row(graph, what, f"{figure:,g} against {limit:,g}", target=target, met=figure <= limit)

    ours = results["ours"]
    peers = {name: result for name, result in results.items() if name != "ours" and "error" not in result}
    if peers and graph in LEAST_SPEEDUP:
        speedup = min(peer["seconds"] for peer in peers.values()) / ours["seconds"]
        crossings = min(peer["crossings"] for peer in peers.values())
        least = LEAST_SPEEDUP[graph]
        table.row(graph, "speed", times(speedup), target=f"≥ {least}× the faster peer", met=speedup >= least)
        at_most("crossings", ours["crossings"], 1.25 * crossings + 10, "≤ 1.25× the best peer's + 10")
        if graph in AIMED_AT:
            aim = f"aim: ≥ {AIMED_SPEEDUP}×"
            table.row(graph, "speed", times(speedup), target=aim, met=speedup >= AIMED_SPEEDUP)
            at_most("crossings", ours["crossings"], crossings / 2, "aim: half the best peer's")
    if "elkjs" in peers:
        at_most("width", ours["width"], 1.5 * peers["elkjs"]["width"], "≤ 1.5× that of elkjs")
    if graph == "llama_126":
        at_most("width", ours["width"], WIDEST_LLAMA, f"≤ {WIDEST_LLAMA:,}")
    at_most("bends", ours["bendsPerEdge"], AIMED_BENDS, f"aim: ≤ {AIMED_BENDS} an edge")


def measure(run):
    figures = Table("Graph", "Engine", "Time", "Crossings", "Width", "Bends")
    results = {graph: {} for graph in run.pick(GRAPHS)}
    for graph, by_engine in results.items():
        for engine in run.pick(ENGINES, usual=ENGINES if graph in LEAST_SPEEDUP else ["ours"]):
            by_engine[engine] = lay_out(run, graph, engine)
            add_figures(figures, graph, engine, by_engine[engine])
    if "ours" in run.pick(ENGINES):
        verdicts = Table("Graph", "What", "Ours")
        for graph, by_engine in results.items():
            add_verdicts(verdicts, graph, by_engine)
