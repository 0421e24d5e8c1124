import io
import warnings

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import opscope
from opscope import Span, examples
from tests.formats.onnx_models import LIGHT_NETWORKS


def scopes(model):
    return [
        (node.op, "/".join(node.scope))
        for node in model.nodes()
        if node.kind == "op" and node.op != "Identity"
    ]


def chain(*names, **fields):
    nodes = [
        helper.make_node("Relu", [f"v{i}"], [f"v{i + 1}"], name, **fields) for i, name in enumerate(names)
    ]
    return helper.make_graph(nodes, "g", [onnx.ValueInfoProto(name="v0")], [])


@pytest.mark.parametrize(
    ("name", "scope"),
    [
        ("/Relu", ()),
        ("/a/b.0/c/Relu_3", ("a", "b.0", "c")),
        ("/layer1/layer1.0/downsample/downsample.1/Relu", ("layer1.0", "downsample.1")),
        ("/features/features.1/conv/conv.0/conv.0.2/Relu", ("features.1", "conv.0", "2")),
        ("/h.0/ln_1/Relu", ("h.0", "ln_1")),
        ("/model/layers.0/attn/q_proj/MatMul_Q4", ("model", "layers.0", "attn", "q_proj")),
        ("/encoder/norm/Mul/LayerNormFusion/", ("encoder", "norm")),
        ("StatefulPartitionedCall/net/dense_1/Relu;net/dense_2/BiasAdd", ("net", "dense_1")),
        ("Relu_7", ()),
    ],
)
def test_names(name, scope):
    node = opscope.load(chain(name))[name]
    assert (node.scope, node.span) == (scope, Span(name))


def test_a_pooled_constant_goes_with_its_user():
    graph = chain("/model/layers.0/Relu")
    graph.ClearField("input")
    graph.node.append(helper.make_node("Constant", [], ["v0"], "/model/constants/INT64/[1]", value_int=1))
    assert {node.scope for node in opscope.load(graph).nodes()} == {("model", "layers.0")}


@pytest.fixture(scope="module")
def network():
    torch = pytest.importorskip("torch")

    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.conv_1 = torch.nn.Conv1d(2, 2, 1), torch.nn.Conv1d(2, 2, 1)
            self.relu = torch.nn.ReLU()

        def forward(self, x):
            return self.relu(self.conv_1(self.relu(self.conv(x))) + x)

    network = torch.nn.Sequential()
    network.add_module("layer1", torch.nn.Sequential(Block(), Block()))
    return network.eval(), (torch.ones(1, 2, 3),)


def block_scopes(relu):
    block = [("Conv", "/conv"), ("Relu", relu), ("Conv", "/conv_1"), ("Add", ""), ("Relu", relu)]
    return [(op, f"layer1.{index}{path}") for index in range(2) for op, path in block]


def test_a_torchscript_export_with_and_without_its_names(network):
    import torch

    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(*network, file, dynamo=False)
    assert scopes(opscope.load(file.getvalue())) == block_scopes("/relu")

    proto = onnx.ModelProto.FromString(file.getvalue())
    for node in proto.graph.node:
        node.name = ""
        for names in (node.input, node.output):
            names[:] = [name.replace("/", "") for name in names]
    assert scopes(opscope.load(proto)) == block_scopes("")


def test_a_dynamo_export(shared):
    model = opscope.load(shared / "onnx" / "gpt2_12.onnx.gz")
    node = model["node_Constant_430"]
    assert (node.scope, model.scope_classes[node.scope]) == (("model", "h.5", "attn"), "GPT2Attention")
    assert node.span == Span("site-packages/transformers/models/gpt2/modeling_gpt2.py", 190)


def test_the_examples_have_classes():
    classes = opscope.load(examples.resnet()).scope_classes
    assert (classes["stage2",], classes["stage2", "blocks.0"]) == ("Stage", "BasicBlock")


def test_the_span_is_the_innermost_frame_outside_torch():
    graph = chain("n")
    trace = (
        'File "net.py", line 9, in forward\n    return self.block(x)\n'
        '  File "net.py", line 4, in forward\n    y = self.fc(x)\n'
        '  File "/env/site-packages/torch/nn/modules/linear.py", line 1, in forward\n    return F.linear(x)'
    )
    graph.node[0].metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    assert opscope.load(graph)["n"].span == Span("net.py", 4, text="y = self.fc(x)")
    old = "/env/site-packages/torch/nn/functional.py(70): relu\nnet.py(4): forward\nnet.py(9): forward\n"
    assert opscope.load(chain("n", doc_string=old))["n"].span == Span("net.py", 4)


def test_a_matmul_whose_weight_lost_its_name_joins_its_bias():
    weights = [
        numpy_helper.from_array(np.ones(1, np.float32), it) for it in ("7", "8", "a.q.bias", "a.k.bias")
    ]
    steps = [("MatMul", "7"), ("Add", "a.q.bias"), ("MatMul", "8"), ("Add", "a.k.bias")]
    nodes = [helper.make_node(op, [f"v{i}", weight], [f"v{i + 1}"]) for i, (op, weight) in enumerate(steps)]
    graph = helper.make_graph(nodes, "g", [onnx.ValueInfoProto(name="v0")], [], weights)
    assert [scope for _, scope in scopes(opscope.load(graph))] == ["a/q", "a/q", "a/k", "a/k"]


@pytest.mark.parametrize(
    ("name", "op", "blocks"),
    [
        ("squeezenet", "Concat", [f"fire{n}" for n in range(2, 10)]),
        ("resnet50", "Sum", [f"res{s}.{b}" for s, count in enumerate((3, 4, 6, 3), 2) for b in range(count)]),
    ],
)
def test_caffe2_weights_give_blocks(name, op, blocks):
    model = opscope.load(LIGHT_NETWORKS / f"light_{name}.onnx")
    assert [scope for found, scope in scopes(model) if found == op] == blocks


def test_minilm_reads_as_embeddings_and_six_layers(minilm_path):
    paths = {node.scope for node in opscope.load(minilm_path).nodes()}
    assert {path[0] for path in paths if path} == {"embeddings", "encoder"}
    assert {path[1] for path in paths if path[:1] == ("encoder",)} == {f"layer.{n}" for n in range(6)}
