"""Running a model.

ResNet-50 on one 224 × 224 image and BERT-base on 128 tokens, from `transformers`, with random weights and in
evaluation mode. Ours is `opscope.run`, which records the graph and summarizes every value and weight, and
TorchLens's is `trace` with its defaults. Time is the median of three calls after one. Memory is that of one
call in a fresh process that has handled a small model: the peak resident size above what it had with the
model built. The plain forward pass is under `no_grad`.
"""

import ctypes
import gc
import statistics
from pathlib import Path

from tests.benchmarks.process import _memory, in_fresh_process, seconds_of
from tests.benchmarks.table import Table, duration, megabytes, times

CHOICES = ("resnet50", "bert-base")
LEAST_SPEEDUP = 3
MOST_MEMORY = 2
PLAIN, OURS, LEAN, PEER = "forward pass", "`run`", "`run`, `keep=False`", "TorchLens `trace`"


def network(name, is_small=False):
    import torch
    import transformers as hf

    if name == "resnet50":
        small = {"depths": [1, 1], "hidden_sizes": [16, 32]} if is_small else {}
        side = 32 if is_small else 224
        return hf.ResNetModel(hf.ResNetConfig(**small)).eval(), torch.randn(1, 3, side, side)
    small = {"num_hidden_layers": 1, "hidden_size": 24, "intermediate_size": 48} if is_small else {}
    return hf.BertModel(hf.BertConfig(**small)).eval(), torch.randint(1000, (1, 8 if is_small else 128))


def action(tool, module, x):
    import torch

    import opscope

    if tool == PEER:
        import torchlens

        return lambda: torchlens.trace(module, x)
    if tool == PLAIN:
        return torch.no_grad()(lambda: module(x))
    return lambda: opscope.run(module, x, keep=False if tool == LEAN else None)


def cost(name, tool):
    action(tool, *network(name, is_small=True))()
    act = action(tool, *network(name))
    gc.collect()
    # Else what building the model freed would be used again unseen, and its peak would stand.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _memory("VmRSS")
    act()
    grown = _memory("VmHWM") - before
    return {"bytes": grown, "seconds": statistics.median(seconds_of(act) for _ in range(3))}


def measure(run):
    table = Table("Model", "Tool", "Time", "TorchLens ÷ this", "Memory", "÷ forward pass")
    for name in run.pick(CHOICES):
        costs = {
            tool: run.median(in_fresh_process, cost, name, tool, usual_repeats=1)
            for tool in (PLAIN, OURS, LEAN, PEER)
        }
        for tool, taken in costs.items():
            speedup, memory = (
                costs[PEER]["seconds"] / taken["seconds"],
                taken["bytes"] / costs[PLAIN]["bytes"],
            )
            verdict = {
                OURS: {"target": f"≥ {LEAST_SPEEDUP}× TorchLens's speed", "met": speedup >= LEAST_SPEEDUP},
                LEAN: {"target": f"≤ {MOST_MEMORY}× the pass's memory", "met": memory <= MOST_MEMORY},
            }
            figures = duration(taken["seconds"]), times(speedup), megabytes(taken["bytes"]), times(memory)
            table.row(name, tool, *figures, **verdict.get(tool, {}))
