"""What the file's names give, where they mislead, and what is plumbing."""

import pytest

import opscope
from opscope import examples
from tests.formats.onnx_models import read
from tests.structure.checks import assert_well_formed, members_of
from tests.widget.drawing import Drawing, assert_sound

torch = pytest.importorskip("torch")
nn = torch.nn

FLATTENED = [f"stage{stage}_unit{unit}_fc{at}_weight" for stage in (1, 2) for unit in (1, 2) for at in (1, 2)]
WRAPPED = [f"StatefulPartitionedCall_1/block{block}/dense{at}/weight" for block in (1, 2) for at in (1, 2)]


def in_onnx(weights):
    stored = ", ".join(f'float[2,2] "{name}" = {{1, 2, 3, 4}}' for name in weights)
    body = " ".join(
        f'y{at} = MatMul(x{at}, "{name}") x{at + 1} = Tanh(y{at})' for at, name in enumerate(weights)
    )
    return read(f"g (float[1,2] x0) => (float[1,2] x{len(weights)}) <{stored}> {{ {body} }}")


def in_relay(weights):
    parameters = ", ".join(f"%{name}: Tensor[(2, 2), float32]" for name in weights)
    body = "%x"
    for name in weights:
        body = f"tanh(nn.dense({body}, %{name}))"
    return opscope.load(f"def @main(%x: Tensor[(1, 2), float32], {parameters}) {{\n{body}\n}}")


def named_groups(model):
    products = [node for node in model.nodes() if node.op in ("MatMul", "nn.dense")]
    return [[group for group in node.groups if "@" not in group] for node in products]


@pytest.mark.parametrize("build", [in_onnx, in_relay])
def test_every_format_reads_every_spelling_of_weights(build):
    assert named_groups(build(FLATTENED))[2] == ["stage1", "stage1.unit2", "stage1.unit2.fc1"]
    assert named_groups(build(WRAPPED))[2] == ["block2", "block2.dense1"]


def test_scopes_stay_as_they_were_where_groups_know_more():
    assert not any(node.scope for node in in_onnx(FLATTENED).nodes())
    model = in_relay(WRAPPED)
    scope = next(node.scope for node in model.nodes() if node.op == "nn.dense")
    assert scope == ("StatefulPartitionedCall_1", "block1", "dense1")
    assert "block1" in opscope.show(model, expanded=[scope[:1], scope[:2]]).expanded


@pytest.mark.parametrize("trace", ["eager", "export"])
def test_a_sequential_is_a_group(trace):
    class Autoencoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = nn.Sequential(nn.Linear(8, 4), nn.ReLU(), nn.Linear(4, 2))
            self.decoder = nn.Sequential(nn.Linear(2, 4), nn.ReLU(), nn.Linear(4, 8))

        def forward(self, x):
            return self.decoder(self.encoder(x))

    view = opscope.show(Autoencoder(), torch.zeros(1, 8), trace=trace, expanded=[])
    first = opscope.find(view.model, "op:linear")[0]
    assert (first.scope, first.groups) == (("encoder.0",), ("encoder", "encoder.0"))
    view.annotate("encoder", "Narrows")
    boxes = {box["key"]: box for box in assert_sound(view).boxes if box["key"]}
    assert set(boxes) == {"encoder", "decoder"}
    assert boxes["encoder"]["note"]["lines"] == ["Narrows"]


def test_a_list_stands_for_its_members():
    view = opscope.show(examples.transformer(2), selected="layers")
    members = members_of(view.model)
    assert set(view.selected_nodes) == members["layers.0"] | members["layers.1"]


def texts_of(view):
    return " ".join(" ".join([box["title"], box["suffix"], *box["lines"]]) for box in Drawing(view).boxes)


def test_the_matrices_of_lora_keep_their_names():
    peft = pytest.importorskip("peft")
    base = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8))
    module = peft.get_peft_model(base, peft.LoraConfig(r=2, target_modules=["0"]))
    texts = texts_of(opscope.show(module.eval(), torch.zeros(1, 8), expanded="all"))
    assert "lora_A" in texts
    assert "lora_B" in texts
    assert "default" not in texts


def test_a_fused_convolution_is_not_called_after_its_activation(shared):
    view = opscope.show(
        shared / "relay" / "networks" / "kws_from_tflite.print.txt", expanded=["functional_1"]
    )
    assert "activation" not in texts_of(view)
    assert "depthwise_conv2d_1" in texts_of(view)


def test_no_box_holds_nearly_all_of_a_model(shared):
    model = opscope.load(shared / "real" / "ppocr_cls.onnx.gz")
    assert_well_formed(model)
    assert max(map(len, members_of(model).values())) < len(model.nodes()) * 0.6


class Plumbed(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.dropout, self.second = nn.Linear(4, 6), nn.Dropout(), nn.Linear(2, 2)

    def forward(self, x):
        torch._assert_async((x.abs() >= 0).all())
        x = self.dropout(self.first(x)).to(torch.float32).reshape(1, 2, 3).transpose(1, 2)
        return self.second(x).to(torch.float16)


def drawn_operators(view):
    return sorted(node.op.split(".")[1] for node in assert_sound(view).unfolded if node.kind == "op")


def test_plumbing_leaves_the_picture_and_is_one_step_away():
    view = opscope.show(Plumbed().eval(), torch.zeros(1, 4), trace="export", expanded="all")
    assert drawn_operators(view) == ["linear", "linear", "to"]
    assert "1×3×2" in [label["text"] for box in Drawing(view).boxes for label in box["labels"]]
    view.focus(opscope.find(view.model, "op:transpose"))
    assert "transpose" in drawn_operators(view)
    view.simplify = False
    assert {"abs", "all", "dropout", "reshape", "transpose"} < set(drawn_operators(view))


def test_dropout_that_drops_is_no_plumbing():
    view = opscope.show(lambda x: nn.functional.dropout(x.exp(), training=True).log(), torch.zeros(1, 4))
    assert "dropout" in drawn_operators(view)


def test_a_model_that_only_rearranges_shows_that():
    model = read("g (float[2,3] x) => (float[3,2] y) { y = Transpose(x) }")
    assert [node.op for node in Drawing(opscope.show(model)).unfolded if node.kind == "op"] == ["Transpose"]
