"""A module's operations as graphs."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from opscope.formats.stablehlo.functions import callee_of, functions_of, weight_of, wrappers_of
from opscope.formats.stablehlo.loops import counter_of, unchanged_slots
from opscope.formats.stablehlo.parsing import ConstantData, Parser
from opscope.formats.stablehlo.records import Block, Definition, Operation, Type, held_by
from opscope.formats.xla.arguments import PARAMETER, add_argument, add_results, leaf_at, told_apart
from opscope.formats.xla.finishing import WEIGHT_INPUT
from opscope.formats.xla.paths import Calls, within
from opscope.ir import Graph, Node, OpscopeError, Quantization, Scope, Shape, Span, Value
from opscope.ir.builder import add_constant, add_input, add_output
from opscope.ir.limits import check_nesting

_HLO = ("stablehlo", "mhlo")
_TERMINATOR = re.compile(r".*[._](return|yield|output|condition)", re.I)
_REGION_NAMES = {"while": ("cond", "body"), "if": ("then", "else")}
# Their regions say how to combine two elements.
_COMBINING = frozenset(
    {
        "reduce",
        "reduce_window",
        "scatter",
        "sort",
        "map",
        "select_and_scatter",
        "all_reduce",
        "reduce_scatter",
    }
)
_EXPORT_WRAPPER = "_wrapped_jax_export_main"
# The parser gives this name to the text itself.
_NO_FILE = "-"
_QUANTIZED = re.compile(r"!quant\.uniform<[^,]*, (\d+\.\d+(?:[eE][+-]?\d+)?)(?::(-?\d+))?>")
_REPEAT = re.compile(r"_\d+$")


@dataclass(frozen=True)
class _Place:
    graph: Graph
    # By number. A value may be used before it is defined, in a region that has no order.
    values: defaultdict[int, Value]
    # That of the call, to which a function's names are relative.
    scope: Scope = ()
    span: Span | None = None
    depth: int = 0


class Converter:
    def __init__(self, module: Operation, types: list[Type], parser: Parser, shapes: list[Shape]) -> None:
        """`shapes` are those of the main function's last arguments, where more is known than their types."""
        self._module, self._types, self._parser, self._shapes = module, types, parser, shapes
        self._functions = functions_of(module)
        self._wrappers = wrappers_of(module, self._functions)
        self._calls = Calls()
        self._integers: dict[Value, int] = {}
        self.has_named_arguments = False

    def functions(self) -> list[Graph]:
        if not self._functions and not any(held_by(self._module)):
            raise OpscopeError("the module is empty")
        kept = {name: it for name, it in self._functions.items() if name not in self._wrappers}
        return [self._function(name, it) for name, it in (kept or {"main": self._module}).items()]

    def _function(self, name: str, function: Operation) -> Graph:
        place = _Place(Graph(name), defaultdict(Value))
        blocks = function["regions"][0]
        values = [self._define(it, place) for it in blocks[0]["arguments"]]
        paths = self._argument_paths(function)
        leaves = [leaf_at(path, value.dtype) for path, value in zip(paths, values, strict=True)]
        is_entry = function["attrs"].get("sym_visibility") != "private"
        for value, argument in zip(values, told_apart(leaves), strict=True):
            add_argument(place.graph, value, argument if is_entry else replace(argument, role=""))
        for value, shape in zip(
            reversed(values), reversed(self._shapes if name == "main" else []), strict=False
        ):
            if value.shape is not None and None in value.shape and len(shape) == len(value.shape):
                value.shape, value._type = shape, ""
        results = self._blocks(blocks, place)
        infos = _per_slot(function["attrs"].get("res_attrs"), "jax.result_info", len(results))
        add_results(place.graph, results, infos)
        return place.graph

    def _argument_paths(self, function: Operation) -> list[str]:
        arguments = function["regions"][0][0]["arguments"]
        names = {it["number"]: it["name"] for it in arguments}
        for call in held_by(function):
            if callee_of(call) == _EXPORT_WRAPPER and _EXPORT_WRAPPER in self._functions:
                inner = self._functions[_EXPORT_WRAPPER]["regions"][0][0]["arguments"]
                names.update(zip(call["operands"], (it["name"] for it in inner), strict=False))
        infos = _per_slot(function["attrs"].get("arg_attrs"), "jax.arg_info", len(arguments))
        paths = [info or names[it["number"]] for info, it in zip(infos, arguments, strict=True)]
        self.has_named_arguments |= any(paths)
        return [path or f"arg{at}" for at, path in enumerate(paths)]

    def _define(self, definition: Definition, place: _Place) -> Value:
        value, type = place.values[definition["number"]], self._types[definition["type"]]
        value.dtype, value._type = type["dtype"], type["text"]
        if found := _QUANTIZED.search(type["text"]):
            value.quantization = Quantization((float(found[1]),), (int(found[2] or 0),))
        value.shape = None if type["shape"] is None else tuple(type["shape"])
        return value

    def _blocks(self, blocks: list[Block], place: _Place) -> list[Value]:
        """What they return. The caller has bound the arguments of the first."""
        check_nesting(place.depth)
        results: list[Value] = []
        for number, block in enumerate(blocks):
            if number and block["arguments"]:
                made = [self._define(it, place) for it in block["arguments"]]
                place.graph.nodes.append(Node("op", "block arguments", outputs=made))
            for operation in block["operations"]:
                is_last = operation is block["operations"][-1] and not operation["results"]
                if is_last and _TERMINATOR.fullmatch(operation["op"]):
                    results += [place.values[number] for number in operation["operands"]]
                else:
                    self._operation(operation, place)
        return results

    def _operation(self, operation: Operation, place: _Place) -> None:
        inputs = [place.values[number] for number in operation["operands"]]
        path = operation["name"].rpartition("/")[0]
        scope, span = within(place.scope, path), _span_of(operation, place.span)
        callee = callee_of(operation)
        if (
            callee in self._wrappers
            and callee
            and self._inline(operation, callee, inputs, replace(place, scope=scope, span=span))
        ):
            return
        outputs = [self._define(it, place) for it in operation["results"]]
        if "constant" in operation:
            self._constant(operation, outputs[0], place.graph, span)
            return
        dialect, _, name = operation["op"].partition(".")
        node = Node(
            "op", operation["op"], "", inputs, outputs, _attrs_of(operation), scope, span, domain=dialect
        )
        node._unscoped = not operation["name"] and not scope
        if callee is not None and callee in self._functions:
            node.kind, node.callee = "call", callee
        elif dialect in _HLO and name in _COMBINING and (applied := _only_operator(operation)):
            node.attrs["applies"] = applied
        elif any(operation["regions"]):
            node.kind = "op" if dialect in _HLO and name in _COMBINING else "control"
            self._add_regions(node, operation, replace(place, span=span, depth=place.depth + 1))
        place.graph.nodes.append(node)

    def _inline(self, call: Operation, callee: str, inputs: list[Value], place: _Place) -> bool:
        function = self._functions[callee]
        [block] = function["regions"][0]
        if len(block["arguments"]) != len(inputs):
            return False
        name = "" if callee == _EXPORT_WRAPPER else _REPEAT.sub("", callee)
        scope = self._calls.scope(place.scope, name, weight_of(function))
        values = defaultdict(Value, zip((it["number"] for it in block["arguments"]), inputs, strict=True))
        results = self._blocks([block], _Place(place.graph, values, scope, place.span, place.depth + 1))
        place.values.update(zip((it["number"] for it in call["results"]), results, strict=False))
        return True

    def _constant(self, operation: Operation, value: Value, graph: Graph, span: Span | None) -> None:
        constant = operation["constant"]
        shape = tuple(size for size in value.shape or () if isinstance(size, int))
        elements = tuple(constant.get("elements", ()))
        if value.dtype and shape == value.shape:
            parser = self._parser if "large" in constant else None
            value._data = ConstantData(value.dtype, shape, elements, parser, constant.get("large", 0))
        if len(elements) == 1 and type(elements[0]) is int:
            self._integers[value] = elements[0]
        is_number = "float" in value.dtype or value.dtype in ("int8", "int4")
        is_learned = is_number and math.prod(shape) > 1 and len(elements) != 1
        add_constant(graph, value, PARAMETER if is_learned else "Constant", span=span)

    def _add_regions(self, node: Node, operation: Operation, place: _Place) -> None:
        dialect, _, name = node.op.partition(".")
        regions = operation["regions"]
        outer: dict[int, Value] = {}
        counter = None
        if dialect in _HLO and name == "while":
            outer = {slot: place.values[operation["operands"][slot]] for slot in unchanged_slots(operation)}
            counter = counter_of(operation, lambda number: self._integers.get(place.values[number]))
            node.attrs |= {"trip_count": counter.turns} if counter else {}
        stem = "branch" if name == "case" else "region"
        names: Sequence[str] = _REGION_NAMES.get(name, ("body",) if name != "case" else ())
        if len(names) != len(regions):
            names = [f"{stem}_{at}" for at in range(len(regions))]
        for role, blocks in zip(names, regions, strict=True):
            if blocks:
                node.regions[role] = self._region(
                    role, blocks, outer, counter.slot if counter else None, place
                )

    def _region(
        self, role: str, blocks: list[Block], outer: Mapping[int, Value], counter: int | None, place: _Place
    ) -> Graph:
        """The slots in `outer` are the same in every turn, so the region uses those values directly."""
        graph = Graph(role)
        for slot, argument in enumerate(blocks[0]["arguments"]):
            if slot in outer:
                place.values[argument["number"]] = outer[slot]
            else:
                value = self._define(argument, place)
                value.name = "i" if slot == counter else f"{role}_arg{slot}"
                add_input(graph, value, op=WEIGHT_INPUT if slot == counter else "", attrs={"slot": slot})
        for slot, value in enumerate(self._blocks(blocks, replace(place, graph=graph))):
            if role != "body" or slot not in outer:
                add_output(graph, value, name=f"{role}_result{slot}")
        return graph


