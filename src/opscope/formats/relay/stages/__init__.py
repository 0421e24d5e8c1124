"""A stage as Relay text that TVM 0.14's parser accepts, with its constants in the metadata.

Values are in graph form. A `let` holds only what graph form would move or drop: a value that a branch
or closure uses from outside, one that nothing uses, a closure, and whatever may touch a reference.
"""

import re
import warnings
from collections import Counter
from itertools import count
from typing import Any

from opscope.formats.relay.attributes import MIRRORS_OPERANDS, OPERAND_ROLES, default_attrs
from opscope.formats.relay.stages.metadata import WITH_METADATA, MetadataWriter, scalar_literal
from opscope.formats.relay.stages.spelling import Names, annotation, comment
from opscope.ir import Graph, Model, Node, OpscopeError, Value
from opscope.ir.errors import printable, quoted

_INDENT = "  "
_KEY = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*", re.ASCII)
_PATTERN_VARIABLE = re.compile(r"%[^,()]*")
_WORD = re.compile(r"\w+")


def write_stage(stage: Model) -> str:
    """A module whose `@main` takes the stage's inputs in order. Several outputs make a tuple."""
    text = _ModuleWriter(stage).module()
    if untyped := [value.name or value.producer.id for value in stage.main.inputs if not value.type]:
        warnings.warn(
            f"the input {quoted(untyped[0])} of {quoted(stage.name)} has no type, so TVM cannot type-check "
            "that stage. Run mod = relay.transform.InferType()(mod) before you print or save the module",
            stacklevel=2,
        )
    return text


