"""What the view of a run, a comparison or a profile is sent."""

import json
import zlib

import numpy as np
import pytest

import opscope
from opscope import OpscopeError, cli, examples
from tests.formats.onnx_models import parse
from tests.widget.drawing import Drawing


def page_of(view):
    return json.loads(zlib.decompress(view._document))[0]


def tensor_of(view, target, part="value"):
    place = view._pages[0].gallery.exhibits
    id = view._subjects.nodes_of(target)[-1].id
    (number,) = (at for at, it in enumerate(place) if (it.place.id, it.part) == (id, part))
    return page_of(view)["tensors"]["list"][number]


def decoded(picture, at):
    plane = picture["planes"][at]
    levels = np.frombuffer(plane["cells"].encode(), np.uint8).reshape(picture["rows"], -1) - 40
    return plane["low"] + levels / 50 * (plane["high"] - plane["low"])


def readings(view, key):
    page = page_of(view)
    (series,) = (it for it in page["series"] if it["key"] == key)
    return dict(zip(page["ids"], series["nodes"], strict=True))


@pytest.mark.parametrize("keep", [True, False])
def test_a_cnn_shows_its_image_maps_and_classes(keep):
    x = np.random.default_rng(0).random((1, 3, 32, 32))
    whole = opscope.run(examples.resnet(), x)
    view = opscope.show(opscope.run(examples.resnet(), x, keep=keep, classes=list("abcdefghij")))
    assert view.color_by == "largest"
    assert tensor_of(view, "image")["picture"]["kind"] == "image"

    relu = opscope.find(view.model, "op:Relu")[0]
    maps, array = tensor_of(view, relu), whole[relu]
    assert bool(maps["advice"]) != keep
    assert (maps["picture"]["kind"], len(maps["picture"]["planes"])) == ("maps", 8)
    for at, plane in enumerate(maps["picture"]["planes"]):
        np.testing.assert_allclose(
            decoded(maps["picture"], at), array[0, plane["index"]], atol=plane["high"] / 90
        )
    assert readings(view, "largest")[relu.id] == pytest.approx(array.max())
    assert readings(view, "zeros")[relu.id] == (array == 0).mean()

    top = tensor_of(view, view.model.main.outputs[0])["top"]
    assert [it["label"] for it in top] == ["abcdefghij"[at] for at in np.argsort(-whole.outputs[0][0])[:5]]


def test_attention_has_a_matrix_for_each_head_and_real_shapes():
    run = opscope.run(examples.transformer(2), np.arange(6)[None], tokens=list("uvwxyz"))
    view, softmax = opscope.show(run), opscope.find(run.model, "op:Softmax")[1]
    tensor = tensor_of(view, softmax)
    assert tensor["picture"]["kind"] == "heads"
    assert len(tensor["picture"]["planes"]) == run[softmax].shape[1]
    np.testing.assert_allclose(decoded(tensor["picture"], 2), run[softmax][0, 2], atol=0.011)
    assert view.model[softmax.id].outputs[0].shape == run[softmax].shape != softmax.outputs[0].shape

    answer = view._pages[0].gallery.matrix(tensor["number"], [0, 1, 4, 2])
    assert float(answer["element"]) == pytest.approx(run[softmax][0, 1, 4, 2], rel=1e-6)
    assert view._pages[0].gallery.matrix(tensor["number"], [0, 99, 0, 0]) == "There is no such element."


def test_a_pinned_picture_is_in_saved_pictures(tmp_path):
    run = opscope.run(examples.resnet(), classes=["<cat>"] * 10)
    view = opscope.show(run)

    def svg():
        view.save(tmp_path / "view.svg")
        return (tmp_path / "view.svg").read_text(encoding="utf-8")

    plain = svg()
    view.pin(["image", run.model.main.nodes[-1]])
    assert svg().count("<rect") > plain.count("<rect") + 500
    assert svg().count("&lt;cat") + svg().count("&#60;cat") == 3
    view.pin(["image", run.model.main.nodes[-1]], False)
    assert svg() == plain
    with pytest.raises(OpscopeError, match="only the view of a run"):
        opscope.show(run.model).pin("image")


