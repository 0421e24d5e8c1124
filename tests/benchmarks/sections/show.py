"""`load` plus `show`, against a bare loop.

Both start from the file, in a fresh process that has handled a small model, so imports are left out.
The loop parses the protobuf and reads each node's name, operator, domain, inputs, outputs, attributes
and metadata, and keeps none of it. `show` makes the widget with all that it sends. The preview picture
is made on display, and has its own table.
"""

from pathlib import Path

import opscope
from tests.benchmarks.models import MODELS, fresh_copy, warm_up_model
from tests.benchmarks.process import in_fresh_process, seconds_of
from tests.benchmarks.table import Table, duration, times

CHOICES = MODELS
MOST_TIMES = 4


def read_fields(path):
    import onnx

    for node in onnx.ModelProto.FromString(Path(path).read_bytes()).graph.node:
        _ = node.name, node.op_type, node.domain, list(node.input), list(node.output)
        for attribute in node.attribute:
            _ = attribute.ListFields()
        for entry in node.metadata_props:
            _ = entry.key, entry.value


def time_loop(path):
    read_fields(warm_up_model())
    return seconds_of(lambda: read_fields(path))


def time_ours(path):
    opscope.show(warm_up_model())
    models = []
    load = seconds_of(lambda: models.append(opscope.load(path)))
    show = seconds_of(lambda: opscope.show(models[0]))
    return {"load": load, "show": show, "both": load + show}


def measure(run):
    table = Table("Model", "Bare loop", "`load`", "`show`", "Both", "Both ÷ loop")
    for name in run.pick(MODELS, usual=["llama_126"]):
        path = fresh_copy(name, run.folder)
        loop = run.median(in_fresh_process, time_loop, path)
        ours = run.median(in_fresh_process, time_ours, path)
        ratio = ours["both"] / loop
        verdict = {"target": f"≤ {MOST_TIMES}×", "met": ratio <= MOST_TIMES} if name == "llama_126" else {}
        table.row(name, *map(duration, [loop, *ours.values()]), times(ratio), **verdict)
