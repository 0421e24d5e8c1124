"""Runs of Keras models, against calling them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opscope
from opscope import OpscopeError
from tests.formats import keras_models as models
from tests.formats.keras_models import keras, layers, ops
from tests.widget.drawing import assert_sound

pytestmark = pytest.mark.filterwarnings("ignore")
MASKED = np.array([[3, 1, 4, 1, 5, 0, 0]])


def random(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, "float32")


def close(found, expected):
    assert_allclose(found, ops.convert_to_numpy(expected), rtol=1e-4, atol=1e-6)


def mlp():
    return keras.Sequential([keras.Input((4,)), *(layers.Dense(4, "tanh", name=name) for name in "abc")])


@pytest.mark.parametrize(("name", "inputs"), [("convnet", random(2, 17, 17, 3)), ("sequences", MASKED)])
def test_every_value_is_that_of_its_layer(name, inputs):
    source = getattr(models, name)()
    called = [it for it in source.layers if not isinstance(it, layers.InputLayer)]
    probe = keras.Model(source.inputs[0], {it.name: it._inbound_nodes[-1].outputs[0] for it in called})
    run = opscope.run(source, inputs)
    for layer, expected in probe(inputs).items():
        close(run[layer], expected)
    for found, expected in zip(run.outputs.values(), keras.tree.flatten(source(inputs)), strict=True):
        close(found, expected)
    assert_sound(opscope.show(run))


def test_inputs_and_outputs_go_by_name_through_shared_models():
    source, inputs = models.twins(), {"right": random(2, 4), "left": random(2, 4) + 1}
    run = opscope.run(source, inputs)
    for name, expected in source(inputs).items():
        close(run.outputs[name], expected)
    close(run["tower/shared/kernel"], source.get_layer("shared").kernel)
    with pytest.raises(OpscopeError, match="takes 2 inputs"):
        opscope.run(source, random(2, 4))


def test_a_run_sees_into_layers_of_ones_own():
    source, ids = models.transformer(1), np.arange(12)[None]
    run = opscope.run(source, ids)
    x = source.layers[1](ids)
    [attention] = opscope.find(run.model, "op:MultiHeadAttention")
    close(run[attention], source.layers[2].attention(x, x, use_causal_mask=True))
    close(run.outputs[0], source(ids))
    assert "other results" not in repr(run)


def test_a_trace_that_a_real_call_does_not_follow_is_told():
    class Moody(models.Subclassed):
        def call(self, x):
            return self.head(x if isinstance(x, keras.KerasTensor) else x + 1)

    assert "other results" in repr(opscope.run(Moody(), random(2, 4)))


def test_a_run_leaves_the_statistics_and_the_state():
    x = keras.Input(batch_shape=(2, 3, 4))
    y = layers.Dropout(0.5)(layers.BatchNormalization()(x, training=True), training=True)
    source = keras.Model(x, layers.GRU(2, stateful=True)(y))
    before = [ops.convert_to_numpy(it).copy() for it in source.variables]
    assert "seeded random" in repr(opscope.run(source))
    np.testing.assert_equal([ops.convert_to_numpy(it) for it in source.variables], before)


def test_nan_is_found_at_its_layer():
    x = keras.Input((4,))
    source = keras.Model(x, layers.Dense(2)(layers.Lambda(ops.log, name="log")(layers.Identity()(x))))
    assert opscope.run(source, -np.ones((1, 4))).first_nonfinite.id == "log"


def test_a_failure_names_its_layer_and_keeps_what_ran():
    source = keras.Sequential(
        [keras.Input((2,), dtype="int32"), layers.Identity(name="ids"), layers.Embedding(5, 3, name="table")]
    )
    with pytest.raises(OpscopeError, match="failed at Embedding 'table'") as caught:
        opscope.run(source, np.array([[1, 99]]))
    assert caught.value.run["ids"].tolist() == [[1, 99]]


def test_compare_blames_the_layer_that_differs():
    source, x = mlp(), random(2, 4)
    rounded = keras.models.clone_model(source)
    rounded.set_weights([it.round(1) if at == 2 else it for at, it in enumerate(source.get_weights())])
    comparison = opscope.compare(opscope.run(source, x), opscope.run(rounded, x))
    assert comparison.worst[0].id == "b"
    a, b = (ops.convert_to_numpy(it(x)) for it in (source, rounded))
    assert comparison.errors["c"] == pytest.approx(np.linalg.norm(b - a) / np.linalg.norm(a), rel=1e-3)
    assert_sound(opscope.show(comparison))


def test_gradients_and_times_come_from_the_torch_backend():
    import torch

    source, x = mlp(), torch.ones(2, 4, requires_grad=True)
    run = opscope.run(source, x, loss=lambda y: y.sum())
    close(run.gradient(run.model.main.inputs[0]), torch.autograd.grad(source(x).sum(), x)[0])
    assert (run.model.format, opscope.profile(source, x).model.format) == ("pytorch", "pytorch")


def test_a_file_is_not_run(tmp_path):
    mlp().save(tmp_path / "m.keras")
    with pytest.raises(OpscopeError, match="load_model"):
        opscope.run(tmp_path / "m.keras")
