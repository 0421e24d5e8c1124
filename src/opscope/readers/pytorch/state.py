"""Putting a module in the state that export needs, and back as it was, whatever its forward does."""

import io
import logging
import random
import sys
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any

import numpy as np
import torch
from torch import nn


@contextmanager
def ready_for_inference(module: nn.Module) -> Iterator[None]:
    """In evaluation mode, with Hugging Face's key-value cache off, which export cannot return."""
    parts = list(module.modules())
    configs = [vars(part).get("config") for part in parts]
    cached = {id(config): config for config in configs if "use_cache" in getattr(config, "__dict__", ())}
    with _contents_restored([vars(owner) for owner in (*parts, *cached.values())]):
        # Not `module.eval()`: an override may do more, such as merge an adapter into the weights.
        for part in parts:
            vars(part)["training"] = False
        for config in cached.values():
            vars(config)["use_cache"] = False
        yield


@contextmanager
def _contents_restored(roots: list[Any]) -> Iterator[None]:
    """Refill `roots`, and the plain containers in them, with what they held before."""
    saved: dict[int, tuple[Any, list[Any]]] = {}
    pending = list(roots)
    while pending:
        container = pending.pop()
        if id(container) not in saved:
            is_dict = isinstance(container, dict)
            saved[id(container)] = (container, list(container.items() if is_dict else container))
            members = container.values() if is_dict else container
            pending += (member for member in members if _is_plain_container(member))
    try:
        yield
    finally:
        for container, members in saved.values():
            if isinstance(container, list | deque):
                container.clear()
                container.extend(members)
            elif not isinstance(container, tuple):
                container.clear()
                container.update(dict(members) if isinstance(container, dict) else members)


def _is_plain_container(value: Any) -> bool:
    # A library's own subclass may be frozen.
    is_standard = type(value).__module__ in ("builtins", "collections")
    return is_standard and isinstance(value, dict | list | set | deque | tuple)


@contextmanager
def random_state_restored() -> Iterator[None]:
    python, numpy, cpu = random.getstate(), np.random.get_state(), torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        torch.set_rng_state(cpu)


@contextmanager
def quiet() -> Iterator[None]:
    """Export warns, logs and prints partial graphs about things that a viewer's user cannot act on."""
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(), redirect_stderr(io.StringIO()) as captured:
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(disabled)
        _release_handlers(captured)


def _release_handlers(captured: io.StringIO) -> None:
    """A library first imported during export has bound its log handler to the captured stream."""
    for logger in (logging.root, *logging.root.manager.loggerDict.values()):
        for handler in getattr(logger, "handlers", ()):
            if isinstance(handler, logging.StreamHandler) and handler.stream is captured:
                handler.setStream(sys.stderr)
