"""ONNX graphs and functions as Graphs, with the types that the file stores.

Each node's `_origin` is its message: a NodeProto, or a (Sparse)TensorProto for an initializer.
`_read_node` runs for every node of the model, so all that repeats is looked up by its bytes.
"""

from collections import ChainMap, Counter
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

from opscope.formats.onnx.attributes import (
    ConstantFields,
    Subgraphs,
    attribute_value,
    constant_fields,
    sparse_tensor_fields,
    tensor_fields,
)
from opscope.formats.onnx.messages import parse
from opscope.formats.onnx.provenance import Provenance
from opscope.formats.onnx.schemas import find_schema, slot_names
from opscope.formats.onnx.source import Source
from opscope.formats.onnx.types import UNKNOWN, TypeFields, read_type
from opscope.ir import Graph, Kind, Node, OpscopeError, Value, add_constant, add_input, add_output
from opscope.ir.errors import quoted
from opscope.ir.limits import check_nesting, check_node_count

# Domain, name and overload.
FunctionKey = tuple[str, str, str]
# Kind, operator, domain, callee, and the roles of the inputs and of the outputs.
_Signature = tuple[Kind, str, str, str | None, tuple[str, ...], tuple[str, ...]]
# Before this IR version, every initializer had to be listed as an input too.
IR_WITH_FREE_INITIALIZERS = 4


def read_opsets(message: Any) -> dict[str, int]:
    return {normal_domain(opset.domain): opset.version for opset in message.opset_import}


def function_key(function: Any) -> FunctionKey:
    return normal_domain(function.domain), function.name, function.overload


def normal_domain(written: str) -> str:
    return "" if written == "ai.onnx" else written


class _Values(dict[str, Any]):
    """One graph's values by name. The empty name, an omitted operand, gives None."""

    def __init__(self, outer: "_Values | None") -> None:
        super().__init__({"": None})
        self.outer = outer
        self.depth: int = 0 if outer is None else outer.depth + 1

    def __missing__(self, name: str) -> Any:
        # `build_model` reports a value with no producer, along with its user.
        return Value(name) if self.outer is None else self.outer[name]

    def define(self, value: Value) -> Value:
        if value.name in self:
            problem = f"the value {quoted(value.name)} is defined twice"
            raise OpscopeError(problem if value.name else "an input or initializer has no name")
        self[value.name] = value
        return value


