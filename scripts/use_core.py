"""Uses each core dependency once, the way opscope does, and writes its files to the current folder."""

import gc
import re
import weakref
from importlib.metadata import requires, version
from pathlib import Path

import ipywidgets
import ml_dtypes
import numpy as np
import onnx
from IPython.core.interactiveshell import InteractiveShell

import opscope
from opscope.export.engine.process import RUNTIMES, Engine
from opscope.export.engine.scripts import headless_script

names = [re.split("[^a-z-]", line)[0] for line in requires("opscope") or () if ";" not in line]
print(", ".join(f"{name} {version(name)}" for name in names))

for example in (opscope.examples.transformer, opscope.examples.control_flow, opscope.examples.recursion):
    view = opscope.show(example(), expanded="all", color_by="macs")
    for suffix in ("png", "svg", "html", "json"):
        view.save(f"model.{suffix}")
    assert Path("model.png").read_bytes().startswith(b"\x89PNG")
    assert Path("model.svg").read_text(encoding="utf-8").count("<text") > 5

shown, _ = InteractiveShell.instance().display_formatter.format(view)
assert {"application/vnd.jupyter.widget-view+json", "image/png"} <= set(shown)

view, other = (opscope.show(opscope.examples.mlp()) for _ in range(2))
ipywidgets.link((view, "selected"), (other, "selected"))
view.selected = ["Softmax"]
assert [node.op for node in other.selected_nodes] == ["Softmax"]
assert len(opscope.load(opscope.to_networkx(view.model)).nodes()) == len(view.model.nodes())

dropped = weakref.ref(opscope.show(opscope.examples.mlp()))
gc.collect()
assert dropped() is None

# The second operator is one whose shape only onnx-shape-inference knows.
model = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["": 20, "com.microsoft": 1]>
    main (bfloat16[n, 4] x) => (y) { sum = Add(x, bias)  y = com.microsoft.FastGelu(sum) }
""")
model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(4, ml_dtypes.bfloat16), "bias"))
loaded = opscope.load(model)
assert loaded.main.outputs[0].shape == ("n", 4)
assert opscope.find(loaded, "op:Add")[0].inputs[1].data().sum() == 4

for runtime in RUNTIMES:
    assert Engine(headless_script, (runtime,)).call("measure", "text", {"size": 12}) > 0
print("opscope draws with these versions.")
