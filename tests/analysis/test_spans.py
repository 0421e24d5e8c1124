import pytest

import opscope
from opscope import Span
from opscope.ir.model import walk
from tests.support import RELAY_PROGRAMS

CHAIN = "def @main(%x, %y) { %0 = exp(%x); %1 = sqrt(%0); %2 = add(%1, %y); tanh(%2) }"
TAGGED_END = CHAIN.replace("tanh(%2)", "tanh(%2) /* span=head/act:0:0 */")


def names(model):
    return {node.id: node.span.name for node in model.nodes() if node.span and not node.span.inherited}


def test_the_walk_neither_overwrites_nor_passes_a_tagged_node():
    model = opscope.load(CHAIN)
    model["sqrt"].span = Span("first")
    assert opscope.set_span(model["tanh"], "second") is model["tanh"]
    opscope.set_span(model["sqrt"], "third")
    assert names(model) == {"y": "second", "sqrt": "first", "add": "second", "tanh": "second"}


def test_an_inherited_span_counts_as_none():
    model = opscope.load(TAGGED_END)
    opscope.set_span(model["sqrt"], model["add"].span)
    assert model["add"].span.inherited
    assert names(model) == dict.fromkeys(["x", "exp", "sqrt", "tanh"], "head/act")


@pytest.mark.parametrize("span", ["é", "é".encode(), Span("é")])
def test_each_form_of_span_and_target(span):
    model = opscope.load(CHAIN)
    target = [None, (model["exp"].outputs[0], [model["y"]])]
    assert opscope.set_span(target, span) is target
    assert opscope.set_span(None, span) is None
    assert names(model) == {"x": "é", "y": "é", "exp": "é"}


def test_wrong_arguments_change_nothing():
    model = opscope.load(CHAIN)
    with pytest.raises(TypeError, match="not str"):
        opscope.set_span([model["exp"], "sqrt"], "a")
    with pytest.raises(TypeError, match="not int"):
        opscope.set_span(model["exp"], 3)
    with pytest.raises(opscope.OpscopeError, match="empty"):
        opscope.set_span(model["exp"], "")
    assert names(model) == {}


@pytest.mark.parametrize("case", ["adt", "calls", "control_flow", "refs", "tuples"])
def test_every_kind_is_tagged_but_no_called_function(case):
    model = opscope.load(RELAY_PROGRAMS / f"{case}.relay", fill_spans=False)
    for node in model.nodes():
        node.span = None
    opscope.set_span(model.main, "all")
    assert set(names(model)) == {node.id for node in walk(model.main)}


def test_a_region_leads_to_what_it_captures():
    model = opscope.load(
        "def @main(%c, %x, %y) { %0 = exp(%x); %1 = if (%c) { tanh(%0) } else { %0 }; add(%1, %y) }"
    )
    opscope.set_span(model["if"], "branch")
    assert set(model) - set(names(model)) == {"y", "add", "output"}


@pytest.mark.parametrize(
    ("span", "scope"),
    [
        ("encoder/layers/0/conv", ("encoder", "layers.0")),
        ("encoder.norm.add", ("encoder", "norm")),
        ("plain", ("head",)),
        ("src/model.py", ("head",)),
        (Span("a/b/c", 12), ("head",)),
    ],
)
def test_a_path_replaces_an_inherited_scope(span, scope):
    model = opscope.load(TAGGED_END)
    opscope.set_span(model["sqrt"], span)
    filled = opscope.fill_spans(model)
    assert [filled[id].scope for id in ("x", "exp", "sqrt", "add")] == [(), scope, scope, ("head",)]


def test_fill_spans_copies_and_works_out_inherited_spans_again():
    model = opscope.load(TAGGED_END)
    model["sqrt"].span = Span("nearer")
    filled = opscope.fill_spans(model)
    assert (model["exp"].span.name, filled["exp"].span) == ("head/act", Span("nearer", inherited=True))


def test_the_switch(monkeypatch):
    assert opscope.load(TAGGED_END)["exp"].span.inherited
    assert opscope.load(TAGGED_END, fill_spans=False)["exp"].span is None
    monkeypatch.setenv("OPSCOPE_SPANFILLING", "0")
    assert opscope.load(TAGGED_END)["exp"].span is None
    assert opscope.load(TAGGED_END, fill_spans=True)["exp"].span.inherited
    assert opscope.fill_spans(TAGGED_END)["exp"].span.inherited
    assert "OPSCOPE_SPANFILLING" in opscope.set_span.__doc__


@pytest.mark.parametrize("case", ["convnet_simplified", "convnet_fused"])
def test_a_lowered_module_still_reads_layer_by_layer(case):
    model = opscope.load(RELAY_PROGRAMS / f"{case}.relay")
    operators = [node for node in model.nodes() if node.kind in ("op", "call")]
    assert all(node.span for node in operators)
    assert {node.scope[:1] for node in operators} == {("stem",), ("res",), ("head",)}
