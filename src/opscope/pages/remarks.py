"""A page's remarks in the wire format."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from opscope.ir import Model, Node, Span
from opscope.ir.errors import shortened
from opscope.ir.remarks import IdleLayer
from opscope.ir.scopes import scope_path
from opscope.ir.text import short_number
from opscope.operators.parameters import count_elements, is_parameter
from opscope.pages.page import Page

_LONGEST_TEXT = 600
_FEWEST_NAMESAKES = 3
# The file that a kernel makes up for a cell has only a hash for a name.
_CELL = re.compile(r"/ipykernel_\d+/\d+\.py:|^<ipython-input-|__marimo__cell")


def wire_remarks(page: Page, node_number: Mapping[Node, int]) -> dict[str, Any]:
    model, remarks = page.model, page.model._remarks
    failure = page.failure or remarks.failure
    pins = [
        *(("decision", decision.node, decision.outcome, decision.span) for decision in remarks.decisions),
        *(("gap", gap.node, gap.through, gap.span) for gap in remarks.gaps),
    ]
    trainable, frozen = _count_trainable_and_frozen(model)
    notices = [*remarks.notices, *page.notices]
    if frozen:
        total = short_number(trainable + frozen)
        part = short_number(trainable) if trainable else "none"
        part = f"all but {short_number(frozen)}" if part == total else part
        notices.append(f"Trainable: {part} of {total} parameters")
    return {
        "notices": [_short(notice) for notice in dict.fromkeys(notices)],
        "failure": {
            "node": node_number[model[failure.node]],
            "cause": _short(failure.cause),
            "message": _short(failure.message),
            **_place(failure.span or model[failure.node].span),
        }
        if failure and failure.node in model
        else None,
        "pins": [
            {"kind": kind, "node": node_number[model[id]], "outcome": _short(outcome), **_place(span)}
            for kind, id, outcome, span in pins
            if id in model
        ],
        "idleLayers": list(_in_ranges(_namesakes_as_one(remarks.idle_layers))),
        "frozen": sorted(node_number[model[id]] for id in remarks.frozen or () if id in model),
        "isMostlyFrozen": frozen > trainable,
    }


def _count_trainable_and_frozen(model: Model) -> tuple[int, int]:
    frozen = model._remarks.frozen
    if not frozen:
        return 0, 0
    sizes = {node.id: count_elements(model, node) or 0 for node in model.nodes() if is_parameter(model, node)}
    still = sum(size for id, size in sizes.items() if id in frozen)
    return sum(sizes.values()) - still, still


def _namesakes_as_one(layers: Sequence[IdleLayer]) -> list[IdleLayer]:
    """One layer of each of many numbered blocks is one entry, as `blocks.*.dropout`."""
    kinds: defaultdict[object, list[IdleLayer]] = defaultdict(list)
    for at, layer in enumerate(layers):
        *owner, name = scope_path(layer.scope).split(".")
        pattern = (*("*" if part.isdecimal() else part for part in owner), name)
        kinds[at if name.isdecimal() else (pattern, layer.class_name)].append(layer)
    merged: dict[int, IdleLayer | None] = {}
    for first, *others in (kind for kind in kinds.values() if len(kind) >= _FEWEST_NAMESAKES):
        columns = zip(*(scope_path(layer.scope).split(".") for layer in (first, *others)), strict=True)
        scope = tuple(column[0] if len(set(column)) == 1 else "*" for column in columns)
        merged[id(first)] = replace(first, scope=scope, params=sum(it.params for it in (first, *others)))
        merged |= dict.fromkeys(map(id, others))
    return [entry for layer in layers if (entry := merged.get(id(layer), layer))]


def _in_ranges(layers: Sequence[IdleLayer]) -> Iterator[dict[str, Any]]:
    """Neighbours of one class in one list are one entry, as `layers.3–11`."""

    def run_of(entry: tuple[int, IdleLayer]) -> object:
        at, layer = entry
        owner, _, index = scope_path(layer.scope).rpartition(".")
        return (owner, layer.class_name, int(index) - at) if index.isdecimal() else at

    for _, entries in groupby(enumerate(layers), run_of):
        first, *others = (layer for _, layer in entries)
        end = f"–{scope_path(others[-1].scope).rpartition('.')[2]}" if others else ""
        params = first.params + sum(layer.params for layer in others)
        yield {"path": scope_path(first.scope) + end, "className": first.class_name, "params": params}


def _place(span: Span | None) -> dict[str, str]:
    """The file without its folder, and the line of code."""
    if span is None:
        return {"place": "", "code": ""}
    path = str(span).replace("\\", "/")
    place = f"line {span.line} of its cell" if _CELL.search(path) else path.rpartition("/")[2]
    return {"place": _short(place), "code": _short(span.text)}


def _short(text: str) -> str:
    return shortened(text, _LONGEST_TEXT)
