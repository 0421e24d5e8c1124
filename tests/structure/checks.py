"""The rules of a tree of groups, checked from `node.groups` and the model's own edges."""

from collections import defaultdict

import networkx as nx
import onnx

from opscope.ir.order import dependencies
from opscope.structure import Role, structure_of


def members_of(model):
    members = defaultdict(set)
    for node in model.main.nodes:
        for group in node.groups:
            members[group].add(node)
    return members


def stacks_of(model):
    return [
        stack for groups in structure_of(model).groups.values() for group in groups for stack in group.stacks
    ]


def summary_of(model):
    """Each stack's title, length and likeness."""
    return [(stack.label.title, len(stack.members), stack.likeness.value) for stack in stacks_of(model)]


def assert_well_formed(model):
    """Groups nest, each node has one place, and no group or stack makes a cycle when it is closed."""
    structure = structure_of(model)
    around = {}
    for node in model.main.nodes:
        for depth, group in enumerate(node.groups):
            assert around.setdefault(group, node.groups[:depth]) == node.groups[:depth], group
    data = [node for node in model.main.nodes if structure.roles[node] is Role.DATA]
    root, *_ = groups = structure.groups[model.main.name]
    placed = [child for group in groups for child in group.children if not hasattr(child, "children")]
    assert len(placed) == len(set(placed))
    assert set(placed) == set(root.nodes) >= set(data)

    edges = [(value.producer, node) for node in data for value in dependencies(node)]
    edges = [(tail, head) for tail, head in edges if structure.roles[tail] is Role.DATA and tail is not head]
    stack_of = {
        member.id: number for number, stack in enumerate(stacks_of(model)) for member in stack.members
    }
    paths = {node: (*node.groups, node) for edge in edges for node in edge}
    origins = {}
    for tail, head in edges:
        if head in structure.passing:
            origins[head] = origins.get(tail, tail)
    # Plumbing may lie between the members of a stack, which the view takes apart to show it.
    simplified = [(origins.get(tail, tail), head) for tail, head in edges if head not in origins]
    for drawn, closed in ((edges, lambda part: part), (simplified, lambda part: stack_of.get(part, part))):
        between = nx.DiGraph()
        for tail, head in drawn:
            pairs = zip(map(closed, paths[tail]), map(closed, paths[head]), strict=False)
            raw = zip(paths[tail], paths[head], strict=False)
            first = next(pair for pair, (one, other) in zip(pairs, raw, strict=True) if one != other)
            if first[0] != first[1]:
                between.add_edge(*first)
        assert nx.is_directed_acyclic_graph(between)


def without_names(proto):
    """As converters and obfuscators leave a model. Its nodes keep their order."""
    bare = onnx.ModelProto.FromString(proto.SerializeToString())
    graph, numbers = bare.graph, {"": ""}

    def number(name):
        return numbers.setdefault(name, str(len(numbers)))

    for node in graph.node:
        node.name = node.doc_string = ""
        node.ClearField("metadata_props")
        for slots in (node.input, node.output):
            slots[:] = [number(name) for name in slots]
    for named in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
        named.name = number(named.name)
        named.ClearField("metadata_props")
    return bare
