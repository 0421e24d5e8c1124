"""`run`, `compare` and `profile` on TFLite models."""

import numpy as np
import pytest

import opscope
from opscope import OpscopeError
from opscope.running.records import place_of
from tests.formats.tflite_files import File, table

interpreter = pytest.importorskip("ai_edge_litert.interpreter")

WEIGHTS = np.random.default_rng(0).integers(-127, 128, (4, 4)) / 128
X = np.array([[0.5, -0.25, 0.75, -1.0]])


def network(is_quantized):
    file = File()

    def kind(scale, zero_point=0):
        scales = table("QuantizationParameters", scale=[scale], zeroPoint=[zero_point])
        return {"type": "INT8", "quantization": scales} if is_quantized else {}

    stored = (WEIGHTS * 128).astype(np.int8) if is_quantized else WEIGHTS.astype(np.float32)
    operands = [file.input(**kind(1 / 64, 3)), file.tensor("w", (4, 4), data=stored, **kind(1 / 128)), -1]
    dense = file.tensor("net/dense/MatMul", **kind(1 / 8))
    file.operator("FULLY_CONNECTED", operands, dense, table("FullyConnectedOptions"))
    file.operator("RELU", [dense], file.tensor("net/relu/Relu", **kind(1 / 8)))
    return file


def test_values_are_the_arithmetics():
    run = opscope.run(network(False).bytes(), X)
    np.testing.assert_allclose(run["net/dense/MatMul"], X @ WEIGHTS.T, rtol=1e-6)
    np.testing.assert_allclose(run.outputs[0], np.maximum(X @ WEIGHTS.T, 0), rtol=1e-6)


def test_real_inputs_are_quantized_and_results_compared_dequantized():
    floats, integers = (opscope.run(network(it).bytes(), X) for it in (False, True))
    assert integers["x"].tolist() == [[35, -13, 51, -61]]
    exact, stored = X @ WEIGHTS.T, integers["net/dense/MatMul"]
    assert stored.tolist() == np.round(exact * 8).tolist()
    assert (
        integers._values[place_of(integers.model["net/dense/MatMul"].outputs[0])].summary.low
        == stored.min() / 8
    )
    comparison = opscope.compare(floats, integers)
    assert comparison.worst[0].op == "FULLY_CONNECTED"
    error = np.linalg.norm(stored / 8 - exact) / np.linalg.norm(exact)
    assert comparison.errors["net/dense/MatMul"] == pytest.approx(error, rel=1e-4)


def test_a_failure_names_its_node_and_keeps_what_ran():
    file = network(False)
    file.operator("CUSTOM", file.graph.outputs, "mine", custom="Mine")
    with pytest.raises(OpscopeError, match=r"failed at Mine 'mine': .*unresolved custom op") as caught:
        opscope.run(file.bytes(), X)
    np.testing.assert_allclose(caught.value.run["net/dense/MatMul"], X @ WEIGHTS.T, rtol=1e-6)


def test_each_operator_is_timed():
    profile = opscope.profile(network(True).bytes())
    assert list(profile.seconds) == ["net/dense/MatMul", "net/relu/Relu"]
    assert min(profile.seconds.values()) > 0
    assert profile.peak_bytes == 8


@pytest.mark.parametrize("name", ["pretrainedResnet_quant.tflite", "trained_lstm_int8.tflite"])
def test_deployed_models_give_the_interpreters_outputs(shared, name):
    run = opscope.run(shared / "tflite" / name)
    plain = interpreter.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    own = interpreter.Interpreter(str(shared / "tflite" / name), experimental_op_resolver_type=plain)
    own.allocate_tensors()
    own.set_tensor(own.get_input_details()[0]["index"], run[run.model.main.inputs[0]])
    own.invoke()
    assert np.array_equal(run.outputs[0], own.get_tensor(own.get_output_details()[0]["index"]))
    assert len(opscope.profile(run.model).seconds) == len(opscope.find(run.model, "kind:op"))
