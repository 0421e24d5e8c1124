"""How users name nodes and groups: a Node, a Value, an id, a name, a scope or its path, or several."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from opscope.ir import Model, Node, Scope, Value
from opscope.ir.errors import UnknownNameError, WrongTypeError, printable, quoted, suggestion
from opscope.ir.scopes import scope_path


def as_path(group: Any) -> str:
    if isinstance(group, tuple) and all(isinstance(part, str) for part in group):
        return scope_path(group)
    if not isinstance(group, str):
        raise WrongTypeError(f"a group is a path or a node's scope, not {printable(repr(group))}")
    return group


def _key(subject: Any) -> str:
    """A networkx node's id is `str` of its key, so any object may name a node."""
    node = subject.producer if isinstance(subject, Value) else subject
    return node.id if isinstance(node, Node) else str(node)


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
    def _by_scope(self) -> dict[Scope, list[Node]]:
        by_scope: dict[Scope, list[Node]] = {}
        for node in self._model.nodes():
            for depth in range(1, len(node.scope) + 1):
                by_scope.setdefault(node.scope[:depth], []).append(node)
        return by_scope

    @cached_property
    def _by_path(self) -> dict[str, list[Node]]:
        by_path: dict[str, list[Node]] = {}
        for scope, nodes in self._by_scope.items():
            by_path.setdefault(_dotted(scope_path(scope)), []).extend(nodes)
        return by_path

    def listed(self, subjects: Any) -> list[Any]:
        """One subject or several, as a list. A tuple is one if it is a scope or a node's key."""
        if subjects is None:
            return []
        if isinstance(subjects, str) or not isinstance(subjects, Iterable):
            return [subjects]
        is_one = isinstance(subjects, tuple) and (self._is_scope(subjects) or str(subjects) in self._model)
        return [subjects] if is_one else list(subjects)

    def _is_scope(self, subject: Any) -> bool:
        is_names = isinstance(subject, tuple) and all(isinstance(part, str) for part in subject)
        return is_names and subject in self._by_scope

    def nodes_named(self, subject: Any) -> list[Node]:
        """The node that `subject` is or names; none if it names a group or nothing."""
        key = _key(subject)
        if key in self._model:
            return [self._model[key]]
        return [] if isinstance(subject, Node | Value) else self._by_name.get(key, [])

    def sole_operator(self, path: Any) -> list[Node]:
        """The operator of the module at `path`, if it has only one. The view labels it with that name."""
        nodes = self._by_path.get(_dotted(path), []) if isinstance(path, str) else []
        operators = [node for node in nodes if node.kind in ("op", "call")]
        return operators if len(operators) == 1 else []

    def nodes_of(self, subject: Any) -> list[Node]:
        """A group stands for its nodes. A path may leave out its start, as `layers.17` does."""
        if nodes := self.nodes_named(subject):
            return nodes
        if self._is_scope(subject):
            return self._by_scope[subject]
        if isinstance(subject, str):
            ending = _dotted(subject)
            found = self._by_path.get(ending) or [
                node for path, nodes in self._by_path.items() if path.endswith(ending) for node in nodes
            ]
            if nodes := found or [self._model[id] for id in self._other_group(subject)]:
                return nodes
        name = _key(subject)
        hint = suggestion(name, [*self._model, *(path[1:] for path in self._by_path)])
        raise UnknownNameError(f"{quoted(self._model.name)} has no node or group {quoted(name)}.{hint}")

    def ids(self, subjects: Any) -> list[str]:
        nodes = (node for subject in self.listed(subjects) for node in self.nodes_of(subject))
        return list(dict.fromkeys(node.id for node in nodes))

    def paths(self, groups: Any) -> list[str]:
        # The scope of a node at the top level is empty, and always open.
        return list(dict.fromkeys(as_path(group) for group in self.listed(groups) if group != ()))
