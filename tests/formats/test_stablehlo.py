"""StableHLO as text, bytecode and JAX's objects. Each load starts MLIR's parser, so they are few."""

import gzip
import io
import pickle
import random
import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest

import opscope
from opscope import OpscopeError
from opscope.formats.stablehlo.parsing import Parser
from opscope.ir import limits
from tests.formats import jax_models as models
from tests.formats.fuzzing import read_mutant, seeds
from tests.formats.jax_models import LAYERS, TOKENS, floats, mlp, size_of
from tests.widget.drawing import Drawing, assert_sound

PARAMS, X = models.mlp_params(), floats(2, 4)
WRITTEN = """// def @main(%x) is how Relay would start.
func.func @main(%x: tensor<?x2xf32> loc("x")) -> tensor<?x3xf32> {
  %w = stablehlo.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
    : (tensor<?x2xf32>, tensor<2x3xf32>) -> tensor<?x3xf32> loc("net/fc/dot"("model.py":3:4))
  %1 = call @helper(%0) : (tensor<?x3xf32>) -> tensor<?x3xf32>
  %2 = "acme.swizzle"(%1) {k = 3 : i32} : (tensor<?x3xf32>) -> tensor<?x3xf32>
  return %2 : tensor<?x3xf32>
}
func.func private @helper(%a: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %0 = math.exp %a : tensor<?x3xf32>
  return %0 : tensor<?x3xf32>
}
"""


def function_of(body):
    return f"func.func @main(%a: tensor<4xf32>) -> tensor<4xf32> {{\n{body}\nreturn %a : tensor<4xf32>\n}}\n"


def bytecode_of(lowered):
    lowered.compiler_ir().operation.write_bytecode(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(scope="module")
def lowered():
    return jax.jit(mlp).lower(PARAMS, X)


@pytest.fixture(scope="module")
def exported():
    return jax.export.export(jax.jit(mlp))(PARAMS, X)


@pytest.mark.parametrize(
    "form",
    [
        lambda lowered, exported: lowered,
        lambda lowered, exported: lowered.as_text(debug_info=True),
        lambda lowered, exported: gzip.compress(bytecode_of(lowered)),
        lambda lowered, exported: exported,
        lambda lowered, exported: exported.mlir_module_serialized,
        lambda lowered, exported: exported.serialize(),
    ],
    ids=["lowered", "text", "bytecode", "exported", "portable", "serialized"],
)
def test_every_form_gives_the_same_model(form, lowered, exported):
    model = opscope.load(form(lowered, exported))
    assert (model.format, model.name) == ("stablehlo", "mlp")
    assert [(value.name, value.shape) for value in model.main.inputs] == [("x", (2, 4))]
    assert (opscope.cost(model).params, opscope.cost(model).macs) == (size_of(PARAMS), 2 * 40 * 7)
    first = opscope.find(model, "op:dot_general")[0]
    assert (first.op, first.scope, first.span.name) == ("stablehlo.dot_general", ("hidden",), models.__file__)


def test_a_written_module_as_windows_saves_it(tmp_path):
    (path := tmp_path / "net.mlir").write_bytes(b"\xef\xbb\xbf" + WRITTEN.replace("\n", "\r\n").encode())
    model = opscope.load(path)
    assert list(model.functions) == ["main", "helper"]
    [product], [other] = opscope.find(model, "op:dot_general"), opscope.find(model, "op:acme.swizzle")
    assert (product.scope, str(product.span)) == (("net", "fc"), "model.py:3")
    assert (other.attrs, other.outputs[0].shape) == ({"k": 3}, (None, 3))
    assert "acme.swizzle" in Drawing(opscope.show(model)).titles
    cost = opscope.cost(model, dims={"x": (5, 2)})
    assert (cost.macs, cost.activation_bytes) == (5 * 6, 2 * 5 * 3 * 4)


def test_text_without_names_is_still_a_figure():
    function, variables = models.gpt()
    model = opscope.load(jax.jit(function).lower(variables, TOKENS).as_text())
    assert len(model.main.inputs) == len(jax.tree.leaves(variables)) + 1
    assert Drawing(opscope.show(model)).titles[1:3] == ["Embedding", f"Transformer layer × {LAYERS}"]


def test_loops_and_branches_are_regions():
    model = opscope.load(jax.jit(models.controlled).lower(floats(4, 4), True))
    controls = opscope.find(model, "kind:control")
    assert [list(node.regions) for node in controls] == [["cond", "body"]] * 2 + [["branch_0", "branch_1"]]
    assert [node.attrs.get("trip_count") for node in controls] == [None, 5, None]
    assert opscope.cost(model).macs == (5 + 1) * 4**3
    assert_sound(opscope.show(model, expanded="all"))


def test_dynamic_dimensions_are_inferred_through_a_scan():
    function, variables = models.gpt(is_scanned=True)
    tokens = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, n"), jnp.int32)
    exported = jax.export.export(jax.jit(function))(variables, tokens)
    model = opscope.load(exported)
    assert model.main.outputs[0].shape == ("batch", "n", models.WORDS)
    view = opscope.show(model)
    assert f"Transformer layer × {LAYERS}" in Drawing(view).titles
    assert_sound(view)
    for source, dims in ((model, {"batch": 3, "n": 7}), (exported.mlir_module(), {"tokens": (3, 7)})):
        cost = opscope.cost(source, dims=dims)
        assert (cost.macs, len(cost.uncounted)) == (models.gpt_macs(3, 7), 0)


def test_large_constants_are_read_only_when_asked_for(monkeypatch):
    tasks, ask = [], Parser._ask
    monkeypatch.setattr(Parser, "_ask", lambda parser, task: tasks.append(task) or ask(parser, task))
    params = jax.tree.map(lambda it: it.astype(jnp.bfloat16), PARAMS)
    model = opscope.load(jax.jit(partial(mlp, params)).lower(X))
    opscope.show(model)
    assert opscope.cost(model).params == size_of(params)
    assert tasks == ["describe"]
    [weight] = opscope.find(pickle.loads(pickle.dumps(model)), "kind:constant shape:4x40")
    assert weight.outputs[0].data().dtype == ml_dtypes.bfloat16
    np.testing.assert_array_equal(weight.outputs[0].data(), params["hidden"]["w"])


def test_constants_of_every_kind():
    written = {
        "dense<[1.5, 0x7F80]> : tensor<2xbf16>": [1.5, float("inf")],
        "dense<[true, false]> : tensor<2xi1>": [True, False],
        "dense<200> : tensor<2xui8>": [200, 200],
        "dense<[-3, 1]> : tensor<2xi4>": [-3, 1],
        "dense<[(1.0, 2.0), (0.0, -1.0)]> : tensor<2xcomplex<f32>>": [1 + 2j, -1j],
        "dense_resource<kept> : tensor<2xf32>": [1.0, 2.0],
    }
    lines = [f"%{at} = stablehlo.constant {text}" for at, text in enumerate(written)]
    lines += ["%lost = stablehlo.constant dense_resource<__elided__> : tensor<2xf32>"]
    lines += [
        "%q = stablehlo.uniform_quantize %a : (tensor<4xf32>) -> tensor<4x!quant.uniform<i8:f32, 0.5:3>>"
    ]
    resources = '{-# dialect_resources: { builtin: { kept: "0x040000000000803F00000040" } } #-}'
    model = opscope.load(function_of("\n".join(lines)) + resources)
    *values, lost = (node.outputs[0] for node in opscope.find(model, "kind:constant"))
    assert [value.data().tolist() for value in values] == list(written.values())
    with pytest.raises(OpscopeError, match="not stored"):
        lost.data()
    [quantized] = opscope.find(model, "family:quantization")[0].outputs
    assert (quantized.dtype, quantized.quantization.scale, quantized.quantization.zero_point) == (
        "int8",
        (0.5,),
        (3,),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (function_of("%0 = tosa.abs %a : (tensor<4xf32>) -> tensor<4xf32>"), "line 2.*mlir-print-op-generic"),
        (
            "%0 = stablehlo.add %x, %y : tensor<4xf32>\n%1 = stablehlo.abs %0 : tensor<4xf32>",
            "undeclared SSA",
        ),
        ("module {\n}", "the module is empty"),
        ('"a.b"() ({\n' * 150 + "}) : () -> ()\n" * 150, "nested more than 100 deep"),
        ('"a.b"() ({\n' * 50_000 + "}) : () -> ()\n" * 50_000, "nested"),
    ],
    ids=["dialect", "excerpt", "empty", "deep", "deeper than the stack"],
)
def test_bad_mlir_is_never_taken_for_relay_and_says_what_is_wrong(text, message):
    with pytest.raises(OpscopeError, match=message):
        opscope.load(text)


