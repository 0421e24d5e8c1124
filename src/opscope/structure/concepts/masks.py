"""What an attention mask lets a query see, and the operators that only build masks."""

from collections.abc import Iterable
from dataclasses import dataclass

from opscope.ir import Node, Value
from opscope.ir.constants import small_data
from opscope.operators.primitives import operands, primitive
from opscope.operators.vocabulary import PLUMBING, Operand
from opscope.structure.concepts.concept import Concept
from opscope.structure.concepts.constants import shape_of
from opscope.structure.concepts.steps import Steps

_ORDERINGS = ("less", "less_equal", "greater", "greater_equal")
# They keep what an operand hides hidden. After an `or`, nothing is sure.
_CARRIES = PLUMBING | {
    "and",
    "not",
    "where",
    "add",
    "sub",
    "mul",
    "slice",
    "equal",
    "repeat",
    "minimum",
    "clip",
}
_BUILDS = _CARRIES | {
    *_ORDERINGS,
    "or",
    "compare",
    "gather",
    "scatter",
    "concat",
    "pad",
    "triangle",
    "maximum",
}
_LARGEST_STORED_MASK = 1 << 20


@dataclass(frozen=True, slots=True)
class Sight:
    is_causal: bool = False
    # How many tokens back it reaches.
    window: int | None = None

    def __and__(self, other: "Sight") -> "Sight":
        return (
            self if other is _OPEN else Sight(self.is_causal or other.is_causal, self.window or other.window)
        )


_OPEN = Sight()
_CAUSAL = Sight(is_causal=True)


