"""A flat fx graph as a Model."""

import operator
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import torch
from torch import fx

from opscope.formats.pytorch.aliases import base_name
from opscope.formats.pytorch.arguments import (
    Arguments,
    named_arguments,
    nodes_in,
    operator_name,
    plain,
    schema_of,
    sort_arguments,
)
from opscope.formats.pytorch.flatten import flatten, higher_order_name, results_of
from opscope.formats.pytorch.marks import MODULE, NAME, SUBGRAPH, WEIGHT, Call, Source, Weight, written
from opscope.formats.pytorch.provenance import Provenance
from opscope.formats.pytorch.tensors import Types, identity
from opscope.formats.pytorch.writes import make_writes_explicit
from opscope.ir import Graph, Model, Node, Scope, Value, add_constant, add_input, add_output, build_model
from opscope.ir.limits import check_nesting, check_node_count
from opscope.ir.remarks import Remarks
from opscope.ir.scopes import common_scope

# The names of each control operator's arguments. The last holds the outer values that its regions use.
CONTROL = {
    "cond": ("pred", "true", "false", "operands"),
    "while_loop": ("cond", "body", "carried_inputs", "additional_inputs"),
    "scan": ("body", "init", "xs", "additional_inputs"),
    "associative_scan": ("body", "xs", "additional_inputs"),
    "map_impl": ("body", "xs", "pos_args"),
}


class Converted(NamedTuple):
    model: Model
    # For the fx nodes of the main graph.
    nodes: dict[fx.Node, Node]


def convert(flat: fx.Graph, output_names: list[str], name: str, classes: dict[str, str]) -> Converted:
    """`classes`, by module path, adds to those that stack traces name. With no `name`, they give it."""
    reader = _ModelReader()
    main = _GraphReader(reader, reader.main, flat, owner_scope=None, depth=0)
    main.read([], output_names)
    reader.source.transformed.update(node.name for node in _transformed(flat))
    by_scope = reader.provenance.classes
    for path, cls in classes.items():
        by_scope.setdefault(reader.provenance.scope_of_path(path), cls)
    name = name or by_scope.get((), "ExportedProgram")
    model = build_model(name, "pytorch", [reader.main], source=reader.source)
    scopes = {node.scope for node in model.nodes()}
    used = {scope[:length] for scope in scopes for length in range(1, len(scope) + 1)}
    # A list that is called, as a Sequential is, has no scope of its own: `encoder.0` lies at the top.
    lists = {(*scope[:-1], scope[-1].rpartition(".")[0]) for scope in used if "." in scope[-1]}
    used |= {
        scope for scope in lists if by_scope.get(scope) not in ("ModuleList", "ParameterList", "ModuleDict")
    }
    model.scope_classes.update({scope: cls for scope, cls in by_scope.items() if scope in used})
    parameters = (node for node in reader.main.nodes if node.kind == "constant" and node.op == "parameter")
    model._remarks = Remarks(
        frozen=frozenset(node.id for node in parameters if not node._origin.content.requires_grad)
    )
    nodes = {
        key: value.producer for key, value in main.values.items() if key.op in ("placeholder", "get_attr")
    }
    nodes |= {node._origin.node: node for node in reader.main.nodes if isinstance(node._origin, Call)}
    return Converted(model, nodes)


class _ModelReader:
    """What the graphs of one model share."""

    def __init__(self) -> None:
        self.main = Graph("main")
        self.source = Source()
        self.types = Types()
        self.provenance = Provenance()
        # The scope of the module that owns each parameter and buffer.
        self.owners: dict[Value, Scope] = {}
        self._constants: dict[Hashable, Value] = {}

    def constant(self, weight: Weight) -> Value:
        """Constants lie in the main graph, each once, under the first of its names."""
        key = identity(weight)
        if key not in self._constants:
            self._constants[key] = value = self.types.constant(weight)
            if weight.op != "constant":
                self.owners[value] = self.provenance.scope_of_path(weight.name.rpartition(".")[0])
            add_constant(self.main, value, weight.op, scope=self.owners.get(value), origin=weight)
        return self._constants[key]


