"""The language beyond the samples, text as people save it, and errors."""

import pytest

import opscope
from opscope.ir.limits import MAX_NESTING
from tests.relay_support import describe, only, ops
from tests.support import RELAY_PROGRAMS

T = "Tensor[(2), float32]"


def read(text):
    return opscope.load(text.encode(), format="relay", fill_spans=False)


def main(body, params=f"%x: {T}, %c: bool"):
    return read(f"def @main({params}) {{\n{body}\n}}")


def error(text):
    with pytest.raises(opscope.OpscopeError) as caught:
        read(text)
    return str(caught.value)


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace("\n  ", "\n\t"),
    "indented": lambda text: "    " + text.replace("\n", "\n    "),
    "flat": lambda text: "\n".join(line.strip() for line in text.splitlines()),
    "fence": lambda text: f"Here's the module (after `fn` passes):\n\n```relay\n{text}\n```\nThanks!\n",
    "logs": lambda text: f"[12:00:01] build.cc:7: 50% done (x)\nprint(mod)\n{text}\n-----\n(done) in 3 s\n",
    "prefix": lambda text: f"INFO:root:module: {text}\nINFO:root:saved /tmp/*.so\n",
    "colours": lambda text: "\n".join(f"\x1b[1;32m{line}\x1b[0m" for line in text.splitlines()),
    "comment": lambda text: f"// def @old(%x) {{\n/* def @older(%x) {{\n%0 = 1; */\n{text}",
    "omitted": lambda text: f"{text}\n/* For debugging purposes the metadata section has been omitted.\n",
}


@pytest.mark.parametrize("change", SAVED_AS)
@pytest.mark.parametrize(
    "name", ["adt.print.txt", "pipeline.relay", "bare_function.print.txt", "bare_expression.print.txt"]
)
def test_text_as_people_save_it(name, change):
    text = (RELAY_PROGRAMS / name).read_text("utf-8")
    assert describe(opscope.load(SAVED_AS[change](text))) == describe(opscope.load(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("nn.relu(%x)", ["nn.relu"]),
        ("%x + %y * 2f - %x", ["multiply", "add", "subtract"]),
        ("add(1f, 2f)", ["add"]),
        ('zeros(shape=[2], dtype="int8")', ["zeros"]),
        ("(%a, %b)", []),
        ("meta[relay.Constant][0]", []),
        ("multiply(2f, %x)", ["multiply"]),
        ("if (%c) { exp(%x) } else { %x }", ["exp"]),
        ("exp(\n  %x\n)", ["exp"]),
        ("concatenate(\n  (\n    exp(%x),\n    %y\n  ), axis=0)", ["exp", "concatenate"]),
        ("%sum = add(%x, %x);\nexp(%sum)", ["add", "exp"]),
        ("type Nat { Z, S(Nat[]) }\nS(Z)\n", []),
    ],
)
def test_bare_expressions_are_recognised(text, expected):
    assert ops(opscope.load(text).main) == expected


def test_a_value_shared_with_a_branch_is_outside_it_wherever_it_was_printed():
    model = main("%2 = if (%c) { %0 = exp(%x); %1 = log(%x); add(%0, %1) } else { %x }; multiply(%2, %0)")
    assert [node.op for node in model.main.nodes if node.kind == "op"] == ["exp", "multiply"]
    assert ops(only(model, "if").regions["then"]) == ["log", "add"]


def test_a_value_shared_by_two_branches_is_in_the_region_that_holds_both():
    model = main("if (%c) { if (%c) { %0 = exp(%x); log(%0) } else { tanh(%0) } } else { %x }")
    assert [node.op for node in model["if"].regions["then"].nodes] == ["exp", "if", ""]


def test_functions_may_share_an_expression_and_a_parameter():
    model = read("def @a(%x) { %0 = exp(%x); log(%0) }\ndef @b(%x-malformed-ir) { tanh(%0) }")
    assert ops(model.functions["b"]) == ["exp", "tanh"]


def test_a_loop_as_importers_write_it():
    model = main(
        f"%2 = (\n let %loop: fn ({T}) -> {T} = fn (%i: {T}) -> {T} {{\n"
        "if (%c) { %0 = exp(%i); %loop(%0) } else { %i } };\n %loop\n);\n%2(%x)"
    )
    loop = model["loop"]
    assert (loop.kind, loop.outputs[0].type) == ("function", f"fn ({T}) -> {T}")
    assert [node.kind for node in loop.outputs[0].consumers] == ["call", "call"]


