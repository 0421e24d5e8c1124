"""A cast that changes nothing returns its operand itself, and export then routes every later use of that
tensor through the cast. A residual connection would seem to leave the norm that it really goes round.
"""

from collections.abc import Hashable

import torch
from torch import fx

from opscope.formats.pytorch.marks import PLACE, Seen

_aten = torch.ops.aten
_CASTS = (_aten.to.dtype, _aten.to.device, _aten.to.dtype_layout)


def bypass_idle_casts(graph: fx.Graph) -> None:
    """Give the original tensor back to the users outside the module that cast it for its own use."""
    for cast in graph.nodes:
        if cast.target in _CASTS and _changes_nothing(cast):
            modules = _modules(cast)
            outside = [user for user in cast.users if _modules(user)[: len(modules)] != modules]
            if any(user.users for user in cast.users if user not in outside):
                for user in outside:
                    user.replace_input_with(cast, cast.all_input_nodes[0])


def _modules(node: fx.Node) -> list[Hashable]:
    return list(node.meta[PLACE].calls if PLACE in node.meta else node.meta.get("nn_module_stack") or ())


def _changes_nothing(cast: fx.Node) -> bool:
    before, after = cast.all_input_nodes[0].meta.get("val"), cast.meta.get("val")
    asks_for_copy = any(argument is True for argument in (*cast.args, *cast.kwargs.values()))
    return (
        isinstance(before, torch.Tensor | Seen)
        and isinstance(after, torch.Tensor | Seen)
        and not asks_for_copy
        and "memory_format" not in cast.kwargs
        and (before.dtype, before.device) == (after.dtype, after.device)
    )
