"""Forms: what nodes with the same operator, attributes and types have in common.

A transformer's 20,000 nodes have a few hundred forms, so each operator fact is worked out and sent once.
The decoder's types are in js/src/graph/wire.ts.
"""

import pickle
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from opscope import operators
from opscope.analysis.dims import symbols_of
from opscope.ir import Model, Node, Value
from opscope.ir.constants import small_data
from opscope.ir.notation import ShortNames, shape_text
from opscope.ir.text import attribute_text
from opscope.operators.table import CONTRACTIONS
from opscope.operators.tables import table_of
from opscope.operators.titles import named_role, shared_title, slot_roles, wording
from opscope.pages.series import json_number

_LONGEST_ATTRIBUTE = 2000
_LONGEST_LITERAL = 200
_MOST_LITERAL_ELEMENTS = 16


def rows(attrs: Mapping[str, Any], limit: int = _LONGEST_ATTRIBUTE) -> list[tuple[str, str]]:
    return [(str(name)[:limit], attribute_text(item, limit)) for name, item in attrs.items()]


class _Own(NamedTuple):
    """What a node's form depends on, beside its operator, attributes and types."""

    kind: str = "op"
    callee: str | None = None
    # A small constant's contents.
    literal: str = ""
    params: int = 0
    role: str = ""
    is_weight_input: bool = False
    # A node with regions shares its form with no other.
    owner: Node | None = None


class _WholeForm(NamedTuple):
    """Stands for a value whose consumers' facts depend on more than its type."""

    number: int


_PLAIN = _Own()


