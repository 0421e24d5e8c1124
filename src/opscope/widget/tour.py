"""A tour's steps, checked and resolved to node ids. The decoder's type is in js/src/graph/state.ts."""

from collections.abc import Callable, Mapping
from typing import Any

from opscope.analysis.query import find
from opscope.ir import Model, OpscopeError
from opscope.ir.errors import quoted, suggestion
from opscope.widget.subjects import Subjects, as_list, as_path

_FIELDS = ("text", "nodes", "query", "expand")
# A query with more hits than this marks the groups that hold them, and does not open them all.
_MOST_UNCOVERED = 12


def tour_step(
    given: str | Mapping[str, Any],
    model: Model,
    subjects: Subjects,
    check_groups: Callable[[list[str], list[str]], None],
) -> dict[str, Any]:
    """`check_groups(paths, ids)` raises unless the paths name groups in the function of those nodes."""
    step = {"text": given} if isinstance(given, str) else given
    if not isinstance(step, Mapping) or not isinstance(step.get("text"), str):
        raise OpscopeError('a step is a text, or a dict with "text" and any of "nodes", "query" and "expand"')
    for key in step:
        if key not in _FIELDS:
            hint = suggestion(str(key), _FIELDS)
            raise OpscopeError(f"{quoted(str(key))} is none of {', '.join(_FIELDS)}.{hint}")
    named = as_list(step.get("nodes", []))
    hits = [node.id for node in find(model, step.get("query", ""))]
    if step.get("query") and not hits:
        raise OpscopeError(f"nothing matches {quoted(step['query'])}")
    nodes = list(dict.fromkeys([*subjects.ids(named), *hits]))
    expand = step.get("expand")
    if expand not in (None, "all"):
        expand = [as_path(group) for group in as_list(expand)]
        check_groups(expand, nodes)
    singles = [node.id for subject in named for node in subjects.nodes_named(subject)]
    show = singles + (hits if len(hits) <= _MOST_UNCOVERED and expand is None else [])
    return {"text": step["text"], "nodes": nodes, "expand": expand, "show": show}
