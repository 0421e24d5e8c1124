"""A module that raises is drawn up to there, and the cause is said plainly."""

import pytest

import opscope
from opscope import OpscopeError
from tests.formats.pytorch_models import nn, torch

ones = torch.ones


class LeNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(1, 6, 5), nn.Conv2d(6, 16, 5)
        self.fc1, self.fc2, self.fc3 = nn.Linear(256, 120), nn.Linear(120, 84), nn.Linear(84, 10)

    def forward(self, x):
        x = torch.max_pool2d(self.conv1(x).relu(), 2)
        x = torch.max_pool2d(self.conv2(x).relu(), 2)
        x = self.fc1(x.flatten(1)).relu()
        return self.fc3(self.fc2(x).relu())


def error_of(source, inputs):
    with pytest.raises(OpscopeError) as caught:
        opscope.load(source, inputs)
    return caught.value


def test_the_error_names_the_layer_and_carries_what_ran():
    error = error_of(LeNet(), (1, 1, 32, 32))
    for part in ("fc1 takes 256 features, and got 400", "mat1 and mat2", "x = self.fc1(x.flatten(1)).relu()"):
        assert part in str(error)
    remarks = error.model._remarks
    node = error.model[remarks.failure.node]
    assert (node.scope, [value.shape for value in node.inputs]) == (("fc1",), [(1, 400), (120, 256), (120,)])
    assert [layer.scope for layer in remarks.idle_layers] == [("fc2",), ("fc3",)]
    assert isinstance(error.__cause__, RuntimeError)


def test_show_draws_it():
    view = opscope.show(LeNet(), (1, 1, 32, 32))
    assert [node.scope for node in opscope.find(view.model, "op:conv2d")] == [("conv1",), ("conv2",)]
    assert "fc1 takes 256 features, and got 400" in repr(view)


@pytest.mark.parametrize(
    ("source", "inputs", "cause"),
    [
        (nn.Sequential(nn.Linear(2, 3), nn.Linear(4, 1)), ones(2), "layer 1 takes 4 features, and got 3"),
        (nn.Conv2d(4, 4, 3, groups=2), ones(1, 3, 8, 8), "Conv2d takes 4 channels, and got 3"),
        (nn.ConvTranspose1d(1, 4, 3), ones(2, 8), "takes 1 channel, and got 2"),
        (nn.Conv2d(1, 1, 3), ones(8, 8), "takes 3 or 4 dimensions, and got 8×8"),
        (nn.Conv2d(1, 1, 3), ones(1, 2, 2), "has a 3×3 kernel, and got only 2×2"),
        (nn.MaxPool2d(2), ones(1, 1, 1), "has a 2×2 window, and got only 1×1"),
        (nn.BatchNorm2d(4), ones(1, 3, 2, 2), "takes 4 channels, and got 3"),
        (nn.BatchNorm2d(4), ones(2, 4), "takes 4 dimensions, and got 2×4"),
        (nn.LayerNorm(4), ones(2, 3), "takes 4 features, and got 3"),
        (nn.LSTM(4, 2), ones(5, 1, 3), "LSTM takes 4 features, and got 3"),
        (nn.Linear(2, 2), ones(2).double(), "takes float32, and got float64"),
        (nn.Conv1d(1, 1, 1), ones(1, 2, dtype=torch.uint8), "takes float32, and got uint8"),
        (nn.Embedding(3, 2), ones(2), "takes integers as indices, and got float32"),
        (lambda x, y: x + y, (ones(2), ones(2, device="meta")), "add got tensors on cpu and on meta"),
        (lambda x: x @ x, ones(2, 3), "matmul cannot multiply 2×3 by 2×3: 3 is not 2"),
        (lambda x: x + x.T, ones(2, 3), "add cannot combine 2×3 with 3×2: 3 is not 2"),
        (lambda x: x.view(-1, 4), ones(2, 3), "view cannot make 2×3 into (-1, 4): 6 is not a multiple of 4"),
        (lambda x: torch.cat([x, x.T], 1), ones(2, 3), "join 2×3 and 3×2: in dimension 0, 2 is not 3"),
        (nn.CrossEntropyLoss(), (ones(4, 3), ones(5).long()), "target of 4 for scores of 4×3, and got 5"),
    ],
)
def test_a_mismatch_is_said_plainly(source, inputs, cause):
    assert cause in error_of(source, inputs).model._remarks.failure.cause


def test_an_error_in_the_models_own_code_follows_what_ran_last():
    def check(x):
        y = x.exp()
        raise KeyError(y.dim())

    model = error_of(check, ones(2)).model
    failure = model._remarks.failure
    assert (failure.message, failure.span.text) == ("KeyError: 1", "raise KeyError(y.dim())")
    assert model[failure.node].inputs[0].producer.op == "aten.exp.default"


def test_an_error_that_the_model_catches_leaves_no_node():
    def tolerant(x):
        try:
            return x @ x
        except RuntimeError:
            return x.T @ x

    assert len(opscope.find(opscope.load(tolerant, ones(2, 3)), "op:matmul")) == 1


def test_a_module_that_only_these_values_break_is_drawn_whole():
    model = opscope.load(nn.Sequential(nn.Embedding(3, 2), nn.ReLU()), torch.tensor([7]))
    assert model._remarks.failure.cause == "layer 0 takes indices from 0 to 2, and got 7"
    assert "relu" in model


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_failure_inside_torchscript():
    error = error_of(torch.jit.script(LeNet()), ones(1, 1, 32, 32))
    assert error.model._remarks.failure.cause == "fc1 takes 256 features, and got 400"


def test_a_layer_is_not_reached_though_it_shares_a_part_or_a_weight():
    act = nn.ReLU()
    blocks = [nn.Sequential(nn.Linear(width, 2), act) for width in (2, 3, 2)]
    blocks[2][0].weight = blocks[0][0].weight
    idle = error_of(nn.Sequential(*blocks), ones(2)).model._remarks.idle_layers
    assert [layer.scope for layer in idle] == [("2",)]
