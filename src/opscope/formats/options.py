"""What a reader is told beside the source, and how it gets its framework."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from opscope.ir import OpscopeError


@dataclass(frozen=True)
class Options:
    # Example inputs for PyTorch; the params for TVM.
    example_inputs: Any = None
    dynamic_shapes: Any = None
    # How a model that is code gets its graph: "eager" from a real run, "export" from the framework's tracer.
    trace: str = "auto"


def import_framework(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise OpscopeError(
            f"this needs {module!r} ({error}). Install opscope's '{extra}' extra: "
            f'pip install ".[{extra}]" in the opscope folder'
        ) from error
