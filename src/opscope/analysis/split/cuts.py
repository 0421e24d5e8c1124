"""From what a user gives as cuts to the operators they name, and back. Each refusal says what exists."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypedDict

from opscope.analysis.split.sequence import is_operator
from opscope.ir import Model, Node, OpscopeError
from opscope.ir.errors import printable, quoted, suggestion
from opscope.ir.model import walk

_NAME_KEYS = ("operator_name", "op_name")
_INDEX_KEYS = ("operator_index", "op_index")
_EXAMPLE = '{"operator_name": "add", "operator_index": 0}'
_MOST_LISTED = 12


class CutConfig(TypedDict):
    operator_name: str
    operator_index: int


class Operators:
    """The operators of a model's main function, numbered as cuts number them."""

    def __init__(self, model: Model, sequence: Sequence[Node]) -> None:
        self._model = model
        self.in_order = [node for node in sequence if is_operator(node)]
        self._by_op: dict[str, list[Node]] = {}
        self._index: dict[Node, int] = {}
        for node in self.in_order:
            same = self._by_op.setdefault(node.op, [])
            self._index[node] = len(same)
            same.append(node)

    def config(self, node: Node) -> CutConfig:
        return {"operator_name": node.op, "operator_index": self._index[node]}

    def resolve(self, cuts: Any) -> list[Node]:
        """The operators after which to cut, in execution order."""
        if isinstance(cuts, Mapping | Node | str) or not isinstance(cuts, Iterable):
            cuts = [cuts]
        chosen: set[Node] = set()
        for cut in cuts:
            node = self._resolve_one(cut)
            if node in chosen:
                raise OpscopeError(
                    f"{self._label(node)} is cut twice, which would leave an empty stage. "
                    f"The model has {self._count(node.op)}"
                )
            if node is self.in_order[-1]:
                raise OpscopeError(
                    f"a cut after {self._label(node)} would leave an empty stage, as it is the last "
                    f"operator. The model has {self._count(node.op)}"
                )
            chosen.add(node)
        return [node for node in self.in_order if node in chosen]

    def _resolve_one(self, cut: object) -> Node:
        if isinstance(cut, Mapping):
            return self._by_config(*_name_and_index(cut))
        if isinstance(cut, str):
            if cut not in self._model and (ops := _fitting(cut, self._by_op)):
                raise OpscopeError(
                    f"{quoted(cut)} is an operator's name, not a node's id. The model has "
                    f"{self._count(ops[0])}; give one as {self._text(self._by_op[ops[0]][0])}"
                )
            return self._checked(self._model[cut])
        if isinstance(cut, Node):
            # By id, so that a node from another reading of the same model will do.
            node = self._model[cut.id]
            if (node.kind, node.op) != (cut.kind, cut.op):
                raise OpscopeError(f"the node {quoted(cut.id)} belongs to another model")
            return self._checked(node)
        raise OpscopeError(f"a cut is a node, a node's id or a dict like {_EXAMPLE}, not {_shown(cut)}")

    def _by_config(self, name: str, index: int) -> Node:
        ops = _fitting(name, self._by_op)
        if len(ops) > 1:
            raise OpscopeError(
                f"{quoted(name)} fits several operators: {self._listing(ops)}. Name one in full"
            )
        if ops and 0 <= index < len(self._by_op[ops[0]]):
            return self._by_op[ops[0]][index]
        uncounted = self._uncounted(ops[0] if ops else name)
        if ops:
            problem = (
                f"there is no {printable(ops[0])} with index {index}. The model has {self._count(ops[0])}"
            )
            raise OpscopeError(f"{problem}. {uncounted}" if uncounted else problem)
        hint = f" {uncounted}." if uncounted else suggestion(name, self._by_op)
        raise OpscopeError(
            f"there is no {quoted(name)} operator to cut after.{hint} "
            f"The model has {self._listing(list(self._by_op)) or 'no operators'}"
        )

    def _checked(self, node: Node) -> Node:
        if node in self._index:
            return node
        if is_operator(node):
            raise OpscopeError(f"a cut cannot follow {quoted(node.id)}: {self._obstacle(node)}")
        raise OpscopeError(
            f"a cut follows an operator, and the kind of {quoted(node.id)} is {quoted(node.kind)}. "
            f"The model has {self._listing(list(self._by_op)) or 'no operators'}"
        )

    def _uncounted(self, name: str) -> str:
        """A sentence on the operators of this name that no cut can follow; empty if there are none."""
        others = [node for node in self._model.nodes() if is_operator(node) and node not in self._index]
        ops = _fitting(name, {node.op for node in others})
        nodes = [node for node in others if node.op in ops]
        if not nodes:
            return ""
        which = "One is not counted," if len(nodes) == 1 else f"{len(nodes):,} are not counted, such as"
        return f"{which} {quoted(nodes[0].id)}: {self._obstacle(nodes[0])}"

    def _obstacle(self, node: Node) -> str:
        """Why this operator is not counted, and the nearest cut that would do."""
        main = self._model.main
        for owner in main.nodes:
            if any(node in walk(region) for region in owner.regions.values()):
                holder = "the fused function" if owner.kind == "call" else "a region of"
                advice = self._advice(owner)
                return f"it lies inside {holder} {quoted(owner.name or owner.id)}, which runs whole{advice}"
        function = next(graph for graph in self._model.functions.values() if node in walk(graph))
        if function is main:
            return "no output depends on it"
        call = next((call for call in self.in_order if call.callee == function.name), None)
        advice = self._advice(call) if call else ""
        return f"it lies inside the function {quoted(function.name)}, which is not cut{advice}"

    def _advice(self, node: Node) -> str:
        if node not in self._index or node is self.in_order[-1]:
            return ""
        return f". To cut after that, give {self._text(node)}"

    def _text(self, node: Node) -> str:
        return printable(json.dumps(self.config(node), ensure_ascii=False), limit=300)

    def _label(self, node: Node) -> str:
        return f"{printable(node.op or node.kind)} {self._index[node]}"

    def _count(self, op: str) -> str:
        count = len(self._by_op[op])
        if count == 1:
            return f"1 {printable(op)} operator: index 0"
        return f"{count} {printable(op)} operators: indices 0 to {count - 1}"

    def _listing(self, ops: list[str]) -> str:
        ops = sorted(ops, key=lambda op: -len(self._by_op[op]))
        listed = ", ".join(f"{len(self._by_op[op])} {printable(op)}" for op in ops[:_MOST_LISTED])
        return listed + (f" and {len(ops) - _MOST_LISTED} other kinds" if len(ops) > _MOST_LISTED else "")


def _name_and_index(cut: Mapping[Any, Any]) -> tuple[str, int]:
    names = [cut[key] for key in _NAME_KEYS if key in cut]
    indices = [cut[key] for key in _INDEX_KEYS if key in cut]
    if len(names) != 1 or len(indices) != 1 or len(cut) != 2:
        raise OpscopeError(f"a cut has an operator's name and its index, like {_EXAMPLE}, not {_shown(cut)}")
    name, index = names[0], indices[0]
    if not isinstance(name, str) or not isinstance(index, Integral) or isinstance(index, bool):
        raise OpscopeError(f"a cut's name is a string and its index a whole number, unlike {_shown(cut)}")
    return name, int(index)


def _fitting(name: str, ops: Iterable[str]) -> list[str]:
    """The operators that `name` means: itself, else those with it as dotted parts, else in any spelling."""
    ops = list(ops)
    if name in ops:
        return [name]
    spellings: tuple[Callable[[str], str], ...] = (str, str.lower, lambda text: text.lower().replace("_", ""))
    for spelled in spellings:
        if fitting := [op for op in ops if f".{spelled(name)}." in f".{spelled(op)}."]:
            return fitting
    return []


def _shown(cut: object) -> str:
    return printable(repr(cut))
