"""Keras models, live and saved, against what Keras says of them."""

import json
import os
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import opscope
from opscope import OpscopeError
from opscope.operators import uniform_attrs
from opscope.operators.titles import wording
from opscope.pages import wire
from opscope.pages.sources import pages_of
from tests.formats import keras_models as models
from tests.formats.keras_models import keras, layers
from tests.support import ROOT
from tests.widget.drawing import assert_sound

pytestmark = pytest.mark.filterwarnings("ignore")
SAMPLES = ["convnet", "sequences", "twins"]


def weights(model):
    found = (node.outputs[0] for node in model.nodes() if node.op in ("Weight", "State"))
    return {value.name: value.data() for value in found}


def wiring(model):
    return {
        node.id: (
            node.op,
            node.scope,
            [it.producer.id for it in node.inputs],
            [it.type for it in node.outputs],
        )
        for node in model.nodes()
    }


@pytest.mark.parametrize("name", SAMPLES)
def test_a_live_model_and_its_files_agree_with_keras(name, tmp_path):
    source = getattr(models, name)()
    live = opscope.load(source)
    assert models.disagreements(live, source) == []
    assert opscope.cost(live).params == models.parameters(source)
    assert sorted(it.tobytes() for it in weights(live).values()) == sorted(
        it.tobytes() for it in source.get_weights()
    )
    for suffix in ("keras", "h5"):
        source.save(path := tmp_path / f"model.{suffix}")
        stored = opscope.load(path)
        if (name, suffix) == ("twins", "h5"):
            # A legacy file does not say that two models share a layer, so Keras too reads two.
            live = opscope.load(keras.saving.load_model(path))
        assert wiring(stored) == wiring(live), suffix
        np.testing.assert_equal(weights(stored), weights(live))
        assert not opscope.diff(live, stored), suffix


def test_an_application_agrees_with_its_summary_from_its_config_alone():
    source = keras.applications.MobileNetV3Small(weights=None, input_shape=(64, 64, 3))
    assert opscope.cost(source).params == models.parameters(source)
    # As Keras 2 wrote it, with no shapes but the input's.
    config = json.loads(
        source.to_json(), object_hook=lambda it: it | {"shape": "unknown"} if "keras_history" in it else it
    )
    for model in (opscope.load(source), opscope.load(json.dumps(config))):
        assert models.disagreements(model, source) == []
        assert opscope.find(model, "block:residual")
        assert "Squeeze-and-excitation" in assert_sound(opscope.show(model)).titles


def test_layers_have_the_shared_words_and_attributes():
    model = opscope.load(models.convnet())
    assert uniform_attrs(model, model["conv"]) == {
        "Strides": [2, 2],
        "Padding before": [0, 0],
        "Padding after": [1, 1],
        "Data format": "NHWC",
        "Num groups": 1,
    }
    assert uniform_attrs(model, model["pad"])["Padding after"] == [0, 1, 3, 0]
    assert [
        wording(model, model[id]).heading for id in ("conv", "depthwise", "separable", "relu6", "pool")
    ] == [
        *("Conv 3×3 / 2", "Depthwise conv 3×3, dilated 2", "Separable conv 3×3", "ReLU6", "MaxPool 3×3 / 3")
    ]
    assert opscope.find(model, "op:Conv2DTranspose") == [model["up"]]
    assert "Conv2DTranspose" in opscope.to_dot(model)
    assert (
        opscope.cost(opscope.load(opscope.to_relayviz(model)), {"?": 1}).macs
        == opscope.cost(model, {"?": 1}).macs
    )


def test_a_wrapper_is_drawn_as_the_layer_that_it_holds():
    source = keras.Sequential(
        [
            keras.Input((5, 9, 9, 1)),
            layers.TimeDistributed(layers.Conv2D(2, 3, 2, activation="relu")),
            layers.TimeDistributed(layers.MaxPooling2D()),
            layers.TimeDistributed(layers.GlobalAveragePooling2D()),
            layers.Bidirectional(layers.LSTM(3, return_sequences=True), name="bidirectional"),
            layers.TimeDistributed(layers.Dense(4)),
            layers.TimeDistributed(layers.UnitNormalization()),
        ]
    )
    drawing = assert_sound(opscope.show(source))
    assert drawing.titles[1:-1] == [
        *("Conv 3×3 / 2", "MaxPool 2×2 / 2", "Global AvgPool", "LSTM", "Linear", "TimeDistributed")
    ]
    assert "bidirectional" in str(drawing.titled("LSTM"))
    assert "+ ReLU" in str(drawing.titled("Conv 3×3 / 2"))


