"""Blocks are found in the graph itself. The names of a file, or a module's own tree, are the truth."""

import gzip
import re
from collections import defaultdict

import onnx
import pytest

import opscope
from opscope import examples
from tests.formats.onnx_models import LIGHT_NETWORKS
from tests.structure.checks import assert_well_formed, members_of, stacks_of, summary_of, without_names

torch = pytest.importorskip("torch")
nn = torch.nn

PRODUCTS = ("MatMul", "Gemm", "Conv")


def recovered(proto, layer_name):
    """How many of the file's layers come back with just their products, and how many it has."""
    named, bare = opscope.load(proto), opscope.load(without_names(proto))
    assert not any(node.scope for node in bare.nodes())
    twins = dict(zip(*([n for n in m.main.nodes if n.op in PRODUCTS] for m in (named, bare)), strict=True))
    found = {frozenset(nodes & set(twins.values())) for nodes in members_of(bare).values()}
    layers = defaultdict(set)
    for node, twin in twins.items():
        if match := re.search(layer_name, ".".join(node.scope)):
            layers[match[0]].add(twin)
    assert_well_formed(bare)
    return sum(frozenset(layer) in found for layer in layers.values()), len(layers)


@pytest.mark.parametrize(
    ("network", "layer_name", "count"),
    [
        ("resnet50", r"res\d\.\d", 16),
        ("inception_v1", r"inception_\w\w", 9),
        ("inception_v2", r"inception_\w\w", 10),
        ("squeezenet", r"fire\d", 8),
        ("densenet121", r"conv\d\.\d+", 58),
    ],
)
def test_the_blocks_of_convolutional_networks_come_back(network, layer_name, count):
    assert recovered(onnx.load(LIGHT_NETWORKS / f"light_{network}.onnx"), layer_name) == (count, count)


def test_the_layers_of_minilm_come_back(minilm_path):
    assert recovered(onnx.load(minilm_path), r"layer\.\d+") == (6, 6)


@pytest.mark.parametrize(("name", "count"), [("gpt2_12", 12), ("llama_32", 32), ("llama_24_kv_cache", 24)])
def test_the_layers_of_exported_decoders_come_back(shared, name, count):
    proto = onnx.load_from_string(gzip.decompress((shared / "onnx" / f"{name}.onnx.gz").read_bytes()))
    assert recovered(proto, r"(h|layers)\.\d+") == (count, count)


def optimized(source, target):
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    runtime.InferenceSession(source, options)


def quantized(style):
    def quantize(source, target):
        tools = pytest.importorskip("onnxruntime.quantization")
        if style == "dynamic":
            return tools.quantize_dynamic(source, target)
        (value,) = opscope.load(source).main.inputs
        shape = [size if isinstance(size, int) else 4 for size in value.shape]
        example = torch.randn(shape) if value.dtype == "float32" else torch.randint(20, shape)
        feeds = iter([{value.name: example.numpy()}])
        reader = type("Reader", (tools.CalibrationDataReader,), {"get_next": lambda _: next(feeds, None)})
        return tools.quantize_static(source, target, reader(), quant_format=getattr(tools.QuantFormat, style))

    return quantize


@pytest.mark.parametrize("transform", [optimized, *map(quantized, ("dynamic", "QDQ", "QOperator"))])
@pytest.mark.parametrize(
    ("example", "stacks"),
    [(examples.transformer, [("Transformer layer", 4)]), (examples.resnet, [("Residual block", 3)] * 3)],
)
def test_optimized_and_quantized_forms_have_the_same_blocks(example, stacks, transform, tmp_path):
    onnx.save(without_names(example()), tmp_path / "plain.onnx")
    transform(tmp_path / "plain.onnx", tmp_path / "other.onnx")
    for name in ("plain.onnx", "other.onnx"):
        model = opscope.load(without_names(onnx.load(tmp_path / name)))
        assert [(title, count) for title, count, _ in summary_of(model)] == stacks, name
        assert_well_formed(model)


def nameless(module, *inputs):
    """Its operators, with no module round any of them."""
    model = opscope.load(module.eval(), inputs)
    for node in model.nodes():
        node.scope = ()
        node.name = node.name if node.kind != "constant" else ""
    assert_well_formed(model)
    return model


class Function(nn.Module):
    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            self.add_module(name, nn.ModuleList(layer) if isinstance(layer, list) else layer)

    def forward(self, x):
        return self.function(self, x)


def conv(inputs, outputs, size=3, stride=1, groups=1):
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups), nn.ReLU())


def test_a_stage_says_whether_its_blocks_are_the_same():
    model = opscope.load(without_names(examples.resnet()))
    assert [likeness for _, _, likeness in summary_of(model)] == ["the same", *["one form, other skips"] * 2]
    assert [stack.label.detail for stack in stacks_of(model)] == [
        f"stage {number} · {size}×{size}" for number, size in ((1, 32), (2, 16), (3, 8))
    ]
    assert opscope.find(model, "block:stage op:Conv") == opscope.find(model, "op:Conv")


