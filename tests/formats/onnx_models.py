"""Ways to write, run and check ONNX models in tests."""

import gzip
from pathlib import Path

import numpy as np
import onnx
import pytest
from google.protobuf import json_format, text_format

import opscope

LIGHT_NETWORKS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
HEADER = '<ir_version: 10, opset_import: ["" : 21, "a" : 1, "b" : 1, "com.microsoft" : 1]>\n'
FORMS = {
    "binary": lambda proto: proto.SerializeToString(),
    "gzip": lambda proto: gzip.compress(proto.SerializeToString(), mtime=0),
    "syntax": lambda proto: onnx.printer.to_text(proto).encode(),
    "textproto": lambda proto: text_format.MessageToString(proto).encode(),
    "json": lambda proto: json_format.MessageToJson(proto).encode(),
}


def parse(text):
    return onnx.parser.parse_model(HEADER + text)


def read(text):
    return opscope.load(parse(text).SerializeToString())


def values(model):
    return {value.name: value for node in model.nodes() for value in node.outputs}


def outline(model):
    return [
        (n.id, n.kind, n.op, n.scope, n.attrs, [v and v.name for v in n.inputs], [v.type for v in n.outputs])
        for n in model.nodes()
    ]


def run(proto, feeds):
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = runtime.InferenceSession(proto.SerializeToString(), options)
    results = session.run(None, {info.name: feeds[info.name] for info in session.get_inputs()})
    return {info.name: result for info, result in zip(session.get_outputs(), results, strict=True)}


def minilm_feeds():
    tokens = np.arange(100, 114).reshape(2, 7)
    return {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": tokens * 0}
