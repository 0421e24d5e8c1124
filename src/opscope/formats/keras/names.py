"""The keys of Keras's tables, and the classes that come in one, two and three dimensions."""

import re

from opscope.formats.keras.network import CUSTOM, OPERATION
from opscope.ir import Node

_LONGEST_NAME = 20


def key_of(node: Node) -> str:
    """A layer and an operation may have one name, and a user's own class any name."""
    return (
        f"ops.{node.op}"
        if node.domain == OPERATION
        else f"custom.{node.op}"
        if node.domain == CUSTOM
        else node.op
    )


def given_name(node: Node) -> str:
    """A layer's name, unless Keras made it from the class or it would not fit a box."""
    is_made_up = re.sub(r"_\d+$", "", node.name).replace("_", "") == node.op.lower()
    # Such a wrapper is titled as the layer that it holds, so only its name tells of it.
    is_made_up &= not wrapped_class(node)
    return "" if is_made_up or node.domain == OPERATION or len(node.name) > _LONGEST_NAME else node.name


def wrapped_class(node: Node) -> str:
    """That of the layer in a wrapper, where a figure would name the layer."""
    inner = node.attrs.get("layer") if node.op in WRAPPERS.split() and not node.domain else None
    return inner if isinstance(inner, str) and inner in _NAMED_IN_WRAPPERS else ""


def in_each_rank(stems: str) -> str:
    return " ".join(stem.replace("#", f"{rank}D") for stem in stems.split() for rank in (1, 2, 3)) + " "


def ops(names: str) -> str:
    return " " + " ".join(f"ops.{name}" for name in names.split()) + " "


CONVOLUTIONS = in_each_rank("Conv# DepthwiseConv# SeparableConv#")
TRANSPOSED = in_each_rank("Conv#Transpose")
POOLS = in_each_rank("MaxPooling# AveragePooling#")
GLOBAL_POOLS = in_each_rank("GlobalMaxPooling# GlobalAveragePooling#")
ADAPTIVE_POOLS = in_each_rank("AdaptiveMaxPooling# AdaptiveAveragePooling#")
RECURRENT = "LSTM GRU SimpleRNN RNN Bidirectional "
WRAPPERS = "TimeDistributed Bidirectional SpectralNormalization "
_NAMED_IN_WRAPPERS = ("Dense LSTM GRU SimpleRNN " + in_each_rank("Conv#") + POOLS + GLOBAL_POOLS).split()
ATTENTION = "MultiHeadAttention GroupedQueryAttention GroupQueryAttention "
NORMS = """BatchNormalization LayerNormalization GroupNormalization RMSNormalization UnitNormalization
    Normalization """
ACTIVATIONS = "Activation ReLU LeakyReLU PReLU ELU ThresholdedReLU Softmax " + ops(
    """ReLU Relu Relu6 Mish LeakyRelu Elu Selu Gelu Silu Sigmoid Tanh HardSigmoid HardSilu
    Softplus Softsign Softmax LogSoftmax"""
)
DROPOUTS = "Dropout AlphaDropout GaussianDropout GaussianNoise StochasticDepth " + in_each_rank(
    "SpatialDropout#"
)
# They change an image's values, most of them only in training.
AUGMENTATIONS = """RandomFlip RandomRotation RandomZoom RandomTranslation RandomContrast RandomBrightness
    RandomShear RandomHue RandomSaturation RandomSharpness RandomGrayscale RandomInvert RandomErasing
    RandomColorDegeneration RandomColorJitter RandomElasticTransform RandomGaussianBlur RandomPerspective
    RandomPosterization RandAugment AugMix CutMix MixUp Mosaic AutoContrast Equalization Solarization
    ContrastLimitedAdaptiveHistogramEqualization """
INDEXING = "Discretization Hashing IntegerLookup StringLookup "
MERGES = "Add Subtract Multiply Average Maximum Minimum CustomScaleLayer " + ops(
    "Add Subtract Multiply Divide TrueDivide Power Maximum Minimum Mod FloorDivide"
)
COMPARISONS = ops("Equal NotEqual Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr LogicalNot")
POINTWISE = "Rescaling LayerScale Masking " + ops(
    "Negative Square Sqrt Rsqrt Exp Log Erf Sin Cos Abs Absolute Clip"
)
COPIES = ops("ConvertToTensor Copy Identity StopGradient")
REDUCTIONS = ops("Mean Sum Max Min Prod Var Std Any All")
