"""Forms: what nodes with the same operator, attributes and types have in common.

A transformer's 20,000 nodes have a few hundred forms, so each operator fact is worked out and sent once.
The decoder's types are in js/src/graph/wire.ts.
"""

import pickle
import re
from collections.abc import Hashable, Mapping
from typing import Any

from opscope import operators
from opscope.ir import Model, Node, Value
from opscope.ir.constants import small_data
from opscope.ir.text import attribute_text, shape_text
from opscope.operators.tables import table_of
from opscope.operators.titles import named_role, shared_title, slot_roles, wording

_LONGEST_ATTRIBUTE = 2000
_LONGEST_LITERAL = 200
_MOST_LITERAL_ELEMENTS = 16
_EXACT_INTEGERS = 2**53
_LEARNED_SCALAR_NAME = re.compile("scale|zero_?point|_zp", re.IGNORECASE)


def rows(attrs: Mapping[str, Any], limit: int = _LONGEST_ATTRIBUTE) -> list[tuple[str, str]]:
    return [(str(name)[:limit], attribute_text(item, limit)) for name, item in attrs.items()]


class Forms:
    """Numbers the forms and the value types of one model. Ask for nodes in execution order."""

    def __init__(self, model: Model) -> None:
        self.forms: list[dict[str, Any]] = []
        self.types: list[dict[str, Any]] = []
        self._model = model
        self._form_numbers: dict[Hashable, int] = {}
        self._type_numbers: dict[Hashable, int] = {}
        self._structures: dict[Hashable, int] = {}
        # All that a consumer's facts can depend on: a value's type, or a constant's whole form.
        self._tokens: dict[Value | None, int | None] = {None: None}
        # Exporters write the same literal thousands of times, and a reader gives them all one `data`.
        self._literal_forms: dict[Hashable, int] = {}

    def number(self, node: Node) -> int:
        if node.op != "Constant" or node.attrs or len(node.outputs) != 1 or node.outputs[0]._data is None:
            return self._number(node)
        value = node.outputs[0]
        key = (id(value._data), *[user.op for user in value.consumers])
        if key not in self._literal_forms:
            self._literal_forms[key] = self._number(node)
        number = self._literal_forms[key]
        self._tokens[value] = ~number
        return number

    def _number(self, node: Node) -> int:
        tokens, type_numbers = self._tokens, self._type_numbers
        for value in node.outputs:
            number = type_numbers.get((value.dtype, value.shape, value._type))
            tokens[value] = self._add_type(value) if number is None else number
        attrs = _attrs_key(node.attrs) if node.attrs else ""
        own = None if node.kind == "op" else self._own_facts(node)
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
            self.forms.append(self._form(node, attrs, own))
        if own and node.kind in ("constant", "tuple"):
            tokens.update(dict.fromkeys(node.outputs, ~number))
        return number

    def _add_type(self, value: Value) -> int:
        self._type_numbers[value.dtype, value.shape, value._type] = len(self.types)
        self.types.append(
            {"dtype": value.dtype, "shape": shape_text(value), "text": value.type[:_LONGEST_ATTRIBUTE]}
        )
        return len(self.types) - 1

    def _own_facts(self, node: Node) -> tuple[Any, ...]:
        """Kind, callee, literal, parameters, role, and a mark that tells the node from others like it."""
        if node.kind == "constant" and node.outputs:
            count = operators.parameter_count(self._model, node)
            value = node.outputs[0]
            return node.kind, None, _literal(node), count, named_role(value), _is_setting(value, count)
        is_weight = node.kind == "input" and table_of(self._model).is_weight_input(node)
        role = named_role(node.outputs[0]) if is_weight else ""
        return node.kind, node.callee, "", 0, role, node if node.regions else bool(is_weight)

    def _form(self, node: Node, attrs: Hashable, own: tuple[Any, ...] | None) -> dict[str, Any]:
        model = self._model
        _, _, literal, params, role, mark = own or ("", "", "", 0, "", False)
        words = wording(model, node)
        output_types = [self._tokens[value] for value in node.outputs]
        setting = literal if node.kind == "constant" and mark else ""
        structure = (node.kind, node.op, node.domain, node.callee, attrs, setting, *output_types)
        return {
            "kind": node.kind,
            "op": node.op,
            "callee": node.callee,
            "title": shared_title(model, node),
            "heading": words.heading,
            "detail": words.detail,
            "primitive": operators.primitive(model, node),
            "role": role,
            "slotRoles": slot_roles(node),
            "family": operators.family(model, node),
            "flow": "weight" if node.kind == "input" and mark else operators.flow(model, node),
            "lends": operators.shape_only_operands(model, node),
            "description": operators.description(model, node),
            "attrs": rows(node.attrs),
            "uniform": rows(operators.uniform_attrs(model, node)),
            "inputNames": node.input_names,
            "outputNames": node.output_names,
            "outputTypes": output_types,
            "macs": _terms(operators.macs(model, node)),
            "bytes": _terms(operators.output_bytes(model, node)),
            "params": _json_number(params),
            "literal": literal,
            "structure": self._structures.setdefault(structure, len(self._structures)),
        }


def _attrs_key(attrs: dict[str, Any]) -> Hashable:
    text = repr(attrs)
    # NumPy abbreviates a long array, and two that differ must not pass for the same.
    return pickle.dumps(attrs) if "..." in text else text


def _literal(constant: Node) -> str:
    data = small_data(constant.outputs[0], _MOST_LITERAL_ELEMENTS)
    content = constant.attrs.get("value", "") if data is None else data
    return attribute_text(content, _LONGEST_LITERAL)


def _is_setting(value: Value, params: int) -> bool:
    """Whether a constant is an attribute in all but name, so that blocks which differ in it do not stack."""
    is_learned = params or value.dtype in ("int8", "uint8") or _LEARNED_SCALAR_NAME.search(value.name)
    return not is_learned and ("float" not in value.dtype or value.shape in ((), (1,)))


def _json_number(number: int) -> float:
    return number if abs(number) < _EXACT_INTEGERS else float(max(-(10**300), min(10**300, number)))


def _terms(polynomial: operators.Polynomial | None) -> list[tuple[float, str]] | None:
    if polynomial is None:
        return None
    return [(_json_number(factor), " × ".join(symbols)) for symbols, factor in polynomial.terms.items()]
