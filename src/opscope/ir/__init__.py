"""The model that every reader builds and everything else works on. It imports nothing else of ours."""

from opscope.ir.builder import add_constant, add_input, add_output, build_model
from opscope.ir.errors import OpscopeError
from opscope.ir.model import Dim, Graph, Kind, Model, Node, Quantization, Scope, Shape, Span, Value

__all__ = [
    "Dim",
    "Graph",
    "Kind",
    "Model",
    "Node",
    "OpscopeError",
    "Quantization",
    "Scope",
    "Shape",
    "Span",
    "Value",
    "add_constant",
    "add_input",
    "add_output",
    "build_model",
]
