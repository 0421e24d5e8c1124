"""The `opscope` command, run as a user runs it."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import opscope
from opscope import examples
from opscope.cli import files

COMMAND = str(Path(sysconfig.get_path("scripts")) / "opscope")
HOSTILE = "a\x1b]0;title\x07\x1b[31m\x9b\u202e\rb\nforged"


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """A folder of models, on a machine with no display."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER", "PYTHONDEVMODE", "PYTHONUNBUFFERED"):
        monkeypatch.delenv(name, raising=False)
    onnx.save(examples.mlp(), "mlp.onnx")
    Path("functions.relay").write_text(examples.recursion())


def run(*words, **environment):
    return subprocess.run([COMMAND, *words], capture_output=True, text=True, env=os.environ | environment)


def output_of(*words, **environment):
    done = run(*words, **environment)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def error_of(*words, status=1):
    done = run(*words)
    assert (done.returncode, done.stdout) == (status, "")
    [line] = done.stderr.splitlines()
    assert line.startswith("opscope: ")
    assert "internal error" not in line
    return line


def save_named(path, name, op="Relu"):
    x, y = (onnx.helper.make_tensor_value_info(name + end, 1, [name]) for end in "xy")
    nodes = [
        onnx.helper.make_node(op, [x.name], ["between"], name),
        onnx.helper.make_node("Tanh", ["between"], [y.name]),
    ]
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph(nodes, name, [x], [y])), path)


def test_help_and_version():
    assert all(f"opscope {command} " in output_of("--help") for command in ("info", "diff", "split"))
    assert "--write-stages" in output_of("split", "--help")
    as_module = subprocess.check_output([sys.executable, "-m", "opscope", "--version"], text=True)
    assert as_module == f"opscope {version('opscope')}\n"


def test_the_page_is_opened_in_the_browser(tmp_path):
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\nprintf %s "$1" > opened\n')
    browser.chmod(0o755)
    page = Path(output_of("mlp.onnx", BROWSER=str(browser)).removeprefix("Wrote ").strip())
    assert Path("opened").read_text() == page.as_uri()
    assert page.read_text().lower().startswith("<!doctype html>")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_it_says_where_the_page_is():
    done = run("mlp.onnx")
    assert done.returncode == 0
    assert Path(done.stdout.removeprefix("Wrote ").strip()).stat().st_size > 10_000
    assert "no browser" in done.stderr


def test_each_kind_of_file():
    for suffix in ("PNG", "dot", "json"):
        assert output_of("mlp.onnx", "-o", f"out.{suffix}") == f"Wrote out.{suffix}\n"
    assert Path("out.PNG").read_bytes().startswith(b"\x89PNG")
    assert Path("out.dot").read_text() == opscope.to_dot("mlp.onnx")
    assert list(opscope.load("out.json")) == list(opscope.load("mlp.onnx"))


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (
            "--expand layers.0 --expand embedding --color-by macs --query op:Add --theme dark",
            {"expanded": ["layers.0", "embedding"], "color_by": "macs", "query": "op:Add", "theme": "dark"},
        ),
        (
            "--expand all --direction left-right --detail full --no-simplify",
            {"expanded": "all", "direction": "left-right", "detail": "full", "simplify": False},
        ),
    ],
)
def test_flags_draw_what_the_keywords_draw(flags, options):
    onnx.save(examples.transformer(2), "gpt.onnx")
    output_of("gpt.onnx", "-o", "command.svg", *flags.split())
    opscope.show("gpt.onnx", **options).save("python.svg")
    assert Path("command.svg").read_text() == Path("python.svg").read_text()


def test_another_function_and_a_search_that_finds_nothing():
    done = run("functions.relay", "-o", "out.svg", "--function", "factorial", "--query", "op:conv")
    assert (done.returncode, done.stderr) == (0, "opscope: warning: nothing matches 'op:conv'\n")
    assert "less_equal" in Path("out.svg").read_text()


def test_info():
    text = output_of("info", "mlp.onnx", "--dims", "batch=2")
    assert "pixels  float32[batch, 784]" in text
    assert "3 Gemm, 2 Relu, 1 Softmax" in text
    assert f" {2 * (784 * 128 + 128 * 64 + 64 * 10):,} " in text.splitlines()[-1]
    assert "@factorial: ref_count 2, recursive" in output_of("info", "functions.relay")


