"""Putting back what a run does to tensors that were there before it. Only what it writes to is copied."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import nn


class _Held(NamedTuple):
    tensor: torch.Tensor
    data: torch.Tensor
    gradient: torch.Tensor | None
    requires_grad: bool
    version: int | None


class Undo:
    def __init__(self) -> None:
        self._held: dict[int, _Held] = {}
        self._contents: dict[int, tuple[torch.UntypedStorage, torch.UntypedStorage]] = {}

    def watch(self, tensors: Iterable[torch.Tensor]) -> None:
        """For changes that no operator makes: `weight.data = ...`, `requires_grad_`, a gradient."""
        for tensor in tensors:
            if id(tensor) not in self._held and tensor.is_leaf and not nn.parameter.is_lazy(tensor):
                version = None if tensor.is_inference() else tensor._version
                self._held[id(tensor)] = _Held(
                    tensor, tensor.data, tensor.grad, tensor.requires_grad, version
                )
                if tensor.grad is not None:
                    tensor.grad = None

    def before_write(self, tensor: torch.Tensor) -> None:
        self.watch([tensor])
        if torch._C._has_storage(tensor) and not tensor.is_meta:
            storage = tensor.untyped_storage()
            if storage._cdata not in self._contents:
                self._contents[storage._cdata] = storage, storage.clone()

    def restore(self) -> None:
        for storage, content in self._contents.values():
            now, before = _bytes(storage)[: content.nbytes()], _bytes(content)
            # Memory that was only lent to NumPy may be read-only.
            if not now.equal(before):
                now.copy_(before)
        for tensor, data, gradient, requires_grad, version in self._held.values():
            if not tensor.is_leaf:
                tensor.detach_()
            if _is_moved(tensor, data):
                tensor.data = data
            if tensor.requires_grad != requires_grad:
                tensor.requires_grad = requires_grad
            if tensor.grad is not gradient:
                tensor.grad = gradient
            # A backward pass that is still to come checks that what it saved has not changed.
            if version is not None and tensor._version != version:
                torch._C._autograd._unsafe_set_version_counter((tensor,), (version,))


def _bytes(storage: torch.UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _is_moved(tensor: torch.Tensor, data: torch.Tensor) -> bool:
    if type(data) is not torch.Tensor or data.layout is not torch.strided or data.is_nested:
        return False
    return (tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype) != (
        data.data_ptr(),
        data.shape,
        data.stride(),
        data.dtype,
    )
