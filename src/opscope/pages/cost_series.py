"""Parameters, MACs and activation bytes as series, counted by the code that counts for `cost`."""

from collections import Counter
from collections.abc import Iterable
from itertools import compress
from typing import Any, NamedTuple

from opscope.analysis.cost.figures import Alike, Gaps
from opscope.analysis.cost.running import Row, count_functions
from opscope.analysis.cost.weights import count_weights
from opscope.analysis.dims import Dims, at_assumed_sizes, brief_dims_text, usual_dims
from opscope.ir import Graph, Model, Node, Value
from opscope.ir.model import walk
from opscope.ir.order import first_mentions
from opscope.operators.sizes import UNNAMED
from opscope.pages.series import Series, encode_series

# Inferring a model's shapes again takes about as long as loading it, so a larger one does so only for MACs.
_MOST_NODES_INFERRED_UNASKED = 2000


class _Work(NamedTuple):
    # The model that was counted: the page's own, or its copy at `dims`.
    model: Model
    dims: Dims
    rows: list[Row]
    gaps: Gaps
    # For each node of the page, the id of the node that was counted for it: its own, or a twin's.
    counted: list[str]


class _Nodes:
    """A page's nodes with their forms. Nodes of one form cost the same, wherever each runs just once."""

    def __init__(self, model: Model, nodes: list[Node], ids: list[str], form_of: list[int]) -> None:
        self.nodes, self.ids, self.form_of = nodes, ids, form_of
        self.samples = dict(zip(form_of, nodes, strict=True))
        is_plain = not any(node.regions or node.kind == "call" for node in self.samples.values())
        # Then one node of each form is all that need be looked at.
        self.is_flat = is_plain and len(model.functions) == 1

    def alike(self) -> Alike:
        return dict(zip(self.nodes, self.form_of, strict=True)).__getitem__


def encode_costs(
    model: Model, dims: Dims | None, nodes: list[Node], ids: list[str], form_of: list[int]
) -> list[dict[str, Any]]:
    """The main function's readings add up to `cost`. Another function's are those of one call of it.

    What `dims` leaves open gets a usual size.
    """
    page = _Nodes(model, nodes, ids, form_of)
    work = _work_at_usual_sizes(model, page) if dims is None else _work_inferred(model, page, dims)
    note = f"at {brief_dims_text(model, work.dims)}" if work.dims else ""
    macs = Series(
        "macs",
        "MACs",
        {row.node.id: row.macs for row in work.rows if row.macs},
        unit="count",
        noun="MACs",
        note=note,
        partial=_partial(work.model, work.gaps, "macs"),
    )
    memory = Series(
        "memory",
        "Activation bytes",
        {row.node.id: row.activation_bytes for row in work.rows if row.activation_bytes},
        unit="bytes",
        note=note,
        label="memory",
        partial=_partial(work.model, work.gaps, "activation_bytes"),
    )
    params = _parameters(model, page)
    weights = (encode_series(series, ids) for series in (params, *_trainable(model, params)))
    return [*weights, *(encode_series(series, work.counted) for series in (macs, memory))]


def _trainable(model: Model, params: Series) -> list[Series]:
    """Only where some parameters are frozen."""
    frozen = model._remarks.frozen
    if not frozen:
        return []
    counts = {id: 0 if id in frozen else count for id, count in params.nodes.items()}
    return [
        Series("trainable", "Trainable parameters", counts, unit="count", noun="trainable", label="trainable")
    ]


def _work_at_usual_sizes(model: Model, page: _Nodes) -> _Work:
    """Where every shape is a formula of the inputs' symbols, that needs no second inference."""
    dims = usual_dims(model)
    may_infer = bool(dims) and len(page.nodes) <= _MOST_NODES_INFERRED_UNASKED
    has_open_signal = any(_is_open_signal(value, dims) for value in model.main.inputs)
    if may_infer and has_open_signal:
        return _work_inferred(model, page, {})
    symbols = {name: size for name, size in dims.items() if isinstance(size, int) and name != UNNAMED}
    gaps: Gaps = {}
    if page.is_flat:
        rows = count_functions(model, [_graph_of(page.samples.values())], symbols, gaps, id)
        twins = {form: node.id for form, node in page.samples.items()}
        counted = list(map(twins.__getitem__, page.form_of))
    else:
        rows, counted = count_functions(model, _functions(model), symbols, gaps, page.alike()), page.ids
    # With named sizes of text alone, a size that has no formula nearly always depends on the data.
    may_gain = has_open_signal or any(None in (value.shape or ()) for value in model.main.inputs)
    lacks_macs = may_gain and any("macs" in reasons for reasons in gaps.values())
    if lacks_macs or (may_infer and any(map(_lacks_a_size, gaps))):
        return _work_inferred(model, page, {})
    return _Work(model, dims, rows, gaps, counted)


def _lacks_a_size(node: Node) -> bool:
    """Of a tensor. A sequence has no size at any `dims`."""
    return not all(value.type.startswith("sequence") for value in node.outputs)


def _is_open_signal(value: Value, dims: Dims) -> bool:
    """Sound or an image of any size. Only inference tells whether its strides can take the usual one."""
    is_open = not all(isinstance(dim, int) for dim in (value.shape or ())[1:])
    is_empty_cache = any(dims.get(dim) == 0 for dim in value.shape or () if isinstance(dim, str))
    return is_open and not is_empty_cache and value.dtype not in ("int32", "int64", "bool")


def _work_inferred(model: Model, page: _Nodes, given: Dims) -> _Work:
    dims, sized = at_assumed_sizes(model, given)
    gaps: Gaps = {}
    return _Work(sized, dims, count_functions(sized, _functions(sized), {}, gaps, id), gaps, page.ids)


def _functions(model: Model) -> list[Graph]:
    return list(dict.fromkeys([model.main, *model.functions.values()]))


def _graph_of(nodes: Iterable[Node]) -> Graph:
    graph = Graph("")
    graph.nodes = list(nodes)
    return graph


def _parameters(model: Model, page: _Nodes) -> Series:
    """A weight of another function counts there, and in the main function at the call that first needs it."""
    gaps: Gaps = {}
    counts: Counter[str] = Counter()
    if page.is_flat:
        weighty = {
            form
            for form, node in page.samples.items()
            if any(count_weights(model, {}, {}, id, _graph_of([node])))
        }
        pairs = compress(zip(page.nodes, page.form_of, strict=True), map(weighty.__contains__, page.form_of))
        forms = dict(pairs)
        for weight in count_weights(model, {}, gaps, forms.__getitem__, _graph_of(forms)):
            counts[weight.node.id] += weight.figures.params
    else:
        (main, *others), alike = _functions(model), page.alike()
        in_main = set(walk(main))
        for weight in count_weights(model, first_mentions(model, main), gaps, alike):
            counts[(weight.node if weight.node in in_main else weight.holder).id] += weight.figures.params
        for function in others:
            for weight in count_weights(model, {}, gaps, alike, function):
                counts[weight.node.id] += weight.figures.params
    partial = _partial(model, gaps, "params")
    return Series(
        "params", "Parameters", +counts, unit="count", noun="params", label="params", partial=partial
    )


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
