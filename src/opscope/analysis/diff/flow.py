"""A model as one numbered graph of items, which is what gets matched.

- A fused function is seen through: its operators use the call's operands directly, and the call itself
  is a `Wrapper` and no item. So is a call of any function named in `inlined`, whose nodes then have one
  item for each call.
- Every other function is an item too. After its operands, an item has edges to the inputs and outputs
  of its regions, and to the function that it calls.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from opscope.ir import Graph, Model, Node, Value
from opscope.operators.tables import table_of

# In place of an item: an omitted operand, or no partner.
NONE = -1


@dataclass(eq=False)
class Wrapper:
    call: Node
    body: Graph
    parent: "Wrapper | None"
    # Its items are those from `start` up to `end`, nested wrappers' included.
    start: int
    end: int = 0


@dataclass
class _Frame:
    """Each value's source, within one call. A value that is not here belongs to an outer frame."""

    outer: "_Frame | None" = None
    found: dict[Value, tuple[int, int]] = field(default_factory=dict)
    aliases: "dict[Value, tuple[Value | None, _Frame]]" = field(default_factory=dict)


class Flow:
    def __init__(self, model: Model, inlined: Collection[str] = ()) -> None:
        self.model = model
        self._inlined = inlined
        # By item. A function's item has a stand-in node, which belongs to no model.
        self.nodes: list[Node] = []
        self.sources: list[list[int]] = []
        self.ports: list[list[int]] = []
        self.wrapper_of: list[Wrapper | None] = []
        # The item whose region or function holds this one.
        self.holder: list[int] = []
        self.functions: dict[str, int] = {}
        # Inner ones come before outer ones.
        self.wrappers: list[Wrapper] = []

        self._frames: list[_Frame] = []
        self._boundaries: dict[int, list[Node]] = {}
        frame = _Frame()
        for name, graph in model.functions.items():
            if name not in inlined:
                stand_in = Node("function", name=name, attrs=graph.attrs)
                self.functions[name] = item = self._add(stand_in, frame, None, NONE)
                self._add_graph(graph, frame, None, item)
                self._boundaries[item] = boundary(graph) if table_of(model).orders_signature else []
        self.main = self.functions[model.main.name]
        self._link()
        # By item: (user, slot) for each edge that leaves it.
        self.users: list[list[tuple[int, int]]] = [[] for _ in self.nodes]
        for item, sources in enumerate(self.sources):
            for slot, source in enumerate(sources):
                if source != NONE:
                    self.users[source].append((item, slot))

    def __len__(self) -> int:
        return len(self.nodes)

    def is_function(self, item: int) -> bool:
        return self.holder[item] == NONE

    def operands(self, item: int) -> list[int]:
        return self.sources[item][: len(self.nodes[item].inputs)]

    def operand_value(self, item: int, slot: int) -> Value | None:
        """The value in an operand slot, as its true producer gives it."""
        source = self.sources[item][slot]
        return None if source == NONE else self.nodes[source].outputs[self.ports[item][slot]]

    def callee(self, item: int) -> int:
        return self.functions.get(self.nodes[item].callee or "", NONE)

    def wrappers_around(self, item: int) -> Iterator[Wrapper]:
        """From the innermost outwards."""
        wrapper = self.wrapper_of[item]
        while wrapper is not None:
            yield wrapper
            wrapper = wrapper.parent

    def _add(self, node: Node, frame: _Frame, wrapper: Wrapper | None, holder: int) -> int:
        item = len(self.nodes)
        self.nodes.append(node)
        self.wrapper_of.append(wrapper)
        self.holder.append(holder)
        self._frames.append(frame)
        for port, value in enumerate(node.outputs):
            frame.found[value] = (item, port)
        return item

    def _add_graph(
        self, graph: Graph, frame: _Frame, wrapper: Wrapper | None, holder: int, bare: bool = False
    ) -> None:
        for node in graph.nodes:
            if bare and node.kind in ("input", "output"):
                continue
            if node.kind == "call" and (body := self._body_to_see_through(node)):
                self._add_wrapped(node, body, frame, wrapper, holder)
                continue
            item = self._add(node, frame, wrapper, holder)
            if node.regions:
                names = node.regions if table_of(self.model).orders_regions else sorted(node.regions)
                self._boundaries[item] = [end for name in names for end in boundary(node.regions[name])]
                for region in node.regions.values():
                    self._add_graph(region, frame, wrapper, item)

    def _body_to_see_through(self, call: Node) -> Graph | None:
        if call.callee is not None and call.callee in self._inlined:
            return self.model.functions[call.callee]
        body = call.regions.get("body")
        return body if body and can_inline(call, body) else None

    def _add_wrapped(
        self, call: Node, body: Graph, frame: _Frame, parent: Wrapper | None, holder: int
    ) -> None:
        wrapper, inner = Wrapper(call, body, parent, len(self.nodes)), _Frame(frame)
        for slot, parameter in enumerate(body.inputs):
            inner.aliases[parameter] = (call.inputs[slot] if slot < len(call.inputs) else None, frame)
        self._add_graph(body, inner, wrapper, holder, bare=True)
        for result, returned in zip(call.outputs, body.outputs, strict=False):
            frame.aliases[result] = (returned, inner)
        wrapper.end = len(self.nodes)
        self.wrappers.append(wrapper)

    def _link(self) -> None:
        ends: dict[tuple[int, Node], int] = {
            (holder, node): item
            for item, (holder, node) in enumerate(zip(self.holder, self.nodes, strict=True))
            if node.kind in ("input", "output")
        }
        for item, (node, frame) in enumerate(zip(self.nodes, self._frames, strict=True)):
            found = frame.found
            edges = [found[value] if value in found else _resolve(value, frame) for value in node.inputs]
            if item in self._boundaries:
                edges += [(ends[item, end], 0) for end in self._boundaries[item]]
            if node.callee in self.functions:
                edges.append((self.callee(item), 0))
            self.sources.append([source for source, _ in edges])
            self.ports.append([port for _, port in edges])


def _resolve(value: Value | None, start: _Frame) -> tuple[int, int]:
    """The item and port that give `value`. Aliases on the way are settled, so each is followed once."""
    frame: _Frame | None = start
    passed: list[tuple[Value, _Frame]] = []
    while value is not None and frame is not None and value not in frame.found:
        if value in frame.aliases:
            passed.append((value, frame))
            value, frame = frame.aliases.pop(value)
        else:
            frame = frame.outer
    source = (NONE, 0) if value is None or frame is None else frame.found[value]
    for alias, owner in passed:
        owner.found[alias] = source
    return source


def boundary(graph: Graph) -> list[Node]:
    """The input nodes, then the output nodes."""
    inputs = [value.producer for value in graph.inputs if value.producer.kind == "input"]
    return inputs + [node for node in graph.nodes if node.kind == "output"]


def is_kernel(graph: Graph) -> bool:
    """Whether the function is written in another language, and so is compared as text."""
    return "script" in graph.attrs


def can_inline(call: Node, body: Graph) -> bool:
    fits = len(call.inputs) <= len(body.inputs) and len(call.outputs) <= len(body.outputs)
    return fits and not is_kernel(body) and any(node.kind not in ("input", "output") for node in body.nodes)
