"""With no options given, a model opens like the figure in its paper."""

import networkx as nx
import onnx
import pytest

import opscope
from opscope import examples
from tests.widget.drawing import Drawing, assert_sound

CLOSED = {"expanded": []}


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
    def test_a_closed_group_shows_its_name_class_and_counts(self):
        stem = draw(examples.resnet()).titled("stem")
        # Conv, BatchNormalization and Relu; 16×3×3×3 weights, and a scale and a bias for 16 channels.
        assert (stem["shape"], stem["suffix"], stem["lines"]) == ("group", "Stem", ["3 ops · 464 params"])

    def test_a_chain_of_groups_with_one_child_each_is_one_group(self):
        model = chain(("a.b.c", "Conv"), ("a.b.c", "Relu"), ("d", "Conv"), ("d", "Tanh"))
        assert draw(model, **CLOSED).titles == ["x", "a.b.c", "d", "y"]
        assert draw(model, expanded=["a"]).titles == ["x", "a.b.c", "Conv", "Relu", "d", "y"]

    def test_a_module_of_one_operator_is_that_operator(self):
        box = draw(examples.mlp()).boxes[1]
        assert (box["title"], box["suffix"], box["lines"]) == ("Gemm", "fc1", ["W 128×784 · C 128"])

    def test_a_small_model_opens_whole(self):
        assert {box["shape"] for box in draw(blocks(4)).boxes} == {"terminal", "frame", "operator"}

    def test_a_transformer_opens_as_embedding_one_block_the_rest_and_head(self):
        drawing = draw(examples.transformer(32))
        top = [box["title"] for box in drawing.boxes if box["parent"] == 0]
        assert top == [
            "tokens",
            "embedding",
            "layers.0",
            "layers.1–31 × 31",
            "LayerNormalization",
            "head",
            "logits",
        ]
        assert drawing.titled("layers.0")["shape"] == "frame"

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
    def test_equal_blocks_stack(self):
        stack = draw(blocks(5), **CLOSED).titled("layers.0–4 × 5")
        assert (stack["isStack"], stack["lines"]) == (True, ["15 ops"])

    @pytest.mark.parametrize(
        "odd",
        [
            ("Tanh", {"alpha": 1}),
            ("Relu", {"alpha": 2}),
            ("Relu", {"alpha": 1.0000001}),
            ("Relu", {}),
            ("Relu", {"alpha": 1, "shape": (1, 9)}),
            ("Relu", {"alpha": 1, "dtype": "float16"}),
        ],
        ids=repr,
    )
    def test_a_block_that_differs_stands_alone(self, odd):
        assert draw(blocks(5, odd), **CLOSED).titles == [
            "x",
            "layers.0–1 × 2",
            "layers.2",
            "layers.3–4 × 2",
            "y",
        ]

    def test_a_block_that_is_wired_differently_stands_alone(self):
        model = blocks(3)
        model.add_edges_from([(0, 2), (3, 5), (5, 8)])
        assert draw(model, **CLOSED).titles == ["x", "layers.0–1 × 2", "layers.2", "y"]

    def test_attributes_are_compared_whole_though_shown_shortened(self):
        tables = [[0] * 5000 + [last] for last in (0, 0, 1)]
        model = chain(*((f"h.{n}", op, {"table": table}) for n, table in enumerate(tables) for op in "AB"))
        assert draw(model, **CLOSED).titles == ["x", "h.0–1 × 2", "h.2", "y"]

    @pytest.mark.parametrize(
        ("last", "titles"),
        [
            ("float[2] w2 = {5, 6}, int64[1] axis2 = {0}", ["h.0–2 × 3"]),
            ("float[2] w2 = {5, 6}, int64[1] axis2 = {1}", ["h.0–1 × 2", "h.2"]),
            ("float[1, 2] w2 = {5, 6}, int64[1] axis2 = {0}", ["h.0–1 × 2", "h.2"]),
        ],
    )
    def test_weights_may_differ_in_value_but_settings_may_not(self, last, titles):
        block = '["/h.{0}/Mul"] m{0} = Mul(v{0}, w{0})\n["/h.{0}/Sum"] v{1} = CumSum(m{0}, axis{0})\n'
        weights = "float[2] w0 = {1, 2}, float[2] w1 = {3, 4}, int64[1] axis0 = {0}, int64[1] axis1 = {0}, "
        body = "".join(block.format(n, n + 1) for n in range(3))
        model = parsed(body, "float[2, 2] v0", "float[2, 2] v3", weights + last)
        assert draw(model, **CLOSED).titles == ["v0", *titles, "v3"]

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
        assert {"past.0–4.key × 5", "past.5.key"} <= set(draw(model, expanded=["cache"]).titles)
        assert "past.3.key" in draw(model, expanded="all").titles

    def test_the_inputs_and_outputs_of_a_cache_stack(self, shared):
        drawing = Drawing(opscope.show(shared / "onnx" / "llama_24_kv_cache.onnx.gz"))
        stacks = [box["title"] for box in drawing.boxes if box["isStack"] and box["shape"] == "terminal"]
        assert stacks == [
            f"{name}.0–23.{part} × 24" for name in ("past_key_values", "present") for part in ("key", "value")
        ]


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
        drawing = draw(parsed(self.RESHAPE, weights=self.SIZES))
        assert drawing.titles == ["x", "Reshape", "Relu", "y"]
        assert drawing.titled("Reshape")["chip"]["lines"] == ["+ 3 shape ops"]

    def test_operators_on_weights_alone_are_a_chip_too(self):
        body = "t = Transpose(w)\n m = MatMul(x, t)\n y = Relu(m)"
        drawing = draw(parsed(body, "float[1, 2] x", "float[1, 1] y", "float[1, 2] w = {1, 2}"))
        product = drawing.titled("MatMul")
        assert (product["chip"]["lines"], product["lines"]) == (["+ Transpose"], ["W 2×1"])

    def test_focus_reveals_what_is_folded(self):
        view = opscope.show(parsed(self.RESHAPE, weights=self.SIZES))
        view.focus("first")
        assert assert_sound(view).titles == ["x", "Shape", "Gather", "Concat", "Reshape", "Relu", "y"]

    def test_an_output_and_its_producer_are_never_folded(self):
        body = "s = Shape(x)\n y = Gather(s, zero)"
        drawing = draw(parsed(body, outputs="int64[1] y, int64[1] rest", weights=self.SIZES))
        assert set(drawing.titled_lines()) == {("Gather", "y"), ("rest", "rest")}

    def test_a_change_among_folded_operators_is_shown_with_its_line_to_the_rest(self):
        body = "a = {}(w)\n t = Transpose(a)\n m = MatMul(x, t)\n y = Relu(m)"
        ends = "float[1, 2] x", "float[1, 1] y", "float[1, 2] w = {1, 2}"
        drawing = draw({op: parsed(body.format(op), *ends) for op in ("Abs", "Neg")}, step="Neg")
        assert {("Neg", "Transpose"), ("Transpose", "MatMul")} <= set(drawing.titled_lines())

    def test_blocks_are_compared_after_folding(self):
        body = """
            ["/h.0/Shape"] s = Shape(x)
            ["/h.0/Reshape"] a = Reshape(x, s)
            ["/h.0/Relu"] b = Relu(a)
            ["/h.1/Reshape"] c = Reshape(b, s)
            ["/h.1/Relu"] y = Relu(c)
        """
        assert draw(parsed(body), **CLOSED).titles == ["x", "h.0–1 × 2", "y"]

    def test_the_assertions_of_a_pytorch_export_are_folded(self):
        torch = pytest.importorskip("torch")

        class Cast(torch.nn.Module):
            def forward(self, x):
                return x.to(torch.float16).relu()

        view = opscope.show(Cast(), torch.ones(2))
        assert opscope.find(view.model, "assert")
        assert assert_sound(view).titles[1:-1] == ["to", "relu"]


