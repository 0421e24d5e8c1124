"""A PyTorch module, beside TorchLens.

BERT, Llama and T5 have 4 layers of width 64 and read 12 tokens. ResNet-50 has its real size and reads one
image of 224 × 224. Each row is a fresh process, in which each call has run once before the median of five is
taken. TorchLens has its default options, with which it also keeps the activations.

The first show is one cell in a fresh kernel that has built the module: the import, the trace and the picture.
TorchLens's picture is a PNG from Graphviz. It comes with the `benchmarks` extra.
"""

import json
import statistics

from jupyter_client.manager import run_kernel

from tests.benchmarks.process import PATIENCE_SECONDS, in_fresh_process, seconds_of
from tests.benchmarks.run import NoResult
from tests.benchmarks.table import Table, duration, times
from tests.support import ROOT

CHOICES = ("bert", "llama", "t5", "resnet50")
LEAST_TIMES_FASTER = 5
MOST_BEYOND_FORWARD = 0.2
CALLS = 5

FIRST_CELLS = {
    "ours": "import opscope; display(opscope.show(module, inputs))",
    "theirs": (
        "import torchlens; torchlens.trace(module, [], inputs)"
        ".draw(vis_outpath={path!r}, vis_fileformat='png', vis_save_only=True)"
    ),
}


def build(name):
    import torch
    import transformers

    torch.manual_seed(0)
    ids = torch.randint(5, 25, (1, 12))
    text = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    small = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "num_hidden_layers": 4}
    t5 = {"d_model": 64, "d_ff": 96, "d_kv": 16, "num_heads": 4, "num_layers": 4}
    config, inputs = {
        "bert": (transformers.BertConfig(**small), text),
        "llama": (transformers.LlamaConfig(**small, use_cache=False), text),
        "t5": (transformers.T5Config(**t5, use_cache=False), text | {"decoder_input_ids": ids[:, :5]}),
        "resnet50": (transformers.ResNetConfig(), {"pixel_values": torch.randn(1, 3, 224, 224)}),
    }[name]
    return transformers.AutoModel.from_config(config).eval(), inputs


def time_calls(name):
    import torch
    import torchlens

    import opscope

    module, inputs = build(name)
    actions = {
        "forward": torch.no_grad()(lambda: module(**inputs)),
        "ours": lambda: opscope.load(module, inputs),
        # Last, as it wraps PyTorch's functions for the rest of the process.
        "theirs": lambda: torchlens.trace(module, [], inputs),
    }
    return {
        key: statistics.median([seconds_of(action) for _ in range(1 + CALLS)][1:])
        for key, action in actions.items()
    }


def time_first_cell(name, cell):
    set_up = f"from {__name__} import build; module, inputs = build({name!r}); from time import perf_counter"
    timed = f"start = perf_counter()\n{cell}\nseconds = perf_counter() - start"
    with run_kernel(cwd=str(ROOT)) as kernel:
        for code in (set_up, timed):
            reply = kernel.execute_interactive(
                code,
                user_expressions={"seconds": "seconds"},
                timeout=PATIENCE_SECONDS,
                output_hook=lambda message: None,
            )["content"]
            if reply["status"] != "ok":
                raise NoResult(f"{reply['ename']}: {reply['evalue']}")
    return json.loads(reply["user_expressions"]["seconds"]["data"]["text/plain"])


def measure(run):
    names = run.pick(CHOICES)
    table = Table("Model", "Forward pass", "`load`", "TorchLens `trace`", "TorchLens ÷ ours")
    for name in names:
        taken = run.median(in_fresh_process, time_calls, name)
        ratio = taken["theirs"] / taken["ours"]
        if name == "resnet50":
            is_met = taken["ours"] <= taken["forward"] + MOST_BEYOND_FORWARD
            verdict = {"target": f"≤ forward + {MOST_BEYOND_FORWARD} s", "met": is_met}
        else:
            verdict = {"target": f"≥ {LEAST_TIMES_FASTER}×", "met": ratio >= LEAST_TIMES_FASTER}
        table.row(name, *map(duration, taken.values()), times(ratio), **verdict)

    table = Table("Model", "First show", "TorchLens", "TorchLens ÷ ours")
    for name in names:
        ours, theirs = (
            run.median(time_first_cell, name, cell.format(path=str(run.folder / name)))
            for cell in FIRST_CELLS.values()
        )
        table.row(name, duration(ours), duration(theirs), times(theirs / ours))
