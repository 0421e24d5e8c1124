"""Each kind of PyTorch object as a flat graph whose inputs, weights and outputs have their real names."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import fx, nn
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind

from opscope.formats.options import Options
from opscope.formats.pytorch.convert import convert
from opscope.formats.pytorch.exporting import export, missing_inputs_error
from opscope.formats.pytorch.flatten import flatten, results_of
from opscope.formats.pytorch.marks import NAME, WEIGHT, Weight
from opscope.formats.pytorch.names import input_names, leaf_names, output_names
from opscope.ir import Model, OpscopeError

_WEIGHT_OPS = {InputKind.PARAMETER: "parameter", InputKind.BUFFER: "buffer"}


def read_object(source: Any, options: Options) -> Model:
    if isinstance(source, ExportedProgram):
        if options.dynamic_shapes is not None:
            raise OpscopeError("this program is exported already: give dynamic_shapes to torch.export.export")
        return _read_program(source, None)
    _check_is_module(source)
    # torch.compile wraps the module, and would put `_orig_mod` before every name.
    module = source._modules.get("_orig_mod", source)
    if options.example_inputs is not None:
        return _read_program(export(module, options), module)
    if isinstance(module, fx.GraphModule) and options.dynamic_shapes is None:
        return _read_graph_module(module)
    raise missing_inputs_error(module)


def _check_is_module(source: Any) -> None:
    if isinstance(source, torch.jit.ScriptModule | torch.jit.ScriptFunction):
        raise OpscopeError(
            "TorchScript cannot be shown. Give the module that it was made from: "
            "opscope.show(module, example_inputs)"
        )
    if isinstance(source, Mapping):
        raise OpscopeError(
            "a state dict has weights but no graph. Build the module, then run: "
            "model.load_state_dict(state_dict); opscope.show(model, example_inputs)"
        )
    if not isinstance(source, nn.Module):
        raise OpscopeError(
            f"a {type(source).__name__} is not a model. Give an nn.Module with example inputs, "
            "an ExportedProgram or an fx.GraphModule"
        )


def _read_program(program: ExportedProgram, module: nn.Module | None) -> Model:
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
    returned = [
        result
        for result, spec in zip(results_of(graph), signature.output_specs, strict=True)
        if spec.kind in (OutputKind.USER_OUTPUT, OutputKind.LOSS_OUTPUT)
    ]
    return convert(graph, _named_results(graph, output_names(program.call_spec.out_spec), returned), module)


def _read_graph_module(module: fx.GraphModule) -> Model:
    graph = flatten(module)
    results = results_of(graph)
    # A module made by `ExportedProgram.module()` returns a flat list, and keeps its structure aside.
    spec = getattr(module, "_out_spec", None)
    if spec is not None and spec.num_leaves == len(results):
        names = output_names(spec)
    else:
        names = leaf_names(graph.output_node().args[0])
    return convert(graph, _named_results(graph, names, results), module)


def _named_results(graph: fx.Graph, names: list[str], results: list[Any]) -> list[str]:
    """Make `graph` return those of `results` that are not None, and give their names."""
    kept = [(name, result) for name, result in zip(names, results, strict=True) if result is not None]
    graph.output_node().args = (tuple(result for _, result in kept),)
    return [name for name, _ in kept]
