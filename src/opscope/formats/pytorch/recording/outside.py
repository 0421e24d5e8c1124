"""Values that leave PyTorch as arrays or lists, and the gaps in the graph where they come back."""

from typing import Any

import numpy as np
import torch
from torch import fx

from opscope.formats.pytorch.marks import OPERATOR, UNRUNNABLE, Place, stand_in
from opscope.formats.pytorch.recording.tape import Origin, Read, Tape
from opscope.ir import Span


class Outside:
    """What happens there is not seen, so what comes back is joined to all that left since the last gap."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self.gaps: list[Read] = []
        self.departed: list[fx.Node] = []
        self._has_returned = False
        # By identity, which holding the array keeps.
        self._arrays: dict[int, tuple[Any, fx.Node]] = {}
        # The class of what the running constructor was given. `from_numpy` is not seen to be one.
        self.constructing_from: type | None = None

    def depart(self, node: fx.Node, array: Any) -> None:
        self._arrays[id(array)] = array, node
        self.departed = [node] if self._has_returned else [*self.departed, node]
        self._has_returned = False

    def node_of(self, array: Any) -> fx.Node | None:
        return self._arrays.get(id(array), (None, None))[1]

    def may_give_new_tensor(self) -> bool:
        kind = self.constructing_from or np.ndarray
        return bool(self.departed) and issubclass(kind, np.ndarray | np.generic | list)

    def come_back(self, tensor: torch.Tensor, place: Place, span: Span | None) -> fx.Node:
        gap = self.add_gap(self.departed, place, span)
        self._has_returned = True
        self._tape.set_result(gap, tensor, Origin.VARIABLE)
        # It may be the memory of an array that the model keeps.
        self._tape.own_memory.discard(gap.meta["val"].memory)
        return gap

    def add_gap(self, sources: list[fx.Node], place: Place, span: Span | None) -> fx.Node:
        through = "NumPy" if any(node.target == "numpy" for node in sources) else "Python"
        gap = self._tape.add_call(stand_in, "gap", (sources,), {}, place)
        gap.meta[OPERATOR], gap.meta[UNRUNNABLE] = through, f"goes through {through}"
        self.gaps.append(Read(gap, through, span))
        return gap
