"""Which of a file's nodes each of onnxruntime's kernels does.

Its optimizer keeps the names of the values that it does not fuse away, and names a new kernel after one of
the nodes or values that it replaces. What these do not tell is left to the order of the kernels.
"""

import re

import onnx

from opscope.ir import Model, Node, Value
from opscope.ir.order import dependencies

_JOINT = re.compile(r"[/_ ]")
# No fusion is larger. A search that goes further has missed the kernel's inputs.
_LARGEST_FUSION = 200
_LONGEST_CHAIN = 8


class Origins:
    def __init__(self, model: Model, optimized: onnx.GraphProto | None) -> None:
        self._nodes = [node for node in model.main.nodes if node.kind in ("op", "call", "control")]
        self._order = {node: at for at, node in enumerate(self._nodes)}
        self._values = {value.name: value for node in model.main.nodes for value in node.outputs}
        self._named = {value.name: node for node in self._nodes for value in node.outputs}
        self._named.update((node.id, node) for node in self._nodes)
        self._messages = {message.name: message for message in optimized.node} if optimized else {}
        self._weights = {tensor.name for tensor in optimized.initializer} if optimized else set()

    def unchanged(self, name: str, op: str) -> Node | None:
        node = self._named.get(name)
        return node if node is not None and node.op == op else None

    def of(self, kernels: list[tuple[str, str]]) -> list[list[Node]]:
        """For each name and operator. A kernel that the optimizer added, such as a reorder, has none."""
        namesakes = [self._namesake(name, op) for name, op in kernels]
        claimed = set(filter(None, namesakes))
        found = []
        for (name, op), namesake in zip(kernels, namesakes, strict=True):
            nodes = {*self._between_ends(name, claimed, namesake)}
            if namesake:
                nodes.update(self._back_to(op, namesake, claimed))
            found.append(sorted(nodes, key=self._order.__getitem__))
        return found

    def _back_to(self, op: str, last: Node, claimed: set[Node]) -> list[Node]:
        """A convolution may be named after the activation that was fused into it."""
        chain = [last]
        while not op.endswith(chain[-1].op) and len(chain) < _LONGEST_CHAIN:
            producers = (value.producer for value in dependencies(chain[-1]) if len(value.consumers) == 1)
            before = next((it for it in producers if it in self._order and it not in claimed), None)
            if before is None:
                break
            chain.append(before)
        return chain if op.endswith(chain[-1].op) else [last]

    def _namesake(self, name: str, op: str) -> Node | None:
        # The profiler calls a nameless node by its operator and its number in the file.
        stem, _, number = name.rpartition("_")
        if name not in self._named and stem == op and number.isdecimal():
            numbered = [node for node in self._nodes[int(number) : int(number) + 1] if not node.name]
            return next((node for node in numbered if node.op == op), None)
        name = name.removeprefix("fused ")
        starts = [name, *(name[: joint.start()] for joint in reversed([*_JOINT.finditer(name)]))]
        found = next((self._named[start] for start in starts if start in self._named), None)
        # An id that was made up from an operator's name is also what the optimizer calls a new kernel.
        return found if found is None or found.name or found.id != op or name == op else None

    def _between_ends(self, name: str, claimed: set[Node], namesake: Node | None) -> list[Node]:
        """The nodes on the way from a kernel's inputs to its outputs, if the file has all of those."""
        message = self._messages.get(name)
        operands = [it for it in message.input if it and it not in self._weights] if message else []
        if message is None or not all(it in self._values for it in operands):
            return []
        starts: set[Value] = {self._values[it] for it in operands}
        reached: set[Node] = set()
        pending = [self._values[it] for it in message.output if it in self._values]
        while pending and len(reached) < _LARGEST_FUSION:
            node = (value := pending.pop()).producer
            is_free = node is namesake or node not in claimed
            if value not in starts and node in self._order and node not in reached and is_free:
                reached.add(node)
                pending += dependencies(node)
        between = []
        for node in sorted(reached, key=self._order.__getitem__):
            if not starts.isdisjoint(dependencies(node)):
                between.append(node)
                starts.update(node.outputs)
        return between
