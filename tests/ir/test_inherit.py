import opscope
from opscope.ir import Graph, Span, add_constant, add_input, add_output, build_model
from tests.relayviz_support import append, region, tensor


class Sketch:
    def __init__(self):
        self.graph = Graph("main")
        self.x = add_input(self.graph, tensor("x")).outputs[0]

    def op(self, id, *inputs, kind="op", scope=None, span=None, **fields):
        scope = None if scope is None else tuple(scope.split("/"))
        return append(self.graph, kind, id, inputs, scope=scope, span=span and Span(span), **fields)

    def filled(self, *results):
        for value in results:
            add_output(self.graph, value)
        return opscope.fill_spans(build_model("m", "onnx", [self.graph], keep_order=True))


def inherited(name):
    return Span(name, inherited=True)


def test_the_nearest_tagged_consumer_wins_and_then_the_first():
    s = Sketch()
    fork = s.op("fork", s.x)
    far = s.op("far", s.op("between", fork), span="far")
    model = s.filled(s.op("last", far, s.op("near", fork, span="near"), s.op("later", fork, span="later")))
    assert model["fork"].span == model["x"].span == inherited("near")
    assert model["between"].span == inherited("far")
    assert (model["near"].span, model["last"].span) == (Span("near"), None)


def test_a_span_crosses_a_back_edge():
    s = Sketch()
    back = tensor()
    head = s.op("head", back)
    s.op("tail", s.op("middle", head), outputs=[back])
    model = s.filled(s.op("exit", head, span="exit"))
    assert model["middle"].span == model["tail"].span == inherited("exit")


def test_regions_give_spans_to_what_they_capture_and_take_their_owners():
    s = Sketch()
    first, second = s.op("first", s.x), s.op("second", s.x)
    regions = {
        "then": region(
            "then", lambda g: append(g, "op", "tagged", [first], span=Span("inner"), scope=("a", "b"))
        ),
        "else": region("else", lambda g: append(g, "op", "plain", [second])),
    }
    model = s.filled(s.op("if", s.x, kind="control", regions=regions, span="owner", scope="a"))
    assert (model["first"].span, model["first"].scope) == (inherited("inner"), ("a", "b"))
    for id in ("plain", "second"):
        assert (model[id].span, model[id].scope) == (inherited("owner"), ("a",))


def test_a_fused_call_is_where_its_operators_are():
    s = Sketch()

    def body(graph):
        conv = append(graph, "op", "conv", graph.inputs, span=Span("conv"), scope=("stem", "conv"))
        return append(graph, "op", "relu", [conv], span=Span("relu"), scope=("stem", "act"))

    fused = s.op("fused", s.x, kind="call", regions={"body": region("body", body, inputs=1)})
    model = s.filled(s.op("next", fused, span="next", scope="head"))
    assert (model["fused"].span, model["fused"].scope) == (inherited("relu"), ("stem",))


def test_a_shared_value_takes_the_common_scope():
    s = Sketch()
    mask = s.op("mask", s.x)
    first = s.op("first", mask, scope="encoder/layer.0")
    model = s.filled(s.op("second", first, s.op("cast", mask), scope="encoder/layer.1"))
    assert (model["mask"].scope, model["cast"].scope) == (("encoder",), ("encoder", "layer.1"))


def test_an_output_or_a_dead_end_does_not_drag_a_chain_to_the_top():
    s = Sketch()
    cache = s.op("cache", s.op("rotate", s.op("key", s.x, scope="attention/key")))
    weight = add_constant(s.graph, tensor("w")).outputs[0]
    s.op("dead", weight)
    model = s.filled(s.op("copy", cache), s.op("scores", cache, weight, scope="attention/scores"))
    assert model["w"].scope == model["rotate"].scope == ("attention", "scores")
    assert model["copy"].scope == ()


def test_a_result_is_not_pulled_into_a_head_that_reads_it():
    s = Sketch()
    hidden = s.op("hidden", s.op("layer", s.x, scope="model/encoder"))
    model = s.filled(hidden, s.op("pool", hidden, scope="model/pooler"))
    assert model["hidden"].scope == ("model",)


def test_unnamed_residual_adds_stay_in_the_layers():
    s = Sketch()
    value = s.x
    for layer in range(4):
        value = s.op(f"add{layer}", value, s.op(f"mlp{layer}", value, scope=f"layer.{layer}/mlp"))
    model = s.filled(value)
    assert [model[f"add{layer}"].scope[:1] for layer in range(3)] == [
        ("layer.1",),
        ("layer.2",),
        ("layer.3",),
    ]


def test_a_long_chain():
    s = Sketch()
    value = s.x
    for _ in range(10_000):
        value = s.op("link", value)
    model = s.filled(s.op("end", value, span="end", scope="a"))
    assert (model["link"].span, model["link"].scope) == (inherited("end"), ("a",))
