"""JAX's functions, jaxprs and modules, against JAX, Flax and Equinox themselves."""

import copy
import inspect
import pickle
from functools import partial

import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import opscope
from opscope import OpscopeError
from tests.formats import jax_models as models
from tests.formats.jax_models import KEY, LAYERS, TOKENS, WIDTH, floats, mlp, random, size_of
from tests.relayviz_support import assert_round_trip
from tests.structure.checks import assert_well_formed
from tests.widget.drawing import Drawing, assert_sound

PARAMS, X = models.mlp_params(), random(2, 4)


def ops(model, query):
    return [node.op for node in opscope.find(model, f"kind:op {query}")]


def weights(model):
    return {node.name: node.outputs[0] for node in model.nodes() if node.op == "Parameter"}


class TestSources:
    @pytest.mark.parametrize(
        "given",
        [
            lambda: (mlp, (PARAMS, X)),
            lambda: (mlp, {"params": PARAMS, "x": np.asarray(X)}),
            lambda: (jax.jit(mlp), (PARAMS, X)),
            lambda: (partial(mlp, PARAMS), (2, 4)),
            lambda: (lambda x: mlp(PARAMS, x), np.ones((2, 4))),
            lambda: (jax.make_jaxpr(mlp)(PARAMS, X),),
            lambda: (jax.jit(mlp).trace(PARAMS, X),),
        ],
    )
    def test_a_parameter_tree_is_weights_under_its_paths(self, given):
        model = opscope.load(*given())
        assert model.format == "jax"
        assert set(weights(model)) == {"hidden.w", "hidden.b", "out.w", "out.b"}
        assert [(value.name, value.shape) for value in model.main.inputs] == [("x", (2, 4))]
        assert [node.scope for node in opscope.find(model, "op:dot_general")] == [("hidden",), ("out",)]
        assert (opscope.cost(model).params, opscope.cost(model).macs) == (size_of(PARAMS), 2 * 40 * 7)

    def test_weights_give_their_data_until_they_are_deleted(self):
        params = models.mlp_params()
        found = weights(opscope.load(mlp, (params, X)))
        np.testing.assert_array_equal(found["out.w"].data(), params["out"]["w"])
        params["out"]["w"].delete()
        with pytest.raises(OpscopeError, match="deleted"):
            found["out.w"].data()

    def test_one_array_at_two_paths_is_two_weights(self):
        params = [jnp.ones((4, 4))] * 2
        model = opscope.load(lambda params, x: x @ params[0] @ params[1], (params, X))
        assert list(weights(model)) == ["params.0", "params.1"]
        assert opscope.cost(model).params == size_of(params)

    def test_shapes_stand_for_arrays_larger_than_any_memory(self):
        model = opscope.load(nn.Dense(10**6), floats(10**5, 10**6))
        assert (opscope.cost(model).params, opscope.cost(model).macs) == (10**12 + 10**6, 10**17)

    def test_symbolic_dimensions_keep_their_names(self):
        function, variables = models.gpt()
        tokens = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, n"), jnp.int32)
        model = opscope.load(function, (variables, tokens))
        assert model.main.outputs[0].shape == ("batch", "n", models.WORDS)
        assert opscope.cost(model, dims={"batch": 3, "n": 7}).macs == models.gpt_macs(3, 7)
        assert opscope.find(model, "block:attention")

    def test_a_span_is_the_users_line(self):
        first = opscope.find(opscope.load(mlp, (PARAMS, X)), "op:dot_general")[0].span
        assert (first.name, first.line) == (models.__file__, inspect.getsourcelines(mlp)[1] + 1)

    def test_results_are_named_by_their_paths(self):
        model = opscope.load(lambda x: {"logits": jnp.sin(x), "pair": (x * 2, None, "text")}, X)
        assert [node.name for node in opscope.find(model, "kind:output")] == ["logits", "pair.0"]

    @pytest.mark.parametrize(
        ("given", "message"),
        [
            (lambda: (lambda x: x @ x, X), r"test_jax.py:\d+: TypeError: dot_general"),
            (lambda: (lambda x: x if x.sum() else -x, X), r"float32\[\]\. JAX traces with shapes"),
            (lambda: (nn.Dense(3),), "Give example inputs"),
            (lambda: (models.Vision, X), "is a class"),
            (lambda: (jax.jit(jnp.sin).lower(X).compile(),), r"before `\.compile\(\)`"),
            (lambda: (str(jax.make_jaxpr(mlp)(PARAMS, X)),), "a printed jaxpr"),
            (lambda: (jax.jit(jnp.sin).lower(X).as_text("hlo"),), "XLA's HLO"),
        ],
    )
    def test_what_cannot_be_shown_says_why(self, given, message):
        with pytest.raises(OpscopeError, match=message):
            opscope.load(*given())

    def test_a_few_lines_cannot_describe_a_model_past_the_limit(self):
        function = jnp.sin
        for _ in range(22):
            function = jax.jit(partial(lambda inner, x: inner(inner(x)), function))
        with pytest.raises(OpscopeError, match="more than 1,000,000 nodes"):
            opscope.load(function, X)


