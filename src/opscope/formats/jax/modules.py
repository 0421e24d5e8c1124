"""The scopes and classes of modules, taken down while a function is traced.

Linen names its own scopes. The modules of NNX and Equinox do not know their paths, so for as long as the
trace lasts, a call of one enters a `named_scope`.
"""

import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import wraps
from types import FunctionType
from typing import Any

import jax

from opscope.ir import Scope
from opscope.ir.scopes import scope_from_parts

_BASES = ("flax.nnx", "equinox")


def is_module_of(item: object, package: str) -> bool:
    return package in sys.modules and isinstance(item, sys.modules[package].Module)


def is_module(item: object) -> bool:
    """Whether it is one that holds its weights."""
    return any(is_module_of(item, package) for package in _BASES)


def modules_in(root: object) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each with the attributes and indices that lead to it."""
    pending: list[tuple[tuple[str, ...], Any]] = [((), root)]
    seen = {id(root)}
    for path, item in pending:
        members: Iterable[tuple[object, object]] = ()
        if is_module(item):
            yield path, item
            members = vars(item).items()
        elif isinstance(item, Mapping):
            members = item.items()
        elif isinstance(item, list | tuple):
            members = enumerate(item)
        for name, member in members:
            if id(member) not in seen and (is_module(member) or isinstance(member, Mapping | list | tuple)):
                seen.add(id(member))
                pending.append(((*path, str(name)), member))


class Modules:
    def __init__(self) -> None:
        # By the names of the modules that are being called, outermost first.
        self._classes: dict[Scope, str] = {}
        self._linen_roots: set[str] = set()
        self._linen_depth = 0
        # By id. The module is kept so that its id stays its own.
        self._paths: dict[int, tuple[tuple[str, ...], object]] = {}
        self._called: list[tuple[tuple[str, ...], Scope]] = [((), ())]
        self._copies: Counter[tuple[str, ...]] = Counter()
        self._patched: set[type] = set()
        self._undo = ExitStack()
        self._thread = threading.get_ident()

    @contextmanager
    def watching(self) -> Iterator[None]:
        with self._undo:
            if linen := sys.modules.get("flax.linen"):
                self._undo.enter_context(linen.intercept_methods(self._note_linen))
            yield
        self._paths.clear()

    def add(self, root: object, prefix: tuple[str, ...] = ()) -> None:
        for path, module in modules_in(root):
            self._paths.setdefault(id(module), (prefix + path, module))
            owner = next((cls for cls in type(module).__mro__ if "__call__" in vars(cls)), None)
            if owner is not None and owner not in self._patched:
                self._patched.add(owner)
                original = vars(owner)["__call__"]
                if isinstance(original, FunctionType) or hasattr(original, "__get__"):
                    type.__setattr__(owner, "__call__", self._scoped(original))
                    self._undo.callback(type.__setattr__, owner, "__call__", original)

    def shown(self, scope: Scope) -> Scope:
        """Without the scope that linen gives to the whole model."""
        roots = self._linen_roots if len(self._linen_roots) == 1 else ()
        return tuple(part for part in scope if part.partition(".")[0] not in roots)

    def classes(self, scopes: Iterable[Scope]) -> dict[Scope, str]:
        """Other scopes may lie between those of modules."""
        found: dict[Scope, str] = {}
        for scope in scopes:
            modules: Scope = ()
            for depth, part in enumerate(scope, start=1):
                if (*modules, part) in self._classes:
                    modules = (*modules, part)
                    found[scope[:depth]] = self._classes[modules]
        return found

    def _note_linen(self, method: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        module = context.module
        if module.scope is not None and module.path:
            self._classes[tuple(module.path)] = type(module).__name__
        elif module.scope is not None and not self._linen_depth:
            self._linen_roots.add(module.name or type(module).__name__)
        self._linen_depth += 1
        try:
            return method(*args, **kwargs)
        finally:
            self._linen_depth -= 1

    def _scoped(self, original: Any) -> Callable[..., Any]:
        @wraps(original)
        def call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            with ExitStack() as entered:
                if threading.get_ident() == self._thread:
                    self._enter(module, entered)
                return original.__get__(module, type(module))(*args, **kwargs)

        return call

    def _enter(self, module: object, entered: ExitStack) -> None:
        outer_path, outer_scope = self._called[-1]
        if id(module) not in self._paths:
            self.add(module, self._path_of_copy(module, outer_path))
        path = self._paths[id(module)][0]
        is_inside = path[: len(outer_path)] == outer_path
        names = scope_from_parts(path[len(outer_path) :] if is_inside else path[-1:])
        for name in names:
            entered.enter_context(jax.named_scope(name))
        for depth in range(1, len(names)):
            self._classes.setdefault(outer_scope + names[:depth], "")
        if names:
            self._classes[outer_scope + names] = type(module).__name__
        self._called.append((path, outer_scope + names))
        entered.callback(self._called.pop)

    def _path_of_copy(self, module: object, outer: tuple[str, ...]) -> tuple[str, ...]:
        """A transformation rebuilds its modules. The only one of that class nearby is the original."""
        alike = {
            path
            for path, it in self._paths.values()
            if type(it) is type(module) and path[: len(outer)] == outer
        }
        if len(alike) == 1:
            return alike.pop()
        path = (*outer, type(module).__name__)
        self._copies[path] += 1
        return (*outer, f"{path[-1]}_{self._copies[path] - 1}")
