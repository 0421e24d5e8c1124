"""`profile` of ONNX models, against the JSON that onnxruntime's profiler writes."""

import gzip
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import opscope
from opscope import OpscopeError, examples
from tests.formats.onnx_models import minilm_feeds, parse


def traced(model, feeds, folder):
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "trace")
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    session.run(None, feeds)
    path = Path(session.end_profiling())
    events = json.loads(path.read_text())
    return path, [event for event in events if event["name"].endswith("_kernel_time")]


def test_fused_kernels_go_to_the_operators_that_they_came_from(minilm_path, tmp_path):
    path, kernels = traced(minilm_path, minilm_feeds(), tmp_path)
    profile = opscope.profile(minilm_path, trace_file=path)
    assert profile.total == pytest.approx(sum(kernel["dur"] for kernel in kernels) * 1e-6)
    assert profile.total == pytest.approx(sum(profile.seconds.values()))
    product = "/encoder/layer.2/intermediate/dense/MatMul"
    (own,) = (kernel for kernel in kernels if kernel["name"] == f"{product}_kernel_time")
    assert profile.seconds[product] == pytest.approx(own["dur"] * 1e-6)
    norms = [it for it in profile._fusions if it.kernel == "LayerNormalization"]
    assert len(norms) == sum(kernel["args"]["op_name"] == "LayerNormalization" for kernel in kernels) > 0
    assert all(len({profile.model[id].scope for id in it.ids}) == 1 for it in norms)
    assert all("LayerNorm" in id for it in norms for id in it.ids)
    assert "assume" not in repr(profile)


@pytest.mark.parametrize("has_names", [True, False])
def test_every_convolution_has_a_time_of_its_own(tmp_path, has_names):
    proto = examples.resnet()
    for node in proto.graph.node:
        node.name = node.name if has_names else ""
    feeds = {proto.graph.input[0].name: np.ones((1, 3, 32, 32), np.float32)}
    path, kernels = traced(proto.SerializeToString(), feeds, tmp_path)
    (tmp_path / "trace.json.gz").write_bytes(gzip.compress(path.read_bytes()))
    for profile in (
        opscope.profile(proto, feeds),
        opscope.profile(proto, trace_file=tmp_path / "trace.json.gz"),
    ):
        convolutions = {node.id for node in opscope.find(profile.model, "op:Conv")}
        assert all(profile.seconds[id] > 0 for id in convolutions)
        assert all(len(convolutions.intersection(it.ids)) <= 1 for it in profile._fusions)
    assert profile.total == pytest.approx(sum(kernel["dur"] for kernel in kernels) * 1e-6)


def test_a_loop_counts_once(tmp_path):
    run = opscope.run(examples.control_flow())
    feeds = {value.name: run[value] for value in run.model.main.inputs}
    path, kernels = traced(examples.control_flow().SerializeToString(), feeds, tmp_path)
    profile = opscope.profile(examples.control_flow(), trace_file=path)
    (loop,) = (kernel for kernel in kernels if kernel["args"]["op_name"] == "Loop")
    assert profile.seconds[opscope.find(run.model, "op:Loop")[0].id] == pytest.approx(loop["dur"] * 1e-6)
    assert profile.total < sum(kernel["dur"] for kernel in kernels) * 1e-6


def test_the_table_has_time_beside_macs():
    profile = opscope.profile(examples.transformer(2))
    header, *rows = (line.split() for line in repr(profile).splitlines()[1:])
    assert header == ["scope", "time", "share", "MACs", "MACs/s"]
    assert {"layers.0", "layers.1", "total"} <= {row[0] for row in rows}
    assert "<td" in profile._repr_html_()


def test_the_peak_is_of_the_tensors_that_live_at_once():
    text = "g (float[N] x) => (float[N] y) { a = Neg(x)  b = Exp(a)  c = Add(a, b)  y = Add(c, x) }"
    assert opscope.profile(parse(text), np.ones(1000)).peak_bytes == 4 * 4000


@pytest.mark.parametrize(
    ("content", "message"),
    [("[{", "not JSON"), ("{}", "no list of events"), ("[]", "no kernel times"), (None, "cannot be read")],
)
def test_a_bad_trace_is_named(tmp_path, content, message):
    if content:
        (tmp_path / "trace.json").write_text(content)
    with pytest.raises(OpscopeError, match=rf"trace\.json: .*{message}"):
        opscope.profile(examples.mlp(), trace_file=tmp_path / "trace.json")


def test_the_trace_of_another_model_is_refused(tmp_path):
    proto = examples.resnet()
    feeds = {proto.graph.input[0].name: np.ones((1, 3, 32, 32), np.float32)}
    path, _ = traced(proto.SerializeToString(), feeds, tmp_path)
    with pytest.raises(OpscopeError, match="another model"):
        opscope.profile(examples.transformer(1), trace_file=path)
