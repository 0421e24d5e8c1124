"""A part of a model that a reader knows by name."""

from dataclasses import dataclass

from opscope.ir import Node


@dataclass(frozen=True, slots=True)
class Routing:
    """Of `count` experts, which have `params` parameters together, each token meets `chosen`."""

    count: int
    chosen: int
    params: int

    @property
    def idle_params(self) -> int:
        """What to take from a model's parameters to leave the active ones."""
        return self.params - self.params * self.chosen // self.count


@dataclass(slots=True, eq=False)
class Concept:
    # The word of `block:KIND`.
    kind: str
    title: str
    # One of the operators' families, for the tint.
    family: str
    detail: str = ""
    # Further words that `block:` finds.
    tags: tuple[str, ...] = ()
    # Whether it reads as one box.
    is_atom: bool = True
    routing: Routing | None = None
    # Data nodes of one graph, in execution order. No path leaves them and comes back.
    nodes: tuple[Node, ...] = ()
    # Those that make it what it is.
    core: tuple[Node, ...] = ()
