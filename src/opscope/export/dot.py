"""A model as Graphviz DOT: one record for each node, one edge for each operand.

Functions, regions and scopes are clusters. Text from the model appears only in labels, escaped and
shortened; the names of nodes and clusters are ours. Linear in the model.
"""

import re
import reprlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

from opscope.ir import Graph, Model, Node, Scope, Value
from opscope.ir.collector import collector_paused
from opscope.ir.constants import small_data
from opscope.ir.errors import printable
from opscope.ir.limits import MAX_NESTING
from opscope.ir.scopes import common_scope
from opscope.loading import load
from opscope.operators import family, uniform_attrs

_MOST_CELLS = 32
_LONGEST_CELL = 200
# Graphviz's scanner refuses a longer run of one string, in bytes.
_CELLS_IN_A_STRING = 8

_HEAD = """digraph model {
  graph [fontname="Helvetica", labeljust=l, style=rounded, color="#9ca3af"];
  node [shape=record, style=filled, fillcolor=white, fontname="Helvetica", fontsize=11];
  edge [fontname="Helvetica", fontsize=9, labeldistance=1.8];"""
_TINTS = {
    "convolution": "#dbeafe",
    "linear": "#e0e7ff",
    "attention": "#fce7f3",
    "recurrent": "#fae8ff",
    "embedding": "#ede9fe",
    "normalization": "#dcfce7",
    "activation": "#ffedd5",
    "pooling": "#ccfbf1",
    "reduction": "#cffafe",
    "elementwise": "#f3f4f6",
    "quantization": "#fef9c3",
    "control": "#fee2e2",
}

_RECORD_ESCAPES = {ord(mark): f"\\{mark}" for mark in "{}|<>"}
_FRAGILE_SPACE = re.compile(r" (?<![!-~] )| $")

_BRIEF = reprlib.Repr()
_BRIEF.maxlist = _BRIEF.maxtuple = _BRIEF.maxdict = 16
_BRIEF.maxlevel = 3
_BRIEF.maxstring = _BRIEF.maxother = _LONGEST_CELL


@dataclass
class _Cluster:
    label: str
    members: list["Node | _Cluster"] = field(default_factory=list)
    scopes: dict[str, "_Cluster"] = field(default_factory=dict)


def to_dot(model: Any) -> str:
    """The DOT text of `model`, with each operator's shapes, uniform attributes and own attributes."""
    model = load(model)
    names = {node: f"n{place}" for place, node in enumerate(model.nodes())}
    with collector_paused():
        return "\n".join([_HEAD, *_clusters(model, names), *_edges(names), "}\n"])


def _clusters(model: Model, names: dict[Node, str]) -> Iterator[str]:
    numbers = count()
    functions = [_cluster(model, name, graph, (), 0) for name, graph in model.functions.items()]
    pending: list[Iterator[Node | _Cluster]] = [iter(functions)]
    while pending:
        indent = "  " * len(pending)
        for member in pending[-1]:
            if isinstance(member, _Cluster):
                yield f"{indent}subgraph cluster_{next(numbers)} {{"
                yield f'{indent}  label="{_text(member.label)}";'
                pending.append(iter(member.members))
                break
            tint = _TINTS.get(family(model, member))
            fill = f', fillcolor="{tint}"' if tint else ""
            yield f'{indent}{names[member]} [label="{_record(model, member)}"{fill}];'
        else:
            pending.pop()
            if pending:
                yield indent[2:] + "}"


def _cluster(model: Model, label: str, graph: Graph, outer: Scope, depth: int) -> _Cluster:
    """`outer` is the scope of the region's owner, which already has its clusters."""
    root = _Cluster(label)
    for node in graph.nodes:
        cluster, first = root, len(common_scope(node.scope, outer))
        # Graphviz's parser has a limit on nesting too.
        last = min(len(node.scope), first + max(0, MAX_NESTING - depth))
        for end in range(first, last):
            name = node.scope[end]
            if name not in cluster.scopes:
                module = model.scope_classes.get(node.scope[: end + 1])
                cluster.scopes[name] = _Cluster(f"{name} ({module})" if module else name)
                cluster.members.append(cluster.scopes[name])
            cluster = cluster.scopes[name]
        cluster.members.append(node)
        for name, region in node.regions.items():
            title = f"{printable(node.name or node.op or node.kind)}: {name}"
            cluster.members.append(_cluster(model, title, region, node.scope, depth + last - first + 1))
    return root


def _edges(names: dict[Node, str]) -> Iterator[str]:
    """Where a node has several operands or results, a number at that end of the edge says which."""
    results = {
        value: place for node in names if len(node.outputs) > 1 for place, value in enumerate(node.outputs)
    }
    for node, name in names.items():
        for slot, value in enumerate(node.inputs):
            if value is not None:
                ends = [f"taillabel={results[value]}"] if value in results else []
                ends += [f"headlabel={slot}"] if len(node.inputs) > 1 else []
                yield f"  {names[value.producer]} -> {name}{f' [{_commas(ends)}]' if ends else ''};"


def _commas(items: Iterable[str]) -> str:
    return ", ".join(items)


def _record(model: Model, node: Node) -> str:
    operands = ((f"in{slot}", value) for slot, value in enumerate(node.inputs) if value is not None)
    results = ((f"out{slot}", value) for slot, value in enumerate(node.outputs))
    labels: list[tuple[str, Any]] = [
        (key, text) for key, text in (("name", node.name), ("callee", node.callee)) if text
    ]
    if node.kind == "constant" and "value" not in node.attrs:
        labels += _literal(node)
    columns = (
        [*_cells(operands), *_cells(results)],
        _cells(iter(uniform_attrs(model, node).items())),
        _cells(iter([*labels, *node.attrs.items()])),
    )
    body = " | ".join(f"{{{_joined(cells)}}}" for cells in columns if cells)
    title = _field(node.op or node.kind)
    return f"{{{title} | {{{body}}}}}" if body else f"{{{title}}}"


def _literal(constant: Node) -> list[tuple[str, Any]]:
    """A scalar says nothing without its value."""
    for value in constant.outputs:
        if value.shape == () and (data := small_data(value, 1)) is not None:
            return [("value", str(data))]
    return []


def _cells(items: Iterator[tuple[str, Any]]) -> list[str]:
    cells = [_field(f"{printable(str(key), 60)}: {_shown(item)}") for key, item in islice(items, _MOST_CELLS)]
    more = sum(1 for _ in items)
    return [*cells, f"and {more:,} more"] if more else cells


def _joined(cells: list[str]) -> str:
    runs = (cells[first : first + _CELLS_IN_A_STRING] for first in range(0, len(cells), _CELLS_IN_A_STRING))
    return ' | " + "'.join(" | ".join(run) for run in runs)


def _shown(item: Any) -> str:
    if isinstance(item, Value):
        if item.shape is None:
            return item.type or "?"
        return f"[{_commas('?' if dim is None else str(dim) for dim in item.shape[:_MOST_CELLS])}]"
    if isinstance(item, bool):
        return str(item).lower()
    return item if isinstance(item, str) else _BRIEF.repr(item)


def _text(text: str) -> str:
    """Graphviz reads `\\N` and `&lt;` in any label."""
    return printable(text, _LONGEST_CELL).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _field(text: str) -> str:
    """A record's field also reads braces, bars and angle brackets, and drops some spaces."""
    return _FRAGILE_SPACE.sub("&#32;", _text(text).translate(_RECORD_ESCAPES))