def _per_slot(dicts: Any, key: str, count: int) -> list[str]:
    if not isinstance(dicts, list) or len(dicts) != count:
        return [""] * count
    return [str(it.get(key, "")) if isinstance(it, dict) else "" for it in dicts]


def _span_of(operation: Operation, outer: Span | None) -> Span | None:
    place = operation["place"]
    if place and place[0] != _NO_FILE:
        return Span(*place)
    if operation["name"]:
        return outer or Span(operation["name"])
    return Span("module", place[1], place[2]) if place else outer


def _only_operator(operation: Operation) -> str:
    """That of a region which only applies it to its two arguments, as MLIR itself abbreviates one."""
    inner = list(held_by(operation))
    if len(operation["regions"]) != 1 or len(inner) != 2 or inner[0]["attrs"]:
        return ""
    arguments = [it["number"] for it in operation["regions"][0][0]["arguments"]]
    is_returned = inner[1]["operands"] == [it["number"] for it in inner[0]["results"]]
    return inner[0]["op"] if is_returned and sorted(inner[0]["operands"]) == arguments else ""


def _attrs_of(operation: Operation) -> dict[str, Any]:
    """The parts of a structure of axes stand alone, and those of a convolution are as JAX has them."""
    attrs = {}
    for name, item in operation["attrs"].items():
        if not (name.endswith("dimension_numbers") and isinstance(item, dict)):
            attrs[name] = item
        elif "kernel_spatial_dimensions" in item:
            for spec, side, first, second in (
                ("lhs_spec", "input", "batch", "feature"),
                ("rhs_spec", "kernel", "output_feature", "input_feature"),
                ("out_spec", "output", "batch", "feature"),
            ):
                leading = [item.get(f"{side}_{axis}_dimension") for axis in (first, second)]
                attrs[spec] = [*leading, *item.get(f"{side}_spatial_dimensions", ())]
        else:
            attrs |= item
    return attrs
