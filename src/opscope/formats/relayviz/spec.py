"""What the reader and the writer of RelayViz agree on. docs/relayviz.md describes the format."""

from opscope.ir import Kind

VERSION = (1, 1)

# The entries that stand for a node of the model. A Call's kind depends on what its `op` refers to,
# and a Node, which lacks the form of its kind, states it.
NODE_KINDS: dict[str, Kind] = {
    "Var": "input",
    "Constant": "constant",
    "Call": "op",
    "Apply": "call",
    "FunctionValue": "function",
    "Control": "control",
    "Tuple": "tuple",
    "TupleGetItem": "item",
    "Ref": "ref",
    "Node": "op",
}
# The entries that nodes refer to, but that are none themselves.
OTHER_KINDS = ("Function", "Op", "GlobalVar")


def default_op(node_kind: str) -> str:
    """The `op` of an entry that has no `op_name`."""
    return {"Constant": "Constant", "Tuple": "tuple", "TupleGetItem": "item"}.get(node_kind, "")
