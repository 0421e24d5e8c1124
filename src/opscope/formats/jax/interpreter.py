"""Runs a converted jaxpr node by node, and into its branches and scans."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from opscope.formats.jax.convert import Converter
from opscope.ir import Graph, Node, Value
from opscope.ir.order import dependencies

See = Callable[[Value, Any], None]

# A longer or larger scan runs as one operator. All its turns' values are in memory at once.
_MOST_STEPS_OF_SCAN = 50_000
_MOST_ELEMENTS_OF_SCAN = 250_000_000
_STACKED = "A value inside a scan has a first axis for the turns."
_CUT_SHORT = "The turns after the first that hands on NaN or infinity are left out."
_UNSEEN = "Values inside a while loop, a very long scan or a shard_map are not seen."


class FailedNodeError(Exception):
    def __init__(self, node: Node, cause: Exception) -> None:
        super().__init__(str(cause))
        self.node = node


def applied(equation: Any, operands: list[Any]) -> list[Any]:
    primitive = equation.primitive
    with equation.ctx.manager:
        results = primitive.bind(*operands, **primitive.get_bind_params(equation.params))
    return list(results) if primitive.multiple_results else [results]


class Interpreter:
    def __init__(self, converter: Converter, keeps_all: bool, advanced: Callable[[int, int], None]) -> None:
        self.notes: dict[str, None] = {}
        self._converter, self._arrays = converter, converter.arrays
        self._keeps_all, self._advanced = keeps_all, advanced

    def run_main(self, main: Graph, see: See) -> list[Any]:
        last_use = {value: node for node in main.nodes for value in dependencies(node)}
        returned = set(main.outputs)
        for done, node in enumerate(main.nodes, start=1):
            self._run(node, see)
            for value in () if self._keeps_all else dependencies(node):
                if last_use[value] is node and value not in returned:
                    self._arrays.pop(value, None)
            self._advanced(done, len(main.nodes))
        return [self._arrays[value] for value in main.outputs]

    def _run(self, node: Node, see: See) -> None:
        if node.kind in ("op", "control"):
            try:
                results = jax.block_until_ready(self._results(node, see))
            except FailedNodeError:
                raise
            except Exception as error:
                raise FailedNodeError(node, error) from error
            self._arrays.update(zip(node.outputs, results, strict=True))
        for value in node.outputs:
            see(value, self._arrays[value])

    def _results(self, node: Node, see: See) -> list[Any]:
        operands = [self._arrays[value] for value in node.inputs if value is not None]
        equation = self._converter.equations.get(node)
        if equation is None:
            return operands
        if node.op == "cond":
            branches = list(node.regions.values())
            return self._region(branches[min(max(int(operands[0]), 0), len(branches) - 1)], [], see)
        if node.op == "scan" and _is_short(node):
            self.notes[_STACKED] = None
            return self._scan(node, operands[node.attrs["num_consts"] :], see)
        if node.regions:
            self.notes[_UNSEEN] = None
        return applied(equation, operands)

    def _region(self, region: Graph, operands: list[Any], see: See) -> list[Any]:
        self._arrays.update(zip(region.inputs, operands, strict=True))
        for node in region.nodes:
            self._run(node, see)
        return [self._arrays[value] for value in region.outputs]

    def _scan(self, scan: Node, operands: list[Any], see: See) -> list[Any]:
        carried, order = scan.attrs["num_carry"], -1 if scan.attrs["reverse"] else 1
        carry, stacked = operands[:carried], operands[carried:]
        seen: defaultdict[Value, list[Any]] = defaultdict(list)
        rows = []
        is_spoilt = False

        def collect(value: Value, array: Any) -> None:
            if value.producer.kind == "constant":
                see(value, array)
            elif value not in self._converter.weights and not is_spoilt:
                seen[value].append(array)

        for turn in range(scan.attrs["length"])[::order]:
            results = self._region(scan.regions["body"], [*carry, *(it[turn] for it in stacked)], collect)
            carry = results[:carried]
            rows.append(results[carried:])
            # In the next turn it would be everywhere, and its origin could not be told.
            if not is_spoilt and any(map(_is_spoilt, carry)):
                is_spoilt, self.notes[_CUT_SHORT] = True, None
        while seen:
            value, arrays = seen.popitem()
            # A branch that only some turns take may give a scan inside it other lengths.
            if len({jnp.shape(array) for array in arrays}) == 1:
                see(value, jnp.stack(arrays[::order]))
        return [*carry, *map(jnp.stack, zip(*rows[::order], strict=True))]


def _is_spoilt(array: Any) -> bool:
    """A running maximum starts from −∞ on purpose."""
    return bool(jnp.issubdtype(jnp.result_type(array), jnp.floating) and not jnp.all(array < jnp.inf))


def _is_short(scan: Node) -> bool:
    steps, elements = _work_of(scan)
    return 0 < steps <= _MOST_STEPS_OF_SCAN and elements <= _MOST_ELEMENTS_OF_SCAN


def _work_of(node: Node) -> tuple[int, int]:
    """How many nodes run, and how many elements they make."""
    inner = [_work_of(it) for region in node.regions.values() for it in region.nodes if it.kind != "input"]
    if not node.regions:
        return 1, sum(math.prod(n for n in it.shape or () if isinstance(n, int)) for it in node.outputs)
    turns = node.attrs.get("length", 1)
    return turns * sum(steps for steps, _ in inner), turns * sum(elements for _, elements in inner)