def test_a_let_inside_a_lets_value_is_printed_without_brackets():
    model = main("let %a = let %b = exp(%x);\n%0 = log(%b);\ntanh(%0);\nadd(%a, %a)")
    assert only(model, "add").inputs[0].producer.op == "tanh"
    assert only(model, "tanh").outputs[0].name == "a"


def test_shadowing():
    model = main("let %x = exp(%x); let %y = { let %x = log(%x); %x }; add(%x, %y)")
    assert [value.producer.op for value in only(model, "add").inputs] == ["exp", "log"]


def test_composite_inside_partition_and_in_let_form():
    composite = 'fn (%a, Composite="dnnl.exp_relu") { %0 = exp(%a); nn.relu(%0) }'
    model = main(f'let %f = fn (%p, Compiler="dnnl") {{ %1 = {composite}; %1(%p) }}; let %y = %f(%x); %y')
    calls = [node for node in model.nodes() if node.kind in ("call", "function")]
    assert [(node.name, node.attrs) for node in calls] == [
        ("exp + relu", {"Compiler": "dnnl"}),
        ("exp + relu", {"Composite": "dnnl.exp_relu"}),
    ]


def test_a_literal_that_is_called_twice_is_one_function():
    model = main("%0 = fn (%a, Primitive=1) { exp(%a) }; %1 = %0(%x); %0(%1)")
    assert [node.kind for node in model.main.nodes[2:-1]] == ["function", "call", "call"]


def test_old_syntax():
    model = read(
        "v0.0.4\nfree_var %x: Tensor[(-1, 3i64), float32]\nlet %r = ref(%x);\n"
        "let %u = (%r := %x);\n%0 = %r^;\n"
        "add(%0, 2 /* ty=int64 */) /* layer/Add */ /* ty=Tensor[(?, 3), float32] */\n// meta data omitted."
    )
    assert [node.op for node in model.nodes() if node.kind == "ref"] == ["ref", "ref_write", "ref_read"]
    add = only(model, "add")
    assert (add.span.name, add.scope, add.inputs[0].shape) == ("layer/Add", ("layer",), (None, 3))
    assert add.inputs[1].data().dtype == "int64"


def test_patterns():
    model = read(
        "type L[A] { Cons(A, L[A]), Nil }\nextern type Storage\n"
        "def @main[A](%l: L[A]) {\n"
        "match? ((%l, %l)) { (Cons(%h, Cons(_, Nil)), _) => Cons, _ => Nil, _ => %l } }"
    )
    match = only(model, "match")
    assert list(match.regions) == ["(Cons(%h, Cons(_, Nil)), _)", "_", "_ #3"]
    assert match.attrs == {"complete": False}
    assert (only(model, "Cons").kind, only(model, "Nil").kind) == ("function", "call")
    assert model.attrs["data_types"]["L"]["constructors"] == {"Cons": ["A", "L[A]"], "Nil": []}


def test_a_library_as_people_write_it():
    model = read("""
        #[version = "0.0.5"]
        type Seq[T] { More(T, Seq[T]), Done, }

        /*
         * Apply `%f` to each element. /* Comments nest. */
         */
        def @each[T, U](%f: fn(T) -> U, %seq: Seq[T]) -> Seq[U] {
          match (%seq) {
            More(%head,%tail) => More(%f(%head), @each(%f, %tail)),  // not a tail call
            Done => Done,
          }
        }
        def @steps(%n : Tensor[(), int32],  // counts down
                   %pair)
            -> int32 {
          let %twice = fn(%v) { %v * 2 };
          %twice(%n);
          if (%n <= 0) { %pair.0.1 } else if (%n == 1) { -1 } else { @steps(%n -1, %pair)
            + 1 }
        }
    """)
    assert ops(model.functions["steps"]) == ["multiply", "less_equal", "equal", "subtract", "add"]
    assert list(only(model, "match").regions) == ["More(%head, %tail)", "Done"]
    assert model.functions["each"].attrs == {"type_params": ["T", "U"]}


