"""The layers and tensors that a module or function holds, by their paths."""

import inspect
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn

# What every module has in its `__dict__`: hooks, and the registered members.
# A traced one also holds a second form of itself.
_OWN_ATTRIBUTES = frozenset((*vars(nn.Module()), "_actual_script_module"))
_COMPILED = "OptimizedModule"


class Held(NamedTuple):
    """A tensor of the model. `op` is `parameter`, `buffer` or `constant`; `name` is empty if it has none."""

    name: str
    op: str
    content: torch.Tensor


class ModuleTree:
    """Never calls a method of a module, as an attribute may hide one: `self.modules = [...]`."""

    def __init__(self, source: Any) -> None:
        owner = getattr(source, "__self__", source)
        self.root = owner if isinstance(owner, nn.Module) else None
        # In pre-order. A module that is registered twice is here twice.
        self.modules: dict[str, nn.Module] = {}
        self.paths: dict[int, list[str]] = {}
        # By the identity of a tensor, under the first of its names.
        self.weights: dict[int, Held] = {}
        if self.root is not None:
            self._add_registered(self.root, "")
        # These are part of the model even if nothing reads them.
        self.registered = list(self.weights.values())
        self._add_held(list(self.modules) or [""], {} if self.root is not None else _variables_of(source))

    def adopt(self, module: nn.Module) -> None:
        """Take in a layer that nothing here holds, such as a global."""
        name = stem = class_name(module).lower()
        while name in self.modules:
            name = f"{stem}_{len(self.modules)}"
        self._add_held(self._add_registered(module, name), {})

    def parts(self) -> list[nn.Module]:
        return [self.modules[paths[0]] for paths in self.paths.values()]

    def parameters(self) -> Iterator[torch.Tensor]:
        return (weight.content for weight in self.weights.values() if weight.op == "parameter")

    def classes(self) -> dict[str, str]:
        # A GraphModule holds its modules in bare containers, whose class says nothing.
        return {path: class_name(part) for path, part in self.modules.items() if type(part) is not nn.Module}

    def _add_registered(self, top: nn.Module, top_path: str) -> list[str]:
        added = []
        pending = [(top_path, top)]
        while pending:
            path, module = pending.pop()
            paths = self.paths.setdefault(id(module), [])
            if any(is_within(path, earlier) for earlier in paths):
                continue
            paths.append(path)
            added.append(path)
            self.modules[path] = module
            children = [(joined(path, name), part) for name, part in module._modules.items()]
            pending += [(name, part) for name, part in reversed(children) if part is not None]
        for op, registry in (("parameter", "_parameters"), ("buffer", "_buffers")):
            for path in added:
                for name, tensor in getattr(self.modules[path], registry).items():
                    if tensor is not None and id(tensor) not in self.weights:
                        self.weights[id(tensor)] = Held(joined(path, name), op, tensor)
        return added

    def _add_held(self, paths: list[str], variables: dict[str, Any]) -> None:
        """Tensors that are plain attributes, and the layers and parameters in plain lists and dicts."""
        for path in paths:
            attributes = vars(self.modules[path]) if path in self.modules else variables
            for name in [name for name in attributes if name not in _OWN_ATTRIBUTES]:
                held = attributes[name]
                if isinstance(held, torch.Tensor):
                    op = "parameter" if isinstance(held, nn.Parameter) else "constant"
                    self.weights.setdefault(id(held), Held(joined(path, name), op, held))
                elif isinstance(held, list | tuple | dict | nn.Module):
                    for place, member in _layers_and_parameters(joined(path, name), held):
                        if isinstance(member, nn.Parameter):
                            self.weights.setdefault(id(member), Held(place, "parameter", member))
                        elif id(member) not in self.paths:
                            paths += self._add_registered(member, place)


def uncompiled_module(source: Any) -> Any:
    """torch.compile wraps a module, and would put `_orig_mod` before every name."""
    return source._orig_mod if type(source).__name__ == _COMPILED else source


def joined(path: str, name: object) -> str:
    return f"{path}.{name}" if path else str(name)


def is_within(path: str, outer: str) -> bool:
    return not outer or path.startswith(f"{outer}.")


def class_name(module: nn.Module) -> str:
    is_script = isinstance(module, torch.jit.ScriptModule)
    return str(module.original_name) if is_script else type(module).__name__


def _layers_and_parameters(path: str, held: Any) -> Iterator[tuple[str, Any]]:
    pending, seen = [(path, held)], set()
    while pending:
        path, held = pending.pop()
        if isinstance(held, nn.Module | nn.Parameter):
            yield path, held
        elif id(held) not in seen:
            seen.add(id(held))
            members: Iterable[tuple[Any, Any]] = held.items() if isinstance(held, dict) else enumerate(held)
            inner = [(joined(path, key), each) for key, each in members if isinstance(each, _MAY_HOLD_LAYERS)]
            pending += reversed(inner)


_MAY_HOLD_LAYERS = (nn.Module, nn.Parameter, list, tuple, dict)


def _variables_of(function: Any) -> dict[str, Any]:
    """What a function can name, which is to it what attributes are to a module."""
    variables: dict[str, Any] = {}
    while isinstance(function, partial):
        variables |= function.keywords
        function = function.func
    function = inspect.unwrap(function)
    if inspect.isfunction(function):
        named = inspect.getclosurevars(function)
        return {**named.globals, **named.nonlocals, **variables}
    return dict(getattr(getattr(function, "__self__", function), "__dict__", {})) | variables
