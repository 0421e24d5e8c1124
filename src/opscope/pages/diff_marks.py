"""The marks that a diff puts on the nodes of its two models, with their tooltip rows."""

from collections import Counter
from collections.abc import Iterable

from opscope.analysis.diff import Diff
from opscope.analysis.diff.wording import difference_row, node_list, tally
from opscope.ir import Model, Node
from opscope.ir.model import walk
from opscope.pages.page import Mark, Status

Row = tuple[str, str, str]

_MOST_ROWS = 20
_PREPOSITIONS = {"fused": "into", "expanded": "into", "inlined": "as", "folded": "into", "replaced": "by"}


def marks_after(diff: Diff) -> dict[Node, Mark]:
    """What a new fused function holds is left unmarked, unless it is new or changed itself."""
    rows: dict[Node, list[Row]] = {}
    for rewrite in diff.rewrites:
        verb = "replaces" if rewrite.kind == "replaced" else f"{rewrite.kind} from"
        remark = f"{verb} {node_list(rewrite.before)}"
        for node in rewrite.after:
            rows.setdefault(node, []).append((remark, "", ""))
    for change in diff.changed:
        rows.setdefault(change.after, []).extend(map(difference_row, change.differences))
    marks = {node: _mark("changed", found) for node, found in rows.items()}
    return marks | {node: _mark("added", rows.get(node, ())) for node in diff.added}


def marks_before(diff: Diff) -> dict[Node, Mark]:
    rows: dict[Node, list[Row]] = {}
    for rewrite in diff.rewrites:
        remark = f"{rewrite.kind} {_PREPOSITIONS.get(rewrite.kind, 'to')} {node_list(rewrite.after)}"
        for node in rewrite.before:
            rows.setdefault(node, []).append((remark, "", ""))
    return {node: _mark("removed", rows.get(node, ())) for node in diff.removed}


def with_calls_marked(model: Model, marks: dict[str, Mark]) -> dict[str, Mark]:
    """A change inside a function marks each call that leads to it, or the caller would look untouched."""
    if not marks or len(model.functions) == 1:
        return marks
    homes = {node: name for name, function in model.functions.items() for node in walk(function)}
    calls: dict[str | None, list[Node]] = {}
    for node in homes:
        calls.setdefault(node.callee, []).append(node)
    counts = Counter(homes[model[id]] for id in marks)
    marked, reached = dict(marks), list(counts)
    for name in reached:
        count = counts[name]
        remark = (
            f"{count:,} {'change' if count == 1 else 'changes'} inside {name}"
            if count
            else f"a function that {name} calls has changed"
        )
        for call in calls.pop(name, ()):
            marked.setdefault(call.id, Mark("changed", ((remark, "", ""),)))
            reached.append(homes[call])
    return marked


def removed_functions(diff: Diff) -> tuple[str, ...]:
    """A notice of those that nothing called, since no call of them is there to mark."""
    removed = set(diff.removed)
    called = {node.callee for node in diff.before.nodes() if node not in removed}
    gone = [
        name
        for name, function in diff.before.functions.items()
        if name not in called and function.nodes and removed.issuperset(function.nodes)
    ]
    return (f"{'Function' if len(gone) == 1 else 'Functions'} removed: {tally(gone)}",) if gone else ()


def _mark(status: Status, rows: Iterable[Row]) -> Mark:
    shown = list(dict.fromkeys(rows))
    if len(shown) > _MOST_ROWS:
        shown[_MOST_ROWS:] = [(f"and {len(shown) - _MOST_ROWS:,} more", "", "")]
    return Mark(status, tuple(shown))