@pytest.mark.parametrize("name", ["pipeline.relay", "pipeline.print.txt", "calls.relay"])
def test_a_log_with_two_modules_is_refused(name):
    text = (RELAY_PROGRAMS / name).read_text("utf-8")
    assert "keep one" in error(f"{text}\nafter FuseOps:\n{text}")


def test_tir_functions_are_kept_as_scripts():
    model = read(
        f"def @main(%x: {T}) {{ %0 = (%x,);\n"
        """call_lowered(@fused_exp, %0, metadata={"attrs"={__dict__={"Primitive"=1}}, "all"=['f']}) }\n"""
        '@fused_exp = primfn(p0: handle, out: handle) -> ()\n  attr = {"tir.noalias": True}\n'
        "  buffer_map = {p0: A, out: B} {\n  for (i: int32, 0, 2) {\n    B[i] = @tir.exp(A[i])\n  }\n}\n"
        "attributes {\n  'runtime' = cpp\n}\n"
    )
    kernel = model.functions["fused_exp"]
    assert [value.name for value in kernel.inputs] == ["p0", "out"]
    assert kernel.attrs["script"].endswith("@tir.exp(A[i])\n  }\n}")
    call = only(model, "call_lowered")
    assert call.inputs[0].producer.callee == "fused_exp"
    assert call.attrs["metadata"]["all"] == ["f"]


def test_a_function_printed_alone_may_call_globals_that_are_not_there():
    call = only(read("fn (%x) { @helper(%x) }"), "@helper")
    assert (call.kind, call.callee) == ("call", None)


@pytest.mark.parametrize("name", ["x.0", "a b", "onnx::Conv_1", "a;b", "f(x)", "a,b", "x:0", "a-1", "名"])
def test_names_are_not_escaped(name):
    model = main(f"add(%x.1, %{name})", f"%x: ({T}, {T}), %{name}: {T}")
    item, named = only(model, "add").inputs
    assert (item.producer.attrs, item.shape, named.name) == ({"index": 1}, (2,), name)


def test_annotations_without_spaces():
    assert [value.type for value in main("%x", "%x:Tensor[(2,),float32],%n:int8").main.inputs] == [T, "int8"]


def test_symbolic_dimensions_and_foreign_types():
    model = main("f(%x) /* ty=Vendor<3> */", "%x: Tensor[(meta[tir.Var][0], n, ?), bfloat16]")
    assert model.main.inputs[0].shape == ("dim0", "n", None)
    assert model.main.outputs[0].type == "Vendor<3>"


def test_attribute_values():
    device = "VirtualDevice(device_type=1, target=llvm -keys=cpu (x))"
    attrs = only(main(f'f(%x, a=[[1i64], [?]], b=-inff, c="say "x" ok", d={device}, e=1e+06f)'), "f").attrs
    assert attrs == {"a": [[1], [None]], "b": float("-inf"), "c": 'say "x" ok', "d": device, "e": 1e6}


