"""Values for a run on the meta device: what does not depend on a weight is also computed on the CPU.

A model can then branch on its mask, or take sizes from its inputs, with no weight in memory.
"""

from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils.weak import WeakTensorKeyDictionary

_MOST_ELEMENTS = 1 << 22
# The operand of which each reads only the shape or the dtype.
_MEASURED = dict.fromkeys(("expand_as", "view_as", "reshape_as", "type_as"), 1) | dict.fromkeys(
    ("zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full"), 0
)


class Shadows:
    def __init__(self) -> None:
        self._real = WeakTensorKeyDictionary()
        # Storages that have taken values which are not known. Holding one keeps its identity.
        self._spoiled: dict[int, torch.UntypedStorage] = {}

    def add(self, tensor: torch.Tensor, real: torch.Tensor) -> None:
        self._real[tensor] = real

    def add_new(self, tensor: torch.Tensor, real: torch.Tensor) -> None:
        """For one that was made from Python's values, whatever operators that has taken."""
        self._spoiled.pop(tensor.untyped_storage()._cdata, None)
        self.add(tensor, real)

    def real(self, value: Any) -> Any:
        """`value` with its values, if they are known."""
        if isinstance(value, torch.device):
            return torch.device("cpu")
        if not _is_meta(value) or (self._spoiled and value.untyped_storage()._cdata in self._spoiled):
            return value
        return self._real.get(value, value)

    def run(self, operator: Any, args: Any, kwargs: Any, needs_values: bool, written: list[Any]) -> Any:
        real_args, real_kwargs = pytree.tree_map(self.real, (args, kwargs))
        real_args = _with_stand_in(operator, real_args)
        is_known = not any(map(_is_meta, pytree.tree_leaves((real_args, real_kwargs))))
        if needs_values:
            real = operator(*real_args, **real_kwargs)
            is_here = any(map(_is_meta, pytree.tree_leaves(args)))
            result = (
                pytree.tree_map_only(torch.Tensor, lambda each: each.to("meta"), real) if is_here else real
            )
        else:
            args, kwargs = self._moved(args, kwargs, written)
            result = operator(*args, **kwargs)
            tensors = [each for each in pytree.tree_leaves(result) if _is_meta(each)]
            if not (is_known and tensors and all(each.numel() <= _MOST_ELEMENTS for each in tensors)):
                self._spoil(written)
                return result
            try:
                real = operator(*real_args, **real_kwargs)
            except (RuntimeError, IndexError):  # Some operators have no kernel for the CPU.
                self._spoil(written)
                return result
        for tensor, shadow in zip(pytree.tree_leaves(result), pytree.tree_leaves(real), strict=True):
            if _is_meta(tensor) and not shadow.is_meta:
                self.add(tensor, shadow)
        return result

    def _moved(self, args: Any, kwargs: Any, written: list[Any]) -> Any:
        """Code that was written for the CPU makes tensors there, and mixes them with the weights."""
        if not any(map(_is_meta, pytree.tree_leaves((args, kwargs)))):
            return args, kwargs
        stays = set(written)
        return pytree.tree_map_only(
            torch.Tensor,
            lambda each: each.to("meta") if each.dim() and each not in stays else each,
            (args, kwargs),
        )

    def _spoil(self, written: list[Any]) -> None:
        for storage in (tensor.untyped_storage() for tensor in written if _is_meta(tensor)):
            self._spoiled[storage._cdata] = storage


def _with_stand_in(operator: Any, args: Any) -> Any:
    at = _MEASURED.get(operator.__name__.partition(".")[0])
    if at is None or not _is_meta(args[at]):
        return args
    stand_in = torch.empty((), dtype=args[at].dtype, device="cpu").expand(args[at].shape)
    return (*args[:at], stand_in, *args[at + 1 :])


def _is_meta(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_meta
