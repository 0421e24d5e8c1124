"""The `params` that TVM's importers return beside a module: the weights, by the name of their parameter."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opscope.formats.relay.syntax import Expr, printed_stem
from opscope.formats.relay.types import NUMPY_NAMES, UNKNOWN, tensor_type
from opscope.formats.watching import Watcher
from opscope.ir import OpscopeError
from opscope.ir.errors import printable, quoted


def bind_params(variables: list[Expr], params: Any) -> dict[Expr, Expr]:
    """A constant for each variable that `params` names. As in TVM, other entries are passed over."""
    if not isinstance(params, Mapping):
        kind = type(params).__name__
        raise OpscopeError(f"Relay's second argument is its params, a dict of name to array, not a {kind}")
    arrays = {str(getattr(key, "name_hint", key)): array for key, array in params.items()}
    # Text has `%v_param_1` for the parameter `_param_1`.
    arrays = {printed_stem(name): array for name, array in arrays.items()} | arrays
    watcher = Watcher()
    return {var: _constant(var, arrays[var.name], watcher) for var in variables if var.name in arrays}


def _constant(variable: Expr, array: Any, watcher: Watcher) -> Expr:
    if type(array).__name__ == "Constant":
        array = array.data
    elif isinstance(array, int | float):
        array = np.array(array, variable.type.dtype if variable.type.dtype in np.sctypeDict else None)
    if not (hasattr(array, "shape") and hasattr(array, "dtype")):
        raise OpscopeError(f"the param {quoted(variable.name)} is a {type(array).__name__}, not an array")
    shape = tuple(int(size) for size in array.shape)
    given = tensor_type(shape, str(array.dtype).rpartition(".")[2])
    declared = variable.type
    if declared is not UNKNOWN and not (
        declared.shape is not None
        and len(declared.shape) == len(shape)
        and all(dim == size for dim, size in zip(declared.shape, shape, strict=True) if isinstance(dim, int))
        and declared.dtype == NUMPY_NAMES.get(given.dtype, given.dtype)
    ):
        problem = f"is {printable(given.text)}, but the function takes {printable(declared.text)}"
        raise OpscopeError(f"the param {quoted(variable.name)} {problem}")
    return Expr("constant", type=given, data=watcher.live(array, partial(_to_numpy, array)))


def _to_numpy(array: Any) -> NDArray[Any]:
    # TVM's arrays had `asnumpy` before they had `numpy`.
    convert = getattr(array, "numpy", None) or getattr(array, "asnumpy", None)
    return np.array(convert() if convert else array)
