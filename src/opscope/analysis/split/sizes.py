"""The work of operators and the bytes of values, as a split weighs them and as it prints them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from opscope.analysis.cost.figures import Gaps
from opscope.analysis.cost.running import count_run
from opscope.analysis.dims import Dims, assumed_dims, at_sizes, checked_dims
from opscope.analysis.split.sequence import is_operator
from opscope.ir import Model, Node, Value
from opscope.ir.errors import printable
from opscope.ir.model import walk
from opscope.ir.text import short_bytes, short_number
from opscope.operators import Polynomial, parameter_count
from opscope.operators.reading import UnknownError
from opscope.operators.sizes import tensors_of, total_bytes
from opscope.operators.work import count_macs

# For balancing only, of a size that depends on the data. At 1 it would look like the narrowest place to cut.
_TYPICAL_LENGTH = 128


class _Work(NamedTuple):
    """By the id of each node of the main function, with what its regions and callees do."""

    macs: Counter[str]
    incomplete: set[str]


class _Resized:
    """The model at some sizes, looked up by the nodes and values of the original."""

    def __init__(self, original: Model, dims: Dims | None) -> None:
        self.model = at_sizes(original, dims)

    def value(self, value: Value) -> Value:
        producer = value.producer
        return self.model[producer.id].outputs[producer.outputs.index(value)]

    def bytes(self, value: Value) -> Polynomial | None:
        return total_bytes(tensors_of(self.value(value)))

    @cached_property
    def work(self) -> _Work:
        return _work(self.model)


class Sizes:
    def __init__(self, model: Model, dims: Dims | None) -> None:
        self._model = model
        self.dims = checked_dims(model, dims)
        self._given = _Resized(model, self.dims)

    def completed(self) -> "Sizes":
        """With a usual size for whatever `dims` left open."""
        assumed = assumed_dims(self._model, self.dims)
        return self if assumed == self.dims else Sizes(self._model, assumed)

    def bytes(self, value: Value) -> int | None:
        size = self._given.bytes(value)
        return None if size is None else size.evaluate()

    def typical_bytes(self, value: Value) -> int | None:
        size = self._typical.bytes(value)
        typical = None if size is None else size.evaluate(dict.fromkeys(size.symbols, _TYPICAL_LENGTH))
        return None if typical is None else max(0, typical)

    def typical_macs(self, node: Node) -> int:
        return self._typical.work.macs[node.id]

    @cached_property
    def _typical(self) -> _Resized:
        assumed = assumed_dims(self._model, self.dims)
        return self._given if assumed == self.dims else _Resized(self._model, assumed)

    def _macs(self, node: Node) -> tuple[Polynomial, bool]:
        """As many as can be counted, and whether that is all. An operator's may be symbolic."""
        given = self._given
        if node.kind != "op":
            return Polynomial(given.work.macs[node.id]), node.id not in given.work.incomplete
        try:
            return count_macs(given.model, given.model[node.id]), True
        except UnknownError:
            return Polynomial(), False

    def cost_text(self, nodes: Sequence[Node]) -> str:
        """Like `12 ops, 1.2M MACs, 30K params`."""
        work = [self._macs(node) for node in nodes if is_operator(node)]
        parts = [f"{len(work):,} op{'' if len(work) == 1 else 's'}"]
        total, unknown = self._total(macs for macs, _ in work), sum(not is_all for _, is_all in work)
        if total or not unknown:
            parts.append(f"{total} MACs")
        if unknown:
            parts.append(f"MACs unknown for {'all' if unknown == len(work) else f'{unknown:,}'}")
        if params := sum(parameter_count(self._model, node) for node in nodes):
            parts.append(f"{short_number(params)} params")
        return printable(", ".join(parts), limit=300)

    def traffic_text(self, values: Iterable[Value]) -> str:
        """Like `1.5 MB`, or `1536 × seq bytes`."""
        sizes = [self._given.bytes(value) for value in values]
        if sizes and all(size is None for size in sizes):
            return "unknown bytes"
        total = self._total(sizes)
        known = total.evaluate()
        text = f"{printable(str(total))} bytes" if known is None else short_bytes(known)
        return f"over {text}" if any(size is None for size in sizes) else text

    def _total(self, sizes: Iterable[Polynomial | None]) -> Polynomial:
        """The sum of the known sizes."""
        terms: dict[tuple[str, ...], int] = {}
        for size in sizes:
            for symbols, factor in (size or Polynomial()).terms.items():
                terms[symbols] = terms.get(symbols, 0) + factor
        return Polynomial(terms)


def _work(model: Model) -> _Work:
    owners = {node: node for node in model.main.nodes}
    for owner in list(owners):
        owners.update((nested, owner) for region in owner.regions.values() for nested in walk(region))
    gaps: Gaps = {}
    macs: Counter[str] = Counter()
    for row in count_run(model, {}, gaps):
        macs[owners[row.node].id] += row.macs
    uncounted = [node for node, reasons in gaps.items() if "macs" in reasons]
    if any(node not in owners for node in uncounted):
        # A gap inside a function is not traced back to its calls.
        uncounted += [node for node in owners if node.callee is not None]
    return _Work(macs, {owners[node].id for node in uncounted if node in owners})
