"""Records to a Model."""

from typing import Any

from opscope.formats.tflite.links import callee_of, describe, function_indices, regions_of
from opscope.formats.tflite.names import scopes_of, source_path
from opscope.formats.tflite.records import File, Operator, Signature, Subgraph, Tensor
from opscope.formats.tflite.roles import operand_roles
from opscope.formats.tflite.tensors import constant_of, value_of
from opscope.ir import Graph, Kind, Model, Node, OpscopeError, Scope, Span, Value
from opscope.ir.builder import add_constant, add_input, add_output, build_model
from opscope.ir.errors import quoted
from opscope.ir.limits import check_nesting

_OMITTED = -1


def build(file: File, name: str, format: str) -> Model:
    if not file.subgraphs:
        raise OpscopeError("the model has no subgraph")
    # Where several signatures share a subgraph, the first names its inputs and outputs.
    signatures = {signature.subgraph: signature for signature in reversed(file.signatures)}
    names = _function_names(file, signatures)
    attrs = dict(file.attrs)
    if file.signatures:
        attrs["signatures"] = {each.key: _signature_attrs(file, each, names) for each in file.signatures}
    functions = [
        _GraphBuilder(file, names, index, Graph(function), (), depth=0).build(signatures.get(index))
        for index, function in names.items()
    ]
    return build_model(name or names[0], format, functions, attrs=attrs)


def _function_names(file: File, signatures: dict[int, Signature]) -> dict[int, str]:
    indices: dict[str, int] = {}
    for index in function_indices(file):
        name = file.subgraphs[index].name or (signatures[index].key if index in signatures else "")
        name = name or (f"subgraph_{index}" if index else "main")
        while indices.setdefault(name, index) != index:
            name += f"_{index}"
    return {index: name for name, index in indices.items()}


def _signature_attrs(file: File, signature: Signature, names: dict[int, str]) -> dict[str, Any]:
    subgraph, user = file.subgraphs[signature.subgraph], f"the signature {quoted(signature.key)}"
    inputs, outputs = (
        {alias: _tensor_at(subgraph, index, user).name for alias, index in side.items()}
        for side in (signature.inputs, signature.outputs)
    )
    return {"function": names[signature.subgraph], "inputs": inputs, "outputs": outputs}


def _tensor_at(subgraph: Subgraph, index: int, user: str) -> Tensor:
    if not 0 <= index < len(subgraph.tensors):
        raise OpscopeError(f"{user} uses tensor {index}, but there are {len(subgraph.tensors)} tensors")
    return subgraph.tensors[index]


class _GraphBuilder:
    """Builds one function, or one region within the scope `outer`."""

    def __init__(
        self, file: File, functions: dict[int, str], index: int, graph: Graph, outer: Scope, depth: int
    ) -> None:
        check_nesting(depth)
        self._file = file
        self._functions = functions
        self._index = index
        self._subgraph = file.subgraphs[index]
        self._graph = graph
        self._outer = outer
        self._depth = depth
        # Each tensor's present value: a tensor that is written again gets a new one.
        self._values: dict[int, Value] = {}
        self._results = {index for operator in self._subgraph.operators for index in operator.outputs}
        # Values that were used before the operator that gives them.
        self._awaited: dict[int, Value] = {}

    def build(self, signature: Signature | None = None) -> Graph:
        subgraph, graph = self._subgraph, self._graph
        aliases = {index: alias for alias, index in signature.inputs.items()} if signature else {}
        for index in subgraph.inputs:
            value = self._write(index, f"an input of subgraph {self._index}")
            add_input(graph, value, name=aliases.get(index, value.name), scope=self._outer)
        paths = [source_path(operator.op, self._result_name(operator)) for operator in subgraph.operators]
        scopes = scopes_of(paths, self._outer)
        for at, operator in enumerate(subgraph.operators):
            self._add_operator(operator, paths[at], scopes[at], describe(at, operator, self._index))
        aliases = {index: alias for alias, index in signature.outputs.items()} if signature else {}
        for index in subgraph.outputs:
            value = self._read(index, f"an output of subgraph {self._index}")
            add_output(graph, value, name=aliases.get(index, value.name), scope=self._outer)
        return graph

    def _read(self, index: int, user: str) -> Value:
        if index not in self._values:
            tensor = _tensor_at(self._subgraph, index, user)
            if index in self._results and tensor.stored is None and not tensor.is_variable:
                self._values[index] = self._awaited[index] = value_of(tensor)
            else:
                self._values[index] = value = constant_of(tensor, self._file.folder)
                # Such as the scratch memory of a compiled model.
                is_empty = value._data is None and not tensor.is_variable
                attrs = {"has_data": False} if is_empty else dict(tensor.blocks)
                add_constant(
                    self._graph, value, "Variable" if tensor.is_variable else "Constant", attrs=attrs
                )
        return self._values[index]

    def _write(self, index: int, user: str) -> Value:
        value = self._awaited.pop(index, None) or value_of(_tensor_at(self._subgraph, index, user))
        self._values[index] = value
        return value

    def _result_name(self, operator: Operator) -> str:
        tensors = self._subgraph.tensors
        return next((tensors[index].name for index in operator.outputs if 0 <= index < len(tensors)), "")

    def _add_operator(self, operator: Operator, path: str, scope: Scope, user: str) -> None:
        inputs = [None if index == _OMITTED else self._read(index, user) for index in operator.inputs]
        outputs = [self._write(index, user) for index in operator.outputs if index != _OMITTED]
        result_name, callee = self._result_name(operator), callee_of(operator)
        regions = {name: self._region(name, index, scope) for name, index in regions_of(operator).items()}
        kind: Kind = "control" if regions else "op" if callee is None else "call"
        self._graph.nodes.append(
            Node(
                kind,
                operator.op,
                path,
                inputs,
                outputs,
                dict(operator.options),
                scope,
                Span(path, text="" if path == result_name else result_name) if path else None,
                input_names=() if operator.is_custom else operand_roles(operator.op, len(inputs)),
                regions=regions,
                callee=None if callee is None else self._functions[callee],
            )
        )

    def _region(self, name: str, index: int, scope: Scope) -> Graph:
        return _GraphBuilder(self._file, self._functions, index, Graph(name), scope, self._depth + 1).build()
