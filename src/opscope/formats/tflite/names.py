"""Where an operator came from, by its result's name: the paths of all that the converter fused."""

from opscope.ir import Scope
from opscope.ir.limits import MAX_NESTING
from opscope.ir.scopes import common_scope, layer_of_path, scope_from_parts, working_path

_ADDED = ("tfl.", "arith.")
_KERNELS = {"CONV_2D": "Conv2D", "DEPTHWISE_CONV_2D": "depthwise", "FULLY_CONNECTED": "MatMul"}


def source_path(op: str, result_name: str) -> str:
    """The path of the layer that does the work, as a convolution does beside its fused activation."""
    if op in _KERNELS:
        return working_path(result_name, _KERNELS[op])
    return next(filter(None, result_name.split(";")), "")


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
    scope = scope_from_parts(layer_of_path(path)[:MAX_NESTING])
    return (scope if scope[: len(outer)] == outer else outer + scope)[:MAX_NESTING]
