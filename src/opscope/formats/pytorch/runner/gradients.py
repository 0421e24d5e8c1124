"""The gradient of every value, taken as the backward pass goes by. No `.grad` is written."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.autograd.graph import GradientEdge, get_gradient_edge
from torch.utils.weak import WeakIdKeyDictionary

from opscope.formats.pytorch.runner.arrays import array_of
from opscope.formats.runner import Witness
from opscope.ir import OpscopeError
from opscope.ir.errors import printable


class _View(NamedTuple):
    key: Hashable
    # Where the gradient of its base, as that was then, comes in.
    edge: GradientEdge
    # Its size, strides and offset in its base.
    place: tuple[Any, ...]


class Gradients:
    def __init__(self, witness: Witness) -> None:
        self._witness = witness
        self._leaves: dict[Hashable, torch.Tensor] = {}
        self._views: Any = WeakIdKeyDictionary()
        self._is_listening = False

    def add_input(self, key: Hashable, tensor: torch.Tensor) -> None:
        """`tensor` is a copy. It gets a history, and does not become a leaf, so the model may write to it."""
        if tensor.is_floating_point() and tensor.layout == torch.strided:
            one = torch.ones((), dtype=tensor.dtype, device=tensor.device, requires_grad=True)
            self._leaves[key, "origin"] = one
            self.add_result(key, tensor.mul_(one))

    def add_weight(self, key: Hashable, tensor: torch.Tensor) -> None:
        if tensor.requires_grad:
            self._leaves[key] = tensor

    def add_result(self, key: Hashable, tensor: Any, is_written: bool = False) -> None:
        if not isinstance(tensor, torch.Tensor) or not tensor.requires_grad:
            return
        # A write to a view gives it a new history, which passes by its hooks. Its base's are still called.
        if is_written and (view := self._views.pop(tensor, None)):
            view.edge.node.register_prehook(partial(self._take_from_base, view))
        if tensor.is_leaf:
            self._leaves[key] = tensor
            return
        tensor.register_hook(partial(self._take, key))
        base = tensor._base
        if (
            base is not None
            and base.grad_fn is not None
            and base.is_contiguous()
            and base.dtype == tensor.dtype
        ):
            place = tensor.shape, tensor.stride(), tensor.storage_offset() - base.storage_offset()
            self._views[tensor] = _View(key, get_gradient_edge(base), place)

    def _take(self, key: Hashable, gradient: torch.Tensor | None) -> None:
        # The model's own backward pass, inside its forward, is not that of the loss.
        if self._is_listening and (array := array_of(gradient)) is not None:
            self._witness.saw_gradient(key, array)

    def _take_from_base(self, view: _View, gradients: tuple[torch.Tensor | None, ...]) -> None:
        if (whole := gradients[view.edge.output_nr]) is not None:
            self._take(view.key, whole.clone(memory_format=torch.contiguous_format).as_strided(*view.place))

    def go_backward(self, loss: Callable[[Any], Any], result: Any) -> float:
        try:
            with torch.enable_grad():
                number = loss(result)
        except Exception as error:
            raise OpscopeError(
                f"the loss failed on the model's result: {printable(repr(error), 600)}"
            ) from error
        if not isinstance(number, torch.Tensor) or number.numel() != 1:
            got = (
                f"{number.numel():,} numbers"
                if isinstance(number, torch.Tensor)
                else f"a {type(number).__name__}"
            )
            raise OpscopeError(f"the loss must give a tensor of one number, as y.sum() does, and gave {got}")
        if number.requires_grad and self._leaves:
            self._is_listening = True
            try:
                found = torch.autograd.grad(number, list(self._leaves.values()), allow_unused=True)
            except RuntimeError as error:
                raise OpscopeError(f"the backward pass failed: {printable(str(error), 600)}") from error
            for key, gradient in zip(self._leaves, found, strict=True):
                self._take(key, gradient)
        return float(number.detach())