@pytest.mark.parametrize(
    ("span", "name", "scope"),
    [
        ("stem/conv:0:0", "stem/conv", ("stem",)),
        ("/layer1/layer1.0/conv1/Conv:0:0", "/layer1/layer1.0/conv1/Conv", ("layer1.0", "conv1")),
        ("a/b/c;d/e:0:0", "a/b/c;d/e", ("a", "b")),
        ("layers.0.mlp.aten::linear_0:0:0", "layers.0.mlp.aten::linear_0", ("layers.0", "mlp")),
        ("aten::add_0:0:0", "aten::add_0", ()),
        ("/home/me/net.py:12:4", "/home/me/net.py", ()),
        ("odd */ name:0:0", "odd */ name", ()),
        ("/a/*/b:0:0", "/a/*/b", ("a", "*")),
    ],
)
def test_spans_and_their_scopes(span, name, scope):
    node = only(main(f"exp(%x) /* ty={T} span={span} */"), "exp")
    assert (node.span.name, node.scope, node.outputs[0].type) == (name, scope, T)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def @main(%x) {\n  %0 = exp(%x)\n  log(%0)\n}", "line 3, column 3: expected ';', found 'log'"),
        ("log line\n```\ndef @main(%x) {\r\n  add(%x %x)\n}\n```", "line 4, column 10: expected ',' or ')'"),
        ("def @main(%x) {\n  add(%x, %y)\n}", "line 2, column 11: expected a variable in scope, but %y"),
        ("def @main(%x) {\n  exp(%x", "line 2, column 9: expected ',' or ')', found the end of the text"),
        ("def @main(%x: Tensor[(2, 3)]) { %x }", "line 1, column 28: expected ','"),
        ("def @main(%x) { @gone(%x) }", "line 1, column 17: expected a definition of @gone"),
        ("def @main(%x) { %x }\n\ndef @main(%x) { %x }", "line 3, column 5: expected a new name"),
        ("def @main(%x) { %x }\ndeff @other(%y) {\n  %y\n}", "line 2, column 1: expected 'def @name'"),
        ("def main(%x) {\n  exp(%x)\n}", "line 1, column 5: expected a name such as @main"),
        ("def @main(%x) { if (%x) { %x } }", "expected 'else'"),
        ("def @main(%x) { %x } }", "line 1, column 22"),
        ("def @f(%x) { %x }\n%0 = exp(%y);\n%0\n}", "line 4, column 1"),
        ("def @main(%x) { /* open", "line 1, column 17: expected '*/'"),
        ("  %5 = exp(%4);\n  log(%5)\n}", "%4 is not defined"),
        ("%0 = exp(%x);\n", "expected an expression, found the end of the text"),
        ("def @main(%x: int8) { %0 = (%x,); %0.1 }", "no field 1"),
        ("def @main(%c) { %1 = fn (%a) { %0 = exp(%a); %0 }; (%1, %0) }", "%a is used in '@main' where"),
        ('meta[relay.Constant][0]\n#[metadata]\n{"root": 0,\n"nodes": [', "line 4, column 11: the JSON is"),
        ('meta[relay.Constant][3]\n#[metadata]\n{"root": 0, "nodes": [{"type_key": ""}]}', "has no meta"),
        ("def @main(%x) { f(%x, axis=\x1b) }", r"found '\x1b'"),
    ],
)
def test_errors_say_where_and_what(text, message):
    assert message in error(text)


NESTINGS = {
    "calls": lambda n: "exp(" * n + "%x" + ")" * n,
    "brackets": lambda n: "(" * n + "%x" + ")" * n,
    "ifs": lambda n: "if (%c) { " * n + "%x" + " } else { %x }" * n,
    "else ifs": lambda n: "if (%c) { %x } else " * n + "{ %x }",
    "closures": lambda n: "let %f = fn () { " * n + "%x" + " }; %f" * n,
    "matches": lambda n: "match (%x) { _ => { " * n + "%x" + " } }" * n,
    "subjects": lambda n: "match " * n + "%x" + " { _ => %x }" * n,
    "lets": lambda n: "let %a = " * n + "%x" + "; %a" * n,
    "references": lambda n: "ref(" * n + "%x" + ")" * n,
    "patterns": lambda n: "match (%x) { " + "(" * n + "_" + ")" * n + " => %x }",
    "types": lambda n: "let %y: " + "(" * n + "int8" + ",)" * n + " = %x; %y",
    "attributes": lambda n: "f(%x, a=" + "[" * n + "]" * n + ")",
    "graph form": lambda n: "%0 = %x; " + "%0 = if (%c) { %0 } else { %x }; " * n + "%0",
}


@pytest.mark.parametrize("kind", NESTINGS)
def test_nesting_up_to_the_limit_loads_and_past_it_is_refused(kind):
    assert main(NESTINGS[kind](MAX_NESTING - 2)).main.outputs
    with pytest.raises(opscope.OpscopeError, match=f"nested more than {MAX_NESTING} deep"):
        main(NESTINGS[kind](3000))


@pytest.mark.parametrize("form", ["%{1} = exp(%{0}) /* ty=int8 */;", "let %v{1}: int8 = exp(%v{0});"])
def test_long_chains_need_no_recursion(form):
    lines = "\n".join(form.format(index, index + 1) for index in range(10_000))
    model = main(f"%0 = %v0;\n{lines}\n%{'v' if 'let' in form else ''}10000", "%v0")
    assert len(ops(model.main)) == 10_000


def test_tuples_that_double_do_not_get_huge_types():
    model = main("%0 = %x;" + "%0 = (%0, %0);" * 500 + "%0")
    assert max(len(node.outputs[0].type) for node in model.nodes() if node.outputs) < 2000
