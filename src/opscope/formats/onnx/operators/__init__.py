"""ONNX's operators and onnxruntime's (`com.microsoft`), under their plain names."""

import sys
from functools import lru_cache
from typing import Any

from opscope.formats.onnx.operators.attrs import ATTRS, opset
from opscope.formats.onnx.operators.costs import MACS, PACKED, TRIPS, WEIGHT_ATTRIBUTES
from opscope.formats.onnx.operators.primitives import OnnxVocabulary
from opscope.ir import Model, Node
from opscope.operators.table import Table, by_name, families, first_sentence, words

_DOMAINS = words(
    "ai.onnx ai.onnx.ml ai.onnx.preview com.microsoft com.microsoft.nchwc com.ms.internal.nhwc"
) | {""}

_FAMILIES = families(
    convolution="""Conv ConvInteger ConvTranspose DeformConv QLinearConv CausalConvWithState FusedConv
        NhwcConv NhwcFusedConv ConvTransposeWithDynamicPads QLinearConvTranspose""",
    linear="""MatMul Gemm MatMulInteger QLinearMatMul Einsum GroupedMatMul FusedMatMul FusedGemm QGemm
        FusedMatMulActivation TransposeMatMul MatMulNBits MatMulNBitsMlp MatMulNBitsQkv MatMulNBitsQLoRA
        MatMulBnb4 MatMulFpQ4 MatMulInteger16 MatMulIntegerToFloat DynamicQuantizeMatMul GemmFastGelu
        GemmFloat8 QOrderedMatMul SparseToDenseMatMul MatMulPacked MatMulBlockQuantizedFp4Weight
        MatMulBlockQuantizedFp8Weight MoE QMoE MoEPacked LinearClassifier LinearRegressor""",
    attention="""Attention FlexAttention LinearAttention MultiHeadAttention GroupQueryAttention QAttention
        DecoderAttention DecoderMaskedMultiHeadAttention DecoderMaskedSelfAttention LongformerAttention
        PackedAttention PackedMultiHeadAttention PagedAttention SparseAttention SparsePagedAttention
        DynamicSparseAttention QOrderedAttention QOrderedLongformerAttention""",
    recurrent="RNN GRU LSTM DynamicQuantizeLSTM AttnLSTM GatedDeltaNet",
    embedding="""EmbedLayerNormalization QEmbedLayerNormalization TorchEmbedding GatherBlockQuantized
        GatherPacked RelativePositionBias""",
    normalization="""BatchNormalization GroupNormalization InstanceNormalization LayerNormalization LRN
        LpNormalization MeanVarianceNormalization RMSNormalization SimplifiedLayerNormalization
        SkipLayerNormalization SkipSimplifiedLayerNormalization GroupNorm SkipGroupNorm GatedRMSNorm
        QOrderedLayerNormalization Normalizer Scaler""",
    activation="""Relu LeakyRelu PRelu Elu Celu Selu Gelu GeGLU SwiGLU Swish Mish Sigmoid HardSigmoid
        HardSwish Tanh Softmax LogSoftmax Hardmax Softplus Softsign ThresholdedRelu Shrink Clip BiasGelu
        FastGelu QuickGelu BiasSplitGelu BiasSoftmax QLinearSigmoid QLinearLeakyRelu QLinearSoftmax
        QOrderedGelu ScaledSiLU""",
    pooling="""AveragePool MaxPool LpPool GlobalAveragePool GlobalMaxPool GlobalLpPool MaxRoiPool RoiAlign
        MaxUnpool NhwcMaxPool MaxpoolWithMask QLinearAveragePool QLinearGlobalAveragePool""",
    reduction="""ArgMax ArgMin ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin
        ReduceProd ReduceSum ReduceSumSquare CumSum CumProd LogCumSumExp TopK Unique NonMaxSuppression
        NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss QLinearReduceMean ReduceSumInteger IsAllFinite""",
    elementwise="""Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr
        BitwiseXor Ceil Cos Cosh Div Dropout Equal Erf Exp Expm1 Floor Greater GreaterOrEqual IsInf IsNaN
        Less LessOrEqual Log Log1p Max Mean Min Mod Mul Neg Not Or Pow Reciprocal Round Sign Sin Sinh Sqrt
        Sub Sum Tan Where Xor RotaryEmbedding MRotaryEmbedding GemmaRotaryEmbedding BiasAdd BiasDropout
        QLinearAdd QLinearMul QLinearWhere MulInteger ComplexMul ComplexMulConj Binarizer Imputer""",
    shape="""BitCast Cast CastLike CenterCropPad Col2Im Compress Concat ConcatFromSequence Constant
        ConstantOfShape DepthToSpace SpaceToDepth Expand EyeLike Flatten Gather GatherElements GatherND
        GridSample Identity NonZero OneHot Optional OptionalGetElement OptionalHasElement Pad Range Reshape
        Resize Upsample ReverseSequence Scatter ScatterElements ScatterND TensorScatter SequenceAt
        SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength Shape Size Slice Split
        SplitToSequence Squeeze Unsqueeze Tile Transpose Trilu ExpandDims CropAndResize QLinearConcat
        RemovePadding RestorePadding UnfoldTensor MemcpyFromHost MemcpyToHost ArrayFeatureExtractor
        ReorderInput ReorderOutput FeatureVectorizer OneHotEncoder ZipMap CastMap DictVectorizer""",
    quantization="""QuantizeLinear DequantizeLinear DynamicQuantizeLinear DequantizePacked Pack Unpack
        QuantizeBFP DequantizeBFP QuantizeWithOrder DequantizeWithOrder""",
    control="If Loop Scan SequenceMap BeamSearch GreedySearch Sampling WhisperBeamSearch",
    other="""RandomNormal RandomNormalLike RandomUniform RandomUniformLike Bernoulli Multinomial
        BlackmanWindow HammingWindow HannWindow MelWeightMatrix ImageDecoder RegexFullMatch StringConcat
        StringNormalizer StringSplit TfIdfVectorizer Tokenizer MurmurHash3 LabelEncoder CategoryMapper
        TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor""",
)

