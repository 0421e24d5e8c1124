"""The expressions of `tvm.ir.save_json`'s output: a module, a function or a bare expression."""

from typing import Any

from opscope.formats.relay import syntax
from opscope.formats.relay.objects import ObjectTable
from opscope.formats.relay.syntax import Block, Expr, Kernel, Module
from opscope.formats.relay.tensors import LITERAL_SUFFIXES
from opscope.formats.relay.types import first_known, tensor_type
from opscope.ir import OpscopeError
from opscope.ir.errors import quoted
from opscope.ir.limits import check_nesting

# The fields that hold expressions, in the order in which TVM's printer reaches them. `*` marks a list.
_OPERANDS = {
    "Var": (),
    "Constant": (),
    "GlobalVar": (),
    "Op": (),
    "Constructor": (),
    "Call": ("op", "*args"),
    "Function": ("*params", "body"),
    "Let": ("var", "value", "body"),
    "If": ("cond", "true_branch", "false_branch"),
    "Match": ("data",),
    "Tuple": ("*fields",),
    "TupleGetItem": ("tuple_value",),
    "RefCreate": ("value",),
    "RefRead": ("ref",),
    "RefWrite": ("ref", "value"),
}
_REFERENCE_OPS = {"RefCreate": "ref", "RefRead": "ref_read", "RefWrite": "ref_write"}


def read_module(table: ObjectTable) -> Module:
    root = table.root
    reader = _ExpressionReader(table)
    module = Module(declares_free_variables=False)
    if table.key(root) not in ("IRModule", "Module"):
        module.functions["main"] = syntax.as_function(reader.read(root))
        return module
    module.attrs = table.attrs(table.optional(root, "attrs"))
    for name, index in sorted(table.entries(table.optional(root, "type_definitions"))):
        module.data_types[name] = _data_type(table, index)
    for name, index in sorted(table.entries(table.ref(root, "functions"))):
        if name in module.functions:
            raise OpscopeError(f"two functions are named {quoted(name)}")
        if table.key(index) == "tir.PrimFunc":
            module.functions[name] = Kernel([table.name(var, "name") for var in table.refs(index, "params")])
        else:
            module.functions[name] = syntax.as_function(reader.read(index))
    return module


def _data_type(table: ObjectTable, index: int) -> dict[str, Any]:
    constructors = {
        table.name(constructor): [table.type(field, 1).text for field in table.refs(constructor, "inputs")]
        for constructor in table.refs(index, "constructors")
    }
    return {"type_params": table.names(index, "type_vars"), "constructors": constructors}


