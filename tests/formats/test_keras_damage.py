"""Any Keras file gives a model or an OpscopeError, and the limits hold inside its archive."""

import io
import json
import marshal
import random
import struct
import zipfile
from base64 import b64encode

import h5py
import numpy as np
import pytest

import opscope
from opscope import OpscopeError
from opscope.ir.limits import MAX_DECOMPRESSED_BYTES, MAX_NESTING, MAX_NODES
from tests.formats import keras_models as models
from tests.formats.fuzzing import read_mutant, seeds
from tests.formats.keras_models import keras, layers
from tests.formats.test_limits import TOO_MANY, lacking, messages, nested
from tests.formats.test_relayviz import mutated

pytestmark = pytest.mark.filterwarnings("ignore")
CONFIG, WEIGHTS = "config.json", "model.weights.h5"
KERNEL = "layers/dense/vars/0"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The bytes of one small model's files, by suffix, and of the members of its archive."""
    folder = tmp_path_factory.mktemp("keras")
    source = keras.Sequential([keras.Input((4,)), layers.Dense(3, name="fc"), layers.BatchNormalization()])
    files = {}
    for suffix in ("keras", "h5"):
        source.save(folder / f"model.{suffix}")
        files[suffix] = (folder / f"model.{suffix}").read_bytes()
    with zipfile.ZipFile(folder / "model.keras") as opened:
        return files | {name: opened.read(name) for name in (CONFIG, WEIGHTS)}


def archive(config, weights=None, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method, compresslevel=1) as opened:
        for name, member in {"metadata.json": "{}", CONFIG: config, WEIGHTS: weights}.items():
            if member is not None:
                opened.writestr(name, member)
    return data.getvalue()


def edited(data, edit):
    with h5py.File(copy := io.BytesIO(data), "a") as file:
        edit(file)
    return copy.getvalue()


def legacy(config):
    return edited(b"", lambda file: file.attrs.create("model_config", config))


def with_kernel(saved, make):
    """An archive in which `make(file, name)` has put something else in the kernel's place."""

    def edit(file):
        del file[KERNEL]
        make(file, KERNEL)

    return archive(saved[CONFIG], edited(saved[WEIGHTS], edit))


def flipped(data, generator):
    # Most of an HDF5 file is padding.
    used = [at for at, byte in enumerate(data) if byte and at >= 8]
    mutant = bytearray(data)
    for at in generator.sample(used, generator.randint(1, 4)):
        mutant[min(at + generator.randrange(3), len(data) - 1)] = generator.randrange(256)
    return bytes(mutant)


@pytest.mark.parametrize("name", ["convnet", "sequences", "twins", "legacy"])
def test_mutations_of_a_config(name):
    text = json.dumps(models.KERAS_2) if name == "legacy" else getattr(models, name)().to_json()
    found = {
        read_mutant(archive(json.dumps(mutated(text, random.Random(seed)))), seed) is None
        for seed in seeds(120)
    }
    assert found == {True, False}


@pytest.mark.parametrize("form", ["keras", "h5", WEIGHTS])
def test_mutations_of_the_bytes(saved, form):
    """Few, as each starts a process."""
    found = set()
    for seed in seeds(10):
        data = flipped(saved[form], random.Random(seed))
        found.add(read_mutant(archive(saved[CONFIG], data) if form == WEIGHTS else data, seed) is None)
    assert True in found


def test_mutations_of_the_archive_itself(saved):
    data = archive(saved[CONFIG])
    found = {read_mutant(flipped(data, random.Random(seed)), seed) is None for seed in seeds(300)}
    assert found == {True, False}


@pytest.mark.parametrize(("suffix", "count"), [("keras", 50), ("h5", 3)])
def test_a_file_that_is_cut_off_is_refused(saved, suffix, count, tmp_path):
    data, path = saved[suffix], tmp_path / f"model.{suffix}"
    for length in range(8, len(data), len(data) // count):
        path.write_bytes(data[:length])
        with pytest.raises(OpscopeError, match=rf"model\.{suffix}: .* damaged"):
            opscope.load(path)


def layer(name, *sources, class_name="ReLU", config=None):
    """It is called once for each source, which is a layer, its call and its result."""
    calls = [[[*source, {}]] for source in sources]
    return {"name": name, "class_name": class_name, "config": config or {}, "inbound_nodes": calls}


def functional(*entries, end):
    first = layer("x", class_name="InputLayer", config={"batch_input_shape": [None, 4]})
    config = {"layers": [first, *entries], "input_layers": [["x", 0, 0]], "output_layers": [end]}
    return {"class_name": "Functional", "config": config}


def sequential(entries):
    return f'{{"class_name": "Sequential", "config": {{"layers": [{entries}]}}}}'


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([layer("a", ("b", 0, 0)), layer("b", ("a", 0, 0))], "cycle"),
        ([layer("a", ("gone", 0, 0))], "'gone', which nothing defines"),
        ([layer("a", ("x", 0, 0))] * 2, "the same name"),
        ([{"name": "a", "class_name": "ReLU"}], "'config' is missing"),
    ],
)
def test_damaged_wiring_is_named(entries, message):
    with pytest.raises(OpscopeError, match=message):
        opscope.load(archive(json.dumps(functional(*entries, end=["a", 0, 0]))))


def test_too_many_layers(tmp_path):
    plain = '{"class_name": "ReLU", "config": {"name": "a", "trainable": true, "dtype": {"config": {}}}}'
    chain = sequential(", ".join([plain] * TOO_MANY))
    graph = json.dumps(functional(end=["x", 0, 0])).replace(
        '"layers": [', '"layers": [' + f"{json.dumps(layer('a', ('x', 0, 0)))}, " * TOO_MANY
    )
    files = {"chain.keras": lambda: archive(chain), "graph.h5": lambda: legacy(graph)}
    assert not lacking(f"more than {MAX_NODES:,} nodes", messages(tmp_path, files))


