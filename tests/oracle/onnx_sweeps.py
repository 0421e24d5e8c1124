"""The oracle on each kind of ONNX model."""

import gzip

import numpy as np
import onnx

from tests.oracle.onnx_forms import FORMS, in_form
from tests.oracle.onnx_graphs import RandomGraph
from tests.oracle.onnx_runtime import REFUSALS, Oracle


def _images(*shapes):
    return [{"x": np.random.default_rng(0).random(shape, "f")} for shape in shapes]


def _speech(batch, samples):
    state = np.zeros((2, batch, 128), "f")
    return {"input": np.ones((batch, samples), "f"), "state": state, "sr": np.array(16000)}


DEPLOYED = {
    "magika": [{"bytes": np.ones((batch, 2048), np.int32)} for batch in (1, 3)],
    "ppocr_cls": _images((1, 3, 48, 192), (3, 3, 47, 161), (1, 3, 48, 48)),
    "ppocr_det": _images((1, 3, 32, 32), (3, 3, 96, 160)),
    "silero_vad": [_speech(1, 576), _speech(3, 511)],
    "logreg_iris": [{"float_input": np.ones((3, 2), "f")}],
}


def deployed(shared, name):
    data = gzip.decompress((shared / "real" / f"{name}.onnx.gz").read_bytes())
    return onnx.ModelProto.FromString(data), DEPLOYED[name]


def check_random_graphs(seeds, tally):
    for seed in seeds:
        graph = RandomGraph(seed)
        try:
            oracle = Oracle(f"seed {seed}", graph.proto)
        except REFUSALS:
            continue
        for number, feeds in enumerate(graph.feeds()):
            try:
                oracle.check(feeds, tally, stages=number == 1)
            except REFUSALS:
                continue


def check_forms(title, proto, all_feeds, tally, forms=FORMS):
    """Gives the forms that the runtime's own tools could not make or run, and the sizes it refused."""
    left_out = []
    for form in forms:
        try:
            changed = in_form(form, proto, all_feeds[0])
        except Exception as error:
            left_out.append(f"{title}, {form}: {error!r:.100}")
            continue
        oracle = None
        for number, feeds in enumerate(all_feeds):
            try:
                oracle = oracle or Oracle(f"{title}, {form}", changed)
                oracle.check(feeds, tally, stages=number == len(all_feeds) - 1)
            except REFUSALS as error:
                left_out.append(f"{title}, {form}, input {number}: {error!r:.100}")
    return left_out
