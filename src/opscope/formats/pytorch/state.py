"""Putting a module in the state that export needs, and back as it was, whatever its forward does."""

import inspect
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
def ready_for_inference(module: nn.Module, on_meta: bool) -> Iterator[None]:
    """In evaluation mode, with Hugging Face's key-value cache off, which export cannot return."""
    parts = list(module.modules())
    configs = [vars(part).get("config") for part in parts]
    cached = {id(config): config for config in configs if "use_cache" in getattr(config, "__dict__", ())}
    containers, tensors = _reachable([vars(owner) for owner in (*parts, *cached.values())])
    # Export swaps parameters and buffers for fakes, but really writes to any other tensor that it meets.
    swapped = {*module.parameters(), *module.buffers()}
    with _members_restored(containers), _bytes_restored([t for t in tensors if t not in swapped]):
        # Not `module.eval()`: an override may do more, such as merge an adapter into the weights.
        for part in parts:
            vars(part)["training"] = False
            if isinstance(part, nn.TransformerEncoder | nn.TransformerDecoder):
                part.register_forward_pre_hook(_without_causal_check, with_kwargs=True)
        for config in cached.values():
            vars(config)["use_cache"] = False
        if on_meta:
            _stand_in_on_meta(parts, swapped)
        yield


def _stand_in_on_meta(parts: list[nn.Module], tensors: set[torch.Tensor]) -> None:
    """A module that was made on the meta device often has a few real tensors, and export takes no mixture."""
    stand_ins = {real: real.detach().to("meta") for real in tensors if not real.is_meta}
    stand_ins |= {
        real: nn.Parameter(empty, real.requires_grad)
        for real, empty in stand_ins.items()
        if isinstance(real, nn.Parameter)
    }
    for part in parts:
        for members in (vars(part)["_parameters"], vars(part)["_buffers"]):
            members.update({name: stand_ins[real] for name, real in members.items() if real in stand_ins})


def _without_causal_check(module: nn.Module, args: Any, kwargs: Any) -> tuple[Any, Any]:
    """Given no hint, these look at the mask's values, which export cannot. False is right for any mask."""
    call = inspect.signature(module.forward).bind(*args, **kwargs)
    for hint in ("is_causal", "tgt_is_causal"):
        if hint in call.signature.parameters and call.arguments.get(hint) is None:
            call.arguments[hint] = False
    return call.args, call.kwargs


def _reachable(roots: list[Any]) -> tuple[list[Any], set[torch.Tensor]]:
    """`roots` with the plain containers in them, and the tensors that those hold."""
    containers: dict[int, Any] = {}
    tensors: set[torch.Tensor] = set()
    pending = list(roots)
    while pending:
        found = pending.pop()
        if type(found) in (torch.Tensor, nn.Parameter):
            tensors.add(found)
        elif _is_plain_container(found) and id(found) not in containers:
            containers[id(found)] = found
            pending += found.values() if isinstance(found, dict) else found
    return [found for found in containers.values() if not isinstance(found, tuple)], tensors


@contextmanager
def _members_restored(containers: list[Any]) -> Iterator[None]:
    saved = [dict(container) if isinstance(container, dict) else list(container) for container in containers]
    try:
        yield
    finally:
        for container, members in zip(containers, saved, strict=True):
            container.clear()
            if isinstance(container, list | deque):
                container.extend(members)
            else:
                container.update(members)


@contextmanager
def _bytes_restored(tensors: list[torch.Tensor]) -> Iterator[None]:
    memories = [
        torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())
        for tensor in tensors
        if tensor.layout == torch.strided and not tensor.is_meta
    ]
    saved = [memory.clone() for memory in memories]
    try:
        yield
    finally:
        for memory, content in zip(memories, saved, strict=True):
            if not memory.equal(content):
                memory.copy_(content)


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
