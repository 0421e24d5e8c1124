"""Which table a model's format has. The formats register theirs, and each is imported on first use."""

from functools import cache
from pkgutil import resolve_name

from opscope.ir import Model
from opscope.operators.table import Table

_PLACES: dict[str, str] = {}
# Of a model that opscope made up, such as a call graph.
_DRAWN = Table(key=lambda node: "", families={}, is_drawn=True)


def register_table(format: str, place: str) -> None:
    _PLACES[format] = place


def table_of(model: Model) -> Table:
    return table_named(model.format)


def table_named(format: str) -> Table:
    return _table_at(_PLACES[format]) if format in _PLACES else _DRAWN


@cache
def _table_at(place: str) -> Table:
    table: Table = resolve_name(place)
    return table
