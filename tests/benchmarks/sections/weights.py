"""Weights.

One graph of 128 matrix products, with weights of three kinds. Ours is `show` and its display, preview picture
included. Each run is a fresh process that has handled a small model, and memory is the peak resident size
above that. External weights count as having no effect if they add at most a fifth and 10 ms to the time, and
a fifth and 5 MB to the memory.
"""

import math

import numpy as np
import onnx
from onnx import TensorProto, helper

import opscope
from tests.benchmarks.models import warm_up_model
from tests.benchmarks.process import cost_of, in_fresh_process
from tests.benchmarks.table import ABOUT, Table, duration, megabytes, times

CHOICES = ("external", "inline")
LAYERS = 128
TINY_BYTES = LAYERS * 16 * 16 * 4
EXTERNAL_BYTES = 2**31
INLINE_BYTES = 2**29
NOISE = {"seconds": 0.01, "bytes": 5e6}
MOST_TIMES_THE_FILE = 1.5

READERS = {
    "ours": lambda path: lambda: opscope.show(path)._repr_mimebundle_(),
    "`onnx.load`": lambda path: lambda: onnx.load(path),
}


def write_model(path, weight_bytes, is_external):
    """Returns the size of its files."""
    width = math.isqrt(weight_bytes // LAYERS // 4)
    matrix = np.random.default_rng(0).random((width, width), np.float32).tobytes()
    x, y = (
        helper.make_tensor_value_info(f"x{at}", TensorProto.FLOAT, ["batch", width]) for at in (0, LAYERS)
    )
    model = helper.make_model(helper.make_graph([], "main", [x], [y]))
    data_path = path.with_suffix(".data")
    with data_path.open("wb") as data:
        for layer in range(LAYERS):
            name = f"layers.{layer}.weight"
            node = helper.make_node(
                "MatMul", [f"x{layer}", name], [f"x{layer + 1}"], f"/layers.{layer}/MatMul"
            )
            model.graph.node.append(node)
            weight = model.graph.initializer.add(name=name, data_type=TensorProto.FLOAT, dims=[width, width])
            if is_external:
                weight.data_location = TensorProto.EXTERNAL
                place = {"location": data_path.name, "offset": data.tell(), "length": len(matrix)}
                for key, value in place.items():
                    weight.external_data.add(key=key, value=str(value))
                data.write(matrix)
            else:
                weight.raw_data = matrix
    path.write_bytes(model.SerializeToString())
    return path.stat().st_size + data_path.stat().st_size


def cost(reader, path):
    return cost_of(READERS[reader], warm_up_model(), path)


def measure(run):
    table = Table("Weights", "Files", "Reader", "Time", "Memory", "Memory ÷ files")

    def rows(kind, weight_bytes, target="", meets=lambda *_: None):
        path = run.folder / "model.onnx"
        size = write_model(path, weight_bytes, is_external=kind == "external")
        costs = {reader: run.median(in_fresh_process, cost, reader, path) for reader in READERS}
        for reader, taken in costs.items():
            ratio = times(taken["bytes"] / size) if weight_bytes > TINY_BYTES else ""
            verdict = {"target": target, "met": meets(taken, size)} if reader == "ours" else {}
            figures = duration(taken["seconds"]), megabytes(taken["bytes"]), ratio
            table.row(kind, megabytes(size), reader, *figures, **verdict)
        return costs["ours"]

    if "external" in run.pick(CHOICES):
        tiny = rows("external", TINY_BYTES)
        rows(
            "external",
            run.scaled(EXTERNAL_BYTES),
            "as with tiny weights",
            lambda taken, _: all(taken[key] <= tiny[key] * ABOUT + NOISE[key] for key in NOISE),
        )
    if "inline" in run.pick(CHOICES):
        rows(
            "inline",
            run.scaled(INLINE_BYTES),
            f"≤ {MOST_TIMES_THE_FILE}× the file",
            lambda taken, size: taken["bytes"] <= MOST_TIMES_THE_FILE * size,
        )
