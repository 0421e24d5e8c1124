"""Models by name, folder or config. Right values come from transformers, and the hub is one on loopback."""

import codecs
import copy
import gzip
import hashlib
import json
import os
import pickle
import random
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import huggingface_hub.constants
import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

import opscope
from opscope import OpscopeError, examples
from opscope.cli import main
from opscope.formats.hub import building
from opscope.widget.statistics import statistics
from tests import hub as pinned
from tests.formats.fuzzing import seeds

COMMIT = "c0ffee" + "0" * 34
LAYER = {"hidden_size": 8, "intermediate_size": 12, "num_attention_heads": 2, "num_hidden_layers": 1}
TEXT = {**LAYER, "vocab_size": 32, "num_key_value_heads": 2}


def llama(**settings):
    return transformers.LlamaConfig(**TEXT | {"architectures": ["LlamaForCausalLM"]} | settings)


def count_of(config):
    with torch.device("meta"):
        return getattr(transformers, config.architectures[0])(copy.deepcopy(config)).num_parameters()


def saved(folder, config, **options):
    getattr(transformers, config.architectures[0])._from_config(config).save_pretrained(folder, **options)
    return folder


def with_settings(folder, **settings):
    (folder / "config.json").write_text(json.dumps(llama().to_diff_dict() | settings))
    return folder


def weights(model, kind="parameter"):
    return {node.outputs[0].name: node.outputs[0] for node in model.nodes() if node.op == kind}


def inputs(model):
    return {value.name: value.shape for value in model.main.inputs}


def notices(model):
    return " | ".join(model._remarks.notices)


def assert_has_weights_of(model, module):
    found = weights(model)
    assert found.keys() == dict(module.named_parameters()).keys()
    for name, parameter in module.named_parameters():
        data = found[name].data()
        assert f"torch.{data.dtype.name}" == str(parameter.dtype)
        np.testing.assert_array_equal(data.astype("float32"), parameter.detach().float())


class Handler(BaseHTTPRequestHandler):
    """Answers as the hub does. `server.files` has bytes, or a status and an error code, for each path."""

    def do_HEAD(self):
        self.server.asked.append(self.path)
        repository = self.path.partition("/resolve/")[0]
        is_known = any(path.startswith(f"{repository}/") for path in self.server.files)
        missing = (404, "EntryNotFound") if is_known else (401, "RepoNotFound")
        found = self.server.files.get(self.path, missing)
        body, (status, code) = (found, (200, "")) if isinstance(found, bytes) else (b"", found)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if body:
            self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
            self.send_header("X-Repo-Commit", COMMIT)
        if code:
            self.send_header("X-Error-Code", code)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.files = {
            "/org/tiny/resolve/main/config.json": llama().to_json_string().encode(),
            "/org/tiny/resolve/main/onnx/model.onnx": examples.mlp().SerializeToString(),
        }
        settings = {
            "ENDPOINT": server.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_OFFLINE": False,
        }
        for name, value in settings.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        # The client waits between its tries.
        monkeypatch.setattr("huggingface_hub.utils._http.time", SimpleNamespace(sleep=lambda seconds: None))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def files_asked(hub):
    return {path.partition("/resolve/")[2] for path in hub.asked if "/resolve/" in path}


def test_a_name_fetches_only_the_config(hub, tmp_path):
    view = opscope.show("hf://org/tiny")
    assert files_asked(hub) == {"main/config.json"}
    assert (view.model.name, opscope.cost(view).params) == ("org/tiny", count_of(llama()))
    assert "not on disk" in statistics(weights(view.model)["lm_head.weight"])
    view.save(tmp_path / "figure.svg")
    assert all(word in (tmp_path / "figure.svg").read_text("utf-8") for word in ("Attention", "assumed"))


def test_a_real_model_has_the_parameters_that_transformers_gives_it():
    name = pinned.MINILM[0]
    config = transformers.AutoConfig.from_pretrained(pinned.download(name, "config.json"))
    assert opscope.cost(opscope.load(f"hf://{name}@{pinned.REVISIONS[name]}")).params == count_of(config)


