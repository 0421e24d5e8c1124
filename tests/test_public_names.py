"""Whatever is public stays for good, so a change here must be a decision."""

import dataclasses
import inspect
import pkgutil
import re
import subprocess
import sys

import anywidget
import pytest

import opscope
from opscope import examples
from tests.support import ROOT

FUNCTIONS = {
    "call_graph": "(model)",
    "compare": "(run_a, run_b)",
    "cost": "(model, dims=None)",
    "diff": "(before, after, *, weights=False)",
    "fill_spans": "(model)",
    "find": "(model, query)",
    "layout": "(source)",
    "load": (
        "(source, example_inputs=None, *, format=None, dynamic_shapes=None, fill_spans=None, trace='auto')"
    ),
    "operator_facts": "(model, node)",
    "profile": "(source, inputs=None, *, trace_file=None)",
    "record_passes": "()",
    "run": "(source, inputs=None, loss=None, keep=None, *, tokens=None, classes=None)",
    "set_span": "(node, span)",
    "show": "(source, example_inputs=None, **options)",
    "split": "(model, cuts=None, *, stages=None, dims=None)",
    "to_dot": "(model)",
    "to_networkx": "(model)",
    "to_relayviz": "(model)",
}
EXAMPLES = {
    "compiler_passes()",
    "control_flow()",
    "mlp()",
    "recursion()",
    "resnet()",
    "transformer(layers=4)",
}
CLASSES = {
    "Model": {"attrs", "format", "functions", "main", "name", "nodes()", "scope_classes"},
    "Graph": {"attrs", "inputs", "name", "nodes", "outputs"},
    "Node": {
        *("attrs", "callee", "domain", "id", "input_names", "inputs", "kind"),
        *("name", "op", "output_names", "outputs", "regions", "scope", "span", "groups"),
    },
    "Value": {"consumers", "data()", "dtype", "name", "producer", "quantization", "shape", "type"},
    "Span": {"column", "inherited", "line", "name", "text"},
    "GraphView": {
        *("hide(targets)", "rename(target, text)", "group(targets, name)", "only(target)"),
        "simplify",
        *("color_by", "detail", "direction", "expanded", "function", "height", "model", "preview"),
        *("callouts", "query", "selected", "selected_nodes", "step", "theme"),
        *("annotate(target, text)", "expand(*groups)", "focus(node)", "pin(target, pinned=True)"),
        *("overlay(data, title='Overlay', reduce='sum')", "save(path, size=None)", "tour(steps=None)"),
    },
    "CallGraph": {
        *("call_sites(function)", "callees(function)", "callers(function)", "describe(function)"),
        *("global_call_count(function)", "is_recursive(function, mutual=False)", "module"),
        *("ref_count(function)", "to_networkx()", "unreachable()"),
    },
    "Cost": {
        "activation_bytes",
        "by_node",
        "by_scope",
        "macs",
        "params",
        "trainable_params",
        "uncounted",
        "weight_bytes",
    },
    "Diff": {"added", "after", "before", "changed", "matched", "removed", "rewrites"},
    "Run": {"first_nonfinite", "gradient(target)", "model", "outputs"},
    "Comparison": {"cosines", "errors", "unmatched", "worst"},
    "Profile": {"model", "peak_bytes", "seconds", "total"},
    "Split": {"connections", "cuts", "runnable()", "stages"},
}
# Parts of results, whose classes have no public name.
RECORDS = {
    "ir.Quantization": {"axis", "scale", "zero_point"},
    "analysis.facts.OperatorFacts": {"attrs", "description", "family"},
    "analysis.cost.figures.Figures": {"activation_bytes", "macs", "params", "weight_bytes"},
    "analysis.diff.changes.Change": {"after", "before", "differences"},
    "analysis.diff.changes.Difference": {"kind", "name", "new", "old"},
    "analysis.diff.rewrites.Rewrite": {"after", "before", "kind"},
    "analysis.split.stages.Connection": {
        "bytes",
        "input_index",
        "name",
        "output_index",
        "source_stage",
        "target_stage",
    },
}
FRAMEWORKS = {"onnx", "onnx_ir", "torch", "tvm", "tflite", "circle_schema", "transformers"}


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


@pytest.fixture(scope="module")
def instances():
    model = opscope.load(examples.mlp())
    made = [
        *(
            model,
            model.main,
            model.main.nodes[0],
            model.main.inputs[0],
            opscope.Span("a"),
            opscope.show(model),
        ),
        *(
            opscope.call_graph(model),
            opscope.cost(model),
            opscope.diff(model, model),
            opscope.split(model, stages=2),
        ),
        *(run := opscope.run(model), opscope.compare(run, run), opscope.profile(model)),
    ]
    return {type(instance).__name__: instance for instance in made}


def test_the_names_of_the_package():
    assert sorted(opscope.__all__) == sorted([*FUNCTIONS, *CLASSES, "OpscopeError", "examples"])
    assert dir(opscope) == sorted(opscope.__all__)
    with pytest.raises(AttributeError, match="no attribute 'build_model'"):
        _ = opscope.build_model


def test_the_signatures():
    assert {name: signature(getattr(opscope, name)) for name in FUNCTIONS} == FUNCTIONS
    assert {name + signature(getattr(examples, name)) for name in examples.__all__} == EXAMPLES


@pytest.mark.parametrize("name", CLASSES)
def test_the_attributes_of_a_class(instances, name):
    instance = instances[name]
    assert isinstance(instance, getattr(opscope, name))
    inherited = set(dir(anywidget.AnyWidget)) - {"focus"} if name == "GraphView" else set()
    members = {each: getattr(instance, each) for each in set(dir(instance)) - inherited if each[0] != "_"}
    found = {
        each + signature(member) if inspect.ismethod(member) else each for each, member in members.items()
    }
    assert found == CLASSES[name]


@pytest.mark.parametrize("path", RECORDS)
def test_the_fields_of_a_record(path):
    assert {field.name for field in dataclasses.fields(pkgutil.resolve_name(f"opscope.{path}"))} == RECORDS[
        path
    ]


def test_every_name_is_in_the_reference():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8").replace('"', "'")
    spans = set(re.findall(r"`([^`\n]+)`", page))
    functions = [name + parameters for name, parameters in FUNCTIONS.items()]
    assert {*functions, *EXAMPLES, *CLASSES}.union(*CLASSES.values(), *RECORDS.values()) - spans == set()


def test_a_framework_is_imported_only_when_it_is_needed():
    script = """
import sys, opscope
print(*sys.modules)
opscope.show("def @main(%x) { exp(%x) }").expanded
print(*sys.modules)
"""
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    at_import, after_showing_relay = (set(line.split()) for line in lines)
    assert not at_import & {*FRAMEWORKS, "numpy", "networkx", "anywidget", "py_mini_racer"}
    assert not after_showing_relay & FRAMEWORKS
