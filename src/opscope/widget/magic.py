"""The `%%relay` cell magic, which `%load_ext opscope` registers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from opscope.ir import OpscopeError

if TYPE_CHECKING:
    from opscope.widget.view import GraphView


def relay(line: str, cell: str) -> GraphView:
    """Draw the Relay text in this cell: a module, a function or a bare expression."""
    from opscope.widget.view import show

    if line.strip():
        raise OpscopeError("%%relay takes no arguments: start the Relay text on the next line")
    # As bytes, a short cell cannot be taken for a path. The first line is the magic's own, so that
    # an error's line number is the one that the notebook shows.
    return show(f"\n{cell}".encode(errors="replace"), format="relay")


def load_ipython_extension(shell: Any) -> None:
    shell.register_magic_function(relay, magic_kind="cell", magic_name="relay")
