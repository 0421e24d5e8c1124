"""Documents in the 1.0 form, which are bare expressions: no Function lists its nodes.

The lists are worked out here, so that one reader serves both forms. A node goes in the innermost Function
that holds all its uses. A Function that nothing refers to is a global one.
"""

from collections import Counter
from dataclasses import dataclass, field

from opscope.formats.relayviz.entries import Entries
from opscope.ir.limits import check_nesting


@dataclass(eq=False)
class _Home:
    parent: "_Home | None"
    depth: int
    nodes: list[int] = field(default_factory=list)


def list_members(entries: Entries) -> list[int]:
    """Complete `entries` in place. Returns the indexes of the global functions, main last."""
    if entries.kinds[-1] != "Function":
        entries.append("Function", {"body": len(entries.kinds) - 1}, "the expression")
    references = [_references(entries, index) for index in range(len(entries.kinds))]
    uses = Counter(target for targets in references for target in targets)
    declared = {param for entry in entries.fields for param in entry.integers("params")}

    homes: dict[int, _Home] = {}
    bodies: dict[int, _Home] = {}
    # The Functions that are regions of a node. Any other that is referred to is a value.
    owned: set[int] = set()
    main = bodies[len(references) - 1] = _Home(None, 0)
    for index in reversed(range(len(references))):
        entry, kind = entries.fields[index], entries.kinds[index]
        if kind == "Function":
            outer = homes.get(index)
            inner = bodies.setdefault(index, _Home(outer, 0 if outer is None else outer.depth + 1))
            check_nesting(inner.depth)
            if outer is not None and index not in owned:
                outer.nodes.append(index)
            for param in entry.integers("params"):
                entries.expect(param, "Var", entry)
                inner.nodes.append(param)
        elif kind in ("Op", "GlobalVar") or (kind == "Var" and index in declared):
            continue
        else:
            inner = _outermost(homes.get(index, main)) if kind == "Var" else homes.get(index, main)
            inner.nodes.append(index)
            owned.update(_regions(entries, index))
            target = entry.raw.get("op") if kind == "Call" else None
            if isinstance(target, int) and entries.kinds[target] == "Function" and uses[target] == 1:
                owned.add(target)
            elif isinstance(target, int) and entries.kinds[target] not in ("Op", "GlobalVar"):
                entries.replace(index, "Apply", args=[target, *entries.operands(index)])
        for target in references[index]:
            homes[target] = _common(homes.get(target, inner), inner)

    for index, body in bodies.items():
        _complete_function(entries, index, body, declared, is_value=index in homes and index not in owned)
    return sorted(index for index in bodies if index not in homes)


def _references(entries: Entries, index: int) -> list[int]:
    entry, kind = entries.fields[index], entries.kinds[index]
    if kind == "Function":
        targets = [*entry.integers("params"), entry.integer("body")]
    else:
        targets = [target for target in entries.operands(index) if target is not None]
        if kind == "Call" and not isinstance(entry.raw.get("op"), str):
            targets.append(entry.integer("op"))
        targets += _regions(entries, index)
    for target in targets:
        entries.kind(target, entry)
        if target >= index:
            raise entry.error(f"it refers to node {target}, which does not come before it: is there a cycle?")
    return targets


def _regions(entries: Entries, index: int) -> list[int]:
    return [region.integer("function") for region in entries.fields[index].children("regions")]


def _complete_function(entries: Entries, index: int, body: _Home, declared: set[int], is_value: bool) -> None:
    entry = entries.fields[index]
    nodes = sorted(body.nodes)
    free = [node for node in nodes if entries.kinds[node] == "Var" and node not in declared]
    entries.replace(index, "Function", nodes=nodes, params=[*entry.integers("params"), *free])
    result = entry.integer("body")
    if "ret_type" in entry and entries.is_node(result):
        # A Call has no type of its own in this form.
        stated = entry.child("ret_type").raw
        missing = {key: stated.get(key) for key in ("dtype", "shape") if key not in entries.fields[result]}
        entries.replace(result, entries.kinds[result], **missing)
    if is_value:
        function = entries.append("Function", dict(entries.fields[index].raw), entry.where)
        regions = [{"name": "body", "function": function}]
        entries.replace(index, "FunctionValue", op_name="fn", regions=regions)


def _outermost(home: _Home) -> _Home:
    while home.parent is not None:
        home = home.parent
    return home


def _common(first: _Home, second: _Home) -> _Home:
    """Of two global functions, either: the reader then finds the node used outside its function."""
    while first is not second:
        if first.depth < second.depth:
            first, second = second, first
        if first.parent is None:
            break
        first = first.parent
    return first
