"""Which kind of PyTorch object a source is."""

from collections.abc import Mapping
from typing import Any

from torch import fx, nn
from torch.export import ExportedProgram

from opscope.formats.options import Options
from opscope.formats.pytorch.programs import read_graph_module, read_program
from opscope.formats.pytorch.tracing import trace
from opscope.formats.pytorch.tree import uncompiled_module
from opscope.ir import Model, OpscopeError


def read_object(source: Any, options: Options) -> Model:
    if isinstance(source, ExportedProgram):
        if options.dynamic_shapes is not None:
            raise OpscopeError("this program is exported already: give dynamic_shapes to torch.export.export")
        return read_program(source, None)
    check_can_run(source)
    source = uncompiled_module(source)
    if (
        isinstance(source, fx.GraphModule)
        and options.example_inputs is None
        and options.dynamic_shapes is None
    ):
        return read_graph_module(source)
    return trace(source, options)


def check_can_run(source: Any) -> None:
    if isinstance(source, Mapping):
        raise OpscopeError(
            "a state dict has weights but no graph. Build the module, then run: "
            "model.load_state_dict(state_dict); opscope.show(model, example_inputs)"
        )
    if isinstance(source, type) and issubclass(source, nn.Module):
        raise OpscopeError(f"{source.__name__} is a class: give an instance, as in {source.__name__}(...)")
    if not callable(source):
        raise OpscopeError(
            f"a {type(source).__name__} is not a model. Give an nn.Module or a function with example inputs, "
            "an ExportedProgram or an fx.GraphModule"
        )
