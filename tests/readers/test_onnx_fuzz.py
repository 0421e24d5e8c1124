"""A damaged file gives a model or an OpscopeError, and so does reading its weights."""

import random
from contextlib import suppress

import onnx
import pytest

import opscope
from opscope import OpscopeError, examples

ODD_NUMBERS = (0, 1, -1, 2, -7, 2**31, 2**62, -(2**63))


def loads(data):
    try:
        model = opscope.load(data)
    except OpscopeError:
        return False
    for node in model.nodes():
        assert all(isinstance(text, str) for text in (node.id, node.op, *node.attrs, *node.scope))
        for value in node.outputs:
            assert isinstance(value.type, str)
            with suppress(OpscopeError):
                value.data()
    return True


def mutated(data, generator):
    data = bytearray(data)
    for _ in range(generator.randint(1, 3)):
        data[generator.randrange(len(data))] = generator.choice([0, 1, 0x7F, 0xFF, generator.randrange(256)])
    return bytes(data[: generator.randrange(len(data))] if generator.random() < 0.1 else data)


def small_transformer():
    proto = examples.transformer(1)
    for tensor in proto.graph.initializer:
        tensor.raw_data = tensor.raw_data[: 2100 if "head" in tensor.name else 4]
    return proto.SerializeToString()


@pytest.mark.parametrize(
    "make",
    [
        small_transformer,
        lambda: examples.control_flow().SerializeToString(),
        lambda: onnx.printer.to_text(examples.control_flow()).encode(),
        lambda: str(examples.control_flow()).encode(),
    ],
    ids=["transformer", "control flow", "syntax", "textproto"],
)
def test_changed_bytes(make):
    data = make()
    assert {loads(mutated(data, random.Random(seed))) for seed in range(200)} == {True, False}


def scramble(graph, generator):
    node = generator.choice(graph.node)
    match generator.randrange(5):
        case 0:
            node.op_type = generator.choice(onnx.defs.get_all_schemas()).name
        case 1:
            node.input[:] = generator.choices(
                [*node.input, "", graph.input[0].name], k=generator.randrange(5)
            )
        case 2:
            node.output.extend(["", f"extra{generator.random()}"])
        case _:
            for attribute in node.attribute:
                attribute.i = generator.choice(ODD_NUMBERS)
                attribute.ints[:] = generator.choices(ODD_NUMBERS, k=generator.randrange(5))
                if attribute.t.data_type == onnx.TensorProto.INT64:
                    numbers = generator.choices(ODD_NUMBERS, k=len(attribute.t.raw_data) // 8)
                    attribute.t.raw_data = b"".join(it.to_bytes(8, "little", signed=True) for it in numbers)


@pytest.mark.parametrize("example", [lambda: examples.transformer(1), examples.resnet, examples.control_flow])
def test_nodes_that_break_their_schema_are_still_drawn(example):
    original = example()
    for tensor in original.graph.initializer:
        tensor.ClearField("raw_data")
    for seed in range(60):
        proto, generator = onnx.ModelProto.FromString(original.SerializeToString()), random.Random(seed)
        for _ in range(4):
            scramble(proto.graph, generator)
        assert loads(proto), seed
