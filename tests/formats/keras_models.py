"""Keras models for the tests, and what Keras itself says of them."""

import os

os.environ.setdefault("KERAS_BACKEND", "torch")

import keras
import numpy as np
from keras import layers, ops


@keras.saving.register_keras_serializable()
class Block(layers.Layer):
    def __init__(self, width=16, **keywords):
        super().__init__(**keywords)
        self.attention = layers.MultiHeadAttention(2, width // 2)
        self.mlp = keras.Sequential([layers.Dense(2 * width, activation="gelu"), layers.Dense(width)])
        self.first, self.second = layers.LayerNormalization(), layers.LayerNormalization()

    def call(self, x):
        x = self.first(x + self.attention(x, x, use_causal_mask=True))
        return self.second(x + self.mlp(x))


@keras.saving.register_keras_serializable()
class Embeddings(layers.Layer):
    def __init__(self, **keywords):
        super().__init__(**keywords)
        self.words, self.positions = layers.Embedding(50, 16), layers.Embedding(12, 16)

    def call(self, ids):
        return self.words(ids) + self.positions(ops.arange(ops.shape(ids)[-1]))


def transformer(depth=3):
    ids = keras.Input((12,), dtype="int32", name="ids")
    x = Embeddings()(ids)
    for _ in range(depth):
        x = Block()(x)
    return keras.Model(ids, layers.Dense(2, activation="softmax")(layers.GlobalAveragePooling1D()(x)))


def convnet():
    return keras.Sequential(
        [
            keras.Input((17, 17, 3), name="image"),
            layers.Rescaling(0.5),
            layers.ZeroPadding2D(((0, 1), (2, 3)), name="pad"),
            layers.Conv2D(4, 3, strides=2, padding="same", activation="relu", name="conv"),
            layers.BatchNormalization(scale=False, name="norm"),
            layers.DepthwiseConv2D(3, depth_multiplier=2, dilation_rate=2, name="depthwise"),
            layers.ReLU(6.0, name="relu6"),
            layers.Conv2DTranspose(2, 3, strides=2, name="up"),
            layers.SeparableConv2D(5, 3, use_bias=False, name="separable", trainable=False),
            layers.UpSampling2D(),
            layers.Cropping2D(1),
            layers.MaxPooling2D(3, name="pool"),
            layers.Flatten(),
            layers.Dropout(0.5),
            layers.Dense(3, name="head"),
        ]
    )


def sequences():
    ids = keras.Input((7,), dtype="int32", name="ids")
    x = layers.Embedding(20, 6, mask_zero=True)(ids)
    x = layers.Bidirectional(layers.GRU(4, return_sequences=True), name="both")(x)
    x, hidden, cell = layers.LSTM(5, return_sequences=True, return_state=True, name="lstm")(x)
    x = layers.TimeDistributed(layers.Dense(4), name="each")(x)
    x = layers.MultiHeadAttention(2, 3, name="attention")(x, layers.RepeatVector(2)(cell))
    x = layers.Conv1D(3, 2, padding="causal")(x[:, 1:] * 2.0)
    return keras.Model(ids, [ops.mean(x, axis=1), layers.Dot(1)([hidden, cell])])


def twins():
    """A nested model that is called twice, a layer that it shares with the outside, and named results."""
    shared = layers.Dense(4, name="shared")
    x = keras.Input((4,))
    tower = keras.Model(x, layers.BatchNormalization(name="norm")(shared(x)), name="tower")
    left, right = keras.Input((4,), name="left"), keras.Input((4,), name="right")
    one, other = tower(left), tower(right)
    joined = layers.Concatenate(name="join")([shared(layers.Subtract(name="gap")([one, other])), one])
    return keras.Model({"left": left, "right": right}, {"score": joined, "code": other})


@keras.saving.register_keras_serializable()
class Subclassed(keras.Model):
    def __init__(self, **keywords):
        super().__init__(**keywords)
        self.hidden, self.head = (
            layers.Dense(4, activation="relu", name="hidden"),
            layers.Dense(2, name="head"),
        )
        self.gain = self.add_weight((4,), "ones", name="gain")

    def call(self, x):
        return self.head(x + self.hidden(x) * self.gain)


def operations(model):
    """Those of nested models too."""
    for each in getattr(model, "operations", None) or model.layers:
        yield from operations(each) if isinstance(each, keras.Model) else [each]


def disagreements(ours, model):
    """With the shapes and the parameters that `summary` prints."""
    found = []
    for each in operations(model):
        if not isinstance(each, layers.InputLayer):
            told = [tuple(tensor.shape) for tensor in each._inbound_nodes[-1].outputs]
            shapes = [value.shape for value in ours[each.name].outputs]
            found += [] if shapes == told else [(each.name, shapes, told)]
    return found


def parameters(model):
    statistics = ("moving_mean", "moving_variance", "mean", "variance", "count")
    return model.count_params() - sum(int(np.prod(it.shape)) for it in model.weights if it.name in statistics)


def _entry(class_name, name, calls, **config):
    return {
        "class_name": class_name,
        "name": name,
        "config": {"name": name, **config},
        "inbound_nodes": calls,
    }


_LAST_STEP = {"slice_spec": [{"start": None, "stop": None, "step": None}, -1]}
_TOWER = [
    {"class_name": "InputLayer", "config": {"name": "in", "batch_input_shape": [None, 5, 4]}},
    {"class_name": "Dense", "config": {"name": "fc", "trainable": True, "units": 3, "use_bias": True}},
]
# In the form that Keras 2 wrote, which states no shapes and keeps TensorFlow's functions as layers.
KERAS_2 = {
    "class_name": "Functional",
    "config": {
        "name": "model",
        "layers": [
            _entry("InputLayer", "x", [], batch_input_shape=[None, 5, 4], dtype="float32"),
            _entry("Sequential", "tower", [[["x", 0, 0, {}]]], layers=_TOWER),
            _entry("TFOpLambda", "twice", [["tower", 1, 0, {"y": 2.0}]], function="math.multiply"),
            _entry("Add", "sum", [[["twice", 0, 0, {}], ["tower", 1, 0, {}]]], trainable=True),
            _entry("SlicingOpLambda", "last", [["sum", 0, 0, _LAST_STEP]], function="__operators__.getitem"),
        ],
        "input_layers": [["x", 0, 0]],
        "output_layers": [["last", 0, 0]],
    },
}
