"""Examples as ONNX models."""

import onnx
from onnx import TensorProto
from onnx.helper import make_tensor_value_info as tensor

from opscope.examples._builder import Builder

_VOCABULARY, _POSITIONS, _WIDTH, _HEADS = 256, 128, 64, 4


def mlp() -> onnx.ModelProto:
    """Three dense layers, from `pixels` [batch, 784] to `probabilities` [batch, 10]."""
    net = Builder("MLP")
    x = net.op("Relu", _dense(net, "fc1", "pixels", 784, 128))
    x = net.op("Relu", _dense(net, "fc2", x, 128, 64))
    net.op("Softmax", _dense(net, "fc3", x, 64, 10), axis=1, output="probabilities")
    return net.finish(
        tensor("pixels", TensorProto.FLOAT, ["batch", 784]),
        tensor("probabilities", TensorProto.FLOAT, ["batch", 10]),
    )


def resnet() -> onnx.ModelProto:
    """A ResNet-20, from `image` [1, 3, 32, 32] to `logits` [1, 10]: a stem, three stages and a head."""
    net = Builder("ResNet")
    with net.module("stem", "Stem"):
        x = net.op("Relu", _batch_norm(net, "bn", _conv(net, "conv", "image", 3, 16), 16))
    channels = 16
    for stage, width in enumerate((16, 32, 64), 1):
        with net.module(f"stage{stage}", "Stage"):
            for block in range(3):
                with net.module(f"blocks.{block}", "BasicBlock"):
                    x, channels = _residual_block(net, x, channels, width), width
    with net.module("head", "Head"):
        _dense(net, "fc", net.op("Flatten", net.op("GlobalAveragePool", x)), channels, 10, output="logits")
    return net.finish(
        tensor("image", TensorProto.FLOAT, [1, 3, 32, 32]), tensor("logits", TensorProto.FLOAT, [1, 10])
    )


def transformer(layers: int = 4) -> onnx.ModelProto:
    """A GPT-like decoder, from `tokens` [batch, sequence] to `logits` [batch, sequence, 256].

    Tokens are below 256, and a sequence has at most 128.
    """
    net = Builder("GPT")
    length = net.op("Gather", net.op("Shape", "tokens"), net.constant(1))
    positions = net.op("Range", net.constant(0), length, net.constant(1))
    with net.module("embedding", "Embeddings"):
        with net.module("token", "Embedding"):
            x = net.op("Gather", net.weight("weight", _VOCABULARY, _WIDTH), "tokens")
        with net.module("position", "Embedding"):
            where = net.op("Gather", net.weight("weight", _POSITIONS, _WIDTH), positions)
        x = net.op("Add", x, where)
    in_future = net.op("Greater", positions, net.op("Unsqueeze", positions, net.constant([1])))
    mask = net.op("Where", in_future, net.constant(-1e9), net.constant(0.0))
    for layer in range(layers):
        with net.module(f"layers.{layer}", "Block"):
            x = net.op("Add", x, _attention(net, _layer_norm(net, "norm1", x), mask))
            x = net.op("Add", x, _feed_forward(net, _layer_norm(net, "norm2", x)))
    _linear(net, "head", _layer_norm(net, "norm", x), _WIDTH, _VOCABULARY, output="logits")
    return net.finish(
        tensor("tokens", TensorProto.INT64, ["batch", "sequence"]),
        tensor("logits", TensorProto.FLOAT, ["batch", "sequence", _VOCABULARY]),
    )


