"""A jaxpr as graphs. What a wrapper holds takes its place, and what a loop or a branch holds is a region."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from jax.extend import core

from opscope.formats.jax.attributes import attrs_of, value_of
from opscope.formats.jax.spans import Spans
from opscope.formats.jax.tracing import Trace
from opscope.formats.xla.arguments import PARAMETER, Argument, add_argument, add_results
from opscope.formats.xla.finishing import WEIGHT_INPUT, Weights, finished
from opscope.formats.xla.paths import Calls, within
from opscope.ir import Graph, Model, Node, OpscopeError, Scope, Span, Value
from opscope.ir.builder import add_constant, add_input, add_output
from opscope.ir.limits import check_nesting, check_node_count
from opscope.ir.model import walk

_WRAPPERS = frozenset(
    {"jit", "pjit", "closed_call", "core_call", "custom_jvp_call", "custom_vjp_call", "custom_vjp_call_jaxpr"}
    | {"checkpoint", "remat", "remat2"}
)
_CONTROL = ("scan", "while", "cond")
_PLUMBING = frozenset({"broadcast_in_dim", "convert_element_type", "reshape", "squeeze", "transpose"})
_PRODUCTS = frozenset({"dot_general", "conv_general_dilated", *_CONTROL})


@dataclass(frozen=True, eq=False)
class Stored:
    """A value's `data`. JAX's arrays never change, and stay on their device until they are asked for."""

    array: Any

    def __call__(self) -> Any:
        if not isinstance(self.array, jax.Array):
            return np.asarray(self.array)
        if self.array.is_deleted():
            raise OpscopeError("the array was deleted, or donated to a jitted function")
        is_key = jax.dtypes.issubdtype(self.array.dtype, jax.dtypes.prng_key)
        return np.asarray(jax.random.key_data(self.array) if is_key else self.array)


@dataclass(frozen=True)
class Call:
    """An equation of the main graph that has its own rule for gradients."""

    equation: Any
    inputs: list[Value]
    outputs: Sequence[Value]


@dataclass(frozen=True)
class _Place:
    graph: Graph
    scope: Scope = ()
    span: Span | None = None
    depth: int = 0


class Converter:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._main = Graph("main")
        self._spans, self._scopes, self.weights = Spans(), Calls(), Weights()
        self._constants: dict[int, Value] = {}
        self._sizes: dict[int, int] = {}
        # What a run needs: the equation of each operator, and the array of each argument and constant.
        self.equations: dict[Node, Any] = {}
        self.arrays: dict[Value, Any] = {}
        self.calls: list[Call] = []

    def model(self) -> Model:
        trace, main = self._trace, self._main
        check_node_count(self._size(trace.jaxpr, 0))
        operands = list(map(self._argument, trace.jaxpr.invars, trace.arguments, trace.arrays))
        results = self._inline(trace.jaxpr, trace.consts, operands, _Place(main))
        paths = trace.result_paths if len(trace.result_paths) == len(results) else [""] * len(results)
        add_results(main, results, paths)
        if trace.drops_unused:
            self._drop_unused()
        for node in walk(main):
            node.scope = trace.modules.shown(node.scope)
        model = finished(trace.name, "jax", [main])
        classes = trace.modules.classes({node.scope for node in model.nodes()})
        model.scope_classes.update((scope, name) for scope, name in classes.items() if name)
        return model

    def _size(self, jaxpr: Any, depth: int) -> int:
        """Functions that call each other twice describe a huge model in a few lines."""
        if id(jaxpr) not in self._sizes:
            check_nesting(depth)
            inner = (it for equation in jaxpr.eqns for it in _held(equation).values())
            self._sizes[id(jaxpr)] = len(jaxpr.eqns) + sum(self._size(_open(it), depth + 1) for it in inner)
        return self._sizes[id(jaxpr)]

    def _argument(self, variable: Any, argument: Argument, array: Any) -> Value:
        is_at_hand = array is not None and not isinstance(array, jax.ShapeDtypeStruct | jax.core.Tracer)
        value = value_of(variable.aval)
        add_argument(self._main, value, argument)
        if is_at_hand:
            self.arrays[value] = array
        if argument.role:
            self.weights.add([value])
            if is_at_hand:
                value._data = Stored(array)
        return value

    def _constant(self, variable: Any, array: Any) -> Value:
        shape, dtype = getattr(variable.aval, "shape", ()), str(getattr(variable.aval, "dtype", ""))
        guessed = Argument("", PARAMETER if "float" in dtype and any(it != 1 for it in shape) else "Constant")
        named = self._trace.captured
        # JAX wraps a NumPy array that it captures.
        held = getattr(array, "val", array)
        array = next((it for it in (array, held, getattr(held, "base", None)) if id(it) in named), held)
        if getattr(array, "shape", shape) != shape:
            array = held
        if array is None or id(array) not in self._constants:
            self._constants[id(array)] = self._argument(variable, named.get(id(array), guessed), array)
        return self._constants[id(array)]

    def _operand(self, atom: Any, values: dict[Any, Value], place: _Place) -> Value:
        if not isinstance(atom, core.Literal):
            return values[atom]
        if getattr(atom.aval, "shape", ()):
            return self._constant(atom, atom.val)
        value = value_of(atom.aval)
        value._data = Stored(atom.val if value.shape else np.asarray(atom.val, atom.aval.dtype))
        add_constant(place.graph, value)
        self.arrays[value] = atom.val
        self.weights.add([value])
        return value

    def _inline(
        self, jaxpr: Any, consts: Sequence[Any], operands: Sequence[Value], place: _Place
    ) -> list[Value]:
        check_nesting(place.depth)
        values = dict(zip(jaxpr.invars, operands, strict=True))
        values.update(
            (it, self._constant(it, array)) for it, array in zip(jaxpr.constvars, consts, strict=False)
        )
        for equation in jaxpr.eqns:
            scope = within(place.scope, str(equation.source_info.name_stack))
            here = _Place(place.graph, scope, self._spans.of(equation) or place.span, place.depth + 1)
            inputs = [self._operand(atom, values, here) for atom in equation.invars]
            values.update(zip(equation.outvars, self._equation(equation, inputs, here), strict=True))
        return [self._operand(atom, values, place) for atom in jaxpr.outvars]

    def _equation(self, equation: Any, inputs: list[Value], place: _Place) -> Sequence[Value]:
        op, held = equation.primitive.name, _held(equation)
        if op in _WRAPPERS and len(held) == 1:
            [inner] = held.values()
            if op in ("jit", "pjit") and not (place.graph is self._main and self._is_whole(equation)):
                scope = self._scopes.scope(place.scope, equation.params["name"], _weight_of(_open(inner)))
                place = replace(place, scope=scope)
            earlier = len(self.calls)
            results = self._inline(_open(inner), getattr(inner, "consts", ()), inputs, place)
            if op.startswith("custom_") and place.graph is self._main:
                results = [self._copy(it, place) if it in inputs else it for it in results]
                self.calls[earlier:] = [Call(equation, inputs, results)]
            return results
        params = {name: it for name, it in equation.params.items() if name not in held and name != "branches"}
        outputs = [value_of(variable.aval) for variable in equation.outvars]
        node = Node("op", op, "", inputs, outputs, attrs_of(op, params), place.scope, place.span)
        if op in _CONTROL or (held and not op.startswith(("scatter", "reduce", "select_and"))):
            node.kind = "control"
            node.regions = self._regions(equation, held, inputs, place)
        else:
            node.attrs |= {
                name: [it.primitive.name for it in _open(inner).eqns] for name, inner in held.items()
            }
        place.graph.nodes.append(node)
        self.equations[node] = equation
        self.weights.follow(node)
        if place.graph is self._main:
            self.calls.append(Call(equation, inputs, outputs))
        return outputs

    def _copy(self, value: Value, place: _Place) -> Value:
        """A function that changes only the gradient gives another value all the same."""
        copy = Value(dtype=value.dtype, shape=value.shape)
        place.graph.nodes.append(node := Node("op", "copy", "", [value], [copy], {}, place.scope, place.span))
        self.weights.follow(node)
        return copy

    def _is_whole(self, equation: Any) -> bool:
        return len(self._trace.jaxpr.eqns) == 1 and self._trace.jaxpr.eqns[0] is equation

    def _regions(
        self, equation: Any, held: dict[str, Any], inputs: list[Value], place: _Place
    ) -> dict[str, Graph]:
        op, params = equation.primitive.name, equation.params
        if op == "scan":
            fixed, carried = params["num_consts"], params["num_carry"]
            ports = [_Port(f"carry_{at}") for at in range(carried)] if carried != 1 else [_Port("carry")]
            ports += [
                _Port(it.name or f"slice_{at}", it in self.weights and _is_real(it))
                for at, it in enumerate(inputs[fixed + carried :])
            ]
            return {"body": self._region("body", held["jaxpr"], inputs[:fixed], ports, place)}
        if op == "while":
            tested, fixed = params["cond_nconsts"], params["body_nconsts"]
            ports = [_Port(f"carry_{at}") for at in range(len(inputs) - tested - fixed)]
            return {
                "cond": self._region("cond", held["cond_jaxpr"], inputs[:tested], ports, place),
                "body": self._region(
                    "body", held["body_jaxpr"], inputs[tested : tested + fixed], ports, place
                ),
            }
        if op == "cond":
            return {name: self._region(name, inner, inputs[1:], [], place) for name, inner in held.items()}
        return {
            name: self._region(
                name, inner, [], [_Port(f"arg{at}") for at in range(len(_open(inner).invars))], place
            )
            for name, inner in held.items()
        }

    def _region(
        self, name: str, inner: Any, outer: list[Value], ports: "list[_Port]", place: _Place
    ) -> Graph:
        """The first of its arguments are `outer` values, which a region uses directly."""
        graph, jaxpr = Graph(name), _open(inner)
        for variable, port in zip(jaxpr.invars[len(outer) :], ports, strict=True):
            value = value_of(variable.aval)
            value.name = f"{port.name}[i]" if port.is_weight else port.name
            add_input(graph, value, op=WEIGHT_INPUT if port.is_weight else "")
            self.weights.add([value] if port.is_weight else [])
        operands = [*outer, *graph.inputs]
        results = self._inline(jaxpr, getattr(inner, "consts", ()), operands, replace(place, graph=graph))
        for at, value in enumerate(results):
            add_output(graph, value, name="result" if len(results) == 1 else f"result_{at}")
        return graph

    def _drop_unused(self) -> None:
        used: set[Value | None] = set()
        kept = []
        for node in reversed(self._main.nodes):
            is_needed = node.kind in ("input", "output") or node.op == PARAMETER
            if (
                is_needed
                or not used.isdisjoint(node.outputs)
                or getattr(self.equations.get(node), "effects", False)
            ):
                kept.append(node)
                used.update(node.inputs)
                used.update(
                    it for region in node.regions.values() for held in walk(region) for it in held.inputs
                )
        self._main.nodes = kept[::-1]


@dataclass(frozen=True)
class _Port:
    name: str
    is_weight: bool = False


def _is_real(value: Value) -> bool:
    return "float" in value.dtype or bool(value.name)


def _open(jaxpr: Any) -> Any:
    return getattr(jaxpr, "jaxpr", jaxpr)


def _held(equation: Any) -> dict[str, Any]:
    if equation.primitive.name == "cond":
        return {f"branch_{at}": branch for at, branch in enumerate(equation.params["branches"])}
    return {name: it for name, it in equation.params.items() if isinstance(it, core.Jaxpr | core.ClosedJaxpr)}


def _weight_of(jaxpr: Any) -> int:
    """How much a function holds, in operators. A product is as much as several."""
    names = [equation.primitive.name for equation in jaxpr.eqns]
    return sum(3 if name in _PRODUCTS else name not in _PLUMBING for name in names)
