"""How users name nodes and groups: a Node, a Value, an id, a name, a scope or its path, or several."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from opscope.ir import Model, Node, Scope, Value
from opscope.ir.errors import UnknownNameError, WrongTypeError, printable, quoted, suggestion
from opscope.ir.scopes import scope_from_path, scope_path, without_wrappers
from opscope.structure import Group, Structure, structure_of

_VISIT = re.compile(r"#\d+$")
_NUMBERED_RANGE = re.compile(r"(.*\D|)(\d+)[–-](\d+)(.*)", re.S)
_MOST_SUGGESTED_PARTS = 6


def _key(subject: Any) -> str:
    """A networkx node's id is `str` of its key, so any object may name a node."""
    node = subject.producer if isinstance(subject, Value) else subject
    return node.id if isinstance(node, Node) else str(node)


def _dotted(path: str) -> str:
    return "." + path.replace("/", ".").strip(".")


def _is_names(subject: Any) -> bool:
    return isinstance(subject, tuple) and all(isinstance(part, str) for part in subject)


def _range_ends(path: str) -> list[str]:
    """A stack is `layers.1–31`, or its first and last member with ` – ` between them."""
    numbered = None if " – " in path else _NUMBERED_RANGE.fullmatch(path)
    ends = [numbered[1] + numbered[end] + numbered[4] for end in (2, 3)] if numbered else path.split(" – ")
    return ends if len(ends) == 2 else []


