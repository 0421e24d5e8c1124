"""One-operator models in each format, through the real frameworks and readers."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import opscope


def operator(model):
    """The last operator of the main function."""
    return [node for node in model.main.nodes if node.kind in ("op", "call", "control")][-1]


def ints(*values, dtype=np.int64):
    return np.array(values, dtype)


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


def onnx_proto(op, *operands, opset=21, domain="", results=(None,), **attrs):
    """An operand is a shape for an input, an array for an initializer, or None where it is omitted."""
    names = ["" if operand is None else f"in{slot}" for slot, operand in enumerate(operands)]
    given = list(zip(names, operands, strict=True))
    outputs = [f"out{slot}" for slot in range(len(results))]
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, "it", domain=domain, **attrs)],
        "one",
        [tensor(name, shape) for name, shape in given if isinstance(shape, tuple)],
        [tensor(name, shape) for name, shape in zip(outputs, results, strict=True)],
        [numpy_helper.from_array(array, name) for name, array in given if isinstance(array, np.ndarray)],
    )
    opsets = [helper.make_opsetid("", opset), *([helper.make_opsetid(domain, 1)] if domain else [])]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def tensor(name, shape, dtype=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def onnx_model(op, *operands, **options):
    return opscope.load(onnx_proto(op, *operands, **options))


def relay_model(expression, **shapes):
    params = ", ".join(f"%{name}: Tensor[{shape}, float32]" for name, shape in shapes.items())
    return opscope.load(f"def @main({params}) {{\n  {expression}\n}}\n")


def relax_module(build, *shapes):
    """`build` takes `relax.op` and one variable for each shape."""
    pytest.importorskip("tvm")
    from tvm import relax, tirx

    symbols = {dim: tirx.Var(dim, "int64") for shape in shapes for dim in shape if isinstance(dim, str)}
    variables = [
        relax.Var(f"in{slot}", relax.TensorType([symbols.get(dim, dim) for dim in shape], "float32"))
        for slot, shape in enumerate(shapes)
    ]
    builder = relax.BlockBuilder()
    with builder.function("main", variables):
        with builder.dataflow():
            result = builder.emit_output(build(relax.op, *variables))
        builder.emit_func_output(result)
    return builder.get()


def relax_model(build, *shapes):
    return opscope.load(relax_module(build, *shapes))


def torch_module(function):
    """`function` takes `torch` and the module's inputs."""
    torch = pytest.importorskip("torch")

    class Wrapper(torch.nn.Module):
        def forward(self, *inputs):
            return function(torch, *inputs)

    return Wrapper()


def torch_model(function, *shapes):
    torch = pytest.importorskip("torch")
    return opscope.load(torch_module(function), tuple(torch.zeros(shape) for shape in shapes))


def flatbuffer_model(format, op, *operands, result=(1,), options=None, **fields):
    """Operands are as for `onnx_proto`. `fields` are those of the table named `options`."""
    from tests.formats.tflite_files import File, table

    file = File()
    slots = []
    for slot, operand in enumerate(operands):
        if isinstance(operand, np.ndarray):
            slots.append(
                file.tensor(f"in{slot}", operand.shape, operand.dtype.name.upper(), operand.tobytes())
            )
        else:
            slots.append(-1 if operand is None else file.input(f"in{slot}", operand))
    file.operator(op, slots, file.tensor("out", result), table(options, **fields) if options else None)
    return opscope.load(file.bytes(format))
