import copy
import json
import random
import re

import pytest

import opscope
from opscope import OpscopeError
from tests.formats.fuzzing import read_mutant, seeds
from tests.relayviz_support import SAMPLE, assert_round_trip, contents

X = {"node_kind": "Var", "name": "x", "dtype": "float32", "shape": [4]}
ADD = {"node_kind": "Op", "name": "add", "attrs": {}}


def call(op, *args):
    return {"node_kind": "Call", "op": op, "args": list(args)}


def function(body, *params, **fields):
    return {"node_kind": "Function", "body": body, "params": list(params), **fields}


def original(*nodes):
    return {"format": "relayviz", "version": [1, 0], "nodes": list(nodes)}


ORIGINAL = original(
    X,
    {"node_kind": "Op", "name": "split", "attrs": {"axis": 0}},
    call(1, 0),
    {"node_kind": "TupleGetItem", "tuple_value": 2, "index": 1},
    X | {"name": "p"},
    call("nn.relu", 4),
    function(5, 4),
    call(6, 3),
    ADD,
    call(8, 7, 7),
    function(9, 0, ret_type={"dtype": "float32", "shape": [2]}),
)


def outline(graph):
    return [
        (node.kind, node.op, [graph.nodes.index(v.producer) for v in node.inputs]) for node in graph.nodes
    ]


def test_the_original_form():
    before = copy.deepcopy(ORIGINAL)
    model = opscope.load(ORIGINAL)
    assert before == ORIGINAL
    assert (model.format, list(model.functions)) == ("relay", ["main"])
    assert outline(model.main) == [
        ("input", "", []),
        ("op", "split", [0]),
        ("item", "item", [1]),
        ("call", "", [2]),
        ("op", "add", [3, 3]),
        ("output", "", [4]),
    ]
    assert outline(model["call"].regions["body"]) == [
        ("input", "", []),
        ("op", "nn.relu", [0]),
        ("output", "", [1]),
    ]
    assert (model["split"].attrs, model["item"].attrs) == ({"axis": 0}, {"index": 1})
    assert (model.main.inputs[0].type, model.main.outputs[0].type) == ("float32[4]", "float32[2]")
    assert_round_trip(model)


def test_a_function_that_is_called_twice_is_a_value_and_may_capture():
    model = opscope.load(
        original(
            X,
            call("exp", 0),
            X | {"name": "p"},
            call("add", 2, 1),
            function(3, 2),
            call(4, 1),
            call(4, 5),
            function(6, 0),
        )
    )
    assert outline(model.main)[1:5] == [
        ("op", "exp", [0]),
        ("function", "fn", []),
        ("call", "", [2, 1]),
        ("call", "", [2, 3]),
    ]
    assert model["add"] in model["fn"].regions["body"].nodes
    assert model["add"].inputs[1].producer is model["exp"]


def test_further_kinds_need_no_lists_of_nodes_either():
    branches = [{"name": "then", "function": 3}, {"name": "else", "function": 4}]
    choice = {"node_kind": "Control", "op_name": "if", "args": [0], "regions": branches}
    model = opscope.load(
        original(X, {"node_kind": "Constant"}, call("add", 0, 1), function(2), function(0), choice)
    )
    assert [node.op for node in model["if"].regions["then"].nodes] == ["Constant", "add", ""]
    assert model["if"].regions["else"].outputs == model.main.inputs


def test_a_bare_expression_takes_its_free_variables_as_inputs():
    main = opscope.load(original(X, X | {"name": "y"}, call("add", 1, 0))).main
    assert outline(main)[2:] == [("op", "add", [1, 0]), ("output", "", [2])]
    assert [value.name for value in main.inputs] == ["x", "y"]


def test_functions_that_nothing_refers_to_are_global_and_the_last_is_main():
    model = opscope.load(original(X, function(0, 0), X, call("exp", 2), function(3, 2)))
    assert list(model.functions) == ["fn1", "main"]
    assert model["exp"] in model.main.nodes


def test_a_long_chain_in_the_original_form():
    chain = [call("exp", index) for index in range(20_000)]
    assert len(opscope.load(original(X, *chain, function(20_000, 0))).nodes()) == 20_002


