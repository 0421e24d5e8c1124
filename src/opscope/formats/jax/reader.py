"""A function, a jaxpr or a module as a Model."""

from typing import Any

from opscope.formats.content import Content
from opscope.formats.options import Options, import_framework
from opscope.ir import Model, OpscopeError


def read(source: Any, options: Options) -> Model:
    if isinstance(source, Content):
        raise OpscopeError(
            "JAX has no file of its own: show the function, or the StableHLO that it lowers to"
        )
    import_framework("jax", "jax")
    if options.dynamic_shapes is not None:
        raise OpscopeError("dynamic_shapes is PyTorch's: give JAX inputs a jax.export.symbolic_shape")
    from opscope.formats.jax.convert import Converter
    from opscope.formats.jax.tracing import trace_of

    return Converter(trace_of(source, options.example_inputs)).model()
