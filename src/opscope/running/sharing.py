"""Kernels' times, shared out among the operators that they came from, so that nothing is lost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from opscope.formats.runner import Kernel
from opscope.ir import Model, Node, OpscopeError
from opscope.ir.errors import quoted
from opscope.structure.flow import Flow


class Fusion(NamedTuple):
    kernel: str
    ids: tuple[str, ...]
    seconds: float


def share_out(
    model: Model, kernels: Sequence[Kernel], macs: Mapping[str, int]
) -> tuple[dict[str, float], list[Fusion]]:
    """By node id. A kernel of several operators is shared by their MACs, or evenly if they have none."""
    seconds: dict[str, float] = defaultdict(float)
    fusions = []
    for kernel, nodes in zip(kernels, _placed(model, kernels), strict=True):
        weights = [macs.get(node.id, 0) for node in nodes]
        weights = weights if any(weights) else [1] * len(nodes)
        whole = sum(weights)
        for node, weight in zip(nodes, weights, strict=True):
            seconds[node.id] += kernel.seconds[0] * weight / whole
        if len(nodes) > 1:
            fusions.append(Fusion(kernel.name, tuple(node.id for node in nodes), kernel.seconds[0]))
    return {id: seconds[id] for id in model if id in seconds}, fusions


def _placed(model: Model, kernels: Sequence[Kernel]) -> list[Sequence[Node]]:
    """A kernel of unknown origin does what no other does between its neighbours, or else helps the next."""
    placed = [kernel.nodes for kernel in kernels]
    if all(placed):
        return placed
    flow = Flow(model, model.main)
    free = {node for node in flow.nodes if node.kind not in ("input", "output")}
    everything = [node for node in flow.nodes if node in free]
    free.difference_update(node for nodes in placed for node in nodes)
    if not everything:
        raise OpscopeError(f"{quoted(model.name)} has no operator to time")
    before: Sequence[Node] = [value.producer for value in model.main.inputs]
    start = 0
    while start < len(placed):
        end = next((at for at in range(start, len(placed)) if placed[at]), len(placed))
        if start < end:
            after = placed[end] if end < len(placed) else [it for it in flow.nodes if it.kind == "output"]
            ahead, behind = _reached(before, flow.users, free), _reached(after, flow.inputs, free)
            between = sorted((ahead & behind) or ahead or behind, key=flow.position.__getitem__)
            free.difference_update(between)
            fallback = placed[end] if end < len(placed) else placed[start - 1] if start else everything
            placed[start:end] = [between or fallback] * (end - start)
        before, start = placed[min(end, len(placed) - 1)], end + 1
    return placed


def _reached(starts: Sequence[Node], neighbours: Mapping[Node, list[Node]], free: set[Node]) -> set[Node]:
    reached: set[Node] = set()
    pending = list(starts)
    while pending:
        fresh = [node for node in neighbours.get(pending.pop(), ()) if node in free and node not in reached]
        reached.update(fresh)
        pending += fresh
    return reached
