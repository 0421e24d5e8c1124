"""Parameters, MACs and activation bytes as series, counted by the code that counts for `cost`."""

from collections import Counter
from typing import NamedTuple

from opscope.analysis.cost.figures import Alike, Gaps
from opscope.analysis.cost.running import Row, count_functions
from opscope.analysis.cost.weights import count_weights
from opscope.analysis.dims import Dims, assumed_dims, at_sizes, dims_text, usual_dims
from opscope.ir import Model, Node
from opscope.ir.model import walk
from opscope.ir.order import first_mentions
from opscope.operators.sizes import UNNAMED
from opscope.pages.series import Series

# Inferring a model's shapes again takes about as long as loading it, so a larger one must ask for it.
_MOST_NODES_INFERRED_UNASKED = 2000


class _Work(NamedTuple):
    # The model that was counted: the page's own, or its copy at `dims`.
    model: Model
    dims: Dims
    rows: list[Row]
    gaps: Gaps


def cost_series(model: Model, dims: Dims | None, alike: Alike) -> list[Series]:
    """The main function's readings add up to `cost`. Another function's are those of one call of it.

    What `dims` leaves open gets a usual size. `alike` lets each kind of node be counted once.
    """
    work = _work_at_usual_sizes(model, alike) if dims is None else _work_inferred(model, dims)
    weight_gaps: Gaps = {}
    params = _parameters(model, weight_gaps, alike)
    note = f"at {dims_text(work.dims)}" if work.dims else ""
    return [
        Series(
            "params",
            "Parameters",
            params,
            unit="count",
            noun="params",
            label="params",
            partial=_partial(model, weight_gaps, "params"),
        ),
        *_trainable(model, params),
        Series(
            "macs",
            "MACs",
            {row.node.id: row.macs for row in work.rows if row.macs},
            unit="count",
            noun="MACs",
            note=note,
            partial=_partial(work.model, work.gaps, "macs"),
        ),
        Series(
            "memory",
            "Activation bytes",
            {row.node.id: row.activation_bytes for row in work.rows if row.activation_bytes},
            unit="bytes",
            note=note,
            label="memory",
            partial=_partial(work.model, work.gaps, "activation_bytes"),
        ),
    ]


def _trainable(model: Model, params: dict[str, int]) -> list[Series]:
    """Only where some parameters are frozen."""
    frozen = model._remarks.frozen
    if not frozen:
        return []
    counts = {id: 0 if id in frozen else count for id, count in params.items()}
    return [
        Series("trainable", "Trainable parameters", counts, unit="count", noun="trainable", label="trainable")
    ]


def _work_at_usual_sizes(model: Model, alike: Alike) -> _Work:
    """Where every shape is a formula of the inputs' symbols, that needs no second inference."""
    dims = usual_dims(model)
    symbols = {name: size for name, size in dims.items() if isinstance(size, int) and name != UNNAMED}
    gaps: Gaps = {}
    rows = count_functions(model, symbols, gaps, alike)
    if dims and gaps and len(model.nodes()) <= _MOST_NODES_INFERRED_UNASKED:
        return _work_inferred(model, {})
    return _Work(model, dims, rows, gaps)


def _work_inferred(model: Model, given: Dims) -> _Work:
    dims = assumed_dims(model, given)
    sized = at_sizes(model, dims)
    gaps: Gaps = {}
    return _Work(sized, dims, count_functions(sized, {}, gaps, id), gaps)


def _parameters(model: Model, gaps: Gaps, alike: Alike) -> dict[str, int]:
    """A weight of another function counts there, and in the main function at the call that first needs it."""
    mentions = first_mentions(model, model.main)
    sites = set(mentions.values())
    in_main = set(walk(model.main)) if sites else set()
    counts: Counter[str] = Counter()
    for weight in count_weights(model, mentions, gaps, alike):
        is_elsewhere = weight.holder in sites and weight.node not in in_main
        counts[weight.holder.id if is_elsewhere else weight.node.id] += weight.figures.params
    main = model.main
    for function in model.functions.values():
        for weight in () if function is main else count_weights(model, {}, gaps, alike, function):
            counts[weight.node.id] += weight.figures.params
    return +counts


def _partial(model: Model, gaps: Gaps, figure: str) -> list[str]:
    """The nodes that lack a part of `figure`, and the calls that lead to one."""
    nodes = [node for node, reasons in gaps.items() if figure in reasons]
    if nodes and len(model.functions) > 1:
        homes = {node: name for name, function in model.functions.items() for node in walk(function)}
        calls: dict[str | None, list[Node]] = {}
        for node in homes:
            if node.kind == "call":
                calls.setdefault(node.callee, []).append(node)
        for node in nodes:
            nodes += calls.pop(homes[node], ())
    return list(dict.fromkeys(node.id for node in nodes))
