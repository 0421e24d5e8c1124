"""Which layer is running, and which never ran."""

from collections import Counter
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from opscope.formats.pytorch.tree import ModuleTree, class_name, is_within
from opscope.ir import Scope
from opscope.ir.remarks import IdleLayer
from opscope.ir.scopes import scope_from_parts

_CONTAINERS = (nn.ModuleList, nn.ModuleDict, nn.ParameterList, nn.ParameterDict)
# In evaluation mode it is all one whether these are called.
_INERT = (nn.Identity, nn.modules.dropout._DropoutNd)


@dataclass(slots=True)
class LayerCall:
    module: nn.Module | None
    path: str
    scope: Scope
    # One number for each call that is running, the outermost first.
    serials: tuple[int, ...]
    # How often it has called each layer that has several names.
    shared_calls: Counter[int] = field(default_factory=Counter)


class Calls:
    def __init__(self, tree: ModuleTree) -> None:
        self._tree = tree
        self.stack = [LayerCall(tree.root, "", (), ())]
        self._count = 0
        self._called: set[str] = set()
        # Whether a layer with several names was called, and nothing told by which.
        self.has_guessed = False

    def enter(self, module: nn.Module) -> None:
        caller = self.stack[-1]
        paths = self._tree.paths.get(id(module))
        if not paths:
            self.stack.append(LayerCall(module, caller.path, caller.scope, caller.serials))
            return
        path = paths[0] if len(paths) == 1 else self._name_in_use(module, paths)
        self._count += 1
        self._called.add(path)
        scope = scope_from_parts(path.split("."))
        self.stack.append(LayerCall(module, path, scope, (*caller.serials, self._count)))

    def _name_in_use(self, module: nn.Module, paths: list[str]) -> str:
        """The nearest caller's own name for it. Where that has several, it takes them in turn."""
        for caller in reversed(self.stack):
            if own := [path for path in paths if is_within(path, caller.path)]:
                break
        else:
            return paths[0]
        nearest = min(path.count(".") for path in own)
        candidates = [path for path in own if path.count(".") == nearest]
        is_certain = getattr(type(caller.module), "forward", None) is nn.Sequential.forward
        self.has_guessed |= len(candidates) > 1 and not is_certain
        turn = caller.shared_calls[id(module)]
        caller.shared_calls[id(module)] += 1
        return candidates[turn % len(candidates)]

    def idle_layers(self, used: Container[int], scopes: set[Scope], codes: Container[int]) -> list[IdleLayer]:
        """The outermost layers of which nothing ran.

        `used` has the identities of the weights that were read, `scopes` those of the operators, and `codes`
        the identities of the code that ran: `layer.forward(x)` is no call that we see.
        """
        tree = self._tree
        called_classes = {type(tree.modules[path]) for path in self._called}
        active: set[str] = {""}
        # Code may be shared by many layers, so it says nothing of those around them.
        maybe_active: set[str] = set()
        for path, part in tree.modules.items():
            weights = [
                each for each in (*part._parameters.values(), *part._buffers.values()) if each is not None
            ]
            code = getattr(vars(type(part)).get("forward"), "__code__", None)
            if (
                path in self._called
                or any(
                    id(weight) in used and is_within(tree.weights[id(weight)].name, path)
                    for weight in weights
                    if id(weight) in tree.weights
                )
                or scope_from_parts(path.split(".")) in scopes
            ):
                while path not in active:
                    active.add(path)
                    path = path.rpartition(".")[0]
            elif not weights and id(code) in codes and type(part) not in called_classes:
                maybe_active.add(path)
        active |= maybe_active
        idle: list[IdleLayer] = []
        listed = None
        for path, part in tree.modules.items():
            names = tree.paths[id(part)]
            if active.intersection(names) or path != names[0] or (listed and is_within(path, listed)):
                continue
            if isinstance(part, _CONTAINERS + _INERT) or _is_empty_sequence(part):
                continue
            listed, params = path, _count_parameters(part)
            # Libraries keep helpers of their own as private modules.
            if params or "._" not in f".{path}":
                idle.append(IdleLayer(scope_from_parts(path.split(".")), class_name(part), params))
        return idle


def _is_empty_sequence(module: nn.Module) -> bool:
    return isinstance(module, nn.Sequential) and not len(module)


def _count_parameters(module: nn.Module) -> int:
    return sum(each.numel() for each in ModuleTree(module).parameters() if not nn.parameter.is_lazy(each))


@contextmanager
def calls_routed(through: Callable[..., Any]) -> Iterator[None]:
    """Have `through(call, module, args, kwargs)` make every call of a module.

    Global hooks would not do: a module's own hooks would run outside it, and it would see that it has some.
    """
    original = nn.Module.__call__

    def call(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        return through(original, module, args, kwargs)

    nn.Module.__call__ = call  # type: ignore[method-assign]
    try:
        yield
    finally:
        nn.Module.__call__ = original  # type: ignore[method-assign]