class _ModuleWriter:
    def __init__(self, stage: Model) -> None:
        self._stage = stage
        self._data_types: dict[str, Any] = stage._source
        self._metadata = MetadataWriter()
        self._variables = Names()
        self._temporaries = count()
        self._operands: dict[Value, str] = {}
        self._annotations: dict[str, str | None] = {}
        # Each name of a type or constructor that has been written.
        self._mentioned: set[str] = set()
        self._has_effects = any(node.kind == "ref" for node in stage.nodes())
        self._uses = Counter(value for node in stage.nodes() for value in node.inputs)
        self._type_of_constructor = {
            constructor: name
            for name, type in self._data_types.items()
            for constructor in type["constructors"]
        }
        self._main = main = stage.main
        names = Names()
        self._globals = {main.name: names.new("main")}
        self._globals |= {name: names.new(name) for name in stage.functions if name != main.name}

    def module(self) -> str:
        for value in (*self._main.inputs, *self._main.outputs):
            if "ref(" in value.type:
                raise OpscopeError(f"{quoted(value.name)} is a reference, which cannot pass between stages")
        functions = []
        for name, graph in self._stage.functions.items():
            if not graph.outputs and graph is not self._main:
                raise OpscopeError(f"the stage calls {quoted(name)}, a TIR function: split before lowering")
            functions.append(f"def @{self._globals[name]}{self._function(graph, graph.attrs, '')}\n")
        return (
            "\n".join(['#[version = "0.0.5"]', *self._type_definitions(), *functions])
            + self._metadata.section()
        )

    def _type_definitions(self) -> list[str]:
        owners = {name: name for name in self._data_types} | self._type_of_constructor
        written: dict[str, str] = {}
        while self._mentioned:
            name = owners.get(self._mentioned.pop())
            if name is not None and name not in written:
                written[name] = self._type_definition(name, self._data_types[name])
        return [written[name] for name in self._data_types if name in written]

    def _type_definition(self, name: str, definition: dict[str, Any]) -> str:
        lines = []
        for constructor, fields in definition["constructors"].items():
            spelled = [self._annotation(field) or "_" for field in fields]
            lines.append(f"{_INDENT}{constructor}{_bracketed('(', spelled, ')')},\n")
        return f"type {name}{_bracketed('[', definition['type_params'], ']')} {{\n{''.join(lines)}}}\n"

    def _annotation(self, type: str) -> str | None:
        if type not in self._annotations:
            self._annotations[type] = spelled = annotation(type)
            self._mentioned.update(_WORD.findall(spelled or ""))
        return self._annotations[type]

    def _function(self, graph: Graph, attrs: dict[str, Any], indent: str) -> str:
        """What follows `fn` or `def @name`."""
        attrs = dict(attrs)
        type_params = attrs.pop("type_params", [])
        params = [*map(self._declaration, graph.inputs), *self._attrs(attrs)]
        results = [self._annotation(value.type) for value in graph.outputs]
        known = [result for result in results if result]
        result = f"-> {_one_or_tuple(known)} " if len(known) == len(results) else ""
        return (
            f"{_bracketed('[', type_params, ']')}({', '.join(params)}) {result}{self._block(graph, indent)}"
        )

    def _declaration(self, value: Value) -> str:
        node = value.producer
        self._operands[value] = name = f"%{self._variables.new(value.name or node.id)}"
        if "virtual_device" in node.attrs:
            name += f" {{{self._attrs({'virtual_device': node.attrs['virtual_device']})[0]}}}"
        spelled = self._annotation(value.type)
        return f"{name}{f': {spelled}' if spelled else ''}{comment(value.type, node.span)}"

    def _attrs(self, attrs: dict[str, Any]) -> list[str]:
        for key in attrs:
            if not _KEY.fullmatch(key):
                raise OpscopeError(f"TVM's parser cannot read an attribute named {quoted(key)}")
        return [f"{key}={self._metadata.attribute(key, value)}" for key, value in attrs.items()]

    def _block(self, graph: Graph, indent: str) -> str:
        inner = indent + _INDENT
        own = set(graph.nodes)
        lines = []
        for node in graph.nodes:
            if node.kind in ("input", "output", "constant") or _is_written_in_place(node):
                continue
            value = node.outputs[0]
            if (
                node.kind == "function"
                or (self._has_effects and node.kind in ("ref", "call", "control"))
                or not (value.consumers and own.issuperset(value.consumers))
            ):
                # Named before it is written, since a closure may call itself.
                self._operands[value] = f"%{self._variables.new(value.name or node.id)}"
                binding = f"let {self._operands[value]}"
            else:
                self._operands[value] = binding = f"%{next(self._temporaries)}"
            lines.append(
                f"{inner}{binding} = {self._expression(node, inner)}{comment(value.type, node.span)};\n"
            )
        result = _one_or_tuple([self._operand(value) for value in graph.outputs])
        return f"{{\n{''.join(lines)}{inner}{result}\n{indent}}}"

    def _operand(self, value: Value) -> str:
        if value not in self._operands:
            node = value.producer
            if node.kind != "constant":
                return self._callee(node)
            self._operands[value] = self._constant(value, may_be_literal=self._uses[value] == 1)
        return self._operands[value]

    def _constant(self, value: Value, *, may_be_literal: bool) -> str:
        if value._data is None:
            raise OpscopeError(
                f"the module was saved without its constants, so it cannot run. {WITH_METADATA}"
            )
        array = value.data()
        text = (may_be_literal and scalar_literal(array)) or self._metadata.constant(array)
        return text + comment(value.type, value.producer.span)

    def _callee(self, node: Node) -> str:
        """A global function, a constructor or an operator."""
        if node.callee is not None:
            return f"@{self._globals[node.callee]}"
        is_constructor = node.kind == "call" or (node.kind == "function" and node.op[:1].isupper())
        if not _KEY.fullmatch(node.op) or (is_constructor and node.op not in self._type_of_constructor):
            raise OpscopeError(
                f"the stage uses {printable(node.op)}, which is not defined: load the whole module"
            )
        self._mentioned.add(node.op)
        return node.op

    def _expression(self, node: Node, indent: str) -> str:
        values = [value for value in node.inputs if value is not None]
        if node.kind == "op":
            return self._operator_call(node, values)
        operands = [self._operand(value) for value in values]
        match node.kind:
            case "tuple":
                return _tuple(operands)
            case "item":
                return f"{operands[0]}.{node.attrs['index']}"
            case "ref":
                return f"{node.op}({', '.join(operands)})"
            case "function" if not node.regions:
                return self._callee(node)
            case "function":
                return f"fn {self._function(node.regions['body'], node.attrs, indent)}"
            case "control" if node.op == "if":
                then, otherwise = (self._block(region, indent) for region in node.regions.values())
                return f"if ({operands[0]}) {then} else {otherwise}"
            case "control":
                return self._match(node, operands[0], indent)
        if node.regions:
            return f"fn {self._function(node.regions['body'], node.attrs, indent)}({', '.join(operands)})"
        callee = operands.pop(0) if node.op == "call" else self._callee(node)
        if node._origin:
            operands += self._attrs(node.attrs | {"attrs_type_key": node._origin})
        return f"{callee}({', '.join(operands)})"

    def _operator_call(self, node: Node, values: list[Value]) -> str:
        if node.op in MIRRORS_OPERANDS:
            # As an attribute, a literal would be read as a number and not as an expression.
            for value in values:
                if value.producer.kind == "constant" and value not in self._operands:
                    self._operands[value] = self._constant(value, may_be_literal=False)
        parts = [self._operand(value) for value in values]
        if node.op in MIRRORS_OPERANDS:
            parts += [f"{role}={part}" for role, part in zip(OPERAND_ROLES[node.op], parts, strict=False)]
        if node._origin and "attrs" not in node.attrs:
            parts.append(self._metadata.attrs_object(node._origin, node.attrs))
        else:
            defaults = default_attrs(node.op)
            given = {key: value for key, value in node.attrs.items() if defaults.get(key, ...) != value}
            parts += self._attrs(given)
        return f"{self._callee(node)}({', '.join(parts)})"

    def _match(self, node: Node, subject: str, indent: str) -> str:
        inner = indent + _INDENT
        clauses = []
        for name, region in node.regions.items():
            first, *rest = between = _PATTERN_VARIABLE.split(re.sub(r" #\d+$", "", name))
            if len(rest) != len(region.inputs):
                raise OpscopeError(f"the pattern {quoted(name)} has a name that TVM's parser cannot read")
            self._mentioned.update(_WORD.findall(" ".join(between)))
            pattern = first + "".join(
                self._declaration(value) + after for value, after in zip(region.inputs, rest, strict=True)
            )
            clauses.append(f"{inner}{pattern} => {self._block(region, inner)},\n")
        keyword = "match" if node.attrs.get("complete", True) else "match?"
        # A binding's value may be a `match` only in brackets.
        return f"({keyword} ({subject}) {{\n{''.join(clauses)}{indent}}})"


def _is_written_in_place(node: Node) -> bool:
    """A global that is passed as a value. One that is called through a variable keeps the variable."""
    if node.kind != "function" or node.regions:
        return False
    value = node.outputs[0]
    return not any(user.op == "call" and user.inputs[0] is value for user in value.consumers)


def _tuple(parts: list[str]) -> str:
    return f"({', '.join(parts)}{',' if len(parts) == 1 else ''})"


def _one_or_tuple(parts: list[str]) -> str:
    return parts[0] if len(parts) == 1 else _tuple(parts)


def _bracketed(opening: str, parts: list[str], closing: str) -> str:
    return f"{opening}{', '.join(parts)}{closing}" if parts else ""