class _ExpressionReader:
    def __init__(self, table: ObjectTable) -> None:
        self._table = table
        self._built: dict[int, Expr] = {}
        self._repeats: dict[str, int] = {}

    def read(self, root: int) -> Expr:
        """Build operands first, with no recursion."""
        unfinished: dict[int, list[int]] = {}
        pending = [(root, False)]
        while pending:
            index, operands_are_built = pending.pop()
            if operands_are_built:
                operands = [self._use(operand) for operand in unfinished.pop(index)]
                self._built[index] = self._build(index, operands)
            elif index in unfinished:
                self._table.fail(index, "is part of itself")
            elif index not in self._built:
                unfinished[index] = self._operands(index)
                pending.append((index, True))
                pending.extend((operand, False) for operand in reversed(unfinished[index]))
        return self._built[root]

    def _use(self, index: int) -> Expr:
        expr = self._built[index]
        is_literal = expr.kind == "constant" and not expr.type.shape and expr.type.dtype in LITERAL_SUFFIXES
        if is_literal or expr.kind in ("global", "constructor"):
            return Expr(expr.kind, expr.name, type=expr.type, span=expr.span, data=expr.data)
        return expr

    def _operands(self, index: int) -> list[int]:
        table = self._table
        key = table.key(index)
        if key.startswith("relax."):
            raise OpscopeError("this is Relax, which is read from live objects: pass tvm.ir.load_json(text)")
        if key not in _OPERANDS:
            table.fail(index, "stands where a Relay expression belongs")
        operands: list[int] = []
        for field in _OPERANDS[key]:
            operands += table.refs(index, field[1:]) if field[0] == "*" else [table.ref(index, field)]
        if key == "Match":
            for clause in table.refs(index, "clauses"):
                self._pattern(table.ref(clause, "lhs"), operands)
                operands.append(table.ref(clause, "rhs"))
        return operands

    def _build(self, index: int, operands: list[Expr]) -> Expr:
        table = self._table
        match key := table.key(index):
            case "Var":
                return self._variable(index)
            case "Op":
                return Expr("operator", table.string(index))
            case "GlobalVar":
                return Expr("global", table.name(index))
            case "Constructor":
                return Expr("constructor", table.name(index))
            case "Let":
                return syntax.let(self._bound(index, operands[:1])[0], operands[1], operands[2])
            case "Constant":
                array = table.array(index)
                type = tensor_type(array.shape, array.dtype)
                return Expr("constant", type=type, span=table.span(index), data=array.read)
            case "Call":
                stored = table.optional(index, "attrs")
                expr = syntax.call(operands[0], operands[1:], table.attrs(stored))
                if stored and expr.kind != "operator call":
                    expr.attrs_class = table.key(stored)
            case "Function":
                attrs = table.attrs(table.optional(index, "attrs")) | table.device(index)
                if type_params := table.names(index, "type_params"):
                    attrs["type_params"] = type_params
                result = table.type(table.optional(index, "ret_type"))
                expr = syntax.function(self._bound(index, operands[:-1]), operands[-1], result, attrs)
            case "If":
                expr = syntax.conditional(*operands)
            case "Match":
                expr = self._match(index, operands)
            case "Tuple":
                expr = Expr("tuple", "tuple", operands)
            case "TupleGetItem":
                if (position := table.integer(index, "index")) < 0:
                    table.fail(index, "has a negative index")
                expr = Expr("item", "item", operands, {"index": position})
            case _:
                expr = Expr("ref", _REFERENCE_OPS[key], operands)
        expr.type = table.type(table.optional(index, "_checked_type_"))
        expr.span = table.span(index)
        return expr

    def _variable(self, index: int) -> Expr:
        table = self._table
        name = table.name(table.ref(index, "vid"))
        checked, declared = (table.optional(index, field) for field in ("_checked_type_", "type_annotation"))
        return Expr(
            "var",
            name,
            attrs=table.device(index),
            type=first_known(table.type(checked), table.type(declared)),
            span=table.span(index),
            printed_name=self._printed_name(name),
        )

    def _printed_name(self, name: str) -> str:
        """Number repeats as TVM's printer does, so that a module's text and JSON give the same ids."""
        printed = stem = syntax.printed_stem(name)
        while printed in self._repeats:
            self._repeats[stem] += 1
            printed = f"{stem}{self._repeats[stem]}"
        self._repeats[printed] = 0
        return printed

    def _bound(self, index: int, variables: list[Expr]) -> list[Expr]:
        if any(variable.kind != "var" for variable in variables):
            self._table.fail(index, "binds something that is not a variable")
        return variables

    def _match(self, index: int, operands: list[Expr]) -> Expr:
        table = self._table
        clauses = []
        remaining = iter(operands[1:])
        for clause in table.refs(index, "clauses"):
            indices: list[int] = []
            pattern = self._pattern(table.ref(clause, "lhs"), indices)
            variables = self._bound(clause, [next(remaining) for _ in indices])
            clauses.append(Block(pattern, variables, next(remaining)))
        return syntax.match(operands[0], clauses, table.fields(index).get("complete") != "0")

    def _pattern(self, index: int, variables: list[int], depth: int = 0) -> str:
        """Collect the pattern's variables. Its text has their names once they are built."""
        check_nesting(depth, "patterns")
        table = self._table
        key = table.key(index)
        if key == "PatternWildcard":
            return "_"
        if key == "PatternVar":
            variables.append(table.ref(index, "var"))
            name = self._built[variables[-1]].printed_name if variables[-1] in self._built else ""
            table.spend(len(name))
            return f"%{name}"
        if key not in ("PatternConstructor", "PatternTuple"):
            table.fail(index, "stands where a pattern belongs")
        constructor = table.name(table.ref(index, "constructor")) if key == "PatternConstructor" else ""
        parts = [self._pattern(part, variables, depth + 1) for part in table.refs(index, "patterns")]
        return syntax.pattern_text(constructor, parts)