class Forms:
    """Numbers the forms and the value types of one model. Ask for nodes in execution order."""

    def __init__(self, model: Model) -> None:
        self.forms: list[dict[str, Any]] = []
        self.types: list[dict[str, Any]] = []
        self._model = model
        self._short_names = ShortNames(lambda: set(symbols_of(model.nodes())))
        self._form_numbers: dict[Hashable, int] = {}
        self._type_numbers: dict[Hashable, int] = {}
        # All that a consumer's facts can depend on: the number of a value's type, or its producer's form.
        self._tokens: dict[Value | None, int | _WholeForm | None] = {None: None}
        self._telling_forms: dict[int, _WholeForm] = {}
        # Exporters write the same literal thousands of times, and a reader gives them all one `data`.
        self._literal_forms: dict[Hashable, int] = {}

    def number(self, node: Node) -> int:
        if node.op != "Constant" or node.attrs or len(node.outputs) != 1 or node.outputs[0]._data is None:
            return self._number(node)
        value = node.outputs[0]
        key = (id(value._data), *[user.op for user in value.consumers])
        number = self._literal_forms.get(key)
        if number is None:
            number = self._literal_forms[key] = self._number(node)
        self._tokens[value] = self._telling_forms.get(number, self._tokens.get(value))
        return number

    def _number(self, node: Node) -> int:
        tokens, type_numbers = self._tokens, self._type_numbers
        for value in node.outputs:
            number = type_numbers.get((value.dtype, value.shape, value._type))
            tokens[value] = self._add_type(value) if number is None else number
        attrs = _attrs_key(node.attrs) if node.attrs else ""
        own = self._spread_literal(node) if node.kind == "op" else self._own_facts(node)
        key = (
            node.op,
            node.domain,
            attrs,
            own,
            *node.input_names,
            *map(tokens.get, node.inputs),
            "→",
            *map(tokens.get, node.outputs),
        )
        number = self._form_numbers.get(key)
        if number is None:
            number = self._form_numbers[key] = len(self.forms)
            self.forms.append(self._form(node, own or _PLAIN))
            is_telling = node.kind in ("constant", "tuple") or (own and own.literal)
            if is_telling or self.forms[-1]["family"] == "quantization":
                self._telling_forms[number] = _WholeForm(number)
        if number in self._telling_forms:
            tokens.update(dict.fromkeys(node.outputs, self._telling_forms[number]))
        return number

    def _add_type(self, value: Value) -> int:
        self._type_numbers[value.dtype, value.shape, value._type] = len(self.types)
        self.types.append(
            {"dtype": value.dtype, "shape": shape_text(value), "text": value.type[:_LONGEST_ATTRIBUTE]}
        )
        if any(isinstance(dim, str) for dim in value.shape or ()):
            label = self._short_names.label(value.shape or ())
            if label.names:
                self.types[-1] |= {"label": label.text, "names": rows(label.names)}
        return len(self.types) - 1

    def _spread_literal(self, node: Node) -> _Own | None:
        """Where broadcasting is spelled out, a number is still that number to its consumers."""
        if len(node.inputs) != 1 or not isinstance(token := self._tokens.get(node.inputs[0]), _WholeForm):
            return None
        is_number = node.inputs[0] is not None and node.inputs[0].shape == ()
        if not is_number or operators.primitive(self._model, node) != "expand":
            return None
        return _Own(literal=self.forms[token.number]["literal"])

    def _own_facts(self, node: Node) -> _Own:
        if node.kind == "constant" and node.outputs:
            value, count = node.outputs[0], operators.parameter_count(self._model, node)
            return _Own(node.kind, None, _literal(node), count, named_role(value))
        if node.kind == "input" and table_of(self._model).is_weight_input(node):
            return _Own(node.kind, role=named_role(node.outputs[0]), is_weight_input=True)
        return _Own(node.kind, node.callee, owner=node if node.regions else None)

    def _form(self, node: Node, own: _Own) -> dict[str, Any]:
        model = self._model
        words, family = wording(model, node), operators.family(model, node)
        output_types = [self._tokens[value] for value in node.outputs]
        return {
            "kind": node.kind,
            "op": node.op,
            "callee": node.callee,
            "title": shared_title(model, node),
            "heading": words.heading,
            "detail": words.detail,
            "primitive": operators.primitive(model, node),
            "role": own.role,
            "slotRoles": slot_roles(node),
            "family": family,
            "computesIn": _computes_in(model, node, family),
            "flow": "weight" if own.is_weight_input else operators.flow(model, node),
            "description": operators.description(model, node),
            "attrs": rows(node.attrs),
            "uniform": rows(operators.uniform_attrs(model, node)),
            "inputNames": node.input_names,
            "outputNames": node.output_names,
            "outputTypes": output_types,
            "params": json_number(own.params),
            "literal": own.literal,
        }


def _attrs_key(attrs: dict[str, Any]) -> Hashable:
    text = repr(attrs)
    # NumPy abbreviates a long array, and two that differ must not pass for the same.
    return pickle.dumps(attrs) if "..." in text else text


def _literal(constant: Node) -> str:
    data = small_data(constant.outputs[0], _MOST_LITERAL_ELEMENTS)
    content = constant.attrs.get("value", "") if data is None else data
    return attribute_text(content, _LONGEST_LITERAL)


def _computes_in(model: Model, node: Node, family: str) -> str:
    """The dtype of a node's result, but of a product's factors: MatMulInteger multiplies int8 into int32."""
    factors = [value for value in node.inputs[:2] if value] if family in CONTRACTIONS else []
    stored = [_before_dequantizing(model, value) for value in factors]
    # A runtime multiplies in integers only where every factor is one.
    if stored and node.kind == "op" and all("int" in value.dtype for value in stored):
        return stored[0].dtype
    results = node.inputs if node.kind == "output" else node.outputs
    return results[0].dtype if results and results[0] else ""


def _before_dequantizing(model: Model, value: Value) -> Value:
    producer = value.producer
    source = producer.inputs[0] if producer.kind == "op" and producer.inputs else None
    is_dequantized = (
        "int" not in value.dtype and source and operators.family(model, producer) == "quantization"
    )
    return source if source and is_dequantized else value