def test_a_recurrent_layers_weights_have_short_roles():
    model = opscope.load(keras.Sequential([keras.Input((5, 2)), layers.GRU(3, name="gru")]))
    assert list(model["gru"].input_names) == ["", "kernel", "recurrent_kernel", "bias"]


@pytest.mark.parametrize("mode", ["int8", "int4"])
def test_quantizing_changes_no_count_of_parameters(mode, tmp_path):
    source = keras.Sequential(
        [
            keras.Input((3,), dtype="int32"),
            layers.Embedding(9, 4),
            layers.Dense(6),
            layers.Dense(2, use_bias=False),
        ]
    )
    count = source.count_params()
    source.quantize(mode)
    source.save(tmp_path / "m.keras")
    live, stored = opscope.load(source), opscope.load(tmp_path / "m.keras")
    assert opscope.cost(live).params == opscope.cost(stored).params == count
    assert wiring(stored) == wiring(live)


def test_a_config_of_keras_2_has_the_shapes_of_the_same_calls_today():
    x = keras.Input((5, 4))
    tower = layers.Dense(3)(x)
    total = layers.Add()([twice := tower * 2.0, tower])
    model = opscope.load(json.dumps(models.KERAS_2))
    assert [(node.op, node.outputs[0].shape) for node in opscope.find(model, "kind:op")] == [
        (type(it._keras_history.operation).__name__, it.shape) for it in (tower, twice, total, total[:, -1])
    ]
    assert model["fc"].scope == ("tower",)


def test_macs_are_those_that_torch_counts_in_a_real_call():
    from torch.utils.flop_counter import FlopCounterMode

    x = keras.Input((5, 8))
    attention = layers.GroupQueryAttention(4, 4, 2, flash_attention=False)(
        x, x, return_attention_scores=True
    )[0]
    attention = layers.MultiHeadAttention(2, 3, 5)(attention, x[:, :3], return_attention_scores=True)[0]
    mixed = keras.Model(x, layers.SimpleRNN(3)(layers.EinsumDense("abc,cd->abd", (5, 6))(attention)))
    # Keras takes a recurrent layer's first step twice, once to learn the shape of its result.
    for source, again in ((models.convnet(), 0), (mixed, 2 * (6 + 3) * 3)):
        with FlopCounterMode(display=False) as counter:
            source(np.zeros((2, *source.inputs[0].shape[1:]), "float32"))
        assert opscope.cost(source, {"?": 2}).macs == counter.get_total_flops() // 2 - again


def test_frozen_weights_are_parameters_and_statistics_are_not():
    source = models.convnet()
    assert opscope.cost(source).trainable_params == sum(
        int(np.prod(it.shape)) for it in source.trainable_weights
    )


def test_open_sizes_follow_the_inputs():
    source = keras.Sequential(
        [keras.Input((None, None, 3), name="x"), layers.Conv2D(2, 3, 2), layers.AveragePooling2D(2)]
    )
    real = tuple(source(np.zeros((2, 21, 30, 3))).shape)
    assert opscope.load(source, (2, 21, 30, 3), format="keras").main.outputs[0].shape == real
    assert opscope.cost(source, {"x": (2, 21, 30, 3)}).macs == 2 * 10 * 14 * 2 * 27
    with pytest.raises(OpscopeError, match="takes the shape"):
        opscope.load(source, (2, 21, 30, 4), format="keras")


def test_a_subclassed_model_is_traced_and_remembers_no_call(tmp_path):
    source = models.Subclassed()
    with pytest.raises(OpscopeError, match="give example inputs"):
        opscope.load(source)
    model = opscope.load(source, np.ones((3, 4)), format="keras")
    assert [node.op for node in opscope.find(model, "kind:op")] == ["Dense", "Multiply", "Add", "Dense"]
    assert model.main.outputs[0].shape == (3, 2)
    assert opscope.cost(model).params == source.count_params()
    assert not source.hidden._inbound_nodes
    assert opscope.load(source)._remarks.notices == ("Input assumed: 3×4",)
    source.save(tmp_path / "m.keras")
    stored = opscope.load(tmp_path / "m.keras")
    assert "subclassed" in stored._remarks.notices[0]
    assert opscope.cost(stored).params == source.count_params()


