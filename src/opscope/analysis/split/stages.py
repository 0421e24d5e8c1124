"""The stages as models, and the connections between them.

- A value leaves its stage once, and goes straight to each stage that uses it.
- A stage's inputs are the model inputs that it uses, in the model's order, then the values that cross
  in. Those, and its outputs, are in the order in which they are computed.
- Nodes keep their ids, origins and the model's order. A constant that is a model output comes from the
  last stage.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from opscope.analysis.split.sequence import is_portable, result_values
from opscope.ir import Graph, Model, Node, Value, add_input, add_output, build_model
from opscope.ir.copying import ValueCopies, copy_graph, copy_node
from opscope.ir.model import walk
from opscope.ir.order import dependencies, first_mentions


@dataclass(frozen=True, slots=True)
class Connection:
    """Output `output_index` of `source_stage` feeds input `input_index` of `target_stage`.

    With no source stage, `output_index` counts the model's inputs; with no target stage, `input_index`
    counts the model's outputs. `bytes` is None if the value's size is not known.
    """

    source_stage: int | None
    output_index: int
    target_stage: int | None
    input_index: int
    name: str
    bytes: int | None


class Partition:
    """Which nodes and values each stage has. Everything here belongs to the whole model."""

    def __init__(self, model: Model, stage_of: dict[Node, int], count: int) -> None:
        self.model = model
        self.stage_of = stage_of
        self._main = main = model.main
        self._results = result_values(main)
        self._output_nodes = {node.inputs[0]: node for node in reversed(main.nodes) if node.kind == "output"}

        members: list[set[Node]] = [set() for _ in range(count)]
        entering: list[set[Value]] = [set() for _ in range(count)]
        leaving: list[set[Value]] = [set() for _ in range(count)]
        for node, stage in stage_of.items():
            if is_portable(node):
                continue
            members[stage].add(node)
            for value in dependencies(node):
                if value.producer.kind == "input":
                    entering[stage].add(value)
                elif is_portable(value.producer):
                    members[stage].add(value.producer)
                elif stage_of[value.producer] != stage:
                    entering[stage].add(value)
                    leaving[stage_of[value.producer]].add(value)
        for value in self._results:
            if value.producer.kind != "input":
                stage = count - 1 if is_portable(value.producer) else stage_of[value.producer]
                members[stage].add(value.producer)
                leaving[stage].add(value)

        node_rank = {node: rank for rank, node in enumerate(main.nodes)}
        values = dict.fromkeys([*main.inputs, *(value for node in main.nodes for value in node.outputs)])
        value_rank = {value: rank for rank, value in enumerate(values)}
        self.nodes = [sorted(nodes, key=node_rank.__getitem__) for nodes in members]
        self.inputs = [sorted(values, key=value_rank.__getitem__) for values in entering]
        self.outputs = [sorted(values, key=value_rank.__getitem__) for values in leaving]

    def crossing(self) -> list[Value]:
        """The values that go from one stage to another, once for each stage that receives them."""
        return [value for values in self.inputs for value in values if value.producer.kind != "input"]

    def connections(self, size: Callable[[Value], int | None]) -> Iterator[Connection]:
        """One for each input of each stage in turn, then one for each output of the model."""
        sources: dict[Value, tuple[int | None, int]] = {
            value: (None, index) for index, value in enumerate(self._main.inputs)
        }
        for stage, values in enumerate(self.outputs):
            sources.update((value, (stage, index)) for index, value in enumerate(values))
        targets: list[tuple[int | None, list[Value]]] = [*enumerate(self.inputs), (None, self._results)]
        for target, values in targets:
            for index, value in enumerate(values):
                yield Connection(*sources[value], target, index, _name(value), size(value))

    def stage_model(self, stage: int) -> Model:
        model, values = self.model, ValueCopies()
        graph = Graph(self._main.name, dict(self._main.attrs))
        for value in self.inputs[stage]:
            if value.producer.kind == "input":
                graph.nodes.append(copy_node(value.producer, values))
                graph.inputs.append(values[value])
            else:
                add_input(graph, values[value], name=_name(value), span=value.producer.span)
        graph.nodes += [copy_node(node, values) for node in self.nodes[stage]]
        for value in self.outputs[stage]:
            if value in self._output_nodes:
                graph.nodes.append(copy_node(self._output_nodes[value], values))
                graph.outputs.append(values[value])
            else:
                add_output(graph, values[value], name=_name(value))

        called = first_mentions(model, graph)
        functions = [copy_graph(it, ValueCopies()) for name, it in model.functions.items() if name in called]
        _rename_whole(graph, functions)
        scopes = {node.scope for function in (graph, *functions) for node in walk(function)}
        prefixes = {scope[:depth] for scope in scopes for depth in range(len(scope) + 1)}
        built = build_model(
            f"{model.name} stage {stage}".lstrip(),
            model.format,
            [graph, *functions],
            attrs=dict(model.attrs),
            scope_classes={
                scope: model.scope_classes[scope] for scope in sorted(prefixes & model.scope_classes.keys())
            },
            source=model._source,
        )
        built._remarks = replace(model._remarks, idle_layers=())
        return built


def _name(value: Value) -> str:
    return value.name or value.producer.id


def _rename_whole(stage: Graph, functions: list[Graph]) -> None:
    """A main function that calls itself must still call all of itself, and not the stage of that name."""
    whole = next((function for function in functions if function.name == stage.name), None)
    if whole is None:
        return
    taken = {function.name for function in functions}
    while whole.name in taken:
        whole.name += "_whole"
    for function in (stage, *functions):
        for node in walk(function):
            if node.callee == stage.name:
                node.callee = whole.name
