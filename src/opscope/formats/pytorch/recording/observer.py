"""The hook by which others see a run's real values."""

from typing import Any

import torch
from torch import fx


class Observer:
    """Nothing is recorded during these calls. `Recording.nodes` gives the model's node for a key."""

    def begin(self) -> None:
        """A pass starts. If it fails, another may follow in its place."""

    def given(self, key: fx.Node, tensor: torch.Tensor) -> None:
        """An input, a weight or a constant, before its first use."""

    def starts(self, key: fx.Node) -> None:
        """An operator is about to run."""

    def ran(self, key: fx.Node, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        """An operator has returned, and nothing has written to its result yet."""

    def finish(self, result: Any) -> None:
        """The model has returned. Its buffers and the random state are still as it left them."""
