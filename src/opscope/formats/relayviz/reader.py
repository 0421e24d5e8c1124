"""RelayViz, as opscope writes it and in the 1.0 form of its proposal. docs/relayviz.md describes both."""

import json
import re
from typing import Any

from opscope.formats import FORMATS
from opscope.formats.content import Content, unfenced
from opscope.formats.options import Options
from opscope.formats.relayviz import is_document
from opscope.formats.relayviz.entries import Entries
from opscope.formats.relayviz.expressions import list_members
from opscope.formats.relayviz.fields import Fields, is_integer
from opscope.formats.relayviz.graphs import GraphReader
from opscope.formats.relayviz.spec import VERSION
from opscope.ir import Model, OpscopeError, build_model
from opscope.ir.errors import quoted
from opscope.ir.limits import check_node_signs

_NODE_SIGN = re.compile(r'"node_kind": ?"(?:Call|Var|Constant)"')


def read(source: Any, options: Options) -> Model:
    raw = _parse(source) if isinstance(source, Content) else source
    if not is_document(raw):
        raise OpscopeError('it is not a RelayViz document, which is an object with "format": "relayviz"')
    document = Fields(raw, "the document")
    _check_version(document)

    entries = Entries(document)
    functions = document.integers("functions") if "functions" in document else list_members(entries)
    names = [
        entries.expect(index, "Function", document).text(
            "name", "main" if index == functions[-1] else f"fn{index}"
        )
        for index in functions
    ]
    reader = GraphReader(entries, set(names))
    graphs = [
        reader.read_function(index, document, name) for index, name in zip(functions, names, strict=True)
    ]
    reader.check_nothing_is_left()

    file_name = source.name if isinstance(source, Content) else ""
    model = build_model(
        file_name or document.text("name", "relayviz"),
        _source_format(document),
        graphs,
        attrs=_model_attrs(document),
        scope_classes={
            item.texts("scope"): item.text("class", None) for item in document.children("scope_classes")
        },
        keep_order=True,
    )
    main = document.text("main", model.main.name)
    if main not in model.functions:
        raise document.error(f"its main function, {quoted(main)}, is not one of the functions")
    if main != model.main.name:
        model._entry = main
    return model


def _parse(content: Content) -> Any:
    text = unfenced(content.text())
    check_node_signs(_NODE_SIGN, text)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise OpscopeError(f"the JSON is damaged or cut off at {place}: {error.msg}") from None
    except ValueError:
        raise OpscopeError("the JSON has a number that is too long") from None
    except RecursionError:
        raise OpscopeError("the JSON is nested too deeply") from None


def _check_version(document: Fields) -> None:
    version = tuple(document.integers("version"))
    if len(version) != 2 or version < (1, 0):
        raise document.error('"version" must be two integers, [1, 0] or later')
    if version > VERSION:
        theirs, ours = (".".join(map(str, numbers)) for numbers in (version, VERSION))
        raise OpscopeError(
            f"it is RelayViz version {theirs}, and this opscope reads up to {ours}: upgrade opscope"
        )


def _source_format(document: Fields) -> str:
    name = document.text("source_format", "relay")
    if name not in FORMATS or name == "relayviz":
        raise document.error(f"its source_format, {quoted(name)}, is not a format that opscope knows")
    return name


def _model_attrs(document: Fields) -> dict[str, Any]:
    attrs = document.attrs()
    opsets = attrs.get("opsets", {}) if _source_format(document) == "onnx" else {}
    if not isinstance(opsets, dict) or not all(map(is_integer, opsets.values())):
        raise document.error('"opsets" must give a version number for each domain')
    return attrs
