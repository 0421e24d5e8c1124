"""The rules of a drawing (`assert_sound`) hold at every expansion, in both directions and details."""

import random
from itertools import product

import networkx as nx
import pytest

import opscope
from opscope import examples
from tests.support import RELAY_PROGRAMS
from tests.widget.drawing import Drawing, assert_sound

STYLES = list(product(("top-down", "left-right"), ("compact", "full")))


def explore(view, seed, clicks=3):
    """The first screen, some random clicks on groups and chips, everything open, and nothing folded."""
    rng = random.Random(seed)
    styles = iter(rng.sample(STYLES, len(STYLES)) * (clicks + 3))
    drawing = assert_sound(view)
    for _ in range(clicks):
        closed = [box["key"] for box in drawing.boxes if box["key"] and box["shape"] != "frame"]
        view.expand(rng.sample(closed, min(2, len(closed))))
        view.callouts = rng.sample(closed, min(rng.randint(0, 3), len(closed)))
        chipped = [drawing.nodes[box["node"]].id for box in drawing.boxes if box["chip"]]
        view._revealed = rng.sample(chipped, min(1, len(chipped)))
        if drawing.boxes:
            view.annotate(drawing.nodes[rng.choice(drawing.boxes)["firstNode"]], "A note\nof two lines")
        view.direction, view.detail = next(styles)
        drawing = assert_sound(view)
    view.expanded = "all"
    for view._folding in (True, False):
        view.direction, view.detail = next(styles)
        drawing = assert_sound(view)
        assert not any(box["isStack"] and box["shape"] != "frame" for box in drawing.boxes)
    function = view.model.functions[view.function]
    assert {node for node in function.nodes if node.kind == "op"} <= drawing.unfolded


def random_scoped_graph(seed, cyclic=False):
    """Modules are nested, repeated and entered again, and some values are used far away."""
    rng = random.Random(seed)
    graph = nx.MultiDiGraph()
    sources = [f"past.{number}" for number in range(rng.choice([1, 2, 5]))]
    graph.add_nodes_from(sources, kind="input", shape=(1, 8))
    graph.add_node("weight", kind="constant", shape=(8, 8), dtype="float32")
    sources.append("weight")
    scope = []
    for number in range(rng.randint(5, 70)):
        if rng.random() < 0.4:
            scope = scope[: rng.randint(0, 2)] + rng.sample(
                ["a", "mlp", "layers.0", "layers.1"], rng.randint(0, 2)
            )
        op, shape = rng.choice(["Add", "Relu", "LayerNormalization"]), (1, rng.choice([8, 4096]))
        graph.add_node(number, op=op, scope=scope, shape=shape)
        for _ in range(rng.choice([1, 1, 2, 3])):
            graph.add_edge(rng.choice(sources[-3:] if rng.random() < 0.7 else sources), number)
        sources.append(number)
    for _ in range(3 * cyclic):
        graph.add_edge(rng.randint(0, number), rng.randint(0, number))
    for index in range(rng.choice([1, 5])):
        graph.add_node(f"present.{index}", kind="output")
        graph.add_edge(rng.choice(sources[-9:]), f"present.{index}")
    return graph


@pytest.mark.parametrize(
    "example", [examples.mlp, examples.resnet, examples.transformer, examples.control_flow]
)
def test_examples(example):
    explore(opscope.show(example()), seed=0, clicks=5)


@pytest.mark.parametrize("path", sorted(RELAY_PROGRAMS.glob("*.relay")), ids=lambda path: path.stem)
def test_every_function_of_the_relay_programs(path):
    model = opscope.load(path)
    for function in model.functions:
        explore(opscope.show(model, function=function), seed=0, clicks=1)


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs(seed):
    explore(opscope.show(random_scoped_graph(seed, cyclic=seed % 5 == 0)), seed)


def test_analyses():
    steps = examples.compiler_passes()
    explore(opscope.show(steps, step="fused"), seed=0)
    explore(opscope.show(opscope.diff(steps["imported"], steps["simplified"])), seed=0)
    explore(opscope.show(opscope.split(examples.resnet(), stages=3)), seed=0)
    explore(opscope.show(opscope.call_graph(examples.recursion())), seed=0)


def test_a_neighbourhood():
    view = opscope.show(examples.transformer())
    softmax = opscope.find(view.model, "op:Softmax")[1]
    view._near = {"nodes": [softmax.id], "steps": 1}
    neighbours = {softmax.inputs[0].producer, softmax, *softmax.outputs[0].consumers}
    assert assert_sound(view).unfolded == neighbours


def test_minilm(minilm_path):
    explore(opscope.show(minilm_path), seed=0)


def test_piper(piper_path):
    explore(opscope.show(piper_path), seed=0)


@pytest.mark.parametrize("name", ["gpt2_12", "llama_24_kv_cache"])
def test_exported_transformers(shared, name):
    explore(opscope.show(shared / "onnx" / f"{name}.onnx.gz"), seed=0)


def test_a_drawing_does_not_depend_on_what_was_drawn_before():
    fresh = Drawing(opscope.show(examples.transformer(), expanded=["layers.2.attention"])).scene
    view = opscope.show(examples.transformer())
    for view.direction, view.detail in STYLES[::-1]:
        for view.expanded in ("all", None, ["layers.1.attention"]):
            Drawing(view)
    view.expanded = ["layers.2.attention"]
    assert Drawing(view).scene == fresh
