"""A node that breaks its schema is still drawn."""

import random

import onnx
import pytest

from opscope import examples
from tests.formats.fuzzing import read_mutant, seeds

ODD_NUMBERS = (0, 1, -1, 2, -7, 2**31, 2**62, -(2**63))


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
    for seed in seeds(60):
        proto, generator = onnx.ModelProto.FromString(original.SerializeToString()), random.Random(seed)
        for _ in range(4):
            scramble(proto.graph, generator)
        assert read_mutant(proto, seed), seed
