"""The Relay cases, and a description of a model that two readings of one module must share."""

import json

from opscope.ir.model import walk
from tests.support import RELAY_PROGRAMS

CASES = sorted(path.name.removesuffix(".answers.json") for path in RELAY_PROGRAMS.glob("*.answers.json"))
NETWORKS = ["inception_v3", "kws_from_tflite", "lstm", "resnet18", "resnet18_fused", "zfnet_from_onnx"]


def forms(folder, case):
    paths = [folder / f"{case}.{suffix}" for suffix in ("json", "json.gz", "relay", "print.txt")]
    return [path for path in paths if path.exists()]


def rounded(value):
    """Floats to the six digits that TVM prints."""
    return json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.6g}"))


def describe(model):
    nodes = [
        (
            node.id,
            node.kind,
            node.op,
            node.callee,
            [value.producer.id for value in node.inputs],
            [(value.type, value.dtype, value.shape) for value in node.outputs],
            rounded(node.attrs),
            node.span,
            node.scope,
            {name: len(region.nodes) for name, region in node.regions.items()},
        )
        for node in model.nodes()
    ]
    return nodes, {name: graph.attrs for name, graph in model.functions.items()}, model.attrs


def ops(graph):
    return [node.op for node in walk(graph) if node.kind == "op"]


def only(model, op):
    (node,) = [node for node in model.nodes() if node.op == op]
    return node
