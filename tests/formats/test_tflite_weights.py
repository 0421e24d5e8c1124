"""Weights as TFLite's current schema stores them."""

import ml_dtypes
import numpy as np
import pytest

import opscope
from opscope.analysis.dims import at_sizes

pytest.importorskip("ai_edge_litert")

from tests.oracle.litert import interpreted, packed
from tests.oracle.litert_graphs import Builder, schema, table


def dense_layer(shape, type="FLOAT32", data=None, **fields):
    b = Builder()
    weight = b.tensor(shape, type, data, name="w", **fields)
    b.op("FULLY_CONNECTED", [b.input((1, shape[1])), weight, -1], "FullyConnected", rank=2)
    return b


def weights(source):
    cost = opscope.cost(packed(source.model) if isinstance(source, Builder) else source)
    return cost.params, cost.weight_bytes


def test_tensors_that_share_a_buffer_count_once():
    b = dense_layer((4, 4), data=bytes(64))
    tied = b.tensor((4, 4), buffer=b.graph.tensors[0].buffer)
    b.op(
        "FULLY_CONNECTED",
        [b.op("FULLY_CONNECTED", [*b.graph.outputs, tied, -1]), b.tensor((4, 4), data=bytes(64))],
    )
    assert weights(b) == (32, 128)


def test_a_tensor_with_no_data_is_no_weight():
    assert weights(dense_layer((4, 4))) == (0, 0)


def test_a_compiled_model_has_no_more_weight_bytes_than_its_file(shared):
    model = opscope.load(shared / "real" / "person_detect_vela.tflite.gz")
    cost = opscope.cost(model)
    assert cost.weight_bytes == model["_split_1_flash"].outputs[0].data().nbytes < 269_728
    assert cost.uncounted["_split_1_flash"] == "parameters: how it is packed is not known"


def test_an_int64_bias_counts():
    b = dense_layer((3, 4), "INT8", bytes(12))
    b.graph.operators[0].inputs[2] = b.tensor((3,), "INT64", bytes(24))
    assert weights(b) == (15, 36)


@pytest.mark.parametrize(
    ("type", "data", "expected"),
    [
        ("INT2", [0b11_10_01_00, 0b01], np.array([0, 1, -2, -1, 1], ml_dtypes.int2)),
        ("UINT4", [0xF1, 0x32, 0x04], np.array([1, 15, 2, 3, 4], ml_dtypes.uint4)),
        ("FLOAT8_E4M3FN", [0x38, 0xC0], np.array([1, -2], ml_dtypes.float8_e4m3fn)),
        ("FLOAT8_E5M2", [0x3C, 0xC0], np.array([1, -2], ml_dtypes.float8_e5m2)),
    ],
)
def test_narrow_types(type, data, expected):
    b = dense_layer((1, expected.size), type, data)
    [value] = opscope.load(packed(b.model))["w"].outputs
    assert value.dtype == value.data().dtype.name == expected.dtype.name
    assert value.data().tolist() == [expected.tolist()]
    assert weights(b) == (expected.size, len(data))


def level(size=0, segments=None, indices=None):
    if segments is None:
        return table("DimensionMetadata", denseSize=size)
    return table(
        "DimensionMetadata",
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=schema.SparseIndexVector.Int32Vector,
        arraySegments=table("Int32Vector", values=segments),
        arrayIndicesType=schema.SparseIndexVector.Uint8Vector,
        arrayIndices=table("Uint8Vector", values=indices),
    )


def sparse_file(order, block_map, levels, count):
    b = Builder()
    sparsity = table("SparsityParameters", traversalOrder=order, blockMap=block_map, dimMetadata=levels)
    weight = b.tensor((4, 4), data=np.arange(1, count + 1, dtype="f").tobytes(), name="w", sparsity=sparsity)
    dense = b.op("DENSIFY", [weight], rank=2)
    b.op("FULLY_CONNECTED", [b.input((1, 4)), dense, -1], "FullyConnected", rank=2)
    return packed(b.model), dense


@pytest.mark.parametrize(
    ("order", "block_map", "levels", "count"),
    [
        ([0, 1], None, [level(4), level(0, [0, 2, 2, 3, 5], [0, 3, 1, 0, 2])], 5),
        ([1, 0], None, [level(0, [0, 2], [1, 3]), level(0, [0, 1, 3], [2, 0, 3])], 3),
        ([0, 1, 2, 3], [0, 1], [level(2), level(0, [0, 1, 3], [1, 0, 1]), level(2), level(2)], 12),
        ([0, 1, 2], [1], [level(4), level(0, [0, 1, 1, 1, 2], [0, 0]), level(4)], 8),
    ],
)
def test_a_sparse_weight_is_what_the_interpreter_makes_of_it(order, block_map, levels, count):
    data, dense = sparse_file(order, block_map, levels, count)
    assert opscope.load(data)["w"].outputs[0].data().tolist() == interpreted(data).get_tensor(dense).tolist()
    assert weights(data) == (16, 4 * count)


