import sys

import ml_dtypes
import numpy as np
import onnx
import onnx_ir
import pytest
from onnx import TensorProto, helper, numpy_helper

import opscope
from opscope import OpscopeError, examples
from tests.formats.onnx_models import FORMS, HEADER, outline, parse, read, values


@pytest.mark.parametrize("name", ["MODEL.ONNX", "no_suffix"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_file_gives_the_same_model(tmp_path, form, name):
    proto = examples.control_flow()
    (tmp_path / name).write_bytes(FORMS[form](proto))
    for source in (tmp_path / name, str(tmp_path / name), FORMS[form](proto)):
        assert outline(opscope.load(source)) == outline(opscope.load(proto))
    assert opscope.load(tmp_path / name).name == name


@pytest.mark.parametrize("form", ["syntax", "textproto", "json"])
def test_text_as_editors_save_it(form):
    text = FORMS[form](examples.control_flow())
    expected = outline(opscope.load(text.decode()))
    assert outline(opscope.load(b"\xef\xbb\xbf\r\n" + text.replace(b"\n", b"\r\n"))) == expected
    assert outline(opscope.load(b"```\n" + text + b"\n```\n")) == expected


def test_a_graph_alone():
    text = "g (float[2] x) => (float[2] y) { y = Relu (x) }"
    assert outline(opscope.load(text)) == outline(opscope.load(parse(text).graph)) == outline(read(text))


def test_objects_are_left_unchanged():
    proto = examples.mlp()
    before, in_ir = proto.SerializeToString(), onnx_ir.from_proto(proto)
    for source in (proto, in_ir):
        model = opscope.load(source)
        assert outline(model) == outline(opscope.load(before))
        assert (values(model)["fc1.weight"].data() == numpy_helper.to_array(proto.graph.initializer[0])).all()
    assert proto.SerializeToString() == before
    assert not isinstance(in_ir.graph.initializers["fc1.weight"].const_value, onnx_ir.ExternalTensor)


def test_one_edge_for_each_operand():
    model = read("""g (float[4] x) => (float[4] y) {
        [add] d = Add (x, x) p, q = Split <num_outputs = 2> (d) [join] y = Concat <axis = 0> (q, p) }""")
    assert model["add"].inputs == [model.main.inputs[0]] * 2
    assert model["add"].input_names == ("A", "B")
    assert model["join"].inputs == model["Split"].outputs[::-1]


def test_omitted_operands_and_outputs_keep_the_roles_of_the_rest():
    model = read("""g (float[5, 1, 2] x, float top, float[1, 4, 2] w, float[1, 4, 1] r)
        => (float[1, 1, 1] h) {
        c = Clip (x, "", top) "", h = LSTM <hidden_size = 1> (c, w, r) }""")
    assert [value and value.name for value in model["Clip"].inputs] == ["x", None, "top"]
    assert model["Clip"].input_names == ("input", "min", "max")
    assert (model["LSTM"].output_names, model["LSTM"].outputs[0].name) == (("Y_h",), "h")


def test_regions_use_outer_values():
    model = opscope.load(examples.control_flow())
    assert (model["refine"].kind, list(model["refine"].regions)) == ("control", ["body"])
    assert set(model["choose"].regions) == {"then_branch", "else_branch"}
    assert values(model)["weight"].consumers == [model["mix"]]
    assert set(values(model)["refined"].consumers) == {model["average"], model["rectify"], model["negate"]}


def test_functions_across_domains_with_attributes_and_overloads():
    proto = parse("""g (float[2, 3] x) => (float[?, ?] y) {
        [first] t = a.F <order = [1, 0]> (x) [second] y = a.main (t) }
        <domain: "a", opset_import: ["b" : 1]> F <order> (i) => (o) { [inner] o = b.F <p: ints = @order> (i) }
        <domain: "b", opset_import: ["" : 21]> F <p> (i) => (o) { [turn] o = Transpose <perm: ints = @p> (i) }
        <domain: "a", opset_import: ["" : 21]> main <k: float = 0.1> (i) => (o) { o = Relu (i) }
        <domain: "a", overload: "v2", opset_import: ["" : 21]> main (i) => (o) { o = Neg (i) }""")
    proto.graph.node[1].overload = "v2"
    model = opscope.load(proto)
    assert list(model.functions) == ["main", "a.F", "b.F", "a.main", "a.main:v2"]
    assert [model[id].callee for id in ("first", "inner", "second")] == ["a.F", "b.F", "a.main:v2"]
    assert (model["first"].kind, model["first"].domain, model["first"].input_names) == ("call", "a", ("i",))
    assert (model["first"].attrs, model["turn"].attrs) == ({"order": [1, 0]}, {"perm": "@p"})
    assert model.functions["a.main"].attrs["attributes"] == {"k": 0.1}
    assert model.main.outputs[0].shape == (3, 2)


def test_a_recursive_function_loads():
    model = read("""g (float[2] x) => (float[?] y) { y = a.F (x) }
        <domain: "a", opset_import: ["" : 21]>
        F (i) => (o) { d = Concat <axis = 0> (i, i) p = a.F (d) o = a.F (p) }""")
    assert [node.callee for node in model.nodes() if node.kind == "call"] == ["F"] * 3


@pytest.mark.parametrize("as_initializer", [True, False])
@pytest.mark.parametrize(
    "array",
    [
        np.array(False),
        np.array(-1, np.int64),
        np.array([1.5, -2], ml_dtypes.bfloat16),
        np.array([0.5, -448], ml_dtypes.float8_e4m3fn),
        np.array([-8, 7, 1], ml_dtypes.int4),
        np.array(["a", "é"], object),
        np.zeros((0, 3), np.float32),
        np.arange(5000, dtype=np.float32),
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_constant_data(array, as_initializer):
    tensor = numpy_helper.from_array(array, "c")
    nodes = [] if as_initializer else [helper.make_node("Constant", [], ["c"], value=tensor)]
    graph = helper.make_graph(nodes, "g", [], [onnx.ValueInfoProto(name="c")], [tensor] * as_initializer)
    [value] = opscope.load(helper.make_model(graph).SerializeToString()).main.outputs
    assert (value.producer.kind, value.producer.op) == (
        "constant",
        "Initializer" if as_initializer else "Constant",
    )
    assert (value.dtype, value.shape) == (array.dtype.name.replace("object", "string"), array.shape)
    assert (value.data().dtype, value.data().tolist()) == (array.dtype, array.tolist())


def test_a_sparse_initializer():
    stored, where = numpy_helper.from_array(np.float32([7]), "s"), numpy_helper.from_array(np.int64([3]))
    graph = helper.make_graph(
        [], "g", [], [], sparse_initializer=[helper.make_sparse_tensor(stored, where, [2, 2])]
    )
    assert values(opscope.load(graph))["s"].data().tolist() == [[0, 0], [0, 7]]


def test_attributes_are_plain_and_not_shared():
    attrs = {"f": 1e-5, "i": 0, "s": "é", "b": b"\xff", "ints": [1, -1], "floats": [0.1], "strings": ["x"]}
    tensor = numpy_helper.from_array(np.float32([[0.1]]))
    nodes = [helper.make_node("Odd", [], [name], name, domain="x", t=tensor, **attrs) for name in "pq"]
    model = opscope.load(helper.make_graph(nodes, "g", [], []))
    model["p"].attrs["ints"].clear()
    model["p"].attrs["t"][0].clear()
    assert model["q"].attrs == {**attrs, "t": [[0.1]]}
    assert (model["q"].kind, model["q"].op, model["q"].domain, model["q"].outputs[0].type) == (
        "op",
        "Odd",
        "x",
        "",
    )


def test_a_name_that_is_input_and_initializer_is_one_weight():
    model = read("g (float[2] x, float[2] w = {1, 2}) => (float[2] y) { y = Add (x, w) }")
    assert [value.name for value in model.main.inputs] == ["x"]
    assert (model["w"].kind, model["w"].attrs) == ("constant", {"overridable": True})


def test_ids_are_unique_whatever_the_names():
    text = """g (float[2] x) => (float[2] y) {
        p = Relu (x) q = Relu (p) [same] r = Neg (q) [same] s = Neg (r)
        [__proto__] t = Abs (s) [x] y = Abs (t) }"""
    assert (
        list(read(text))
        == list(read(text))
        == ["x", "Relu", "Relu#2", "same", "same#2", "__proto__", "x#2", "y"]
    )


def test_unsorted_nodes():
    model = read("g (float[2] x) => (float[?] y) { y = Neg (q) q = Abs (p) p = Relu (x) }")
    assert [node.op for node in model.main.nodes if node.kind == "op"] == ["Relu", "Abs", "Neg"]
    assert model.main.outputs[0].shape == (2,)


def test_types():
    model = read(
        "g (float[batch, sequence, 768] t, seq(float[n]) s, map(int64, float[]) m, "
        "optional(seq(int64)) o) => () {}"
    )
    assert [value.type for value in model.main.inputs] == [
        "float32[batch, sequence, 768]",
        "sequence<float32[n]>",
        "map<int64, float32>",
        "optional<sequence<int64[]>>",
    ]
    assert all((value.dtype, value.shape) == ("", None) for value in model.main.inputs[1:])


def test_an_input_that_is_an_output_and_an_empty_graph():
    model = read("g (float[2] x) => (float[2] x) {}")
    assert model.main.inputs == model.main.outputs
    assert [node.kind for node in model.nodes()] == ["input", "output"]
    assert read("g () => () {}").nodes() == []


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = Relu (ghost)", "uses 'ghost', which nothing defines"),
        ("z = Relu (x)", "output 'y' uses 'y', which nothing defines"),
        ("y = Relu (x) y = Neg (x)", "'y' is defined twice"),
        ("y = Relu (z) z = Neg (y)", "cycle"),
        ("y = Relu (x", "cannot be parsed"),
        ("y = Elu <alpha = 1e99999> (x)", "cannot be parsed"),
        ("y = If (x) <g = h () => () {" * 5000, "nested more than"),
    ],
    ids=lambda text: text[:30],
)
def test_broken_graphs(body, cause):
    with pytest.raises(OpscopeError, match=cause):
        opscope.load(f"{HEADER}g (float[2] x) => (float[2] y) {{ {body} }}")


def test_names_that_are_not_utf8():
    proto = parse("g (float[QQ] QQ) => (float[2] y) { [QQ] y = a.QQ <QQ = 1> (QQ) }")
    data = proto.SerializeToString().replace(b"QQ", b"Q\xff")
    for source in (data, onnx.ModelProto.FromString(data)):
        node = opscope.load(source).main.nodes[1]
        assert {node.name, node.op, *node.attrs, node.inputs[0].name, *node.inputs[0].shape} == {"Q\\xff"}


def test_a_long_chain():
    count = 3 * sys.getrecursionlimit()
    nodes = [helper.make_node("Relu", [f"v{index}"], [f"v{index + 1}"]) for index in reversed(range(count))]
    first, last = (
        helper.make_tensor_value_info("v0", TensorProto.FLOAT, [2]),
        onnx.ValueInfoProto(name=f"v{count}"),
    )
    assert opscope.load(helper.make_graph(nodes, "g", [first], [last])).main.outputs[0].shape == (2,)


def test_the_largest_shared_model(shared):
    model = opscope.load(shared / "onnx" / "llama_126.onnx.gz")
    assert sum(node.kind == "op" or node.op == "Constant" for node in model.nodes()) == 21_460
    assert list(model.scope_classes.values()).count("LlamaDecoderLayer") == 126
    assert all(value.shape is not None for value in values(model).values())
