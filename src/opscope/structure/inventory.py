"""The groups of a function that holds only tensors, as a file of weights does. Names are all the evidence."""

import re
from collections.abc import Collection, Hashable
from itertools import groupby

from opscope.ir import Graph, Model, Node, Scope, Value
from opscope.ir.constants import storage_of
from opscope.ir.notation import shape_text
from opscope.ir.text import short_bytes
from opscope.operators.sizes import value_bytes
from opscope.structure.flow import Flow
from opscope.structure.framing import unframe_wrappers
from opscope.structure.groups import Child, Group, Label, Likeness, Stack
from opscope.structure.named import Names
from opscope.structure.passes import Findings
from opscope.structure.tree import Block, Tree

_NUMBER = re.compile(r"\d+$")
_MOST_TENSORS_OF_A_LAYER = 6
_FEWEST_STACKED_LAYERS = 3
# Past this, blocks of several kinds that take turns are one stack.
_MOST_RUNS = 6
_FAMILY_SIGNS = {
    "normalization": re.compile(
        r"norm|(running|moving)_(mean|var)|(^|[._/])(ln|bn)(\d*|_\w+)([._/]|$)", re.I
    ),
    "embedding": re.compile(r"embed|embd|(^|[._/])(wte|wpe|shared)([._/]|$)", re.I),
}


def holds_only_tensors(function: Graph) -> bool:
    return bool(function.nodes) and all(
        node.kind == "constant" and len(node.outputs) == 1 for node in function.nodes
    )


def take_inventory(
    model: Model, function: Graph, pinned: Collection[Node], kept: Collection[Scope]
) -> tuple[list[Group], Findings]:
    """As `run_passes`. A block round each tensor carries its short name, shape, dtype and size."""
    flow = Flow(model, function, pinned)
    tree = Tree(flow, Names(flow, {}).tree(), kept)
    sizes = {node: _bytes_of(node.outputs[0]) for node in flow.nodes}
    forms: dict[Hashable, int] = {}
    for group in reversed(list(tree.root.walk())):
        tensors = [child for child in group.children if isinstance(child, Node)]
        group.label = _group_label(group, sizes, is_layer=len(tensors) == len(group.children))
        group.form = forms.setdefault(tuple(_names_within(group)), len(forms))
        group.stacks = _stacks(tree, group, sizes)
        tree.wrap(group, [Block([node], _tensor_label(node, group, sizes[node])) for node in tensors])
    unframe_wrappers(tree)
    return list(tree.root.walk()), Findings(flow.roles, tree.home)


def _bytes_of(value: Value) -> int:
    if storage := storage_of(value):
        return storage.size
    size = value_bytes(value)
    return (None if size is None else size.evaluate()) or 0


def _leaf(node: Node) -> str:
    return re.split(r"[./]", node.name or node.id)[-1]


def _names_within(group: Group) -> list[tuple[str, ...]]:
    return [(*node.scope[len(group.scope) :], _leaf(node)) for node in group.nodes]


def _family(node: Node) -> str:
    """A guess, which only tints the box."""
    rank = len(node.outputs[0].shape or ())
    if rank > 3 or (rank == 3 and "conv" in node.name):
        return "convolution"
    signs = (family for family, sign in _FAMILY_SIGNS.items() if sign.search(node.name))
    return next(signs, "linear" if rank > 1 else "")


def _tensor_label(node: Node, group: Group, size: int) -> Label:
    """A module that holds nothing else has no box, so its name goes before the tensor's."""
    while len(group.nodes) == 1 and group.parent is not None:
        group = group.parent
    value = node.outputs[0]
    title = ".".join((*node.scope[len(group.scope) :], _leaf(node)))
    parts = (shape_text(value) or "scalar", value.dtype.removeprefix("ggml_"), short_bytes(size))
    return Label("tensor", title, " · ".join(filter(None, parts)), _family(node), is_atom=True)


def _group_label(group: Group, sizes: dict[Node, int], is_layer: bool) -> Label:
    size = short_bytes(sum(map(sizes.__getitem__, group.nodes)))
    if not is_layer or len(group.nodes) > _MOST_TENSORS_OF_A_LAYER:
        return Label(detail=size, family="attention" if re.search("att(n|ention)", group.name, re.I) else "")
    main = max(group.nodes, key=lambda node: (sizes[node], _leaf(node) != "bias"))
    others = [_leaf(node) for node in group.nodes if node is not main]
    more = " + bias" if others == ["bias"] else f" + {len(others)} more" if others else ""
    value = main.outputs[0]
    detail = f"{shape_text(value) or 'scalar'}{more} · {value.dtype.removeprefix('ggml_')} · {size}"
    family = next(filter(None, map(_family, (main, *group.nodes))), "")
    return Label(detail=detail, family=family, is_atom=True)


def _stacks(tree: Tree, group: Group, sizes: dict[Node, int]) -> list[Stack]:
    def stem(child: Child) -> Hashable:
        if isinstance(child, Node) or tree.is_kept(child) or not _NUMBER.search(child.name):
            return child
        is_pinned = any(node in tree.flow.pinned for node in child.nodes)
        return child if is_pinned else _NUMBER.sub("", child.name)

    stacks = []
    for _, alike in groupby(group.children, stem):
        numbered = [child for child in alike if isinstance(child, Group)]
        runs = [list(run) for _, run in groupby(numbered, _shapes)]
        is_mixed = len(runs) > _MOST_RUNS and len({_shapes(run[0]) for run in runs}) <= len(runs) // 2
        for members in [numbered] if is_mixed else runs:
            if len(members) >= (_FEWEST_STACKED_LAYERS if members[0].label.is_atom else 2):
                stacks.append(_stack(members, sizes, is_mixed))
    return stacks


def _shapes(group: Group) -> Hashable:
    return group.form, *(node.outputs[0].shape for node in group.nodes)


def _stack(members: list[Group], sizes: dict[Node, int], is_mixed: bool) -> Stack:
    firsts: dict[Hashable, int] = {}
    variants = [
        firsts.setdefault((_shapes(member), *(node.outputs[0].dtype for node in member.nodes)), number)
        for number, member in enumerate(members)
    ]
    likeness = Likeness.IN_TURNS if is_mixed else Likeness.FORM if len(firsts) > 1 else Likeness.SAME
    size = short_bytes(sum(sizes[node] for member in members for node in member.nodes))
    return Stack(members, likeness, variants, Label(detail=size, family=members[0].label.family))
