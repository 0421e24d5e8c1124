"""What a Relax call calls, and with what. `call_tir` and its kin take their target as an operand."""

from dataclasses import dataclass
from typing import Any

from opscope.formats.relax.fields import class_of, plain_attrs
from opscope.ir import Kind

# These take their target's operands one by one. The rest of the family takes them as one tuple.
_UNPACKED = ("relax.call_pure_packed", "relax.call_inplace_packed")


@dataclass
class CallParts:
    kind: Kind
    op: str
    operands: list[Any]
    attrs: dict[str, Any]
    input_names: tuple[str, ...] = ()
    # The global function that is called.
    function: str | None = None


def call_parts(call: Any) -> CallParts:
    target, operands, attrs = call.op, list(call.args), plain_attrs(call.attrs)
    kind = class_of(target)
    if kind == "GlobalVar":
        return CallParts("call", str(target.name_hint), operands, attrs, function=str(target.name_hint))
    if kind == "ExternFunc":
        return CallParts("op", "relax.call_packed", operands, {"func": str(target.global_symbol), **attrs})
    if kind != "Op":
        return CallParts(
            "call", str(getattr(target, "name", "Call")), [target, *operands], attrs, ("function",)
        )

    op = str(target.name)
    first = class_of(operands[0]) if operands else ""
    if not op.rpartition(".")[2].startswith("call_") or first not in ("GlobalVar", "ExternFunc", "StringImm"):
        return CallParts("op", op, operands, attrs, tuple(str(item.name) for item in target.arguments))
    target = operands.pop(0)
    if op not in _UNPACKED and operands and class_of(operands[0]) == "Tuple":
        operands[:1] = operands[0].fields
    if first == "GlobalVar":
        return CallParts("call", op, operands, attrs, function=str(target.name_hint))
    symbol = target.global_symbol if first == "ExternFunc" else target.value
    return CallParts("op", op, operands, {"func": str(symbol), **attrs})
