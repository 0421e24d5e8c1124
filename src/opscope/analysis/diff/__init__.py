"""`diff`: what differs between two models.

Each model becomes a `flow` with `features`; `pairing` picks the best `matching` of the two; `rewrites`
explains the nodes left over, and `changes` compares the pairs.
"""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from opscope.analysis.diff.changes import Change, Comparison
from opscope.analysis.diff.flow import NONE, Flow, Wrapper, boundary, is_kernel
from opscope.analysis.diff.labels import title
from opscope.analysis.diff.pairing import match_models
from opscope.analysis.diff.rewrites import Rewrite, Rewriting
from opscope.analysis.diff.wording import difference_row, rewrite_text, tally
from opscope.ir import Model, Node
from opscope.ir.collector import collector_paused
from opscope.ir.errors import printable, quoted
from opscope.loading import load

_MOST_LINES = 8
_LONGEST_LINE = 200


class Diff:
    """The differences between two models. Get one from `opscope.diff`. It is false if there are none.

    `removed` are nodes of `before`, and `added` of `after`. `matched` pairs the others, and `changed` has
    the pairs that differ. `rewrites` tells which nodes became which. Where only one model calls a function,
    its inputs and outputs are in no list, nor is a kernel's body; a node in it has a pair for each call.
    """

    def __init__(self, before: Model, after: Model, weights: bool) -> None:
        self.before, self.after = before, after
        self._matching = matching = match_models(before, after)
        old, new = matching.before.flow, matching.after.flow
        rewriting = Rewriting(matching)
        self._comparison = Comparison(matching, rewriting.wrappers, weights)

        self.matched: list[tuple[Node, Node]] = list(dict.fromkeys(self._pairs(rewriting.wrappers)))
        self.removed: list[Node] = _unmatched(old, matching.forward, (node for node, _ in self.matched))
        self.added: list[Node] = _unmatched(new, matching.backward, (node for _, node in self.matched))
        self.changed: list[Change] = self._comparison.changes
        self.rewrites: list[Rewrite] = rewriting.rewrites()
        self._explained, self._groups = rewriting.explained, rewriting.groups

    def _pairs(self, wrappers: dict[Wrapper, Wrapper]) -> Iterator[tuple[Node, Node]]:
        old, new = self._matching.before.flow, self._matching.after.flow
        for b, a in enumerate(self._matching.backward):
            if a != NONE and not new.is_function(b):
                yield old.nodes[a], new.nodes[b]
        for first, second in wrappers.items():
            yield first.call, second.call
            for kind in ("input", "output"):
                olds, news = ([end for end in boundary(w.body) if end.kind == kind] for w in (first, second))
                yield from zip(olds, news, strict=False)

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed)

    def _headline(self) -> str:
        if not self:
            return "no differences"
        counts = {"added": len(self.added), "removed": len(self.removed), "changed": len(self.changed)}
        text = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        kinds = Counter(rewrite.kind for rewrite in self.rewrites).most_common()
        return f"{text} ({', '.join(f'{count:,} {kind}' for kind, count in kinds)})" if kinds else text

    def __repr__(self) -> str:
        names = f"{quoted(self.before.name)} and {quoted(self.after.name)}"
        lines = [*_counted(f"{rewrite.kind}: {rewrite_text(rewrite)}" for rewrite in self.rewrites)]
        for word, nodes in (("added", self.added), ("removed", self.removed)):
            if others := [node for node in nodes if node not in self._explained]:
                listed = ", ".join(map(_named, others)) if len(others) <= 3 else tally(map(title, others))
                lines.append(f"{word}: {listed}")
        lines += self._change_lines()
        if retyped := self._comparison.retyped:
            lines.append(f"as a result, the types of {retyped:,} more differ")
        details = "".join(f"\n  {printable(line, _LONGEST_LINE)}" for line in lines)
        return f"Diff of {names}: {self._headline()}{details}"

    def _change_lines(self) -> Iterator[str]:
        def text(change: Change) -> str:
            return "; ".join("{} {} → {}".format(*difference_row(each)) for each in change.differences)

        changes = [
            c
            for c in self.changed
            if c.after not in self._explained or {d.kind for d in c.differences} != {"op"}
        ]
        name = _named if len(changes) <= _MOST_LINES else title
        return _counted(f"changed: {name(change.after)}: {text(change)}" for change in changes)


def diff(before: Any, after: Any, *, weights: bool = False) -> Diff:
    """Compare two models by structure. Names and the order of nodes make no difference. Near linear.

    Scalars and short lists of integers are always compared by value. With `weights`, all other constants
    are read and compared too.
    """
    was_loaded = before is not after and (isinstance(before, Model) or isinstance(after, Model))
    before, after = load(before), load(after)
    with collector_paused():
        found = Diff(before, after, weights)
    if was_loaded and (uncompared := found._comparison.uncompared):
        warnings.warn(
            f"large weights such as {quoted(uncompared[0].name)} ({len(uncompared):,} in all) are not "
            "compared: both models read them from one object, so a change to it would not show. To compare "
            "versions, keep a copy before the change: before = copy.deepcopy(opscope.load(...))",
            stacklevel=2,
        )
    return found


def _unmatched(flow: Flow, partners: list[int], matched: Iterable[Node]) -> list[Node]:
    left_out = set(matched)
    left_out.update(end for body in {wrapper.body for wrapper in flow.wrappers} for end in boundary(body))
    for name, item in flow.functions.items():
        if partners[item] == NONE and flow.users[item]:
            function = flow.model.functions[name]
            left_out.update(function.nodes if is_kernel(function) else boundary(function))
    return [node for node in flow.model.nodes() if node not in left_out]


def _named(node: Node) -> str:
    return title(node) if node.id == title(node) else f"{title(node)} {quoted(node.id)}"


def _counted(lines: Iterable[str]) -> Iterator[str]:
    """The commonest lines, each once with its count."""
    counts = Counter(lines).most_common()
    for line, count in counts[:_MOST_LINES]:
        yield line if count == 1 else line.replace(": ", f" {count:,} times: ", 1)
    if rest := sum(count for _, count in counts[_MOST_LINES:]):
        yield f"and {rest:,} more"
