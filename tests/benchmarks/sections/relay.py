"""Loading a Relay module of 10,000 and of 100,000 lines.

Typed Relay text with one call on each line: residual blocks of a convolution, a ReLU and a sum. The graph
form numbers its values, and the let form binds each with `let`. Each run is `load` in a fresh process that
has loaded a module of 100 lines. Memory is the peak resident size above that.
"""

from functools import partial

import opscope
from tests.benchmarks.growth_table import GrowthTable
from tests.benchmarks.process import cost_of

CHOICES = ("graph", "let")
TENSOR = "Tensor[(1, 8, 16, 16), float32]"
CALLS = (
    "nn.conv2d({last}, %weight, padding=[1, 1, 1, 1], channels=8, kernel_size=[3, 3])",
    "nn.relu({last})",
    "add({last}, {skip})",
)


def write_module(folder, form, count):
    lines = [f"def @main(%x: {TENSOR}, %weight: Tensor[(8, 8, 3, 3), float32]) -> {TENSOR} {{"]
    values = ["%x"]
    for index in range(count):
        block, step = divmod(index, len(CALLS))
        call = CALLS[step].format(last=values[-1], skip=values[index - step])
        values.append(f"%x_{index}" if form == "let" else f"%{index}")
        binding = f"let {values[-1]}: {TENSOR} /* ty={TENSOR} */" if form == "let" else values[-1]
        lines.append(f"  {binding} = {call} /* ty={TENSOR} span=block{block}/op{step}:0:0 */;")
    path = folder / f"{form}_{count}.txt"
    path.write_text("\n".join([*lines, f"  nn.relu({values[-1]}) /* ty={TENSOR} */", "}\n"]))
    return path


def cost(warm_up_path, path):
    return cost_of(lambda source: partial(opscope.load, source), warm_up_path, path)


def measure(run):
    table = GrowthTable(run, "Form")
    for form in run.pick(CHOICES):
        table.measure([form], [write_module(run.folder, form, size) for size in table.sizes], cost)
