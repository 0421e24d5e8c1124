"""A module's expressions as a Model.

A `let` names a value and is no node. Nodes are in post-order, so that text and JSON give the same ids.
A node's `_origin` is the class of its attributes, where that is not the operator's own. The model's
`_source` is its data types.
"""

from typing import Any

from opscope.formats.relay import types
from opscope.formats.relay.attributes import OPERAND_ROLES, complete_attrs
from opscope.formats.relay.labels import label_fused_call, named_weights
from opscope.formats.relay.params import bind_params
from opscope.formats.relay.placement import Placement, Region
from opscope.formats.relay.syntax import Block, Expr, ExprKind, Kernel, Module
from opscope.formats.relay.types import UNKNOWN, Type, first_known
from opscope.ir import (
    Graph,
    Kind,
    Model,
    Node,
    OpscopeError,
    Value,
    add_constant,
    add_input,
    add_output,
    build_model,
)
from opscope.ir.errors import printable, quoted
from opscope.ir.limits import MAX_NESTING, MAX_NODES, check_node_count
from opscope.ir.scopes import scope_of_span

_NODE_KINDS: dict[ExprKind, Kind] = {
    "constant": "constant",
    "operator": "function",
    "global": "function",
    "constructor": "function",
    "function": "function",
    "operator call": "op",
    "global call": "call",
    "constructor call": "call",
    "call": "call",
    "control": "control",
    "tuple": "tuple",
    "item": "item",
    "ref": "ref",
}
# Types that the source leaves out are worked out only while they are small: `(%0, %0)` doubles each time.
_LONGEST_DERIVED_TYPE = 1000
# Functions may share expressions, which each then shows. Let form has up to five expressions a node.
_MOST_REFERENCES = 20 * MAX_NODES