@pytest.mark.parametrize(
    ("address", "path"),
    [
        ("org/tiny@v2", "org/tiny/resolve/v2"),
        ("org/tiny@refs/pr/3/", "org/tiny/resolve/refs%2Fpr%2F3"),
        ("org/tiny/encoder-v1.5", "org/tiny/resolve/main/encoder-v1.5"),
        ("org/tiny@v2/config.json", "org/tiny/resolve/v2"),
        ("gpt2", "gpt2/resolve/main"),
    ],
)
def test_addresses(address, path, hub):
    hub.files[f"/{path}/config.json"] = llama(vocab_size=33).to_json_string().encode()
    assert opscope.load(f"hf://{address}").main.outputs[0].shape[-1] == 33


def test_a_file_is_fetched_with_progress(hub, tmp_path):
    """In a process of its own, as the client reads its settings once."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    # The client draws its bar only on a terminal or in a notebook, unless it is told a position.
    environment |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "home"), "TQDM_POSITION": "-1"}
    command = [sys.executable, "-m", "opscope", "info", "hf://org/tiny/onnx/model.onnx"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert f"{opscope.cost(examples.mlp()).params:,}" in done.stdout
    assert "model.onnx: 100%" in done.stderr
    assert files_asked(hub) == {"main/onnx/model.onnx"}


def test_the_command_line(hub, tmp_path, capsys):
    assert main(["info", "hf://org/tiny"]) == 0
    assert f"{count_of(llama()):,}" in capsys.readouterr().out
    assert main([str(with_settings(tmp_path)), "-o", str(tmp_path / "page.html")]) == 0
    assert (tmp_path / "page.html").stat().st_size
    capsys.readouterr()
    assert main(["info", "hf://org/absent"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("opscope: hf://org/absent: the hub has no model")


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((401, "GatedRepo"), "is gated: ask for access .* `hf auth login`"),
        ((403, "GatedRepo"), "is gated"),
        ((401, "RepoNotFound"), "has no model 'org/other': check the name or, if it is private"),
        ((404, "RevisionNotFound"), "has no revision 'main'"),
        ((404, "EntryNotFound"), "no file 'config.json' in org/other: name a model file"),
        ((403, ""), "refuses org/other"),
        ((503, ""), "HTTP 503: try again later"),
        ((200, ""), "the answer is not the hub's"),
    ],
)
def test_what_the_hub_refuses(answer, words, hub):
    hub.files["/org/other/resolve/main/config.json"] = answer
    with pytest.raises(OpscopeError, match=f"^hf://org/other: .*{words}"):
        opscope.load("hf://org/other")


@pytest.mark.parametrize("why", ["HF_HUB_OFFLINE is set", "cannot be reached"])
def test_offline_only_the_cache_serves(why, hub, monkeypatch):
    opscope.load("hf://org/tiny/onnx/model.onnx")
    hub.shutdown()
    hub.server_close()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", "OFFLINE" in why)
    assert opscope.load("hf://org/tiny/onnx/model.onnx").format == "onnx"
    with pytest.raises(OpscopeError, match=f"offline .*{why}.* not in the cache"):
        opscope.load("hf://org/tiny")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("org/tiny", "no such file"),
        ("{url}/org/tiny/resolve/main/config.json", "opens no URL"),
        ("hf://", "an address is"),
        ("hf://org/tiny/../other/config.json", "an address is"),
        ("hf://org/ti--ny", "not a name"),
        ("hf://org/tiny/pytorch_model.bin", "pickle"),
    ],
)
def test_what_is_refused_with_no_request(source, words, hub):
    with pytest.raises(OpscopeError, match=words):
        opscope.load(source.format(url=hub.url))
    assert hub.asked == []


def test_a_config_that_names_other_repositories_reaches_none(hub, tmp_path, monkeypatch):
    connections = []
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: connections.append(address))
    kernels = dict.fromkeys(("attn_implementation", "_attn_implementation", "_name_or_path"), "org/tiny")
    for source in (with_settings(tmp_path, **kernels), llama(attn_implementation="org/tiny")):
        assert opscope.cost(opscope.load(source)).params == count_of(llama())
    backbone = {"model_type": "detr", "backbone": "org/tiny", "use_timm_backbone": False}
    with suppress(OpscopeError):
        opscope.load(json.dumps(backbone | {"architectures": ["DetrModel"]}))
    assert connections == []
    assert not huggingface_hub.constants.HF_HUB_OFFLINE


def test_a_repositorys_code_is_never_run(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    code = {"auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    for own in ({"model_type": "own"}, {"architectures": ["OwnForCausalLM"]}):
        with pytest.raises(OpscopeError, match="needs code from its repository, which opscope never runs"):
            opscope.load(with_settings(tmp_path, **code, **own))
    assert "not the repository's" in notices(opscope.load(with_settings(tmp_path, **code)))
    assert not (tmp_path / "ran").exists()


def test_a_config_in_every_form(tmp_path):
    text = llama().to_json_string()
    forms = {
        "config.json": codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        "wide.json": text.encode("utf-16"),
        "packed.json.gz": gzip.compress(text.encode()),
    }
    for name, data in forms.items():
        (tmp_path / name).write_bytes(data)
    for source in (tmp_path, text, *(tmp_path / name for name in forms)):
        assert opscope.cost(opscope.load(source)).params == count_of(llama())


def test_a_config_is_left_as_it_was_and_no_weight_is_made():
    config = llama(hidden_size=2**16, intermediate_size=2**20, quantization_config={"quant_method": "awq"})
    before, state = copy.deepcopy(vars(config)), torch.get_rng_state()
    model = opscope.load(config, {"input_ids": (2, 5)})
    assert opscope.cost(model).params == count_of(config) > 10**11
    assert inputs(model) == {"input_ids": (2, 5)}
    assert notices(model) == "Drawn without its quantization"
    assert vars(config) == before
    assert torch.get_rng_state().equal(state)


def test_the_class_that_is_drawn(tmp_path):
    assert opscope.load(llama(architectures=None)).name == "LlamaModel"
    assert "has no Mine: drawn as LlamaModel" in notices(opscope.load(llama(architectures=["Mine"])))
    backbone = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4] * 4, depths=[1] * 4)
    backbone.out_indices = [1, 2, 3, 4]
    sizes = {"hidden_size": 4, "auxiliary_channels": 4, "auxiliary_in_channels": 4}
    only_with_head = transformers.UperNetConfig(backbone_config=backbone, **sizes)
    assert opscope.load(only_with_head).name == "UperNetForSemanticSegmentation"


def test_wrong_inputs_draw_what_ran(tmp_path):
    model = opscope.show(with_settings(tmp_path), {"inputs_embeds": (1, 3, 7)}).model
    assert model._remarks.failure
    assert model.name == tmp_path.name


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not valid JSON"),
        ('{"model_type": "llama", "hidden', "not valid JSON"),
        ("[]", "not a JSON object"),
        ('{"_class_name": "UNet2DModel"}', "no 'model_type'"),
        ('{"model_type": "future"}', "no model of the type 'future'"),
        ('{"model_type": "llama", "hidden_size": "wide"}', "cannot build"),
        ('{"model_type": "llama", "num_hidden_layers": 10001}', "more than 10,000"),
        ('{"model_type": "llava", "text_config": {"num_hidden_layers": 10001}}', "more than 10,000"),
        ('{"model_type": "bert", "num_labels": 1000001}', "more than 1,000,000"),
        ('{"model_type": "bert", "a": ' + "[" * 200 + "]" * 200 + "}", "nested more than 100"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=lambda text: text[:40],
)
def test_a_folder_with_a_config_at_fault(text, words, tmp_path):
    (tmp_path / "config.json").write_text(text)
    with pytest.raises(OpscopeError, match=words):
        opscope.load(tmp_path)


def test_a_package_that_a_model_needs_is_named(tmp_path, monkeypatch):
    def lacking(*_):
        raise ImportError("requires the timm library")

    monkeypatch.setattr(transformers.LlamaForCausalLM, "_from_config", lacking)
    with pytest.raises(OpscopeError, match=r"needs another package .* timm"):
        opscope.load(llama())


def test_the_limit_on_modules(monkeypatch):
    monkeypatch.setattr(building, "MOST_MODULES", 20)
    with pytest.raises(OpscopeError, match="more than 20 modules"):
        opscope.load(llama(num_hidden_layers=2))


@pytest.mark.parametrize("size", [10**6, "large", {"height": 8}, [8], -1])
def test_a_size_that_makes_no_image(size):
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1], image_size=size)
    with pytest.raises(OpscopeError, match="needs example inputs"):
        opscope.load(config)


def test_mutated_configs(tmp_path):
    vision = transformers.ViTConfig(**LAYER, image_size=8, patch_size=4, architectures=["ViTModel"])
    values, refused = [None, True, -1, 0, 1, 3, 0.5, 2**70, "", "x", [], [[1]], {}, {"a": None}], []
    for seed in seeds(40):
        rng = random.Random(seed)
        settings = rng.choice([llama(), vision]).to_dict()
        settings[rng.choice(sorted(settings))] = rng.choice(values)
        data = bytearray(json.dumps(settings).encode())
        if seed % 4 == 0:
            data[rng.randrange(len(data))] = rng.randrange(256)
        (tmp_path / "config.json").write_bytes(data)
        try:
            opscope.cost(opscope.load(tmp_path))
        except OpscopeError:
            refused.append(seed)
        except Exception as error:
            raise AssertionError(f"the mutant of seed {seed} raised {error!r}") from error
    assert 0 < len(refused) < len(seeds(40))


CHECKPOINTS = {
    "sharded bfloat16": (lambda: llama(dtype="bfloat16"), {"max_shard_size": 1000}),
    "tied": (lambda: llama(tie_word_embeddings=True), {}),
    "renamed on loading": (
        lambda: transformers.ViTConfig(**LAYER, image_size=8, patch_size=4, architectures=["ViTModel"]),
        {},
    ),
    "experts merged on loading": (
        lambda: transformers.MixtralConfig(
            **TEXT | {"intermediate_size": 16},
            num_local_experts=11,
            dtype="bfloat16",
            architectures=["MixtralForCausalLM"],
        ),
        {},
    ),
}


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_weights_are_those_that_transformers_loads(name, tmp_path):
    make, options = CHECKPOINTS[name]
    saved(tmp_path, config := make(), **options)
    module = getattr(transformers, config.architectures[0]).from_pretrained(tmp_path)
    model = pickle.loads(pickle.dumps(opscope.load(tmp_path)))
    assert_has_weights_of(model, module)
    for name, value in weights(model, "buffer").items():
        np.testing.assert_array_equal(value.data(), module.get_buffer(name))
    name, parameter = next(module.named_parameters())
    assert statistics(weights(model)[name])["finite"]["max"] == parameter.max().item()


def test_weights_in_the_hubs_cache_are_read(hub, tmp_path):
    folder = saved(tmp_path / "model", llama())
    hub.files["/org/tiny/resolve/main/model.safetensors"] = (folder / "model.safetensors").read_bytes()
    huggingface_hub.hf_hub_download("org/tiny", "model.safetensors")
    module = transformers.LlamaForCausalLM.from_pretrained(folder)
    assert_has_weights_of(opscope.load("hf://org/tiny"), module)


def test_the_index_tells_which_shards_are_current(tmp_path):
    old = saved(tmp_path / "old", llama(), max_shard_size=1000)
    new = saved(tmp_path / "new", llama(), max_shard_size=2000)
    for shard in old.glob("*.safetensors"):
        shutil.copy(shard, new)
    assert_has_weights_of(opscope.load(new), transformers.LlamaForCausalLM.from_pretrained(new))


def test_two_folders_are_compared_by_their_weights(tmp_path):
    module = transformers.LlamaForCausalLM(llama())
    module.save_pretrained(tmp_path / "before")
    module.lm_head.weight.data += 1
    module.save_pretrained(tmp_path / "after")
    changed = opscope.diff(tmp_path / "before", tmp_path / "after", weights=True).changed
    assert [pair.after.outputs[0].name for pair in changed] == ["lm_head.weight"]


def test_a_checkpoint_that_does_not_fit_gives_no_statistics(tmp_path):
    stored = {
        "embed_tokens.weight": torch.ones(32, 8, dtype=torch.float16),
        "norm.weight": torch.ones(9),
        "layers.0.mlp.up_proj.weight": torch.ones(12, 8, dtype=torch.int8),
    }
    safetensors.torch.save_file(stored, file := with_settings(tmp_path) / "model.safetensors")
    found = {name: statistics(value) for name, value in weights(opscope.load(tmp_path)).items()}
    assert found["model.embed_tokens.weight"]["finite"]["mean"] == 1
    assert "stored quantized" in found["model.layers.0.mlp.up_proj.weight"]
    assert all("hold no tensor" in found[name] for name in ("lm_head.weight", "model.norm.weight"))
    file.write_bytes(file.read_bytes()[:-1])
    assert "No statistics from model.safetensors" in notices(opscope.load(tmp_path))


def qwen_vl(image_width):
    rope = {"rope_type": "default", "mrope_section": [2, 1, 1], "rope_theta": 1e4}
    vision = {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 2}
    return transformers.Qwen2_5_VLConfig(
        text_config={**LAYER, "hidden_size": 16, "num_key_value_heads": 2, "rope_parameters": rope},
        vision_config=vision | {"out_hidden_size": image_width},
        architectures=["Qwen2_5_VLForConditionalGeneration"],
    )


def qwen_audio():
    layers = {"d_model": 8, "encoder_layers": 1, "encoder_attention_heads": 2}
    return transformers.Qwen2AudioConfig(
        audio_config=layers | {"num_mel_bins": 4, "max_source_positions": 8},
        text_config=dict(TEXT),
        audio_token_index=31,
        architectures=["Qwen2AudioForConditionalGeneration"],
    )


def encodec():
    sizes = {"hidden_size": 4, "num_filters": 2, "codebook_size": 16, "upsampling_ratios": [16, 20]}
    return transformers.EncodecConfig(**sizes, target_bandwidths=[0.75], architectures=["EncodecModel"])


def t5_classifier():
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2, "vocab_size": 32}
    return transformers.T5Config(
        **sizes, decoder_start_token_id=0, architectures=["T5ForSequenceClassification"]
    )


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: qwen_vl(16), {"pixel_values": (256, 1176), "input_ids": (1, 64 + 2 + 16)}),
        (qwen_audio, {"input_features": (1, 4, 16), "input_ids": (1, 4 + 16)}),
        (
            lambda: transformers.PatchTSTConfig(num_hidden_layers=1, architectures=["PatchTSTModel"]),
            {"past_values": (1, 32, 1)},
        ),
        (
            # So narrow that torch's kernel for experts refuses it.
            lambda: transformers.MixtralConfig(**TEXT, dtype="bfloat16", architectures=["MixtralModel"]),
            {"input_ids": (1, 16)},
        ),
        (t5_classifier, {"input_ids": (1, 16)}),
    ],
)
def test_assumed_inputs_reach_every_weight(make, expected):
    config, state = make(), torch.get_rng_state()
    model = opscope.load(config)
    assert torch.get_rng_state().equal(state)
    assert expected.items() <= inputs(model).items()
    assert all(value.consumers for value in weights(model).values())
    assert all("not on disk" in statistics(value) for value in weights(model).values())
    assert opscope.cost(model).params == count_of(config)


def test_an_image_that_does_not_fit_the_text_is_said_to_be_left_out():
    model = opscope.load(qwen_vl(image_width=24))
    assert "pixel_values" not in inputs(model)
    assert "Text only: no image" in notices(model)


def test_a_model_that_branches_on_its_buffers_is_traced_with_random_weights(tmp_path, monkeypatch):
    module = transformers.EncodecModel.from_pretrained(saved(tmp_path, encodec()))
    model = opscope.load(tmp_path)
    assert inputs(model) == {"input_values": (1, 1, 16000)}
    assert "Traced with random weights" in notices(model)
    assert_has_weights_of(model, module)
    monkeypatch.setattr(building, "MOST_RANDOM_WEIGHTS", module.num_parameters() - 1)
    with pytest.raises(OpscopeError, match="needs example inputs"):
        opscope.load(encodec())
