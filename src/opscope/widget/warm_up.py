"""In a notebook, gets ready for the first `show` while the kernel has nothing else to do.

It runs on the kernel's own event loop, between cells: on a thread it would race with the user's imports.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module

# Long enough for a waiting cell to go first.
_PAUSE_SECONDS = 0.02


def when_idle() -> None:
    if "ipykernel" in sys.modules:
        _schedule(_steps())


def _steps() -> Iterator[object]:
    yield from map(import_module, ("ipywidgets", "anywidget", "numpy", "opscope.widget.view"))
    from opscope.export import engine
    from opscope.formats import FORMATS

    engine.start()
    yield from (import_module(module) for format in FORMATS.values() for module in format.preloads)


def _schedule(steps: Iterator[object]) -> None:
    import asyncio

    def take_one() -> None:
        # This ends the steps. After a failure, `show` meets the same and reports it.
        with suppress(Exception):
            next(steps)
            _schedule(steps)

    # There is no loop outside a kernel.
    with suppress(RuntimeError):
        asyncio.get_running_loop().call_later(_PAUSE_SECONDS, take_one)
