"""Where an operator came from, by its result's name.

The converter joins the paths of all that it fused with `;`, the last operation first, and mixes in the
paths of constants that other layers share: `net/relu/Relu;net/conv/BiasAdd;net/conv_7/Conv2D;net/conv/Conv2D`.
"""

from opscope.ir import Scope
from opscope.ir.limits import MAX_NESTING
from opscope.ir.scopes import scope_from_parts

_CALL_WRAPPERS = ("PartitionedCall", "StatefulPartitionedCall")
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


def scope_of(path: str, outer: Scope) -> Scope | None:
    """None for a bare name such as `Identity`. `outer` is the scope of the region that holds the operator."""
    scope = scope_from_parts(_layer(path))
    if not scope:
        return None
    return (scope if scope[: len(outer)] == outer else outer + scope)[:MAX_NESTING]


def _layer(path: str) -> list[str]:
    return [part for part in path.split("/")[:-1] if part not in _CALL_WRAPPERS]
