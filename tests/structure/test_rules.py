"""The rules of groups hold for any graph, and one with no structure is given none."""

import random

import pytest
from onnx import TensorProto, helper

import opscope
from opscope import examples
from tests import synthetic
from tests.structure.checks import assert_well_formed, without_names
from tests.support import RELAY_PROGRAMS
from tests.widget.drawing import assert_sound

UNARY, BINARY = (
    ("Relu", "Tanh", "Exp", "Neg", "Identity", "Transpose"),
    ("Add", "Mul", "Sub", "MatMul", "Max"),
)


def random_model(seed, has_weights, has_scopes=False):
    """Short edges make blocks, and a repeated plan makes stacks; long edges cross both."""
    rng = random.Random(seed)
    plan = [
        (rng.choice(UNARY + BINARY), rng.choice([1, 1, 1, 2]), rng.randint(1, 5))
        for _ in range(rng.randint(2, 9))
    ]
    values, nodes, weights = ["x", "y"], [], []
    for number in range(rng.randint(10, 150)):
        op, *distances = plan[number % len(plan)]
        if rng.random() < (0.05 if has_weights else 1):
            op, distances = rng.choice(UNARY + BINARY), [rng.randint(1, 4), rng.randint(1, len(values))]
        operands = [values[-min(distance, len(values))] for distance in distances][: 1 + (op in BINARY)]
        if has_weights and op in ("MatMul", "Exp", "Neg"):
            weights.append(helper.make_tensor(f"w{number}", TensorProto.FLOAT, (4, 4), [0.5] * 16))
            op, operands = "MatMul", [operands[0], f"w{number}"]
        scope = rng.choice(["a", f"layers.{number // len(plan)}", f"layers.{number // len(plan)}/mlp"])
        nodes.append(helper.make_node(op, operands, [f"v{number}"], f"/{scope}/{number}" * has_scopes))
        values.append(f"v{number}")
    ends = (["x", "y"], {values[-1], *rng.sample(values[2:], 2)})
    typed = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, (4, 4)) for name in sorted(it)] for it in ends
    )
    return helper.make_model(helper.make_graph(nodes, "random", *typed, weights))


@pytest.mark.parametrize("has_scopes", [False, True])
def test_random_graphs(has_scopes):
    for seed in range(150):
        proto = random_model(seed, has_weights=True, has_scopes=has_scopes)
        model = opscope.load(proto)
        assert_well_formed(model)
        assert [node.groups for node in opscope.load(proto).nodes()] == [
            node.groups for node in model.nodes()
        ]
        if seed % 15 == 0:
            assert_sound(opscope.show(model, simplify=seed % 30 == 0))


def test_a_graph_with_no_structure_is_given_no_concept():
    for seed in range(40):
        model = opscope.load(random_model(seed, has_weights=False))
        assert opscope.find(model, "block:* -block:stretch") == [], seed
    assert_sound(opscope.show(model))


@pytest.mark.parametrize("example", [examples.mlp, examples.resnet, examples.transformer])
def test_examples_with_and_without_names(example):
    assert_well_formed(opscope.load(example()))
    assert_well_formed(opscope.load(without_names(example())))


@pytest.mark.parametrize("name", ["convnet", "convnet_simplified", "quantized", "tuples"])
def test_relay(name):
    assert_well_formed(opscope.load(RELAY_PROGRAMS / f"{name}.relay"))


def test_a_long_chain_needs_no_recursion():
    model = opscope.load(without_names(synthetic.chain(6000)))
    assert_well_formed(model)
