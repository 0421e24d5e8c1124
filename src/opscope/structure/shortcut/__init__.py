"""A shortcut for deep models: the passes see a few of the equal layers, and the rest copy one of those.

It changes no result. Where the layers are not exactly equal, it is not taken.
"""

from opscope.ir import Graph, Model
from opscope.structure.groups import Group
from opscope.structure.passes import Findings, run_passes
from opscope.structure.shortcut.lengthening import lengthened
from opscope.structure.shortcut.period import find_period
from opscope.structure.shortcut.shortening import shortened

_FEWEST_NODES = 1000


def run_passes_on_few_layers(model: Model, function: Graph) -> tuple[list[Group], Findings] | None:
    if len(function.nodes) < _FEWEST_NODES or len(model.functions) > 1 or model._remarks.decisions:
        return None
    period = find_period(model, function)
    short = shortened(model, function, period) if period else None
    if period is None or short is None:
        return None
    groups, findings = run_passes(short.model, short.model.main)
    return lengthened(function, period, short, groups, findings)
