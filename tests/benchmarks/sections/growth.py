"""Growth from 10,000 to 100,000 nodes.

Each figure is one run in a fresh process that has done the same to a model of 100 nodes. Time is that of the
operation alone, on a loaded model. Memory is the peak resident size above the warmed-up process, with the
model in it. `diff` compares with a copy in which ten operators are replaced, and `split` balances four
stages. The exports are `html` and `svg` (`show`, then `save`), `to_relayviz` and `to_dot`.
"""

from functools import partial
from pathlib import Path

import opscope
from tests.benchmarks.growth_table import GrowthTable
from tests.benchmarks.process import cost_of
from tests.synthetic import SHAPES

EDITS = 10


def _saving(suffix):
    def prepare(path):
        model = opscope.load(path)
        return lambda: opscope.show(model).save(path.with_suffix(suffix))

    return prepare


# Each takes a path, and gives the action to time.
OPERATIONS = {
    "load": lambda path: partial(opscope.load, path),
    "layout": lambda path: partial(opscope.layout, opscope.load(path)),
    "diff": lambda path: partial(opscope.diff, opscope.load(path), opscope.load(edited(path))),
    "split": lambda path: partial(opscope.split, opscope.load(path), stages=4),
    "html": _saving(".html"),
    "svg": _saving(".svg"),
    "relayviz": lambda path: partial(opscope.to_relayviz, opscope.load(path)),
    "dot": lambda path: partial(opscope.to_dot, opscope.load(path)),
}
CHOICES = (*SHAPES, *OPERATIONS)


def edited(path):
    return path.with_suffix(".edited.onnx")


def write_models(folder, shape, nodes):
    path = folder / f"{shape}_{nodes}.onnx"
    model = SHAPES[shape](nodes)
    path.write_bytes(model.SerializeToString())
    activations = [node for node in model.graph.node if node.op_type in ("Relu", "Tanh")]
    for index in range(EDITS):
        activations[len(activations) * (2 * index + 1) // (2 * EDITS)].op_type = "Softsign"
    edited(path).write_bytes(model.SerializeToString())
    return path


def cost(warm_up_path, path, operation):
    return cost_of(OPERATIONS[operation], Path(warm_up_path), Path(path))


def measure(run):
    table = GrowthTable(run, "Shape", "Operation", usual_repeats=1)
    for shape in run.pick(SHAPES):
        paths = [write_models(run.folder, shape, size) for size in table.sizes]
        for operation in run.pick(OPERATIONS):
            table.measure([shape, operation], paths, cost, operation)
