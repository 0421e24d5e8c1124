"""TFLite files from LiteRT's own bindings: a builder, and seeded random graphs with open sizes."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema


def table(name, /, **fields):
    made = getattr(schema, f"{name}T")()
    for field, value in fields.items():
        assert hasattr(made, field), field
        setattr(made, field, value)
    return made


class Builder:
    def __init__(self):
        self.graph = table("SubGraph", tensors=[], operators=[], inputs=[], outputs=[])
        self.model = table(
            "Model", version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[table("Buffer")]
        )

    def tensor(self, shape, type="FLOAT32", data=None, **fields):
        """A size of -1 is open."""
        if data is not None:
            self.model.buffers.append(table("Buffer", data=np.frombuffer(bytes(data), np.uint8)))
            fields["buffer"] = len(self.model.buffers) - 1
        fields = {"name": f"t{len(self.graph.tensors)}", "type": getattr(schema.TensorType, type), **fields}
        signature = list(shape) if -1 in shape else None
        self.graph.tensors.append(
            table("Tensor", shape=np.abs(shape).astype("i").tolist(), shapeSignature=signature, **fields)
        )
        return len(self.graph.tensors) - 1

    def input(self, shape, **fields):
        self.graph.inputs.append(self.tensor(shape, **fields))
        return self.graph.inputs[-1]

    def integers(self, content):
        array = np.array(content, np.int32)
        return self.tensor(array.shape, "INT32", array.tobytes())

    def weight(self, *shape):
        return self.tensor(shape, data=np.full(shape, 0.1, "f").tobytes())

    def op(self, op, operands, options="", rank=4, type="FLOAT32", results=1, **fields):
        """Its results are the graph's outputs until another operator follows."""
        code = getattr(schema.BuiltinOperator, op)
        self.model.operatorCodes.append(
            table("OperatorCode", deprecatedBuiltinCode=min(code, 127), builtinCode=code)
        )
        self.graph.outputs = outputs = [self.tensor([-1] * rank, type) for _ in range(results)]
        operator = table(
            "Operator", opcodeIndex=len(self.model.operatorCodes) - 1, inputs=operands, outputs=outputs
        )
        if options:
            union = (
                "BuiltinOptions" if hasattr(schema.BuiltinOptions, f"{options}Options") else "BuiltinOptions2"
            )
            setattr(operator, f"b{union[1:]}", table(f"{options}Options", **fields))
            setattr(operator, f"b{union[1:]}Type", getattr(getattr(schema, union), f"{options}Options"))
        self.graph.operators.append(operator)
        return outputs[0] if results == 1 else outputs


def random_file(random):
    """Each step takes a tensor of rank 4 with 4 channels, and gives one."""
    b = Builder()
    x = b.input([-1, -1, -1, 4])
    for _ in range(4):
        x = random.choice(_STEPS)(b, x, lambda *choices: random.choice(choices))
    b.op("FULLY_CONNECTED", [x, b.weight(3, 4), -1], "FullyConnected", rank=2)
    return b.model


def _sliding(pick):
    return {"padding": pick(0, 1), "strideH": pick(1, 2, 3), "strideW": pick(1, 2)}


def _size(b, x, axis):
    shape = b.op("SHAPE", [x], "Shape", 1, "INT32", outType=schema.TensorType.INT32)
    bounds = [b.integers([number]) for number in (axis, axis + 1, 1)]
    return b.op("STRIDED_SLICE", [shape, *bounds], "StridedSlice", 0, "INT32", shrinkAxisMask=1)


def _pack(b, *sizes):
    return b.op("PACK", list(sizes), "Pack", 1, "INT32", valuesCount=len(sizes))


def _convolution(b, x, pick):
    window, dilations = (pick(1, 2, 3), pick(1, 3)), {"dilationHFactor": pick(1, 2), "dilationWFactor": 1}
    if pick(0, 1):
        return b.op(
            "CONV_2D", [x, b.weight(4, *window, 4), b.weight(4)], "Conv2D", **_sliding(pick), **dilations
        )
    operands = [x, b.weight(1, *window, 4), b.weight(4)]
    return b.op(
        "DEPTHWISE_CONV_2D", operands, "DepthwiseConv2D", depthMultiplier=1, **_sliding(pick), **dilations
    )