def to_model(module: Module, name: str, params: Any) -> Model:
    signatures = {
        key: _signature(value) for key, value in module.functions.items() if isinstance(value, Expr)
    }
    takes_params = None if params is None else _main(module)
    graphs = []
    nodes = references = 0
    for key, function in module.functions.items():
        if isinstance(function, Kernel):
            graphs.append(_kernel_graph(key, function))
            continue
        builder = _FunctionBuilder(module, signatures, key, function)
        graphs.append(builder.build(params if key == takes_params else None))
        nodes += builder.node_count
        references += builder.reference_count
        check_node_count(max(nodes, references * MAX_NODES // _MOST_REFERENCES))
    attrs = module.attrs | ({"data_types": module.data_types} if module.data_types else {})
    model = build_model(name, "relay", graphs, attrs=attrs, source=module.data_types)
    for node in model.nodes():
        for value in node.outputs:
            value.name = value.name or node.id
    unscoped = (graph for graph in model.functions.values() if not any(node.scope for node in graph.nodes))
    model._evidence = list(map(named_weights, unscoped))
    return model


def _main(module: Module) -> str:
    """The function that params are for. With none named `main`, the model's own rule picks it."""
    return "main" if "main" in module.functions else to_model(module, "", None).main.name


def _kernel_graph(name: str, kernel: Kernel) -> Graph:
    graph = Graph(name, {"script": kernel.script} if kernel.script else {})
    for param in kernel.params:
        add_input(graph, Value(param))
    return graph


def _is_small(parts: list[Type]) -> bool:
    return (
        all(part is not UNKNOWN and part.depth < MAX_NESTING for part in parts)
        and sum(len(part.text) + 2 for part in parts) <= _LONGEST_DERIVED_TYPE
    )


def _signature(function: Expr) -> Type:
    block = function.blocks[0]
    arguments = [param.type for param in block.params]
    if not _is_small([*arguments, block.result]):
        return UNKNOWN
    type_params = (function.attrs or {}).get("type_params")
    names = [str(name) for name in type_params] if isinstance(type_params, list) else []
    return types.function_type(arguments, block.result, names)


class _FunctionBuilder:
    def __init__(self, module: Module, signatures: dict[str, Type], name: str, function: Expr) -> None:
        self._module = module
        self._signatures = signatures
        self._function = function
        self._graph = Graph(name, _sorted(function.attrs))
        self._placement = Placement(function, self._graph)
        self._values: dict[Expr, Value] = {}
        self._types: dict[Value, Type] = {}
        self._nodes: dict[Value, Node] = {}
        self.node_count = self.reference_count = 0

    def build(self, params: Any) -> Graph:
        placement = self._placement
        body = self._function.blocks[0]
        variables = body.params + ([] if self._module.declares_free_variables else self._free_variables())
        weights = {} if params is None else bind_params(variables, params)
        for variable in variables:
            if variable in weights:
                self._add_weight(variable, weights[variable])
            else:
                self._add_input(variable, placement.top)
        for block, region in placement.block_regions.items():
            for variable in block.params if block is not body else ():
                self._add_input(variable, region)
        for expr in placement.order:
            if expr.var is not None and expr.args[0].kind == "function":
                self._bind_function(expr.var, expr.args[0], placement.region_of[expr])
        for expr in placement.order:
            self._add(expr, placement.region_of[expr])
        add_output(self._graph, self._value(body.body, placement.top), name="output")
        return self._graph

    def _free_variables(self) -> list[Expr]:
        bound = {expr.var for expr in self._placement.order}
        bound.update(variable for block in self._placement.block_regions for variable in block.params)
        return [expr for expr in self._placement.order if expr.kind == "var" and expr not in bound]

    def _new_value(self, type: Type, name: str = "") -> Value:
        value = type.value(name)
        self._types[value] = type
        self.node_count += 1
        return value

    def _add_input(self, variable: Expr, region: Region) -> None:
        region.variables[variable] = value = self._new_value(variable.type, variable.name)
        scope = () if region.parent is None else None
        attrs = dict(variable.attrs or {})
        add_input(region.graph, value, id=variable.printed_name, span=variable.span, attrs=attrs, scope=scope)

    def _add_weight(self, variable: Expr, weight: Expr) -> None:
        self._placement.top.variables[variable] = value = self._new_value(weight.type, variable.name)
        value._data = weight.data
        add_constant(self._graph, value, "param", id=variable.printed_name, span=variable.span)

    def _bind_function(self, variable: Expr, function: Expr, region: Region) -> None:
        """A function's value exists before its body is built, so that it can call itself."""
        if function not in self._placement.fused_functions:
            if function not in self._values:
                self._values[function] = self._new_value(self._type(function, []))
            region.variables[variable] = self._values[function]

    def _value(self, expr: Expr, region: Region) -> Value:
        value = region.find(expr) if expr.kind == "var" else self._values[expr]
        if value is None:
            where = quoted(f"@{self._graph.name}")
            raise OpscopeError(f"%{printable(expr.name)} is used in {where} where it is not in scope")
        return value

    def _add(self, expr: Expr, region: Region) -> None:
        self.reference_count += 1 + len(expr.args)
        fused_functions = self._placement.fused_functions
        if expr.kind == "let":
            self._values[expr] = self._value(expr.args[1], region)
        elif expr.kind == "bind":
            if expr.args[0] not in fused_functions:
                self._bind(expr.var, self._value(expr.args[0], region), region)
        elif expr.kind != "var" and expr not in fused_functions:
            region.graph.nodes.append(self._node(expr, region))

    def _bind(self, variable: Expr | None, value: Value, region: Region) -> None:
        if variable is None:
            return
        region.variables[variable] = value
        if not value.name:
            value.name = variable.name
            node = self._nodes.get(value)
            if node is not None and node.kind == "function":
                node.name, node.id = variable.name, variable.printed_name

    def _node(self, expr: Expr, region: Region) -> Node:
        literal = self._placement.fused.get(expr)
        kind = _NODE_KINDS[expr.kind]
        operands = [self._value(arg, region) for arg in (expr.args[1:] if literal else expr.args)]
        node = Node(
            kind,
            "Constant" if kind == "constant" else expr.name,
            inputs=operands,
            attrs=complete_attrs(expr.name, expr.attrs or {}) if kind == "op" else _sorted(expr.attrs),
            # A weight's span is often that of another layer than the one that uses it.
            scope=None if kind == "constant" else scope_of_span(expr.span),
            span=expr.span,
            input_names=OPERAND_ROLES.get(expr.name, ()) if kind in ("op", "control", "ref") else (),
            origin=expr.attrs_class,
        )
        if literal:
            node.attrs.update(_sorted(literal.attrs))
            node.input_names = [param.name for param in literal.blocks[0].params]
            label_fused_call(node, self._placement.block_regions[literal.blocks[0]].graph)
        elif expr.kind == "call":
            node.input_names = ("function",)
        elif expr.kind in ("global", "global call"):
            node.op = f"@{expr.name}"
            # A function printed on its own calls others that are not there.
            node.callee = expr.name if expr.name in self._module.functions else None
        results = [self._add_region(node, block) for block in (literal or expr).blocks]
        if expr not in self._values:
            known = [self._types[value] for value in results or operands]
            self._values[expr] = self._new_value(self._type(expr, known))
        value = self._values[expr]
        value._data = expr.data
        node.outputs = (value,)
        self._nodes[value] = node
        return node

    def _add_region(self, owner: Node, block: Block) -> Value:
        region = self._placement.block_regions[block]
        graph = region.graph
        if graph.name in owner.regions:
            graph.name += f" #{len(owner.regions) + 1}"
        owner.regions[graph.name] = graph
        result = self._value(block.body, region)
        output = add_output(graph, result, name="result", scope=None)
        if not owner._unscoped:
            for port in (*graph.nodes[: len(graph.inputs)], output):
                port.scope, port._unscoped = owner.scope, False
        return result

    def _type(self, expr: Expr, known: list[Type]) -> Type:
        """`known` has the types of the expression's regions' results, or else of its operands."""
        if expr.type is not UNKNOWN:
            return expr.type
        declared = self._placement.declared_types.get(expr, UNKNOWN)
        return first_known(declared, self._derived_type(expr, known))

    def _derived_type(self, expr: Expr, known: list[Type]) -> Type:
        """The printer gives no type to control flow and references, and old versions none to tuples."""
        if expr.kind == "function":
            return _signature(expr)
        if expr.kind == "global":
            return self._signatures.get(expr.name, UNKNOWN)
        if expr.kind == "control" or expr in self._placement.fused:
            # Branches may differ in which dimensions they know.
            texts = {type.text for type in known} - {""}
            return first_known(*known) if len(texts) == 1 else UNKNOWN
        if expr.kind == "tuple":
            return types.tuple_type(known) if _is_small(known) else UNKNOWN
        if expr.kind == "item" and known[0].kind == "tuple":
            index: int = (expr.attrs or {})["index"]
            if index >= len(known[0].parts):
                raise OpscopeError(f"there is no field {index} in a tuple of type {printable(known[0].text)}")
            return known[0].parts[index]
        if expr.kind == "ref":
            if expr.name == "ref_read":
                return known[0].parts[0] if known[0].kind == "ref" else UNKNOWN
            if expr.name == "ref_write":
                return types.tuple_type(())
            return types.ref_type(known[0]) if _is_small(known) else UNKNOWN
        return UNKNOWN


def _sorted(attrs: dict[str, Any] | None) -> dict[str, Any]:
    return {key: attrs[key] for key in sorted(attrs)} if attrs else {}
