"""A model pass by pass: each step's own model, marked with what differs from the step before."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from opscope.analysis.diff import Diff, diff
from opscope.analysis.diff.flow import NONE
from opscope.analysis.diff.labels import title
from opscope.analysis.diff.wording import node_list
from opscope.ir import Model, Node, OpscopeError
from opscope.ir.errors import quoted
from opscope.loading import load
from opscope.pages.diff_marks import marks_after, removed_functions, with_calls_marked
from opscope.pages.diff_page import diff_page
from opscope.pages.page import Mark, Page


def step_pages(steps: Mapping[str, Any], read: Callable[[Any], Model] = load) -> list[Page]:
    if not steps:
        raise OpscopeError("there are no steps to show")
    pages: list[Page] = []
    for name, source in steps.items():
        try:
            model = read(source)
            previous = pages and (pages[-1].own_model or pages[-1].model)
            pages.append(_page(str(name), previous, model) if previous else Page(model, str(name)))
        except OpscopeError as error:
            error.args = (f"step {quoted(str(name))}: {error}",)
            raise
    return pages


def _page(name: str, previous: Model, model: Model) -> Page:
    found = diff(previous, model)
    carried = [(old.id, new.id) for old, new in dict.fromkeys(_successors(found))]
    if previous.format != model.format and all(
        old.op != new.op for old, new in found.matched if new.kind == "op"
    ):
        # Every operator is spelled anew, so marks would tell nothing, and would take the figure apart.
        return Page(model, name, summary=found._headline(), carried=carried)
    if found.removed and not found.added:
        # What such a pass did is not in its result, so what went is put back in, as in a diff.
        return replace(diff_page(found), name=name, carried=carried, own_model=model)
    marks = dict(_marks_of_removals(found)) | marks_after(found)
    gone = [node for node in found.removed if node not in found._explained and node.kind == "op"]
    return Page(
        model,
        name,
        summary=found._headline(),
        notices=((f"Removed: {node_list(gone)}",) if gone else ()) + removed_functions(found),
        marks=with_calls_marked(model, {node.id: mark for node, mark in marks.items()}),
        carried=carried,
    )


def _marks_of_removals(found: Diff) -> Iterator[tuple[Node, Mark]]:
    """A removed node is not on the page, so the node that used its result shows where it was."""
    old, new = found._matching.before.flow, found._matching.after.flow
    removed = set(found.removed) - found._explained
    for (a, b), slots in found._comparison.rewired.items():
        sources = (old.sources[a][slot] for slot, _ in slots if slot is not None)
        lost = [old.nodes[source] for source in sources if source != NONE and old.nodes[source] in removed]
        if titles := dict.fromkeys(title(node) for node in lost if node.kind != "constant"):
            yield (
                new.nodes[b],
                Mark("changed", tuple((f"{text} before it was removed", "", "") for text in titles)),
            )


def _successors(found: Diff) -> Iterator[tuple[Node, Node]]:
    """Every node of a rewrite leads to its result, and its old result to every new node."""
    yield from found.matched
    for rewrite in found.rewrites:
        yield from ((node, rewrite.after[-1]) for node in rewrite.before)
        yield from ((rewrite.before[-1], node) for node in rewrite.after)
