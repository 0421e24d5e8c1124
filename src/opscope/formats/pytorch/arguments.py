"""An fx call's name, and its arguments sorted into operands and attributes."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple

import torch
from torch import fx, nn

from opscope.formats.pytorch.marks import MODULE, OPERATOR, SUBGRAPH, VIEW, write_back

# A schema gives the defaults of these types as bare numbers.
_ENUMS = ("ScalarType", "Layout", "MemoryFormat")
_PUBLIC_MODULES = {
    "_operator": "operator",
    "torch._C._nn": "torch.nn.functional",
    "torch._C._linalg": "torch.linalg",
    "torch.functional": "torch",
}


@dataclass
class Arguments:
    """`operands` and `roles` have one entry for each operand slot."""

    operands: list[fx.Node | None] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)


def operator_name(node: fx.Node) -> str:
    """`aten.conv2d.default`, `cond`, `operator.add`, and in plain fx `nn.Conv2d`, `Tensor.view`."""
    target: Any = node.target
    if OPERATOR in node.meta:
        return str(node.meta[OPERATOR])
    if node.op == "call_module":
        cls = type(node.meta[MODULE])
        return f"nn.{cls.__name__}" if cls.__module__.startswith("torch.nn.") else cls.__name__
    if node.op == "call_method":
        return f"Tensor.{target}"
    if isinstance(target, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return str(target)
    name = str(getattr(target, "__name__", type(target).__name__))
    package = getattr(target, "__module__", None)
    if isinstance(target, torch._ops.HigherOrderOperator) or target is write_back:
        return name
    return name if package in (None, "builtins") else f"{_PUBLIC_MODULES.get(str(package), package)}.{name}"


def schema_of(node: fx.Node) -> Any:
    return node.target._schema if isinstance(node.target, torch._ops.OpOverload) else None


def nodes_in(argument: Any) -> list[fx.Node]:
    found: list[fx.Node] = []
    fx.map_arg(argument, found.append)
    return found


def named_arguments(node: fx.Node) -> dict[str, Any]:
    """The arguments that were given, by name; `arg2` where the callee does not tell."""
    names = _positional_names(node)
    return {
        **{names[at] if at < len(names) else f"arg{at}": given for at, given in enumerate(node.args)},
        **node.kwargs,
    }


def sort_arguments(node: fx.Node, describe: Callable[[fx.Node], Any]) -> Arguments:
    """A list that mixes numbers with sizes from the graph is an attribute too; `describe` spells those."""
    result = Arguments()
    given = named_arguments(node)
    tensor_slots: frozenset[str] = frozenset()
    if schema_of(node) is not None:
        names, tensor_slots, defaults = _slots_of(node.target)
        given = {**defaults, **given}
        given = {name: given[name] for name in names if name in given}
    for name, argument in given.items():
        if isinstance(argument, fx.Node) and SUBGRAPH not in argument.meta:
            result.operands.append(argument)
            result.roles.append(name)
            continue
        members = list(argument) if isinstance(argument, list | tuple) else [argument]
        operands: list[fx.Node | None] = [n for n in nodes_in(argument) if SUBGRAPH not in n.meta]
        if name in tensor_slots and all(member is None or isinstance(member, fx.Node) for member in members):
            operands = members
        elif not members or not all(isinstance(member, fx.Node) for member in members):
            result.attrs[name] = plain(argument, describe)
        result.operands += operands
        result.roles += [name] * len(operands)
    if VIEW in node.meta:
        view = node.meta[VIEW]
        result.attrs = {"view": operator_name(view.node), **result.attrs}
        if view.index is not None:
            result.attrs["result"] = plain(view.index, describe)
    if MODULE in node.meta:
        result.attrs.update(_settings(node.meta[MODULE]))
    return result


def plain(value: Any, describe: Callable[[fx.Node], Any] = str) -> Any:
    """`value` as None, bool, int, float, str, list or dict."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, fx.Node):
        return describe(value)
    if isinstance(value, list | tuple):
        return [plain(member, describe) for member in value]
    if isinstance(value, dict):
        return {str(key): plain(member, describe) for key, member in value.items()}
    if isinstance(value, slice):
        bounds = (value.start, value.stop) if value.step is None else (value.start, value.stop, value.step)
        return ":".join("" if bound is None else str(plain(bound, describe)) for bound in bounds)
    if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
        return str(value).removeprefix("torch.")
    return "..." if value is Ellipsis else str(getattr(value, "__name__", value))


class _Slots(NamedTuple):
    names: list[str]
    for_tensors: frozenset[str]
    # Those that are shown when the call leaves them out.
    defaults: dict[str, Any]


@cache
def _slots_of(overload: Any) -> _Slots:
    slots = overload._schema.arguments
    for_tensors = frozenset(slot.name for slot in slots if "Tensor" in str(slot.type))
    shown = [slot for slot in slots if slot.name in for_tensors or _has_telling_default(slot)]
    return _Slots(
        [slot.name for slot in slots], for_tensors, {slot.name: slot.default_value for slot in shown}
    )


def _has_telling_default(slot: Any) -> bool:
    return slot.default_value is not None and not any(name in str(slot.real_type) for name in _ENUMS)


def _positional_names(node: fx.Node) -> list[str]:
    if schema_of(node) is not None:
        return _slots_of(node.target).names
    if node.op == "call_method":
        return _names_in_aten(str(node.target), len(node.args), first="self") or ["self"]
    if VIEW in node.meta:
        return ["self", "src", *_positional_names(node.meta[VIEW].node)[1:]]
    callee: Any = node.meta[MODULE].forward if MODULE in node.meta else node.target
    try:
        parameters = inspect.signature(callee).parameters.values()
    except (TypeError, ValueError):  # Functions written in C++ have no signature.
        return (
            _names_in_aten(callee.__name__, len(node.args))
            if operator_name(node).startswith("torch.")
            else []
        )
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def aten_overloads(name: str) -> list[Any]:
    """The overloads behind a function or tensor method of that name."""
    packet: Any = getattr(torch.ops.aten, name, None) if name else None
    if not hasattr(packet, "overloads"):
        return []
    return [getattr(packet, overload) for overload in packet.overloads()]


@cache
def _names_in_aten(name: str, count: int, first: str = "") -> list[str]:
    """The names of `count` positional arguments, as far as every overload that takes so many agrees."""
    candidates = [
        [slot.name for slot in overload._schema.arguments if not slot.kwarg_only][:count]
        for overload in aten_overloads(name)
        if overload._schema.arguments and "Tensor" in str(overload._schema.arguments[0].type)
    ]
    fitting = [names for names in candidates if len(names) == count and first in ("", *names[:1])]
    return [same[0] for same in takewhile(lambda names: len(set(names)) == 1, zip(*fitting, strict=True))]


def _settings(module: nn.Module) -> dict[str, Any]:
    return {
        name: plain(value)
        for name, value in vars(module).items()
        if name != "training" and not name.startswith("_") and isinstance(value, int | float | str | tuple)
    }