def test_a_call_that_needs_real_tensors_is_one_box_and_says_so():
    import torch

    class Raw(models.Subclassed):
        def call(self, x):
            return self.head(torch.relu(self.hidden(x)))

    model = opscope.load(source := Raw(), (1, 4), format="keras")
    assert [node.op for node in opscope.find(model, "kind:op")] == ["Raw"]
    assert "Raw is one box" in model._remarks.notices[0]
    assert opscope.cost(model).params == source.count_params()


def test_layers_of_ones_own_are_opened(tmp_path):
    source = models.transformer()
    model = opscope.load(source)
    assert len(opscope.find(model, "op:MultiHeadAttention")) == 3
    assert opscope.find(model, "block:layer")
    source.save(tmp_path / "m.keras")
    stored = opscope.load(tmp_path / "m.keras")
    assert len(opscope.find(stored, "op:Block")) == 3
    assert opscope.cost(stored).params == opscope.cost(model).params == source.count_params()


def test_on_the_torch_backend_inputs_give_a_pytorch_module():
    import torch

    source, x = keras.Sequential([keras.Input((4,)), layers.Dense(2)]), torch.ones(1, 4)
    formats = [opscope.load(source, x), opscope.load(source), opscope.load(source, x, format="keras")]
    assert [model.format for model in formats] == ["pytorch", "keras", "keras"]
    assert wiring(formats[0]) == wiring(opscope.load(source, x, format="pytorch"))
    assert all(node.op.startswith("aten.") for node in opscope.find(formats[0], "kind:op"))
    assert {opscope.cost(model).params for model in formats} == {source.count_params()}


def test_a_pickle_keeps_the_picture_and_the_weights():
    model = opscope.load(models.twins())
    twin = pickle.loads(data := pickle.dumps(model))
    assert b"keras.src" not in data
    assert wire.encode(pages_of(twin)) == wire.encode(pages_of(model))
    np.testing.assert_equal(weights(twin), weights(model))
    with pytest.raises(OpscopeError, match="load_model"):
        opscope.run(twin)


def test_other_ways_of_saving(tmp_path):
    source = models.convnet()
    expected = weights(opscope.load(source))
    source.save(tmp_path / "m.keras")
    source.save(tmp_path / "folder", zipped=False)
    with (
        zipfile.ZipFile(tmp_path / "m.keras") as old,
        zipfile.ZipFile(tmp_path / "packed", "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in reversed(old.namelist()):
            new.writestr(name, old.read(name))
    for form in (tmp_path / "folder", tmp_path / "packed", (tmp_path / "m.keras").read_bytes()):
        np.testing.assert_equal(weights(pickle.loads(pickle.dumps(opscope.load(form)))), expected)
    source.save_weights(tmp_path / "m.weights.h5")
    alone = opscope.load(tmp_path / "m.weights.h5")
    np.testing.assert_equal(alone["conv/kernel"].outputs[0].data(), expected["conv/kernel"])


def python(code, **variables):
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT, env=os.environ | variables)


def test_a_file_is_read_without_keras_and_a_lambda_is_a_box(tmp_path):
    source = keras.Sequential(
        [keras.Input((4,)), layers.Lambda(lambda x: x * 2, name="twice"), layers.Dense(2, name="fc")]
    )
    paths = [str(tmp_path / name) for name in ("m.keras", "m.h5")]
    for path in paths:
        source.save(path)
    python(f"""
import sys, opscope
for path in {paths}:
    model = opscope.load(path)
    assert (model["twice"].op, model["twice"].attrs["function"]) == ("Lambda", "lambda")
    assert opscope.cost(model).params == 10
    assert model["fc/kernel"].outputs[0].data().tolist() == {source.get_weights()[0].tolist()}
assert not {{"keras", "torch", "jax", "tensorflow"}} & set(sys.modules)
""")


def test_the_jax_backend():
    python(
        """
import numpy as np, opscope
from tests.formats.keras_models import Subclassed
source, x = Subclassed(), np.ones((2, 4), "float32")
run = opscope.run(source, x)
assert run.model.format == "keras"
np.testing.assert_allclose(run["hidden"], source.hidden(x))
np.testing.assert_allclose(run.outputs[0], source(x))
""",
        KERAS_BACKEND="jax",
    )


def test_a_dict_of_models_is_steps_and_a_join_of_two_towers_is_no_dense_layer():
    view = opscope.show({"first": models.twins(), "second": models.twins()})
    view.step = "second"
    assert not opscope.find(view.model, "block:dense_connection")
