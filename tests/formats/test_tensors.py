"""Weights with no graph. What a file holds is taken from the library that wrote it."""

import codecs
import gzip
import json
import pickle
import random
import struct
from contextlib import suppress

import gguf
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from torch import nn

import opscope
from opscope import OpscopeError
from opscope.cli import main
from opscope.ir import limits
from opscope.widget.statistics import statistics
from tests.formats.fuzzing import read_mutant, seeds

NO_FLOW = "Weights only: no data flow is known"
GGML = gguf.GGMLQuantizationType


def numbers(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32")


def layers(count=12):
    weights = {"embed.weight": numbers(10, 32), "head.weight": numbers(3, 32)}
    for at in range(count):
        weights |= {f"layers.{at}.{name}.weight": numbers(4, 32) + at for name in ("up", "down")}
        weights[f"layers.{at}.up.bias"] = numbers(4)
    return weights


def values(model):
    return {node.outputs[0].name: node.outputs[0] for node in model.nodes()}


def assert_holds(model, arrays):
    found = values(model)
    assert {name: (it.dtype, it.shape) for name, it in found.items()} == {
        name: (it.dtype.name, it.shape) for name, it in arrays.items()
    }
    for name, array in arrays.items():
        np.testing.assert_array_equal(found[name].data(), array)


def write_gguf(path, arrays, kind=None, describe=lambda writer: None, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    describe(writer)
    for name, array in arrays.items():
        is_packed = kind is not None and array.ndim > 1
        stored = gguf.quantize(array, kind) if is_packed and array.dtype != np.uint8 else array
        writer.add_tensor(name, stored, raw_dtype=kind if is_packed else None)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.fixture(params=["safetensors", "gguf"])
def file(request, tmp_path):
    path = tmp_path / f"model.{request.param}"
    if request.param == "gguf":
        return write_gguf(path, layers())
    safetensors.numpy.save_file(layers(), path)
    return path


def drawn_text(source, tmp_path, **options):
    opscope.show(source, **options).save(tmp_path / "figure.svg")
    return (tmp_path / "figure.svg").read_text(encoding="utf-8")


def test_a_file_is_known_by_its_content_in_any_wrapping(file):
    packed, renamed = file.with_suffix(".gz"), file.with_name("download")
    packed.write_bytes(gzip.compress(file.read_bytes()))
    renamed.write_bytes(file.read_bytes())
    for source in (file, file.read_bytes(), packed, renamed):
        model = opscope.load(source)
        assert model.format == file.suffix[1:]
        assert_holds(model, layers())
        assert_holds(pickle.loads(pickle.dumps(model)), layers())


def test_names_are_a_tree_of_stacks_with_shapes_dtypes_and_sizes(file, tmp_path):
    text = drawn_text(file, tmp_path)
    for words in (NO_FLOW, "layers.0–11 × 12", "10×32 · float32 · 1280 B", "4×32 + bias · float32"):
        assert words in text
    model = opscope.load(file)
    assert model["layers.10.up.bias"].scope == ("layers.10", "up")
    assert not any(node.inputs for node in model.nodes())
    cost = opscope.cost(model)
    assert cost.params == sum(array.size for array in layers().values())
    assert cost.weight_bytes == sum(array.nbytes for array in layers().values())


def test_layers_are_in_the_order_of_their_numbers(file):
    scopes = dict.fromkeys(node.scope[0] for node in opscope.load(file).nodes())
    assert [scope for scope in scopes if "layers" in scope] == [f"layers.{at}" for at in range(12)]


def test_the_panel_has_statistics(file):
    found, array = statistics(values(opscope.load(file))["embed.weight"])["finite"], layers()["embed.weight"]
    expected = (array.min(), array.max(), array.mean(), array.std())
    assert [found[key] for key in ("min", "max", "mean", "deviation")] == pytest.approx(expected, abs=1e-6)


def test_data_is_read_only_when_it_is_asked_for(file):
    model = opscope.load(file)
    file.unlink()
    assert opscope.cost(model).params
    assert "has changed or gone" in statistics(values(model)["embed.weight"])


def test_a_file_is_compared_with_a_state_dict(file):
    assert not opscope.diff(layers(), file, weights=True)
    changed = opscope.diff(layers() | {"head.weight": -numbers(3, 32)}, file, weights=True).changed
    assert [pair.after.id for pair in changed] == ["head.weight"]


def test_the_command_line(file, capsys):
    assert main(["info", str(file)]) == 0
    assert f"{sum(array.size for array in layers().values()):,}" in capsys.readouterr().out


def test_every_dtype_of_safetensors(tmp_path):
    names = """bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 bfloat16 float32 float64
        complex64 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu"""
    plain = torch.tensor([[1, 2, 4], [8, 16, 32]])
    tensors = {name: plain.float().to(getattr(torch, name)) for name in names.split()}
    expected = {name: plain.numpy().astype(getattr(ml_dtypes, name, name)) for name in tensors}
    odd = {"scalar": torch.tensor(2.5), "empty": torch.ones(0, 3)}
    safetensors.torch.save_file(tensors | odd, tmp_path / "all.safetensors", metadata={"format": "pt"})
    model = opscope.load(tmp_path / "all.safetensors")
    assert_holds(model, expected | {name: tensor.numpy() for name, tensor in odd.items()})
    assert model.attrs == {"format": "pt"}
    assert statistics(values(model)["bfloat16"])["finite"]["mean"] == pytest.approx(plain.float().mean())


def test_packed_floats_have_a_shape_and_no_statistics():
    packed = torch.zeros(2, 4, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    model = opscope.load(safetensors.torch.save({"packed": packed, "scale": torch.ones(2)}))
    assert values(model)["packed"].shape == (2, 8)
    assert "no NumPy form" in statistics(values(model)["packed"])
    assert values(model)["scale"].data().tolist() == [1, 1]
    assert opscope.cost(model).weight_bytes == packed.nbytes + 8


@pytest.fixture
def index(tmp_path):
    from huggingface_hub import save_torch_state_dict

    tensors = {name: torch.from_numpy(array) for name, array in layers().items()}
    (folder := tmp_path / "shards").mkdir()
    save_torch_state_dict(tensors, folder, max_shard_size=6000)
    return folder / "model.safetensors.index.json"


def test_an_index_stands_for_its_shards(index):
    assert len(list(index.parent.glob("*.safetensors"))) == 3
    assert_holds(opscope.load(index), layers())
    document = json.loads(index.read_text()) | {"metadata": {"note": "long " * 2000}}
    index.write_bytes(codecs.BOM_UTF8 + json.dumps(document, indent=2).replace("\n", "\r\n").encode())
    assert_holds(opscope.load(index), layers())


def test_a_shard_at_fault_is_named(index):
    shard = index.with_name("model-00002-of-00003.safetensors")
    shard.write_bytes(shard.read_bytes()[:-1])
    with pytest.raises(OpscopeError, match=rf"{shard.name}: .* damaged or cut off"):
        opscope.load(index)
    shard.unlink()
    with pytest.raises(OpscopeError, match=rf"{shard.name}.* no such file"):
        opscope.load(index)


def test_an_index_reaches_nothing_outside_its_folder(index):
    shard = index.with_name("model-00001-of-00003.safetensors")
    (inner := index.parent / "inner").mkdir()
    (inner / "link.safetensors").symlink_to(shard)
    for name in (f"../{shard.name}", str(shard), "link.safetensors"):
        (inner / index.name).write_text(json.dumps({"weight_map": {"embed.weight": name}}))
        with pytest.raises(OpscopeError, match="outside the model's folder"):
            opscope.load(inner / index.name)


@pytest.mark.parametrize("kind", ["F16", "BF16", "Q4_0", "Q5_1", "Q8_0", "Q4_K", "Q6_K", "IQ4_XS", "MXFP4"])
def test_quantized_gguf(kind, tmp_path):
    kind, array = GGML[kind], numbers(3, 512)
    # The library has no quantizer for the K and I kinds, and any bytes are valid blocks.
    size = gguf.quant_shape_to_byte_shape(array.shape, kind)
    stored = np.random.default_rng(0).integers(0, 60, size, dtype="uint8")
    with suppress(NotImplementedError):
        stored = gguf.quantize(array, kind)
    path = write_gguf(tmp_path / "model.gguf", {"blk.0.ffn_up.weight": stored}, kind)
    model, [tensor] = opscope.load(path), gguf.GGUFReader(path).tensors
    [value] = values(model).values()
    dtype = {"F16": "float16", "BF16": "bfloat16"}.get(kind.name, f"ggml_{kind.name.lower()}")
    assert (value.dtype, value.shape) == (dtype, array.shape)
    np.testing.assert_array_equal(value.data().astype("float32"), gguf.dequantize(tensor.data, kind))
    cost = opscope.cost(model)
    assert (cost.params, cost.weight_bytes) == (tensor.n_elements, tensor.n_bytes)


def describe_llama(writer):
    writer.add_block_count(2)
    writer.add_token_list([f"token{at}" for at in range(300)])
    writer.add_token_scores([0.5] * 300)
    writer.add_array("general.tags", ["small", "made up"])
    writer.add_rope_freq_base(1e4)


@pytest.mark.parametrize("order", gguf.GGUFEndian)
def test_gguf_metadata_without_the_vocabulary(order, tmp_path):
    model = opscope.load(write_gguf(tmp_path / "a.gguf", layers(2), None, describe_llama, endianess=order))
    assert_holds(model, layers(2))
    assert model.attrs == {
        "general.architecture": "llama",
        "llama.block_count": 2,
        "general.tags": ["small", "made up"],
        "llama.rope.freq_base": 1e4,
    }


@pytest.mark.parametrize("is_first_empty", [False, True])
def test_any_part_of_a_split_gguf_stands_for_all(is_first_empty, tmp_path):
    options = {"split_max_tensors": 3, "small_first_shard": is_first_empty}
    write_gguf(tmp_path / "model.gguf", layers(2), **options)
    first, *_, last = parts = sorted(tmp_path.iterdir())
    for part in (first, last):
        assert_holds(model := opscope.load(part), layers(2))
        assert model.attrs["general.architecture"] == "llama"
    first.write_bytes(b"GGUF")
    with pytest.raises(OpscopeError, match=rf"{first.name}: .* damaged"):
        opscope.load(last)
    first.unlink()
    alone = opscope.load(last)
    assert list(alone) == [tensor.name for tensor in gguf.GGUFReader(last).tensors]
    assert f"one of {len(parts)} files" in alone._remarks.notices[0]


def test_a_gguf_type_from_the_future(tmp_path):
    data = write_gguf(tmp_path / "model.gguf", {"w": numbers(7)}).read_bytes()
    with pytest.raises(OpscopeError, match="newer than the gguf library"):
        opscope.load(data.replace(struct.pack("<QI", 7, GGML.F32), struct.pack("<QI", 7, 200)))


def network():
    net = nn.Sequential(nn.Embedding(8, 4), nn.BatchNorm1d(4), nn.Linear(4, 8))
    net[2].weight = net[0].weight
    return net


def test_a_state_dict_counts_as_its_module_does(tmp_path):
    net = network()
    model = opscope.load(net.state_dict())
    assert_holds(model, {name: tensor.numpy() for name, tensor in net.state_dict().items()})
    assert opscope.cost(model).params == sum(parameter.numel() for parameter in net.parameters())
    assert NO_FLOW in drawn_text(net.state_dict(), tmp_path)


@pytest.mark.parametrize("key", ["model", "state_dict", "net"])
def test_what_a_checkpoint_keeps_of_training_is_no_parameter(key):
    net = network()
    optimizer = torch.optim.Adam(net.parameters())
    (loss := net(torch.arange(8)).sum()).backward()
    optimizer.step()
    rest = {"epoch": 3, "note": "best", "val_loss": loss, "rng_state": torch.get_rng_state()}
    model = opscope.show({key: net.state_dict(), "optimizer": optimizer.state_dict(), **rest}).model
    assert "optimizer.state.0.exp_avg" in model
    assert opscope.cost(model).params == sum(parameter.numel() for parameter in net.parameters())


def test_arrays_in_dicts_lists_and_npz(tmp_path):
    weights = numbers(2, 3)
    tree = {"layers": [{"w": weights}, {"w": weights + 1}]}
    assert_holds(opscope.show(tree).model, {"layers.0.w": weights, "layers.1.w": weights + 1})
    np.savez(tmp_path / "weights.npz", **layers(2))
    with np.load(tmp_path / "weights.npz") as archive:
        model = opscope.load(archive)
    assert_holds(model, layers(2))
    assert opscope.cost(model).params == sum(array.size for array in layers(2).values())


def test_tensors_with_no_data_are_drawn(tmp_path):
    for module in (nn.LazyLinear(3), nn.Linear(2, 3, device="meta")):
        assert "weight" in drawn_text(module.state_dict(), tmp_path)
        assert "no data" in statistics(values(opscope.load(module.state_dict()))["weight"])


def test_a_dict_of_files_is_steps(file):
    assert opscope.show({"before": file, "after": layers()}, step="after").model.format == "state_dict"


def test_a_file_with_no_tensors(tmp_path):
    for source in (safetensors.numpy.save({}), write_gguf(tmp_path / "vocabulary.gguf", {})):
        with pytest.raises(OpscopeError, match="holds no tensors"):
            opscope.load(source)


def test_a_file_that_is_cut_off_is_refused(file):
    data = file.read_bytes()
    # GGUF pads its last tensor.
    for end in range(12, len(data) - 32, 997):
        with pytest.raises(OpscopeError, match="damaged or cut off"):
            opscope.load(data[:end])


def mutated(data, header_size, seed):
    rng, data = random.Random(seed), bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(header_size)
        word = rng.choice([rng.randbytes(1), rng.randbytes(1), b"\0", b"\1", b"9", b".", b"\xff" * 8])
        data[at : at + (len(word) if rng.random() < 0.9 else rng.randrange(9))] = word
    return bytes(data)


def test_mutated_gguf(tmp_path):
    def describe(writer):
        writer.add_rope_freq_base(1e4)
        writer.add_array("tags", ["a", "b"])
        writer.add_array("long", [b"x"] * 257)

    path = write_gguf(tmp_path / "model.gguf", layers(2), GGML.Q4_0, describe)
    data, header_size = path.read_bytes(), gguf.GGUFReader(path).data_offset
    plain = write_gguf(tmp_path / "plain.gguf", layers(2), GGML.Q8_0)
    samples = [(data, header_size), (plain.read_bytes(), gguf.GGUFReader(plain).data_offset)]
    read = [read_mutant(mutated(*samples[seed % 3 > 0], seed), seed, "gguf") for seed in seeds(200)]
    assert 0 < read.count(None) < len(read)


def test_mutated_safetensors():
    data = safetensors.numpy.save(layers(2), metadata={"format": "np"})
    header_size = 8 + int.from_bytes(data[:8], "little")
    read = [read_mutant(mutated(data, header_size, seed), seed) for seed in seeds(400)]
    assert 0 < read.count(None) < len(read)


def test_mutated_index(index):
    data, read = index.read_bytes(), []
    for seed in seeds(60):
        index.write_bytes(mutated(data, len(data), seed))
        read.append(read_mutant(index, seed, "safetensors"))
    assert 0 < read.count(None) < len(read)


def test_the_limit_on_nodes(file, index, monkeypatch):
    monkeypatch.setattr(limits, "MAX_NODES", len(layers()) - 1)
    for source in (file, gzip.compress(file.read_bytes()), index, layers()):
        with pytest.raises(OpscopeError, match="nodes, which is opscope's limit"):
            opscope.load(source)


def gguf_of_one_field(field, tensors=0):
    return b"GGUF" + struct.pack("<IQQQ", 3, tensors, 1, 1) + b"k" + field


def test_gguf_counts_are_not_believed():
    kinds = gguf.GGUFValueType
    for item in (kinds.UINT8, kinds.STRING, kinds.ARRAY):
        with pytest.raises(OpscopeError, match="longer than the file"):
            opscope.load(gguf_of_one_field(struct.pack("<IIQ", kinds.ARRAY, item, 2**60)))
    with pytest.raises(OpscopeError, match="more than 1,000,000 nodes"):
        opscope.load(gguf_of_one_field(struct.pack("<IB", kinds.UINT8, 0), tensors=2**60))


def test_the_limit_on_nesting():
    kind, cycle = gguf.GGUFValueType.ARRAY, {"w": numbers(1)}
    cycle["again"] = cycle
    lists = gguf_of_one_field(struct.pack("<I", kind) + struct.pack("<IQ", kind, 1) * 2000)
    for source in (lists, gzip.compress(lists), cycle):
        with pytest.raises(OpscopeError, match="nested more than 100 deep"):
            opscope.load(source)
    view = opscope.show(safetensors.numpy.save({"a." * 2000 + "w": numbers(1)}))
    assert len(view.model.nodes()[0].scope) == limits.MAX_NESTING


# The library's size of a block of Q8_1 is not GGML's own, and no file stores that type.
@pytest.mark.parametrize("kind", [it for it in GGML if gguf.GGML_QUANT_SIZES[it][0] > 1 and it != GGML.Q8_1])
def test_relayviz_keeps_the_bytes_of_quantized_tensors(kind, tmp_path):
    stored = np.zeros(gguf.quant_shape_to_byte_shape((2, 512), kind), np.uint8)
    path = write_gguf(tmp_path / "model.gguf", {"blk.0.ffn_up.weight": stored}, kind)
    assert opscope.cost(opscope.to_relayviz(path)).weight_bytes == stored.nbytes
