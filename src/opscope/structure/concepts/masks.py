"""What an attention mask lets a query see, and the operators that only build masks."""

from collections.abc import Iterable
from dataclasses import dataclass

from opscope.ir import Node, Value
from opscope.ir.constants import small_data
from opscope.operators.primitives import ask, operands, primitive
from opscope.operators.vocabulary import PLUMBING, Operand
from opscope.structure.concepts.concept import Concept
from opscope.structure.concepts.constants import shape_of
from opscope.structure.concepts.side_inputs import name_side_inputs
from opscope.structure.concepts.steps import Step, Steps

_ORDERINGS = ("less", "less_equal", "greater", "greater_equal")
# They keep what an operand hides hidden. After an `or`, nothing is sure.
_FIRST_ONLY = PLUMBING | {"slice", "triangle", "repeat", "clip"}
_CARRIES = _FIRST_ONLY | {*_ORDERINGS, "and", "not", "where", "add", "sub", "mul", "equal", "minimum"}
_BUILDS = _CARRIES | {"or", "compare", "gather", "scatter", "concat", "pad", "maximum"}
_MOST_ADAPTING = 3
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
        self._used: set[Node] = set()

    def sight(self, masks: Iterable[Operand]) -> Sight:
        found = _OPEN
        for node in self._producers(masks):
            self._work_out(node)
            found &= self._sights[node]
        return found

    def note_uses(self, masks: Iterable[Operand]) -> None:
        self._used.update(node for node in self._producers(masks) if node in self._flow.position)

    def adapting(self, product: Step, masks: list[Operand]) -> list[Step]:
        """The few steps by which a layer fits a mask that all layers share to its own dot-product."""
        found: list[Step] = []
        for step, operand in zip(product.args, product.values, strict=True):
            chain = [product]
            while step is not None and operand in masks and step.word in _BUILDS and step.user is chain[-1]:
                chain.append(step)
                if len(chain) > _MOST_ADAPTING or any(arg and len(arg.users) > 1 for arg in step.args):
                    break
                step = step.source
            shared = [arg for arg in chain[-1].args if arg and len(arg.users) > 1 and arg.word != "input"]
            found += chain[1:] if shared else []
        return found

    def name_builders(self) -> None:
        name_side_inputs(self._steps, self._used, _BUILDS, lambda: Concept("mask", "Mask", "shape"))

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
            given = operands(self._model, node, word) if word in _CARRIES else []
            earlier = self._producers(given[:1] if word in _FIRST_ONLY else given)
            if missing := [other for other in earlier if other not in sights]:
                pending += missing
                continue
            found = self._own_sight(node, word)
            for other in earlier:
                found &= sights[other]
            sights[node] = found

    def _own_sight(self, node: Node, word: str) -> Sight:
        if word == "triangle":
            return _CAUSAL if self._parts_past_from_future(node) else _OPEN
        if word in _ORDERINGS:
            return self._compared(word, operands(self._model, node, word))
        return _stored_sight(node.outputs[0]) if node.kind == "constant" else _OPEN

    def _parts_past_from_future(self, triangle: Node) -> bool:
        offset = self._steps.constants.number(triangle.inputs[1]) if len(triangle.inputs) > 1 else None
        is_upper = ask(self._model, triangle, lambda it, op: it.is_upper(op))
        if offset is None:
            offset = ask(self._model, triangle, lambda it, op: it.diagonal(op))
        if offset is None:
            return True  # Only the length of a cache is worked out at run time.
        queries, keys = (None, None, *shape_of(triangle.outputs[0]))[-2:]
        cached = keys - queries if isinstance(keys, int) and isinstance(queries, int) else 0
        return offset - bool(is_upper) in (0, cached)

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
        """What is added just before the comparison. More than 1 is taken for a cache's length."""
        number = None
        for _ in range(4):
            if not isinstance(positions, Value):
                break
            node = self._flow.source(positions).producer
            word = primitive(self._model, node)
            given = operands(self._model, node, word) if word in ("add", "sub", "reshape") else []
            if node.kind == "constant":
                stored = small_data(node.outputs[0], _LARGEST_STORED_MASK)
                number = None if stored is None or not stored.size else float(stored.flat[0])
            elif word != "reshape" and len(given) == 2:
                number = self._steps.constants.number(given[1])
                number = number and (number if word == "add" else -number)
            positions = given[0] if word == "reshape" and given else None
        return int(number) if number is not None and -(2**31) < number <= 1 else 0


def _stored_sight(value: Value) -> Sight:
    """Of a square in which only the distance from the diagonal matters."""
    shape = shape_of(value)
    is_square = len(shape) > 1 and shape[-1] == shape[-2] != 1 and all(size == 1 for size in shape[:-2])
    stored = small_data(value, _LARGEST_STORED_MASK) if is_square else None
    if stored is None or stored.shape != shape or not stored.size:
        return _OPEN
    square = stored.reshape(stored.shape[-2:])
    if not (square[1:, 1:] == square[:-1, :-1]).all():
        return _OPEN
    seen, future, past = square[0, 0], square[0, 1:], square[:, 0]
    is_causal = bool(future[0] != seen and (future == future[0]).all())
    reach = int((past == seen).sum())
    is_cut = 1 < reach < len(past) and (past[:reach] == seen).all() and (past[reach:] == past[-1]).all()
    return Sight(is_causal, reach if is_cut else None)