class GraphReader:
    def __init__(self, source: Source) -> None:
        self.provenance = Provenance()
        self._model = source.model
        self._weights = source.weights
        self._functions = {function_key(function): function for function in source.model.functions}
        self._function_names = _name_functions(self._functions)
        self._model_opsets = read_opsets(source.model)
        self._opsets: Mapping[str, int] = self._model_opsets
        self._signatures: dict[tuple[str, str, str, int, int], _Signature] = {}
        self._types: dict[bytes, TypeFields] = {}
        self._attributes: dict[bytes, tuple[str, Any]] = {}
        self._constants: dict[bytes, ConstantFields | None] = {}
        self._node_count = 0

    def read_functions(self) -> list[Graph]:
        """The top graph as `main`, then the local functions."""
        main = self._read_graph("main", self._model.graph, None)
        return [main, *(self._read_function(key, function) for key, function in self._functions.items())]

    def _read_graph(self, name: str, message: Any, outer: _Values | None) -> Graph:
        graph, values = Graph(name), _Values(outer)
        check_nesting(values.depth)
        self._count(len(message.node) + len(message.initializer) + len(message.input) + len(message.output))
        types = self._stored_types(message.value_info, message.output, message.input)
        weights = {it.name: (it, tensor_fields(it, self._weights)) for it in message.initializer}
        for sparse in message.sparse_initializer:
            weights[sparse.values.name] = sparse, sparse_tensor_fields(sparse, self._weights)
        inputs = [info.name for info in message.input]
        for input_name in inputs:
            if input_name not in weights:
                add_input(graph, values.define(Value(input_name, *types.get(input_name, UNKNOWN))))
        overridable = set(inputs) if self._model.ir_version >= IR_WITH_FREE_INITIALIZERS else ()
        for weight, (tensor, (dtype, shape, data)) in weights.items():
            value = values.define(Value(weight, dtype, shape, "", data))
            attrs = {"overridable": True} if weight in overridable else {}
            add_constant(graph, value, "Initializer", attrs=attrs, origin=tensor)
        self._read_body(graph, message.node, [info.name for info in message.output], values, types)
        return graph

    def _read_function(self, key: FunctionKey, message: Any) -> Graph:
        self._count(len(message.node) + len(message.input) + len(message.output))
        self._opsets = ChainMap(read_opsets(message), self._model_opsets)
        self._signatures = {}
        defaults = dict.fromkeys(message.attribute)
        for name, default in map(self._attribute, message.attribute_proto):
            defaults[name] = None if isinstance(default, Subgraphs) else default
        attrs = {"domain": key[0], "overload": key[2], "opsets": read_opsets(message), "attributes": defaults}
        graph = Graph(self._function_names[key], {name: it for name, it in attrs.items() if it})
        values, types = _Values(None), self._stored_types(message.value_info)
        for name in message.input:
            add_input(graph, values.define(Value(name, *types.get(name, UNKNOWN))))
        self._read_body(graph, message.node, message.output, values, types)
        return graph

    def _read_body(
        self,
        graph: Graph,
        messages: Any,
        outputs: Iterable[str],
        values: _Values,
        types: dict[str, TypeFields],
    ) -> None:
        # Operands and regions wait until every value is known, as nodes may come in any order.
        subgraphs: list[tuple[Node, Subgraphs]] = []
        nodes = [self._read_node(message, values, types, subgraphs) for message in messages]
        for node in nodes:
            if node.inputs:
                node.inputs = [values[name] for name in node.inputs]  # type: ignore[index]
        for node, regions in subgraphs:
            node.kind = "call" if node.callee else "control"
            for name, data in regions.items():
                node.regions[name] = self._read_graph(name, parse("GraphProto", data), values)
        graph.nodes += nodes
        for name in outputs:
            add_output(graph, values[name] or Value(name))

    def _read_node(
        self,
        message: Any,
        values: _Values,
        types: dict[str, TypeFields],
        subgraphs: list[tuple[Node, Subgraphs]],
    ) -> Node:
        """The node, with the names of its operands as `inputs`."""
        inputs, output_names = message.input[:], message.output[:]
        key = (message.op_type, message.domain, message.overload, len(inputs), len(output_names))
        signature = self._signatures.get(key) or self._signatures.setdefault(key, self._signature(*key))
        kind, op, domain, callee, input_roles, output_roles = signature
        if "" in output_names:
            output_roles = tuple(role for role, name in zip(output_roles, output_names, strict=True) if name)
        outputs = []
        for name in output_names:
            if name:
                dtype, shape, spelling = types.get(name, UNKNOWN)
                value = Value(name, dtype, shape, spelling)
                if values.setdefault(name, value) is not value:
                    values.define(value)
                outputs.append(value)
        name = message.name
        scope, span = self.provenance.of_node(message, name)
        attrs: dict[str, Any] = {}
        node = Node(
            kind,
            op,
            name,
            inputs,
            outputs,
            attrs,
            scope,
            span,
            input_roles,
            output_roles,
            domain,
            None,
            callee,
        )
        node._origin = message
        attributes = message.attribute[:]
        if kind == "constant" and len(attributes) == len(outputs) == 1:
            data = attributes[0]
            if data not in self._constants:
                self._constants[data] = constant_fields(parse("AttributeProto", data), self._weights)
            if fields := self._constants[data]:
                value.dtype, value.shape, value._data = fields
                return node
        for data in attributes:
            name, item = self._attributes.get(data) or self._attribute(data)
            if type(item) is Subgraphs:
                subgraphs.append((node, item))
            elif type(item) is list and item and not isinstance(item[0], list | dict):
                attrs[name] = item[:]
            else:
                attrs[name] = item if type(item) is int else deepcopy(item)
        return node

    def _signature(self, op: str, domain: str, overload: str, inputs: int, outputs: int) -> _Signature:
        domain = normal_domain(domain)
        if function := self._functions.get((domain, op, overload)):
            roles = (*function.input, *[""] * inputs)[:inputs], (*function.output, *[""] * outputs)[:outputs]
            return "call", op, domain, self._function_names[domain, op, overload], *roles
        kind: Kind = "constant" if (op, domain, inputs, outputs) == ("Constant", "", 0, 1) else "op"
        schema = find_schema(op, domain, self._opsets.get(domain))
        input_roles = slot_names(schema.inputs if schema else (), inputs)
        return kind, op, domain, None, input_roles, slot_names(schema.outputs if schema else (), outputs)

    def _attribute(self, data: bytes) -> tuple[str, Any]:
        attribute = parse("AttributeProto", data)
        self._attributes[data] = entry = attribute.name, attribute_value(attribute, self._weights)
        return entry

    def _stored_types(self, *lists: Any) -> dict[str, TypeFields]:
        """The type of each name. A later list wins, unless it has no shape to offer."""
        stored: dict[str, TypeFields] = {}
        known = self._types
        for infos in lists:
            for info in infos:
                data = info.type
                fields = known.get(data) or known.setdefault(data, read_type(data))
                if fields[1] is not None or stored.get(info.name, UNKNOWN) == UNKNOWN:
                    stored[info.name] = fields
        return stored

    def _count(self, nodes: int) -> None:
        self._node_count += nodes
        check_node_count(self._node_count)


def _name_functions(keys: Iterable[FunctionKey]) -> dict[FunctionKey, str]:
    """A function goes by its name alone, unless that needs its domain, as in `domain.name:overload`."""
    keys = list(keys)
    domains = Counter(name for _, name in {key[:2] for key in keys})
    names: dict[FunctionKey, str] = {}
    taken = Counter(["main"])
    for key in keys:
        domain, name, overload = key
        if domain and (domains[name] > 1 or name == "main"):
            name = f"{domain}.{name}"
        if overload:
            name = f"{name}:{overload}"
        taken[name] += 1
        names[key] = name if taken[name] == 1 else f"{name}#{taken[name]}"
    return names
