"""A page's remarks in the wire format."""

from collections.abc import Mapping
from typing import Any

from opscope.ir import Node, Span
from opscope.ir.errors import shortened
from opscope.ir.scopes import scope_path
from opscope.pages.page import Page

_LONGEST_TEXT = 600


def wire_remarks(page: Page, node_number: Mapping[Node, int]) -> dict[str, Any]:
    model, remarks = page.model, page.model._remarks
    failure = page.failure or remarks.failure
    return {
        "notices": [_short(notice) for notice in dict.fromkeys((*remarks.notices, *page.notices))],
        "failure": {
            "node": node_number[model[failure.node]],
            "cause": _short(failure.cause),
            "message": _short(failure.message),
            **_place(failure.span or model[failure.node].span),
        }
        if failure and failure.node in model
        else None,
        "decisions": [
            {
                "node": node_number[model[decision.node]],
                "outcome": _short(decision.outcome),
                **_place(decision.span),
            }
            for decision in remarks.decisions
            if decision.node in model
        ],
        "idleLayers": [
            {"path": scope_path(layer.scope), "className": layer.class_name, "params": layer.params}
            for layer in remarks.idle_layers
        ],
        "frozen": sorted(node_number[model[id]] for id in remarks.frozen or () if id in model),
    }


def _place(span: Span | None) -> dict[str, str]:
    """The file without its folder, and the line of code."""
    if span is None:
        return {"place": "", "code": ""}
    return {"place": _short(str(span).replace("\\", "/").rpartition("/")[2]), "code": _short(span.text)}


def _short(text: str) -> str:
    return shortened(text, _LONGEST_TEXT)
