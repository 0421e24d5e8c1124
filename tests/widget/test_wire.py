"""What travels to the browser: the document once, and a weight's statistics on demand."""

import json
import zlib

import ml_dtypes
import networkx as nx
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import opscope
from tests.widget.drawing import assert_sound


def with_weight(array):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n"]) for name in "xy")
    node = helper.make_node("Custom", ["x", "w"], ["y"], domain="test")
    return helper.make_model(helper.make_graph([node], "g", [x], [y], [numpy_helper.from_array(array, "w")]))


def statistics(source, id="w"):
    """As the details panel asks for them. The answer must be JSON that a browser can parse."""
    view, sent = opscope.show(source), []
    view.send = sent.append
    view._handle_custom_msg({"request": 7, "page": 0, "id": id}, [])
    (message,) = json.loads(json.dumps(sent, allow_nan=False))
    assert message["request"] == 7
    return message["answer"]


def test_weights_never_travel():
    rng = np.random.default_rng(0)
    first, second = (opscope.show(with_weight(rng.normal(size=(500, 500)))) for _ in range(2))
    assert first._document == second._document
    assert len(zlib.decompress(first._document)) < 3000


def test_what_is_huge_is_short_in_the_view_and_whole_in_python():
    op, text, numbers = "o" * 100_000, "t" * 1_000_000, list(range(100_000))
    graph = nx.DiGraph([("a", "b"), ("b", "c")])
    graph.nodes["a"].update(op=op, text=text, numbers=numbers, shape=["d" * 1000] * 50)
    graph.nodes["b"]["scope"] = graph.nodes["c"]["scope"] = "s" * 100_000
    view = opscope.show(graph, detail="full", expanded=[])
    drawing = assert_sound(view)
    assert drawing.scene["width"] < 1000
    assert max(len(shown) for _, shown in drawing.page["forms"][0]["attrs"]) == 2000
    assert (view.model["a"].op, view.model["a"].attrs) == (op, {"text": text, "numbers": numbers})


def test_statistics_agree_with_numpy_over_several_pieces():
    array = np.random.default_rng(0).normal(3, 2, size=(1100, 1000)).astype(np.float32)
    array[0] = 0
    answer, exact = statistics(with_weight(array)), array.astype(np.float64)
    assert (answer["count"], answer["zeros"], answer["nans"]) == (1_100_000, 1000, 0)
    assert answer["finite"] == {
        "min": exact.min(),
        "max": exact.max(),
        "mean": pytest.approx(exact.mean()),
        "deviation": pytest.approx(exact.std()),
        "histogram": pytest.approx(np.histogram(exact, 31)[0].tolist(), abs=1),
    }


@pytest.mark.parametrize("dtype", [np.float16, np.float64, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_nans_and_infinities_are_counted_apart(dtype):
    answer = statistics(with_weight(np.array([-1, 0, 4, np.nan, np.nan, -np.inf], dtype)))
    assert (answer["zeros"], answer["nans"], answer["infinities"]) == (1, 2, 1)
    assert [answer["finite"][figure] for figure in ("min", "max", "mean")] == pytest.approx([-1, 4, 1])


@pytest.mark.parametrize(
    ("array", "mean"),
    [
        (np.array([-8, 7, 4], ml_dtypes.int4), 1),
        (np.array([True, False]), 0.5),
        (np.array(5), 5),
        (np.array([-1.7e308, 1.7e308]), 0),
        (np.array([1.7e308, 1.7e308]), 1.7e308),
    ],
)
def test_unusual_weights(array, mean):
    finite = statistics(with_weight(array))["finite"]
    assert (finite["mean"], sum(finite["histogram"])) == (pytest.approx(mean), array.size)


@pytest.mark.parametrize("array", [np.zeros((0, 3)), np.array([np.nan])])
def test_a_weight_with_no_finite_number_has_no_distribution(array):
    assert statistics(with_weight(array))["finite"] is None


def test_where_there_are_no_statistics_a_sentence_says_why(tmp_path):
    assert statistics(with_weight(np.array(["a"], object))).startswith("No statistics: the data is str")
    assert "no such weight" in statistics(with_weight(np.ones(2)), id="gone")
    path = tmp_path / "model.onnx"
    onnx.save(with_weight(np.ones(1000)), path, save_as_external_data=True, location="weights.bin")
    assert statistics(path)["count"] == 1000
    (tmp_path / "weights.bin").unlink()
    assert "weights.bin" in statistics(path)


@pytest.mark.parametrize(
    ("array", "bars"),
    [
        (np.arange(-128, 128).astype(np.int8), [8] * 32),
        (np.arange(40).astype(np.uint8), [2] * 20),
        (np.arange(-8, 8).astype(ml_dtypes.int4), [1] * 16),
        (np.array([True, False, True]), [1, 2]),
    ],
)
def test_integers_get_bins_of_whole_numbers(array, bars):
    assert statistics(with_weight(array))["finite"]["histogram"] == bars
