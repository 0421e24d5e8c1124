"""One TFLite model, run by LiteRT's interpreter with every tensor kept."""

import gzip
import math
import random

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import opscope
from opscope.analysis.dims import at_sizes
from tests.oracle.litert_graphs import random_file

_OPERATORS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
REFUSALS = (RuntimeError, ValueError)
# The files that the interpreter has all the operators of, and other sizes that each can take.
DEPLOYED = {
    "real/face_detection.tflite.gz": [(1, 96, 160, 3), (3, 32, 32, 3)],
    "real/mobilenet_v2.tflite.gz": [(1, 3, 223, 221)],
    "tflite/kws_ref_model.tflite": [(3, 49, 10, 1), (1, 51, 9, 1)],
    "tflite/pretrainedResnet_quant.tflite": [(3, 32, 32, 3), (1, 33, 31, 3)],
    "tflite/trained_lstm_int8.tflite": [],
}


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def interpreted(data, shapes=()):
    """After one run on zeros."""
    interpreter = Interpreter(
        model_content=data,
        experimental_preserve_all_tensors=True,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    for details, shape in zip(interpreter.get_input_details(), shapes, strict=False):
        interpreter.resize_tensor_input(details["index"], shape)
    interpreter.allocate_tensors()
    for details in interpreter.get_input_details():
        interpreter.set_tensor(details["index"], np.zeros(details["shape"], details["dtype"]))
    interpreter.invoke()
    return interpreter


def check(title, data, shapes, tally):
    """With no `shapes`, as the file has it. Raises one of REFUSALS if the runtime cannot take them."""
    interpreter, file = interpreted(data, shapes), schema.ModelT.InitFromPackedBuf(data)
    tensors = {details["index"]: details for details in interpreter.get_tensor_details()}
    model = opscope.load(data)
    inputs = zip(model.main.inputs, interpreter.get_input_details(), strict=True)
    dims = {value.producer.id: details["shape"] for value, details in inputs}
    cost, sized = opscope.cost(model, dims), at_sizes(model, dims)
    nodes = [node for node in model.main.nodes if node.kind in ("op", "call", "control")]
    where = f"{title} at {list(shapes)}"
    for operator, node in zip(file.subgraphs[0].operators, nodes, strict=True):
        for index, *values in zip(operator.outputs, node.outputs, sized[node.id].outputs, strict=True):
            dtype, shape = np.dtype(tensors[index]["dtype"]).name, tensors[index]["shape"].tolist()
            for kind, value in zip(("symbolic", "sized"), values, strict=True):
                tally.value(kind, where, value, dtype, shape, {})
        code = file.operatorCodes[operator.opcodeIndex]
        operands = [
            tensors[index]["shape"].tolist() if index in tensors else None for index in operator.inputs
        ]
        result = tensors[operator.outputs[0]]["shape"].tolist()
        op = _OPERATORS[max(code.builtinCode, code.deprecatedBuiltinCode)]
        expected, stated = _macs_of(op, operator.builtinOptions, operands, result), cost.by_node[node.id].macs
        is_known = "MACs" not in cost.uncounted.get(node.id, "")
        if expected or stated:
            described = f"{where}: {node.id} ({op}) has {expected} MACs, not {stated}"
            tally.record("macs", described, stated == expected or not (is_known or stated), is_known)


def _macs_of(op, options, operands, result):
    """By the textbook's formulas, from the shapes that the runtime gave."""
    if op in ("CONV_2D", "FULLY_CONNECTED"):
        return math.prod(result) * math.prod(operands[1][1:])
    if op == "DEPTHWISE_CONV_2D":
        return math.prod(result) * math.prod(operands[1][1:3])
    if op == "TRANSPOSE_CONV":
        return math.prod(operands[2]) * math.prod(operands[1][:3])
    if op == "BATCH_MATMUL":
        return math.prod(result) * operands[0][-2 if options.adjX else -1]
    if op == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        return math.prod(result) * 4 * (operands[0][-1] + result[-1])
    return 0


def with_open_sizes(data):
    """The file as if it had been converted with every size of every computed tensor left open."""
    file = schema.ModelT.InitFromPackedBuf(data)
    for tensor in file.subgraphs[0].tensors:
        data = file.buffers[tensor.buffer].data
        if (data is None or not data.size) and not tensor.isVariable and tensor.shape is not None:
            tensor.shapeSignature = [-1] * len(tensor.shape)
    return packed(file)


def check_deployed(shared, name, tally):
    data = (shared / name).read_bytes()
    data = gzip.decompress(data) if name.endswith(".gz") else data
    check(name, data, [], tally)
    opened = with_open_sizes(data)
    for shapes in [[], *([shape] for shape in DEPLOYED[name])]:
        check(f"{name} with open sizes", opened, shapes, tally)


def check_random_graphs(seeds, tally):
    for seed in seeds:
        data = packed(random_file(random.Random(seed)))
        for shape in ((1, 1, 1, 4), (1, 7, 5, 4), (3, 2, 9, 4), (2, 24, 32, 4)):
            try:
                interpreted(data, [shape])
            except REFUSALS:
                continue
            check(f"seed {seed}", data, [shape], tally)
