"""In-place writes as plain dataflow, so that a graph means the same in any order of its operators.

An in-place operator keeps its name, and stands for its operand's next value. Whatever reads that memory
later reads it from there: a write through a view is scattered back into the tensor that was viewed, and
other views are taken again. Both happen only when something reads them, so `relu_` costs no extra node.
Torch's own functionalization would do this too, but it retraces and decomposes the whole program.
"""

import operator
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx

from opscope.formats.pytorch import aliases
from opscope.formats.pytorch.marks import PLACE, VIEW, WRITES, View, write_back, written

_aten = torch.ops.aten
_PROVENANCE = ("stack_trace", "nn_module_stack", PLACE)
# Each takes the viewed tensor, the view's new content, then the view's own arguments.
_SCATTERS: dict[Any, Any] = {
    _aten.select.int: _aten.select_scatter.default,
    _aten.slice.Tensor: _aten.slice_scatter.default,
    _aten.diagonal.default: _aten.diagonal_scatter.default,
}


def make_writes_explicit(graph: fx.Graph) -> bool:
    """Rewrite `graph` in place. Returns whether it has any write."""
    nodes = list(graph.nodes)
    if not any(map(aliases.written_operands, nodes)):
        return False
    rewriter = _Rewriter(graph, aliases.are_storages_known(nodes))
    for node in nodes:
        rewriter.visit(node)
    return True


@dataclass(eq=False)
class _Memory:
    """`newest` is the view that holds the latest content; the tensors that it views lack that part."""

    newest: "_Tensor"
    writer: fx.Node
    version: int = 0


class _Tensor:
    """A tensor of the running program. `node` gave its content at `version` of its memory."""

    def __init__(self, node: fx.Node, viewed: "_Tensor | None") -> None:
        self.made_by = node
        self.node = node
        self.viewed = viewed
        self.memory: _Memory = viewed.memory if viewed else _Memory(self, node)
        self.version = self.memory.version


class _Rewriter:
    def __init__(self, graph: fx.Graph, storages_known: bool) -> None:
        self._graph = graph
        self._storages_known = storages_known
        self._tensors: dict[fx.Node, _Tensor] = {}

    def visit(self, node: fx.Node) -> None:
        is_view = aliases.is_view(node, self._storages_known)
        first: Any = node.args[0] if node.args else None
        targets = [self._tensors[operand] for operand in aliases.written_operands(node)]
        with self._graph.inserting_before(node):
            latest = {operand: self._read(self._tensors[operand]) for operand in node.all_input_nodes}
        node.args = fx.map_arg(node.args, latest.__getitem__)
        node.kwargs = fx.map_arg(node.kwargs, latest.__getitem__)
        if targets:
            node.meta[WRITES] = tuple(dict.fromkeys(target.node for target in targets))

        if targets and aliases.rebinds(node):
            self._tensors[node] = self._tensors[first] = _Tensor(node, self._tensors[first])
        elif len(targets) == 1 and aliases.returns_written_operand(node):
            self._tensors[node] = targets[0]
            self._write(targets[0], node, node)
        elif targets:
            self._tensors[node] = _Tensor(node, None)
            with self._graph.inserting_before(node.next):
                for target in dict.fromkeys(targets):
                    after = self._graph.call_function(written, (node, target.node))
                    after.meta["val"] = target.node.meta.get("val")
                    # The write to an earlier operand may have touched the same memory.
                    self._read(target)
                    self._write(target, after, node)
        else:
            viewed = self._tensors[first] if is_view else None
            # The results of an operator such as `max` are new tensors, not parts of one.
            if viewed is not None and viewed.viewed is None and _gives_several(viewed.made_by):
                viewed = None
            self._tensors[node] = _Tensor(node, viewed)

    def _write(self, tensor: _Tensor, content: fx.Node, writer: fx.Node) -> None:
        memory = tensor.memory
        memory.version += 1
        memory.newest, memory.writer = tensor, writer
        tensor.node, tensor.version = content, memory.version

    def _read(self, tensor: _Tensor) -> fx.Node:
        """The node that gives the present content of `tensor`, added if there is none yet."""
        memory = tensor.memory
        stale: list[_Tensor] = []
        source: _Tensor | None = tensor
        while source is not None and source.version != memory.version:
            stale.append(source)
            source = source.viewed
        if source is None:
            wanted = set(stale)
            while memory.newest not in wanted:
                memory.newest = self._write_back(memory.newest)
            del stale[stale.index(memory.newest) :]
        for view in reversed(stale):
            assert view.viewed is not None
            made_by = view.made_by
            args = (view.viewed.node, *made_by.args[1:])
            view.node = self._graph.create_node(
                made_by.op, made_by.target, args, made_by.kwargs, made_by.name
            )
            view.node.meta = dict(made_by.meta)
            if WRITES in made_by.meta:
                view.node.meta[WRITES] = args[:1]
            view.version = memory.version
        return tensor.node

    def _write_back(self, view: _Tensor) -> _Tensor:
        """Bring the tensor that `view` views up to date, and return it."""
        maker, index = view, None
        assert view.viewed is not None
        if view.made_by.target is operator.getitem and _gives_several(view.viewed.made_by):
            maker, index = view.viewed, view.made_by.args[1]
        whole, made_by = maker.viewed, maker.made_by
        assert whole is not None
        if index is None and aliases.same_layout(made_by, whole.made_by):
            whole.node = view.node
        else:
            target = _SCATTERS.get(made_by.target, write_back)
            node = self._graph.call_function(
                target, (whole.node, view.node, *made_by.args[1:]), made_by.kwargs
            )
            at_write = view.memory.writer.meta
            node.meta = {key: at_write[key] for key in _PROVENANCE if key in at_write}
            node.meta["val"] = whole.made_by.meta.get("val")
            if target is write_back:
                node.meta[VIEW] = View(made_by, index)
            whole.node = node
        whole.version = view.memory.version
        return whole


def _gives_several(node: fx.Node) -> bool:
    if "val" in node.meta:
        return isinstance(node.meta["val"], tuple | list)
    return aliases.base_name(node) in ("chunk", "split", "unbind", "tensor_split")