def test_too_many_nodes_are_refused_in_bytecode_too(monkeypatch, lowered):
    monkeypatch.setattr(limits, "MAX_NODES", 5)
    for source in (lowered.as_text(), bytecode_of(lowered)):
        with pytest.raises(OpscopeError, match="more than 5 nodes"):
            opscope.load(source)


def test_without_jaxlib_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "jaxlib", None)
    with pytest.raises(OpscopeError, match=r'pip install ".\[stablehlo\]"'):
        opscope.load(WRITTEN)


def test_the_command_reads_bytecode(tmp_path, lowered):
    (path := tmp_path / "mlp.mlirbc").write_bytes(bytecode_of(lowered))
    done = subprocess.run([sys.executable, "-m", "opscope", "info", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "dot_general" in done.stdout


@pytest.mark.parametrize("form", ["text", "bytecode", "serialized"])
def test_a_mutated_file_gives_a_model_or_a_named_error(form):
    function, arguments = jax.jit(models.stacked), ({"w": floats(3, 4, 4)}, X)
    whole = {
        "text": lambda: function.lower(*arguments).as_text(debug_info=True).encode(),
        "bytecode": lambda: bytecode_of(function.lower(*arguments)),
        "serialized": lambda: bytes(jax.export.export(function)(*arguments).serialize()),
    }[form]()
    outcomes = set()
    for seed in seeds(8):
        chance, data = random.Random(seed), bytearray(whole)
        if seed % 4 == 3:
            del data[chance.randrange(len(data) // 2) :]
        else:
            place = chance.randrange(len(data))
            data[place] = chance.choice(whole) if seed % 2 else data[place] ^ 1
        outcomes.add(read_mutant(bytes(data), seed) is None)
    assert True in outcomes