@pytest.mark.parametrize(
    "save",
    [
        lambda document: json.dumps(document),
        lambda document: f"```json\n{json.dumps(document)}\n```\n",
        lambda document: (
            json.dumps(document, indent=4, sort_keys=True).replace("\n", "\r\n").encode("utf-8-sig")
        ),
    ],
)
def test_text_as_people_save_it(save):
    assert contents(opscope.load(save(ORIGINAL))) == contents(opscope.load(ORIGINAL))


def nested_functions(depth):
    nodes = [X]
    for _ in range(depth):
        nodes += [function(len(nodes) - 1), call(len(nodes))]
    return original(*nodes)


def listed(*nodes):
    return original(*nodes) | {"version": [1, 1], "functions": [len(nodes) - 1]}


def with_attrs(attrs):
    return original(X, call("add", 0) | {"attrs": attrs})


def with_data(**data):
    return original(
        {"node_kind": "Constant", "data": {"dtype": "int8", "shape": [1], "base64": "AA=="} | data}
    )


IF = {"node_kind": "Control", "args": [], "regions": [{"name": "then", "function": 2}]}
OUTPUT = {"node_kind": "TupleGetItem", "implicit": True, "tuple_value": 1, "index": 2}
TWO = call("split", 0) | {"outputs": [{}, {}]}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (ORIGINAL | {"version": [1, 2]}, "version 1.2, and this opscope reads up to 1.1"),
        (ORIGINAL | {"version": [2, 0], "nodes": 5}, "version 2.0"),
        (ORIGINAL | {"version": "1.0"}, '"version" must be a list of integers'),
        (ORIGINAL | {"version": [1]}, '"version" must be two integers'),
        (ORIGINAL | {"source_format": "caffe"}, "'caffe'"),
        (ORIGINAL | {"source_format": "onnx", "attrs": {"opsets": [1]}}, '"opsets"'),
        (ORIGINAL | {"main": "other"}, "'other', is not one of the functions"),
        (ORIGINAL | {"functions": []}, "belongs to no function"),
        (original(), 'no "nodes"'),
        (original(X, 3), "nodes[1] must be an object"),
        (original({"node_kind": "call"}), "Did you mean 'Call'"),
        (original(X, call("add", 7)), "nodes[1]: it refers to node 7, but the indexes are 0 to 2"),
        (original(X, call("add", -1)), "refers to node -1"),
        (original(X, call("add", True)), '"args" must be a list of indexes or nulls'),
        (original(call("add", 1), call("add", 0)), "is there a cycle"),
        (original(ADD, call(0, 0)), "this Op is none"),
        (original(X, {"node_kind": "Call", "args": [0]}), '"op" is missing'),
        (original(X, {"node_kind": "Call", "op": "exp", "arguments": [0]}), '"args" is missing'),
        (original(X | {"shape": [1.5]}), '"shape" must be'),
        (original(X | {"shape": [10**5000]}), '"shape" must be'),
        (original(X, function(0, 0), call(1, 0), function(2)), "outside its function"),
        (original(X, function(0, 0), function(0, 0)), "already belongs"),
        (original(X | {"id": "a"}, call("exp", 0) | {"id": "a"}), "another node has the id 'a'"),
        (
            original({"node_kind": "GlobalVar", "name": "f"}, call(0)),
            "'f', which is not one of the functions",
        ),
        (nested_functions(5000), "nested more than 100 deep"),
        (listed(call("a", 1), call("b", 0), function(1, nodes=[0, 1])), "in a cycle"),
        (listed(X, call("exp", 0), function(1, nodes=[1]), IF, function(1, 0, nodes=[0, 3])), "outside its"),
        (listed(X, IF, function(0, 0, nodes=[0, 1])), "node 2 already belongs"),
        (listed(X, call("exp", 0), function(0, 0, nodes=[0])), "nodes[1]: it belongs to no function"),
        (listed(X, function(0, nodes=[0])), '"params" must list each Var'),
        (listed(X, TWO, function(1, 0, nodes=[0, 1])), "that has 2 outputs"),
        (listed(X, TWO, OUTPUT, function(2, 0, nodes=[0, 1])), "has no output 2"),
        (listed(X, function(0, 0, nodes=[0], returns=[{}, {}])), '2 in "returns"'),
        (listed(X, function(0, 0, nodes=[0], returns=[{"position": 2}])), "its position"),
        (with_attrs({"a": {"$set": []}}), "no escape '$set'"),
        (with_attrs({"a": {"$dict": [[[1], 2]]}}), "'$dict' holds is malformed"),
        (with_attrs({"a": {"$int": "9" * 5000}}), "'$int' holds is malformed"),
        (with_attrs({"$tuple": []}), '"attrs" must be an object'),
        (with_attrs({"a": {1, 2}}), "a set in the attributes is not JSON"),
        (with_attrs({"a": json.loads("[" * 200 + "]" * 200)}), "nested more than 100 deep"),
        (with_data(shape=[10**12]), "does not fit"),
        (with_data(shape=[-1]), "list of sizes"),
        (with_data(dtype="V9999999999"), "unknown dtype"),
        (with_data(dtype="str", items=["x" * 10**5] + [""] * 10**4), "too large"),
        ('{"format": "relayviz",\n"version": [1, 0], "nodes": [', "cut off at line 2"),
        ('{"format": "relayviz", "nodes": ' + "[" * 100_000, "nested too deeply"),
        ('{"format": "relayviz", "nodes": ' + "1" * 5000 + "}", "number that is too long"),
        ('{"inner": {"format": "relayviz"}}', "not a RelayViz document"),
    ],
    ids=lambda item: item if isinstance(item, str) and len(item) < 60 else "",
)
def test_a_malformed_document_is_refused_with_its_cause(document, message):
    with pytest.raises(OpscopeError, match=re.escape(message)):
        opscope.load(document, format="relayviz")


