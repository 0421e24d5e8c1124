"""The gradient of every value, from pulling the loss back through one equation at a time."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from opscope.formats.jax.convert import Call, Converter
from opscope.formats.jax.interpreter import See, applied
from opscope.ir import OpscopeError, Value
from opscope.ir.errors import printable

_LONGEST_MESSAGE = 400


def take_gradients(
    converter: Converter, loss: Callable[[list[Any]], Any], outputs: list[Value], see: See
) -> float:
    """Gives the loss. The run must have kept all its arrays."""
    arrays = converter.arrays
    gradients: dict[Value, Any] = {}

    def pull_back(function: Callable[[list[Any]], list[Any]], operands: list[Value], given: list[Any]) -> Any:
        """`given` are the gradients of the results, with None for those that have none."""
        real = [value for value in dict.fromkeys(operands) if _is_real(value)]

        def of_real(*varied: Any) -> list[Any]:
            own = dict(zip(real, varied, strict=True))
            results = function([own[value] if value in own else arrays[value] for value in operands])
            return [result for result, gradient in zip(results, given, strict=True) if gradient is not None]

        results, pull = jax.vjp(of_real, *(jnp.asarray(arrays[value], value.dtype) for value in real))
        seeds = zip(results, (gradient for gradient in given if gradient is not None), strict=True)
        found = pull([jnp.asarray(gradient, result.dtype) for result, gradient in seeds])
        for value, gradient in zip(real, found, strict=True):
            gradients[value] = gradients[value] + gradient if value in gradients else gradient
        return results

    def pull_through(call: Call) -> None:
        given = [gradients.pop(value, None) for value in call.outputs]
        for value, gradient in zip(call.outputs, given, strict=True):
            if gradient is not None:
                see(value, gradient)
        is_cut = call.equation.primitive.name == "stop_gradient"
        if any(gradient is not None for gradient in given) and not is_cut:
            pull_back(lambda operands: applied(call.equation, operands), call.inputs, given)

    try:
        [total] = pull_back(lambda results: [_one_number(loss(results))], outputs, [1])
        for call in reversed(converter.calls):
            pull_through(call)
    except OpscopeError:
        raise
    except Exception as error:
        cause = printable(str(error).partition("\n")[0], _LONGEST_MESSAGE)
        raise OpscopeError(f"the loss has no gradient: {type(error).__name__}: {cause}") from error
    for value, gradient in gradients.items():
        if value.producer.op != "Constant":
            see(value, gradient)
    return float(total)


def _is_real(value: Value) -> bool:
    return value.dtype.startswith(("float", "bfloat", "complex")) and value.dtype != "float0"


def _one_number(loss: Any) -> Any:
    if not isinstance(loss, jax.Array) or loss.size != 1 or not jnp.issubdtype(loss.dtype, jnp.floating):
        raise OpscopeError("the loss must give one real number from the result, as lambda y: y.sum() does")
    return loss.reshape(())
