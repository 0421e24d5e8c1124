import numpy as np
import onnx
import pytest

import opscope
from opscope import examples
from tests.formats.onnx_models import run


@pytest.mark.parametrize(
    ("example", "feeds", "shape"),
    [
        (examples.mlp, {"pixels": np.ones((3, 784), np.float32)}, (3, 10)),
        (examples.resnet, {"image": np.ones((1, 3, 32, 32), np.float32)}, (1, 10)),
        (examples.transformer, {"tokens": np.ones((2, 5), np.int64)}, (2, 5, 256)),
        (examples.control_flow, {"x": np.ones((2, 4), np.float32), "steps": np.array(3)}, (2, 4)),
    ],
)
def test_networks_are_valid_repeatable_and_run(example, feeds, shape):
    onnx.checker.check_model(example(), full_check=True)
    assert example() == example()
    [result] = run(example(), feeds).values()
    assert result.shape == shape
    assert np.isfinite(result).all()
    assert result.std() > 0
    assert all(None not in value.shape for node in opscope.load(example()).nodes() for value in node.outputs)


def test_the_transformer_is_causal():
    first, second = (
        run(examples.transformer(2), {"tokens": np.array([[1, 2, last]])})["logits"] for last in (3, 4)
    )
    assert np.allclose(first[:, :2], second[:, :2])
    assert not np.allclose(first[:, 2], second[:, 2])


def test_recursion():
    calls = opscope.call_graph(examples.recursion())
    assert calls.is_recursive("factorial")
    assert calls.is_recursive("is_odd", mutual=True)
    assert not calls.is_recursive("is_odd")


def test_compiler_passes():
    steps = {name: opscope.load(text) for name, text in examples.compiler_passes().items()}
    assert list(steps) == ["imported", "simplified", "fused"]
    assert [any(node.op == "nn.batch_norm" for node in it.nodes()) for it in steps.values()][:2] == [
        True,
        False,
    ]
    assert any(node.regions for node in steps["fused"].nodes())
