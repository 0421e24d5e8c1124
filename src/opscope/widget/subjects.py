"""How users name nodes and groups: a Node, an id, a name, a scope or its path, or a list of those."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from opscope.ir import Model, Node, Scope
from opscope.ir.errors import UnknownNameError, quoted, suggestion
from opscope.ir.scopes import scope_path


def as_list(subjects: Any) -> list[Any]:
    return [subjects] if isinstance(subjects, str) or not isinstance(subjects, Iterable) else list(subjects)


def as_path(group: str | Scope) -> str:
    return group if isinstance(group, str) else scope_path(group)


def _dotted(path: str) -> str:
    return "." + path.replace("/", ".").strip(".")


class Subjects:
    """`other_group` gives the ids in a group that is no scope, such as a stack or a branch."""

    def __init__(self, model: Model, other_group: Callable[[str], list[str]]) -> None:
        self._model = model
        self._other_group = other_group

    @cached_property
    def _by_name(self) -> dict[str, list[Node]]:
        """A node's own name, else that of a value which it gives."""
        nodes = self._model.nodes()
        by_name: dict[str, list[Node]] = {}
        for node in nodes:
            by_name.setdefault(node.name, []).append(node)
        for node in nodes:
            for value in node.outputs:
                by_name.setdefault(value.name, [node])
        by_name.pop("", None)
        return by_name

    @cached_property
    def _by_path(self) -> dict[str, list[Node]]:
        by_scope: dict[Scope, list[Node]] = {}
        for node in self._model.nodes():
            for depth in range(1, len(node.scope) + 1):
                by_scope.setdefault(node.scope[:depth], []).append(node)
        return {_dotted(scope_path(scope)): nodes for scope, nodes in by_scope.items()}

    def nodes_named(self, subject: Any) -> list[Node]:
        """The node that `subject` is or names; none if it names a group or nothing."""
        key = subject.id if isinstance(subject, Node) else str(subject)
        if key in self._model:
            return [self._model[key]]
        return [] if isinstance(subject, Node) else self._by_name.get(key, [])

    def nodes_of(self, subject: Any) -> list[Node]:
        """A group stands for its nodes. A path may leave out its start, as `layers.17` does."""
        if nodes := self.nodes_named(subject):
            return nodes
        if isinstance(subject, str):
            ending = _dotted(subject)
            found = self._by_path.get(ending) or [
                node for path, nodes in self._by_path.items() if path.endswith(ending) for node in nodes
            ]
            if nodes := found or [self._model[id] for id in self._other_group(subject)]:
                return nodes
        name = subject.id if isinstance(subject, Node) else str(subject)
        hint = suggestion(name, [*self._model, *(path[1:] for path in self._by_path)])
        raise UnknownNameError(f"{quoted(self._model.name)} has no node or group {quoted(name)}.{hint}")

    def ids(self, subjects: Any) -> list[str]:
        return list(
            dict.fromkeys(node.id for subject in as_list(subjects) for node in self.nodes_of(subject))
        )
