"""What an operator does, in words that every format shares. `vocabulary.py` lists them."""

from collections.abc import Callable
from typing import Any, TypeVar

from opscope.ir import Model, Node
from opscope.operators.reading import Reading, UnknownError
from opscope.operators.tables import table_of
from opscope.operators.vocabulary import Operand, Vocabulary

T = TypeVar("T")


def primitive(model: Model, node: Node) -> str:
    """One of PRIMITIVES, or empty."""
    table = table_of(model)
    if node.kind != "op" and not (node.kind == "call" and table.names_calls_as_operators):
        return ""
    vocabulary = table.vocabulary
    word = vocabulary.known.get((node.op, node.domain))
    if word is None:
        word = vocabulary.known[node.op, node.domain] = vocabulary.words.get(table.key(node), "")
    if isinstance(word, str):
        return word
    try:
        return word(Reading(model, node))
    except UnknownError:
        return ""


def ask(model: Model, node: Node, question: Callable[[Vocabulary, Reading], T]) -> T | None:
    """The format's answer to one of its vocabulary's questions, or None if the node does not tell."""
    try:
        return question(table_of(model).vocabulary, Reading(model, node))
    except UnknownError:
        return None


def operands(model: Model, node: Node, word: str) -> list[Operand]:
    """See `Vocabulary.operands`."""
    return ask(model, node, lambda it, op: it.operands(op, word)) or []


def uniform_attr(model: Model, node: Node, name: str) -> Any:
    """One uniform attribute, or None."""
    table = table_of(model)
    rule = table.attrs.get(table.key(node), {}).get(name)
    return rule and ask(model, node, lambda _, op: rule(op))


def fused_activation(model: Model, node: Node) -> str:
    return ask(model, node, lambda it, op: it.activation(op)) or ""
