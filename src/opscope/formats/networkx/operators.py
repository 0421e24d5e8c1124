"""Drawn graphs, whose operators are named as their author likes. Only the family is guessed."""

from functools import cache

from opscope.ir import Node
from opscope.operators.names import family_of_compound_name
from opscope.operators.table import Table
from opscope.operators.tables import table_named


def _folded(name: str) -> str:
    return name.replace("_", "").replace(" ", "").lower()


@cache
def _names_of_all_formats() -> dict[str, str]:
    tables = [table_named(format) for format in ("tflite", "relay", "onnx", "pytorch")]
    return {_folded(name): family for table in tables for name, family in table.families.items() if name[1:]}


def _guess_family(node: Node) -> str | None:
    name = node.op or node.name
    return _names_of_all_formats().get(_folded(name)) or family_of_compound_name(name)


TABLE = Table(
    key=lambda node: "", families={}, guess_family=_guess_family, orders_signature=False, is_drawn=True
)
