"""One ONNX model, run by onnxruntime with every value of its main graph as an output."""

import math

import numpy as np
import onnx
import onnxruntime

import opscope
from opscope.analysis.dims import at_sizes

onnxruntime.set_default_logger_severity(4)
REFUSALS = tuple(
    getattr(onnxruntime.capi.onnxruntime_pybind11_state, name)
    for name in ("Fail", "InvalidArgument", "InvalidGraph", "NotImplemented", "RuntimeException")
)
_NUMPY_NAMES = {"float": "float32", "double": "float64"}


def options(level=onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL):
    made = onnxruntime.SessionOptions()
    made.graph_optimization_level = level
    made.intra_op_num_threads, made.log_severity_level = 1, 4
    return made


def session(proto):
    return onnxruntime.InferenceSession(proto.SerializeToString(), options())


def _with_every_output(proto):
    """Without its stored shapes, so that the runtime has only the operators to go by."""
    copy = onnx.ModelProto()
    copy.CopyFrom(proto)
    del copy.graph.value_info[:], copy.graph.output[:]
    names = (name for node in copy.graph.node for name in node.output if name)
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return copy


class Oracle:
    def __init__(self, title, proto):
        self._title, self._proto = title, proto
        self._session = session(_with_every_output(proto))
        self._model = opscope.load(proto.SerializeToString())

    def check(self, feeds, tally, stages=False):
        """Raises one of REFUSALS if the runtime cannot take `feeds`."""
        feeds = {info.name: feeds[info.name] for info in self._session.get_inputs()}
        names = [info.name for info in self._session.get_outputs()]
        given = {name: onnxruntime.OrtValue.ortvalue_from_numpy(array) for name, array in feeds.items()}
        results = dict(zip(names, self._session.run_with_ort_values(names, given), strict=True))
        tensors = {name: result for name, result in results.items() if result.is_tensor()}
        dims = {name: array.shape for name, array in feeds.items()}
        where = f"{self._title} at {list(dims.values())}"
        symbols = {
            dim.dim_param: size
            for info in self._proto.graph.input
            if info.name in feeds
            for dim, size in zip(info.type.tensor_type.shape.dim, dims[info.name], strict=False)
        }
        shapes = {name: tuple(result.shape()) for name, result in tensors.items()} | dims
        statements = (
            ("symbolic", self._model, symbols, _degenerate(self._proto.graph, shapes)),
            ("sized", at_sizes(self._model, dims), {}, ()),
        )
        for kind, model, sizes, left_out in statements:
            for node in model.main.nodes:
                for value in node.outputs:
                    result = tensors.get(value.name)
                    if node.kind != "constant" and result is not None and value.name not in left_out:
                        dtype = result.data_type()[len("tensor(") : -1]
                        tally.value(kind, where, value, _NUMPY_NAMES.get(dtype, dtype), result.shape(), sizes)
        self._check_macs(where, dims, shapes, tally)
        if stages:
            self._check_stages(where, feeds, tensors, tally)

    def _check_macs(self, where, dims, shapes, tally):
        shapes |= {tensor.name: tuple(tensor.dims) for tensor in self._proto.graph.initializer}
        cost = opscope.cost(self._model, dims)
        ids = {value.name: node.id for node in self._model.main.nodes for value in node.outputs}
        for node in self._proto.graph.node:
            id = ids[next(filter(None, node.output))]
            expected, stated = macs_of(node, shapes), cost.by_node[id].macs
            is_known = "MACs" not in cost.uncounted.get(id, "")
            if expected or stated:
                described = f"{where}: {id} ({node.op_type}) has {expected} MACs, not {stated}"
                tally.record("macs", described, stated == expected or not (is_known or stated), is_known)

    def _check_stages(self, where, feeds, expected, tally):
        operators = sum(node.kind == "op" for node in self._model.main.nodes)
        try:
            split = opscope.split(self._model, stages=min(3, max(1, operators // 2)))
            stages = split.runnable()
        except opscope.OpscopeError as error:
            tally.record("stages", f"{where}: {error}", True, is_known=False)
            return
        held, described = dict(feeds), f"{where}: the stages give other results"
        try:
            for stage in stages:
                running = session(stage)
                results = running.run(None, {info.name: held[info.name] for info in running.get_inputs()})
                held |= {
                    info.name: result for info, result in zip(running.get_outputs(), results, strict=True)
                }
        except REFUSALS as error:
            tally.record("stages", f"{where}: {error}", False)
            return
        outputs = [info.name for info in self._proto.graph.output if info.name in expected]
        tally.record("stages", described, all(_same(held[name], expected[name].numpy()) for name in outputs))


def _degenerate(graph, shapes):
    """What follows an empty tensor, or a pool larger than its input. Symbolic shapes exclude those."""
    found = set()
    for node in graph.node:
        operands = [
            *node.input,
            *(name for it in node.attribute for inner in it.g.node for name in inner.input),
        ]
        is_empty = any(0 in shapes.get(name, ()) and len(shapes[name]) > 1 for name in operands)
        if is_empty or not found.isdisjoint(operands) or _overhangs(node, shapes):
            found.update(node.output)
    return found


def _overhangs(node, shapes):
    attrs = _attributes(node)
    if node.op_type not in ("MaxPool", "AveragePool", "LpPool"):
        return False
    sizes, kernel = np.array(shapes[node.input[0]][2:]), np.array(attrs["kernel_shape"])
    if b"SAME" in attrs.get("auto_pad", b""):
        strides = np.array(attrs.get("strides", 1))
        padded = (sizes - 1) // strides * strides + kernel
    else:
        padded = sizes + np.reshape(attrs.get("pads", [0, 0]), (2, -1)).sum(0)
    return any((kernel - 1) * attrs.get("dilations", 1) >= padded)


def _attributes(node):
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def _same(found, expected):
    return found.shape == expected.shape and np.allclose(found, expected, 1e-3, 1e-4, equal_nan=True)


def macs_of(node, shapes):
    """By the textbook's formulas, from the shapes that the runtime gave."""
    attrs = _attributes(node)
    op, operands = node.op_type, [shapes.get(name) for name in node.input]
    results = math.prod(shapes.get(node.output[0], ()))
    if op in ("Conv", "FusedConv", "ConvInteger", "QLinearConv", "DeformConv"):
        return results * math.prod(operands[3 if op == "QLinearConv" else 1][1:])
    if op == "ConvTranspose":
        return math.prod(operands[0]) * math.prod(operands[1][1:])
    if "MatMul" in op or "Gemm" in op:
        return results * operands[0][-2 if attrs.get("transA") else -1]
    if op == "Einsum":
        return _einsum_macs(attrs["equation"].decode(), operands)
    if op in ("RNN", "GRU", "LSTM", "DynamicQuantizeLSTM"):
        (steps, batch, width), hidden = operands[0], attrs["hidden_size"]
        gates = {"RNN": 1, "GRU": 3}.get(op, 4)
        return operands[1][0] * steps * batch * gates * hidden * (width + hidden)
    if op in ("Attention", "QAttention") and node.domain == "com.microsoft":
        (batch, length, width), projected = operands[0], operands[1][1]
        return batch * length * (width * projected + 2 * length * projected // 3)
    if op == "Attention":
        keys = operands[1][-2] + (operands[4][-2] if operands[4:] and operands[4] else 0)
        return keys * (math.prod(operands[0]) + results)
    if op in ("MultiHeadAttention", "GroupQueryAttention"):
        keys = shapes[node.output[1]][2] if len(node.output) > 1 else operands[1][1]
        return 2 * results * keys
    if op in ("LinearClassifier", "LinearRegressor"):
        return math.prod(operands[0]) * shapes[node.output[-1]][1]
    return 0


def _einsum_macs(equation, operands):
    """One operand alone is only summed or moved."""
    if len(operands) == 1:
        return 0
    lengths = {}
    for term, shape in zip(equation.replace(" ", "").partition("->")[0].split(","), operands, strict=True):
        indices = term.replace("...", "0123456789"[10 - (len(shape) - len(term) + 3) :])
        lengths |= {
            index: max(size, lengths.get(index, 0)) for index, size in zip(indices, shape, strict=True)
        }
    return math.prod(lengths.values())
