"""A view lives while a variable holds it or a cell shows it, and then frees its model.

Left alone, ipywidgets holds every widget until it is closed, and IPython holds every cell's result.
"""

import gc
import os
import time
import weakref
from dataclasses import dataclass
from functools import cache
from typing import Any

from IPython.core.getipython import get_ipython
from ipywidgets.widgets.widget import _instances

# Other hosts, such as marimo, bring their own comm and close their widgets themselves.
_JUPYTER_COMMS = ("comm", "ipykernel")
_MOST_TIME_COLLECTING = 0.05


def loosen(view: Any) -> None:
    """From now on neither ipywidgets nor the comm keeps `view` alive. It closes when it is collected."""
    if type(view.comm).__module__.partition(".")[0] not in _JUPYTER_COMMS:
        return
    handler = weakref.WeakMethod(view._handle_msg)
    view.comm.on_msg(lambda message: (handle := handler()) and handle(message))
    _instances[view.model_id] = weakref.proxy(view)
    _collector.add(view)
    _outputs()


def hold_while_shown(view: Any) -> None:
    if (outputs := _outputs()) and view in _collector.views:
        outputs.add(view)


def free_dropped() -> None:
    """For a loop that makes views. A cell that makes one or two is cleared up when it ends."""
    if _collector.made >= 2:
        _collector.collect_now_and_then()


def _outputs() -> "_Outputs | None":
    shell = get_ipython()
    return _outputs_of(shell) if hasattr(shell, "kernel") else None


class _Collector:
    """Models have cycles, and Python counts objects, not bytes: it would leave gigabytes for later."""

    def __init__(self) -> None:
        self.views: weakref.WeakSet[Any] = weakref.WeakSet()
        self.made = 0
        self._not_before = 0.0

    def add(self, view: Any) -> None:
        self.views.add(view)
        self.made += 1

    def collect_now_and_then(self) -> None:
        if len(self.views) > 1 and time.monotonic() >= self._not_before:
            self.collect()

    def collect(self) -> None:
        if gc.isenabled():
            start = time.monotonic()
            gc.collect()
            self._not_before = start + (time.monotonic() - start) / _MOST_TIME_COLLECTING


@dataclass(eq=False)
class _Output:
    view: Any
    cell: str | None
    # The cell has called `clear_output`, for itself or for some Output widget.
    may_be_cleared: bool = False


class _Outputs:
    """The views that cells show.

    That the browser drops a view does not end it: it also does so when a cell moves or a tab closes.
    """

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._shown: list[_Output] = []
        self._has_released = False
        shell.events.register("pre_run_cell", self._before_cell)
        shell.events.register("post_run_cell", self._after_cell)
        if hasattr(shell.display_pub, "register_hook"):
            shell.display_pub.register_hook(self._on_output)

    def add(self, view: Any) -> None:
        self._shown.append(_Output(view, self._cell()))
        view.observe(self._on_view_count, "_view_count")
        view.observe(self._on_close, "comm")

    def _request(self) -> dict[str, Any]:
        return getattr(self._shell, "parent_header", None) or {}

    def _cell(self) -> str | None:
        """The running cell's id or, from a host that sends none, its text. None in a widget's callback."""
        request = self._request()
        cell: str | None = request.get("metadata", {}).get("cellId") or request.get("content", {}).get("code")
        return cell

    def _before_cell(self, _: Any) -> None:
        metadata = self._request().get("metadata", {})
        if "cellId" in metadata:
            gone = {metadata["cellId"], *metadata.get("deletedCells", ())}
            self._release([output for output in self._shown if output.cell in gone])
        # Another cell may have the same text. Voilà runs each cell once, before any browser shows it.
        elif "VOILA_KERNEL_ID" not in os.environ:
            cell = self._cell()
            self._release([it for it in self._shown if it.cell == cell and not it.view._view_count])

    def _after_cell(self, _: Any) -> None:
        # Only now, so that the cell's new view does not wait for it.
        if self._has_released:
            _collector.collect()
        elif _collector.made:
            _collector.collect_now_and_then()
        self._has_released, _collector.made = False, 0

    def _on_output(self, message: dict[str, Any]) -> dict[str, Any]:
        if message["header"]["msg_type"] == "clear_output":
            cell = self._cell()
            for output in self._shown:
                output.may_be_cleared |= output.cell == cell
        return message

    def _on_view_count(self, change: Any) -> None:
        if not change.new:
            self._release([it for it in self._shown if it.view is change.owner and it.may_be_cleared])

    def _on_close(self, change: Any) -> None:
        self._release([output for output in self._shown if output.view is change.owner])

    def _release(self, outputs: list[_Output]) -> None:
        self._shown = [output for output in self._shown if output not in outputs]
        self._has_released |= bool(outputs)
        for view in {output.view for output in outputs} - {output.view for output in self._shown}:
            self._forget_result(view)

    def _forget_result(self, view: Any) -> None:
        """Takes it out of `Out`, `_7`, `_`, `__` and `___`."""
        shell = self._shell
        results = shell.history_manager.output_hist
        numbers = [number for number, result in results.items() if result is view]
        for number in numbers:
            del results[number]
        latest = [name for name in ("_", "__", "___") if getattr(shell.displayhook, name, None) is view]
        for name in latest:
            setattr(shell.displayhook, name, "")
        for namespace in (shell.user_ns, shell.user_ns_hidden):
            for number in numbers:
                namespace.pop(f"_{number}", None)
            namespace.update({name: "" for name in latest if namespace.get(name) is view})


_collector = _Collector()
_outputs_of = cache(_Outputs)