def control_flow() -> onnx.ModelProto:
    """A Loop that refines `x` [batch, 4] for `steps` steps, an If on the result, and a local function."""
    return onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 20, "example" : 1], producer_name: "opscope">
        ControlFlow (float[batch, 4] x, int64 steps) => (float[batch, 4] y)
        <float[4, 4] weight = {0.5, -0.2, 0.1, 0.3, 0.4, 0.6, -0.3, 0.1,
                               -0.1, 0.2, 0.7, -0.4, 0.3, -0.5, 0.2, 0.6},
         float threshold = {0.0}>
        {
            [activate] start = example.ScaledTanh <gain = 2.0> (x)
            [refine] refined = Loop (steps, "", start) <
                body = step (int64 index, bool running, float[batch, 4] state)
                    => (bool still_running, float[batch, 4] next)
                {
                    [mix] mixed = MatMul (state, weight)
                    [add_input] summed = Add (mixed, x)
                    [squash] next = example.ScaledTanh <gain = 0.5> (summed)
                    [go_on] still_running = Identity (running)
                }
            >
            [average] mean = ReduceMean <keepdims = 0> (refined)
            [compare] positive = Greater (mean, threshold)
            [choose] y = If (positive) <
                then_branch = keep () => (float[batch, 4] kept) { [rectify] kept = Relu (refined) },
                else_branch = flip () => (float[batch, 4] flipped) { [negate] flipped = Neg (refined) }
            >
        }
        <domain: "example", opset_import: ["" : 20]>
        ScaledTanh <gain> (input) => (output)
        {
            [gain] factor = Constant <value_float: float = @gain> ()
            [scale] scaled = Mul (input, factor)
            [tanh] output = Tanh (scaled)
        }
    """)


def _dense(net: Builder, name: str, x: str, inputs: int, outputs: int, output: str = "") -> str:
    with net.module(name, "Linear"):
        weight = net.weight("weight", outputs, inputs, deviation=inputs**-0.5)
        return net.op("Gemm", x, weight, net.weight("bias", outputs), transB=1, output=output)


def _linear(net: Builder, name: str, x: str, inputs: int, outputs: int, output: str = "") -> str:
    with net.module(name, "Linear"):
        product = net.op("MatMul", x, net.weight("weight", inputs, outputs, deviation=inputs**-0.5))
        return net.op("Add", product, net.weight("bias", outputs), output=output)


def _conv(net: Builder, name: str, x: str, inputs: int, outputs: int, size: int = 3) -> str:
    """As in the paper, a convolution that widens a stage also halves the image."""
    stride = 2 if outputs == 2 * inputs else 1
    with net.module(name, "Conv2d"):
        weight = net.weight("weight", outputs, inputs, size, size, deviation=(inputs * size**2) ** -0.5)
        return net.op("Conv", x, weight, kernel_shape=[size] * 2, strides=[stride] * 2, pads=[size // 2] * 4)


def _batch_norm(net: Builder, name: str, x: str, channels: int) -> str:
    means = {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}
    with net.module(name, "BatchNorm2d"):
        weights = [net.weight(role, channels, mean=mean) for role, mean in means.items()]
        return net.op("BatchNormalization", x, *weights)


def _residual_block(net: Builder, x: str, inputs: int, outputs: int) -> str:
    y = net.op("Relu", _batch_norm(net, "bn1", _conv(net, "conv1", x, inputs, outputs), outputs))
    y = _batch_norm(net, "bn2", _conv(net, "conv2", y, outputs, outputs), outputs)
    if inputs != outputs:
        with net.module("shortcut", "Projection"):
            x = _batch_norm(net, "bn", _conv(net, "conv", x, inputs, outputs, size=1), outputs)
    return net.op("Relu", net.op("Add", y, x))


def _layer_norm(net: Builder, name: str, x: str) -> str:
    with net.module(name, "LayerNorm"):
        scale, bias = net.weight("weight", _WIDTH, mean=1), net.weight("bias", _WIDTH)
        return net.op("LayerNormalization", x, scale, bias, axis=-1)


def _attention(net: Builder, x: str, mask: str) -> str:
    head_width = _WIDTH // _HEADS
    with net.module("attention", "SelfAttention"):
        batch_and_sequence = net.op("Shape", x, end=2)
        by_head = net.op("Concat", batch_and_sequence, net.constant([_HEADS, head_width]), axis=0)
        query, key, value = (
            net.op("Transpose", net.op("Reshape", _linear(net, name, x, _WIDTH, _WIDTH), by_head), perm=perm)
            for name, perm in (("query", [0, 2, 1, 3]), ("key", [0, 2, 3, 1]), ("value", [0, 2, 1, 3]))
        )
        scores = net.op("Mul", net.op("MatMul", query, key), net.constant(head_width**-0.5))
        weights = net.op("Softmax", net.op("Add", scores, mask), axis=-1)
        heads = net.op("Transpose", net.op("MatMul", weights, value), perm=[0, 2, 1, 3])
        merged = net.op("Concat", batch_and_sequence, net.constant([_WIDTH]), axis=0)
        return _linear(net, "output", net.op("Reshape", heads, merged), _WIDTH, _WIDTH)


def _feed_forward(net: Builder, x: str) -> str:
    with net.module("mlp", "MLP"):
        x = net.op("Gelu", _linear(net, "up", x, _WIDTH, 4 * _WIDTH))
        return _linear(net, "down", x, 4 * _WIDTH, _WIDTH)
