"""The four figures of a node or scope, and the record of what could not be counted."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from opscope.ir import Node

TITLES = {
    "params": "parameters",
    "weight_bytes": "weight bytes",
    "macs": "MACs",
    "activation_bytes": "activation bytes",
}


@dataclass(frozen=True, slots=True)
class Figures:
    """Parameters, their bytes as stored, multiply-accumulates, and the bytes of every operator's results."""

    params: int = 0
    weight_bytes: int = 0
    macs: int = 0
    activation_bytes: int = 0

    def __add__(self, other: "Figures") -> "Figures":
        if self is NOTHING:
            return other
        return Figures(
            self.params + other.params,
            self.weight_bytes + other.weight_bytes,
            self.macs + other.macs,
            self.activation_bytes + other.activation_bytes,
        )


NOTHING = Figures()

# For each node, why a figure (a key of TITLES) is missing or partial.
Gaps = dict[Node, dict[str, str]]
# Equal for nodes that are known to cost the same, of which only one need be counted.
Alike = Callable[[Node], Hashable]