def _upsample(b, x, pick):
    sides = [b.op("MUL", [_size(b, x, axis), b.integers(2)], "Mul", 0, "INT32") for axis in (1, 2)]
    if pick(0, 1):
        return b.op("RESIZE_BILINEAR", [x, _pack(b, *sides)], "ResizeBilinear")
    operands = [_pack(b, _size(b, x, 0), *sides, b.integers(4)), b.weight(4, 3, 3, 4), x]
    return b.op("TRANSPOSE_CONV", operands, "TransposeConv", strideH=2, strideW=2)


def _strided_slice(b, x, pick):
    start, end, step = pick((0, 512, 1), (-3, 512, 1), (0, 5, 2), (-1, -512, -2))
    bounds = [b.integers(it) for it in ([0, start, 0, 0], [0, end, 0, 0], [1, step, 1, 1])]
    return b.op("STRIDED_SLICE", [x, *bounds], "StridedSlice", endMask=0b1101, beginMask=pick(0, 2))


def _attention(b, x, pick):
    scores = b.op("BATCH_MATMUL", [x, x], "BatchMatMul", adjY=True)
    return b.op(
        "BATCH_MATMUL", [b.op("SOFTMAX", [scores], "Softmax", beta=1), x], "BatchMatMul", adjX=pick(0, 1)
    )


def _squeeze_and_excite(b, x, pick):
    pooled = b.op(pick("MEAN", "SUM", "REDUCE_MAX"), [x, b.integers([1, -2])], "Reducer", rank=2)
    column = b.op("RESHAPE", [pooled, _pack(b, _size(b, x, 0), *map(b.integers, (1, 1, -1)))])
    return b.op("MUL", [b.op("LOGISTIC", [column]), x], "Mul")


def _halves(b, x, pick):
    if pick(0, 1):
        parts = b.op("SPLIT", [b.integers(3), x], "Split", results=2, numSplits=2)
    else:
        parts = b.op("SPLIT_V", [x, b.integers([-1, 1]), b.integers(3)], "SplitV", results=2, numSplits=2)
    return b.op("CONCATENATION", parts, "Concatenation", axis=-1)


def _restack(b, x, pick):
    parts = b.op("UNPACK", [x], "Unpack", rank=3, results=4, num=4, axis=3)
    widened = b.op(
        "EXPAND_DIMS", [b.op("PACK", parts, "Pack", valuesCount=4, axis=-1), b.integers(1)], rank=5
    )
    return b.op("SQUEEZE", [widened], "Squeeze", squeezeDims=[1])


def _through_blocks(b, x, pick):
    if pick(0, 1):
        deep = b.op("SPACE_TO_DEPTH", [x], "SpaceToDepth", blockSize=2)
        return b.op("DEPTH_TO_SPACE", [deep], "DepthToSpace", blockSize=2)
    spread = b.op("SPACE_TO_BATCH_ND", [x, b.integers([2, 1]), b.integers([[pick(0, 1), 2], [0, 1]])])
    return b.op("BATCH_TO_SPACE_ND", [spread, b.integers([2, 1]), b.integers([[1, 0], [0, 0]])])


def _every_other_row(b, x, pick):
    rows = b.op("RANGE", [b.integers(0), _size(b, x, 1), b.integers(2)], rank=1, type="INT32")
    return b.op("GATHER", [x, rows], "Gather", axis=1)


_STEPS = (
    _convolution,
    _convolution,
    _upsample,
    _strided_slice,
    _attention,
    _squeeze_and_excite,
    _halves,
    _restack,
    _through_blocks,
    _every_other_row,
    lambda b, x, pick: b.op(
        pick("MAX_POOL_2D", "AVERAGE_POOL_2D"),
        [x],
        "Pool2D",
        filterHeight=pick(1, 2),
        filterWidth=2,
        **_sliding(pick),
    ),
    lambda b, x, pick: b.op("PAD", [x, b.integers([[0, 0], [1, pick(0, 2)], [0, 1], [0, 0]])]),
    lambda b, x, pick: b.op("TRANSPOSE", [x, b.integers([2, 0, 1, 3])]),
    lambda b, x, pick: b.op("TILE", [x, b.integers([1, 2, pick(1, 3), 1])]),
    lambda b, x, pick: b.op("SLICE", [x, b.integers([0] * 4), b.integers([-1, 1, -1, 4])]),
    lambda b, x, pick: b.op("FULLY_CONNECTED", [x, b.weight(4, 4), -1], "FullyConnected", keepNumDims=True),
)
