"""Which arguments and constants are weights, where the module does not name them."""

from opscope.formats.xla.arguments import BUFFER, PARAMETER
from opscope.formats.xla.finishing import WEIGHT_INPUT
from opscope.formats.xla.keys import key
from opscope.ir import Model, Value

_FEWEST_WEIGHTS = 3
_PASSES_ON = frozenset({"reshape", "transpose", "convert_element_type", "slice", "dynamic_slice", "rev"})
_WEIGHT_SLOTS = {"dot_general": 1, "conv_general_dilated": 1, "gather": 0}
_TAKE_WEIGHTS = frozenset({*_WEIGHT_SLOTS, "broadcast_in_dim", "reshape", "convert_element_type"})
_MOST_STEPS = 16


def mark_weight_inputs(model: Model) -> None:
    """They stay inputs, as nothing says for sure that they were learned."""
    inputs = model.main.inputs
    verdicts = {value: _is_weight(value) for value in inputs}
    weights = [value for value in inputs if verdicts[value]]
    has_matrix = any(len(value.shape or ()) > 1 for value in weights)
    if has_matrix and _FEWEST_WEIGHTS <= len(weights) < len(inputs):
        for value in weights:
            value.producer.op = WEIGHT_INPUT


def mark_uniform_weights(model: Model) -> None:
    """A bias of zeros is stored as a literal is. But a literal has its full shape, and is never spread."""
    for node in model.nodes():
        if node.kind == "constant" and node.op != BUFFER and "float" in (value := node.outputs[0]).dtype:
            is_array = any(size != 1 for size in value.shape or ())
            if is_array and any(key(user) in _TAKE_WEIGHTS for user in value.consumers):
                node.op = PARAMETER


def _is_weight(argument: Value) -> bool:
    """A vector, or what is only broadcast, or used as a kernel, a table or a product's second operand."""
    if "float" not in argument.dtype or not argument.shape:
        return False
    reached = [argument]
    for value in reached if len(argument.shape) > 1 else ():
        for user in value.consumers:
            name = key(user)
            if name in _PASSES_ON and len(reached) < _MOST_STEPS:
                reached += user.outputs
            elif name == "while":
                if not any(value in it.inputs for it in user.regions["body"].nodes):
                    return False
            elif name in _WEIGHT_SLOTS:
                if user.inputs.index(value) != _WEIGHT_SLOTS[name]:
                    return False
            elif name != "broadcast_in_dim" and not (name == "add" and _is_one_row(value)):
                return False
    return True


def _is_one_row(value: Value) -> bool:
    return sum(size != 1 for size in value.shape or ()) < 2
