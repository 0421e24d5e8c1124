"""A cost as a table of about a screen, in text and in HTML, with what was left out below it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass
from html import escape
from itertools import groupby

from opscope.analysis.cost.figures import NOTHING, TITLES, Figures, Gaps
from opscope.ir import Node, Scope
from opscope.ir.errors import printable
from opscope.ir.limits import MAX_NESTING

_MOST_ROWS = 30
_MOST_REASONS = 8
_LONGEST_LABEL = 48


@dataclass(frozen=True)
class Report:
    title: str
    # The header comes first and the total last.
    rows: list[list[str]]
    notes: list[str]

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        lines = [
            "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
            for label, *cells in self.rows
        ]
        rule = "-" * len(lines[0])
        body = [*lines[1:-1], rule] if len(lines) > 2 else []
        return "\n".join(map(str.rstrip, [self.title, lines[0], rule, *body, lines[-1], *self.notes]))

    def html(self) -> str:
        lines = []
        for place, cells in enumerate(self.rows):
            tag = "th" if place in (0, len(self.rows) - 1) else "td"
            row = "".join(
                f'<{tag} style="text-align:{side};white-space:pre">{escape(cell)}</{tag}>'
                for side, cell in zip(("left", *["right"] * len(TITLES)), cells, strict=True)
            )
            lines.append(f"<tr>{row}</tr>")
        notes = "".join(f'<div style="white-space:pre-wrap">{escape(note)}</div>' for note in self.notes)
        table = f"<table><caption>{escape(self.title)}</caption>{''.join(lines)}</table>"
        # The classes keep MathJax from reading a name with dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}{notes}</div>'


@dataclass(frozen=True)
class _Sum:
    """`missing` counts, for each figure, the nodes that it lacks a part of."""

    counted: Figures = NOTHING
    missing: Figures = NOTHING

    def __add__(self, other: "_Sum") -> "_Sum":
        return _Sum(self.counted + other.counted, self.missing + other.missing)

    @property
    def has_weights_or_work(self) -> bool:
        return any(figures.params or figures.macs for figures in (self.counted, self.missing))

    def cells(self, starred: Figures) -> list[str]:
        """Digits stay in line in the columns that are `starred` somewhere."""
        columns = zip(*map(astuple, (self.counted, self.missing, starred)), strict=True)
        return [
            f"{f'{count:,}' if count else '?'} *" if missing else f"{count:,}{'  ' if has_stars else ''}"
            for count, missing, has_stars in columns
        ]


Line = tuple[str, _Sum]


def make_report(
    title: str,
    innermost: Mapping[Scope, Figures],
    by_node: Mapping[Node, Figures],
    missing: Mapping[Node, Figures],
    gaps: Gaps,
    notes: list[str],
) -> Report:
    """`innermost` has what each scope holds itself, less the scopes within it."""
    own = {scope: _Sum(figures) for scope, figures in innermost.items()}
    for node, figures in missing.items():
        own[node.scope[:MAX_NESTING]] = own.get(node.scope[:MAX_NESTING], _Sum()) + _Sum(missing=figures)
    heading, lines = "scope", _scope_lines(own)
    if not lines:
        heading, lines = "operator", _operator_lines(by_node, missing)
    total = sum(own.values(), _Sum())
    rows = [[label, *line.cells(total.missing)] for label, line in (*lines, ("total", total))]
    return Report(title, [[heading, *TITLES.values()], *rows], _gap_notes(gaps) + notes)


def _cumulative(own: Mapping[Scope, _Sum]) -> dict[Scope, _Sum]:
    totals: dict[Scope, _Sum] = {}
    for scope, line in own.items():
        for depth in range(1, len(scope) + 1):
            totals[scope[:depth]] = totals[scope[:depth]] + line if scope[:depth] in totals else line
    return totals


def _scope_lines(own: Mapping[Scope, _Sum]) -> list[Line]:
    """As many levels as fit. Empty where the scopes would tell less than the operators."""
    by_scope = _cumulative(own)
    children: dict[Scope, list[Scope]] = {}
    for scope, line in by_scope.items():
        if line.has_weights_or_work:
            children.setdefault(scope[:-1], []).append(scope)

    def lines_under(parent: Scope, depth: int) -> Iterator[Line]:
        for _, run in groupby(children.get(parent, ()), lambda scope: (_stem(scope[-1]), by_scope[scope])):
            first, *alike = run
            label = printable(first[-1], _LONGEST_LABEL)
            if alike:
                label += f" … {printable(alike[-1][-1], _LONGEST_LABEL)}, each of {len(alike) + 1}"
            yield "  " * len(parent) + label, by_scope[first]
            if len(first) < depth:
                yield from lines_under(first, depth)

    lines = list(lines_under((), 1))
    for depth in range(2, _MOST_ROWS):
        deeper = list(lines_under((), depth))
        if len(deeper) == len(lines) or (len(deeper) > _MOST_ROWS and len(lines) > 2):
            break
        lines = deeper
    if not 0 < len(lines) <= _MOST_ROWS:
        return []
    outside = own.get((), _Sum())
    return [*lines, ("(in no scope)", outside)] if outside.has_weights_or_work else lines


def _stem(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _operator_lines(by_node: Mapping[Node, Figures], missing: Mapping[Node, Figures]) -> list[Line]:
    by_operator: dict[str, _Sum] = {}
    for node, figures in by_node.items():
        if figures != NOTHING or node in missing:
            line = _Sum(figures, missing.get(node, NOTHING))
            by_operator[_name(node)] = by_operator.get(_name(node), _Sum()) + line

    def weight(line: Line) -> tuple[int, ...]:
        counted = line[1].counted
        return -counted.macs, -counted.params, -line[1].missing.macs, -counted.activation_bytes

    lines = sorted(by_operator.items(), key=weight)
    rest = lines[_MOST_ROWS // 2 :]
    if len(rest) < 2:
        return lines
    return [*lines[: -len(rest)], (f"({len(rest):,} more)", sum((line for _, line in rest), _Sum()))]


def _name(node: Node) -> str:
    return printable(node.callee or node.op or node.kind, _LONGEST_LABEL)


def reasons_text(reasons: Mapping[str, str]) -> str:
    """`MACs and activation bytes: the call is recursive`."""
    return "; ".join(f"{titles}: {reason}" for reason, titles in _titles_by_reason(reasons).items())


def _titles_by_reason(reasons: Mapping[str, str]) -> dict[str, str]:
    figures: dict[str, list[str]] = {}
    for figure, reason in reasons.items():
        figures.setdefault(reason, []).append(TITLES[figure])
    return {reason: " and ".join(titles) for reason, titles in figures.items()}


def _gap_notes(gaps: Gaps) -> list[str]:
    if not gaps:
        return []
    operators: dict[tuple[str, str], Counter[str]] = {}
    for node, reasons in gaps.items():
        for reason, titles in _titles_by_reason(reasons).items():
            operators.setdefault((titles, reason), Counter())[_name(node)] += 1
    ranked = sorted(
        operators.items(), key=lambda item: (item[0][0] == TITLES["activation_bytes"], -item[1].total())
    )
    notes = [
        f"* Not fully counted: {len(gaps):,} {'node' if len(gaps) == 1 else 'nodes'}, listed in .uncounted"
    ]
    for (titles, reason), counts in ranked[:_MOST_REASONS]:
        names = [f"{count:,} × {name}" for name, count in counts.most_common(3)] + ["…"] * (len(counts) > 3)
        notes.append(f"  {titles} of {', '.join(names)}: {reason}")
    if len(ranked) > _MOST_REASONS:
        notes.append(f"  and {len(ranked) - _MOST_REASONS:,} more")
    return notes
