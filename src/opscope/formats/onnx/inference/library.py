"""One node's output types from onnx-shape-inference, for the operators that have no rule of ours.

Importing it brings SymPy and takes longer than reading most models, so this module is imported late.
The library never sees an expression from the file, which SymPy could take forever to evaluate.
"""

import logging
import re
import warnings
from typing import Any

import numpy as np
import onnx
import onnx_ir
from onnx_shape_inference import OpUsageError, ShapeInferenceError, infer_symbolic_shapes

from opscope.formats.onnx.inference.facts import MAX_CONTENTS, MAX_RANK, RULE_ERRORS, Facts, tensor
from opscope.formats.onnx.types import DTYPE_CODES, type_fields, type_proto
from opscope.ir import Value
from opscope.ir.dims import LONGEST_EXPRESSION
from opscope.ir.errors import printable, quoted
from opscope.ir.expressions import as_operand

_STAND_IN = re.compile(r"\bopscope_(\d+)\b")
# The library's name for a dimension that it does not know.
_UNKNOWN_DIM = re.compile(r"\b_d\d+\b")


def infer_node(node: onnx.NodeProto, inputs: tuple[Facts | None, ...], opsets: dict[str, int]) -> list[Facts]:
    """Facts for each output that is not omitted; an empty list if the library fails."""
    symbols: list[int | str] = []
    graph = onnx.GraphProto(node=[node])
    probe = graph.node[0]
    probe.input[:] = ["" if facts is None else f"in{slot}" for slot, facts in enumerate(inputs)]
    probe.output[:] = [f"out{slot}" if name else "" for slot, name in enumerate(node.output)]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in probe.output if name)
    logger = logging.getLogger("onnx_shape_inference")
    level = logger.level
    try:
        logger.setLevel(logging.CRITICAL)
        for name, facts in zip(probe.input, inputs, strict=True):
            if facts is not None:
                _add_operand(graph, name, facts, symbols)
        imports = [onnx.OperatorSetIdProto(domain=domain, version=it) for domain, it in opsets.items()]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model = onnx_ir.from_proto(onnx.ModelProto(ir_version=10, graph=graph, opset_import=imports))
            infer_symbolic_shapes(model, warn_on_missing=False, adopt_declared_symbols=False)
            types = [onnx_ir.serde.serialize_value(value).type for value in model.graph.outputs]
    except Exception as error:
        _warn_unless_malformed(node, error)
        return []
    finally:
        logger.setLevel(level)
    return [_read_type(proto, symbols) for proto in types]


def _warn_unless_malformed(node: onnx.NodeProto, error: Exception) -> None:
    """A node that breaks its schema is drawn without shapes. Any other failure is the library's own."""
    is_refusal = isinstance(error, ShapeInferenceError | OpUsageError | onnx_ir.serde.SerdeError)
    if not (is_refusal and isinstance(error.__cause__, (*RULE_ERRORS, RuntimeError, type(None)))):
        reason = printable(repr(error.__cause__ or error))
        warnings.warn(
            f"the shapes of {quoted(node.op_type)} are left out, as onnx-shape-inference failed: {reason}",
            RuntimeWarning,
            stacklevel=1,
        )


def _add_operand(graph: onnx.GraphProto, name: str, facts: Facts, symbols: list[int | str]) -> None:
    if facts.contents is not None and all(isinstance(it, int | float) for it in facts.contents):
        graph.initializer.append(onnx.numpy_helper.from_array(np.array(facts.array(), facts.dtype), name))
        return
    proto: Any = type_proto(Value(name, *facts[:3])) or onnx.TypeProto()
    if facts.dtype and facts.shape is None:
        proto.tensor_type.elem_type = DTYPE_CODES[facts.dtype]
    graph.input.add(name=name, type=proto)
    # The length of an integer vector may become a rank, which the library would then allocate.
    may_be_shape = facts.dtype == "int64" and len(facts.shape or ()) == 1
    for dim in _dimensions(graph.input[-1].type):
        if dim.dim_param or (may_be_shape and dim.dim_value > MAX_CONTENTS):
            original = dim.dim_param or dim.dim_value
            if original not in symbols:
                symbols.append(original)
            dim.dim_param = f"opscope_{symbols.index(original)}"


def _read_type(proto: onnx.TypeProto, symbols: list[int | str]) -> Facts:
    for dim in _dimensions(proto):
        if whole := _STAND_IN.fullmatch(dim.dim_param):
            original = symbols[int(whole[1])]
            setattr(dim, "dim_value" if isinstance(original, int) else "dim_param", original)
        elif dim.dim_param:
            text = _STAND_IN.sub(lambda found: as_operand(symbols[int(found[1])]), dim.dim_param)
            dim.dim_param = "" if _UNKNOWN_DIM.search(text) or len(text) > LONGEST_EXPRESSION else text
    dtype, shape, spelling = type_fields(proto)
    return (
        tensor(dtype, shape) if shape is not None and len(shape) <= MAX_RANK else Facts(dtype, None, spelling)
    )


def _dimensions(proto: Any) -> Any:
    while (kind := proto.WhichOneof("value")) in ("sequence_type", "optional_type", "map_type"):
        proto = proto.map_type.value_type if kind == "map_type" else getattr(proto, kind).elem_type
    return proto.tensor_type.shape.dim