class TestModules:
    def test_linen_gives_scopes_classes_and_its_own_count(self):
        model = opscope.load(models.Gpt(), TOKENS)
        assert model.name == "Gpt"
        assert model.scope_classes["layers_1", "attn"] == "MultiHeadDotProductAttention"
        assert weights(model)["layers_1.attn.query.kernel"].shape == (WIDTH, models.HEADS, 4)
        assert opscope.cost(model).params == size_of(models.gpt()[1])
        assert opscope.cost(model).macs == models.gpt_macs(*TOKENS.shape)

    def test_linen_takes_variables_in_any_usual_way(self):
        module = nn.Sequential([nn.Dense(3), nn.BatchNorm(use_running_average=False)])
        variables = module.init(KEY, X)
        for given in ((module, (variables, X)), (module.bind(variables), X), (module.apply, (variables, X))):
            model = opscope.load(*given)
            assert model.name == "Sequential"
            assert opscope.cost(model).params == size_of(variables["params"])
            kernel = variables["params"]["layers_0"]["kernel"]
            np.testing.assert_array_equal(weights(model)["layers_0.kernel"].data(), kernel)

    def test_nnx_gives_paths_and_is_left_as_it_was(self):
        module, call = models.ResNet(nnx.Rngs(0)), nnx.Conv.__call__
        model = opscope.load(module, random(2, 8, 8, 3))
        scopes = [node.scope for node in opscope.find(model, "family:convolution")]
        assert scopes == [("stem",), *((f"blocks.{at}", "conv") for at in range(LAYERS))]
        assert model.scope_classes["blocks.2",] == "Residual"
        assert opscope.cost(model).params == size_of(nnx.state(module, nnx.Param))
        assert not module.blocks[0].norm.mean[...].any()
        assert nnx.Conv.__call__ is call
        assert f"Residual block × {LAYERS}" in Drawing(opscope.show(model)).titles

    @pytest.mark.parametrize("wrapped", [lambda it: it, eqx.filter_jit, jax.vmap, eqx.filter_vmap])
    def test_equinox_gives_paths_through_its_transformations(self, wrapped):
        module = eqx.nn.MLP(4, 2, 8, 1, key=KEY)
        model = opscope.load(wrapped(module), X if wrapped in (jax.vmap, eqx.filter_vmap) else X[0])
        assert model.name == "MLP"
        assert [node.scope for node in opscope.find(model, "op:dot_general")] == [
            ("layers.0",),
            ("layers.1",),
        ]
        assert "layers.1.bias" in weights(model)
        assert opscope.cost(model).params == size_of(eqx.filter(module, eqx.is_array))

    def test_named_scopes_nest_and_wrappers_bury_nothing(self):
        doubled = jax.custom_jvp(lambda x: jnp.cos(x))
        doubled.defjvp(lambda primals, tangents: (doubled(*primals), 2 * tangents[0]))

        def function(x):
            with jax.named_scope("outer"), jax.named_scope("inner"):
                x = jax.jit(lambda it: jnp.sin(it))(x)
            return jax.checkpoint(jnp.exp)(doubled(x))

        nodes = [(node.op, node.scope) for node in opscope.load(function, X).main.nodes if node.op]
        assert nodes == [("sin", ("outer", "inner")), ("cos", ()), ("exp", ())]


