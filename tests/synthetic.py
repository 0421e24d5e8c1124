"""Large ONNX models of five shapes, for tests and benchmarks.

Each generator takes a number of operators and gives a valid model with about that many, stored shapes,
scoped names (`/layers.3/mlp/MatMul`) and tiny seeded weights.
"""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

WIDTH = 8
HEADS = 2
HIDDEN = ("batch", "sequence", WIDTH)


class _Builder:
    def __init__(self):
        self.model = helper.make_model(
            helper.make_graph([], "main", [], []), opset_imports=[helper.make_opsetid("", 18)], ir_version=10
        )
        self.graph = self.model.graph
        self._random = np.random.default_rng(0)
        self._repeats = {}

    def __len__(self):
        return len(self.graph.node)

    def input(self, name, shape=HIDDEN):
        self.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def constant(self, name, array):
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def weight(self, scope, shape, role="weight"):
        array = self._random.normal(scale=0.3, size=shape).astype(np.float32)
        return self.constant(f"{scope.replace('/', '.')}.{role}", array)

    def op(self, scope, op, inputs, shape=HIDDEN, **attrs):
        stem = f"/{scope}/{op}"
        repeat = self._repeats[stem] = self._repeats.get(stem, -1) + 1
        name = f"{stem}_{repeat}" if repeat else stem
        output = f"{name}_output_0"
        self.graph.node.append(helper.make_node(op, inputs, [output], name, **attrs))
        self.graph.value_info.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, shape))
        return output

    def linear(self, scope, x, rows=WIDTH, columns=WIDTH):
        shape = (*HIDDEN[:2], columns)
        product = self.op(scope, "MatMul", [x, self.weight(scope, (rows, columns))], shape)
        return self.op(scope, "Add", [product, self.weight(scope, (columns,), "bias")], shape)

    def norm(self, scope, x):
        return self.op(scope, "LayerNormalization", [x, self.weight(scope, (WIDTH,))], axis=-1, epsilon=1e-5)

    def finish(self):
        """The model, whose output is the last operator's."""
        self.graph.output.append(self.graph.value_info.pop())
        return self.model


def chain(nodes):
    """One operator after another, four to a layer."""
    build = _Builder()
    x = build.input("x")
    for index in range(nodes):
        x = build.op(f"layers.{index // 4}", ("Relu", "Neg", "Tanh", "Abs")[index % 4], [x])
    return build.finish()


def transformer(nodes):
    """Identical pre-norm blocks of attention and an MLP, which share a mask."""
    build = _Builder()
    x, mask = build.input("x"), build.input("mask", ("batch", 1, "sequence", "sequence"))
    to_heads = build.constant("to_heads", np.array([0, 0, HEADS, WIDTH // HEADS]))
    from_heads = build.constant("from_heads", np.array([0, 0, WIDTH]))
    scale = build.constant("scale", np.array(0.5, np.float32))
    by_token, scores_shape = ("batch", "sequence", HEADS, WIDTH // HEADS), ("batch", HEADS, *["sequence"] * 2)
    by_head = ("batch", HEADS, "sequence", WIDTH // HEADS)

    def heads(scope, x, perm):
        split = build.op(scope, "Reshape", [build.linear(scope, x), to_heads], by_token)
        return build.op(scope, "Transpose", [split], [by_token[axis] for axis in perm], perm=perm)

    layer = 0
    while len(build) < nodes:
        block = f"layers.{layer}"
        attention, normed = f"{block}/attention", build.norm(f"{block}/attention_norm", x)
        query = heads(f"{attention}/query", normed, [0, 2, 1, 3])
        key = heads(f"{attention}/key", normed, [0, 2, 3, 1])
        value = heads(f"{attention}/value", normed, [0, 2, 1, 3])
        scores = build.op(attention, "MatMul", [query, key], scores_shape)
        scores = build.op(attention, "Mul", [scores, scale], scores_shape)
        scores = build.op(attention, "Add", [scores, mask], scores_shape)
        scores = build.op(attention, "Softmax", [scores], scores_shape, axis=-1)
        mixed = build.op(attention, "MatMul", [scores, value], by_head)
        mixed = build.op(attention, "Transpose", [mixed], by_token, perm=[0, 2, 1, 3])
        mixed = build.op(attention, "Reshape", [mixed, from_heads])
        x = build.op(block, "Add", [x, build.linear(f"{attention}/out", mixed)])
        up = build.linear(f"{block}/mlp/up", build.norm(f"{block}/mlp_norm", x), columns=4 * WIDTH)
        active = build.op(f"{block}/mlp", "Relu", [up], (*HIDDEN[:2], 4 * WIDTH))
        x = build.op(block, "Add", [x, build.linear(f"{block}/mlp/down", active, rows=4 * WIDTH)])
        layer += 1
    return build.finish()


def shared_value(nodes):
    """A chain of blocks, each of which also reads one value that is computed at the start."""
    build = _Builder()
    x = build.input("x")
    gate = build.op("gate", "Sigmoid", [build.input("condition")])
    for index in range(max(1, nodes // 3)):
        scope = f"layers.{index}"
        x = build.op(scope, "Add", [x, build.op(scope, "Tanh", [build.op(scope, "Mul", [x, gate])])])
    return build.finish()


def many_operands(nodes):
    """A chain whose every value is also an operand of one last operator."""
    build = _Builder()
    values = [build.input("x")]
    for index in range(nodes - 1):
        values.append(build.op(f"layers.{index // 4}", ("Neg", "Tanh")[index % 2], values[-1:]))
    build.op("head", "Sum", values)
    return build.finish()


def parallel_branches(nodes, depth=10):
    """Identical branches of `depth` operators, side by side between one input and one sum."""
    build = _Builder()
    x, ends = build.input("x"), []
    for branch in range(max(1, nodes // depth)):
        y = x
        for index in range(depth):
            y = build.op(f"branches.{branch}", ("Neg", "Tanh")[index % 2], [y])
        ends.append(y)
    build.op("head", "Sum", ends)
    return build.finish()


SHAPES = {
    "chain": chain,
    "transformer": transformer,
    "shared_value": shared_value,
    "many_operands": many_operands,
    "parallel_branches": parallel_branches,
}
