"""Groups for a Relay function that has no spans, from the names of its weights."""

import numpy as np
import pytest

import opscope

TENSOR = "Tensor[(4, 4), float32]"


def two_residual_blocks(names, span=""):
    params = ", ".join(f"%{name}: {TENSOR}" for name in ["x", *names])
    return f"""def @main({params}) {{
      %0 = nn.dense(%x, %{names[0]}) {span};
      %1 = nn.relu(%0);
      %2 = nn.dense(%1, %{names[1]});
      %3 = add(%2, %x);
      %4 = nn.dense(%3, %{names[2]});
      %5 = nn.relu(%4);
      %6 = nn.dense(%5, %{names[3]});
      add(%6, %3)
    }}"""


def operator_scopes(model):
    return ["/".join(node.scope) for node in model.nodes() if node.kind == "op"]


@pytest.mark.parametrize("pattern", ["unit_{}_{}_weight", "unit.{}.{}.weight"])
@pytest.mark.parametrize("are_params_given", [False, True])
def test_weights_give_blocks(pattern, are_params_given):
    names = [pattern.format(unit, layer) for unit in (0, 1) for layer in ("up", "down")]
    params = {name: np.zeros((4, 4), "float32") for name in names} if are_params_given else None
    model = opscope.load(two_residual_blocks(names), params)
    assert operator_scopes(model) == [
        f"unit.{unit}{layer}" for unit in (0, 1) for layer in ("/up", "", "/down", "")
    ]
    assert model["x"].scope == ()


def test_names_that_tell_no_blocks_give_no_groups():
    model = opscope.load(two_residual_blocks([f"fc{number}_weight" for number in range(4)]))
    assert set(operator_scopes(model)) == {""}


def test_spans_come_first():
    names = [f"unit_{unit}_{layer}_weight" for unit in (0, 1) for layer in ("up", "down")]
    model = opscope.load(two_residual_blocks(names, "/* span=stem/dense:0:0 */"))
    assert set(operator_scopes(model)) == {"stem", ""}


@pytest.mark.parametrize(
    ("case", "op", "blocks"),
    [
        ("resnet18", "add", [f"stage{stage}/unit{unit}" for stage in (1, 2, 3, 4) for unit in (1, 2)]),
        ("inception_v3", "concatenate", ["mixed", "mixed.1", "mixed.2"]),
    ],
)
def test_a_join_closes_its_block(shared, case, op, blocks):
    model = opscope.load(shared / "relay" / "networks" / f"{case}.print.txt")
    assert ["/".join(node.scope) for node in model.nodes() if node.op == op][: len(blocks)] == blocks