class TestControl:
    def test_loops_and_branches_are_regions(self):
        model = opscope.load(models.controlled, (floats(4, 4), np.bool_(True)))
        regions = {node.op: list(node.regions) for node in opscope.find(model, "kind:control")}
        assert regions == {"while": ["cond", "body"], "scan": ["body"], "cond": ["branch_0", "branch_1"]}
        cost = opscope.cost(model)
        assert cost.macs == (5 + 1) * 4**3
        assert "number of turns is not known" in str(cost)
        view = opscope.show(model, expanded="all")
        assert "scan × 5" in Drawing(view).titles
        assert_sound(view)

    def test_a_scan_over_layers_reads_and_costs_as_its_layers(self):
        model = opscope.load(models.Gpt(is_scanned=True), TOKENS)
        assert opscope.cost(model).params == size_of(models.gpt()[1])
        assert opscope.cost(model).macs == models.gpt_macs(*TOKENS.shape)
        drawing = Drawing(view := opscope.show(model))
        stack = f"Transformer layer × {LAYERS}"
        assert drawing.titles[:6] == ["tokens", "Embedding", stack, "LayerNorm", "Linear", "output"]
        assert "Attention" in drawing.titles[6:]
        assert_sound(view)
        assert_sound(opscope.show(model, expanded="all", simplify=False))

    def test_a_recurrence_from_zeros_keeps_its_state_in_sight(self):
        def function(params, x):
            return jax.lax.scan(lambda h, w: (jnp.tanh(h @ w) + x, None), jnp.zeros((2, 4)), params["w"])[0]

        titles = Drawing(opscope.show(function, ({"w": floats(5, 4, 4)}, X), expanded="all")).titles
        assert {"carry", "Linear", "Tanh"} <= set(titles)


class TestGrad:
    def test_the_halves_are_groups_and_the_results_are_named_for_their_weights(self):
        model = opscope.load(jax.grad(models.mlp_loss), (PARAMS, X))
        assert ops(model, "scope:forward family:linear") == ["dot_general"] * 2
        assert ops(model, "scope:backward family:linear") == ["dot_general"] * 3
        assert {node.name for node in opscope.find(model, "kind:output")} == {
            f"grad.{it}" for it in weights(model)
        }

    @pytest.mark.parametrize("is_scanned", [False, True])
    def test_the_first_screen_is_the_two_halves(self, is_scanned):
        function, variables = models.gpt(is_scanned)
        view = opscope.show(jax.grad(lambda params, x: (function(params, x) ** 2).sum()), (variables, TOKENS))
        count = len(jax.tree.leaves(variables))
        expected = ["x", "forward", "backward", f"grad × {count}"]
        assert [title for title in Drawing(view).overview if title in expected] == expected
        assert_sound(view)
        assert_well_formed(view.model)

    def test_the_state_of_an_optimizer_is_no_parameter(self):
        def step(params, opt_state, x):
            return jax.tree.map(jnp.add, opt_state, jax.grad(models.mlp_loss)(params, x))

        assert opscope.cost(opscope.load(step, (PARAMS, PARAMS, X))).params == size_of(PARAMS)


@pytest.fixture(scope="module", params=["jax", "stablehlo"])
def read(request):
    if request.param == "jax":
        return lambda function, *args: opscope.load(function, args)
    return lambda function, *args: opscope.load(jax.jit(function).lower(*args))


