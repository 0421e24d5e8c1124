"""What one run of the main function computes and writes.

- A call has its callee's total, with the callee's symbols bound to the operands' sizes.
- A fused function, a branch and a loop's body are counted at the nodes inside them.
- Of several branches, the one that the shapes settle counts, else the one with the most MACs.
- A loop's body counts once for each turn, or once and with a gap where the turns are not known.
- A recursive call is a gap.

Calls nest as deep as a module likes, so `rows_of` is a generator that asks `count_run` for each callee.
"""

from collections.abc import Generator, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from opscope.analysis.cost.figures import Alike, Gaps
from opscope.ir import Graph, Model, Node, Value
from opscope.ir.errors import quoted
from opscope.ir.expressions import names_in
from opscope.ir.limits import MAX_NODES
from opscope.operators import Polynomial, family
from opscope.operators.reading import UnknownError
from opscope.operators.sizes import UNNAMED
from opscope.operators.work import (
    called_value,
    count_macs,
    is_branching,
    is_constructor,
    output_bytes,
    trip_count,
)

Dims = Mapping[str, int]

# Past any real figure. Calls that double at each level would otherwise give numbers too long to print.
_LARGEST_COUNT = 10**40


class Row(NamedTuple):
    node: Node
    macs: int
    activation_bytes: int


# Yields a callee with its sizes, and is sent that callee's MACs and bytes, or why there are none.
Counting = Generator[tuple[Graph, Dims], tuple[int, int] | str, list[Row]]


def count_run(model: Model, dims: Dims, gaps: Gaps) -> list[Row]:
    """A row for each node of the main function that runs. A callee is counted once for each set of sizes."""
    return _count_from(model.main, dims, _Counter(model, gaps, id), {})


def count_functions(
    model: Model, functions: Iterable[Graph], dims: Dims, gaps: Gaps, alike: Alike
) -> list[Row]:
    """As `count_run`, with the rows of one call of each of `functions`."""
    counter = _Counter(model, gaps, alike)
    totals: dict[object, tuple[int, int]] = {}
    return [row for function in functions for row in _count_from(function, dims, counter, totals)]


def _count_from(
    main: Graph, dims: Dims, counter: "_Counter", totals: dict[object, tuple[int, int]]
) -> list[Row]:
    stack: list[tuple[Graph, object, Counting]] = [(main, None, counter.rows_of(main, dims))]
    running = {main}
    answer: tuple[int, int] | str | None = None
    while True:
        graph, key, counting = stack[-1]
        try:
            callee, sizes = next(counting) if answer is None else counting.send(answer)
        except StopIteration as finished:
            rows: list[Row] = finished.value
            stack.pop()
            if not stack:
                return rows
            running.remove(graph)
            totals[key] = answer = _total(rows)
            continue
        key = (callee, frozenset(sizes.items()))
        answer = totals.get(key)
        if callee in running:
            answer = "the call is recursive"
        elif answer is None and counter.visits > 2 * MAX_NODES:
            answer = "functions are called with too many different sizes"
        elif answer is None:
            running.add(callee)
            stack.append((callee, key, counter.rows_of(callee, sizes)))


