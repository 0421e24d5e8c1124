"""How the recorder gets to see each operator whole, as export does.

Autograd takes `linear` and `conv2d` apart before a dispatch mode sees them. So autograd is switched off
on the way to the mode, and on again for the call that the mode makes. Inference mode would give the same
operators, but forbids gradients in `forward`, and makes tensors that can never be trained.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import torch
from torch.distributions import Distribution
from torch.jit._fuser import optimized_execution
from torch.utils._python_dispatch import TorchDispatchMode

Handler = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]

_COMPILING_CALLERS = ("torch._higher_order_ops.", "torch.nn.attention.")


class Operators(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, handle: Handler) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._handle = handle
        # Autocast has done its work by the time that the mode is reached.
        with torch._C._DisableAutocast():
            self._keys = (
                torch._C._dispatch_tls_local_include_set(),
                torch._C._dispatch_tls_local_exclude_set(),
            )

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise the first operator imports the compiler, which takes seconds.
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with self.as_without(), torch._C.DisableTorchFunction():
            return self._handle(func, args, kwargs or {})

    def as_without(self) -> AbstractContextManager[Any]:
        if torch.is_inference_mode_enabled():
            return nullcontext()
        return torch._C._ForceDispatchKeyGuard(*self._keys)

    @contextmanager
    def listening(self) -> Iterator[None]:
        with self, torch._C._AutoDispatchBelowADInplaceOrView():
            yield


@contextmanager
def as_in_export() -> Iterator[None]:
    """Libraries ask whether they are being exported, and then take no shortcut for particular values."""
    compiler: Any = torch.compiler
    before = compiler._is_compiling_flag, compiler._is_exporting_flag
    # A distribution's checks of its arguments would be drawn as branches on values.
    validates, Distribution._validate_args = Distribution._validate_args, False
    compiler._is_compiling_flag = compiler._is_exporting_flag = True
    # Each norm has this flag as an argument. Export has it off, which costs nothing without a GPU.
    uses_cudnn = torch._C._get_cudnn_enabled()
    torch._C._set_cudnn_enabled(uses_cudnn and torch.cuda.is_initialized())
    try:
        yield
    finally:
        torch._C._set_cudnn_enabled(uses_cudnn)
        compiler._is_compiling_flag, compiler._is_exporting_flag = before
        Distribution._validate_args = validates


@contextmanager
def uncompiled() -> Iterator[None]:
    """The compiler must not meet our modes: it would give up on that code for the rest of the process."""
    original = torch.compile

    def compile(*args: Any, **kwargs: Any) -> Any:
        # `torch.cond` and its like compile their functions, whatever the stance.
        if sys._getframe(1).f_globals.get("__name__", "").startswith(_COMPILING_CALLERS):
            return args[0]
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        return original(*args, **kwargs)

    with ExitStack() as stack:
        stack.enter_context(optimized_execution(False))
        # It takes seconds to import, and if nothing has, then nothing is compiled yet.
        if "torch._dynamo" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.callback(setattr, torch, "compile", original)
        vars(torch)["compile"] = compile
        yield


def nothing_saved() -> AbstractContextManager[Any]:
    """Gradients stay enabled, as kernels are chosen by that, but autograd keeps no activation."""

    def refuse(_: None) -> torch.Tensor:
        raise RuntimeError("this tensor was not saved for a backward pass")

    return torch.autograd.graph.saved_tensors_hooks(lambda tensor: None, refuse)
