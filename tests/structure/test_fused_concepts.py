"""Operators that are a concept by themselves, and graphs that no framework would write."""

import random

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from opscope.formats.onnx.operators import TABLE
from tests.structure.concept_models import concepts_of


def graph(nodes, inputs, weights, outputs=("y",), shapes=None):
    def typed(name, shape):
        dtype = TensorProto.INT32 if name.startswith("int") else TensorProto.FLOAT
        return helper.make_tensor_value_info(name, dtype, shape)

    arrays = {name: np.ones(it, "f4") if isinstance(it, tuple) else it for name, it in weights.items()}
    made = helper.make_graph(
        nodes,
        "fused",
        [typed(*item) for item in inputs.items()],
        [typed(name, None) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
        value_info=[typed(*item) for item in (shapes or {}).items()],
    )
    return helper.make_model(
        made, opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    )


def node(op, inputs, outputs, **attrs):
    domain = "" if op == "MatMul" else "com.microsoft"
    return helper.make_node(op, inputs.split(","), outputs.split(","), domain=domain, **attrs)


def test_grouped_query_attention_with_a_cache():
    nodes = [
        node("MatMul", "x,w_qkv", "qkv"),
        node(
            "GroupQueryAttention",
            "qkv,,,past_k,past_v,int_lengths,int_total",
            "mixed,present_k,present_v",
            num_heads=4,
            kv_num_heads=2,
            local_window_size=16,
        ),
        node("MatMul", "mixed,w_out", "y"),
    ]
    inputs = {
        "x": (1, 6, 32),
        "past_k": (1, 2, 3, 8),
        "past_v": (1, 2, 3, 8),
        "int_lengths": (1,),
        "int_total": (),
    }
    model = graph(nodes, inputs, {"w_qkv": (32, 64), "w_out": (32, 32)}, ("y", "present_k", "present_v"))
    *_, product, attention = concepts_of(model)
    assert (product.title, product.detail) == ("Scaled dot-product", "causal · window 16 · head size 8")
    assert attention.detail == "4 heads, 2 for keys and values · causal · window 16"
    assert len(attention.nodes) == 3


def test_attention_that_holds_its_first_projections_takes_the_last():
    nodes = [
        node("Attention", "x,w_qkv,b_qkv", "mixed", num_heads=4),
        node("MatMul", "mixed,w_out", "projected"),
        node("SkipLayerNormalization", "projected,x,gamma", "y"),
    ]
    weights = {"w_qkv": (32, 96), "b_qkv": (96,), "w_out": (32, 32), "gamma": (32,)}
    found = concepts_of(graph(nodes, {"x": (1, 6, 32)}, weights))
    assert {(it.kind, it.title, len(it.nodes)) for it in found} == {
        ("linear", "Linear", 1),
        ("layernorm", "Add + LayerNorm", 1),
        ("attention", "Attention", 2),
    }


def test_fused_experts():
    nodes = [node("MatMul", "x,gate", "scores"), node("MoE", "x,scores,up,,down", "y", k=2)]
    weights = {"gate": (32, 8), "up": (8, 48, 32), "down": (8, 32, 48)}
    router, experts = concepts_of(graph(nodes, {"x": (6, 32)}, weights))
    assert (router.title, experts.title) == ("Router", "8 experts, top 2")
    assert experts.routing.idle_params == 6 * 2 * 48 * 32


def tangle(seed):
    """Likely operators more often than others, with any number of operands, and shapes that need not fit."""
    rng = random.Random(seed)
    common = "MatMul MatMul Add Add Mul Mul Softmax Sqrt Div Sub ReduceMean Relu Transpose TopK Gather"
    choices = common.split() * 10 + [*TABLE.vocabulary.words]
    shapes = [(), (4,), (4, 4), (4, 4), (4, 4), (1, 4, 4), (4, 4, 4), (1, 4, 4, 4), (0, 0)]
    weights = {f"w{at}": shape for at, shape in enumerate(shapes)} | {
        "k": np.array([2]),
        "axes": np.array([-1]),
    }
    names, nodes = ["x", "mask"], []
    for number in range(150):
        op = rng.choice(choices)
        usual = 2 if op in ("MatMul", "Add", "Mul", "Div", "Sub", "TopK", "Gather", "ReduceMean") else 1
        count = usual if rng.random() < 0.8 else rng.randrange(5)
        pools = [names[-2:], names[-2:], names[-6:], [*weights], [*weights, ""]]
        inputs = [
            rng.choice(rng.choice(pools[: 5 if slot or rng.random() < 0.1 else 2])) for slot in range(count)
        ]
        outputs = [f"v{number}_{slot}" for slot in range(rng.choices([1, 2, 0], [30, 3, 1])[0])]
        nodes.append(
            helper.make_node(op, inputs, outputs, domain=rng.choices(["", "com.microsoft"], [9, 1])[0])
        )
        names += outputs
    told = {name: rng.choice([*shapes, ("n", None)]) for name in names[2:-1] if rng.random() < 0.7}
    return graph(nodes, {"x": (1, 4, 4), "mask": (4, 4)}, weights, names[-1:], told)


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_concepts_nest_and_are_convex_in_any_tangle(first):
    assert sum(len(concepts_of(tangle(seed))) for seed in range(first, first + 20)) > 0
