"""Seeded random graphs of the operators whose shapes are hard, on inputs with symbolic sizes."""

import random

import numpy as np
import onnx
from onnx import helper, numpy_helper

_SYMBOLS = ("n", "h", "w", "batch size", "batch-size", "p2o.DynamicDimension.1", "batch:0", "in", None, None)
_BOUNDS = (0, 1, 2, 3, 5, 12, 512, -1, -2, -3, -7, -512, 10**9, 2**31 - 1, 2**63 - 1, -(2**63) + 1)
_FLOAT, _INT = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64


class RandomGraph:
    """Each step takes a tensor of rank 4 with 4 channels, and gives one. A side branch ends at once."""

    def __init__(self, seed, steps=4):
        self._random = random.Random(seed)
        self._nodes, self._weights = [], []
        names = self._random.sample(_SYMBOLS, 4)
        self._inputs = {"x": [names[0], 4, names[1], names[2]], "y": [names[3], 4, 1, 1]}
        tensor = "x"
        for _ in range(steps):
            self._random.choice(_SIDE_BRANCHES)(self, tensor)
            tensor = self._random.choice(_STEPS)(self, tensor)
        result = self.op("MatMul", self.op("Transpose", tensor, perm=[0, 2, 3, 1]), self.weight(4, 3))
        inputs = [helper.make_tensor_value_info(name, _FLOAT, shape) for name, shape in self._inputs.items()]
        outputs = [helper.make_tensor_value_info(result, _FLOAT, [None] * 4)]
        graph = helper.make_graph(self._nodes, f"random_{seed}", inputs, outputs, self._weights)
        self.proto = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])

    def feeds(self):
        """At sizes of 1, odd ones below most slice bounds, and larger ones."""
        for batch, other, height, width in (
            (1, 1, 1, 1),
            (1, 3, 7, 5),
            (3, 1, 2, 9),
            (2, 2, 90, 33),
            (1, 1, 16, 20),
        ):
            yield {"x": np.ones((batch, 4, height, width), "f"), "y": np.ones((other, 4, 1, 1), "f")}

    def op(self, op, *operands, results=1, **attrs):
        names = [it if isinstance(it, str) else self.constant(it) for it in operands]
        outputs = [f"{op}_{len(self._nodes)}_{index}" for index in range(results)]
        self._nodes.append(helper.make_node(op, names, outputs, **attrs))
        return outputs[0] if results == 1 else outputs

    def constant(self, content):
        array = np.asarray(content)
        array = array.astype("f") if array.dtype == float else array
        self._weights.append(numpy_helper.from_array(array, f"constant_{len(self._weights)}"))
        return self._weights[-1].name

    def weight(self, *shape):
        return self.constant(np.full(shape, 0.1))

    def pick(self, *choices):
        return self._random.choice(choices)

    def pair(self, *choices):
        return [self.pick(*choices), self.pick(*choices)]

    def size(self, x, axis):
        return self.op("Gather", self.op("Shape", x), [axis])

    def computed_size(self, x):
        """A size after some arithmetic, which may make it negative."""
        size = self.size(x, self.pick(2, 3, -1))
        for _ in range(self.pick(1, 2, 3)):
            op = self.pick("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Neg", "Abs", "float")
            if op == "float":
                scaled = self.op(
                    self.pick("Mul", "Div"), self.op("Cast", size, to=_FLOAT), [self.pick(0.5, 0.7, 1.5, 3.0)]
                )
                size = self.op(
                    "Cast", self.op(self.pick("Floor", "Ceil", "Round", "Identity"), scaled), to=_INT
                )
            elif op in ("Neg", "Abs"):
                size = self.op(op, size)
            else:
                other = self.pick([2], [3], [-2], [8], self.size("x", 0))
                size = self.op(op, size, other, **({"fmod": self.pick(0, 1)} if op == "Mod" else {}))
        return size

    def window(self):
        kernel, mode = self.pair(1, 2, 3), self.pick("NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
        attrs = {"kernel_shape": kernel, "strides": self.pair(1, 2, 3), "auto_pad": mode}
        if mode == "NOTSET":
            attrs["pads"] = [self._random.randrange(size) for size in kernel * 2]
        return attrs


def _convolution(g, x):
    attrs, groups = g.window(), g.pick(1, 2, 4)
    if "SAME" not in attrs["auto_pad"]:
        attrs["dilations"] = g.pair(1, 1, 2)
    op = g.pick("Conv", "Conv", "ConvTranspose")
    if op == "ConvTranspose":
        attrs["output_padding"] = [g.pick(0, stride - 1) for stride in attrs["strides"]]
    return g.op(op, x, g.weight(4, 4 // groups, *attrs["kernel_shape"]), group=groups, **attrs)


def _pool(g, x):
    op, attrs = g.pick("MaxPool", "AveragePool", "LpPool"), g.window()
    if g.pick(0, 0, 1):
        attrs["dilations"] = g.pair(1, 2)
    return g.op(op, x, ceil_mode=g.pick(0, 1), **attrs)


def _slice(g, x):
    start, end = (g.computed_size(x) if g.pick(0, 0, 0, 1) else [bound] for bound in g.pair(*_BOUNDS))
    start = g.pick(start, start, [0])
    return g.op("Slice", x, start, end, [g.pick(0, 2, 3, -1)], [g.pick(1, 1, 1, 2, 3, -1, -2)])


def _resize(g, x):
    if g.pick(0, 1):
        return g.op("Resize", x, "", [1.0, 1.0, *g.pair(0.5, 0.7, 0.9, 1.0, 1.5, 2.0, 1 / 3)])
    sizes = g.op("Concat", g.op("Abs", g.computed_size(x)), [g.pick(4, 7)], axis=0)
    policy = g.pick("stretch", "stretch", "not_larger", "not_smaller")
    return g.op("Resize", x, "", "", sizes, axes=[2, 3], keep_aspect_ratio_policy=policy)


def _pad_to_a_multiple(g, x):
    window = [g.pick(2, 7)]
    extra = g.op("Mod", g.op("Sub", window, g.op("Mod", g.size(x, 2), window)), window)
    return g.op("Pad", x, g.op("Concat", [0, 0, g.pick(0, 1), 0, 0, 0], extra, [g.pick(0, 2)], axis=0))


def _reshape(g, x):
    parts = g.pick(
        [[0, 4, -1, 1]], [[-1, 4], g.size(x, 3), [1]], [g.size(x, 0), [4, 2, -1]], [[1, 0, -1], g.size(x, 2)]
    )
    return g.op("Reshape", x, g.op("Concat", *parts, axis=0))


def _chunk(g, x):
    count = g.pick(2, 3)
    if g.pick(0, 1):
        return g.pick(*g.op("Split", x, results=count, axis=2, num_outputs=count))
    parts = g.op("SplitToSequence", x, count, axis=3)
    return (
        g.op("SequenceAt", parts, g.pick(0, -1))
        if g.pick(0, 1)
        else g.op("ConcatFromSequence", parts, axis=3)
    )


def _branch(g, x):
    def region(op, **attrs):
        name = f"{x}_{op}_{len(g._nodes)}"
        node = helper.make_node(op, [x] * (2 if op == "Concat" else 1), [name], **attrs)
        return helper.make_graph([node], name, [], [helper.make_tensor_value_info(name, _FLOAT, None)])

    condition = g.op(g.pick("Equal", "Less", "GreaterOrEqual"), g.computed_size(x), [g.pick(0, 1, 4)])
    return g.op("If", condition, then_branch=region("Concat", axis=2), else_branch=region("Relu"))


def _scan(g, x):
    row, result = (f"{x}_{name}_{len(g._nodes)}" for name in ("row", "result"))
    sides = ([helper.make_tensor_value_info(name, _FLOAT, None)] for name in (row, result))
    body = helper.make_graph([helper.make_node("Relu", [row], [result])], result, *sides)
    axes = {"scan_input_axes": [g.pick(2, 3, -1)], "scan_output_axes": [g.pick(2, -1)]}
    # The runtime crashes on an empty axis.
    return g.op("Scan", g.op("Pad", x, [0, 0, 0, 0, 0, 0, 1, 1]), body=body, num_scan_inputs=1, **axes)


_STEPS = (
    *[_convolution, _pool, _slice] * 2,
    _resize,
    _pad_to_a_multiple,
    _reshape,
    _chunk,
    _branch,
    _scan,
    lambda g, x: g.op("Add", *g.pick((x, "y"), ("y", x))),
    lambda g, x: g.op("Mul", x, g.op("Transpose", x, perm=[0, 1, 3, 2])),
    lambda g, x: g.op("Concat", x, x, axis=g.pick(0, 2, -1)),
    lambda g, x: g.op("Tile", x, [1, 1, *g.pair(1, 2)]),
    lambda g, x: g.op("Expand", "y", g.op("Shape", x)),
    lambda g, x: g.op("ReduceMax", x, [g.pick(2, 3)]),
    lambda g, x: g.op("MatMul", x, g.op("Transpose", x, perm=[0, 1, 3, 2])),
    lambda g, x: g.op("Einsum", x, x, equation="abcd,abce->abde"),
)
_SIDE_BRANCHES = (
    lambda g, x: g.op("Range", g.pick(0, 2), g.op("Squeeze", g.computed_size(x)), g.pick(1, 2, -1)),
    lambda g, x: g.op("ConstantOfShape", g.op("Abs", g.computed_size(x))),
    lambda g, x: g.op("TopK", x, g.op("Min", g.size(x, 3), [3]), results=2),
    lambda g, x: g.op("Flatten", x, axis=g.pick(0, 2, -1)),
    lambda g, x: g.op("ArgMax", x, axis=1, keepdims=g.pick(0, 1)),
    lambda g, x: g.op("DepthToSpace", x, blocksize=2),
    lambda g, x: g.op("DynamicQuantizeLinear", x, results=3),
)