class _GraphReader:
    def __init__(
        self, model: _ModelReader, graph: Graph, flat: fx.Graph, owner_scope: Scope | None, depth: int
    ) -> None:
        check_nesting(depth)
        check_node_count(len(flat.nodes))
        self._model = model
        self._graph = graph
        self._flat = flat
        self._owner_scope = owner_scope
        self._depth = depth
        self.values: dict[fx.Node, Value] = {}

    def read(self, outer: list[Value], output_names: list[str] | None) -> Graph:
        """`outer` has the values that the last placeholders stand for."""
        self._model.source.has_writes |= make_writes_explicit(self._flat)
        self.values.update(
            zip(reversed(self._flat.find_nodes(op="placeholder")), reversed(outer), strict=False)
        )
        for node in self._flat.nodes:
            if node in self.values or SUBGRAPH in node.meta:
                continue
            if WEIGHT in node.meta:
                self.values[node] = self._model.constant(node.meta[WEIGHT])
            elif node.op == "placeholder":
                self.values[node] = value = self._model.types.value(node.meta[NAME], _traced(node))
                add_input(self._graph, value, scope=self._owner_scope or ())
            elif node.op == "output":
                self._add_outputs(output_names)
            else:
                self._add_call(node)
        return self._graph

    def _value(self, argument: Any) -> Value:
        if isinstance(argument, fx.Node):
            return self.values[argument]
        return self._model.constant(Weight(repr(argument), "constant", argument))

    def _add_outputs(self, names: list[str] | None) -> None:
        values = [self._value(result) for result in results_of(self._flat)]
        taken = {value.name for node in self._graph.nodes for value in node.outputs}
        computed = {
            value for node in self._graph.nodes if node.kind in ("op", "control") for value in node.outputs
        }
        for value, name in zip(values, names or [f"result.{at}" for at in range(len(values))], strict=True):
            if names is not None and value in computed and name not in taken:
                value.name = name
                computed.remove(value)
                taken.add(name)
            add_output(self._graph, value, name=name, scope=self._owner_scope or ())

    def _add_call(self, node: fx.Node) -> None:
        control = CONTROL.get(higher_order_name(node))
        if control is not None and len(control) == len(node.args):
            own: list[tuple[str, Any]] = list(zip(control, node.args, strict=True))
            _, outer = own.pop()
            arguments = self._control_arguments(own)
            captured = [self._value(argument) for argument in outer]
        else:
            own = list(named_arguments(node).items())
            arguments, captured = sort_arguments(node, self._describe), []
        inputs = [None if operand is None else self.values[operand] for operand in arguments.operands]
        for name, weight in _weights_of_module(node):
            inputs.append(self._model.constant(weight))
            arguments.roles.append(name)
        scope = self._scope(node, inputs)
        regions = {
            name: self._region(name, body.meta[SUBGRAPH], captured, scope)
            for name, argument in own
            for body in nodes_in(argument)
            if SUBGRAPH in body.meta
        }
        outputs, unpacked = self._results(node)
        changed = [user for user in node.users if user.target is written and user.args[0] is node]
        for user in changed:
            self.values[user] = self._model.types.value(f"{node.name}.{len(outputs)}", _traced(user))
            outputs.append(self.values[user])
        schema = schema_of(node)
        self._graph.nodes.append(
            Node(
                "control" if regions else "op",
                operator_name(node),
                node.name,
                inputs,
                outputs,
                arguments.attrs,
                scope,
                self._model.provenance.span(node),
                input_names=arguments.roles,
                output_names=[result.name for result in schema.returns] if schema else (),
                regions=regions,
                origin=Call(
                    node,
                    tuple(arguments.operands),
                    unpacked,
                    tuple(nodes_in([user.args[1] for user in changed])),
                ),
            )
        )

    def _control_arguments(self, own: list[tuple[str, Any]]) -> Arguments:
        arguments = Arguments()
        for name, argument in own:
            operands = [node for node in nodes_in(argument) if SUBGRAPH not in node.meta]
            arguments.operands += operands
            arguments.roles += [name] * len(operands)
            members = argument if isinstance(argument, list | tuple) else [argument]
            if not all(isinstance(member, fx.Node) for member in members):
                arguments.attrs[name] = plain(argument, self._describe)
        return arguments

    def _region(self, name: str, body: fx.GraphModule, captured: list[Value], scope: Scope | None) -> Graph:
        reader = _GraphReader(self._model, Graph(name), flatten(body), scope or (), self._depth + 1)
        return reader.read(captured, None)

    def _results(self, node: fx.Node) -> tuple[list[Value], int | None]:
        """One output for each member of a tuple that is only taken apart, else one for the result."""
        types, traced = self._model.types, _traced(node)
        users = [user for user in node.users if user.target is not written]
        schema = schema_of(node)
        if not users and ((schema is not None and not schema.returns) or node.target is operator.setitem):
            return [], 0
        if (
            isinstance(traced, tuple | list)
            and not hasattr(traced, "dtype")
            and all(map(_takes_member, users))
        ):
            members = [types.value(f"{node.name}.{at}", member) for at, member in enumerate(traced)]
            for user in users:
                index: Any = user.args[1]
                self.values[user] = members[index]
            return members, len(members)
        self.values[node] = types.value(node.name, traced)
        return [self.values[node]], None

    def _scope(self, node: fx.Node, inputs: list[Value | None]) -> Scope | None:
        provenance, owner = self._model.provenance, self._owner_scope
        if owner is not None:
            # Export does not record the modules called in a region, but their weights tell.
            homes = [self._model.owners[value] for value in inputs if value in self._model.owners]
            return homes[0] if homes and common_scope(homes[0], owner) == owner else owner
        scope = provenance.scope(node)
        if node.op == "call_module":
            return provenance.scope_of_path(str(node.target))
        # `symbolic_trace` leaves the calls of the top module unmarked; export leaves only its own so.
        return () if scope is None and "val" not in node.meta else scope

    def _describe(self, node: fx.Node) -> Any:
        traced = node.meta.get("val")
        return self._model.types.dim(traced) if isinstance(traced, torch.SymInt) else node.name


def _transformed(flat: fx.Graph) -> Iterator[fx.Node]:
    """The nodes from each call that enters a torch.func transform to the one that leaves it."""
    depth = 0
    for node in flat.nodes:
        depth += base_name(node).endswith("_increment_nesting")
        if depth:
            yield node
        depth -= base_name(node).endswith("_decrement_nesting")


def _traced(node: fx.Node) -> Any:
    """What export, torch.compile or ShapeProp has recorded of the result."""
    found = (node.meta.get(key) for key in ("val", "example_value", "tensor_meta"))
    return next((traced for traced in found if traced is not None), None)


def _takes_member(node: fx.Node) -> bool:
    return node.target is operator.getitem and type(node.args[1]) is int


def _weights_of_module(node: fx.Node) -> list[tuple[str, Weight]]:
    if MODULE not in node.meta:
        return []
    module = node.meta[MODULE]
    return [
        (name, Weight(f"{node.target}.{name}", op, tensor))
        for op, tensors in (("parameter", module.named_parameters()), ("buffer", module.named_buffers()))
        for name, tensor in tensors
    ]