REPLACEMENTS = [
    None,
    True,
    -1,
    0,
    1,
    2**70,
    1.5,
    "",
    "Call",
    "Function",
    "Tuple",
    "Var",
    "main",
    "\ud800",
    [],
    [0],
    [[]],
    {},
    {"$int": 1},
]


def mutated(text, rng):
    """The document with a few values deleted, replaced, or copied from elsewhere in it."""
    document = json.loads(text)
    places, pending = [], [document]
    while pending:
        holder = pending.pop()
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            if isinstance(holder[key], dict | list):
                pending.append(holder[key])
    chosen = rng.sample(places, rng.randint(1, 3))
    for holder, key in chosen:
        other, other_key = rng.choice(places)
        choices = [rng.choice(REPLACEMENTS), other[other_key], None]
        if type(holder[key]) is int:
            choices += [holder[key] + rng.randint(-3, 3), rng.randrange(40)] * 2
        holder[key] = copy.deepcopy(rng.choice(choices))
    holder, key = chosen[0]
    if rng.random() < 0.15:
        del holder[key]
    return document


def check_mutant(text, seed):
    """Whether it was read. What is read must be a sound model, which can be saved and read again."""
    model = read_mutant(mutated(text, random.Random(seed)), seed, format="relayviz")
    if model is None:
        return False
    assert list(opscope.load(opscope.to_relayviz(model))) == list(model), seed
    assert str(opscope.call_graph(model))
    return True


@pytest.mark.parametrize("text", [SAMPLE.read_text(), json.dumps(ORIGINAL)], ids=["1.1", "1.0"])
def test_a_mutated_document_is_a_model_or_an_error(text):
    assert {check_mutant(text, seed) for seed in seeds(400)} == {True, False}


@pytest.mark.parametrize("op", ["\ud800", "aten.\ud800.default", "aten.add.\ud800", "relax.\ud800"])
@pytest.mark.parametrize(("format", "framework"), [("onnx", "onnx"), ("relay", "tvm"), ("pytorch", "torch")])
def test_an_operator_whose_name_is_not_unicode(op, format, framework):
    # A framework is asked about its operators only once it is imported.
    pytest.importorskip(framework)
    document = original(X, call(op, 0)) | {"source_format": format}
    assert read_mutant(document, seed=0)


def test_text_around_the_json_is_reported_as_such():
    with pytest.raises(OpscopeError, match=r"JSON is damaged .* line 1, column 1"):
        opscope.load(f"Here it is:\n{SAMPLE.read_text()}")


def test_a_cut_off_document_is_an_error():
    data = SAMPLE.read_bytes().strip()
    for length in range(0, len(data), 97):
        with pytest.raises(OpscopeError):
            opscope.load(data[:length])
