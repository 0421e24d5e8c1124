"""A sample of the sweep in `__main__`."""

import re

import pytest

pytest.importorskip("onnxruntime")
pytest.importorskip("ai_edge_litert")

from opscope.formats.onnx.inference import movement
from tests.oracle import litert, onnx_operators, onnx_sweeps
from tests.oracle.onnx_forms import FORMS
from tests.oracle.tally import Tally


def assert_true_and_known(tally, at_least):
    assert tally.wrong == []
    assert tally.compared["sized"] >= at_least
    assert tally.compared["macs"] > 0
    assert len(tally.unknown["sized"]) < tally.compared["sized"] / 100


def test_random_onnx_graphs():
    onnx_sweeps.check_random_graphs(range(60), tally := Tally())
    assert_true_and_known(tally, 5000)
    assert tally.compared["stages"] > 30


def test_each_operators_examples():
    cases = [case for case in onnx_operators.operator_cases() if "expanded" not in case.name]
    onnx_operators.check_operators(cases, tally := Tally())
    assert tally.wrong == []
    assert tally.compared["sized"] > 1000
    assert tally.unknown["macs"] == []
    assert [it for it in tally.unknown["symbolic"] if re.search(r"of (STFT|OneHot|GridSample) ", it)] == []


def test_the_oracle_notices_a_slice_that_is_taken_to_fit(monkeypatch):
    monkeypatch.setattr(movement, "_slice_length", lambda size, start, end, step: size)
    monkeypatch.setattr(movement, "_sliced_range", lambda size, start, end, step: range(size))
    onnx_sweeps.check_random_graphs(range(12), tally := Tally())
    assert {line.partition(",")[0] for line in tally.wrong} >= {"symbolic", "sized", "macs"}


@pytest.mark.parametrize(
    ("name", "dynamo", "dynamic", "forms"),
    [
        ("truncated", False, True, ["as exported", "dynamic"]),
        ("pyramid", False, True, FORMS),
        ("pyramid", True, True, ["as exported"]),
        ("unrolled", False, True, ["as exported"]),
        ("bert", False, True, FORMS),
        ("swin", False, False, ["as exported"]),
    ],
)
def test_pytorch_exports(name, dynamo, dynamic, forms):
    pytest.importorskip("transformers")
    from tests.oracle.onnx_exports import exported

    tally = Tally()
    assert onnx_sweeps.check_forms(name, *exported(name, dynamo, dynamic), tally, forms) == []
    # A static quantizer also quantizes the arithmetic that gives a Resize its size, which is not followed.
    tally.unknown["sized"] = [it for it in tally.unknown["sized"] if not re.match("pyramid, Q", it)]
    assert tally.unknown["sized"] == []
    assert_true_and_known(tally, 30)
    assert tally.unknown["macs"] == tally.unknown["stages"] == []


@pytest.mark.parametrize("name", onnx_sweeps.DEPLOYED)
def test_deployed_onnx_models(shared, name):
    tally = Tally()
    assert onnx_sweeps.check_forms(name, *onnx_sweeps.deployed(shared, name), tally, ["as exported"]) == []
    assert_true_and_known(tally, 3)
    assert tally.unknown["sized"] == tally.unknown["macs"] == []


def test_random_tflite_graphs():
    litert.check_random_graphs(range(60), tally := Tally())
    assert_true_and_known(tally, 2000)


@pytest.mark.parametrize("name", litert.DEPLOYED)
def test_deployed_tflite_models(shared, name):
    litert.check_deployed(shared, name, tally := Tally())
    assert_true_and_known(tally, 8)
