"""Groups that are open beside their box, and the figure that a room gets."""

import re
from pathlib import Path
from xml.etree import ElementTree

import onnx
import pytest

import opscope
from opscope import OpscopeError, examples
from opscope.cli import main
from tests.widget.drawing import Drawing, assert_sound

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
LAYER = ["LayerNorm", "Attention", "+", "LayerNorm", "MLP", "+"]


@pytest.fixture(scope="module")
def model():
    return opscope.load(examples.transformer(6))


def in_room(view, width, height):
    view._room = {"width": width, "height": height}
    return assert_sound(view)


def frames(drawing):
    return {
        drawing.scene["boxes"][panel]["key"]: drawing.scene["boxes"][panel]
        for panel in drawing.scene["panels"]
    }


class TestTrait:
    def test_a_member_opens_beside_its_whole_stack(self, model):
        view = opscope.show(model, callouts=["layers.3"])
        drawing = assert_sound(view)
        assert (view.callouts, view.expanded, drawing.callouts) == (["layers.3"], [], {"layers.3": LAYER})
        callout = frames(drawing)["layers.3"]["callout"]
        assert (drawing.scene["boxes"][callout["anchor"]]["key"], callout["at"], callout["count"]) == (
            "layers.0–5",
            3,
            6,
        )

    def test_an_inner_group_opens_its_member_beside_too(self, model):
        assert list(assert_sound(opscope.show(model, callouts="layers.2.mlp")).callouts) == [
            "layers.2",
            "layers.2.mlp",
        ]

    def test_a_stack_means_its_first_member(self, model):
        assert list(Drawing(opscope.show(model, callouts=["layers.0-5"])).callouts) == ["layers.0"]

    def test_an_empty_list_leaves_the_overview_and_none_goes_back(self, model):
        view = opscope.show(model)
        first = view.callouts
        view.callouts = []
        assert Drawing(view).titles == Drawing(opscope.show(model)).overview
        view.callouts = None
        assert view.callouts == first != []

    def test_expanded_opens_in_place_and_keeps_only_callouts_that_were_given(self, model):
        assert Drawing(opscope.show(model, expanded=["layers.0"])).callouts == {}
        view = opscope.show(model, callouts=["layers.0", "embedding"])
        view.expanded = ["embedding"]
        assert (view.callouts, list(assert_sound(view).callouts)) == (["layers.0"], ["layers.0"])

    def test_a_group_moves_between_the_two(self, model):
        view = opscope.show(model, expanded=["layers.1", "layers.1.mlp"])
        view.callouts = ["layers.1"]
        assert (view.expanded, view.callouts) == (["layers.1.mlp"], ["layers.1"])
        view.expand("layers.1")
        assert (view.expanded, view.callouts) == (["layers.1", "layers.1.mlp"], [])

    def test_what_is_open_in_a_callout_follows_it_and_closes_with_it(self, model):
        view = opscope.show(model, callouts=["layers.1"])
        view.expand("layers.1.mlp")
        view.callouts = ["layers.4"]
        assert view.expanded == ["layers.4.mlp"]
        view.callouts = []
        assert view.expanded == []

    def test_observers_hear_of_the_browsers_changes(self, model):
        view, seen = opscope.show(model), []
        view.observe(lambda change: seen.append(change.new), "callouts")
        view.set_state({"_callouts": {f"0/{view.function}": ["layers.5"]}})
        assert seen == [["layers.5"]]

    def test_an_unknown_path_changes_nothing(self, model):
        view = opscope.show(model, callouts=["layers.1"])
        with pytest.raises(OpscopeError, match=r"no group 'layer\.2'.*layers\.2"):
            view.callouts = ["layer.2"]
        assert view.callouts == ["layers.1"]

    def test_the_command_line(self, tmp_path):
        onnx.save(examples.transformer(), tmp_path / "model.onnx")
        main([str(tmp_path / "model.onnx"), "-o", str(tmp_path / "figure.svg"), "--callout", "layers.2"])
        assert ">3 of 4<" in (tmp_path / "figure.svg").read_text()