class _Counter:
    def __init__(self, model: Model, gaps: Gaps, alike: Alike) -> None:
        self.visits = 0
        self._alike = alike
        self._has_open_inputs = any(None in (value.shape or ()) for value in model.main.inputs)
        self._model = model
        self._gaps = gaps

    def rows_of(self, graph: Graph, dims: Dims) -> Counting:
        rows: list[Row] = []
        self.visits += len(graph.nodes)
        counted: dict[Hashable, Row] = {}
        for node in graph.nodes:
            if node.kind == "op" and (twin := counted.get(self._alike(node))):
                rows.append(Row(node, twin.macs, twin.activation_bytes))
                if twin.node in self._gaps:
                    self._gaps[node] = self._gaps[twin.node]
            elif node.kind == "op":
                rows.append(Row(node, self._macs(node, dims), self._bytes(node, dims)))
                counted[self._alike(node)] = rows[-1]
            elif node.kind == "control":
                rows += yield from self._control(node, dims)
            elif node.kind == "call" and "body" in node.regions:
                rows += yield from self.rows_of(node.regions["body"], dims)
            elif node.kind == "call":
                rows += yield from self._call(node, dims)
        return rows

    def _control(self, node: Node, dims: Dims) -> Counting:
        if family(self._model, node) == "attention":
            # Its regions only adjust its scores.
            return [Row(node, self._macs(node, dims), self._bytes(node, dims))]
        if not node.regions:
            self._gap(node, "what it runs is not part of the model")
            return []
        if node.id in self._model._taken:
            return (yield from self.rows_of(node.regions[self._model._taken[node.id]], dims))
        regions: dict[str, list[Row]] = {}
        for name, region in node.regions.items():
            regions[name] = yield from self.rows_of(region, dims)
        if is_branching(self._model, node):
            taken = max(regions, key=lambda name: _total(regions[name]))
            if any(_total(rows)[0] for name, rows in regions.items() if name != taken):
                self._gap(node, f"only its costliest branch, {quoted(taken)}, is counted")
            return regions[taken]
        turns = trip_count(self._model, node)
        times = None if turns is None else turns.evaluate(dims)
        if times is None or not 0 <= times < _LARGEST_COUNT:
            self._gap(node, "its body is counted once, as its number of turns is not known")
            times = 1
        inner = (row for rows in regions.values() for row in rows)
        return [Row(row.node, row.macs * times, row.activation_bytes * times) for row in inner]

    def _call(self, node: Node, dims: Dims) -> Counting:
        callee, operands = self._model.functions.get(node.callee or ""), node.inputs
        if callee is None and (called := called_value(node)) is not None:
            closure, operands = called.producer, operands[1:]
            if closure.kind == "function":
                callee = closure.regions.get("body") or self._model.functions.get(closure.callee or "")
        elif callee is None and is_constructor(self._model, node):
            return []
        sizes = None if callee is None else _bound(callee, operands, node.outputs, dims)
        if callee is None:
            answer: tuple[int, int] | str = "the function that it calls is not known"
        elif sizes is None:
            answer = "its operands' shapes are not those that its function was typed with"
        else:
            answer = yield callee, sizes
        if isinstance(answer, str) or max(answer) > _LARGEST_COUNT:
            self._gap(node, answer if isinstance(answer, str) else "its count is past all bounds")
            return []
        return [Row(node, *answer)]

    def _macs(self, node: Node, dims: Dims) -> int:
        try:
            return self._evaluated(count_macs(self._model, node), dims)
        except UnknownError as reason:
            self._gaps.setdefault(node, {})["macs"] = str(reason)
            return 0

    def _bytes(self, node: Node, dims: Dims) -> int:
        try:
            return self._evaluated(output_bytes(self._model, node), dims)
        except UnknownError as reason:
            self._gaps.setdefault(node, {})["activation_bytes"] = str(reason)
            return 0

    def _evaluated(self, size: Polynomial | None, dims: Dims) -> int:
        if size is None:
            raise UnknownError("a result's type is not fully known")
        count = size.evaluate(dims)
        if count is None and (missing := sorted(size.symbols - dims.keys())):
            if missing == [UNNAMED] and not self._has_open_inputs:
                raise UnknownError("a size depends on the data, or cannot be inferred")
            raise UnknownError(f"dims has no size for {', '.join(map(quoted, missing[:8]))}")
        if count is None or not 0 <= count < _LARGEST_COUNT:
            raise UnknownError("a dimension does not come to a possible size")
        return count

    def _gap(self, node: Node, reason: str) -> None:
        self._gaps.setdefault(node, {}).update(macs=reason, activation_bytes=reason)


def _total(rows: list[Row]) -> tuple[int, int]:
    return sum(row.macs for row in rows), sum(row.activation_bytes for row in rows)


def _bound(
    callee: Graph, operands: Sequence[Value | None], results: Sequence[Value], dims: Dims
) -> Dims | None:
    """`dims` as the callee sees them, or None if it was typed for other shapes."""
    pairs = list(zip(callee.inputs, operands, strict=False))
    if len(callee.outputs) == len(results):
        pairs += zip(callee.outputs, results, strict=True)
    own: dict[str, int | None] = {}
    for formal, actual in pairs:
        if actual is None or formal.shape is None or actual.shape is None:
            continue
        if len(formal.shape) != len(actual.shape):
            return None
        for inner, outer in zip(formal.shape, actual.shape, strict=True):
            size = Polynomial.of(UNNAMED if outer is None else outer).evaluate(dims)
            if isinstance(inner, int) and size not in (None, inner):
                return None
            if isinstance(inner, str) and names_in(inner) == (inner,) and own.get(inner) is None:
                own[inner] = size
    return {name: size for name, size in {**dims, **own}.items() if size is not None}
