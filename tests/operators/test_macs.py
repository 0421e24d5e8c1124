"""Each operator's multiply-accumulates, against PyTorch's counter or a formula written out."""

import numpy as np
import pytest

import opscope
from opscope import operators
from tests.operators.builders import (
    flatbuffer_model,
    ints,
    onnx_model,
    operator,
    relax_model,
    relay_model,
    torch_model,
    torch_module,
    zeros,
)

MS = {"domain": "com.microsoft"}
BATCH, HEADS, SHARED_HEADS, SEQ, PAST, WIDTH = 2, 6, 3, 5, 7, 4
HIDDEN = HEADS * WIDTH
TOKENS = (BATCH, SEQ, HIDDEN)
SHARED_TOKENS = (BATCH, SEQ, SHARED_HEADS * WIDTH)
CACHE = (BATCH, SHARED_HEADS, PAST, WIDTH)


def attention(keys, value_width=WIDTH):
    return BATCH * HEADS * SEQ * keys * (WIDTH + value_width)


def macs(model):
    return operators.macs(model, operator(model))


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda t, x, w: t.conv1d(x, w, stride=2), [(2, 4, 11), (6, 4, 3)]),
        (lambda t, x, w: t.conv2d(x, w, padding=1, dilation=2, groups=2), [(2, 4, 9, 8), (6, 2, 3, 2)]),
        (lambda t, x, w: t.conv2d(x, w), [(4, 9, 8), (6, 4, 3, 2)]),
        (lambda t, x, w: t.conv3d(x, w), [(1, 2, 5, 5, 5), (3, 2, 2, 3, 3)]),
        (lambda t, x, w: t.conv_transpose2d(x, w, stride=2, groups=2), [(2, 4, 5, 6), (4, 3, 3, 2)]),
        (lambda t, x, w: t.nn.functional.linear(x, w), [(2, 3, 4), (5, 4)]),
        (lambda t, a, b: a @ b, [(2, 1, 3, 4), (5, 4, 6)]),
        (lambda t, c, a, b: t.addmm(c, a, b), [(5,), (3, 4), (4, 5)]),
        (lambda t, c, a, b: t.baddbmm(c, a, b), [(5,), (2, 3, 4), (2, 4, 5)]),
        (lambda t, a, b: t.einsum("bhqd,bhkd->bhqk", a, b), [(2, 3, 4, 5), (2, 3, 6, 5)]),
        (lambda t, a, b: t.einsum("...ij,...jk", a, b), [(2, 1, 4, 5), (3, 5, 6)]),
        (lambda t, a, b: t.einsum("i,j->ij", a, b), [(4,), (5,)]),
        (lambda t, a, b: t.tensordot(a, b, 2), [(2, 3, 4), (3, 4, 5)]),
    ],
)
def test_pytorch_agrees_with_its_flop_counter(function, shapes):
    torch = pytest.importorskip("torch")
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        torch_module(function)(*map(torch.zeros, shapes))
    assert macs(torch_model(function, *shapes)) * 2 == counter.get_total_flops()


def test_attention_is_the_same_in_every_format():
    query, key, value = (BATCH, HEADS, SEQ, WIDTH), (BATCH, HEADS, PAST, WIDTH), (BATCH, HEADS, PAST, 8)
    swapped = [(batch, length, heads, width) for batch, heads, length, width in (query, key, value)]
    models = [
        torch_model(lambda t, *qkv: t.nn.functional.scaled_dot_product_attention(*qkv), query, key, value),
        relax_model(lambda op, *qkv: op.nn.attention(*qkv), *swapped),
        onnx_model("Attention", query, key, value, opset=23),
        onnx_model("MultiHeadAttention", TOKENS, key, value, num_heads=HEADS, **MS),
    ]
    assert [macs(model) for model in models] == [attention(PAST, 8)] * 4


GROUPED = {"num_heads": HEADS, "kv_num_heads": SHARED_HEADS, **MS}
PACKED_TOKENS = (BATCH, SEQ, HIDDEN + 2 * SHARED_HEADS * WIDTH)
SCALE = (zeros(), zeros(dtype=np.uint8))


