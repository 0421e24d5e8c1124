import pytest

import opscope
from opscope.analysis.dims import assumed_dims, at_sizes
from opscope.cli import main
from opscope.pages import cost_series
from tests.formats.onnx_models import parse, read, values
from tests.support import RELAY_PROGRAMS
from tests.widget.drawing import Drawing

STRIDED = """g (float[?, 1, ?, ?] x) => (y) <float[1, 1, 1, 1] w = {1}>
    { half = Conv <strides = [2, 2]> (x, w) y = Conv <strides = [2, 2]> (half, w) }"""


def test_an_inputs_shape_lets_unnamed_sizes_differ():
    model = read(STRIDED)
    sized = at_sizes(model, {"x": (2, 1, 48, 161)})
    assert list(sized) == list(model)
    assert values(sized)["y"].shape == (2, 1, 12, 41)
    assert values(model)["y"].shape == (None, 1, None, None)


def test_the_question_mark_is_for_the_inputs_alone():
    assert opscope.cost(read(STRIDED), {"?": 8}).macs == 8 * (4 * 4 + 2 * 2)
    cost = opscope.cost(read("g (float[?] x) => (y) { y = NonZero (x) }"), {"?": 8})
    assert cost.uncounted == {
        "NonZero": "activation bytes: a size depends on the data, or cannot be inferred"
    }


def test_relay_carries_an_unnamed_batch_and_no_more():
    cost = opscope.cost(RELAY_PROGRAMS / "dynamic.relay", {"?": 3})
    assert cost.macs == 3 * 8 * 4
    assert "depends on the data" in cost.uncounted["argwhere"]


def test_a_shape_settles_the_symbols_of_other_inputs():
    model = read("g (float[n, 2] x, float[n, 2] z) => (y) { y = Add (x, z) }")
    assert at_sizes(model, {"x": [5, 2]}).main.inputs[1].shape == (5, 2)


@pytest.mark.parametrize(
    ("dims", "message"),
    [
        ({"x": (5, 3)}, r"'x' is float32\[n, 2\], so it cannot have the shape \(5, 3\)"),
        ({"x": (5,)}, "cannot have the shape"),
        ({"x": 5}, "give its whole shape"),
        ({"x": (5, -2)}, "whole number"),
        ({"n": (5, 2)}, "whole number"),
        ({"x": (5, 2), "n": 4}, "makes 'n' 5, and elsewhere in dims it is 4"),
        ({"input": (5, 2)}, "An input's name takes its whole shape: 'x'"),
    ],
)
def test_bad_shapes(dims, message):
    with pytest.raises(opscope.OpscopeError, match=message):
        opscope.cost(read("g (float[n, 2] x) => (y) { y = Relu (x) }"), dims)


def test_sizes_that_the_model_cannot_take_are_told():
    cost = opscope.cost(read("g (float[a] x, float[b] z) => (y) { y = Add (x, z) }"), {"a": 2, "b": 3})
    assert "cannot run at these sizes, as its operands' sizes are 2 and 3" in cost.uncounted["Add"]


@pytest.mark.parametrize(
    ("inputs", "given", "expected"),
    [
        ("float[2, 3] x", None, {}),
        ("int64[b, s] x, float[b, 2, past, 8] k", {"b": 4}, {"b": 4, "s": 128, "past": 0}),
        ("float[?, 3, ?, ?] x", None, {"x": (1, 3, 224, 224)}),
        ("float[n, c, h, w] x", None, {"n": 1, "c": 3, "h": 224, "w": 224}),
        ("uint8[?, ?, ?, 3] x", None, {"x": (1, 224, 224, 3)}),
    ],
)
def test_usual_sizes(inputs, given, expected):
    assert assumed_dims(read(f"g ({inputs}) => (y) {{ y = Identity (x) }}"), given) == expected


def test_an_assumed_image_is_one_that_the_strides_accept():
    model = read("""g (float[1, 1, h, w] x) => (y) <float[4] scales = {1, 1, 64, 64}> {
        small = MaxPool <kernel_shape = [64, 64], strides = [64, 64]> (x)
        large = Resize (small, "", scales) y = Add (x, large) }""")
    assert assumed_dims(model) == {"h": 256, "w": 256}


@pytest.mark.parametrize(
    "words", ["x=2x1x48x161", "x=2×1×48×161", "x=2,1,48,161", " x = [2, 1, 48, 161],?=1"]
)
def test_a_shape_on_the_command_line(tmp_path, capsys, words):
    (tmp_path / "m.onnx").write_bytes(parse(STRIDED).SerializeToString())
    assert not main(["info", str(tmp_path / "m.onnx"), "--dims", words])
    assert f"{2 * (24 * 81 + 12 * 41):,}" in capsys.readouterr().out


def test_a_drawing_from_the_command_line_assumes_the_given_sizes(tmp_path):
    (tmp_path / "m.onnx").write_bytes(parse(STRIDED).SerializeToString())
    words = ["--dims", "x=2x1x48x161", "--color-by", "macs", "-o", str(tmp_path / "m.svg")]
    assert not main([str(tmp_path / "m.onnx"), *words])
    assert "x=2×1×48×161" in (tmp_path / "m.svg").read_text()


@pytest.mark.parametrize(("rows", "macs"), [(1, 0), (5, 5 * 4)])
def test_sizes_settle_which_branch_counts(rows, macs):
    model = read("""g (float[n, 2] x) => (y) <float[2, 2] w = {1, 2, 3, 4}, int64[1] one = {1}> {
        rows = Shape <end = 1> (x) single = Equal (rows, one)
        y = If (single) <then_branch = t () => (a) { a = Relu (x) },
                         else_branch = e () => (b) { b = MatMul (x, w) }> }""")
    cost = opscope.cost(model, {"n": rows})
    assert (cost.macs, cost.uncounted) == (macs, {})


def test_sizes_settle_the_turns_of_a_loop():
    model = read("""g (float[n, 2] x) => (y) <float[2, 2] w = {1, 2, 3, 4}, int64 zero = {0}> {
        shape = Shape (x) steps = Gather (shape, zero)
        y = Loop (steps, "") <body = b (i, go) => (on, result) {
            on = Identity (go) row = Gather (x, i) result = MatMul (row, w) }> }""")
    assert model.main.outputs[0].shape == ("n", 2)
    cost = opscope.cost(model, {"n": 7})
    assert (cost.macs, cost.uncounted) == (7 * 4, {})


def test_a_large_models_heat_map_has_the_macs_that_need_inference(monkeypatch):
    monkeypatch.setattr(cost_series, "_MOST_NODES_INFERRED_UNASKED", 0)
    [macs] = [it for it in Drawing(opscope.show(read(STRIDED))).page["series"] if it["key"] == "macs"]
    assert (sum(filter(None, macs["nodes"])), macs["partial"]) == (112**2 + 56**2, [])
