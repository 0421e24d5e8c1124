"""The marks that a diff puts on the nodes of its two models, with their tooltip rows."""

from collections.abc import Iterable

from opscope.analysis.diff import Diff
from opscope.analysis.diff.wording import difference_row, node_list
from opscope.ir import Node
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


def _mark(status: Status, rows: Iterable[Row]) -> Mark:
    shown = list(dict.fromkeys(rows))
    if len(shown) > _MOST_ROWS:
        shown[_MOST_ROWS:] = [(f"and {len(shown) - _MOST_ROWS:,} more", "", "")]
    return Mark(status, tuple(shown))
