"""Stages, chained, give what the whole module gives."""

import copy
import io
import random
from collections.abc import Mapping

import pytest

import opscope
from opscope.analysis.split.sequence import order_from_outputs
from tests.formats.pytorch_models import CASE_NAMES, Function, case, loaded, nn, torch


def random_split(model, generator):
    operators = [node for node in order_from_outputs(model.main) if node.kind in ("op", "control")][:-1]
    return opscope.split(model, generator.sample(operators, min(len(operators), generator.randint(1, 5))))


def run_chained(split, inputs):
    """Each value is copied on its way, as if the stages ran on different machines."""
    given = {None: inputs}

    def gather(target):
        sources = [(c.source_stage, c.output_index) for c in split.connections if c.target_stage == target]
        return [given[stage][index] for stage, index in sources]

    for at, stage in enumerate(split.runnable()):
        assert isinstance(stage, torch.fx.GraphModule)
        arguments = copy.deepcopy(gather(at))
        given[at] = stage(*arguments)
        assert isinstance(given[at], tuple)
        torch.testing.assert_close(arguments, gather(at), msg="a stage changed its input")
    return gather(None)


def run_whole(module, inputs):
    module, inputs = copy.deepcopy(module).eval(), copy.deepcopy(inputs)
    with torch.no_grad():
        results = module(**inputs, use_cache=False) if isinstance(inputs, Mapping) else module(*inputs)
    return torch.utils._pytree.tree_leaves(results)


@pytest.mark.parametrize("name", CASE_NAMES)
def test_random_cuts(name):
    module, generator = case(name).module, random.Random(name)
    state = copy.deepcopy(module.state_dict())
    for inputs in filter(None, (case(name).inputs, case(name).other_inputs)):
        expected = run_whole(module, inputs)
        flat = list(inputs.values() if isinstance(inputs, Mapping) else inputs)
        for _ in range(3):
            torch.testing.assert_close(run_chained(random_split(loaded(name), generator), flat), expected)
    torch.testing.assert_close(module.state_dict(), state)


def test_weights_keep_their_names_and_memory():
    module = case("resnet").module
    stages = opscope.split(loaded("resnet"), stages=3).runnable()
    pointers = {name: weight.data_ptr() for stage in stages for name, weight in stage.named_parameters()}
    assert pointers == {name: weight.data_ptr() for name, weight in module.named_parameters()}


# Each keeps a tensor two-dimensional, so that any may follow any.
VIEWS = (
    lambda x: x[::2],
    lambda x: x[:, -3:],
    lambda x: x[0][None],
    lambda x: x.t(),
    lambda x: x.T,
    lambda x: x.detach(),
    lambda x: x.chunk(2, 1)[-1],
    lambda x: x.unbind(0)[0].unsqueeze(1),
    lambda x: x.diagonal().unsqueeze(0),
    lambda x: x.narrow(0, 0, 1),
    lambda x: x + 1,
)
# Whether these copy depends on strides, which a graph from symbolic_trace does not know.
MAYBE_VIEWS = (
    lambda x: x.reshape(1, -1),
    lambda x: x.flatten()[None],
    lambda x: x.contiguous(),
    lambda x: x.to(torch.float32),
    lambda x: nn.functional.dropout(x, training=False),
    lambda x: x.detach().transpose_(0, 1),
)
WRITES = (
    lambda x, amount: x.add_(amount),
    lambda x, amount: x.mul_(0.5).sub_(amount),
    lambda x, amount: nn.functional.relu(x, inplace=True),
    lambda x, amount: x.copy_(amount),
    lambda x, amount: torch._foreach_add_([x], 1.5),
)


def random_program(generator, views):
    steps = [
        (
            generator.choice(WRITES if generator.random() < 0.35 else views),
            generator.random(),
            generator.random(),
        )
        for _ in range(30)
    ]

    def program(x):
        tensors = [x]
        for step, first, second in steps:
            tensor = tensors[int(first * len(tensors))]
            if step in WRITES:
                step(tensor, tensors[int(second * len(tensors))].mean())
            else:
                tensors.append(step(tensor))
        return [tensor * 1 for tensor in tensors]

    return program


def reloaded(program, x):
    saved = io.BytesIO()
    torch.export.save(torch.export.export(Function(program), (x,)), saved)
    return torch.export.load(saved)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["exported", "reloaded", "traced"])
def test_random_writes_through_views(form, seed):
    generator, x = random.Random(f"{form}{seed}"), torch.linspace(-2, 2, 24).reshape(4, 6)
    program = random_program(generator, VIEWS if form == "traced" else VIEWS + MAYBE_VIEWS)
    if form == "exported":
        model = opscope.load(Function(program), x)
    else:
        model = opscope.load(reloaded(program, x) if form == "reloaded" else torch.fx.symbolic_trace(program))
    torch.testing.assert_close(run_chained(random_split(model, generator), [x]), program(x.clone()))


def test_called_modules_of_a_traced_graph():
    module = nn.Sequential(nn.Conv2d(1, 2, 1), nn.BatchNorm2d(2), nn.ReLU(inplace=True), nn.Flatten()).eval()
    x = torch.randn(1, 1, 2, 2)
    split = opscope.split(torch.fx.symbolic_trace(module), stages=4)
    torch.testing.assert_close(run_chained(split, [x]), [module(x)])


def test_vmap_is_not_cut_apart():
    module, x = Function(lambda x: torch.vmap(lambda row: row.sin().sum())(x).cos().exp()), torch.randn(2, 3)
    model = opscope.load(module, x)
    torch.testing.assert_close(run_chained(opscope.split(model, "cos"), [x]), [module(x)])
    with pytest.raises(opscope.OpscopeError, match="vmap"):
        opscope.split(model, "sin").runnable()


def test_a_custom_operator_that_writes_and_returns_nothing():
    @torch.library.custom_op("opscope_tests::bump", mutates_args=("x",))
    def bump(x: torch.Tensor) -> None:
        x.add_(1)

    def program(x):
        y = x.sin()
        bump(y[0])
        return torch.add(y, y, out=torch.empty(2, 2))

    x = torch.randn(2, 2)
    torch.testing.assert_close(
        run_chained(opscope.split(opscope.load(Function(program), x), "bump"), [x]), [program(x)]
    )


def test_a_write_to_one_result_leaves_the_others_alone():
    from torch.fx.passes.fake_tensor_prop import FakeTensorProp

    graph = torch.fx.Graph()
    both = torch.fx.Proxy(graph.call_function(torch.ops.aten.max.dim, (graph.placeholder("x"), 0)))
    graph.output((both[0].neg_().node, both[1].node))
    module, x = torch.fx.GraphModule(nn.Module(), graph), torch.randn(2, 2)
    FakeTensorProp(module).propagate(x)
    split = opscope.split(module, stages=2)
    torch.testing.assert_close(run_chained(split, [x]), list(module(x)))
