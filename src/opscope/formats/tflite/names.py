"""Where an operator came from, by its result's name.

The converter joins the paths of all that it fused with `;`, the last operation first, and mixes in the
paths of constants that other layers share:
`net/relu/Relu;net/conv/BiasAdd;net/conv_7/Conv2D;net/conv/Conv2D`.
"""

from opscope.ir import Scope
from opscope.ir.limits import MAX_NESTING
from opscope.ir.scopes import common_scope, scope_from_parts

_CALL_WRAPPERS = ("PartitionedCall", "StatefulPartitionedCall")
_ADDED = ("tfl.", "arith.")
_KERNELS = {"CONV_2D": "Conv2D", "DEPTHWISE_CONV_2D": "depthwise", "FULLY_CONNECTED": "MatMul"}


def source_path(op: str, result_name: str) -> str:
    """The path of the layer that does the work, as a convolution does beside its fused activation."""
    paths = [path for path in result_name.split(";") if path] or [""]
    if op not in _KERNELS:
        return paths[0]
    block = _layer(paths[0])[:-1]
    near = [(path, path.rpartition("/")[2]) for path in paths if _layer(path)[:-1] == block]
    biases = [path for path, leaf in near if leaf == "BiasAdd"]
    kernels = [path for path, leaf in reversed(near) if leaf.startswith(_KERNELS[op])]
    return (biases or kernels or paths)[0]


def scopes_of(paths: list[str], outer: Scope) -> list[Scope]:
    """The scopes of a subgraph's operators, within `outer`.

    One that the converter added and named itself lies in what the operators before and after it share.
    """
    own = [None if not path or path.startswith(_ADDED) else _scope(path, outer) for path in paths]
    before, after = _last_known(own, outer), _last_known(own[::-1], outer)[::-1]
    return list(map(common_scope, before, after))


def _last_known(scopes: list[Scope | None], first: Scope) -> list[Scope]:
    known = [first]
    for scope in scopes:
        known.append(known[-1] if scope is None else scope)
    return known[1:]


def _scope(path: str, outer: Scope) -> Scope:
    scope = scope_from_parts(_layer(path)[:MAX_NESTING])
    return (scope if scope[: len(outer)] == outer else outer + scope)[:MAX_NESTING]


def _layer(path: str) -> list[str]:
    return [part for part in path.split("/")[:-1] if part not in _CALL_WRAPPERS]
