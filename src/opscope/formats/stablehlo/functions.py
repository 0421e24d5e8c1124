"""The functions of a module, and which of them are read in the place of their calls."""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

from opscope.formats.stablehlo.records import Operation, all_within, held_by
from opscope.ir.limits import MAX_NESTING, MAX_NODES

_PLUMBING = re.compile(r".*\.(constant|\w*broadcast_in_dim|convert|\w*reshape|transpose|return)")
_PRODUCTS = re.compile(r".*\.(dot_general|convolution|while|case)")


def functions_of(module: Operation) -> dict[str, Operation]:
    """Those with a body, also in inner modules."""
    found: dict[str, Operation] = {}
    pending = list(held_by(module))
    for operation in pending:
        attrs = operation["attrs"]
        if operation["op"].endswith(".module"):
            pending += held_by(operation)
        elif "sym_name" in attrs and len(operation["regions"]) == 1 and operation["regions"][0]:
            name = str(attrs["sym_name"])
            found[name if name not in found else f"{name}#{len(found)}"] = operation
    return found


def callee_of(operation: Operation) -> str | None:
    callee = operation["attrs"].get("decomposition" if operation["op"] == "stablehlo.composite" else "callee")
    return callee if isinstance(callee, str) else None


def wrappers_of(module: Operation, functions: dict[str, Operation]) -> set[str]:
    """JAX makes a private function of every `jit`, down to `relu` and `where`. Other modules keep theirs."""
    if not str(module["attrs"].get("sym_name")).startswith(("jit_", "pmap_")):
        return set()
    sizes, calls = {}, defaultdict(list)
    for name, function in functions.items():
        inner = all_within(function)
        sizes[name] = len(inner)
        calls[name] = [callee for it in inner if (callee := callee_of(it)) in functions and callee]
    depths: dict[str, int] = {}
    try:
        for name in TopologicalSorter(calls).static_order():
            sizes[name] = min(sizes[name] + sum(sizes[callee] for callee in calls[name]), MAX_NODES)
            depths[name] = 1 + max((depths[callee] for callee in calls[name]), default=0)
    except CycleError:
        return set()
    if max(sizes.values(), default=0) >= MAX_NODES or max(depths.values(), default=0) > MAX_NESTING // 2:
        return set()
    called = {callee for callees in calls.values() for callee in callees}
    return {
        name
        for name in called
        if functions[name]["op"] == "func.func"
        # One primitive to JAX, and a loop of fifty operators here.
        and not name.startswith("threefry2x32")
        and functions[name]["attrs"].get("sym_visibility") == "private"
        and len(functions[name]["regions"][0]) == 1
    }


def weight_of(function: Operation) -> int:
    """How much it holds, in operators. A product is as much as several."""
    return sum(
        3 if _PRODUCTS.fullmatch(it["op"]) else not _PLUMBING.fullmatch(it["op"]) for it in held_by(function)
    )
