"""Putting a module in the state in which it is traced, and back as it was, whatever its forward does."""

import inspect
import io
import logging
import random
import sys
import warnings
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any

import numpy as np
import torch
from torch import nn

# A library's own subclass may be frozen.
_PLAIN_CONTAINERS = frozenset((dict, list, set, tuple, deque, OrderedDict, defaultdict, Counter))


@contextmanager
def ready_for_inference(parts: list[nn.Module], on_meta: bool, keep_mode: bool = False) -> Iterator[None]:
    """In evaluation mode, with Hugging Face's key-value cache off, which is no part of one pass."""
    configs = [vars(part).get("config") for part in parts]
    cached = {id(config): config for config in configs if "use_cache" in getattr(config, "__dict__", ())}
    containers, _ = _reachable([vars(owner) for owner in (*parts, *cached.values())])
    scripted = [part for part in parts if isinstance(part, torch.jit.ScriptModule) and not keep_mode]
    with _members_restored(containers), _scripts_in_evaluation(scripted):
        # Not `module.eval()`: an override may do more, such as merge an adapter into the weights.
        for part in parts:
            if not keep_mode:
                vars(part)["training"] = False
            if isinstance(part, nn.TransformerEncoder | nn.TransformerDecoder):
                part.register_forward_pre_hook(_without_causal_check, with_kwargs=True)
        for config in cached.values():
            vars(config)["use_cache"] = False
        if on_meta:
            _stand_in_on_meta(parts)
        yield


def tensors_held_by(parts: list[nn.Module]) -> set[torch.Tensor]:
    return _reachable([vars(part) for part in parts])[1]


@contextmanager
def _scripts_in_evaluation(scripts: list[Any]) -> Iterator[None]:
    """TorchScript keeps its mode in C++. A frozen module has none."""
    training = [
        script._c for script in scripts if script._c.hasattr("training") and script._c.getattr("training")
    ]
    for compiled in training:
        compiled.setattr("training", False)
    try:
        yield
    finally:
        for compiled in training:
            compiled.setattr("training", True)


def _stand_in_on_meta(parts: list[nn.Module]) -> None:
    """A module that was made on the meta device often has a few real tensors, which do not mix with it."""
    registries = [vars(part).get(name, {}) for part in parts for name in ("_parameters", "_buffers")]
    tensors = {tensor for members in registries for tensor in members.values() if tensor is not None}
    stand_ins = {real: real.detach().to("meta") for real in tensors if not real.is_meta}
    stand_ins |= {
        real: nn.Parameter(empty, real.requires_grad)
        for real, empty in stand_ins.items()
        if isinstance(real, nn.Parameter)
    }
    for members in registries:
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
        kind = type(found)
        if kind in _PLAIN_CONTAINERS:
            if id(found) not in containers:
                containers[id(found)] = found
                if found:
                    pending += found.values() if isinstance(found, dict) else found
        elif kind is torch.Tensor or kind is nn.Parameter:
            tensors.add(found)
    return [found for found in containers.values() if type(found) is not tuple], tensors


@contextmanager
def _members_restored(containers: list[Any]) -> Iterator[None]:
    # Most are the empty lists of a module's hooks.
    empty = [container for container in containers if not container]
    filled = [container for container in containers if container]
    saved = [dict(container) if isinstance(container, dict) else list(container) for container in filled]
    try:
        yield
    finally:
        for container in filter(None, empty):
            container.clear()
        for container, members in zip(filled, saved, strict=True):
            container.clear()
            if isinstance(container, list | deque):
                container.extend(members)
            else:
                container.update(members)


@contextmanager
def bytes_restored(tensors: list[torch.Tensor]) -> Iterator[None]:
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


@contextmanager
def random_state_restored() -> Iterator[None]:
    python, numpy, cpu = random.getstate(), np.random.get_state(), torch.get_rng_state()
    gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        torch.set_rng_state(cpu)
        torch.cuda.set_rng_state_all(gpus)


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
