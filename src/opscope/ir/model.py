"""Model, Graph, Node, Value and Span.

Rules that hold for every model that `build_model` returns:

- Every value has one producer. Inputs, outputs and constants are nodes too.
- A graph's nodes are in an execution order. Only a drawn graph (networkx, a call graph) may have a
  cycle: there an operand whose producer does not come earlier is a back edge.
- A region uses outer values directly. It may use its owner's output, as a recursive closure does.
- A `call` has a `callee` (a key of `Model.functions`), or a region `body` whose inputs stand for its
  operands (a fused function), or the called value as its first operand, or only an `op` (a constructor).
- A `function` node has a region `body` (a closure) or a `callee` (a global used as a value).
- Nodes and values compare by identity.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from opscope.ir.errors import OpscopeError, UnknownNameError, printable, quoted, suggestion
from opscope.ir.pickling import Linked
from opscope.ir.remarks import Remarks

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from opscope.ir.evidence import NamedWeights

Kind = Literal["input", "output", "constant", "op", "call", "function", "control", "tuple", "item", "ref"]
Dim = int | str | None
Shape = tuple[Dim, ...]
Scope = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Span:
    """Where a node came from: a file or a layer's name, with the line, column and text where known."""

    name: str
    line: int | None = None
    column: int | None = None
    text: str = ""
    inherited: bool = False

    def __str__(self) -> str:
        return f"{self.name}:{self.line}" if self.line else self.name


@dataclass(frozen=True, slots=True)
class Quantization:
    """real = scale × (stored − zero_point). With several scales, each is for one index along `axis`."""

    scale: tuple[float, ...]
    zero_point: tuple[int, ...]
    axis: int | None = None


class Value(Linked):
    """What flows along an edge. `dtype` is as in NumPy, or empty. `shape` is None if the rank is unknown."""

    __slots__ = (
        "_data",
        "_fields",
        "_type",
        "consumers",
        "dtype",
        "name",
        "producer",
        "quantization",
        "shape",
    )

    producer: Node

    def __init__(
        self,
        name: str = "",
        dtype: str = "",
        shape: Shape | None = None,
        type: str = "",
        data: Callable[[], NDArray[Any]] | None = None,
        quantization: Quantization | None = None,
        fields: Sequence[Value] = (),
    ) -> None:
        self.name = name
        self.dtype = dtype
        self.shape = shape
        self.quantization = quantization
        # Each node that has this value as an operand, once.
        self.consumers: list[Node] = []
        self._type = type
        self._data = data
        # A tuple's members, as values that belong to no graph and carry only a type.
        self._fields = fields

    @property
    def type(self) -> str:
        """The format's own spelling where it has one, else like `float32[batch, 768]`. Empty if unknown."""
        if self._type or self.shape is None:
            return self._type or self.dtype
        return f"{self.dtype}[{', '.join('?' if dim is None else str(dim) for dim in self.shape)}]"

    def data(self) -> NDArray[Any]:
        """A constant's contents, read now. Raises OpscopeError if they are absent or cannot be read."""
        if self._data is not None:
            return self._data()
        if self.producer.kind == "constant":
            raise OpscopeError(f"the data of {quoted(self.name)} was not stored with the model")
        raise OpscopeError(f"{quoted(self.name)} has no data: it is not a constant")

    def _links(self) -> Iterable[Linked | None]:
        return (getattr(self, "producer", None), *self.consumers, *self._fields)

    def __repr__(self) -> str:
        return f"<Value {quoted(self.name)}: {printable(self.type) or '?'}>"


class Node(Linked):
    """One operator, or an input, output, constant or piece of control flow."""

    __slots__ = (
        "_model",
        "_origin",
        "_unscoped",
        "attrs",
        "callee",
        "domain",
        "id",
        "input_names",
        "inputs",
        "kind",
        "name",
        "op",
        "output_names",
        "outputs",
        "regions",
        "scope",
        "span",
    )

    def __init__(
        self,
        kind: Kind,
        op: str = "",
        name: str = "",
        inputs: Sequence[Value | None] = (),
        outputs: Sequence[Value] = (),
        attrs: dict[str, Any] | None = None,
        scope: Scope | None = None,
        span: Span | None = None,
        input_names: Sequence[str] = (),
        output_names: Sequence[str] = (),
        domain: str = "",
        regions: dict[str, Graph] | None = None,
        callee: str | None = None,
        id: str = "",
        origin: Any = None,
    ) -> None:
        self.id = id
        self.kind = kind
        self.op = op
        self.domain = domain
        self.name = name
        self.inputs = inputs
        self.outputs = outputs
        # The role of each slot (X, W, B); `build_model` fills those that have none with "".
        self.input_names = input_names
        self.output_names = output_names
        self.attrs: dict[str, Any] = {} if attrs is None else attrs
        self.regions: dict[str, Graph] = {} if regions is None else regions
        self.callee = callee
        self.scope: Scope = scope or ()
        self.span = span
        # An empty scope is the top level. None means unknown, and lets the node take its consumers' scope.
        self._unscoped = scope is None
        # The reader's handle on the framework's node, for the writer of runnable stages.
        self._origin = origin
        self._model: Model | None = None

    @property
    def groups(self) -> tuple[str, ...]:
        """The ids of the groups drawn round it, outermost first: its scopes and the blocks found."""
        return () if self._model is None else Model._groups_around(self._model, self)

    def _links(self) -> Iterable[Linked | None]:
        return (*self.inputs, *self.outputs, *self.regions.values())

    def __repr__(self) -> str:
        return f"<Node {quoted(self.id)}: {printable(self.op) or self.kind}>"