def test_info_gives_advice_in_flags_not_in_python():
    text = output_of("info", "mlp.onnx")
    assert text.endswith("as in --dims batch=1\n")
    assert ".uncounted" not in text


def test_diff():
    model = examples.mlp()
    model.graph.initializer[0].raw_data = bytes(len(model.graph.initializer[0].raw_data))
    onnx.save(model, "zeroed.onnx")
    assert "no differences" in output_of("diff", "mlp.onnx", "zeroed.onnx")
    assert "1 changed" in output_of("diff", "mlp.onnx", "zeroed.onnx", "--weights")

    del model.graph.node[-1]
    model.graph.node[-1].output[0] = "probabilities"
    onnx.save(model, "shorter.onnx")
    assert "removed: Softmax" in output_of("diff", "mlp.onnx", "shorter.onnx", "-o", "diff.svg")
    assert "Softmax" in Path("diff.svg").read_text()


def assert_stages_give_the_models_result(folder):
    pixels = np.random.default_rng(0).random((2, 784), "float32")
    connections = json.loads((folder / "connections.json").read_text())
    results = {None: [pixels]}

    def inputs_of(stage):
        arriving = (each for each in connections if each["target_stage"] == stage)
        return [results[each["source_stage"]][each["output_index"]] for each in arriving]

    for number, path in enumerate(sorted(folder.glob("stage*.onnx"))):
        session = onnxruntime.InferenceSession(path)
        names = [each.name for each in session.get_inputs()]
        results[number] = session.run(None, dict(zip(names, inputs_of(number), strict=True)))
    whole = onnxruntime.InferenceSession("mlp.onnx").run(None, {"pixels": pixels})
    np.testing.assert_allclose(inputs_of(None), whole, rtol=1e-5)


def test_split_writes_stages_that_run():
    cuts = ["--cut", "relu:1", "--cut", "fc1.Gemm"]
    text = output_of("split", "mlp.onnx", *cuts, "--write-stages", "a/b", "-o", "a/b/stages.svg")
    assert all(words in text for words in ("3 stages", "cut after Gemm 0", "cut after Relu 1"))
    assert "stage 2" in Path("a/b/stages.svg").read_text()
    assert_stages_give_the_models_result(Path("a/b"))


def test_weights_too_large_for_a_protobuf_go_beside_their_stage(monkeypatch):
    monkeypatch.setattr("opscope.formats.onnx.stage_files._MOST_INLINE_BYTES", 100_000)
    pipeline = opscope.split("mlp.onnx", stages=2)
    files.write_stages(pipeline, Path("out"), Path("mlp.onnx"))
    assert [path.name for path in Path("out").glob("*.data")] == ["stage0.onnx.data"]
    assert Path("out/stage0.onnx").stat().st_size < 10_000
    with pytest.raises(FileExistsError):
        files.write_stages(pipeline, Path("out"), Path("mlp.onnx"))
    assert_stages_give_the_models_result(Path("out"))


