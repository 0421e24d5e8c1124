"""One stage of a split ONNX model as a ModelProto that holds its own weights.

Nodes are copied from the source model's messages, so every attribute is as it was.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import onnx

from opscope.formats.onnx.graphs import IR_WITH_FREE_INITIALIZERS, function_key, normal_domain
from opscope.formats.onnx.messages import parse_standard
from opscope.formats.onnx.source import Source
from opscope.formats.onnx.types import DTYPE_CODES, type_proto
from opscope.ir import Model, Node, OpscopeError, Value
from opscope.ir.errors import quoted

_SHARED_FIELDS = ("producer_name", "producer_version", "domain", "model_version")


def write_stage(stage: Model) -> onnx.ModelProto:
    """Inputs and outputs have the names of their values. Raises OpscopeError if a weight cannot be read."""
    source = stage._source
    if not isinstance(source, Source):
        raise OpscopeError(
            "this model was not read from ONNX itself, so it lacks its weights and exact attributes: "
            "split the ONNX file or ModelProto"
        )
    main = stage.main
    inputs, outputs = map(_value_info, main.inputs), map(_value_info, main.outputs)
    return write_nodes(source, stage.name or "stage", main.nodes, inputs, outputs)


def write_nodes(
    source: Source,
    name: str,
    nodes: Iterable[Node],
    inputs: Iterable[onnx.ValueInfoProto],
    outputs: Iterable[onnx.ValueInfoProto],
) -> onnx.ModelProto:
    model = onnx.ModelProto(**{field: getattr(source.model, field) for field in _SHARED_FIELDS})
    model.ir_version = max(source.model.ir_version, IR_WITH_FREE_INITIALIZERS)
    model.opset_import.extend(_standard(opset) for opset in source.model.opset_import)
    if not model.opset_import:
        model.opset_import.add(version=1)
    graph = model.graph
    graph.name = name
    graph.input.extend(inputs)
    graph.output.extend(outputs)
    lists = {
        "NodeProto": graph.node,
        "TensorProto": graph.initializer,
        "SparseTensorProto": graph.sparse_initializer,
    }
    for node in nodes:
        if node._origin is not None:
            lists[node._origin.DESCRIPTOR.name].append(_standard(node._origin))
    model.functions.extend(_called_functions(graph.node, source))
    _inline_weights(model, source)
    return model


def _standard(message: Any) -> Any:
    return parse_standard(message.DESCRIPTOR.name, message.SerializeToString())


def _value_info(value: Value) -> onnx.ValueInfoProto:
    proto = type_proto(value)
    if proto is None:
        lacks = "rank" if value.dtype in DTYPE_CODES else "type"
        raise OpscopeError(
            f"the {lacks} of {quoted(value.name)} is unknown, and a stage's inputs and outputs need it: "
            "cut elsewhere, or store it in the model's value_info"
        )
    return onnx.ValueInfoProto(name=value.name, type=proto)


def _subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def _with_nested(nodes: Iterable[onnx.NodeProto]) -> list[onnx.NodeProto]:
    found = list(nodes)
    for node in found:
        found.extend(inner for graph in _subgraphs(node) for inner in graph.node)
    return found


def _called_functions(nodes: Iterable[onnx.NodeProto], source: Source) -> list[onnx.FunctionProto]:
    """Those that `nodes` reach, in the source's order."""
    defined = {function_key(function): function for function in source.model.functions}
    called = {}
    pending = _with_nested(nodes) if defined else []
    for node in pending:
        key = normal_domain(node.domain), node.op_type, node.overload
        if key in defined and key not in called:
            called[key] = _standard(defined[key])
            pending += _with_nested(called[key].node)
    return [called[key] for key in defined if key in called]


def _inline_weights(model: onnx.ModelProto, source: Source) -> None:
    nodes = _with_nested(
        [*model.graph.node, *(node for function in model.functions for node in function.node)]
    )
    graphs = [model.graph, *(graph for node in nodes for graph in _subgraphs(node))]
    tensors = [tensor for graph in graphs for tensor in graph.initializer]
    tensors += (
        it
        for graph in graphs
        for sparse in graph.sparse_initializer
        for it in (sparse.values, sparse.indices)
    )
    for attribute in (attribute for node in nodes for attribute in node.attribute):
        tensors += [attribute.t] if attribute.HasField("t") else attribute.tensors
    for tensor in tensors:
        name = tensor.name
        tensor.CopyFrom(source.weights.inline(tensor))
        tensor.name = name
