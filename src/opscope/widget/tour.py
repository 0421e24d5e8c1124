"""A tour's steps, checked and resolved to node ids. The decoder's type is in js/src/graph/state.ts."""

from collections.abc import Callable, Mapping
from typing import Any

from opscope.analysis.query import find
from opscope.ir import Model, OpscopeError
from opscope.ir.errors import quoted, suggestion
from opscope.structure.subjects import Subjects

PLACE = ("step", "function", "_expanded", "_callouts", "_revealed")
_FIELDS = ("text", "nodes", "query", "expand")
# A query with more hits than this marks the groups that hold them, and does not open them all.
_MOST_UNCOVERED = 12


def tour_step(
    given: object,
    model: Model,
    subjects: Subjects,
    group_paths: Callable[[Any, list[str]], list[str]],
) -> dict[str, Any]:
    """`group_paths(groups, ids)` raises unless they are groups in the function of those nodes."""
    step = {"text": given} if isinstance(given, str) else given
    if not isinstance(step, Mapping) or not isinstance(step.get("text"), str):
        raise OpscopeError('a step is a text, or a dict with "text" and any of "nodes", "query" and "expand"')
    for key in step:
        if key not in _FIELDS:
            hint = suggestion(str(key), _FIELDS)
            raise OpscopeError(f"{quoted(str(key))} is none of {', '.join(_FIELDS)}.{hint}")
    named = subjects.listed(step.get("nodes"))
    hits = [node.id for node in find(model, step.get("query") or "")]
    if step.get("query") and not hits:
        raise OpscopeError(f"nothing matches {quoted(step['query'])}")
    nodes = list(dict.fromkeys([*subjects.ids(named), *hits]))
    expand = step.get("expand")
    if expand not in (None, "all"):
        expand = group_paths(expand, nodes)
    singles = [node.id for subject in named for node in subjects.nodes_named(subject)]
    show = singles + (hits if len(hits) <= _MOST_UNCOVERED and expand is None else [])
    return {"text": step["text"], "nodes": nodes, "expand": expand, "show": show}


def with_places(
    steps: list[dict[str, Any]], start: dict[str, Any], page: int, function_of: Callable[[str], str]
) -> list[dict[str, Any]]:
    """Each step states all that is open in it: what the last `expand` said, else what was open at `start`."""
    place, placed = start, []
    for step in steps:
        if step["nodes"]:
            place = place | {"function": function_of(step["nodes"][0])}
        if step["expand"] is not None:
            key = f"{page}/{place['function']}"
            place = place | {
                "_expanded": place["_expanded"] | {key: step["expand"]},
                "_callouts": place["_callouts"] | {key: []},
            }
        placed.append(step | {"place": place})
    return placed
