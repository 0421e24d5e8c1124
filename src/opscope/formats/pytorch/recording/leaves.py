"""The tensors in any argument or result, with names."""

import copy
from collections.abc import Callable, Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils import _pytree as pytree

from opscope.formats.pytorch.names import output_names, paths
from opscope.formats.pytorch.tree import joined

_PLAIN = (torch.Tensor, np.ndarray, np.generic, int, float, complex, str, bytes, type(None))
_HOLDS_NO_DATA = (nn.Module, type, FunctionType, ModuleType)
_DEEPEST = 6


def input_leaves(value: Any, name: str) -> Iterator[tuple[str, torch.Tensor]]:
    leaves, spec = pytree.tree_flatten(value)
    for path, leaf in zip(paths(spec, name), leaves, strict=True):
        yield from ((inner, held) for inner, held in _held(leaf, path) if isinstance(held, torch.Tensor))


def result_leaves(result: Any) -> Iterator[tuple[str, Any]]:
    leaves, spec = pytree.tree_flatten(result)
    for name, leaf in zip(output_names(spec), leaves, strict=True):
        if not isinstance(leaf, _PLAIN):
            yield from _held(leaf, "" if name == "output" else name)
        elif leaf is not None:
            yield name, leaf


def has_objects(value: Any) -> bool:
    """Whether it holds anything that export cannot take apart."""
    return not all(isinstance(leaf, _PLAIN) for leaf in pytree.tree_leaves(value))


def with_tensors(change: Callable[[torch.Tensor], torch.Tensor], value: Any) -> Any:
    """A copy of `value` in which each tensor is changed."""

    def changed(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            return change(leaf)
        memo = {id(held): change(held) for _, held in _held(leaf, "") if isinstance(held, torch.Tensor)}
        try:
            return copy.deepcopy(leaf, memo) if memo else leaf
        except (TypeError, RuntimeError):  # It also holds something that cannot be copied, such as a lock.
            return leaf

    return pytree.tree_map(changed, value)


def _held(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The tensors and arrays in any object, each once, under its shortest name."""
    pending, seen = [(name, value, 0)], set()
    for path, found, depth in pending:
        if id(found) in seen:
            continue
        seen.add(id(found))
        if isinstance(found, torch.Tensor | np.ndarray):
            yield path, found
        elif depth < _DEEPEST and not isinstance(found, _PLAIN + _HOLDS_NO_DATA):
            pending += [(joined(path, key), member, depth + 1) for key, member in _members(found)]


def _members(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple | set | frozenset):
        return list(enumerate(value))
    slots = [name for cls in type(value).__mro__ for name in vars(cls).get("__slots__", ())]
    return [*getattr(value, "__dict__", {}).items(), *((name, getattr(value, name, None)) for name in slots)]
