"""Builds TFLite and Circle files. Circle's bindings can write both, as its schema extends TFLite's."""

import numpy as np
import pytest

flatbuffers = pytest.importorskip("flatbuffers")
circle = pytest.importorskip("circle_schema").circle
pytest.importorskip("tflite")

IDENTIFIERS = {"tflite": b"TFL3", "circle": b"CIR0"}


def table(name, /, **fields):
    made = getattr(getattr(circle, name), f"{name}T")()
    for field, value in fields.items():
        assert hasattr(made, field), field
        setattr(made, field, value)
    return made


def enum(name):
    return getattr(getattr(circle, name), name)


class File:
    def __init__(self):
        self.model = table("Model", version=3, operatorCodes=[], subgraphs=[], buffers=[table("Buffer")])
        self.subgraph("main")

    def subgraph(self, name):
        """Later calls add to this one."""
        self.graph = table("SubGraph", name=name, tensors=[], operators=[], inputs=[], outputs=[])
        self.model.subgraphs.append(self.graph)

    def tensor(self, name, shape=(1, 4), type="FLOAT32", data=None, **fields):
        if data is not None:
            self.model.buffers.append(table("Buffer", data=np.frombuffer(bytes(data), np.uint8)))
            fields["buffer"] = len(self.model.buffers) - 1
        code = getattr(enum("TensorType"), type) if isinstance(type, str) else type
        self.graph.tensors.append(table("Tensor", name=name, shape=list(shape), type=code, **fields))
        return len(self.graph.tensors) - 1

    def input(self, name="x", *args, **fields):
        self.graph.inputs.append(self.tensor(name, *args, **fields))
        return self.graph.inputs[-1]

    def operator(self, op, inputs, result="y", options=None, custom=None, **fields):
        """Returns its result, which is the subgraph's output until another operator follows."""
        number = getattr(enum("BuiltinOperator"), op) if isinstance(op, str) else op
        code = table(
            "OperatorCode", deprecatedBuiltinCode=min(number, 127), builtinCode=number, customCode=custom
        )
        self.model.operatorCodes.append(code)
        if options is not None:
            name = type(options).__name__.removesuffix("T")
            union = "BuiltinOptions" if hasattr(enum("BuiltinOptions"), name) else "BuiltinOptions2"
            field = f"b{union[1:]}"
            fields.update({field: options, f"{field}Type": getattr(enum(union), name)})
        self.graph.outputs = [self.tensor(result) if isinstance(result, str) else result]
        index = len(self.model.operatorCodes) - 1
        self.graph.operators.append(
            table("Operator", opcodeIndex=index, inputs=inputs, outputs=list(self.graph.outputs), **fields)
        )
        return self.graph.outputs[0]

    def bytes(self, format="tflite"):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), IDENTIFIERS[format])
        return bytes(builder.Output())


def while_options(cond, body):
    return table("WhileOptions", condSubgraphIndex=cond, bodySubgraphIndex=body)


def control_flow_file():
    """A WHILE whose body holds an IF, with a signature, weights, and a custom operator."""
    from flatbuffers import flexbuffers

    file = File()
    file.operator("WHILE", [file.input("serving_default_x:0")], "net/loop/while", while_options(1, 2))
    inputs, outputs = (
        [table("TensorMap", name="x", tensorIndex=0)],
        [table("TensorMap", name="y", tensorIndex=1)],
    )
    file.model.signatureDefs = [table("SignatureDef", signatureKey="run", inputs=inputs, outputs=outputs)]
    file.subgraph("cond")
    file.operator("LESS", [file.input(), file.tensor("limit", data=np.ones(4, "f4"))])
    file.subgraph("body")
    branches = table("IfOptions", thenSubgraphIndex=3, elseSubgraphIndex=4)
    file.operator("IF", [file.tensor("flag", (), "BOOL", b"\1"), file.input()], "pick/cond", branches)
    file.subgraph("then")
    words = file.tensor("words", (1,), "STRING", np.array([1, 12, 14], "i4").tobytes() + b"hi")
    settings = list(flexbuffers.Dumps({"rate": 0.5, "sizes": [1, [2, "three"]]}))
    file.operator("CUSTOM", [file.input(), words], custom="Mine", customOptions=settings)
    file.subgraph("else")
    file.operator("SQUEEZE", [file.input()], options=table("SqueezeOptions", squeezeDims=[0]))
    return file