def test_the_view_opens_where_nan_arises():
    proto = examples.transformer(4)
    weight = next(it for it in proto.graph.initializer if "layers.2" in it.name and len(it.dims) == 2)
    weight.raw_data = np.full(weight.dims, 3e38, np.float32).tobytes()
    run = opscope.run(proto)
    view = opscope.show(run)
    assert "layers.2" in run.first_nonfinite.id
    assert (view.selected, view.color_by) == ([run.first_nonfinite.id], "nonfinite")
    assert any(path.endswith("layers.2") for path in [*view.expanded, *view.callouts])


def test_a_failed_run_is_drawn_up_to_the_failure():
    text = "g (float[N] x, int64[1] i) => (float[1] z) { [a] a = Neg(x) [pick] y = Gather(a, i) z = Abs(y) }"
    with pytest.raises(OpscopeError) as caught:
        opscope.run(parse(text), ([1, 2], [7]))
    view = opscope.show(caught.value.run)
    page = page_of(view)
    assert page["ids"][page["remarks"]["failure"]["node"]] == "pick"
    assert dict(tensor_of(view, "a")["facts"])["data"] == "−1, −2"


def test_a_comparison_shows_errors_and_differences():
    def scaled(factor):
        return opscope.run(
            parse(f"g (float[4] x) => (float[4] y) <float s = {{{factor}}}> {{ [m] y = Mul(x, s) }}"),
            [1, 2, 3, 4],
        )

    view = opscope.show(opscope.compare(scaled(2), scaled(3)))
    assert readings(view, view.color_by)["m"] == readings(view, "error")["m"] == 0.5
    assert dict(tensor_of(view, "m", "difference")["facts"])["data"] == "1, 2, 3, 4"


def test_a_profile_is_coloured_by_time():
    profile = opscope.profile(examples.mlp())
    view = opscope.show(profile)
    assert {id: it for id, it in readings(view, view.color_by).items() if it is not None} == profile.seconds


def test_the_saved_page_of_minilm_is_small(minilm_path, tmp_path):
    view = opscope.show(opscope.run(minilm_path))
    view.save(tmp_path / "run.html")
    assert (tmp_path / "run.html").stat().st_size < 3_000_000
    pictures = [it["picture"] for it in page_of(view)["tensors"]["list"] if "picture" in it]
    assert [len(it["planes"]) for it in pictures if it["kind"] == "heads"] == [12] * 6


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, op in (("a.onnx", "Abs"), ("b.onnx", "Log"), ("run", "Exp")):
        text = f"g (float[2] x) => (float[2] y) {{ [last] y = {op}(x) }}"
        (tmp_path / name).write_bytes(parse(text).SerializeToString())
    np.savez("inputs.npz", x=[-3.0, 2.0])

    def printed(*words):
        assert cli.main(words) == 0
        return capsys.readouterr().out

    assert "y: float32[2], from 2 to 3" in printed("run", "a.onnx", "--inputs", "inputs.npz", "-o", "a.html")
    assert "NaN first arises at Log 'last'" in printed("run", "b.onnx", "--inputs", "inputs.npz")
    assert "output error 0;" in printed("compare", "a.onnx", "a.onnx", "-o", "c.svg", "--color-by", "cosine")
    assert "Abs" in printed("profile", "a.onnx")
    assert printed("run", "-o", "file.svg") == "Wrote file.svg\n"
    assert cli.main(["run", "a.onnx", "--inputs", "a.html"]) == 1
    assert "not an .npz" in capsys.readouterr().err


def test_a_box_is_not_measured_by_the_plumbing_before_it():
    text = """g (float[4] x) => (float[2, 2] y) <int64[2] s = {2, 2}> {
        [grow] e = Exp(x) r = Reshape(e, s) [squash] t = Sigmoid(r) y = Neg(t) }"""
    view = opscope.show(opscope.run(parse(text), [5, 0, 0, 0]), expanded="all")
    figures = [Drawing(view).box_of(id)["lines"][-1] for id in ("grow", "squash")]
    assert figures == ["148", "1"]