class Graph(Linked):
    """A function, or a region of a node."""

    __slots__ = ("attrs", "inputs", "name", "nodes", "outputs")

    def __init__(self, name: str, attrs: dict[str, Any] | None = None) -> None:
        self.name = name
        self.attrs: dict[str, Any] = {} if attrs is None else attrs
        self.nodes: list[Node] = []
        self.inputs: list[Value] = []
        self.outputs: list[Value] = []

    def _links(self) -> Iterable[Linked | None]:
        return self.nodes

    def __repr__(self) -> str:
        counts = f"{len(self.inputs)} in, {len(self.outputs)} out, {len(self.nodes):,} nodes"
        return f"<Graph {quoted(self.name)}: {counts}>"


class Model:
    """A network or module of any format. Get one from `opscope.load`."""

    # The package sets this, as finding groups takes folders that import this one.
    _groups_around: ClassVar[Callable[[Model, Node], tuple[str, ...]]]

    def __init__(
        self,
        name: str,
        format: str,
        functions: dict[str, Graph],
        attrs: dict[str, Any],
        scope_classes: dict[Scope, str],
        nodes_by_id: dict[str, Node],
        source: Any,
    ) -> None:
        self.name = name
        self.format = format
        self.functions = functions
        self.attrs = attrs
        # The class of the module behind a scope, where the format records it.
        self.scope_classes = scope_classes
        self._nodes_by_id = nodes_by_id
        # The reader's handle on the framework's model, for the writer of runnable stages.
        self._source = source
        # The name of `main`, where it is not the function that the rule would pick.
        self._entry: str | None = None
        # What the reader found of scopes, until `load` has used it.
        self._evidence: list[NamedWeights] = []
        # What `structure_of` has found. Whoever changes a scope clears it.
        self._structure: Any = None
        self._remarks = Remarks()
        # By node id, where the shapes settle it: the region that a branch runs, and the turns of a loop.
        self._taken: dict[str, str] = {}
        self._turns: dict[str, int | str] = {}
        for node in nodes_by_id.values():
            node._model = self

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_structure": None}

    @property
    def main(self) -> Graph:
        """The function named `main`, else the first that no other calls, else the first."""
        if self._entry is not None:
            return self.functions[self._entry]
        if "main" in self.functions or len(self.functions) == 1:
            return self.functions.get("main") or next(iter(self.functions.values()))
        called = {
            node.callee
            for name, graph in self.functions.items()
            for node in walk(graph)
            if node.callee != name
        }
        roots = (graph for name, graph in self.functions.items() if name not in called)
        return next(roots, next(iter(self.functions.values())))

    def nodes(self) -> list[Node]:
        """Every node of every function. The nodes of a region follow its owner."""
        return list(self._nodes_by_id.values())

    def __getitem__(self, id: str) -> Node:
        if id not in self._nodes_by_id:
            hint = suggestion(str(id), self._nodes_by_id)
            raise UnknownNameError(f"{quoted(self.name)} has no node {quoted(str(id))}.{hint}")
        return self._nodes_by_id[id]

    def __contains__(self, id: object) -> bool:
        return id in self._nodes_by_id

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes_by_id)

    def __repr__(self) -> str:
        main = self.main
        counts = f"{len(self._nodes_by_id):,} nodes, {len(main.inputs)} in, {len(main.outputs)} out"
        functions = f", {len(self.functions)} functions" if len(self.functions) > 1 else ""
        return f"<Model {quoted(self.name)} ({printable(self.format)}): {counts}{functions}>"


def walk(graph: Graph) -> Iterator[Node]:
    """The nodes of `graph` and of its regions, each owner before what it holds."""
    pending = [iter(graph.nodes)]
    while pending:
        for node in pending[-1]:
            yield node
            if node.regions:
                pending.extend(iter(region.nodes) for region in reversed(node.regions.values()))
                break
        else:
            pending.pop()
