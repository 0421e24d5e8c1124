"""The same operator has the same word and heading in every format."""

import numpy as np
import pytest

from opscope import operators
from opscope.operators.tables import table_named
from opscope.operators.titles import wording
from opscope.operators.vocabulary import PRIMITIVES
from tests.operators.builders import (
    flatbuffer_model,
    onnx_model,
    operator,
    relax_model,
    relay_model,
    torch_model,
    zeros,
)

IMAGE = (1, 8, 9, 9)


def told(model):
    node = operator(model)
    words = wording(model, node)
    return operators.primitive(model, node), operators.title(model, node), words.heading, words.detail


@pytest.mark.parametrize("format", ["onnx", "pytorch", "tflite", "relay"])
def test_a_format_uses_only_the_shared_words(format):
    import opscope.formats  # noqa: F401, as it registers the tables

    words = table_named(format).vocabulary.words.values()
    assert {word for word in words if isinstance(word, str)} <= PRIMITIVES


DEPTHWISE = {
    "Conv": lambda: onnx_model("Conv", IMAGE, zeros(8, 1, 3, 3), group=8, strides=[2, 2]),
    "conv2d": lambda: torch_model(
        lambda torch, x, w: torch.conv2d(x, w, None, 2, groups=8), IMAGE, (8, 1, 3, 3)
    ),
    "nn.conv2d": lambda: relay_model("nn.conv2d(%x, %w, strides=[2, 2], groups=8)", x=IMAGE, w=(8, 1, 3, 3)),
}


@pytest.mark.parametrize("title", DEPTHWISE)
def test_a_depthwise_convolution(title):
    assert told(DEPTHWISE[title]()) == ("conv", title, "Depthwise conv 3×3 / 2", "")


def test_a_fused_activation_is_the_detail():
    fields = {"strideH": 1, "strideW": 1, "fusedActivationFunction": 3}
    model = flatbuffer_model(
        "tflite", "CONV_2D", (1, 9, 9, 8), zeros(4, 1, 3, 8), options="Conv2DOptions", **fields
    )
    assert told(model) == ("conv", "CONV_2D", "Conv 1×3", "+ ReLU6")
    fused = {"domain": "com.microsoft", "activation": "Clip", "activation_params": [0.0, 6.0]}
    assert told(onnx_model("FusedConv", IMAGE, zeros(4, 8, 1, 3), **fused))[2:] == ("Conv 1×3", "+ ReLU6")


def test_pools():
    model = relax_model(lambda op, x: op.nn.max_pool2d(x, (3, 3), (2, 2)), IMAGE)
    assert told(model) == ("pool", "nn.max_pool2d", "MaxPool 3×3 / 2", "")
    assert told(onnx_model("GlobalAveragePool", IMAGE))[2] == "Global AvgPool"
    assert told(onnx_model("AveragePool", IMAGE, kernel_shape=[9, 9]))[2] == "Global AvgPool"
    assert (
        told(torch_model(lambda torch, x: torch.nn.functional.adaptive_avg_pool2d(x, 1), IMAGE))[2]
        == "Global AvgPool"
    )


@pytest.mark.parametrize(("is_training", "word"), [(False, "identity"), (True, "dropout")])
def test_dropout_is_plumbing_only_in_evaluation(is_training, word):
    assert told(torch_model(lambda torch, x: torch.dropout(x, 0.5, is_training), IMAGE))[0] == word
    assert told(onnx_model("Dropout", IMAGE, np.array(0.5, "f4"), np.array(is_training)))[0] == word


def test_an_operator_of_another_domain_keeps_its_own_name():
    assert told(onnx_model("Conv", IMAGE, domain="my.own")) == ("", "Conv", "Conv", "")