class Masks:
    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._model = steps.model
        self._flow = steps.flow
        self._sights: dict[Node, Sight] = {}
        # For each mask, the nodes that apply it.
        self._uses: dict[Node, list[Node]] = {}

    def sight(self, masks: Iterable[Operand]) -> Sight:
        found = _OPEN
        for node in self._producers(masks):
            self._work_out(node)
            found &= self._sights[node]
        return found

    def note_uses(self, masks: Iterable[Operand], attention: Concept) -> None:
        for node in self._producers(masks):
            if node in self._flow.position:
                self._uses.setdefault(node, []).append(attention.nodes[-1])

    def name_builders(self) -> None:
        """One concept for the operators that turn the same inputs into masks, and do nothing else."""
        flow = self._flow
        taken = {node for concept in self._steps.found for node in concept.nodes} if self._uses else set()
        candidates = self._made_from_inputs(taken)
        builders: set[Node] = set()
        for node in reversed(candidates):
            users = flow.users[node]
            if users and all(user in builders or (node in self._uses and user in taken) for user in users):
                builders.add(node)
        for part in self._connected([node for node in candidates if node in builders]):
            members = set(part)
            if all(
                source in members or source.kind == "input" for node in part for source in flow.inputs[node]
            ):
                concept = Concept("mask", "Mask", "shape", tags=("attention_mask",), core=(part[-1],))
                self._steps.record(concept, part)

    def _made_from_inputs(self, taken: set[Node]) -> list[Node]:
        flow = self._flow
        found: set[Node] = set()
        pending = [*self._uses]
        while pending:
            node = pending.pop()
            if node not in found and node not in taken and primitive(self._model, node) in _BUILDS:
                found.add(node)
                pending += flow.inputs[node]
        pure: dict[Node, None] = {}
        for node in sorted(found, key=flow.position.__getitem__):
            if all(source in pure or source.kind == "input" for source in flow.inputs[node]):
                pure[node] = None
        return [*pure]

    def _connected(self, nodes: list[Node]) -> list[list[Node]]:
        """Masks that are made of the same input belong together, as a full and a sliding one do."""
        flow, left, parts = self._flow, set(nodes), []
        for first in nodes:
            if first in left:
                left.remove(first)
                part, inputs = [first], set()
                for node in part:
                    near = [*flow.inputs[node], *flow.users[node]]
                    for source in flow.inputs[node]:
                        if source.kind == "input" and source not in inputs:
                            inputs.add(source)
                            near += flow.users[source]
                    part += [other for other in dict.fromkeys(near) if other in left]
                    left.difference_update(near)
                parts.append(part)
        return parts

    def _producers(self, values: Iterable[Operand]) -> list[Node]:
        return [self._flow.source(value).producer for value in values if isinstance(value, Value)]

    def _work_out(self, last: Node) -> None:
        sights = self._sights
        pending = [last]
        while pending:
            node = pending[-1]
            if node in sights:
                pending.pop()
                continue
            word = primitive(self._model, node)
            given = operands(self._model, node, word) if word in _CARRIES or word == "triangle" else []
            earlier = self._producers(
                given[:1] if word in PLUMBING or word in ("slice", "triangle") else given
            )
            if missing := [other for other in earlier if other not in sights]:
                pending += missing
                continue
            found = self._own_sight(node, word)
            if word == "triangle" and any(sights[other].is_causal for other in earlier):
                found = _OPEN  # A band, which may lie on both sides.
            else:
                for other in earlier:
                    found &= sights[other]
            sights[node] = found

    def _own_sight(self, node: Node, word: str) -> Sight:
        if word == "triangle":
            return _CAUSAL
        if word in _ORDERINGS:
            return self._compared(word, operands(self._model, node, word))
        return _CAUSAL if node.kind == "constant" and _is_triangle(node.outputs[0]) else _OPEN

    def _compared(self, word: str, sides: list[Operand]) -> Sight:
        """A row of the keys' positions against a column of the queries'."""
        if len(sides) != 2 or not all(isinstance(side, Value) and "int" in side.dtype for side in sides):
            return _OPEN
        left, right = ((1, *shape_of(side))[-2:] for side in sides)
        if len(left) != 2 or len(right) != 2:
            return _OPEN
        if left[0] == right[1] == 1:
            keys, queries, keys_are_less = sides[0], sides[1], word.startswith("less")
        elif right[0] == left[1] == 1:
            keys, queries, keys_are_less = sides[1], sides[0], word.startswith("greater")
        else:
            return _OPEN
        # Whichever side of it is hidden, the line falls after the key at the query's position + `edge`.
        edge = self._shift(queries) - self._shift(keys) - (keys_are_less != word.endswith("equal"))
        if edge in (0, -1):
            return _CAUSAL if edge == 0 else _OPEN
        return Sight(window=-edge) if edge < 0 else _OPEN

    def _shift(self, positions: Operand) -> int:
        """What is added just before the comparison. The length of a cache is added earlier."""
        for _ in range(2):
            [node] = self._producers([positions]) or [None]
            word = primitive(self._model, node) if node else ""
            given = operands(self._model, node, word) if node and word in ("add", "sub", "reshape") else []
            if word != "reshape" or not given:
                number = self._steps.constants.number(given[1]) if len(given) == 2 else None
                if number is None or abs(number) > 2**31:
                    return 0
                shift = int(number if word == "add" else -number)
                return shift if shift <= 1 else 0
            positions = given[0]
        return 0


def _is_triangle(value: Value) -> bool:
    """Whether it has one number above the diagonal, and another on it and below."""
    shape = shape_of(value)
    if (
        len(shape) < 2
        or shape[-1] != shape[-2]
        or any(size != 1 for size in shape[:-2])
        or shape[-1] in (0, 1)
    ):
        return False
    stored = small_data(value, _LARGEST_STORED_MASK)
    if stored is None or stored.shape != shape:
        return False
    square = stored.reshape(stored.shape[-2:])
    seen, hidden = square[0, 0], square[0, 1]
    rows = (0, 1, len(square) // 2, len(square) - 1)
    return bool(seen != hidden) and all(
        (square[row, : row + 1] == seen).all() and (square[row, row + 1 :] == hidden).all() for row in rows
    )
