"""Scopes from the paths that frameworks write, and back."""

import re
from collections.abc import Iterable
from functools import lru_cache

from opscope.ir.limits import MAX_NESTING
from opscope.ir.model import Scope, Span

# TFLite and TVM's rewrites join the names of merged operators. The first is that of the result.
_JOINT = re.compile(r";|, ")
_SLASHED = re.compile(r"[^\s<>]*")
_DOTTED = re.compile(r"[\w:\-]+(?:\.[\w:\-]+)+")
# The calls and devices that converters leave in a path. No one thinks of them as modules.
_WRAPPER = re.compile(r"(Stateful)?PartitionedCall(_\d+)?|import|gpu_\d+")
# Those that no scope has ever had.
_PLAIN_WRAPPERS = ("PartitionedCall", "StatefulPartitionedCall")
_SOURCE_FILES = (".py", ".rly", ".relay", ".cc", ".txt", ".ipynb")


def scope_from_parts(parts: Iterable[str]) -> Scope:
    """An index stays with its list: `layers`, `0`, `mlp` gives `("layers.0", "mlp")`."""
    scope: list[str] = []
    for part in parts:
        if part.isdigit() and scope and not scope[-1].rpartition(".")[2].isdigit():
            scope[-1] += f".{part}"
        elif part:
            scope.append(part)
    return tuple(scope)


def scope_from_path(path: str) -> Scope:
    """The scope of `a/b.0/c`, or with no slash, of `a.b.0.c`."""
    return scope_from_parts(path.split("/" if "/" in path else "."))


def scope_of_exported_path(path: str) -> Scope:
    """As exporters write one: with wrappers, with dots between slashes, and with a parent named again."""
    parts: list[str] = []
    previous = ""
    for level in path.split("/")[:MAX_NESTING]:
        if not _WRAPPER.fullmatch(level):
            # A Sequential's child is named after its parent again: layer1/layer1.0.
            parts += level.removeprefix(f"{previous}.").split(".")
        previous = level
    return scope_from_parts(parts)


def without_wrappers(scope: Scope) -> Scope:
    return tuple(part for part in scope if not _WRAPPER.fullmatch(part))


def layer_of_path(path: str) -> list[str]:
    """The modules in an operator's path: all but its last part, and the calls that wrap them."""
    return [part for part in path.split("/")[:-1] if part not in _PLAIN_WRAPPERS]


def working_path(joined: str, kernel: str = "Conv") -> str:
    """Of the paths of fused operators, that of the layer which does the work. `kernel` starts its leaf.

    A converter joins them with `;`, the last operation first, and mixes in the paths of constants that other
    layers share: `net/relu/Relu;net/conv/BiasAdd;net/conv_7/Conv2D;net/conv/Conv2D`.
    """
    paths = [path for path in joined.split(";") if path] or [""]
    block = layer_of_path(paths[0])[:-1]
    near = [(path, path.rpartition("/")[2]) for path in paths if layer_of_path(path)[:-1] == block]
    biases = [path for path, leaf in near if leaf == "BiasAdd"]
    kernels = [path for path, leaf in reversed(near) if leaf.startswith(kernel)]
    return (biases or kernels or paths)[0]


def scope_of_span(span: Span | None) -> Scope | None:
    """All but the last part of a layer's path, which names the operator. None for any other span."""
    return None if span is None or span.line else _scope_of_name(span.name)


@lru_cache(maxsize=256)
def _scope_of_name(name: str) -> Scope | None:
    path = _JOINT.split(name, maxsplit=1)[0]
    separator, form = ("/", _SLASHED) if "/" in path else (".", _DOTTED)
    if not form.fullmatch(path) or path.endswith(_SOURCE_FILES):
        return None
    parts: list[str] = []
    for part in path.split(separator)[:-1][:MAX_NESTING]:
        # PyTorch's ONNX exporter writes `/layer1/layer1.0` for the module `layer1.0`.
        if parts and part.startswith(f"{parts[-1]}."):
            parts.pop()
        parts.append(part)
    return scope_from_parts(parts)


def scope_path(scope: Scope) -> str:
    """How users name a scope: `layers.0.mlp`."""
    return ".".join(scope)


def common_scope(first: Scope, second: Scope) -> Scope:
    if first == second:
        return first
    shared = 0
    while shared < min(len(first), len(second)) and first[shared] == second[shared]:
        shared += 1
    return first[:shared]
