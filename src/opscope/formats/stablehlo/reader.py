"""Text, bytecode, or one of JAX's objects that holds a module, as a Model."""

import io
import re
from typing import Any

from opscope.formats.content import Content, stem_of, unfenced
from opscope.formats.options import Options
from opscope.formats.stablehlo import BYTECODE, module_in_export
from opscope.formats.stablehlo.graphs import Converter
from opscope.formats.stablehlo.guessing import mark_uniform_weights, mark_weight_inputs
from opscope.formats.stablehlo.parsing import Parser
from opscope.formats.stablehlo.sizes import fill_sizes
from opscope.formats.xla.finishing import finished
from opscope.ir import Model, OpscopeError, Shape
from opscope.ir.limits import check_node_signs

_RESULT = re.compile(r"^\s*%\S+ = ", re.M)


def read(source: Any, options: Options) -> Model:
    parser = Parser(_bytes_of(source))
    module, types = parser.module()
    converter = Converter(module, types, parser, _exported_shapes(source))
    functions = converter.functions()
    attrs = dict(module["attrs"])
    name = stem_of(source.name) if isinstance(source, Content) else ""
    own_name = str(attrs.pop("sym_name", "")).removeprefix("jit_").strip("_")
    model = finished(name or own_name or "module", "stablehlo", functions, attrs=attrs, source=parser)
    if not converter.has_named_arguments:
        mark_weight_inputs(model)
    mark_uniform_weights(model)
    fill_sizes(model)
    return model


def _bytes_of(source: Any) -> bytes:
    if isinstance(source, Content):
        if source.data.startswith(BYTECODE):
            return source.data
        if embedded := module_in_export(source.data):
            return embedded
        text = unfenced(source.text())
        check_node_signs(_RESULT, text)
        return text.encode()
    # Equinox wraps JAX's own.
    source = getattr(source, "lowered", source)
    if hasattr(source, "mlir_module_serialized"):
        return bytes(source.mlir_module_serialized)
    module = source.compiler_ir("stablehlo") if hasattr(source, "compiler_ir") else source
    if not hasattr(module, "operation"):
        raise OpscopeError(
            f"a {type(source).__name__} holds no StableHLO: give text, bytecode or a lowered function"
        )
    module.operation.write_bytecode(file := io.BytesIO())
    return file.getvalue()


def _exported_shapes(source: Any) -> list[Shape]:
    """An exported function knows the names of the dimensions that its module only has as `?`."""
    avals = [source.in_avals[place] for place in getattr(source, "module_kept_var_idx", ())]
    return [
        tuple(it if isinstance(it, int) else str(it).replace("^", "**") for it in aval.shape)
        for aval in avals
    ]