def test_split_writes_relay_stages():
    Path("chain.txt").write_text("def @main(%x: Tensor[(4), float32]) { tanh(exp(%x)) }")
    done = run("split", "chain.txt", "--stages", "2", "--write-stages", ".")
    assert (done.returncode, done.stderr.count("\n")) == (0, 1)
    assert "InferType" in done.stderr
    assert [node.op for node in opscope.find("stage1.relay", "kind:op")] == ["tanh"]


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("", 2, "MODEL"),
        ("inf mlp.onnx", 2, "Did you mean 'info'?"),
        ("mlp.onnx --col macs", 2, "unexpected '--col'"),
        ("mlp.onnx --theme pink", 2, "pink"),
        ("mlp.onnx -o out.gif", 2, ".html, .svg, .png, .pdf, .dot, .json"),
        ("mlp.onnx -o out.dot --expand all", 2, "no drawing options"),
        ("diff mlp.onnx mlp.onnx -o out.json", 2, ".html, .svg, .png, .pdf."),
        ("diff mlp.onnx mlp.onnx --theme dark", 2, "need -o"),
        ("info mlp.onnx --dims batch", 2, "batch=1"),
        ("split mlp.onnx", 2, "--stages --cut"),
        ("absent.onnx", 1, "absent.onnx: there is no such file"),
        ("info add(%x,%y)", 1, "no such file"),
        ("info .", 1, "folder"),
        ("mlp.onnx -o nowhere/out.svg", 1, "no folder nowhere"),
        ("mlp.onnx --expand fc9", 1, "no group 'fc9'"),
        ("info mlp.onnx --dims seq=1", 1, "Its symbols are 'batch'"),
        ("split mlp.onnx --cut Relu:2", 1, "indices 0 to 1"),
        ("split mlp.onnx --cut gemm", 1, "--cut gemm:0"),
        ("split mlp.onnx --stages 2 --write-stages functions.relay", 1, "not a folder"),
    ],
)
def test_an_error_is_one_line_and_leaves_no_file(words, status, cause):
    assert cause in error_of(*words.split(), status=status)
    assert sorted(os.listdir()) == ["functions.relay", "mlp.onnx"]


def test_a_model_named_like_a_command():
    os.rename("mlp.onnx", "info")
    assert "./info" in error_of("info", status=2)
    output_of("./info", "-o", "out.dot")
    assert "Gemm" in output_of("info", "info")


@pytest.mark.parametrize(
    "words",
    [
        "model.json -o ./model.json",
        "model.json -o link.svg",
        "diff mlp.onnx model.json -o link.svg",
        "split stage1.onnx --stages 2 --write-stages .",
    ],
)
def test_the_model_is_never_written_over(words):
    Path("model.json").write_text(json.dumps(opscope.to_relayviz("mlp.onnx"), indent=1))
    Path("link.svg").symlink_to("model.json")
    onnx.save(examples.mlp(), "stage1.onnx")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "the model that is being read" in error_of(*words.split())
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "words",
    [
        ["info", HOSTILE],
        ["diff", "mlp.onnx", HOSTILE],
        ["split", HOSTILE, "--stages", "2"],
        ["split", HOSTILE, "--cut", "Conv:0"],
        [HOSTILE, "-o", f"{HOSTILE}.dot"],
        ["info", "mlp.onnx", HOSTILE],
    ],
    ids=["info", "diff", "split", "error", "path", "usage"],
)
def test_names_cannot_act_on_the_terminal(words):
    save_named(HOSTILE, HOSTILE, op=HOSTILE)
    done = subprocess.run([COMMAND, *words], capture_output=True)
    text = (done.stdout + done.stderr).decode()
    assert r"\x1b[31m" in text
    assert text.replace("\n", "").isprintable()
    assert "\nforged" not in text


def test_a_terminal_that_is_not_utf8():
    save_named("chinese.onnx", "卷积")
    assert r"\u5377\u79ef" in output_of("info", "chinese.onnx", PYTHONIOENCODING="ascii")
    assert "calls @square x 2" in output_of("info", "functions.relay", PYTHONIOENCODING="ascii")


@pytest.mark.parametrize("words", ["--help", "split mlp.onnx --stages 2 -o out.html"])
def test_a_closed_pipe_ends_it_quietly(words):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([COMMAND, *words.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
    assert Path("out.html").exists() == ("-o" in words)


def test_output_that_cannot_be_written():
    with open("mlp.onnx", "rb") as read_only:
        done = subprocess.run([COMMAND, "--version"], stdout=read_only, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "opscope: the output: Bad file descriptor\n")


def test_ctrl_c(tmp_path):
    """The browser holds the command at a known point, until its input is closed."""
    browser = tmp_path / "browser"
    browser.write_text("#!/bin/sh\necho opened\nexec cat\n")
    browser.chmod(0o755)
    with subprocess.Popen(
        [COMMAND, "mlp.onnx"],
        env=os.environ | {"BROWSER": str(browser)},
        text=True,
        # A job that a shell starts in the background ignores SIGINT, and its children would too.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
    ) as process:
        assert "opened\n" in process.stdout
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate()
    assert (process.returncode, errors) == (-signal.SIGINT, "opscope: interrupted\n")