def test_a_short_config_cannot_describe_a_huge_graph(tmp_path):
    doubled = functional(layer("a", ("x", 0, 0)), end=["a", 0, 0])
    for level in range(18):
        twice = layer(f"m{level}", ("x", 0, 0), (f"m{level}", 0, 0)) | doubled
        doubled = functional(twice, end=[f"m{level}", 1, 0])
    wide = [layer(f"a{at}", (f"a{at - 1}" if at else "x", 0, 9999)) for at in range(5000)]
    files = {
        "calls": lambda: archive(json.dumps(doubled)),
        "results": lambda: archive(json.dumps(functional(*wide, end=["a4999", 0, 0]))),
    }
    assert not lacking("far more than it holds", messages(tmp_path, files))


def test_sizes_that_grow_without_bound_become_unknown():
    grow = {"class_name": "UpSampling1D", "config": {"size": 10**18}}
    first = {"class_name": "InputLayer", "config": {"batch_shape": [1, 2, 3]}}
    model = read_mutant(sequential(", ".join(map(json.dumps, [first, *[grow] * 300]))), 0)
    assert model.main.outputs[0].shape is None


def test_too_deep(tmp_path):
    def config(depth):
        opening, closing = sequential("@").split("@")
        return nested(opening, json.dumps(layer("a")), closing, depth)

    def weights(separator):
        name = f"a{separator}" * 3 * MAX_NESTING + "vars/0"
        return archive(config(1), edited(b"", lambda file: file.create_dataset(name, data=[1.0])))

    files = {
        "models.keras": lambda: archive(config(MAX_NESTING + 5)),
        "models.h5": lambda: legacy(config(5000)),
        "attributes.keras": lambda: archive(sequential(nested("[", "", "]", 5000))),
        "groups.keras": lambda: weights("/"),
        "names.keras": lambda: weights("\\a" * 10 + "\\"),
    }
    assert not lacking("nested", messages(tmp_path, files))


def declaring(data, name, size):
    """The archive, with another unpacked size for a member in its directory."""
    at = data.rindex(name.encode()) - 22
    return data[:at] + struct.pack("<I", size) + data[at + 4 :]


@pytest.mark.parametrize("name", [CONFIG, WEIGHTS])
def test_a_member_is_unpacked_no_further_than_the_limit_or_than_it_declares(saved, name):
    data = archive(saved[CONFIG], saved[WEIGHTS])
    with pytest.raises(OpscopeError, match=f"{name} unpacks to more than {MAX_DECOMPRESSED_BYTES:,} bytes"):
        opscope.load(declaring(data, name, MAX_DECOMPRESSED_BYTES + 1))
    with pytest.raises(OpscopeError, match="damaged"):
        opscope.load(declaring(data, name, 10))


def test_a_method_that_unpacks_without_bound_is_refused(saved):
    with pytest.raises(OpscopeError, match="another method than deflate"):
        opscope.load(archive(saved[CONFIG], method=zipfile.ZIP_BZIP2))


def test_weights_larger_than_the_memory_are_not_read(saved, tmp_path):
    said = messages(tmp_path, {"large.h5": lambda: saved["h5"]}, size=2**32)
    assert "damaged" not in said["large.h5"]


def test_a_compressed_array_is_read_on_demand_and_within_the_limit(saved):
    kernel = np.arange(12, dtype="float32").reshape(4, 3)
    packed = with_kernel(saved, lambda file, name: file.create_dataset(name, data=kernel, compression="gzip"))
    np.testing.assert_equal(opscope.load(packed)["fc/kernel"].outputs[0].data(), kernel)
    huge = with_kernel(saved, lambda file, name: file.create_dataset(name, (2**20, 2**20), "f", chunks=True))
    value = opscope.load(huge)["fc/kernel"].outputs[0]
    with pytest.raises(OpscopeError, match=f"more than {MAX_DECOMPRESSED_BYTES:,} bytes"):
        value.data()


def test_no_other_file_is_read(saved, tmp_path):
    (other := tmp_path / "other.h5").write_bytes(saved[WEIGHTS])
    for make in (
        lambda file, name: file.update({name: h5py.ExternalLink(str(other), KERNEL)}),
        lambda file, name: file.create_dataset(name, (4, 3), "f", external=[(str(other), 0, 48)]),
    ):
        with pytest.raises(OpscopeError, match="opscope does not"):
            opscope.load(with_kernel(saved, make))


def test_nothing_that_a_file_holds_is_imported_or_unmarshalled(tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    code = b64encode(marshal.dumps(compile("1 / 0", "", "eval"))).decode()
    function = {"class_name": "__lambda__", "config": {"code": code}}
    entries = [
        layer("a", ("x", 0, 0), class_name="Lambda", config={"function": function}),
        layer("b", ("a", 0, 0), class_name="Mine") | {"module": "planted"},
    ]
    real_loads = marshal.loads
    unmarshalled = []
    monkeypatch.setattr(marshal, "loads", lambda data: unmarshalled.append(bytes(data)) or real_loads(data))
    model = opscope.load(archive(json.dumps(functional(*entries, end=["b", 0, 0]))))
    assert [(node.op, node.domain) for node in opscope.find(model, "kind:op")] == [
        ("Lambda", ""),
        ("Mine", "custom"),
    ]
    assert code not in [b64encode(data).decode() for data in unmarshalled]