@pytest.mark.parametrize(
    "last", [level(0, [0, 9, 1, 1, 1], [0]), level(0, [0, 1, 1, 1, 1], [7]), level(10**9)]
)
def test_sparse_indices_that_do_not_fit(last):
    data, _ = sparse_file([0, 1], None, [level(4), last], 1)
    with pytest.raises(opscope.OpscopeError, match="'w' is damaged"):
        opscope.load(data)["w"].outputs[0].data()


def test_blockwise_weights():
    b = dense_layer((2, 64), "INT4", bytes([0x21] * 64))
    scales = b.tensor((2, 2), "FLOAT16", bytes(8), name="w_scales")
    b.graph.tensors[0].quantization = table(
        "QuantizationParameters",
        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
        details=table("BlockwiseQuantization", scales=scales, zeroPoints=-1, blockSize=32),
    )
    weight = opscope.load(packed(b.model))["w"]
    assert weight.attrs == {"scales": "w_scales", "block_size": 32}
    assert weight.outputs[0].data()[1, :2].tolist() == [1, 2]
    assert weights(b) == (128, 64)


def external(path, file):
    b = dense_layer((2, 2), externalBuffer=7)
    b.model.externalBufferGroups = [table("ExternalBufferGroup", name=file)]
    b.model.externalBuffers = [
        table("ExternalBuffer", id=7, group=0, offset=4, length=16, packing="unpacked")
    ]
    path.parent.mkdir()
    path.write_bytes(packed(b.model))
    return opscope.load(path)


def test_an_external_buffer(tmp_path):
    model = external(tmp_path / "model" / "m.tflite", "weights.bin")
    assert weights(model) == (4, 16)
    with pytest.raises(opscope.OpscopeError, match="no such file beside the model"):
        model["w"].outputs[0].data()
    (tmp_path / "model" / "weights.bin").write_bytes(np.arange(5, dtype="f").tobytes())
    assert model["w"].outputs[0].data().tolist() == [[1, 2], [3, 4]]


def test_an_external_buffer_outside_the_folder_is_not_read(tmp_path):
    (tmp_path / "weights.bin").write_bytes(bytes(20))
    with pytest.raises(opscope.OpscopeError, match="outside the model's folder"):
        external(tmp_path / "model" / "m.tflite", "../weights.bin")["w"].outputs[0].data()


def with_subgraphs(b, *bodies):
    """Each body takes the builder, whose operators then go to a subgraph of their own."""
    for body in bodies:
        b.graph = table("SubGraph", tensors=[], operators=[], inputs=[], outputs=[])
        b.model.subgraphs.append(b.graph)
        body(b)
    return opscope.load(packed(b.model))


def layer(b):
    b.op("FULLY_CONNECTED", [b.input((-1, 4)), b.weight(4, 4), -1], "FullyConnected", rank=2)


def test_a_case_has_a_region_for_each_branch():
    b = Builder()
    b.op(
        "STABLEHLO_CASE",
        [b.integers(0), b.input((-1, 4))],
        "StablehloCase",
        rank=2,
        branchSubgraphIndices=[1, 2],
    )
    model = with_subgraphs(b, lambda b: b.op("RELU", [b.input((-1, 4))], rank=2), layer)
    [case] = opscope.find(model, "op:STABLEHLO_CASE")
    assert list(case.regions) == ["branch_0", "branch_1"]
    assert opscope.cost(model, {"?": 3}).macs == 3 * 16


@pytest.mark.parametrize(
    ("body", "rows"), [(layer, 3), (lambda b: b.op("CONCATENATION", [b.input((-1, 4))] * 2, rank=2), None)]
)
def test_a_loops_state_is_known_only_if_it_keeps_its_shape(body, rows):
    b = Builder()
    b.op("WHILE", [b.input((-1, 4))], "While", rank=2, condSubgraphIndex=1, bodySubgraphIndex=2)
    model = with_subgraphs(b, lambda b: b.op("CUSTOM", [b.input((-1, 4))], rank=0, type="BOOL"), body)
    assert at_sizes(model, {"?": 3}).main.outputs[0].shape[0] == rows
