"""The value that a node, a name or a group stands for."""

from collections.abc import Container
from typing import Any

from opscope.ir import Model, Node, OpscopeError, Value
from opscope.ir.errors import printable
from opscope.ir.scopes import scope_path
from opscope.running.records import Place, place_of
from opscope.structure.subjects import Subjects

_LONGEST_PATH = 70


class Targets:
    def __init__(self, model: Model) -> None:
        self._subjects = Subjects(model)

    def nodes_of_all(self, targets: Any) -> list[Node]:
        """A group stands for the node that gives its output."""
        return [self.value_of(target).producer for target in self._subjects.listed(targets)]

    def value_of(self, target: Any, seen: Container[Place] | None = None) -> Value:
        """A node's first result, unless `target` is another or names one."""
        nodes = self._subjects.nodes_of(target)
        if not self._subjects.nodes_named(target):
            values = [output_of(nodes, seen)]
        elif isinstance(target, Value):
            values = list(nodes[0].outputs[place_of(target).slot :])
        else:
            results = nodes[0].inputs if nodes[0].kind == "output" else nodes[0].outputs
            values = [it for it in results if it and it.name == target] or list(results)
        if not values or values[0] is None:
            raise OpscopeError(f"{printable(repr(target))} gives no value")
        return values[0]


def layer_text(node: Node) -> str:
    """To follow its id: ` in fc1`, unless the id tells that, as `/layer.3/dense/MatMul` does."""
    is_told = all(part in node.id for part in node.scope[-2:]) and len(node.id) > len(scope_path(node.scope))
    return "" if is_told or not node.scope else f" in {printable(scope_path(node.scope), _LONGEST_PATH)}"


def output_of(group: list[Node], seen: Container[Place] | None = None) -> Value | None:
    """The last that leaves it. Real numbers come before sizes and indices."""
    members = set(group)

    def rank(value: Value) -> tuple[bool, ...]:
        return (
            seen is None or place_of(value) in seen,
            value.producer.kind != "constant",
            any(user not in members for user in value.consumers),
            value.quantization is not None or not value.dtype.startswith(("int", "bool")),
        )

    return max((value for node in reversed(group) for value in node.outputs), key=rank, default=None)
