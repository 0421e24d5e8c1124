"""The work of operators and the bytes of values, as a split weighs them and as it prints them."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral

from opscope import operators
from opscope.analysis.split.sequence import is_operator
from opscope.ir import Model, Node, OpscopeError, Value
from opscope.ir.errors import printable
from opscope.operators import Polynomial
from opscope.operators.polynomial import short_number

# For balancing only. At 1, a sequence's attention scores would look like the narrowest place to cut.
_TYPICAL_LENGTH = 128


class Sizes:
    def __init__(self, model: Model, dims: Mapping[str, int]) -> None:
        if not isinstance(dims, Mapping) or not all(
            isinstance(size, Integral) and size >= 0 for size in dims.values()
        ):
            raise OpscopeError(
                f"dims gives each symbol a size, like {{'seq': 128}}, not {printable(repr(dims))}"
            )
        self._model = model
        self._dims = {name: int(size) for name, size in dims.items()}
        batches = (value.shape[0] for value in model.main.inputs if value.shape and len(value.shape) > 1)
        self._typical = {batch: 1 for batch in batches if isinstance(batch, str)} | self._dims

    def bytes(self, value: Value) -> int | None:
        size = operators.value_bytes(value)
        return None if size is None else size.evaluate(self._dims)

    def typical_bytes(self, value: Value) -> int | None:
        return self._typical_size(operators.value_bytes(value))

    def typical_macs(self, node: Node) -> int:
        return self._typical_size(operators.macs(self._model, node)) or 0

    def _typical_size(self, size: Polynomial | None) -> int | None:
        if size is None:
            return None
        for symbol in size.symbols:
            self._typical.setdefault(symbol, _TYPICAL_LENGTH)
        typical = size.evaluate(self._typical)
        return None if typical is None else max(0, typical)

    def cost_text(self, nodes: Sequence[Node]) -> str:
        """Like `12 ops, 1.2M MACs, 30K params`."""
        work = [operators.macs(self._model, node) for node in nodes if is_operator(node)]
        parts = [f"{len(work):,} op{'' if len(work) == 1 else 's'}"]
        if unknown := sum(macs is None for macs in work):
            parts.append(f"MACs unknown for {'all' if unknown == len(work) else f'{unknown:,}'}")
        if unknown < len(work):
            parts.insert(1, f"{self._total(work)} MACs")
        constants = (node for node in nodes if node.kind == "constant")
        if params := sum(operators.parameter_count(self._model, node) for node in constants):
            parts.append(f"{short_number(params)} params")
        return printable(", ".join(parts), limit=300)

    def traffic_text(self, values: Iterable[Value]) -> str:
        """Like `1.5 MB`, or `1536 × seq bytes`."""
        sizes = [operators.value_bytes(value) for value in values]
        if sizes and all(size is None for size in sizes):
            return "unknown bytes"
        total = self._total(sizes)
        known = total.evaluate()
        text = f"{printable(str(total))} bytes" if known is None else _bytes_text(known)
        return f"over {text}" if any(size is None for size in sizes) else text

    def _total(self, sizes: Iterable[Polynomial | None]) -> Polynomial:
        """The sum of the known sizes, with `dims` put into each term that they settle."""
        terms: dict[tuple[str, ...], int] = {}
        for size in sizes:
            for symbols, factor in (size or Polynomial()).terms.items():
                terms[symbols] = terms.get(symbols, 0) + factor
        settled: dict[tuple[str, ...], int] = {}
        for symbols, factor in terms.items():
            values = [Polynomial({(symbol,): 1}).evaluate(self._dims) for symbol in symbols]
            left = tuple(symbol for symbol, value in zip(symbols, values, strict=True) if value is None)
            for value in values:
                factor *= 1 if value is None else value
            settled[left] = settled.get(left, 0) + factor
        return Polynomial(settled)


def _bytes_text(count: int) -> str:
    text = short_number(count)
    return f"{text[:-1]} {text[-1]}B" if text[-1].isalpha() else f"{text} B"
