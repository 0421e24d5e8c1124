"""Exported programs and fx graphs, with the real names of their inputs, weights and outputs."""

from typing import Any

from torch import fx
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind

from opscope.formats.pytorch.convert import convert
from opscope.formats.pytorch.examples import title_of
from opscope.formats.pytorch.flatten import flatten, results_of
from opscope.formats.pytorch.marks import NAME, WEIGHT, Weight
from opscope.formats.pytorch.names import input_names, leaf_names, output_names
from opscope.formats.pytorch.tree import ModuleTree
from opscope.ir import Model

_WEIGHT_OPS = {InputKind.PARAMETER: "parameter", InputKind.BUFFER: "buffer"}
_RETURNED = (OutputKind.USER_OUTPUT, OutputKind.LOSS_OUTPUT)
_GRADIENTS = (OutputKind.GRADIENT_TO_PARAMETER, OutputKind.GRADIENT_TO_USER_INPUT)


def read_program(program: ExportedProgram, source: Any) -> Model:
    """`source` is the module or function that it was exported from, or None."""
    graph = flatten(program.graph_module)
    signature = program.graph_signature
    held = {**program.constants, **program.state_dict}
    names = iter(input_names(program))
    for node, spec in zip(graph.find_nodes(op="placeholder"), signature.input_specs, strict=True):
        if spec.kind == InputKind.USER_INPUT:
            node.meta[NAME] = next(names) or node.name
            # Export has written such an argument (a flag, a number) into the operators that use it.
            if isinstance(spec.arg, ConstantArgument) and not node.users:
                graph.erase_node(node)
        elif spec.target is not None:
            node.meta[WEIGHT] = Weight(spec.target, _WEIGHT_OPS.get(spec.kind, "constant"), held[spec.target])
    results = list(zip(results_of(graph), signature.output_specs, strict=True))
    returned = [result for result, spec in results if spec.kind in _RETURNED]
    gradients = {f"{spec.target}.grad": result for result, spec in results if spec.kind in _GRADIENTS}
    titles = [*output_names(program.call_spec.out_spec), *gradients]
    return _convert(graph, _named_results(graph, titles, [*returned, *gradients.values()]), source)


def read_graph_module(module: fx.GraphModule) -> Model:
    graph = flatten(module)
    results = results_of(graph)
    # A module made by `ExportedProgram.module()` returns a flat list, and keeps its structure aside.
    spec = getattr(module, "_out_spec", None)
    if spec is not None and spec.num_leaves == len(results):
        names = output_names(spec)
    else:
        names = leaf_names(graph.output_node().args[0])
    return _convert(graph, _named_results(graph, names, results), module)


def _convert(graph: fx.Graph, names: list[str], source: Any) -> Model:
    if source is None:
        return convert(graph, names, "", {}).model
    return convert(graph, names, title_of(source), ModuleTree(source).classes()).model


def _named_results(graph: fx.Graph, names: list[str], results: list[Any]) -> list[str]:
    """Make `graph` return those of `results` that are not None, and give their names."""
    kept = [(name, result) for name, result in zip(names, results, strict=True) if result is not None]
    graph.output_node().args = (tuple(result for _, result in kept),)
    return [name for name, _ in kept]
