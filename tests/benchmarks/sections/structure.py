"""Finding groups, blocks and concepts, against `load`.

Each is timed once in a fresh process that has handled a small model. "No names" is the same file with
numbers for names and no metadata.
"""

import onnx

import opscope
from tests.benchmarks.models import MODELS, fresh_copy, warm_up_model
from tests.benchmarks.process import in_fresh_process, seconds_of
from tests.benchmarks.table import Table, duration
from tests.structure.checks import without_names

CHOICES = MODELS
MOST_SHARE = 0.5


def time_ours(path):
    _ = opscope.load(warm_up_model()).nodes()[0].groups
    models = []
    load = seconds_of(lambda: models.append(opscope.load(path)))
    return {"load": load, "groups": seconds_of(lambda: models[0].main.nodes[0].groups)}


def measure(run):
    table = Table("Model", "`load`", "Groups", "Groups ÷ `load`")
    for name in run.pick(MODELS, usual=["minilm", "piper", "llama_126"]):
        path = fresh_copy(name, run.folder)
        bare = path.with_name(f"bare_{path.name}")
        onnx.save(without_names(onnx.load(path)), bare)
        for title, file in ((name, path), (f"{name}, no names", bare)):
            ours = run.median(in_fresh_process, time_ours, file)
            share = ours["groups"] / ours["load"]
            verdict = {"target": f"≤ {MOST_SHARE}", "met": share <= MOST_SHARE} if name == "llama_126" else {}
            table.row(title, *map(duration, ours.values()), f"{share:.2f}", **verdict)