class TestInCallouts:
    def test_focus_steps_the_callout_and_keeps_the_stack_whole(self, model):
        view = opscope.show(model, callouts=["layers.0", "layers.0.attention"])
        (softmax,) = opscope.find(model, "op:Softmax scope:layers.4")
        view.focus(softmax)
        drawing = assert_sound(view)
        assert view.callouts == ["layers.4", "layers.4.attention"]
        assert drawing.shows(softmax.id)
        assert "layers.0–5" in drawing.names

    def test_the_anchor_totals_what_its_callout_shows_too(self, model):
        beside, closed = (
            Drawing(opscope.show(model, color_by="macs", callouts=paths)).keyed("layers.0–5")["lines"]
            for paths in (["layers.0"], [])
        )
        assert beside == closed

    def test_a_note_goes_to_the_callout_and_takes_room_there(self, model):
        view = opscope.show(model, callouts=["layers.0", "layers.0.mlp"])
        view.annotate("layers.0", "One of six")
        assert frames(assert_sound(view))["layers.0"]["note"]["lines"] == ["One of six"]

    def test_side_inputs_are_named(self, minilm_path):
        (layer,) = frames(assert_sound(opscope.show(minilm_path, callouts=["layer.2"]))).values()
        assert [label["text"] for label in layer["labels"]] == ["batch×seq×384", "Mask"]

    def test_residual_additions_are_seen_though_modules_wrap_them(self, minilm_path):
        (titles,) = Drawing(opscope.show(minilm_path, callouts=["layer.2"])).callouts.values()
        assert (titles.count("+"), titles.count("LayerNorm")) == (2, 2)

    def test_each_form_of_a_stage_has_its_callout_and_its_own_steps(self):
        drawing = assert_sound(opscope.show(LIGHT / "light_resnet50.onnx"))
        counts = {frame["title"]: frame["callout"]["count"] for frame in frames(drawing).values()}
        assert counts == {"Residual block with projection": 4, "Residual block": 12}

    def test_an_added_layer_is_one_marked_box_explained_beside_it(self):
        drawing = assert_sound(opscope.show(opscope.diff(examples.transformer(4), examples.transformer(5))))
        assert (drawing.keyed("layers.4")["shape"], drawing.keyed("layers.4")["status"]) == ("group", "added")
        assert drawing.callouts["layers.4"] == LAYER


class TestRoom:
    def test_less_is_open_in_a_narrower_view_and_the_traits_follow(self, model):
        view = opscope.show(model)
        assert "layers.0.attention" in view.callouts
        drawing = in_room(view, 600, 660)
        assert view.callouts == list(drawing.callouts)
        assert "layers.0" in view.callouts
        assert "layers.0.attention" not in view.callouts

    def test_on_a_phone_callouts_go_below(self, model):
        drawing = in_room(opscope.show(model), 360, 1650)
        bottom = max(box["y"] for box in drawing.boxes[: len(drawing.overview)])
        assert frames(drawing)["layers.0"]["y"] > bottom
        assert drawing.scene["width"] * 0.6 < 360

    @pytest.mark.parametrize("name", ["resnet50", "vgg19", "densenet121", "inception_v2", "squeezenet"])
    def test_a_first_screen_can_be_read_whole_on_a_laptop(self, name, tmp_path):
        view = opscope.show(LIGHT / f"light_{name}.onnx")
        assert_sound(view)
        view.save(tmp_path / "figure.svg")
        root = ElementTree.parse(tmp_path / "figure.svg").getroot()
        width, height = map(float, root.get("viewBox").split()[2:])
        assert 13 * min(1100 / width, 660 / height) >= 10
        assert re.search("Conv .×.", "".join(root.itertext()))
