"""With no options given, a model opens like the figure in its paper."""

import networkx as nx
import onnx
import pytest

import opscope
from opscope import examples
from tests.widget.drawing import Drawing, assert_sound

CLOSED = {"expanded": []}
EVERYTHING = {"expanded": "all", "simplify": False}


def draw(source, **options):
    return assert_sound(opscope.show(source, **options))


def chain(*operators):
    """From `x` to `y` through operators, each a (scope, op) pair with any more attributes."""
    graph = nx.DiGraph()
    graph.add_node("x", kind="input", shape=(1, 8))
    for number, (scope, op, *attrs) in enumerate(operators):
        graph.add_node(number, op=op, scope=scope, **{"shape": (1, 8), **dict(*attrs)})
    graph.add_node("y", kind="output")
    nx.add_path(graph, list(graph))
    return graph


def blocks(count, odd=None):
    """The second operator of the third block is `odd`."""
    usual = ("Relu", {"alpha": 1})
    layers = [(f"layers.{n}", odd if odd and n == 2 else usual) for n in range(count)]
    return chain(
        *(op for scope, second in layers for op in [(scope, "Conv"), (scope, *second), (scope, "Abs")])
    )


def parsed(body, inputs="float[batch, 8] x", outputs="float[batch, 8] y", weights=""):
    header = '<ir_version: 10, opset_import: ["" : 20]>'
    return onnx.parser.parse_model(f"{header} model ({inputs}) => ({outputs}) <{weights}> {{ {body} }}")


class TestGroups:
    def test_a_closed_group_says_what_it_does_with_its_name_below(self):
        drawing = draw(examples.transformer(), expanded=["layers.0"])
        first, rest = drawing.keyed("layers.0.attention"), drawing.keyed("layers.1–3")
        assert (first["title"], rest["title"]) == ("Attention", "Transformer layer × 3")
        assert rest["lines"] == ["layers.1–3 · Attention + MLP"]
        assert first["tint"]["color"] != drawing.keyed("layers.0.mlp")["tint"]["color"]

    def test_a_convolution_has_its_norm_and_activation_in_its_box(self):
        stem = draw(examples.resnet()).keyed("stem")
        assert (stem["title"], stem["lines"]) == ("Conv 3×3", ["stem + BatchNorm + ReLU"])

    def test_a_residual_addition_is_a_small_circle_and_a_bias_is_not(self):
        body = "a = Relu(x)\n b = Add(a, x)\n c = Tanh(b)\n y = Add(c, w)"
        drawing = draw(parsed(body, "float[1, 2] x", "float[1, 2] y", "float[2] w = {1, 2}"), expanded="all")
        sums = [
            (box["title"], box["width"] == box["height"]) for box in drawing.boxes if box["title"] in "Add+"
        ]
        assert sums == [("+", True), ("Add", False)]

    def test_a_chain_of_groups_with_one_child_each_is_one_group(self):
        model = chain(("a.b.c", "Conv"), ("a.b.c", "Relu"), ("d", "Conv"), ("d", "Tanh"))
        assert draw(model, **CLOSED).titles == ["x", "a.b.c", "d", "y"]
        assert draw(model, expanded=["a"]).titles == ["x", "a.b.c", "Conv", "Relu", "d", "y"]

    def test_a_module_of_one_operator_is_that_operator(self):
        box = draw(examples.mlp()).box_of("fc1.Gemm")
        assert (box["title"], box["lines"]) == ("Linear", ["fc1 · 128×784"])

    def test_a_small_model_opens_whole(self):
        assert {box["shape"] for box in draw(examples.mlp()).boxes} == {"terminal", "frame", "operator"}

    def test_a_transformer_is_a_short_overview_with_its_layer_and_attention_beside_it(self):
        drawing = draw(examples.transformer(32))
        assert drawing.overview == [
            "tokens",
            "Embedding",
            "Transformer layer × 32",
            "LayerNorm",
            "Linear",
            "logits",
        ]
        assert drawing.callouts["layers.0"] == ["LayerNorm", "Attention", "+", "LayerNorm", "MLP", "+"]
        assert drawing.callouts["layers.0.attention"] == [*["Linear"] * 3, "Scaled dot-product", "Linear"]

    def test_both_towers_of_an_encoder_and_decoder_open_and_their_stacks_stay_closed(self):
        def tower(name, *ops):
            layers = [
                (f"{name}.layers.{n}.{part}", op) for n in range(6) for part in ops for op in (part, "Relu")
            ]
            return [(name, "Gather"), *layers, (name, "Norm")]

        drawing = draw(chain(*tower("encoder", *"ABCDEFGH"), *tower("decoder", *"ABCDEFGHIJ")))
        assert {"encoder", "decoder"} <= {box["title"] for box in drawing.boxes if box["shape"] == "frame"}
        assert sum(box["isStack"] for box in drawing.boxes) == 2

    def test_a_module_entered_twice_makes_no_cycle(self):
        visit = [("shared", "Conv"), ("shared", "Relu")]
        model = chain(*visit, ("other", "Conv"), ("other", "Tanh"), *visit)
        drawing = draw(model, **CLOSED)
        assert drawing.titled_lines() == [
            ("x", "shared"),
            ("shared", "other"),
            ("other", "shared"),
            ("shared", "y"),
        ]
        assert draw(model, expanded=["shared"]).titles.count("Relu") == 2

    def test_a_true_cycle_has_its_back_edge_marked(self):
        drawing = draw(nx.DiGraph([("a", "b"), ("b", "c"), ("c", "b")]))
        backs = [wire["isBack"] for wire in drawing.scene["wires"]]
        assert dict(zip(drawing.titled_lines(), backs, strict=True)) == {
            ("a", "b"): False,
            ("b", "c"): False,
            ("c", "b"): True,
        }

    def test_an_empty_graph_is_an_empty_drawing(self):
        assert draw(nx.DiGraph()).boxes == []


