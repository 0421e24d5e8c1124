"""Which function calls which. A function that is passed as a value counts as called, as in TVM."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import networkx as nx

from opscope.ir import Graph, Model, Node
from opscope.ir.errors import UnknownNameError, WrongTypeError, printable, quoted, suggestion
from opscope.ir.model import walk
from opscope.loading import load


def call_graph(model: Any) -> CallGraph:
    """The call graph of anything that `load` takes."""
    return CallGraph(load(model))


class CallGraph:
    """Get one from `opscope.call_graph`. Iterating gives the functions' names, callers before callees.

    A `function` is given by its name, with or without `@`, as a Graph, or as a TVM GlobalVar. Lists of
    names come in the order of iteration, which depends only on the names and the calls.
    """

    def __init__(self, module: Model) -> None:
        self.module = module
        self._main = module.main.name
        self._sites: dict[str, list[Node]] = {name: [] for name in module.functions}
        self._calls: nx.DiGraph[str] = nx.DiGraph()
        self._calls.add_nodes_from(module.functions)
        for name, graph in module.functions.items():
            for node in walk(graph):
                if node.callee is not None:
                    self._sites[node.callee].append(node)
                    self._calls.add_edge(name, node.callee)
                    edge = self._calls[name][node.callee]
                    edge["calls"] = edge.get("calls", 0) + 1
        self._reached = {self._main, *nx.descendants(self._calls, self._main)}
        # Each function's cycle, or itself alone, in the order of iteration.
        self._cycles = {name: cycle for cycle in self._sorted_cycles() for name in cycle}
        self._rank = {name: rank for rank, name in enumerate(self._cycles)}

    def ref_count(self, function: Any) -> int:
        """How many different functions mention `function`, itself included."""
        return len(self._calls.pred[self._name(function)])

    def global_call_count(self, function: Any) -> int:
        """How many different functions `function` mentions."""
        return len(self._calls.succ[self._name(function)])

    def is_recursive(self, function: Any, mutual: bool = False) -> bool:
        """Whether `function` mentions itself, or with `mutual`, leads back to itself through any others."""
        name = self._name(function)
        return self._calls.has_edge(name, name) or (mutual and len(self._cycles[name]) > 1)

    def callers(self, function: Any) -> list[str]:
        return sorted(self._calls.pred[self._name(function)], key=self._rank.__getitem__)

    def callees(self, function: Any) -> list[str]:
        return sorted(self._calls.succ[self._name(function)], key=self._rank.__getitem__)

    def call_sites(self, function: Any) -> list[Node]:
        """The nodes, anywhere in the module, that call `function` or use it as a value."""
        return list(self._sites[self._name(function)])

    def unreachable(self) -> list[str]:
        """The functions that no chain of calls from `module.main` leads to."""
        return [name for name in self if name not in self._reached]

    def describe(self, function: Any) -> str:
        """A few lines on `function`: how it is used, and what it calls how often."""
        name = self._name(function)
        remarks = "".join(f", {remark}" for remark in self._remarks(name))
        lines = [f"@{printable(name)}: ref_count {self.ref_count(name)}{remarks}"]
        for callee in self.callees(name):
            lines.append(f"  calls @{printable(callee)} × {self._calls[name][callee]['calls']}")
        return "\n".join(lines)

    def to_networkx(self) -> nx.DiGraph[str]:
        """A new graph of names, with an edge from caller to callee whose `calls` is the number of sites."""
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(self)
        graph.add_edges_from((name, to, self._calls[name][to]) for name in self for to in self.callees(name))
        return graph

    def __iter__(self) -> Iterator[str]:
        return iter(self._cycles)

    def __str__(self) -> str:
        return "\n".join(map(self.describe, self))

    def __repr__(self) -> str:
        return f"<CallGraph of {quoted(self.module.name)}: {self._summary()}>"

    def _summary(self) -> str:
        functions, calls = len(self._sites), sum(map(len, self._sites.values()))
        recursive = sum(self.is_recursive(name, mutual=True) for name in self)
        parts = [f"{functions:,} function{'s' * (functions != 1)}", f"{calls:,} call{'s' * (calls != 1)}"]
        parts += [f"{recursive:,} recursive"] if recursive else []
        parts += [f"{len(self.unreachable()):,} unreachable"] if len(self._reached) < functions else []
        return ", ".join(parts)

    def _remarks(self, name: str) -> list[str]:
        holds = {
            "recursive": self._calls.has_edge(name, name),
            "mutually recursive": len(self._cycles[name]) > 1,
            "unreachable": name not in self._reached,
        }
        return [remark for remark, is_so in holds.items() if is_so]

    def _name(self, function: Any) -> str:
        if isinstance(function, str):
            name = function
        elif isinstance(function, Graph):
            name = function.name
        elif type(function).__name__ == "GlobalVar":
            name = str(function.name_hint)
        else:
            raise WrongTypeError(
                f"a function is a name, a Graph or a GlobalVar, not {type(function).__name__}"
            )
        bare = name if name in self._sites else name.removeprefix("@")
        if bare not in self._sites:
            hint = suggestion(bare, self._sites)
            raise UnknownNameError(f"{quoted(self.module.name)} has no function {quoted(name)}.{hint}")
        return bare

    def _sorted_cycles(self) -> Iterator[list[str]]:
        """Main and what it reaches come first wherever the calls allow it, and names break ties."""

        def precedence(name: str) -> tuple[bool, bool, str]:
            return name != self._main, name not in self._reached, name

        condensed = nx.condensation(self._calls)
        members: dict[int, set[str]] = {index: condensed.nodes[index]["members"] for index in condensed}
        first = {index: min(map(precedence, names)) for index, names in members.items()}
        for index in nx.lexicographical_topological_sort(condensed, key=first.__getitem__):
            # A cycle starts where it is entered, and follows the calls from there.
            waiting = set(members[index])
            entered = [
                name
                for name in waiting
                if name == self._main or not waiting.issuperset(self._calls.pred[name])
            ]
            cycle = [min(entered or waiting, key=precedence)]
            waiting.remove(cycle[0])
            for name in cycle:
                following = sorted(callee for callee in self._calls.succ[name] if callee in waiting)
                waiting.difference_update(following)
                cycle.extend(following)
            yield cycle
