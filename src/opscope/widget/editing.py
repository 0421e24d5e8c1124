"""The author's edits. They are kept in order in `_edits`; js/src/graph applies them, with no kernel too."""

from collections.abc import Iterable
from typing import Any

from opscope.ir import Node, OpscopeError, Scope, Value
from opscope.ir.errors import WrongTypeError, printable, quoted
from opscope.ir.model import walk
from opscope.widget.display import Displayed

Target = Node | str | Scope


class Editable(Displayed):
    def hide(self, targets: Target | Iterable[Target] | None) -> None:
        """Take nodes or groups out of the picture. Lines pass through them. None brings them all back."""
        self._edits = (
            self._without("hide") if targets is None else [*self._edits, self._edit("hide", targets)]
        )

    def rename(self, target: Target, text: str | None) -> None:
        """Give a node, a group or a stack another title. None gives it its own again."""
        if isinstance(target, list):
            raise WrongTypeError("rename takes one node or group, not a list")
        edit = self._edit("rename", target, "" if text is None else str(text))
        others = [
            it for it in self._edits if (it["kind"], set(it["nodes"])) != ("rename", set(edit["nodes"]))
        ]
        self._edits = [*others, edit] if edit["text"] else others

    def group(self, targets: Target | Iterable[Target] | None, name: str) -> None:
        """Draw nodes or groups as one group, which `name` then stands for. None takes that group apart."""
        if not isinstance(name, str) or not name.strip():
            raise WrongTypeError(f"a group's name is a string that is not empty, not {printable(repr(name))}")
        others = [it for it in self._edits if (it["kind"], it["text"]) != ("group", name)]
        if targets is None:
            if others == self._edits:
                raise OpscopeError(f"you have made no group {quoted(name)}")
            self._edits = others
            return
        edit = self._edit("group", targets, name)
        function = self._function_of(edit["nodes"][0])
        if refusal := self._ask("refusal", _edits=[*others, edit], function=function, _near=None):
            raise OpscopeError(f"cannot make the group {quoted(name)}: {printable(refusal, 600)}")
        self._edits = [*others, edit]

    def only(self, target: Target | Iterable[Target] | None) -> None:
        """Crop to a block, with stubs for what enters and leaves it. None shows the whole again."""
        crops = [] if target is None else [self._edit("only", target)]
        with self._at_once():
            self._edits, self._near = [*self._without("only"), *crops], None
            self._expanded, self._callouts = {}, {}
            if crops:
                self.function = self._function_of(crops[0]["nodes"][0])

    def _function_of(self, id: str) -> str:
        node = self.model[id]
        return str(next(name for name, graph in self.model.functions.items() if node in walk(graph)))

    def _without(self, kind: str) -> list[dict[str, Any]]:
        return [edit for edit in self._edits if edit["kind"] != kind]

    def _edit(self, kind: str, targets: Any, text: str = "") -> dict[str, Any]:
        listed = self._subjects.listed(targets)
        nodes = self._subjects.ids(listed)
        if not nodes:
            raise OpscopeError(f"{kind} was given no node or group")
        return {"kind": kind, "targets": [self._spelling(it) for it in listed], "nodes": nodes, "text": text}

    def _spelling(self, target: Any) -> str:
        if isinstance(target, Node | Value) or (
            not isinstance(target, str) and self._subjects.nodes_named(target)
        ):
            return self._subjects.nodes_named(target)[0].id
        return self._subjects.as_path(target)
