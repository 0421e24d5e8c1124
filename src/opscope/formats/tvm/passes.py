"""The module after each compiler pass, collected through the pass instruments that Relay and Relax share."""

from __future__ import annotations

import warnings
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import TracebackType
from typing import Any

from opscope.formats.options import import_framework
from opscope.ir import OpscopeError
from opscope.ir.errors import UnknownNameError, quoted, suggestion

_INPUT = "input"
_NO_CHANGE = "record_passes recorded no step: none of the passes that it saw changed the module."
_NO_PASS = (
    "record_passes recorded nothing. A PassContext opened inside the block hides its passes: "
    "open it outside, or give it instruments=[passes.instrument]."
)


def record_passes() -> PassRecording:
    """Record what TVM's passes do inside a `with` block. Show the result to step through them.

    The result maps each step's name to its IRModule: first "input", then each pass that changed the module.
    The current PassContext's settings and instruments stay in force. A PassContext opened inside the block
    hides its passes, unless it is given `instruments=[passes.instrument]`.
    """
    return PassRecording()


@dataclass
class _Running:
    name: str
    # Such as the one that constant folding compiles, or the kernels alone while they are built.
    is_on_side_module: bool


class PassRecording(Mapping[str, Any]):
    """Steps by name, in order. `instrument` records in any PassContext that has it, with no block needed."""

    def __init__(self) -> None:
        self._tvm = import_framework("tvm", "tvm")
        self._steps: dict[str, Any] = {}
        self._name_counts: Counter[str] = Counter()
        self._running: list[_Running] = []
        self._latest: Any = None
        self._context: Any = None
        self.instrument = _instrument_for(self, self._tvm)

    def __enter__(self) -> PassRecording:
        if self._context is not None:
            raise OpscopeError("this recording is already open")
        current = self._tvm.transform.PassContext.current()
        others = [other for other in current.instruments if not other.same_as(self.instrument)]
        self._running.clear()
        self._context = self._tvm.transform.PassContext(
            opt_level=current.opt_level,
            required_pass=list(current.required_pass),
            disabled_pass=list(current.disabled_pass),
            instruments=[*others, self.instrument],
            config=dict(current.config.items()),
        )
        self._context.__enter__()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        context, self._context = self._context, None
        context.__exit__(kind, error, trace)
        if kind is None and len(self._steps) < 2:
            warnings.warn(_NO_CHANGE if self._steps else _NO_PASS, stacklevel=2)

    def __getitem__(self, name: str) -> Any:
        if name not in self._steps:
            raise UnknownNameError(
                f"no step is named {quoted(str(name))}.{suggestion(str(name), self._steps)}"
            )
        return self._steps[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._steps)

    def __len__(self) -> int:
        return len(self._steps)

    def __repr__(self) -> str:
        return f"<PassRecording: {', '.join(self._steps) or 'no steps'}>"

    def _before(self, module: Any, name: str) -> None:
        outer = self._running[-1] if self._running else None
        is_aside = (outer is not None and outer.is_on_side_module) or self._is_side_module(module, outer)
        if not is_aside:
            # A change made since the last step is not this pass's doing.
            self._record(module, _INPUT if outer is None else outer.name)
        self._running.append(_Running(name, is_aside))

    def _is_side_module(self, module: Any, outer: _Running | None) -> bool:
        followed = set() if self._latest is None else _graph_names(self._latest)
        if not followed:
            return False
        names = _graph_names(module)
        return not names if outer is None else names.isdisjoint(followed)

    def _after(self, module: Any, name: str) -> None:
        """A wrapper ends with the module that its last pass gave, so it leaves no step."""
        while self._running:
            running = self._running.pop()
            # Those above it raised an error that their caller caught.
            if running.name == name:
                if not running.is_on_side_module:
                    self._record(module, name)
                return

    def _record(self, module: Any, name: str) -> None:
        if not len(module.functions) or (self._latest is not None and self._equal(module, self._latest)):
            return
        self._name_counts[name] += 1
        count = self._name_counts[name]
        # A pass written in Python may change its module in place. The copy shares the functions.
        self._latest = module.clone() if hasattr(module, "clone") else module
        self._steps[name if count == 1 else f"{name} #{count}"] = self._latest

    def _equal(self, first: Any, second: Any) -> bool:
        home = (
            self._tvm.ir if hasattr(self._tvm.ir, "structural_equal") else import_framework("tvm_ffi", "tvm")
        )
        return bool(home.structural_equal(first, second))


def _graph_names(module: Any) -> set[str]:
    """Of the functions that are not kernels."""
    functions = module.functions.items()
    return {str(name.name_hint) for name, function in functions if type(function).__name__ == "Function"}


def _instrument_for(recording: PassRecording, tvm: Any) -> Any:
    # TVM holds an instrument in a cycle that Python cannot collect, which would keep every module alive.
    reference = weakref.ref(recording)

    class RecordPasses:
        def run_before_pass(self, module: Any, info: Any) -> None:
            if (alive := reference()) is not None:
                alive._before(module, str(info.name))

        def run_after_pass(self, module: Any, info: Any) -> None:
            if (alive := reference()) is not None:
                alive._after(module, str(info.name))

    return tvm.ir.instrument.pass_instrument(RecordPasses)()