@pytest.mark.parametrize(
    ("op", "operands", "options", "expected"),
    [
        ("Relu", [(3, 4)], {}, 0),
        ("MatMul", [(4,), (2, 4, 5)], {}, 2 * 4 * 5),
        ("Gemm", [(4, 3), zeros(5, 4)], {"transA": 1, "transB": 1}, 3 * 4 * 5),
        ("FusedMatMul", [(2, 3, 4), (2, 5, 4)], {"transB": 1, **MS}, 2 * 3 * 4 * 5),
        ("QLinearMatMul", [(3, 4), *SCALE, zeros(4, 5, dtype=np.uint8), *SCALE * 2], {}, 3 * 4 * 5),
        (
            "QLinearConv",
            [(1, 2, 5, 5), *SCALE, zeros(3, 2, 3, 3, dtype=np.uint8), *SCALE * 2],
            {"results": [(1, 3, 3, 3)]},
            27 * 18,
        ),
        ("ConvTranspose", [(1, 2, 5, 5), zeros(2, 3, 3, 3)], {"strides": [2, 2]}, 50 * 27),
        ("Einsum", [(2, 3), (3, 4), (4, 5)], {"equation": "ij,jk,kl->il"}, 2 * 3 * 4 + 2 * 4 * 5),
        ("LSTM", [(5, 2, 3), zeros(2, 16, 3), zeros(2, 16, 4)], {}, 2 * 5 * 2 * 4 * 4 * (3 + 4)),
        ("GRU", [(5, 2, 3), zeros(1, 12, 3), zeros(1, 12, 4)], {}, 5 * 2 * 3 * 4 * (3 + 4)),
        (
            "Attention",
            [TOKENS, SHARED_TOKENS, SHARED_TOKENS, None, CACHE, CACHE],
            {"q_num_heads": HEADS, "kv_num_heads": SHARED_HEADS, "opset": 23},
            attention(PAST + SEQ),
        ),
        (
            "Attention",
            [TOKENS, zeros(HIDDEN, 3 * HIDDEN)],
            {"num_heads": HEADS, **MS},
            BATCH * SEQ * HIDDEN * 3 * HIDDEN + attention(SEQ),
        ),
        ("MultiHeadAttention", [TOKENS] * 3, {"num_heads": HEADS, **MS}, attention(SEQ)),
        ("MultiHeadAttention", [(BATCH, SEQ, HEADS, 3, WIDTH)], {"num_heads": HEADS, **MS}, attention(SEQ)),
        ("GroupQueryAttention", [TOKENS, *[SHARED_TOKENS] * 2, CACHE, CACHE], GROUPED, attention(PAST + SEQ)),
        ("GroupQueryAttention", [PACKED_TOKENS, None, None, CACHE, CACHE], GROUPED, attention(PAST + SEQ)),
        ("MoE", [(5, 8), (5, 4), zeros(4, 16, 8), None, zeros(4, 8, 16)], {"k": 2, **MS}, 5 * 2 * 2 * 8 * 16),
        ("MatMul", [(None, 4), zeros(4, 5)], {}, operators.Polynomial.of("?") * 20),
        ("Mystery", [(3, 4)], {}, None),
        ("PagedAttention", [(3, 4)], MS, None),
    ],
)
def test_onnx(op, operands, options, expected):
    assert macs(onnx_model(op, *operands, **options)) == expected


def test_packed_weights_count_as_their_logical_elements():
    operands = ("batch", "seq", 64), zeros(48, 2, 16, dtype=np.uint8), zeros(96), zeros(48, dtype=np.uint8)
    model = onnx_model("MatMulNBits", *operands, K=64, N=48, bits=4, block_size=32, **MS)
    assert macs(model).terms == {("batch", "seq"): 64 * 48}
    cost = opscope.cost(model, {"batch": 1, "seq": 3})
    assert (cost.params, cost.weight_bytes, cost.macs) == (64 * 48, 64 * 48 // 2, 3 * 64 * 48)


@pytest.mark.parametrize(
    ("call", "result", "weight", "expected"),
    [
        (
            'nn.conv2d(%x, %w, groups=4, data_layout="NHWC", kernel_layout="HWOI")',
            (1, 6, 6, 8),
            (3, 3, 4, 2),
            288 * 9,
        ),
        (
            'nn.contrib_conv2d_NCHWc(%x, %w, data_layout="NCHW4c")',
            (1, 2, 6, 6, 4),
            (2, 1, 3, 3, 4, 4),
            288 * 36,
        ),
        ('nn.conv2d_transpose(%x, %w, data_layout="NHWC")', (1, 9, 9, 3), (4, 3, 2, 2), 256 * 12),
        ("qnn.dense(%x, %w, 0, 0, 1f, 1f, units=5)", (1, 8, 8, 5), (5, 4), 256 * 5),
    ],
)
def test_relay(call, result, weight, expected):
    assert (
        macs(relay_model(f"{call} /* ty=Tensor[{result}, float32] */", x=(1, 8, 8, 4), w=weight)) == expected
    )


def test_relax_einsum():
    assert macs(relax_model(lambda op, *ab: op.einsum(ab, "ij,jk->ik"), (2, 3), (3, 4))) == 24


@pytest.mark.parametrize("format", ["tflite", "circle"])
@pytest.mark.parametrize(
    ("op", "operands", "result", "expected"),
    [
        ("CONV_2D", [(1, 8, 8, 4), zeros(6, 3, 3, 4)], (1, 6, 6, 6), 216 * 36),
        ("DEPTHWISE_CONV_2D", [(1, 8, 8, 4), zeros(1, 3, 3, 8)], (1, 6, 6, 8), 288 * 9),
        ("TRANSPOSE_CONV", [ints(1, 9, 9, 3), zeros(3, 2, 2, 4), (1, 8, 8, 4)], (1, 9, 9, 3), 256 * 12),
        ("FULLY_CONNECTED", [(3, 2, 2), zeros(5, 4)], (3, 5), 60),
        ("BATCH_MATMUL", [(2, 3, 4), (2, 4, 5)], (2, 3, 5), 120),
        (
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            [(2, 5, 3), *[zeros(4, 3)] * 4, *[zeros(4, 4)] * 4, None, None, None, *[zeros(4)] * 4],
            (2, 5, 4),
            2 * 5 * 4 * 4 * (3 + 4),
        ),
    ],
)
def test_tflite_and_circle(format, op, operands, result, expected):
    assert macs(flatbuffer_model(format, op, *operands, result=result)) == expected
