"""What a reader knows of a model's structure and leaves for `structure` to use."""

from dataclasses import dataclass
from typing import Literal

from opscope.ir.model import Graph, Node


@dataclass(frozen=True)
class NamedWeights:
    """A function whose operators have no scopes, but whose weights may have telling names."""

    function: Graph
    weights: list[Node]
    # Paths, as exporters keep them, or flattened with underscores, as compilers do.
    spelling: Literal["paths", "flattened"]
    # Whether the names must tell blocks to be used at all: a frame round each layer says little.
    needs_blocks: bool = False
