import weakref
from itertools import pairwise

import pytest

import opscope

tvm = pytest.importorskip("tvm")
relax, transform = tvm.relax, tvm.transform


def build(*operators):
    builder = relax.BlockBuilder()
    value = x = relax.Var("x", relax.TensorType((2, 4), "float32"))
    with builder.function("main", [x]):
        with builder.dataflow():
            for operator in operators:
                value = builder.emit(operator(value))
            value = builder.emit_output(value)
        builder.emit_func_output(value)
    return builder.get()


@pytest.fixture
def module():
    return build(relax.op.exp, relax.op.nn.relu)


def replacing_main(name, *operators):
    @transform.module_pass(opt_level=0, name=name)
    def replace(module, context):
        module["main"] = build(*operators)["main"]
        return module

    return replace


def test_a_real_pipeline(module):
    with opscope.record_passes() as passes:
        result = relax.get_pipeline("zero")(module)
    assert list(passes)[:4] == ["input", "LegalizeOps", "AnnotateTIROpPattern", "FuseOps"]
    assert any(name.startswith("FuseTIR") for name in passes)
    assert not {"sequential", "f_zero_pipeline", "FoldConstant"} & set(passes)
    steps = list(passes.values())
    tvm.ir.assert_structural_equal(steps[0], module)
    tvm.ir.assert_structural_equal(steps[-1], result)
    assert all(before.script() != after.script() for before, after in pairwise(steps))
    assert [node.op for node in opscope.load(passes["input"]).main.nodes if node.op] == [
        "relax.exp",
        "relax.nn.relu",
    ]
    with pytest.raises(KeyError, match="Did you mean 'FuseOps'"):
        passes["FuseOp"]


def test_repeats_are_numbered_and_changes_in_place_are_kept_apart(module):
    with opscope.record_passes() as passes:
        transform.Sequential([replacing_main("Edit", relax.op.sin), replacing_main("Edit", relax.op.cos)])(
            module
        )
    firsts = {name: opscope.load(step).main.nodes[1].op for name, step in passes.items()}
    assert firsts == {"input": "relax.exp", "Edit": "relax.sin", "Edit #2": "relax.cos"}


def test_a_change_between_passes_is_not_blamed_on_the_next(module):
    with opscope.record_passes() as passes:
        relax.transform.LegalizeOps()(module)
        relax.transform.LegalizeOps()(build(relax.op.sin))
    assert list(passes) == ["input", "LegalizeOps", "input #2", "LegalizeOps #2"]


def test_the_kernels_that_constant_folding_compiles_are_no_steps():
    module = build(lambda x: x + relax.op.exp(relax.const(1.0)))
    with opscope.record_passes() as passes:
        relax.transform.FoldConstant()(module)
    assert list(passes) == ["input", "FoldConstant"]


def test_compiling_records_the_graph_and_not_the_building_of_its_kernels(module):
    with opscope.record_passes() as passes:
        tvm.compile(module, "llvm")
    assert "CallTIRRewrite" in passes
    assert {opscope.load(step).main.name for step in passes.values()} == {"main"}


def test_the_current_settings_and_instruments_stay(module):
    seen = []

    @tvm.instrument.pass_instrument
    class Watch:
        def run_before_pass(self, module, info):
            seen.append(info.name)

    settings = {
        "required_pass": ["A"],
        "disabled_pass": ["FuseOps"],
        "config": {"relax.FuseOps.max_depth": 7},
    }
    with transform.PassContext(opt_level=3, instruments=[Watch()], **settings) as outer:
        with opscope.record_passes() as passes:
            inner = transform.PassContext.current()
            relax.get_pipeline("zero")(module)
        assert transform.PassContext.current().same_as(outer)
    assert (inner.opt_level, list(inner.required_pass), inner.config["relax.FuseOps.max_depth"]) == (
        3,
        ["A"],
        7,
    )
    assert "LegalizeOps" in seen
    assert "FuseOps" not in passes


def test_an_inner_context_needs_the_instrument(module):
    with (
        pytest.warns(UserWarning, match="passes.instrument"),
        opscope.record_passes(),
        transform.PassContext(),
    ):
        relax.transform.LegalizeOps()(module)
    with opscope.record_passes() as passes, transform.PassContext(instruments=[passes.instrument]):
        relax.transform.LegalizeOps()(module)
    assert list(passes) == ["input", "LegalizeOps"]


def test_passes_that_change_nothing_give_a_warning(module):
    with pytest.warns(UserWarning, match="none of the passes"), opscope.record_passes() as passes:
        relax.transform.DeadCodeElimination()(module)
    assert list(passes) == ["input"]


def test_a_recording_is_freed_though_its_instrument_lives(module):
    passes = opscope.record_passes()
    reference, context = weakref.ref(passes), transform.PassContext(instruments=[passes.instrument])
    del passes
    with context:
        relax.transform.LegalizeOps()(module)
    assert reference() is None


def test_a_failing_pass_leaves_the_steps_before_it(module):
    @transform.module_pass(opt_level=0)
    def fail(module, context):
        raise ValueError("broken pass")

    before = transform.PassContext.current()
    with pytest.raises(ValueError, match="broken pass"), opscope.record_passes() as passes:
        transform.Sequential([relax.transform.LegalizeOps(), fail])(module)
    assert list(passes) == ["input", "LegalizeOps"]
    assert transform.PassContext.current().same_as(before)
