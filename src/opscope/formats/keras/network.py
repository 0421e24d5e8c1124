"""Layers and their calls, as a live model and a file both tell them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from opscope.ir import Shape
from opscope.ir.limits import check_node_count

# The domains of nodes. A layer of Keras's own has none.
OPERATION = "keras.ops"
CUSTOM = "custom"
_MOST_AXES = 64


@dataclass(eq=False)
class Tensor:
    """With its type as far as Keras states it."""

    shape: Shape | None = None
    dtype: str = ""
    # The shape that its reader was built for. That may have been in another model, or with a batch.
    built_for: Shape | None = None


@dataclass(eq=False)
class Weight:
    # Its path within its layer: `kernel`, `query/bias`.
    role: str
    dtype: str
    shape: tuple[int, ...]
    data: Callable[[], Any]
    # False for moving statistics and other state.
    is_learned: bool = True
    is_frozen: bool = False


@dataclass(eq=False)
class Literal:
    """An array among the arguments of a call."""

    array: Any


@dataclass(eq=False)
class Layer:
    """Or an operation of `keras.ops`."""

    name: str
    op: str
    domain: str
    attrs: dict[str, Any]
    weights: list[Weight] = field(default_factory=list)
    # Keras's own object.
    live: Any = None


@dataclass(eq=False)
class Call:
    """Tensors, weights and literals may lie at any depth of the arguments."""

    layer: Layer
    args: list[Any]
    kwargs: dict[str, Any]
    outputs: list[Tensor]
    # What a nested model does. Its inputs are the first tensors among the arguments.
    body: "Network | None" = None


@dataclass(eq=False)
class Network:
    inputs: dict[Tensor, str]
    # Each after those that feed it.
    calls: list[Call]
    outputs: list[tuple[str, Tensor]]
    # How many calls it makes in all.
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.size = sum(1 + (call.body.size if call.body else 0) for call in self.calls)
        check_node_count(self.size)


def is_shape(sizes: Sequence[Any]) -> bool:
    """Whether a tensor can have it. A file's sizes could otherwise grow from layer to layer without bound."""
    return len(sizes) <= _MOST_AXES and all(
        size is None or (type(size) is int and 0 <= size < 2**63) for size in sizes
    )


def leaves(item: Any) -> Iterator[Any]:
    """In the order of `keras.tree.flatten`, which sorts a dict."""
    if isinstance(item, Mapping):
        item = [item[key] for key in sorted(item, key=str)]
    if isinstance(item, list | tuple):
        for part in item:
            yield from leaves(part)
    else:
        yield item


def mapped(item: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(item, Mapping):
        return {key: mapped(part, convert) for key, part in item.items()}
    if isinstance(item, list | tuple):
        parts = [mapped(part, convert) for part in item]
        return parts if isinstance(item, list) else tuple(parts)
    return convert(item)


def tensors_in(*items: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(items) if isinstance(leaf, Tensor)]