class TestStacks:
    def test_a_stack_is_named_by_its_ends_and_says_how_alike_its_members_are(self):
        same, alike = (
            draw(blocks(5, odd), **CLOSED).keyed("layers.0–4") for odd in (None, ("Relu", {"alpha": 2}))
        )
        assert (same["title"], same["isStack"]) == ("layers.0–4 × 5", True)
        assert (same["suffix"], alike["suffix"]) == ("the same", "the same form")

    def test_a_stack_opens_and_an_open_member_leaves_it(self):
        listed = draw(blocks(3), expanded=["layers.0-2"])
        assert listed.titles == ["x", "layers.0–2 × 3", "layers.0", "layers.1", "layers.2", "y"]
        opened = draw(blocks(5), expanded=["layers.2"])
        assert [title for title in opened.titles if "layers" in title] == [
            "layers.0–1 × 2",
            "layers.2",
            "layers.3–4 × 2",
        ]

    @pytest.mark.parametrize("scope", ["", "cache"])
    def test_numbered_inputs_stack_and_all_opens_them(self, scope):
        model = chain(("a", "Relu"), ("cache", "Concat"))
        for number in range(6):
            model.add_node(
                f"past.{number}.key", kind="input", scope=scope, shape=(1, 9 if number == 5 else 8)
            )
            model.add_edge(f"past.{number}.key", 1)
        assert {"past × 5", "past.5.key"} <= set(draw(model, expanded=["cache"]).titles)
        assert "past.3.key" in draw(model, expanded="all").titles

    def test_the_inputs_and_outputs_of_a_cache_stack(self, shared):
        drawing = Drawing(opscope.show(shared / "onnx" / "llama_24_kv_cache.onnx.gz"))
        stacks = [box["title"] for box in drawing.boxes if box["isStack"] and box["shape"] == "terminal"]
        assert stacks == ["past_key_values × 48", "present × 48"]


class TestFolding:
    RESHAPE = """
        [shape] s = Shape(x)
        [first] b = Gather(s, zero)
        [target] t = Concat <axis = 0> (b, rest)
        [reshape] r = Reshape(x, t)
        [relu] y = Relu(r)
    """
    SIZES = "int64[1] zero = {0}, int64[1] rest = {-1}"

    def test_shape_arithmetic_is_a_chip_on_its_consumer(self):
        drawing = draw(parsed(self.RESHAPE, weights=self.SIZES), simplify=False)
        assert drawing.titles == ["x", "Reshape", "ReLU", "y"]
        assert drawing.titled("Reshape")["chip"]["lines"] == ["+ 3 shape ops"]

    def test_operators_on_weights_alone_are_a_chip_too(self):
        body = "t = Transpose(w)\n [m] m = MatMul(x, t)\n y = Relu(m)"
        drawing = draw(parsed(body, "float[1, 2] x", "float[1, 1] y", "float[1, 2] w = {1, 2}"), **EVERYTHING)
        product = drawing.box_of("m")
        assert (product["chip"]["lines"], product["lines"][0]) == (["+ Transpose"], "1×2")

    def test_focus_reveals_what_is_folded(self):
        view = opscope.show(parsed(self.RESHAPE, weights=self.SIZES))
        view.focus("first")
        assert assert_sound(view).titles == ["x", "Shape", "Gather", "Concat", "Reshape", "ReLU", "y"]

    def test_an_output_and_its_producer_are_never_folded(self):
        body = "s = Shape(x)\n y = Gather(s, zero)"
        drawing = draw(parsed(body, outputs="int64[1] y, int64[1] rest", weights=self.SIZES))
        assert set(drawing.titled_lines()) == {("Gather", "y"), ("rest", "rest")}

    def test_a_change_among_folded_operators_is_shown_with_its_line_to_the_rest(self):
        body = "a = {}(w)\n t = Transpose(a)\n m = MatMul(x, t)\n y = Relu(m)"
        ends = "float[1, 2] x", "float[1, 1] y", "float[1, 2] w = {1, 2}"
        drawing = draw(
            {op: parsed(body.format(op), *ends) for op in ("Abs", "Neg")}, step="Neg", simplify=False
        )
        assert {("Neg", "Transpose"), ("Transpose", "MatMul")} <= set(drawing.titled_lines())

    def test_the_assertions_of_a_pytorch_export_are_folded(self):
        torch = pytest.importorskip("torch")

        class Cast(torch.nn.Module):
            def forward(self, x):
                return x.to(torch.float16).relu()

        view = opscope.show(Cast(), torch.ones(2))
        assert assert_sound(view).titles[1:-1] == ["to", "ReLU"]


