"""`cost`: parameters, bytes and multiply-accumulates of one run of a model's main function.

Every figure is held by one node and one innermost scope, so the nodes add up to the total. What cannot
be counted adds nothing and is listed. Linear in the model.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from opscope.analysis.cost.figures import NOTHING, TITLES, Figures, Gaps
from opscope.analysis.cost.report import Report, make_report, reasons_text
from opscope.analysis.cost.running import count_run
from opscope.analysis.cost.weights import Weight, applier_of, count_weights
from opscope.analysis.dims import (
    MOST_NAMES_LISTED,
    Dims,
    Sized,
    checked_dims,
    dims_text,
    listed,
    sized,
    usual_dims,
)
from opscope.formats import format_of
from opscope.ir import Model, Node, Scope
from opscope.ir.collector import collector_paused
from opscope.ir.errors import WrongTypeError, quoted
from opscope.ir.limits import MAX_NESTING
from opscope.ir.model import walk
from opscope.ir.order import first_mentions
from opscope.ir.scopes import scope_path
from opscope.loading import load
from opscope.operators.parameters import has_unstored_kernels


@dataclass(frozen=True, repr=False)
class Cost:
    """The totals, and the same four figures for each node id and each dotted scope path. Prints as a table.

    `by_node` has the main function's nodes: a weight counts at its first reader and a callee at each call.
    `by_scope` is cumulative. `uncounted` says for each node id which figures are missing, and why.
    """

    params: int
    weight_bytes: int
    macs: int
    activation_bytes: int
    by_node: dict[str, Figures]
    by_scope: dict[str, Figures]
    uncounted: dict[str, str]
    _report: Report = field(compare=False)
    # Those of `params` that training changes. None where the format does not tell.
    trainable_params: int | None = None

    def __repr__(self) -> str:
        return self._report.text()

    def _repr_html_(self) -> str:
        return self._report.html()


def cost(model: Any, dims: Dims | None = None) -> Cost:
    """Count one run of `model`. `dims` gives sizes to its symbolic dimensions, as in `{"seq": 128}`.

    An input's name takes its whole shape, as in `{"x": (1, 3, 48, 160)}`. The name `"?"` stands for every
    dimension of an input that has none, such as a TFLite model's batch.
    """
    _check_not_inputs(dims)
    model = load(model)
    with collector_paused():
        given = checked_dims(model, dims)
        return _count(sized(model, given), dims_text(given))


def _check_not_inputs(dims: Any) -> None:
    """Before the model is loaded, which would only say that it lacks inputs."""
    sizes = dims.values() if isinstance(dims, Mapping) else ()
    if not isinstance(dims, Mapping | None) or any(getattr(size, "ndim", 0) > 1 for size in sizes):
        raise WrongTypeError(
            f'dims must be a mapping such as {{"seq": 128}}, not {type(dims).__name__}'
            f"{' of tensors' if sizes else ''}. Example inputs go to load: cost(load(model, inputs))"
        )


def _count(at_sizes: Sized, given: str) -> Cost:
    model = at_sizes.model
    gaps: Gaps = {}
    mentions = first_mentions(model, model.main)
    weights = list(count_weights(model, mentions, gaps))
    shares = [
        *((weight.holder, weight.scope, weight.figures) for weight in weights),
        *((node, node.scope, Figures(0, 0, *counts)) for node, *counts in count_run(model, {}, gaps)),
    ]
    for id, reason in at_sizes.misfits.items():
        unfit = f"the model cannot run at these sizes, as {reason}"
        gaps[model[id]] = gaps.get(model[id], {}) | {"macs": unfit, "activation_bytes": unfit}
    by_node = dict.fromkeys(walk(model.main), NOTHING)
    innermost = dict.fromkeys(
        (node.scope[:MAX_NESTING] for node in by_node if node.kind != "constant"), NOTHING
    )
    for node, scope, figures in shares:
        by_node[node] += figures
        innermost[scope[:MAX_NESTING]] = innermost.get(scope[:MAX_NESTING], NOTHING) + figures
    total = sum(innermost.values(), NOTHING)

    title = f"Cost of {quoted(model.name)}" + (f" with {given}" if given else "")
    notes = _notes(model, total, mentions, gaps)
    frozen, trainable = model._remarks.frozen, None
    if frozen is not None:
        trainable = sum(weight.figures.params for weight in weights if weight.node.id not in frozen)
        if trainable < total.params:
            notes.append(
                f"{trainable:,} parameters are trainable, and {total.params - trainable:,} are frozen."
            )
    return Cost(
        total.params,
        total.weight_bytes,
        total.macs,
        total.activation_bytes,
        {node.id: figures for node, figures in by_node.items()},
        _by_path(innermost),
        {node.id: reasons_text(gaps[node]) for node in model.nodes() if node in gaps},
        make_report(
            title, innermost, _as_applied(model, by_node, weights), _missing(model, gaps), gaps, notes
        ),
        trainable,
    )


def _as_applied(model: Model, by_node: dict[Node, Figures], weights: list[Weight]) -> dict[Node, Figures]:
    """For the table by operator, where a weight belongs in the row of its MatMul and not of its Transpose."""
    applied = {
        node: Figures(0, 0, it.macs, it.activation_bytes) if it.params or it.weight_bytes else it
        for node, it in by_node.items()
    }
    for weight in weights:
        applied[applier_of(model, weight)] += weight.figures
    return applied


def _missing(model: Model, gaps: Gaps) -> dict[Node, Figures]:
    """For nodes of the main function, 1 for each figure that lacks a part, there or in what they call."""
    sites: dict[str, list[Node]] = {name: [] for name in model.functions}
    homes = {node: name for name, graph in model.functions.items() for node in walk(graph)} if gaps else {}
    for node in homes:
        if node.callee is not None:
            sites[node.callee].append(node)
    missing: dict[Node, Figures] = {}
    main = model.main.name
    for figure in TITLES:
        reached, told = [node for node in gaps if figure in gaps[node]], {main}
        for node in reached:
            if homes[node] == main:
                missing[node] = missing.get(node, NOTHING) + Figures(**{figure: 1})
            elif homes[node] not in told:
                told.add(homes[node])
                reached += sites[homes[node]]
    return missing


def _by_path(innermost: dict[Scope, Figures]) -> dict[str, Figures]:
    """Every prefix of a path, so that a list such as `layers` has an entry beside `layers.0`."""
    totals: dict[str, Figures] = {}
    for scope, figures in innermost.items():
        parts = scope_path(scope).split(".", 2 * MAX_NESTING) if scope else []
        for depth in range(1, len(parts) + 1):
            path = ".".join(parts[:depth])
            totals[path] = totals.get(path, NOTHING) + figures
    return totals


def _notes(model: Model, total: Figures, mentions: dict[str, Node], gaps: Gaps) -> list[str]:
    main, notes = model.main, []
    if model._remarks.failure is not None and not main.outputs:
        notes.append("The model fails on these inputs: only what ran is counted.")
    elif model._remarks.decisions:
        notes.append("This is one run's path: other values may cost more or less.")
    if gaps and (missing := list(usual_dims(model).items())):
        example = ", ".join(f"{quoted(name)}: {size}" for name, size in missing[:MOST_NAMES_LISTED])
        notes.append(f"Give the inputs' sizes, as in dims={{{example}}}.")
    unused = [name for name, graph in model.functions.items() if graph is not main and name not in mentions]
    if unused:
        notes.append(f"Not counted, as {quoted(main.name)} never calls them: the functions {listed(unused)}.")
    if (total.macs and not total.params) or has_unstored_kernels(model):
        advice = format_of(model).binding_advice
        notes.append(
            f"Weights that are inputs or are made at run time do not count as parameters. {advice}".strip()
        )
    return notes
