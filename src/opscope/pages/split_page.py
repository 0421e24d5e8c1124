"""A split as one drawing: the whole model, with a group for each stage."""

from opscope.analysis.dims import dims_text
from opscope.analysis.split import Split
from opscope.ir import Node, Scope, build_model
from opscope.ir.copying import ValueCopies, copy_graph
from opscope.ir.model import walk
from opscope.pages.page import Page


def split_page(split: Split) -> Page:
    """Nodes keep their ids. The model's inputs and outputs stay outside the stages."""
    partition, values = split._partition, ValueCopies()
    whole = partition.model
    functions = {name: copy_graph(function, values) for name, function in whole.functions.items()}
    groups: list[Scope] = [(f"stage {stage}",) for stage in range(len(split.stages))]

    # A constant that several stages use is drawn in the first.
    group_of: dict[Node, Scope] = {}
    for group, nodes in zip(groups, partition.nodes, strict=True):
        for node in nodes:
            group_of.setdefault(node, group)
    for node, copy in zip(whole.main.nodes, functions[whole.main.name].nodes, strict=True):
        if node in group_of:
            _move_into(group_of[node], copy)
        else:
            copy.scope = ()

    classes = dict(whole.scope_classes)
    for group, stage in zip(groups, split.stages, strict=True):
        classes.update((group + scope, name) for scope, name in stage.scope_classes.items() if scope)
    model = build_model(
        whole.name,
        whole.format,
        functions.values(),
        attrs=dict(whole.attrs),
        scope_classes=classes,
        source=whole._source,
    )
    model._remarks = whole._remarks
    # A formula of the symbols would not fit in a frame's header.
    sizes = split._sizes.completed()
    return Page(
        model,
        summary=split._headline(),
        notices=(f"MACs at {dims_text(sizes.dims)}",) if sizes.dims else (),
        dims=sizes.dims or None,
        group_captions=dict(zip(groups, map(sizes.cost_text, partition.nodes), strict=True)),
        pinned=[value.producer.id for value in partition.crossing()],
        value_captions={values[value]: split._sizes.traffic_text([value]) for value in partition.crossing()},
    )


def _move_into(group: Scope, node: Node) -> None:
    for member in (node, *(nested for region in node.regions.values() for nested in walk(region))):
        member.scope = group + member.scope
