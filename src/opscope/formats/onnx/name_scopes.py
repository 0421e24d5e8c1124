"""Scopes from node names that are paths: TorchScript's, onnxruntime-genai's and TensorFlow's."""

import re
from collections import defaultdict

from opscope.ir import Node, Value
from opscope.ir.scopes import scope_of_exported_path

# onnxruntime appends the name of its pass to a node that it rewrote.
_FUSION = re.compile(r"/[A-Za-z]+Fusion/")
# onnxruntime-genai names a constant after its value, under one of these.
_CONSTANT_POOL = re.compile(r"/constant(s|_nodes)/")
# A value that is named after the node which first gave it, before an optimizer replaced that node.
_EXPORTED_VALUE = re.compile(r"/|.*:\d+$")
_LATER_CALL = re.compile(r"(.+)_\d+")


def scope_by_names(nodes: list[Node]) -> int:
    """Set the scope of each node whose name, or else whose output's name, is a path. Gives their count."""
    members: defaultdict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        if not node._unscoped or node.op == "Initializer":
            continue
        name = node.name
        if "/" not in name and node.outputs and _EXPORTED_VALUE.match(node.outputs[0].name):
            name = node.outputs[0].name
        # TensorFlow joins the names of fused nodes with semicolons.
        name = name.partition(";")[0]
        if "Fusion/" in name:
            name = _FUSION.split(name)[0]
        if "/" in name and not (node.kind == "constant" and _CONSTANT_POOL.search(name)):
            members[name.rpartition("/")[0]].append(node)
    first_calls = _first_calls(members)
    for path, held in members.items():
        scope = scope_of_exported_path(first_calls.get(path, path))
        for node in held:
            node.scope, node._unscoped = scope, False
    return sum(node.kind != "constant" for held in members.values() for node in held)


def _first_calls(members: dict[str, list[Node]]) -> dict[str, str]:
    """TorchScript calls the second use of `relu` `relu_1`. A real `conv_1` has weights of its own."""
    parents = {path.rpartition("/")[0] for path in members}
    first_calls: dict[str, str] = {}
    earlier: dict[str, set[Value]] = {}
    for path, held in members.items():
        earlier[path] = weights = _weights(held)
        later = _LATER_CALL.fullmatch(path) if path.startswith("/") and path not in parents else None
        if later and later[1] in earlier and weights <= earlier[later[1]]:
            first_calls[path] = later[1]
    return first_calls


def _weights(nodes: list[Node]) -> set[Value]:
    # The exporter stores equal weights once, and gives the others as Identity nodes.
    operands = (value for node in nodes for value in node.inputs if value is not None)
    return {value for value in operands if value.producer.op in ("Initializer", "Identity")}