class TestRegions:
    def test_branches_are_named_groups_with_lines_for_outer_values(self):
        drawing = draw(examples.control_flow())
        frames = [box["title"] for box in drawing.boxes if box["shape"] == "frame"]
        assert frames == ["Loop", "body", "If", "then_branch", "else_branch"]
        assert {("x", "+"), ("Loop", "ReLU"), ("Loop", "Neg")} <= set(drawing.titled_lines())

    def test_a_closed_region_keeps_the_lines_of_its_outer_values(self):
        assert ("x", "Loop") in draw(examples.control_flow(), **CLOSED).titled_lines()

    def test_a_call_leads_to_its_function(self):
        view = opscope.show(examples.control_flow())
        view.function = Drawing(view).box_of("activate")["callee"]
        assert assert_sound(view).titles == ["input", "Mul", "Tanh", "output"]

    def test_a_fused_function_is_named_by_what_it_holds(self):
        drawing = draw("""
            def @main(%x: Tensor[(1, 3, 8, 8), float32], %w: Tensor[(3, 3, 1, 1), float32]) {
              %2 = fn (%p0, %p1, Primitive=1) {
                %0 = nn.conv2d(%p0, %p1, kernel_size=[1, 1]);
                %1 = add(%0, %p0);
                nn.relu(%1)
              };
              %2(%x, %w)
            }
        """)
        assert drawing.titles == ["x", "w", "conv2d + add + relu", "output"]

    def test_a_fusion_shows_each_new_function_closed_even_on_weights_alone(self):
        drawing = draw(examples.compiler_passes(), step="fused", simplify=False)
        added = [box for box in drawing.boxes if box["status"] == "added"]
        assert {box["shape"] for box in added} == {"group"}
        assert len(added) == len(opscope.find(drawing.model, "kind:call"))
        assert nx.is_weakly_connected(nx.DiGraph(drawing.lines()))


class TestRealModels:
    def assert_tells_the_architecture(self, path, stack):
        drawing = draw(path)
        assert 8 <= len(drawing.boxes) <= 60
        assert stack is None or stack in drawing.titles

    def test_minilm(self, minilm_path):
        self.assert_tells_the_architecture(minilm_path, "Transformer layer × 6")

    def test_what_the_inputs_data_reaches_is_never_folded_and_the_rest_is(self, minilm_path):
        drawing = Drawing(opscope.show(minilm_path, simplify=False))
        reached = set()
        for node in drawing.model.main.nodes:
            if node.kind == "input" or (
                node.op != "Shape" and any(value.producer in reached for value in node.inputs)
            ):
                reached.add(node)
        # The learned positions are part of the architecture, though only the input's shape reaches them.
        assert drawing.unfolded == {*reached, drawing.model["/embeddings/position_embeddings/Gather"]}

    def test_piper(self, piper_path):
        self.assert_tells_the_architecture(piper_path, None)

    @pytest.mark.parametrize(
        ("name", "stack"),
        [
            ("gpt2_12", "Transformer layer × 12"),
            ("llama_24_kv_cache", "Transformer layer × 24"),
            ("llama_32", "Transformer layer × 32"),
            ("llama_126", "Transformer layer × 126"),
        ],
    )
    def test_exported_transformers(self, shared, name, stack):
        self.assert_tells_the_architecture(shared / "onnx" / f"{name}.onnx.gz", stack)
