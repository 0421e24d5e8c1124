"""Runs of JAX functions and modules, against calling them."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose

import opscope
from opscope import OpscopeError
from tests.formats import jax_models as models
from tests.formats.jax_models import KEY, mlp, random
from tests.widget.drawing import assert_sound

PARAMS, X = models.mlp_params(), random(2, 4)


def close(found, expected):
    assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def test_every_value_is_that_of_the_function():
    run = opscope.run(jax.jit(mlp), (PARAMS, np.asarray(X, "float64")))
    close(run.outputs[0], mlp(PARAMS, X))
    close(run[opscope.find(run.model, "op:dot_general")[0]], X @ PARAMS["hidden"]["w"])
    close(run["hidden.w"], PARAMS["hidden"]["w"])
    assert_sound(opscope.show(run))


def test_a_module_gives_what_its_layers_give():
    module = nn.Sequential([nn.Dense(8), nn.LayerNorm(), nn.gelu, nn.Dense(3)])
    variables = module.init(KEY, X)
    result, state = module.apply(variables, X, capture_intermediates=True)
    run = opscope.run(module, (variables, X))
    close(run.outputs["output"], result)
    close(run["layers_1"], state["intermediates"]["layers_1"]["__call__"][0])
    assert "freshly initialized" in repr(opscope.run(module, (2, 4)))


def test_a_run_in_training_mode_leaves_the_statistics_and_the_random_state():
    module = nnx.Sequential(nnx.BatchNorm(4, rngs=nnx.Rngs(0)), nnx.Dropout(0.5, rngs=nnx.Rngs(1)))
    run = opscope.run(module, X)
    assert not module.layers[0].mean[...].any()
    close(run.outputs[0], module(X))


@pytest.mark.parametrize("reverse", [False, True])
def test_a_value_inside_a_scan_has_an_axis_for_the_turns(reverse):
    def function(params, x):
        return jax.lax.scan(lambda h, w: (jnp.tanh(h @ w), h @ w * 2), x, params["w"], reverse=reverse)

    params = {"w": random(5, 4, 4)}
    last, doubled = function(params, X)
    run = opscope.run(function, (params, X))
    close(run.outputs[0], last)
    close(run.outputs[1], doubled)
    close(2 * run[opscope.find(run.model, "op:dot_general")[0]], doubled)
    assert_sound(opscope.show(run))


def test_only_the_branch_that_is_taken_is_seen():
    x = abs(random(4, 4))
    run = opscope.run(models.controlled, (x, np.bool_(True)))
    close(run.outputs[0], models.controlled(x, True))
    close(run[opscope.find(run.model, "op:sin")[0]], run.outputs[0])
    with pytest.raises(OpscopeError, match="not seen"):
        run[opscope.find(run.model, "op:dot_general")[-1]]
    assert "while loop" in repr(run)


def test_nan_is_found_where_it_arises_and_not_where_jax_holds_one_ready():
    def function(x):
        return jax.lax.scan(lambda h, _: (jnp.log(h) - h.var(), None), x, length=4)[0]

    assert opscope.run(lambda x: x.var(), X).first_nonfinite is None
    assert opscope.run(function, abs(X) + 1).first_nonfinite.op == "log"


def test_gradients_are_those_of_jax_grad():
    run = opscope.run(mlp, (PARAMS, X), loss=lambda y: (y**2).sum())
    of_params, of_x = jax.grad(models.mlp_loss, (0, 1))(PARAMS, X)
    close(run.gradient("hidden.w"), of_params["hidden"]["w"])
    close(run.gradient("x"), of_x)
    close(run.gradient(run.model.main.outputs[0]), 2 * mlp(PARAMS, X))
    with pytest.raises(OpscopeError, match="one real number"):
        opscope.run(mlp, (PARAMS, X), loss=lambda y: y)


def test_gradients_keep_custom_rules_and_pass_through_scans():
    reversed_ = jax.custom_vjp(lambda x: x)
    reversed_.defvjp(lambda x: (x, None), lambda _, gradient: (-3 * gradient,))

    def function(params, x):
        last, sums = models.stacked(params, reversed_(x) + x + jax.nn.relu(x * 0) + jax.lax.stop_gradient(x))
        return {"last": last, "sums": sums}

    def loss(result):
        return result["last"].sum() + result["sums"][1]

    params = {"w": random(3, 4, 4)}
    run = opscope.run(function, (params, X), loss=loss)
    of_params, of_x = jax.grad(lambda *args: loss(function(*args)), (0, 1))(params, X)
    close(run.gradient("w"), of_params["w"])
    close(run.gradient("x"), of_x)


def test_compare_blames_the_layer_that_differs():
    rounded = {**PARAMS, "out": jax.tree.map(lambda it: it.round(1), PARAMS["out"])}
    comparison = opscope.compare(opscope.run(mlp, (PARAMS, X)), opscope.run(mlp, (rounded, X)))
    assert comparison.worst[0].scope == ("out",)
    expected = jnp.linalg.norm(mlp(rounded, X) - mlp(PARAMS, X)) / jnp.linalg.norm(mlp(PARAMS, X))
    assert comparison.errors["output"] == pytest.approx(float(expected), rel=1e-3)
    assert_sound(opscope.show(comparison))


def test_what_has_no_numbers_cannot_be_run():
    with pytest.raises(OpscopeError, match="only a shape"):
        opscope.run(mlp, (jax.eval_shape(models.mlp_params), X))
    with pytest.raises(OpscopeError, match="keeps no code"):
        opscope.run(opscope.load(mlp, (PARAMS, X)), X)
