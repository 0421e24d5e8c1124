"""The calls of PyTorch's Python functions that no operator tells of: `numpy`, `tolist`, `torch.tensor`."""

from dataclasses import replace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from opscope.formats.pytorch.marks import EXPECTED, UNRUNNABLE
from opscope.formats.pytorch.recording.recorder import Recorder
from opscope.formats.pytorch.recording.tape import Origin, Read
from opscope.ir.errors import shortened

_LEAVING = {torch.Tensor.numpy: "numpy", torch.Tensor.__array__: "numpy", torch.Tensor.tolist: "tolist"}
# Each with the position of its data. An assignment makes a tensor of the number that it is given.
_CONSTRUCTORS = {torch.tensor: 0, torch.as_tensor: 0, torch.asarray: 0, torch.Tensor.new_tensor: 1}
_TAKING_DATA = {**_CONSTRUCTORS, torch.Tensor.__setitem__: 2}
_BACKWARD = (torch.autograd.grad, torch.autograd.backward, torch.Tensor.backward)
_PRINTING = (torch.Tensor.__repr__, torch.Tensor.__format__)
_SPECIAL = frozenset((*_LEAVING, *_TAKING_DATA, *_BACKWARD, *_PRINTING))
_LONGEST_OUTCOME = 24


class Functions(TorchFunctionMode):
    """Being there, it also keeps PyTorch's attention layers off their fused kernel."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.has_gone_backward = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        recorder, kwargs = self._recorder, kwargs or {}
        if torch._C._is_any_autocast_enabled() or torch._C._are_functorch_transforms_active():
            recorder.differs_from_export = True
        try:
            if func not in _SPECIAL or recorder.is_paused:
                return func(*args, **kwargs)
            if func in _LEAVING:
                return recorder.aside(self._leave, func, args, kwargs)
            if func in _PRINTING:
                return recorder.aside(func, *args, **kwargs)
            if func in _BACKWARD:
                self.has_gone_backward = True
                return func(*args, **kwargs)
            return self._take_data(func, args, kwargs)
        except Exception as error:
            recorder.note(error, None, (args, kwargs), is_in_function=True)
            raise

    def _leave(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        recorder, tensor, name = self._recorder, args[0], _LEAVING[func]
        operand = recorder.operand(tensor)
        if name == "numpy":
            # The array shares its memory.
            recorder.before_write(tensor)
        result = func(recorder.real(tensor).detach(), *args[1:], **kwargs)
        recorder.differs_from_export = True
        if recorder.tape.origin_of([operand]) is not Origin.VARIABLE:
            return result
        node = recorder.tape.add_call(name, name, (operand,), {}, recorder.place())
        node.meta["val"] = replace(operand.meta["val"], memory=id(node))
        recorder.outside.depart(node, result)
        if name == "numpy":
            recorder.defeats_export = True
            node.meta[UNRUNNABLE] = "goes through NumPy"
        else:
            node.meta[EXPECTED] = repr(result)
            outcome = shortened(node.meta[EXPECTED], _LONGEST_OUTCOME)
            recorder.reads.append(Read(node, outcome, recorder.lines.innermost()))
        return result

    def _take_data(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        recorder, at = self._recorder, _TAKING_DATA[func]
        data = args[at] if at < len(args) else next(iter(kwargs.values()), None)
        is_constructor = func in _CONSTRUCTORS
        if is_constructor and isinstance(data, list | tuple) and _holds_tensor(data):
            return self._from_tensors("new_tensor" if at else func, func, args, kwargs)
        recorder.outside.constructing_from = type(data)
        try:
            result = func(*args, **kwargs)
        finally:
            recorder.outside.constructing_from = None
        if recorder.shadows and is_constructor and result.is_meta and not isinstance(data, torch.Tensor):
            real = recorder.aside(torch.tensor, data, dtype=result.dtype, device="cpu")
            recorder.shadows.add_new(result, real)
        return result

    def _from_tensors(self, target: Any, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """`torch.tensor([a, b])` is one node, though it reads each value."""
        recorder, tape = self._recorder, self._recorder.tape
        recorder.differs_from_export = True
        result = recorder.aside(func, *args, **kwargs)
        node = tape.add_call(target, "tensor", tuple(map(recorder.operand, args)), kwargs, recorder.place())
        tape.set_result(node, result, tape.origin_of(node.all_input_nodes))
        recorder.aside(recorder.observer.ran, node, args, kwargs, result)
        return result


def _holds_tensor(data: Any) -> bool:
    return any(isinstance(leaf, torch.Tensor) for leaf in pytree.tree_leaves(data))