class TestBothSpellings:
    """What a jaxpr and its StableHLO share."""

    def test_a_transformer_is_its_figure(self, read):
        model = read(*models.gpt(), TOKENS)
        drawing = Drawing(view := opscope.show(model))
        assert drawing.titles[:3] == ["tokens", "Embedding", f"Transformer layer × {LAYERS}"]
        lines = [line for box in drawing.boxes for line in box["lines"]]
        assert any("4 heads · causal" in line for line in lines)
        assert all(opscope.find(model, f"block:{kind}") for kind in ("layernorm", "gelu", "mlp", "softmax"))
        assert_sound(view)
        assert_well_formed(model)

    def test_the_layers_of_a_convolutional_network_have_their_names(self, read):
        module, image = models.Vision(), floats(2, 16, 16, 3)
        variables = jax.eval_shape(module.init, KEY, image)
        model = read(lambda params, x: module.apply(params, x, rngs={"dropout": KEY}), variables, image)
        boxes = Drawing(opscope.show(model, expanded=[], callouts=[])).boxes[1:-1]
        assert [box["title"] for box in boxes] == [
            *("Conv 3×3 / 2", "Depthwise conv 3×3", "AvgPool 2×2 / 2", "Transposed conv 2×2 / 2"),
            *("MaxPool 2×2 / 2", "Global AvgPool", "MLP", "LogSoftmax"),
        ]
        endings = ["+ BatchNorm + ReLU", "+ GroupNorm + SiLU", "+ LeakyReLU"]
        assert all(boxes[at]["lines"][0].endswith(it) for at, it in zip((0, 1, 3), endings, strict=True))
        assert opscope.find(model, "block:dropout")
        assert opscope.cost(model).params == size_of(variables["params"])
        assert opscope.cost(model).macs == 2 * (64 * 8 * 27 + 64 * 8 * 9 + 16 * 8 * 4 * 4 + 4 * 8 + 8 * 3)
        assert opscope.operator_facts(model, opscope.find(model, "family:convolution")[0]).attrs == {
            "Strides": [2, 2],
            "Padding before": [0, 0],
            "Padding after": [1, 1],
            "Num groups": 1,
            "Data format": "NHWC",
        }

    def test_grouped_queries_are_counted(self, read):
        graph, state = nnx.split(nnx.eval_shape(lambda: models.GroupedAttention(nnx.Rngs(0))))
        model = read(lambda params, x: nnx.merge(graph, params)(x), state, floats(2, 5, 32))
        assert len(ops(model, "block:grouped_query block:causal family:linear")) == 6

    def test_layers_under_vmap_are_whole(self, read):
        params, rest = eqx.partition(models.Tagger(KEY), eqx.is_array)
        model = read(lambda params, x: eqx.combine(params, rest)(x), params, np.arange(5))
        assert Drawing(opscope.show(model, expanded=[], callouts=[])).titles == [
            "x",
            "Embedding",
            "MLP",
            "output",
        ]

    def test_activations_are_told_from_near_misses(self, read):
        kinds = {"relu6": jax.nn.relu6, "softplus": jax.nn.softplus, "mish": jax.nn.mish}
        kinds |= {"hardswish": jax.nn.hard_swish, "gelu": partial(jax.nn.gelu, approximate=False)}
        model = read(lambda x: [function(x) for function in kinds.values()], X)
        assert all(opscope.find(model, f"block:{kind}") for kind in kinds)

        def misses(x):
            return jnp.minimum(jnp.maximum(x, 0), 5), jnp.maximum(x, 1), jnp.where(x >= 1, x, 0.1 * x)

        model = read(misses, X)
        assert not opscope.find(model, "block:relu6") + opscope.find(model, "block:leaky_relu")
        assert Drawing(opscope.show(model)).titles.count("ReLU") == 1

    @pytest.mark.parametrize(
        ("function", "shapes"),
        [
            (partial(jnp.einsum, "bqhd,bkhd->bhqk"), [(2, 5, 3, 4), (2, 6, 3, 4)]),
            (partial(jnp.tensordot, axes=2), [(3, 4, 5), (4, 5, 6)]),
            (partial(jax.lax.conv, window_strides=(2, 1), padding="VALID"), [(2, 3, 9, 8), (4, 3, 3, 2)]),
        ],
    )
    def test_macs_are_half_of_xlas_flops(self, read, function, shapes):
        arguments = [floats(*shape) for shape in shapes]
        flops = jax.jit(function).lower(*arguments).cost_analysis()["flops"]
        assert 2 * opscope.cost(read(function, *arguments)).macs == flops

    def test_diff_dot_relayviz_split_and_pickle(self, read):
        def other(params, x):
            return mlp(params, jnp.sin(x))

        model = read(mlp, PARAMS, X)
        [added] = opscope.diff(model, read(other, PARAMS, X)).added
        assert added.op in ("sin", "stablehlo.sine")
        assert "dot_general" in opscope.to_dot(model)
        assert len(opscope.split(model, stages=2).stages) == 2
        scanned = read(*models.gpt(is_scanned=True), TOKENS)
        assert_round_trip(scanned)
        stored = opscope.load(opscope.to_relayviz(scanned))
        for twin in (stored, pickle.loads(pickle.dumps(scanned)), copy.deepcopy(scanned)):
            assert not opscope.diff(scanned, twin)
            assert opscope.cost(twin).macs == models.gpt_macs(*TOKENS.shape)
            assert f"Transformer layer × {LAYERS}" in Drawing(opscope.show(twin)).titles


def test_a_jaxpr_and_its_stablehlo_are_steps():
    function, variables = models.gpt()
    steps = {
        "jaxpr": jax.make_jaxpr(function)(variables, TOKENS),
        "stablehlo": jax.jit(function).lower(variables, TOKENS),
    }
    view = opscope.show(steps)
    view.selected = opscope.find(view.model, "op:dot_general scope:layers_1.up")
    before = Drawing(view).titles
    view.step = "stablehlo"
    assert view.model.format == "stablehlo"
    assert Drawing(view).titles[:6] == before[:6]
    pairs = opscope.diff(*steps.values()).matched
    products = [(old.scope, new.scope) for old, new in pairs if old.op == "dot_general"]
    assert len(products) == 8 * LAYERS + 1
    assert all(old == new for old, new in products)
