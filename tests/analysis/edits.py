"""Seeded edits of a model's main function, and copies that share no name or order with their original."""

from opscope.ir import Node, Value, build_model
from opscope.ir.copying import ValueCopies, copy_graph
from opscope.ir.model import walk

KINDS = ("insert", "remove", "attribute", "op", "rewire")


class Draft:
    """A copy of a model, open to edits until `build`."""

    def __init__(self, model, random):
        self.model, self.random = model, random
        values = ValueCopies()
        self.functions = {name: copy_graph(graph, values) for name, graph in model.functions.items()}
        self.main = self.functions[model.main.name]
        self.copy_of = dict(zip(model.nodes(), self.nodes(), strict=True))

    def nodes(self):
        return [node for graph in self.functions.values() for node in walk(graph)]

    def edit(self, kind, original):
        """Edit at a node of the original. Gives the node that a diff should report."""
        node = self.copy_of[original]
        if kind == "insert":
            return self.insert_after(node, self.random.choice(["Relu", "Identity", original.op]))
        if kind == "remove":
            self.remove(node)
            return original
        if kind == "attribute":
            node.attrs[self.random.choice([*node.attrs, "alpha"])] = 7
        elif kind == "op":
            node.op = self.random.choice([op for op in ("Sub", "Add", "MatMul") if op != node.op])
        else:
            self._rewire(node)
        return node

    def insert_after(self, node, op):
        old = node.outputs[0]
        value = Value(f"{old.name}_new", old.dtype, old.shape)
        self._replace_uses(old, value)
        new = Node("op", op, f"{node.name}_new", [old], [value], scope=node.scope)
        nodes = self._graph_of(node).nodes
        nodes.insert(nodes.index(node) + 1, new)
        return new

    def remove(self, node):
        self._replace_uses(node.outputs[0], node.inputs[0])
        self._graph_of(node).nodes.remove(node)

    def _graph_of(self, node):
        return next(graph for graph in self._graphs() if node in graph.nodes)

    def _graphs(self):
        return [*self.functions.values(), *(r for node in self.nodes() for r in node.regions.values())]

    def _replace_uses(self, old, new):
        for node in self.nodes():
            if old in node.inputs:
                node.inputs = [new if value is old else value for value in node.inputs]
        for graph in self._graphs():
            graph.outputs = [new if value is old else value for value in graph.outputs]

    def _rewire(self, node):
        earlier = self.main.nodes[: self.main.nodes.index(node)]
        choices = [n.outputs[0] for n in earlier if n.kind != "constant" and n.outputs[0] not in node.inputs]
        alike = [value for value in choices if value.shape == node.inputs[0].shape] or choices
        node.inputs = [self.random.choice(alike[-self.random.choice([5, 50, 5000]) :]), *node.inputs[1:]]

    def disguise(self):
        """New names for every node, value, scope and function, no spans, and a random order."""
        names = {name: name if name == "main" else f"f{self.random.random()}" for name in self.functions}
        for node in self.nodes():
            node.id, node.name, node.span = "", f"n{self.random.random()}", None
            node.scope = tuple(f"{part}'" for part in node.scope)
            if node.callee in names:
                node.op = names[node.callee] if node.op and node.callee.endswith(node.op) else node.op
                node.callee = names[node.callee]
            for value in node.outputs:
                value.name = f"v{self.random.random()}"
        for graph in self._graphs():
            self.random.shuffle(graph.nodes)
        for name, graph in self.functions.items():
            graph.name = names[name]
        return self

    def build(self):
        model = self.model
        return build_model(
            model.name, model.format, self.functions.values(), attrs=model.attrs, allow_cycles=True
        )
