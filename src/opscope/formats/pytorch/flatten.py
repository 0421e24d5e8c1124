"""The reader's own copy of a graph: wrappers are inlined, and each node carries what it refers to."""

import operator
from typing import Any

import torch
from torch import fx, nn
from torch.utils import _pytree as pytree

from opscope.formats.pytorch.casts import bypass_idle_casts
from opscope.formats.pytorch.marks import AUTOCAST, MODULE, NAME, SUBGRAPH, WEIGHT, Weight
from opscope.ir.limits import check_nesting

# For each wrapper, where its body and the body's first operand are among its arguments.
_WRAPPERS = {
    "wrap_with_set_grad_enabled": (1, 2),
    "wrap_with_autocast": (4, 5),
    "invoke_subgraph": (0, 2),
    "tag_activation_checkpoint": (0, 1),
}


def flatten(module: fx.GraphModule) -> fx.Graph:
    graph = fx.Graph()
    graph.output(_copy_into(graph, module, None, {}, depth=0))
    # Inlining leaves the references to the bodies behind.
    for node in graph.find_nodes(op="get_attr"):
        if SUBGRAPH in node.meta and not node.users:
            graph.erase_node(node)
    bypass_idle_casts(graph)
    return graph


def results_of(graph: fx.Graph) -> list[Any]:
    return pytree.tree_leaves(graph.output_node().args[0])


def higher_order_name(node: fx.Node) -> str:
    return node.target.__name__ if isinstance(node.target, torch._ops.HigherOrderOperator) else ""


def _copy_into(
    graph: fx.Graph, module: fx.GraphModule, operands: Any, autocast: dict[str, Any], depth: int
) -> Any:
    """Append the nodes of `module`, with `operands` for its placeholders if given. Returns its result."""
    check_nesting(depth)
    copies: dict[fx.Node, Any] = {}
    if operands is not None:
        copies.update(zip(module.graph.find_nodes(op="placeholder"), operands, strict=True))
    buffers = {name for name, _ in module.named_buffers(remove_duplicate=False)}
    for node in module.graph.nodes:
        # `ExportedProgram.module()` starts with a call that only checks the inputs.
        if node in copies or (node.op == "call_module" and node.target == "_guards_fn"):
            continue
        args: Any = fx.map_arg(node.args, copies.__getitem__)
        if node.op == "output":
            return args[0]
        if wrapper := _WRAPPERS.get(higher_order_name(node)):
            body, first = args[wrapper[0]].meta[SUBGRAPH], wrapper[1]
            inner = (
                {**autocast, args[0]: args[:4]} if wrapper == _WRAPPERS["wrap_with_autocast"] else autocast
            )
            copies[node] = _copy_into(graph, body, args[first:], inner, depth + 1)
        elif node.target is operator.getitem and isinstance(args[0], tuple | list) and type(args[1]) is int:
            copies[node] = args[0][args[1]]
        else:
            copies[node] = copy = graph.node_copy(node, copies.__getitem__)
            _mark(copy, module, buffers)
            if autocast:
                copy.meta[AUTOCAST] = autocast
    return ()


def _mark(node: fx.Node, module: fx.GraphModule, buffers: set[str]) -> None:
    target = str(node.target) if isinstance(node.target, str) else ""
    if node.op == "placeholder":
        node.meta[NAME] = target.lstrip("*")
    elif node.op == "call_module":
        node.meta[MODULE] = module.get_submodule(target)
    elif node.op == "get_attr":
        held = operator.attrgetter(target)(module)
        if isinstance(held, fx.GraphModule):
            node.meta[SUBGRAPH] = held
        else:
            op = (
                "parameter"
                if isinstance(held, nn.Parameter)
                else "buffer"
                if target in buffers
                else "constant"
            )
            node.meta[WEIGHT] = Weight(target, op, held)
