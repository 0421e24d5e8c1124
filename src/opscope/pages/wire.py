"""All that the view needs to draw, hover, search and expand, as deflated JSON. Weights never travel.

The decoder is js/src/graph/wire.ts, which describes each field.
"""

import json
import zlib
from collections.abc import Sequence
from typing import Any

from opscope.formats.content import stem_of
from opscope.ir import Graph, Node, Quantization, Scope, Span
from opscope.ir.collector import collector_paused
from opscope.ir.limits import check_nesting
from opscope.ir.text import attribute_text
from opscope.operators.passages import carried, entries
from opscope.pages.cost_series import encode_costs
from opscope.pages.forms import Forms, rows
from opscope.pages.groups import wire_groups
from opscope.pages.page import Page
from opscope.pages.remarks import wire_remarks
from opscope.pages.series import encode_series

_LONGEST_SCRIPT = 50_000
_LONGEST_SPAN = 1000


def encode(pages: Sequence[Page]) -> bytes:
    with collector_paused():
        text = json.dumps([_page(page) for page in pages], separators=(",", ":"), check_circular=False)
    return zlib.compress(text.encode(), level=2)


def _page(page: Page) -> dict[str, Any]:
    model = page.model
    nodes: list[Node] = []
    graphs: list[dict[str, Any]] = []
    graph_of: list[int] = []
    for function in model.functions.values():
        _collect(function, nodes, graphs, graph_of)
    values = [value for node in nodes for value in node.outputs]
    node_number = dict(zip(nodes, range(len(nodes)), strict=True))
    value_number: dict[Any, int] = dict(zip(values, range(len(values)), strict=True))
    value_number[None] = -1

    owners = dict.fromkeys(nodes[graph["owner"]] for graph in graphs if graph["owner"] >= 0)

    forms, scopes, spans = Forms(model), _Scopes(), _Spans()
    ids, form_of = [node.id for node in nodes], list(map(forms.number, nodes))
    costs = encode_costs(model, page.dims, nodes, ids, form_of)
    columns = {
        "ids": ids,
        "names": [0 if node.name == node.id else node.name for node in nodes],
        "formOf": form_of,
        "graphOf": graph_of,
        "scopeOf": [scopes[node.scope] for node in nodes],
        "spanOf": spans.numbers(nodes),
        "operands": [value_number[value] for node in nodes for value in node.inputs],
        "valueNames": [0 if value.name == value.producer.id else value.name for value in values],
    }
    return {
        "name": page.name,
        "title": model.name or "model",
        "stem": stem_of(model.name or "model"),
        "summary": page.summary,
        "remarks": wire_remarks(page, node_number),
        "main": model.main.name,
        "graphs": graphs,
        "scopes": scopes.rows,
        "types": forms.types,
        "forms": forms.forms,
        "spans": spans.rows,
        **columns,
        **wire_groups(page, node_number, graphs),
        "quantization": {
            value_number[value]: _quantization_text(value.quantization)
            for value in values
            if value.quantization
        },
        "marks": {
            node_number[model[id]]: {"status": mark.status, "changes": mark.changes}
            for id, mark in page.marks.items()
        },
        "entries": [(value_number[a], node_number[b]) for it in owners for a, b in entries(model, it)],
        "turns": [(node_number[a], node_number[b]) for it in owners for a, b in carried(model, it)],
        "edgeMarks": _edge_marks(page, nodes),
        "nodeCaptions": {node_number[model[id]]: text for id, text in page.node_captions.items()},
        "valueCaptions": {value_number[value]: text for value, text in page.value_captions.items()},
        "series": [*costs, *(encode_series(series, ids, values) for series in page.series)],
        "mayCut": page.may_cut,
        "tensors": page.gallery and page.gallery.encode(model, value_number),
        "carried": page.carried,
    }


def _collect(
    graph: Graph, nodes: list[Node], graphs: list[dict[str, Any]], graph_of: list[int]
) -> dict[str, Any]:
    number = len(graphs)
    entry = {
        "name": graph.name,
        "owner": -1,
        "first": len(nodes),
        "attrs": rows(graph.attrs, _LONGEST_SCRIPT),
    }
    graphs.append(entry)
    for node in graph.nodes:
        if node.regions:
            for name, region in [
                (name, _collect(g, nodes, graphs, graph_of)) for name, g in node.regions.items()
            ]:
                region.update(name=name, owner=len(nodes))
        nodes.append(node)
        graph_of.append(number)
    entry["end"] = len(nodes)
    return entry


class _Scopes(dict[Scope, int]):
    def __init__(self) -> None:
        self.rows: list[dict[str, Any]] = []

    def __missing__(self, scope: Scope) -> int:
        check_nesting(len(scope), "scopes")
        parent = self[scope[:-1]] if scope else -1
        self.rows.append({"parent": parent, "name": scope[-1] if scope else ""})
        self[scope] = len(self.rows) - 1
        return self[scope]


class _Spans:
    def __init__(self) -> None:
        self.rows: list[tuple[str, int | None, str, bool]] = []

    def numbers(self, nodes: list[Node]) -> list[int]:
        # Readers share Span objects, and an identity is much quicker to hash than a dataclass.
        distinct: dict[int, Span | None] = {id(node.span): node.span for node in nodes}
        by_row: dict[tuple[str, int | None, str, bool], int] = {}
        by_identity = {
            key: by_row.setdefault(_span_row(span), len(by_row)) if span else -1
            for key, span in distinct.items()
        }
        self.rows = list(by_row)
        return [by_identity[id(node.span)] for node in nodes]


def _span_row(span: Span) -> tuple[str, int | None, str, bool]:
    return span.name[-_LONGEST_SPAN:], span.line, span.text[:_LONGEST_SPAN], span.inherited


def _edge_marks(page: Page, nodes: list[Node]) -> dict[int, str]:
    if not page.edge_marks:
        return {}
    slots = ((node.id, slot) for node in nodes for slot in range(len(node.inputs)))
    return {position: page.edge_marks[slot] for position, slot in enumerate(slots) if slot in page.edge_marks}


def _quantization_text(quantization: Quantization) -> str:
    scale, zero_point = (
        attribute_text(numbers[0] if len(set(numbers)) == 1 else numbers, 60)
        for numbers in (quantization.scale, quantization.zero_point)
    )
    axis = f", along axis {quantization.axis}" if len(quantization.scale) > 1 else ""
    return f"scale {scale}, zero point {zero_point}{axis}"
