"""A Relax function as a graph. A binding names a value and is no node, and a dataflow block is no group."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from opscope.formats.relax.calls import CallParts, call_parts
from opscope.formats.relax.fields import class_of, dimension, identity, plain, plain_attrs, span_of
from opscope.formats.relax.types import typed_value
from opscope.formats.relax.weights import ArrayReader, Weights, weight_value
from opscope.formats.watching import Watcher
from opscope.ir import Graph, Kind, Node, OpscopeError, Value, add_constant, add_input, add_output
from opscope.ir.errors import quoted
from opscope.ir.limits import check_nesting, check_node_count

_VARIABLES = ("Var", "DataflowVar")


class FunctionReader:
    """Reads the functions of one module. `mentioned` collects the globals that they use."""

    def __init__(self, kernels: dict[str, Graph]) -> None:
        self.mentioned: dict[str, None] = {}
        self._kernels = kernels
        self._watcher = Watcher()
        # By the identity of a variable or an expression. Those of a region are dropped at its end.
        self._values: dict[int, Value] = {}
        # The names of dimensions, which nothing binds.
        self._symbols: set[int] = set()
        self._open: list[Graph] = []
        self._is_fragment = False

    def read_function(self, name: str, function: Any, weights: Weights) -> Graph:
        attrs = plain_attrs(function.attrs)
        attrs.pop("params", None)
        if not function.is_pure:
            attrs["pure"] = False
        with self._inside(Graph(name, attrs)) as graph:
            for position, parameter in enumerate(function.params):
                if position in weights:
                    value = weight_value(parameter, weights[position], self._watcher)
                    add_constant(graph, value, "param", span=span_of(parameter))
                else:
                    value = typed_value(str(parameter.name), parameter.ty)
                    add_input(graph, value, span=span_of(parameter))
                self._values[identity(parameter)] = value
            self._return(function.body)
        return graph

    def read_expression(self, name: str, expression: Any) -> Graph:
        """A bare expression, whose free variables are its inputs."""
        self._is_fragment = True
        return self._branch(name, expression)

    @contextmanager
    def _inside(self, graph: Graph) -> Iterator[Graph]:
        check_nesting(len(self._open))
        known = len(self._values)
        self._open.append(graph)
        yield graph
        self._open.pop()
        inner = [self._values.popitem() for _ in range(len(self._values) - known)]
        if self._open and self._is_fragment:
            free = set(self._open[0].inputs)
            self._values.update((key, value) for key, value in inner if value in free)

    def _branch(self, name: str, body: Any) -> Graph:
        with self._inside(Graph(name)) as graph:
            self._return(body)
        return graph

    def _return(self, body: Any) -> None:
        add_output(self._open[-1], self._evaluate(body), name="output")

    def _evaluate(self, root: Any, variable: Any = None) -> Value:
        """The value of `root`, named after `variable` if it is new. Unnormalized calls nest to any depth."""
        values, root_key = self._values, identity(root)
        pending = [root]
        while pending:
            expression = pending[-1]
            key = identity(expression)
            if key in values:
                pending.pop()
                continue
            call = call_parts(expression) if class_of(expression) == "Call" else None
            operands = call.operands if call else self._operands(expression)
            unread = [operand for operand in operands if identity(operand) not in values]
            if unread:
                pending.extend(reversed(unread))
                continue
            inputs = [values[identity(operand)] for operand in operands]
            values[key] = self._add(expression, call, inputs, variable if key == root_key else None)
        return values[root_key]

    def _operands(self, expression: Any) -> list[Any]:
        kind = class_of(expression)
        if kind == "Tuple":
            return list(expression.fields)
        if kind == "TupleGetItem":
            return [expression.tuple_value]
        if kind == "If":
            return [expression.cond]
        # Of the variables in a shape or a scalar formula, only the bound ones are values.
        terms = list(expression.values) if kind == "ShapeExpr" else _terms(expression)
        bound = {}
        while terms:
            term = terms.pop()
            terms += _terms(term)
            key = identity(term)
            if class_of(term) in _VARIABLES and key in self._values and key not in self._symbols:
                bound[key] = term
        return list(reversed(bound.values()))

    def _add(self, expression: Any, call: CallParts | None, inputs: list[Value], variable: Any) -> Value:
        kind = class_of(expression)
        if kind == "SeqExpr":
            for block in expression.blocks:
                for binding in block.bindings:
                    self._bind(binding)
            return self._evaluate(expression.body, variable)
        if kind in _VARIABLES:
            if class_of(expression.ty) != "PrimType":
                return self._free_variable(expression)
            self._symbols.add(identity(expression))

        typed = expression if variable is None else variable
        name = "" if variable is None else str(variable.name)
        value = typed_value(name, typed.ty)
        node = Node("op", "", name, inputs, [value], span=span_of(expression, typed))
        if call is not None:
            self._describe_call(node, call)
        elif kind == "Tuple":
            _describe(node, "tuple", "tuple")
        elif kind == "TupleGetItem":
            _describe(node, "item", "item", index=int(expression.index))
        elif kind == "If":
            _describe(node, "control", "if")
            node.input_names = ("condition",)
            node.regions["then"] = self._branch("then", expression.true_branch)
            node.regions["else"] = self._branch("else", expression.false_branch)
        elif kind == "Function":
            _describe(node, "function", "fn")
            if variable is not None:
                self._values[identity(variable)] = value  # It may call itself.
            node.regions["body"] = body = self.read_function(name or "body", expression, {})
            node.attrs.update(body.attrs)
        elif kind == "GlobalVar":
            node.callee = str(expression.name_hint)
            self.mentioned[node.callee] = None
            _describe(node, "function", node.callee)
        else:
            _describe_literal(node, expression)
        self._append(node)
        return value

    def _bind(self, binding: Any) -> None:
        variable = binding.var
        if class_of(binding) == "MatchCast":
            operand = self._evaluate(binding.value)
            value = typed_value(str(variable.name), binding.ty)
            span = span_of(binding, variable)
            self._append(Node("op", "relax.match_cast", value.name, [operand], [value], span=span))
        else:
            expression = binding.value
            is_new_call = class_of(expression) == "Call" and identity(expression) not in self._values
            value = self._evaluate(expression, variable)
            if is_new_call:
                del self._values[identity(expression)]  # Bound again, it is called again.
        self._values[identity(variable)] = value

    def _free_variable(self, variable: Any) -> Value:
        if not self._is_fragment:
            where = quoted(self._open[0].name)
            raise OpscopeError(f"{where} uses {quoted(str(variable.name))} where nothing defines it")
        value = typed_value(str(variable.name), variable.ty)
        add_input(self._open[0], value, span=span_of(variable))
        return value

    def _describe_call(self, node: Node, call: CallParts) -> None:
        _describe(node, call.kind, call.op, **call.attrs)
        node.input_names = call.input_names
        if call.function is not None:
            node.callee = call.function
            self.mentioned[call.function] = None
            if call.function in self._kernels:
                names = [value.name for value in self._kernels[call.function].inputs]
                node.input_names = names if len(names) == len(node.inputs) else ()

    def _append(self, node: Node) -> None:
        nodes = self._open[-1].nodes
        nodes.append(node)
        check_node_count(len(nodes))


def _describe(node: Node, kind: Kind, op: str, /, **attrs: Any) -> None:
    node.kind, node.op, node.attrs = kind, op, attrs


def _describe_literal(node: Node, expression: Any) -> None:
    """A tensor, shape, scalar, string, dtype or external function. What is no tensor is in attrs["value"]."""
    kind, value = class_of(expression), node.outputs[0]
    _describe(node, "constant", "Constant")
    if kind == "Constant":  # Until TVM 0.27, which has GenericConst for this and DataTypeImm.
        value._data = ArrayReader(expression.data)
    elif kind == "GenericConst" and class_of(expression.value) == "Tensor":
        value._data = ArrayReader(expression.value)
    elif kind == "ShapeExpr":
        node.attrs["value"] = dims = [dimension(dim) for dim in expression.values]
        if all(isinstance(dim, int) for dim in dims):
            value._data = partial(np.array, dims, np.int64)
    elif kind == "ExternFunc":
        node.attrs["value"] = str(expression.global_symbol)
    elif kind == "Op":
        node.attrs["value"] = str(expression.name)
    else:
        is_wrapper = kind in ("GenericConst", "DataTypeImm")
        node.attrs["value"] = literal = plain(expression.value if is_wrapper else expression)
        if kind in ("IntImm", "FloatImm"):
            value._data = partial(np.array, literal, value.dtype)
    if node.inputs:
        node.kind, node.op = "op", "relax.shape" if kind == "ShapeExpr" else "relax.prim_value"


def _terms(expression: Any) -> list[Any]:
    if class_of(expression) == "Cast":
        return [expression.value]
    names = ("a", "b", "condition", "true_value", "false_value")
    return [getattr(expression, name) for name in names if hasattr(type(expression), name)]