def test_dense_layers_that_each_read_all_before_them():
    def forward(self, x):
        features = [self.stem(x)]
        for layer in self.layers:
            features.append(layer(torch.cat(features, 1)))
        return torch.cat(features, 1)

    layers = [nn.Sequential(conv(4 * (number + 1), 8, 1), conv(8, 4)) for number in range(6)]
    model = nameless(Function(forward, stem=conv(3, 4), layers=layers), torch.zeros(1, 3, 8, 8))
    assert [(count, likeness) for _, count, likeness in summary_of(model)] == [(6, "the same form")]


def test_a_block_with_no_skip_joins_those_that_have_one():
    def forward(self, x):
        for block in self.blocks:
            y = block(x)
            x = x + y if x.shape == y.shape else y
        return x

    def inverted(inputs, outputs):
        return nn.Sequential(conv(inputs, 16, 1), conv(16, 16, groups=16), nn.Conv2d(16, outputs, 1))

    module = Function(forward, blocks=[inverted(3, 4), inverted(4, 4), inverted(4, 6), inverted(6, 6)])
    model = nameless(module, torch.zeros(1, 3, 8, 8))
    assert summary_of(model) == [("Inverted bottleneck", 4, "one form, other skips")]


@pytest.mark.parametrize(("pool", "count"), [(lambda x: x.mean((2, 3), True), 2), (lambda x: x, 0)])
def test_an_excitation_needs_its_squeeze(pool, count):
    def forward(self, x):
        x = self.stem(x)
        return self.head(x * self.up(self.down(pool(x))).sigmoid())

    module = Function(forward, stem=conv(3, 8), down=conv(8, 2, 1), up=nn.Conv2d(2, 8, 1), head=conv(8, 8))
    model = nameless(module, torch.zeros(1, 3, 8, 8))
    assert len(opscope.find(model, "block:squeeze_excitation op:conv2d")) == count


def test_heads_side_by_side():
    def head():
        def forward(self, x):
            return (self.query(x) @ self.key(x).mT).softmax(-1) @ self.value(x)

        return Function(forward, **{name: nn.Linear(8, 2) for name in ("query", "key", "value")})

    def forward(self, x):
        x = self.norm(x)
        return self.out(torch.cat([each(x) for each in self.heads], -1))

    module = Function(forward, norm=nn.LayerNorm(8), heads=[head() for _ in range(4)], out=nn.Linear(8, 8))
    for model in (nameless(module, torch.zeros(1, 5, 8)), opscope.load(module, torch.zeros(1, 5, 8))):
        (stack,) = stacks_of(model)
        assert [sum(node.op == "aten.linear.default" for node in each.nodes) for each in stack.members] == [
            3
        ] * 4


def test_an_unrolled_loop_is_one_body():
    def forward(self, x):
        x, state = self.embed(x), torch.zeros(2, 6)
        for turn in range(12):
            state = torch.tanh(self.read(x[:, turn]) + self.carry(state))
        return state

    module = Function(forward, embed=nn.Linear(3, 4), read=nn.Linear(4, 6), carry=nn.Linear(6, 6))
    for model in (nameless(module, torch.zeros(2, 12, 3)), opscope.load(module, torch.zeros(2, 12, 3))):
        assert summary_of(model) == [("Step", 12, "the same weights")]


def test_a_scan_is_one_body():
    def forward(self, x):
        decay, drive, readout = self.decay(x).exp(), self.drive(x), self.readout(x)
        state, results = torch.zeros(1, 4), []
        for turn in range(9):
            state = decay[:, turn] * state + drive[:, turn]
            results.append(state * readout[:, turn])
        return torch.stack(results, 1) + x

    module = Function(forward, **{name: nn.Linear(4, 4) for name in ("decay", "drive", "readout")})
    assert [row[:2] for row in summary_of(nameless(module, torch.zeros(1, 9, 4)))] == [("Step", 9)]


def test_the_towers_of_an_encoder_and_decoder():
    module = nn.Transformer(8, 2, 3, 4, 16, batch_first=True)
    model = nameless(module, torch.zeros(1, 5, 8), torch.zeros(1, 3, 8))
    assert sorted((len(stack.members), stack.label.detail) for stack in stacks_of(model)) == [
        (3, "Attention + MLP"),
        (4, "Attention + cross-attention + MLP"),
    ]


def test_found_blocks_work_wherever_a_group_does():
    model = opscope.load(without_names(examples.transformer()))
    softmax = opscope.find(model, "op:Softmax")[2]
    layer = softmax.groups[0]
    inside = members_of(model)[layer]
    view = opscope.show(model, expanded=[])
    view.expand(softmax.groups)
    assert layer in view.expanded
    view.selected = layer
    assert set(view.selected_nodes) == inside
    view.annotate(layer, "The third")
    view.overlay({layer: 7})
    view.tour([{"text": "Here", "nodes": layer, "expand": [layer]}])
    assert set(view._tour[0]["nodes"]) == {node.id for node in inside}
    stored = opscope.load(opscope.to_relayviz(model))
    assert [node.groups for node in stored.nodes()] == [node.groups for node in model.nodes()]
