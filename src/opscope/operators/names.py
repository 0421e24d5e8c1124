"""A family from a name alone: for drawn graphs, kernels and local functions, which follow no schema."""

import re
from collections.abc import Iterable
from functools import lru_cache

from opscope.operators.table import families

# What a fused operator is known by, first to last.
_IMPORTANCE = (
    "attention",
    "recurrent",
    "convolution",
    "linear",
    "embedding",
    "normalization",
    "pooling",
    "reduction",
    "activation",
    "quantization",
    "elementwise",
    "shape",
    "control",
    "other",
)
_LONGEST_NAME = 200
_MOST_WORDS_IN_A_NAME = 4

# In lower case, with no separators, ranks or counters.
_COMMON = families(
    convolution="""conv convolution deconv deconvolution convtranspose transposeconv depthwiseconv dwconv
        separableconv pointwiseconv""",
    linear="linear dense fc fullyconnected matmul batchmatmul gemm mm bmm addmm einsum mlp ffn feedforward",
    attention="""attention attn selfattention crossattention multiheadattention mha sdpa
        scaleddotproductattention groupqueryattention""",
    recurrent="rnn lstm gru bilstm simplernn",
    embedding="embedding embeddings embed",
    normalization="""norm normalization normalize batchnorm batchnormalization bn layernorm ln lrn
        layernormalization groupnorm groupnormalization instancenorm instancenormalization rmsnorm""",
    activation="""activation relu leakyrelu prelu elu selu gelu silu swish swiglu mish sigmoid logistic tanh
        hardswish hardsigmoid softmax logsoftmax softplus clip clamp""",
    pooling="""pool pooling maxpool avgpool averagepool maxpooling averagepooling globalaveragepool
        globalaveragepooling globalavgpool adaptiveavgpool""",
    reduction="sum mean max min prod variance std argmax argmin reduce reducesum reducemean cumsum topk loss",
    elementwise="""add sub subtract mul multiply div divide neg negative pow power exp log sqrt rsqrt square
        abs erf sin cos maximum minimum where equal less greater bias biasadd scale dropout residual
        + - * / × ÷ ⊕ ⊗""",
    shape="""reshape view flatten squeeze unsqueeze expand expanddims transpose permute permutedims concat
        concatenate cat stack split chunk slice stridedslice gather take scatter pad tile repeat cast astype
        broadcast broadcastto resize upsample upsampling identity copy shape full zeros ones arange""",
    quantization="quantize dequantize requantize quant dequant quantizelinear dequantizelinear",
    control="if cond loop while scan switch",
)


def most_important(found: Iterable[str | None]) -> str | None:
    return min(filter(None, found), key=_IMPORTANCE.index, default=None)


@lru_cache(maxsize=4096)
def family_of_compound_name(name: str) -> str | None:
    """The most important family among the words of `fused_conv2d_add_relu1` or `Conv 3×3 + ReLU`."""
    name = name[:_LONGEST_NAME].strip()
    if name.lower() in _COMMON:
        return _COMMON[name.lower()]
    # `ReLU` and `MatMul` fall apart here, and are joined again below.
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", re.sub(r"\d+[dD](?![a-z])", " ", name))
    found, place = [], 0
    while place < len(parts):
        # The longest run wins, so that `max_pool` is no `max`.
        runs = [
            "".join(parts[place : place + count]).lower() for count in range(1, _MOST_WORDS_IN_A_NAME + 1)
        ]
        count = max(
            (count for count, run in enumerate(runs[: len(parts) - place], 1) if run in _COMMON), default=1
        )
        found.append(_COMMON.get(runs[count - 1]))
        place += count
    return most_important(found)