_SETTINGS: dict[str, tuple[int, ...]] = by_name(
    {
        "QuantizeLinear DequantizeLinear Clip Dropout OneHot Pad Upsample": (1, 2),
        "QLinearConv QLinearMatMul QLinearAdd QLinearMul": (1, 2, 4, 5, 6, 7),
        "QGemm": (1, 2, 4, 5, 7, 8),
        """QLinearSigmoid QLinearLeakyRelu QLinearSoftmax QLinearAveragePool QLinearGlobalAveragePool
            QLinearReduceMean""": (1, 2, 3, 4),
        "ConvInteger MatMulInteger DynamicQuantizeMatMul GatherBlockQuantized": (2, 3),
        "MatMulIntegerToFloat": (2, 3, 4, 5),
        "MatMulNBits": (2, 3, 4),
        "MatMulBnb4 MatMulBlockQuantizedFp8Weight ConvTransposeWithDynamicPads": (2,),
        "MatMulBlockQuantizedFp4Weight": (2, 3, 4),
        "MatMulNBitsMlp": (4, 7),
        "MatMulNBitsQkv": (4, 7, 10),
        "QMoE": (3, 6, 9, *range(11, 20)),
        "BatchNormalization": (3, 4),
        "RNN GRU LSTM": (4, 5, 6),
        "DynamicQuantizeLSTM": (4, 5, 6, 8, 9, 10, 11),
        "Attention": (3, 4, 5, 6),
        "QAttention": (3, 4, 5, 6, 7, 8),
        "MultiHeadAttention": (4, 5, 6, 7, 8, 9),
        "GroupQueryAttention": (3, 4, 5, 6, 7, 8, 9, 10, 12, 13),
        "RotaryEmbedding Resize": (1, 2, 3),
        "EmbedLayerNormalization": (0, 1, 7, 8),
        "QEmbedLayerNormalization": (0, 1, *range(7, 18)),
        "Where Range NonMaxSuppression": (0, 1, 2, 3, 4),
        "Pow CastLike Gather": (1,),
        "STFT": (1, 2, 3),
        "Shape Size Trilu Sin Cos": (0,),
    }
)


def _key(node: Node) -> str:
    return node.op if node.domain in _DOMAINS else ""


def _may_have_schema(node: Node) -> bool:
    """ONNX's registry raises on a name that is not text."""
    return (node.op + node.domain).isascii()


def _describe(model: Model, node: Node) -> str:
    domain = "" if node.domain == "ai.onnx" else node.domain
    known = "onnx" in sys.modules and domain in _DOMAINS and _may_have_schema(node)
    return _schema_summary(node.op, opset(model, domain), domain) if known else ""


@lru_cache(maxsize=1024)
def _schema_summary(op: str, version: int, domain: str) -> str:
    from onnx import defs

    try:
        return first_sentence(defs.get_schema(op, version, domain).doc)
    except defs.SchemaError:
        return ""


def _defaults(model: Model, node: Node) -> dict[str, Any]:
    from opscope.formats.onnx.operators.versions import implied_attrs

    return implied_attrs(node, opset(model, node.domain)) if _may_have_schema(node) else {}


TABLE = Table(
    key=_key,
    families=_FAMILIES,
    vocabulary=OnnxVocabulary(),
    attrs=ATTRS,
    macs=MACS,
    describe=_describe,
    defaults=_defaults,
    lookups={"Gather": lambda op: op.integer("axis", 0)},
    shape_only=words("Shape Size EyeLike"),
    sources=words("RandomNormal RandomNormalLike RandomUniform RandomUniformLike Bernoulli Multinomial"),
    shape_only_operands={"CastLike": (1,)},
    settings=_SETTINGS,
    packed=PACKED,
    weight_attributes=WEIGHT_ATTRIBUTES,
    trips=TRIPS,
    loop_state={
        "Loop": lambda op: slice(1, None),
        "Scan": lambda op: slice(-op.integer("num_scan_inputs")),
        **by_name({"SequenceMap BeamSearch GreedySearch Sampling WhisperBeamSearch": lambda op: slice(0)}),
    },
    branching=words("If"),
    # They are attributes.
    orders_regions=False,
    is_fused=lambda function: True,
    names_calls_as_operators=True,
)
