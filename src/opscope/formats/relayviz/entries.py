"""The flat list of a document's entries, and the references between them."""

from collections.abc import Sequence

from opscope.formats.relayviz.fields import Fields
from opscope.formats.relayviz.spec import NODE_KINDS, OTHER_KINDS
from opscope.ir import OpscopeError
from opscope.ir.errors import quoted, suggestion
from opscope.ir.limits import MAX_NODES, check_node_count

# A node may bring an Op, a Function for each region, and a TupleGetItem for each output.
_ENTRIES_PER_NODE = 4
# With a default for these, a misspelt field would give a wrong graph.
_REQUIRED = {"Var": "name", "Tuple": "fields", "Node": "kind"} | dict.fromkeys(
    ("Call", "Apply", "Control", "Ref"), "args"
)


class Entries:
    def __init__(self, document: Fields) -> None:
        raw = document.items("nodes")
        if not raw:
            raise OpscopeError('the RelayViz document has no "nodes"')
        if len(raw) > _ENTRIES_PER_NODE * MAX_NODES:
            check_node_count(len(raw))
        self.fields = [Fields(item, f"nodes[{index}]") for index, item in enumerate(raw)]
        self.kinds = [entry.text("node_kind", None) for entry in self.fields]
        if len(raw) > MAX_NODES:
            check_node_count(sum(map(self.is_node, range(len(raw)))))
        known = {*NODE_KINDS, *OTHER_KINDS}
        for entry, kind in zip(self.fields, self.kinds, strict=True):
            if kind not in known:
                raise entry.error(f"there is no node_kind {quoted(kind)}.{suggestion(kind, known)}")
            if kind in _REQUIRED and _REQUIRED[kind] not in entry:
                raise entry.error(f'"{_REQUIRED[kind]}" is missing')

    def kind(self, index: int, user: Fields) -> str:
        """Of the entry that `user` refers to."""
        if not 0 <= index < len(self.kinds):
            raise user.error(f"it refers to node {index}, but the indexes are 0 to {len(self.kinds) - 1}")
        return self.kinds[index]

    def expect(self, index: int, kind: str, user: Fields) -> Fields:
        if self.kind(index, user) != kind:
            raise user.error(f"it needs a {kind} where it refers to node {index}, a {self.kinds[index]}")
        return self.fields[index]

    def is_node(self, index: int) -> bool:
        return self.kinds[index] in NODE_KINDS and not self.fields[index].flag("implicit")

    def operands(self, index: int) -> Sequence[int | None]:
        entry, kind = self.fields[index], self.kinds[index]
        if kind == "TupleGetItem":
            return (entry.integer("tuple_value"),)
        return entry.operands("fields" if kind == "Tuple" else "args")

    def append(self, kind: str, raw: dict[str, object], where: str) -> int:
        self.fields.append(Fields(raw, where))
        self.kinds.append(kind)
        return len(self.kinds) - 1

    def replace(self, index: int, kind: str, **changes: object) -> None:
        """The user's own document is left as it is."""
        entry = self.fields[index]
        self.fields[index], self.kinds[index] = Fields({**entry.raw, **changes}, entry.where), kind