class Subjects:
    """A page has a `structure` of its own where its marks change the model's.

    `authored` has the ids of the nodes in each group that the user has made in a view.
    """

    def __init__(
        self,
        model: Model,
        structure: Structure | None = None,
        authored: Mapping[str, list[str]] | None = None,
    ) -> None:
        self._model = model
        self._given_structure = structure
        self._authored = {} if authored is None else authored

    @property
    def structure(self) -> Structure:
        return self._given_structure or structure_of(self._model)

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

    @cached_property
    def _groups(self) -> dict[str, dict[str, list[Group]]]:
        """By function, and then by id and by path."""
        found: dict[str, dict[str, list[Group]]] = {}
        for function, groups in self.structure.groups.items():
            by_key = found.setdefault(function, {})
            for group in groups[1:]:
                for key in {group.id, group.path or group.id}:
                    by_key.setdefault(key, []).append(group)
        return found

    def listed(self, subjects: Any) -> list[Any]:
        """One subject or several, as a list. A tuple is one if it is a scope, a node's groups or its key."""
        if subjects is None:
            return []
        if isinstance(subjects, str) or not isinstance(subjects, Iterable):
            return [subjects]
        is_one = isinstance(subjects, tuple) and (
            self._is_scope(subjects) or str(subjects) in self._model or self._is_lineage(subjects)
        )
        return [subjects] if is_one else list(subjects)

    def _is_scope(self, subject: Any) -> bool:
        return _is_names(subject) and subject in self._by_scope

    def _is_lineage(self, subject: Any) -> bool:
        """Whether it is the start of a node's `groups`."""
        innermost = self.groups_named(subject[-1]) if _is_names(subject) and subject else []
        return any(tuple(each.id for each in group.lineage()) == subject for group in innermost)

    def as_path(self, group: Any) -> str:
        if _is_names(group):
            is_lineage = not self._is_scope(group) and self._is_lineage(group)
            return str(group[-1]) if is_lineage else scope_path(group)
        if not isinstance(group, str):
            raise WrongTypeError(f"a group is a path or a node's scope, not {printable(repr(group))}")
        return group

    def nodes_named(self, subject: Any) -> list[Node]:
        """The node that `subject` is or names; none if it names a group or nothing."""
        key = _key(subject)
        if isinstance(subject, str) and subject in self._authored:
            return []
        if key in self._model:
            return [self._model[key]]
        return [] if isinstance(subject, Node | Value) else self._by_name.get(key, [])

    def sole_operator(self, path: Any) -> list[Node]:
        """The operator of the module at `path`, if it has only one. The view labels it with that name."""
        nodes = self._by_path.get(_dotted(path), []) if isinstance(path, str) else []
        operators = [node for node in nodes if node.kind in ("op", "call")]
        return operators if len(operators) == 1 else []

    def groups_named(self, path: str, function: str | None = None) -> list[Group]:
        """Those with this id or path, else whose path ends so, else the members of a stack or a list."""
        tables = list(self._groups.values()) if function is None else [self._groups[function]]
        if exact := [group for table in tables for group in table.get(path, ())]:
            return exact
        ending = _dotted(_VISIT.sub("", path))
        named = [(_dotted(key), groups) for table in tables for key, groups in table.items()]
        found = [group for key, groups in named if key.endswith(ending) for group in groups]
        return list(dict.fromkeys(found)) or self._members_of_range(path, function)

    def _members_of_range(self, path: str, function: str | None) -> list[Group]:
        ends = _range_ends(path)
        firsts, lasts = (
            [] if _range_ends(end) else self.groups_named(end, function) for end in ends or ("0-0",) * 2
        )
        found: list[Group] = []
        for first in firsts:
            siblings = (
                [child for child in first.parent.children if isinstance(child, Group)] if first.parent else []
            )
            stacks = [stack.members for stack in first.parent.stacks] if first.parent else []
            for members in (*stacks, siblings):
                if first in members and (last := next((it for it in lasts if it in members), None)):
                    found += members[members.index(first) : members.index(last) + 1]
                    break
            else:
                # The ends may lie in different stages.
                found += [first, *lasts[:1]] if lasts and len(firsts) == 1 else []
        return found

    def _members_of_list(self, path: str, function: str | None) -> list[Group]:
        """`layers` is no module, and stands for `layers.0`, `layers.1` and the rest."""
        member = re.compile(re.escape(_dotted(path)) + r"\.\d+$")
        functions = self.structure.groups if function is None else [function]
        return [
            group
            for name in functions
            for group in self.structure.groups[name]
            if member.search(_dotted(group.path))
        ]

    def nodes_of(self, subject: Any) -> list[Node]:
        """A group stands for its nodes. A path may leave out its start, as `layers.17` does."""
        if nodes := self.nodes_named(subject):
            return nodes
        if isinstance(subject, str) and subject in self._authored:
            return [self._model[id] for id in self._authored[subject] if id in self._model]
        if self._is_scope(subject):
            return self._by_scope[subject]
        if isinstance(subject, str) or self._is_lineage(subject):
            path = self.as_path(subject)
            if nodes := self._by_path.get(_dotted(path)) or self._nodes_of_groups(path):
                return nodes
        name = _key(subject)
        hint = suggestion(name, [*self._model, *(key for table in self._groups.values() for key in table)])
        raise UnknownNameError(f"{quoted(self._model.name)} has no node or group {quoted(name)}.{hint}")

    def _nodes_of_groups(self, path: str) -> list[Node]:
        ending = _dotted(path)
        if scoped := [node for key, nodes in self._by_path.items() if key.endswith(ending) for node in nodes]:
            return scoped
        groups = self.groups_named(path) or self._members_of_list(path, None) or self._around_stretch(path)
        return [node for group in groups for node in self.structure.nodes_in(group)] or self._terminals(path)

    def _around_stretch(self, path: str) -> list[Group]:
        """`id…` is the group of loose operators that starts at that node."""
        id = path.removesuffix("…")
        return [self.structure.home[self._model[id]]] if id != path and id in self._model else []

    def _terminals(self, path: str) -> list[Node]:
        """The members of a stack of inputs or outputs."""
        ends = [
            next((node for node in self._by_name.get(end, ()) if node.kind in ("input", "output")), None)
            for end in _range_ends(path)
        ]
        if not ends or ends[0] is None or ends[1] is None:
            return []
        stems = {re.sub(r"\d+", "", end.name) for end in (ends[0], ends[1])}
        alike = [
            n for n in self._model.nodes() if n.kind == ends[0].kind and re.sub(r"\d+", "", n.name) in stems
        ]
        return alike[alike.index(ends[0]) : alike.index(ends[1]) + 1] if ends[1] in alike else []

    def ids(self, subjects: Any) -> list[str]:
        nodes = (node for subject in self.listed(subjects) for node in self.nodes_of(subject))
        return list(dict.fromkeys(node.id for node in nodes))

    def paths(self, groups: Any, function: str) -> list[str]:
        """As the view knows them. Raises unless each is a group or a stack of that function."""
        # The scope of a node at the top level is empty, and always open.
        given = (self.as_path(group) for group in self.listed(groups) if group != ())
        return list(dict.fromkeys(known for path in given for known in self._known_paths(path, function)))

    def _known_paths(self, path: str, function: str) -> list[str]:
        if path in self._authored or self.groups_named(path, function) or self._terminals(path):
            return [path]
        # A scope may have wrappers in it, which groups leave out.
        unwrapped = scope_path(without_wrappers(scope_from_path(path)))
        if not unwrapped and _dotted(path) in self._by_path:
            return []
        if (
            others := self.groups_named(unwrapped, function)
            or self._members_of_list(path, function)
            or self._around_stretch(path)
        ):
            return [group.id for group in others if group.parent]
        keys = [key.rsplit(".", _MOST_SUGGESTED_PARTS) for key in self._groups[function]]
        endings = {".".join(parts[cut:]) for parts in keys for cut in range(len(parts))}
        raise UnknownNameError(f"there is no group {quoted(path)}.{suggestion(path, sorted(endings))}")
