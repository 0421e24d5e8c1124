"""A profile as a table of about a screen: by scope, opened where the time is, or else by operator."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from opscope.ir import Model, Node, Scope
from opscope.ir.errors import printable
from opscope.ir.text import short_number

_MOST_ROWS = 28
_LONGEST_LABEL = 48


def seconds_text(seconds: float) -> str:
    unit, name = (1, "s") if seconds >= 1 else (1e-3, "ms") if seconds >= 1e-3 else (1e-6, "µs")
    return f"{float(f'{seconds / unit:.3g}'):g} {name}"


def time_rows(model: Model, seconds: Mapping[Node, float], macs: Mapping[str, int]) -> list[list[str]]:
    total = sum(seconds.values())

    def row(label: str, nodes: list[Node]) -> list[str]:
        time, work = sum(seconds.get(it, 0) for it in nodes), sum(macs.get(it.id, 0) for it in nodes)
        rate = short_number(round(work / time)) if work and time else ""
        return [
            label,
            seconds_text(time),
            f"{time / (total or 1):.1%}",
            short_number(work) if work else "",
            rate,
        ]

    nodes = [node for node in model.nodes() if node in seconds or macs.get(node.id)]
    heading, lines = "scope", list(_by_scope(nodes, seconds))
    if not 1 < len(lines) <= 2 * _MOST_ROWS:
        heading, lines = "operator", _by_operator(nodes, seconds)
    return [
        [heading, "time", "share", "MACs", "MACs/s"],
        *(row(*line) for line in lines),
        row("total", nodes),
    ]


def _by_scope(nodes: list[Node], seconds: Mapping[Node, float]) -> Iterator[tuple[str, list[Node]]]:
    members: dict[Scope, list[Node]] = defaultdict(list)
    for node in nodes:
        for depth in range(len(node.scope) + 1):
            members[node.scope[:depth]].append(node)
    children: dict[Scope, list[Scope]] = defaultdict(list)
    for scope in filter(None, members):
        children[scope[:-1]].append(scope)
    times = {scope: sum(seconds.get(node, 0) for node in held) for scope, held in members.items()}
    opened: set[Scope] = {()}
    room = _MOST_ROWS - len(children[()])
    # A scope takes at least as long as any inside it, so parents come first.
    for scope in sorted(children, key=lambda scope: (-times[scope] if scope else 0, len(scope))):
        if scope and scope[:-1] in opened and len(children[scope]) <= room:
            opened.add(scope)
            room -= len(children[scope])
    pending = children[()][::-1]
    while pending:
        scope = pending.pop()
        yield "  " * (len(scope) - 1) + printable(scope[-1], _LONGEST_LABEL), members[scope]
        pending += children[scope][::-1] if scope in opened else []
    if outside := [node for node in nodes if not node.scope]:
        yield "(in no scope)", outside


def _by_operator(nodes: list[Node], seconds: Mapping[Node, float]) -> list[tuple[str, list[Node]]]:
    members: dict[str, list[Node]] = defaultdict(list)
    times: dict[str, float] = defaultdict(float)
    for node in nodes:
        name = printable(node.callee or node.op or node.kind, _LONGEST_LABEL)
        members[name].append(node)
        times[name] += seconds.get(node, 0)
    lines = [
        (f"{name} × {len(members[name]):,}", members[name])
        for name in sorted(times, key=lambda it: -times[it])
    ]
    rest = [node for _, held in lines[_MOST_ROWS:] for node in held]
    return lines[:_MOST_ROWS] + ([(f"({len(rest):,} more)", rest)] if rest else [])
