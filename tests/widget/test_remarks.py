"""What a model carries beside its graph reaches the pictures."""

from math import prod
from xml.etree import ElementTree

import opscope
from opscope.ir import Span
from opscope.ir.remarks import Decision, Failure, IdleLayer, Remarks
from tests.widget.drawing import Drawing


def test_a_notice_stays_with_copies_and_is_text_in_a_picture(tmp_path):
    model = opscope.load(opscope.examples.transformer())
    model._remarks = Remarks(notices=("Input assumed: <b>1×3</b>",))
    for source in (model, opscope.load(model, fill_spans=True), opscope.split(model, stages=2)):
        opscope.show(source).save(tmp_path / "x.svg")
        assert "Input assumed: &#60;b&#62;1×3" in (tmp_path / "x.svg").read_text()


def chain():
    model = opscope.load(opscope.examples.resnet())
    return model, opscope.find(model, "op:Conv")


def texts_of(view, tmp_path):
    view.save(tmp_path / "x.svg")
    return [text.text for text in ElementTree.parse(tmp_path / "x.svg").findall(".//{*}text")]


def test_a_failure_is_in_sight_with_its_card_and_the_layers_not_reached(tmp_path):
    model, convolutions = chain()
    failed = convolutions[9]
    span = Span("/project/net.py", 14, text="y = conv(x)")
    idle = [IdleLayer((f"tail.{at}",), "Block", 5) for at in (1, 2, 3, 5)]
    model._remarks = Remarks(
        failure=Failure(failed.id, "Error: <no>", "conv takes 3", span), idle_layers=idle
    )
    view = opscope.show(model)
    drawing = Drawing(view)
    assert drawing.shows(failed.id)
    assert {"conv takes 3", "net.py:14", "y = conv(x)", "Error: <no>"} < set(
        texts := texts_of(view, tmp_path)
    )
    assert [text for text in texts if "not reached" in text] == [
        "tail.1–3 · Block · not reached",
        "tail.5 · Block · not reached",
    ]
    card = drawing.scene["annex"]["card"]
    for box in drawing.boxes:
        assert box["y"] + box["height"] <= card["y"] or box["x"] + box["width"] <= card["x"]


def test_a_closed_box_counts_the_decisions_that_it_holds():
    model, convolutions = chain()
    model._remarks = Remarks(decisions=tuple(Decision(node.id, "True") for node in convolutions[1:4]))
    drawing = Drawing(opscope.show(model, expanded=[]))
    (sign,) = drawing.scene["annex"]["signs"]
    assert (sign["kind"], sign["count"]) == ("decision", 3)
    assert drawing.scene["boxes"][sign["box"]] is drawing.box_of(convolutions[1].id)


def test_the_rarer_of_frozen_and_trainable_is_tagged(tmp_path):
    model, convolutions = chain()
    weights = {node.id for node in model.nodes() if node.kind == "constant"}
    first = {value.producer.id for value in convolutions[0].inputs[1:]}
    model._remarks = Remarks(frozen=frozenset(weights - first))
    texts = texts_of(opscope.show(model, expanded=[]), tmp_path)
    assert (texts.count("trainable"), texts.count("frozen")) == (1, 0)
    assert opscope.cost(model).trainable_params == sum(prod(model[id].outputs[0].shape) for id in first)
    model._remarks = Remarks(frozen=frozenset(id for id in weights if id.startswith("stage1")))
    texts = texts_of(opscope.show(model, expanded=[]), tmp_path)
    assert (texts.count("trainable"), texts.count("frozen")) == (0, 1)


def test_one_idle_layer_of_each_block_is_listed_once(tmp_path):
    model, _ = chain()
    idle = [IdleLayer((f"stages.{at}.0", "drop"), "Dropout", 0) for at in range(5)]
    model._remarks = Remarks(idle_layers=[*idle, IdleLayer(("stages.5.0", "drop"), "Identity", 0)])
    listed = [text for text in texts_of(opscope.show(model), tmp_path) if "never called" in text]
    assert [text.split()[0] for text in listed] == ["stages.*.0.drop", "stages.5.0.drop"]
