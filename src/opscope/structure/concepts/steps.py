"""The data flow without its plumbing, in which what has been recognised becomes a single step.

So a pattern is written once: `linear` stands for a Gemm, a MatMul with its bias, or a quantized form.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from operator import attrgetter

from opscope.ir import Node, Value
from opscope.operators.primitives import primitive
from opscope.operators.reading import Reading, UnknownError
from opscope.operators.tables import table_of
from opscope.operators.vocabulary import PLUMBING, Operand
from opscope.structure.concepts.concept import Concept
from opscope.structure.concepts.constants import Constants
from opscope.structure.flow import Flow

_SKIPPED = PLUMBING | {"dropout", "item"}
_REARRANGING = frozenset({"transpose", "expand"})
_BROADCASTING = frozenset({"add", "sub", "mul", "div", "maximum", "minimum"})
_MOST_NODES_TO_A_LENDER = 32
by_position = attrgetter("position")


class Step:
    """An operator or a concept. `args[i]` makes `values[i]`, and is None where that is no data."""

    __slots__ = (
        "activation",
        "args",
        "concept",
        "features",
        "node",
        "nodes",
        "position",
        "users",
        "values",
        "word",
    )

    def __init__(self, node: Node, word: str, position: int, values: list[Operand]) -> None:
        # The last of `nodes`, which gives the result.
        self.node = node
        self.nodes: Sequence[Node] = (node,)
        self.word = word
        self.position = position
        self.values = values
        self.args: list[Step | None] = []
        self.users: dict[Step, None] = {}
        self.concept: Concept | None = None
        # Of a linear layer: the activation that is fused into it, and how many features go in and come out.
        self.activation = ""
        self.features: tuple[int, int] | None = None

    @property
    def source(self) -> Step | None:
        """The first operand that is data."""
        for arg in self.args:
            if arg is not None:
                return arg
        return None

    @property
    def user(self) -> Step | None:
        """The only user."""
        return next(iter(self.users)) if len(self.users) == 1 else None

    @property
    def core(self) -> tuple[Node, ...]:
        return self.concept.core if self.concept else (self.node,)

    def fixed_operand(self) -> Operand:
        """Of two operands, the one that is no data."""
        if len(self.args) != 2 or (self.args[0] is None) == (self.args[1] is None):
            return None
        return self.values[self.args[0] is not None]

    def __repr__(self) -> str:
        return f"<Step {self.position}: {self.word or self.node.op}>"


class Steps:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.model = flow.model
        self.vocabulary = table_of(flow.model).vocabulary
        self.constants = Constants(flow)
        self.found: list[Concept] = []
        # Those of them that a larger one of the same kind has replaced.
        self.withdrawn: set[Concept] = set()
        # The word of each node that is no step.
        self.plumbing: dict[Node, str] = {}
        self._by_word: dict[str, list[Step]] = defaultdict(list)
        # The region of each node that is in one.
        self._homes = {
            inner: region
            for node in flow.every_node
            if node.regions
            for region in node.regions.values()
            for inner in region.nodes
        }
        self._build()

    def having(self, *words: str) -> Iterator[Step]:
        """In execution order, less those that have meanwhile become part of something else."""
        listed = {step for word in words for step in self._by_word.get(word, ())}
        return (step for step in sorted(listed, key=by_position) if step.word in words)

    def reading(self, step: Step) -> Reading:
        return Reading(self.model, step.node)

    def view(self, value: Value) -> Value:
        """The earliest value that has the same numbers in the same order."""
        flow, plumbing = self.flow, self.plumbing
        value = flow.source(value)
        while (word := plumbing.get(value.producer)) and word not in _REARRANGING:
            earlier = next(flow.source(it) for it in value.producer.inputs if it and flow.carries(it))
            if word == "item" and primitive(self.model, earlier.producer) == "split":
                break
            value = earlier
        return value

    def plumbing_before(self, value: Operand) -> list[Node]:
        """What lies between an operand and the step that makes it, last first."""
        chain = []
        node = self.flow.source(value).producer if isinstance(value, Value) else None
        while node in self.plumbing:
            chain.append(node)
            node = self.flow.inputs[node][0]
        return chain

    def is_transposed(self, value: Operand) -> bool:
        return any(self.plumbing[node] == "transpose" for node in self.plumbing_before(value))

    def share_graph(self, one: Node, other: Node) -> bool:
        return self._homes.get(one) is self._homes.get(other)

    def follower(self, step: Step) -> Step | None:
        """The only user, if it is in the same graph and takes the result as it is laid out."""
        user = step.user
        if user is None or not self.share_graph(user.node, step.node):
            return None
        value = user.values[user.args.index(step)]
        return user if isinstance(value, Value) and self.view(value).producer is step.node else None

    def name(self, step: Step, concept: Concept, word: str = "") -> None:
        """Record one operator as a concept, which patterns may know by another word."""
        if word and word != step.word:
            step.word = word
            self._by_word[word].append(step)
        concept.nodes = concept.core = (*step.nodes,)
        step.concept = concept
        self.found.append(concept)

    def merge(
        self,
        parts: Collection[Step],
        word: str,
        concept: Concept,
        core: Iterable[Step],
        may_leak: bool = False,
    ) -> Step | None:
        """Record `parts` as a concept, and make the last of them stand for all. None if they are no unit.

        Only the last may have other users, unless the concept `may_leak`, as attention does into a cache.
        """
        inside = set(parts)
        ordered = sorted(inside, key=by_position)
        last = ordered[-1]
        leaking = [step for step in ordered[:-1] if not inside.issuperset(step.users)]
        if leaking and not (may_leak and _is_convex(inside, leaking, last)):
            return None
        nodes: list[Node] = []
        args: list[Step | None] = []
        values: list[Operand] = []
        for step in ordered:
            nodes += step.nodes
            for arg, value in zip(step.args, step.values, strict=True):
                if arg in inside:
                    nodes += self.plumbing_before(value)
                elif arg is not None:
                    args.append(arg)
                    values.append(value)
        concept.core = tuple(node for step in core for node in step.core)
        if not self.record(concept, nodes):
            return None
        for step in ordered:
            step.word = "merged"
            for arg in step.args:
                if arg is not None:
                    arg.users.pop(step, None)
        for step in leaking:
            for user in step.users:
                user.args = [last if arg is step else arg for arg in user.args]
                last.users[user] = None
        for arg in filter(None, args):
            arg.users[last] = None
        last.word, last.args, last.values, last.nodes, last.concept = (
            word,
            args,
            values,
            concept.nodes,
            concept,
        )
        self._by_word[word].append(last)
        return last

    def nodes_of(self, parts: Collection[Step]) -> list[Node]:
        """With the plumbing between them."""
        inside = set(parts)
        nodes: list[Node] = []
        for step in parts:
            nodes += step.nodes
            for arg, value in zip(step.args, step.values, strict=True):
                if arg in inside:
                    nodes += self.plumbing_before(value)
        return nodes

    def record(self, concept: Concept, nodes: Iterable[Node]) -> bool:
        concept.nodes = tuple(sorted(set(nodes), key=self.flow.position.__getitem__))
        if self._homes and len(set(map(self._homes.get, concept.nodes))) > 1:
            return False
        self.found.append(concept)
        return True

    def _build(self) -> None:
        flow, model, plumbing, operands = self.flow, self.model, self.plumbing, self.vocabulary.operands
        inputs, source_of = flow.inputs, flow.source
        made_by: dict[Node, Step] = {}
        for position, node in enumerate(flow.nodes):
            word = primitive(model, node) or (node.kind if node.kind != "op" else "")
            word = word if node.outputs or word == "output" else ""
            sources = inputs[node]
            if word in _SKIPPED and (len(sources) == 1 or self._only_borrows(sources)):
                plumbing[node] = word
                made_by[node] = made_by[sources[0]]
                continue
            try:
                values = operands(Reading(model, node), word)
            except UnknownError:
                word, values = "", [*node.inputs]
            if word in ("concat", "einsum") and len(sources) == 1 and sources[0].kind == "tuple":
                step = made_by[sources[0]]
                if len(flow.users[sources[0]]) == 1:
                    step.nodes, step.node, step.word, step.position = (step.node, node), node, word, position
                    made_by[node] = step
                    self._by_word[word].append(step)
                    continue
                word, values = "", [*node.inputs]
            if word in _BROADCASTING:
                values = list(map(self._unspread, values))
            step = Step(node, word, position, values)
            args, reached = step.args, set()
            for value in values:
                producer = source_of(value).producer if isinstance(value, Value) else None
                reached.add(producer)
                args.append(made_by.get(producer) if producer else None)
            # Scales, caches and a region's results are no operands, and are edges all the same.
            for producer in sources:
                if producer not in reached:
                    args.append(made_by[producer])
                    values.append(producer.outputs[0] if producer.outputs else None)
            for arg in args:
                if arg is not None:
                    arg.users[step] = None
            if word == "mul" and len(sources) == 1 and _takes_scale(node, sources[0], plumbing):
                word = step.word = "scale"
            made_by[node] = step
            self._by_word[word].append(step)

    def _unspread(self, operand: Operand) -> Operand:
        """A bias or a scale as it was before it was broadcast, which some formats spell out."""
        if isinstance(operand, Value) and (node := operand.producer).kind == "op" and node.inputs:
            is_spread = not self.flow.carries(operand) and primitive(self.model, node) == "expand"
            return node.inputs[0] if is_spread else operand
        return operand

    def _only_borrows(self, sources: list[Node]) -> bool:
        """Whether further operands, which lend a type or a shape, are ones that the first was made from."""
        earlier = sources[:1]
        for node in earlier:
            if len(earlier) < _MOST_NODES_TO_A_LENDER:
                earlier += self.flow.inputs[node][:_MOST_NODES_TO_A_LENDER]
        return bool(sources) and all(source in earlier for source in sources)


def _takes_scale(node: Node, source: Node, plumbing: dict[Node, str]) -> bool:
    """Dynamic quantization gives a scale beside the data."""
    return plumbing.get(source) == "quantize" and source.outputs[0] not in node.inputs


def _is_convex(inside: set[Step], leaking: list[Step], last: Step) -> bool:
    pending = [user for step in leaking for user in step.users if user not in inside]
    seen = set(pending)
    while pending:
        for user in pending.pop().users:
            if user in inside:
                return False
            if user not in seen and user.position < last.position:
                seen.add(user)
                pending.append(user)
    return True
