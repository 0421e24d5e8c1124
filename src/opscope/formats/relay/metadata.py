"""What `meta[kind][index]` stands for in Relay text. `print(mod)` writes such references but no table."""

from typing import Any

from opscope.formats.relay.objects import ObjectTable
from opscope.formats.relay.scanner import TextError
from opscope.formats.relay.syntax import Expr
from opscope.formats.relay.types import UNKNOWN, Type, tensor_type
from opscope.ir import Dim
from opscope.ir.errors import printable


class Metadata:
    """Each method takes a reference's kind and index, and where it stands in the text."""

    def __init__(self, table: ObjectTable | None = None) -> None:
        self._table = table
        self._objects = {kind: table.elements(at) for kind, at in table.entries(table.root)} if table else {}
        self._constants: dict[int, Expr] = {}

    def _find(self, kind: str, index: int, position: int) -> int:
        objects = self._objects.get(kind, [])
        if index >= len(objects):
            raise TextError(position, f"the metadata has no meta[{printable(kind)}][{index}]")
        return objects[index]

    def constant(self, kind: str, index: int, position: int) -> Expr:
        if kind != "relay.Constant":
            raise TextError(position, f"expected an expression, found meta[{printable(kind)}]")
        if index not in self._constants:
            self._constants[index] = constant = Expr("constant")
            if self._table:
                found = self._find(kind, index, position)
                array = self._table.array(found)
                constant.type = tensor_type(array.shape, array.dtype)
                constant.span = self._table.span(found)
                constant.data = array.read
        return self._constants[index]

    def value(self, kind: str, index: int, position: int) -> Any:
        return (
            self._table.value(self._find(kind, index, position)) if self._table else f"meta[{kind}][{index}]"
        )

    def dimension(self, kind: str, index: int, position: int) -> Dim:
        if self._table:
            return self._table.dimension(self._find(kind, index, position))
        # The variable's name is lost, but not which dimensions are equal.
        return f"dim{index}" if kind == "tir.Var" else f"size{index}" if kind == "tir.SizeVar" else None

    def type(self, kind: str, index: int, position: int) -> Type:
        return self._table.type(self._find(kind, index, position), 1) if self._table else UNKNOWN
