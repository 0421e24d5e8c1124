"""`split`: a model as a pipeline of stages."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from numbers import Integral
from typing import Any

from opscope.analysis.dims import Dims
from opscope.analysis.split.balance import balanced_cuts
from opscope.analysis.split.cuts import CutConfig, Operators
from opscope.analysis.split.sequence import assign_stages, sequence_of
from opscope.analysis.split.sizes import Sizes
from opscope.analysis.split.stages import Connection, Partition
from opscope.formats import FORMATS, format_of
from opscope.ir import Model, Node, OpscopeError
from opscope.ir.collector import collector_paused
from opscope.ir.errors import printable, quoted
from opscope.loading import load

Cut = Mapping[str, Any] | Node | str

_MOST_PRINTED_STAGES = 16


class Split:
    """A model cut into stages. Get one from `opscope.split`.

    `stages` are Models, in the order in which they run. `connections` has one entry for each input of
    each stage, then one for each output of the model. `cuts` gives the same split when passed to `split`.
    """

    def __init__(self, partition: Partition, cuts: list[CutConfig], sizes: Sizes) -> None:
        self.cuts = cuts
        self.stages: list[Model] = [partition.stage_model(stage) for stage in range(len(cuts) + 1)]
        self.connections: list[Connection] = list(partition.connections(sizes.bytes))
        self._partition = partition
        self._sizes = sizes

    def runnable(self) -> list[Any]:
        """Each stage in the form that the model's own framework runs."""
        model = self._partition.model
        write_stage = format_of(model).write_stage
        if write_stage is None:
            *others, last = (format.title for format in FORMATS.values() if format.write_stage)
            raise OpscopeError(
                f"stages can be made runnable for {', '.join(others)} and {last}, and this model's "
                f"format is {quoted(model.format)}. Its .stages can still be shown and examined"
            )
        if model._source is None:
            raise OpscopeError(
                f"this model no longer has its {model.format} original, as when it is read from a RelayViz "
                "file. To get runnable stages, split the original with these .cuts"
            )
        return [write_stage(stage) for stage in self.stages]

    @cached_property
    def _costs(self) -> list[str]:
        return [self._sizes.cost_text(nodes) for nodes in self._partition.nodes]

    def _headline(self) -> str:
        if not self.cuts:
            return "1 stage"
        traffic = self._sizes.traffic_text(self._partition.crossing())
        return f"{len(self.stages):,} stages, {traffic} between them"

    def __repr__(self) -> str:
        lines = [f"Split of {quoted(self._partition.model.name)}: {self._headline()}"]
        for stage, cost in enumerate(self._costs[:_MOST_PRINTED_STAGES]):
            line = f"  stage {stage}: {cost}"
            if stage < len(self.cuts):
                cut = self.cuts[stage]
                line += f"; cut after {printable(cut['operator_name'])} {cut['operator_index']}"
            lines.append(line)
        if len(self.stages) > _MOST_PRINTED_STAGES:
            lines.append(f"  and {len(self.stages) - _MOST_PRINTED_STAGES:,} more")
        return "\n".join(lines)


def split(
    model: Any,
    cuts: Cut | Iterable[Cut] | None = None,
    *,
    stages: int | None = None,
    dims: Dims | None = None,
) -> Split:
    """Cut the main function of `model` after each of `cuts`, or into a number of balanced `stages`.

    A cut is a node, a node's id, or like `{"operator_name": "add", "operator_index": 1}`: the second
    `add` in depth-first post-order from the outputs, not counting those inside regions and functions.
    `dims` gives symbolic dimensions their sizes, for balancing and for the bytes of each connection.
    """
    if (cuts is None) == (stages is None):
        raise OpscopeError("give either the cuts or a number of stages, as in split(model, stages=4)")
    model = load(model)
    with collector_paused():
        sequence = sequence_of(model.main)
        operators = Operators(model, sequence)
        sizes = Sizes(model, dims)
        if stages is None:
            ends = operators.resolve(cuts)
        else:
            _check_stage_count(stages, len(operators.in_order))
            ends = balanced_cuts(sequence, int(stages), sizes.typical_macs, sizes.typical_bytes)
        partition = Partition(model, assign_stages(model, sequence, ends), len(ends) + 1)
        return Split(partition, [operators.config(node) for node in ends], sizes)


def _check_stage_count(stages: object, operators: int) -> None:
    if not isinstance(stages, Integral) or isinstance(stages, bool) or int(stages) < 1:
        raise OpscopeError(f"stages must be a whole number, 1 or more, not {printable(repr(stages))}")
    if int(stages) > operators:
        raise OpscopeError(
            f"stages={stages} would leave an empty stage, as the model's operators number {operators:,}"
        )
