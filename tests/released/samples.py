"""A sample of each format, as arguments of `load`. Changing one voids its record."""

import networkx as nx
import numpy as np
import pytest

from opscope import examples
from tests.formats.tflite_files import control_flow_file
from tests.support import RELAY_PROGRAMS, SHARED


def _module():
    torch = pytest.importorskip("torch")
    nn = torch.nn

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.LayerNorm(8)
            self.mlp = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 8))

        def forward(self, x):
            return x + self.mlp(self.norm(x))

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(nn.Conv1d(3, 8, 3), nn.BatchNorm1d(8), nn.ReLU(inplace=True))
            self.blocks = nn.ModuleList(Block() for _ in range(3))
            self.head = nn.Linear(8, 2)

        def forward(self, x):
            x = self.stem(x).transpose(1, 2)
            for block in self.blocks:
                x = block(x)
            return self.head(x.mean(1))

    return Net().eval(), torch.zeros(1, 3, 10)


def _relax():
    relax = pytest.importorskip("tvm").relax
    nn = pytest.importorskip("tvm.relax.frontend.nn")

    class Net(nn.Module):
        def __init__(self):
            self.layers = nn.ModuleList([nn.Linear(4, 4) for _ in range(2)])

        def forward(self, x: nn.Tensor):
            for layer in self.layers:
                x = nn.op.relu(layer(x))
            return x

    module, _ = Net().export_tvm({"forward": {"x": nn.spec.Tensor((1, 4), "float32")}})
    assert isinstance(module["forward"], relax.Function)
    return (module,)


def _drawn():
    graph = nx.DiGraph([("x", "conv"), ("conv", "relu"), ("relu", ("head", 1)), ("relu", "conv")])
    nx.set_node_attributes(graph, {"conv": "body/layers.0", "relu": "body.layers.0"}, "scope")
    graph.nodes["x"]["shape"] = np.array([1, 3]).tolist()
    return (graph,)


def _file(path):
    return lambda: (path,)


OWN = {
    "onnx_transformer": lambda: (examples.transformer(3),),
    "onnx_resnet": lambda: (examples.resnet(),),
    "onnx_control_flow": lambda: (examples.control_flow(),),
    "pytorch": _module,
    "relay_text": _file(RELAY_PROGRAMS / "convnet_fused.relay"),
    "relay_json": _file(RELAY_PROGRAMS / "calls.json"),
    "relay_names": _file(RELAY_PROGRAMS / "convnet.print.txt"),
    "relax": _relax,
    "tflite": lambda: (control_flow_file().bytes("tflite"),),
    "circle": lambda: (control_flow_file().bytes("circle"),),
    "networkx": _drawn,
}
IN_SHARED = {
    name: _file(SHARED / name)
    for name in (
        *("onnx/gpt2_12.onnx.gz", "onnx/llama_24_kv_cache.onnx.gz", "real/magika.onnx.gz"),
        *("real/ppocr_cls.onnx.gz", "real/ppocr_det.onnx.gz", "real/silero_vad.onnx.gz"),
        *("real/face_detection.tflite.gz", "real/mobilenet_v2.tflite.gz", "tflite/kws_ref_model.tflite"),
        *("tflite/pretrainedResnet_quant.tflite", "tflite/while_000.circle"),
        *("relay/networks/resnet18.print.txt", "relay/networks/inception_v3.print.txt"),
        *("relay/networks/kws_from_tflite.print.txt", "relay/networks/zfnet_from_onnx.json"),
    )
}