class TestRegions:
    def test_branches_are_named_groups_with_lines_for_outer_values(self):
        drawing = draw(examples.control_flow())
        frames = [box["title"] for box in drawing.boxes if box["shape"] == "frame"]
        assert frames == ["Loop", "body", "If", "then_branch", "else_branch"]
        assert {("x", "Add"), ("Loop", "Relu"), ("Loop", "Neg")} <= set(drawing.titled_lines())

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
        drawing = draw(examples.compiler_passes(), step="fused")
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
        self.assert_tells_the_architecture(minilm_path, "layer.1–5 × 5")

    def test_what_the_inputs_data_reaches_is_never_folded_and_the_rest_is(self, minilm_path):
        drawing = Drawing(opscope.show(minilm_path))
        reached = set()
        for node in drawing.model.main.nodes:
            if node.kind == "input" or (
                node.op != "Shape" and any(value.producer in reached for value in node.inputs)
            ):
                reached.add(node)
        assert drawing.unfolded == reached

    def test_piper(self, piper_path):
        self.assert_tells_the_architecture(piper_path, None)

    @pytest.mark.parametrize(
        ("name", "stack"),
        [
            ("gpt2_12", "h.1–11 × 11"),
            ("llama_24_kv_cache", "layers.1–23 × 23"),
            ("llama_32", "layers.1–31 × 31"),
            ("llama_126", "layers.1–125 × 125"),
        ],
    )
    def test_exported_transformers(self, shared, name, stack):
        self.assert_tells_the_architecture(shared / "onnx" / f"{name}.onnx.gz", stack)
