"""The wide sweep, as the table of docs/costs.md. It takes a few minutes, and needs the shared folder."""

import itertools
import logging
import sys

import numpy as np
import onnx

from tests import hub
from tests.oracle import litert, onnx_exports, onnx_operators, onnx_sweeps
from tests.oracle.tally import Tally
from tests.support import SHARED

SEEDS = range(500)


def _exports(tally):
    for name, dynamo, dynamic in itertools.product(onnx_exports.NETWORKS, (False, True), (False, True)):
        if (name, dynamo) not in onnx_exports.NOT_EXPORTABLE:
            title = f"{name} ({dynamo=}, {dynamic=})"
            yield from onnx_sweeps.check_forms(title, *onnx_exports.exported(name, dynamo, dynamic), tally)


def _deployed(tally):
    for name in onnx_sweeps.DEPLOYED:
        yield from onnx_sweeps.check_forms(name, *onnx_sweeps.deployed(SHARED, name), tally)
    names = ("input_ids", "attention_mask", "token_type_ids")
    feeds = [dict.fromkeys(names, np.ones(shape, np.int64)) for shape in ((1, 1), (3, 7))]
    minilm = onnx.load(hub.download(*hub.MINILM))
    yield from onnx_sweeps.check_forms("MiniLM", minilm, feeds, tally)


def _speech(tally):
    feeds = {
        "input": np.ones((1, 5), np.int64),
        "input_lengths": np.array([5]),
        "scales": np.float32([0, 1, 0]),
    }
    piper = onnx.load(hub.download(*hub.PIPER))
    return onnx_sweeps.check_forms("Piper", piper, [feeds], tally, ["as exported", "optimized"])


def _deployed_tflite(tally):
    for name in litert.DEPLOYED:
        litert.check_deployed(SHARED, name, tally)


SWEEPS = {
    "ONNX, random graphs": lambda tally: onnx_sweeps.check_random_graphs(SEEDS, tally),
    "ONNX, each operator": lambda tally: onnx_operators.check_operators(
        onnx_operators.operator_cases(), tally
    ),
    "ONNX, PyTorch exports": _exports,
    "ONNX, deployed models": _deployed,
    "ONNX, text to speech": _speech,
    "TFLite, random graphs": lambda tally: litert.check_random_graphs(SEEDS, tally),
    "TFLite, deployed models": _deployed_tflite,
}

if __name__ == "__main__":
    logging.getLogger().setLevel(logging.ERROR)
    print("| Models | Values as loaded | Values with `dims` | MACs of operators | Splits run | Wrong |")
    failed = False
    for title, sweep in SWEEPS.items():
        if all(word in title for word in sys.argv[1:]):
            tally = Tally()
            left_out = list(sweep(tally) or ())
            print(tally.row(title), flush=True)
            print(*(f"unknown: {line}" for line in tally.unknown["sized"][:5]), sep="\n", file=sys.stderr)
            print(*(f"not run: {line}" for line in left_out), *tally.wrong[:20], sep="\n", file=sys.stderr)
            failed |= bool(tally.wrong)
    sys.exit(failed)
