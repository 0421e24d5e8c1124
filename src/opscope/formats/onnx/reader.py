"""ONNX: binary, gzipped and text files, `onnx.ModelProto` and `onnx_ir.Model`.

Every source first becomes the same thing, a serialized model without its large tensors (`source`), which
is then read through message classes made for speed (`messages`). Weights are only touched by `data()`.
"""

from typing import Any

from opscope.formats.content import Content
from opscope.formats.onnx.graphs import GraphReader, read_opsets
from opscope.formats.onnx.inference import infer_types
from opscope.formats.onnx.messages import read_properties
from opscope.formats.onnx.name_scopes import scope_by_names
from opscope.formats.onnx.source import open_source
from opscope.formats.options import Options
from opscope.ir import Model, build_model
from opscope.ir.evidence import NamedWeights

_DESCRIPTIVE_FIELDS = ("ir_version", "producer_name", "producer_version", "domain", "model_version")


def read(source: Any, options: Options) -> Model:
    opened = open_source(source)
    reader = GraphReader(opened)
    functions = reader.read_functions()
    file_name = source.name if isinstance(source, Content) else ""
    model = build_model(
        file_name or opened.model.graph.name or "model",
        "onnx",
        functions,
        attrs=_model_attrs(opened.model),
        scope_classes=reader.provenance.scope_classes,
        source=opened,
    )
    infer_types(model)
    if not reader.provenance.found_scopes():
        _scope_by_names(model)
    return model


def _scope_by_names(model: Model) -> None:
    nodes = model.nodes()
    operators = sum(node.kind == "op" for node in nodes)
    if scope_by_names(nodes) < operators / 2:
        weights = [node for node in model.main.nodes if node.kind == "constant"]
        model._evidence.append(NamedWeights(model.main, weights, "paths"))


def _model_attrs(message: Any) -> dict[str, Any]:
    attrs = {field: getattr(message, field) for field in _DESCRIPTIVE_FIELDS if getattr(message, field)}
    attrs["opsets"] = read_opsets(message)
    if message.doc_string:
        attrs["doc_string"] = message.doc_string.decode(errors="replace")
    if message.metadata_props:
        attrs["metadata"] = read_properties(message.metadata_props)
    return attrs
