"""`compare`: where the values of two runs part."""

from collections.abc import Iterator
from typing import Any

from opscope.analysis.cost.report import Report
from opscope.ir import Node, Value
from opscope.ir.errors import WrongTypeError, printable, quoted
from opscope.ir.model import walk
from opscope.running.blame import blame
from opscope.running.confirming import ROUNDING, confirmed
from opscope.running.distance import Distance, distance, is_real
from opscope.running.following import Matches, with_followers
from opscope.running.matching import Proposals, propose
from opscope.running.progress import Progress
from opscope.running.records import Place, Record, place_of
from opscope.running.run import Run
from opscope.running.targets import layer_text

_MOST_ROWS = 10
_LONGEST_LABEL = 70


class Comparison:
    """Two runs, value by value. Get one from `opscope.compare`. It prints the nodes that add most error.

    By the id of a node of the second run: `errors` has ‖b − a‖ / ‖a‖ of its result, and `cosines` the cosine.
    `worst` has its nodes by the error that they add, the most first. `unmatched` has those with no partner.
    """

    def __init__(self, a: Run, b: Run) -> None:
        self._a, self._b = a, b
        proposals = propose(a.model, b.model)
        with Progress("Comparing", "values") as progress:
            named = _nearest(a, b, proposals, progress)
            likely = with_followers(a, b, named, proposals.certain, progress.advanced)
        matches = confirmed(b, likely, proposals)
        self._partners = {place_of(new): place_of(old) for new, (old, _) in matches.items()}
        self._distances: dict[Place, Distance] = {place_of(new): it for new, (_, it) in matches.items()}
        errors = {value: found.error for value, (_, found) in matches.items()}
        blamed = blame(b.model, errors, {*proposals.altered, *_altered(a, b, matches)})
        self._added = {node.id: it.added for node, it in blamed.items()}

        by_node: dict[str, Distance] = {}
        for value, (_, found) in matches.items():
            by_node[value.producer.id] = max(found, by_node.get(value.producer.id, found))
        for node, it in blamed.items():
            by_node.setdefault(node.id, matches[it.value][1])
        for node in b.model.main.nodes:
            if node.kind == "output" and node.inputs[0] in matches:
                by_node[node.id] = matches[node.inputs[0]][1]
        self.errors = {id: by_node[id].error for id in b.model if id in by_node}
        self.cosines = {id: by_node[id].cosine for id in self.errors}

    @property
    def worst(self) -> list[Node]:
        return [self._b.model[id] for id in sorted(self._added, key=lambda id: -self._added[id])]

    @property
    def unmatched(self) -> list[Node]:
        ran = {place.id for place in self._b._values} - self.errors.keys()
        return [node for node in walk(self._b.model.main) if node.id in ran and node.kind != "constant"]

    def _headline(self) -> str:
        model = self._b.model
        matched = sum(model[id].kind not in ("constant", "output") for id in self.errors)
        ends = [
            self.errors[node.id]
            for node in model.main.nodes
            if node.kind == "output" and node.id in self.errors
        ]
        error = f"output error {max(ends):.3g}" if ends else "no output matched"
        return f"{error}; {matched:,} nodes matched, {len(self.unmatched):,} not"

    def _notes(self) -> Iterator[str]:
        model = self._b.model
        inputs = [self._distances.get(place_of(value)) for value in model.main.inputs]
        given = [self._b._values.get(place_of(value)) for value in model.main.inputs]
        if any(
            not found or found.error > (0.05 if record.quantization or "16" in record.dtype else ROUNDING)
            for found, record in zip(inputs, given, strict=True)
            if record and record.is_numeric
        ):
            yield "The two runs had different inputs."
        yield from self._a._notes
        rough = [place for place, it in self._distances.items() if not it.is_exact]
        if estimated := sum(model[place.id].kind != "constant" for place in rough):
            yield f"{estimated:,} errors are from samples, as their tensors were not kept."

    def _report(self) -> Report:
        rows = [
            [
                printable(node.id, _LONGEST_LABEL) + layer_text(node),
                printable(node.op, _LONGEST_LABEL),
                f"{self._added[node.id]:.3g}",
                f"{self.errors[node.id]:.3g}",
                f"{self.cosines[node.id]:.5f}",
            ]
            for node in self.worst[:_MOST_ROWS]
            if self._added[node.id]
        ]
        ends = [it.id for it in self._b.model.main.nodes if it.kind == "output" and it.id in self.errors]
        end = max(ends, key=self.errors.__getitem__, default=None)
        figures = ["?", "?"] if end is None else [f"{self.errors[end]:.3g}", f"{self.cosines[end]:.5f}"]
        return Report(
            f"{quoted(self._b.model.name)} against {quoted(self._a.model.name)}: {self._headline()}",
            [["node", "operator", "adds", "error", "cosine"], *rows, ["output", "", "", *figures]],
            list(dict.fromkeys((*self._notes(), *self._b._notes))),
        )

    def __repr__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report().html()


def compare(run_a: Run, run_b: Run) -> Comparison:
    """Match the values of two runs on the same inputs, and measure those of `run_b` against `run_a`'s.

    The models may differ, also in format: float against quantized, or a module against its export.
    """
    for given in (run_a, run_b):
        if not isinstance(given, Run):
            raise WrongTypeError(
                f"compare takes two results of opscope.run(model, inputs), not a {type(given).__name__}"
            )
    return Comparison(run_a, run_b)


def _record(run: Run, value: Value) -> Record | None:
    return run._values.get(place_of(value))


def _nearest(a: Run, b: Run, proposals: Proposals, progress: Progress) -> Matches:
    matches: Matches = {}
    for done, (value, partners) in enumerate(proposals.partners.items()):
        progress.advanced(done, len(proposals.partners))
        if (new := _record(b, value)) is None:
            continue
        olds = {
            it: old for it in partners[: 1 if value in proposals.certain else None] if (old := _record(a, it))
        }
        if len(olds) > 1:
            rough = {it: found for it, old in olds.items() if (found := distance(old, new, is_quick=True))}
            olds = {it: olds[it] for it in sorted(rough, key=lambda it: rough[it].error)[:1]}
        for partner, old in olds.items():
            if found := distance(old, new):
                matches[value] = partner, found
    return matches


def _altered(a: Run, b: Run, matches: Matches) -> Iterator[Node]:
    """The weights that the other run has nowhere, and the nodes that give another dtype."""

    def print_of(record: Record) -> tuple[Any, ...]:
        # It holds for a transposed weight too.
        summary = record.summary
        return summary.count, f"{summary.low:.7g} {summary.high:.7g} {summary.deviation:.5g}"

    known = {print_of(record) for place, record in a._values.items() if a.model[place.id].kind == "constant"}
    for place, record in b._values.items():
        node, match = b.model[place.id], matches.get(place.value_in(b.model))
        if node.kind == "constant":
            if is_real(record) and record.summary.count > 1 and print_of(record) not in known:
                yield node
        elif record.quantization or (match and (old := _record(a, match[0])) and old.dtype != record.dtype):
            partner = match and _record(a, match[0])
            if not partner or (partner.dtype, partner.quantization) != (record.dtype, record.quantization):
                yield node
