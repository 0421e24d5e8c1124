"""Expressions in Relay text: what any version of TVM prints, and what its parser lets people write.

A run of bindings is read in a loop. Only brackets recurse, to the limit on nesting.
"""

import re
from functools import partial
from typing import Any

from opscope.formats.relay import syntax
from opscope.formats.relay.metadata import Metadata
from opscope.formats.relay.scanner import TextError
from opscope.formats.relay.syntax import Block, Expr
from opscope.formats.relay.tensors import scalar_array
from opscope.formats.relay.text_values import IDENTIFIER, KEY, META, NUMBER, ValueParser, number_value
from opscope.formats.relay.types import UNKNOWN, tensor_type
from opscope.formats.relay.variables import DECLARATION, Variables
from opscope.ir.errors import printable
from opscope.ir.limits import check_node_count

GLOBAL = re.compile(r"@((?:[\w:\-]|\.(?=[\w])|/(?![*/]))+)")
_STATEMENT = re.compile(r"%(\w+)\s*=(?![=>])|(let|free_var)\b")
_FUNCTION = re.compile(r"fn\b")
_ELSE = re.compile(r"else\b")
_POSTFIX = re.compile(r"[ \t]*(\(|\^|\.[0-9]{1,9}(?!\w))")
_INFIX = re.compile(r"<=|>=|==|!=|:=|[-+*/<>]")
_SEMICOLON = re.compile(";")
_LINE_END = re.compile(r"[ \t\r]*(?:\n|//)")
_OPERATORS = {
    "*": (4, "multiply"),
    "/": (4, "divide"),
    "+": (3, "add"),
    "-": (3, "subtract"),
    "<": (2, "less"),
    "<=": (2, "less_equal"),
    ">": (2, "greater"),
    ">=": (2, "greater_equal"),
    "==": (1, "equal"),
    "!=": (1, "not_equal"),
    ":=": (0, "ref_write"),
}
_REFERENCE_OPERANDS = {"ref": 1, "ref_read": 1, "ref_write": 2}
_KEYWORDS = {"let", "def", "else", "type", "extern", "free_var"}


class ExpressionParser(ValueParser):
    def __init__(self, text: str, metadata: Metadata) -> None:
        super().__init__(text, metadata)
        self.variables = Variables()
        # The number of fields of each constructor.
        self.constructors: dict[str, int] = {}
        # Where each global is first used.
        self.globals: dict[str, int] = {}
        self.free_variables: list[Expr] = []
        # In a bare expression that declares nothing, as people type one, every variable is an input.
        self.infers_inputs = False
        self._atoms = 0

    def body(self, *, is_value: bool = False) -> Expr:
        """Bindings and then a result. In a `let`'s value, a `;` after the result belongs to that `let`."""
        self.enter("expressions")
        scope = self.variables.mark()
        lets: list[tuple[Expr | None, Expr]] = []
        while True:
            statement = self.take(_STATEMENT)
            if statement is None:
                result = self.expression()
                if is_value or not self._continues(_SEMICOLON) or self.peek() in ("}", ""):
                    break
                lets.append((None, result))
            elif statement[1]:
                # The printer defines a shared value where it first meets it, and uses it anywhere after.
                self.variables.bind(statement[1], self.expression(), for_good=statement[1].isdigit())
                self.expect(";")
            elif statement[2] == "let":
                lets.append(self._let())
            else:
                self.infers_inputs = False
                self._add_input(self._declaration())
                self.accept(";")
        for variable, value in reversed(lets):
            result = syntax.let(variable, value, result)
        self.variables.leave(scope)
        self.depth -= 1
        return result

    def _let(self) -> tuple[Expr, Expr]:
        variable = self._declaration()
        self.expect("=")
        self.peek()
        if self.look(_FUNCTION):
            # A function may call itself.
            self.variables.bind(variable.name, variable)
        value = self.body(is_value=True) if self.look(_STATEMENT) else self.expression()
        self.expect(";")
        self.variables.bind(variable.name, variable)
        return variable, value

    def _add_input(self, variable: Expr) -> None:
        self.variables.bind(variable.name, variable, for_good=True)
        self.free_variables.append(variable)

    def _declaration(self) -> Expr:
        found = self.need(DECLARATION, "a variable such as %x")
        variable = self.variables.new(found[1] or found[2] or found[3])
        self._annotate(variable)
        if self.accept("{"):
            variable.attrs = {}
            for _ in self.items("}"):
                key = self.need(KEY, "virtual_device=")[1]
                variable.attrs[key] = self.value()
        if self.accept(":"):
            variable.type = self.type()
        self._annotate(variable)
        return variable

    def _annotate(self, expr: Expr) -> None:
        type, span = self.comments(may_be_bare=expr.kind.endswith("call") or expr.kind in ("tuple", "item"))
        if type is not UNKNOWN and (expr.type is UNKNOWN or (expr.kind == "var" and type.kind != "opaque")):
            expr.type = type
        expr.span = span or expr.span

    def expression(self) -> Expr:
        """Operands joined by infix operators, each binding to the left."""
        operands = [self._operand()]
        pending: list[tuple[int, str]] = []
        while True:
            operator = self._infix()
            while pending and (operator is None or pending[-1][0] >= operator[0]):
                name = pending.pop()[1]
                operands[-2:] = [Expr("ref" if name == "ref_write" else "operator call", name, operands[-2:])]
            if operator is None:
                return operands[0]
            pending.append(operator)
            operands.append(self._operand())

    def _infix(self) -> tuple[int, str] | None:
        if self.text[self.position : self.position + 1] in ",);":
            return None
        found = self._continues(_INFIX)
        return found and _OPERATORS[found[0]]

    def _continues(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Take what carries an expression on. Outside all brackets, the next line may be a log's."""
        start = self.position
        if self.depth <= 1 and self.look(_LINE_END):
            return None
        found = self.take(pattern)
        if found is None:
            self.position = start
        return found

    def _operand(self) -> Expr:
        expr = self._atom()
        while True:
            self._annotate(expr)
            postfix = self.look(_POSTFIX, advance=True)
            if postfix is None:
                return expr
            if postfix[1] == "(":
                expr = self._call(expr)
            elif postfix[1] == "^":
                expr = Expr("ref", "ref_read", (expr,))
            else:
                expr = Expr("item", "item", (expr,), {"index": int(postfix[1][1:])})

    def _call(self, callee: Expr) -> Expr:
        args: list[Expr] = []
        attrs: dict[str, Any] = {}
        attrs_class = None
        self.enter("expressions")
        for _ in self.items(")"):
            if self.peek() == "%":
                args.append(self.expression())
            elif key := self.take(KEY):
                # `arange` repeats its operands as attributes.
                attrs[key[1]] = f"%{self._variable().name}" if self.peek() == "%" else self.value()
            elif (meta := self.look(META)) and "attrs" in meta[1].lower():
                stored = self.value()
                attrs_class = meta[1]
                attrs.update(stored if isinstance(stored, dict) else {"attrs": stored})
            else:
                args.append(self.body() if self.look(_STATEMENT) else self.expression())
        self.depth -= 1
        named_class = attrs.pop("attrs_type_key", None)
        expr = syntax.call(callee, args, attrs)
        expr.attrs_class = named_class if isinstance(named_class, str) else attrs_class
        return expr

    def _atom(self) -> Expr:
        character = self.peek()
        if character == "%":
            return self._variable()
        # Nearly every other atom becomes a node, so stop here and not after the whole text.
        self._atoms += 1
        check_node_count(self._atoms)
        if character == "(":
            return self._parenthesized()
        if character == "{":
            return self._block()
        if name := self.take(GLOBAL):
            self.globals.setdefault(name[1], name.start())
            return Expr("global", name[1])
        if meta := self.take(META):
            return self.metadata.constant(meta[1], int(meta[2]), meta.start())
        if number := self.take(NUMBER):
            return self._literal(number_value(number), _literal_dtype(number))
        word = self.look(IDENTIFIER)
        if word is None or word[0] in _KEYWORDS:
            self.fail("an expression")
        self.position = word.end()
        match word[0]:
            case "True" | "False":
                return self._literal(word[0] == "True", "bool")
            case "fn":
                return self.function()
            case "if":
                return self._if()
            case "match":
                return self._match()
            case "ref" | "ref_read" | "ref_write":
                return self._reference(word)
        return self._named(word[0])

    def _variable(self) -> Expr:
        start = self.position
        name, expr = self.variables.find(self.text, start + 1)
        if not name:
            self.fail("a variable such as %x")
        self.position += 1 + len(name)
        if expr is None:
            if not self.infers_inputs or name.isdigit():
                raise TextError(start, f"expected a variable in scope, but %{printable(name)} is not defined")
            expr = self.variables.new(name)
            self._add_input(expr)
        return expr

    def _literal(self, number: float, dtype: str) -> Expr:
        # Old versions print no suffix, and leave the type to the comment.
        type, span = self.comments(may_be_bare=False)
        if type.shape != ():
            type = tensor_type((), dtype)
        return Expr("constant", type=type, span=span, data=partial(scalar_array, number, type.dtype))

    def _named(self, name: str) -> Expr:
        """An operator or a constructor. A bare function's data types are not printed, so capitals tell."""
        fields = self.constructors.get(name)
        is_constructor = fields is not None or (name[0].isupper() and "." not in name)
        postfix = self.look(_POSTFIX)
        if postfix and postfix[1] == "(":
            return Expr("constructor" if is_constructor else "operator", name)
        type, span = self.comments(may_be_bare=False)
        if fields or type.kind == "function":
            return Expr("constructor" if is_constructor else "operator", name, type=type, span=span)
        if not is_constructor and type.kind != "named":
            self.fail(f"'(' after {printable(name)}")
        return Expr("constructor call", name, type=type, span=span)

    def _reference(self, word: re.Match[str]) -> Expr:
        self.expect("(")
        operands = self._call(Expr("operator")).args
        if len(operands) != (count := _REFERENCE_OPERANDS[word[0]]):
            raise TextError(word.start(), f"expected {count} operands for {word[0]}, found {len(operands)}")
        return Expr("ref", word[0], operands)

    def _parenthesized(self) -> Expr:
        self.expect("(")
        fields = []
        if self.peek() != ")":
            fields.append(self.body())
            if self.accept(")"):
                return fields[0]
            if not self.accept(","):
                self.fail("',' or ')'")
        for _ in self.items(")"):
            fields.append(self.body())
        return Expr("tuple", "tuple", fields)

    def _block(self) -> Expr:
        self.expect("{")
        body = self.body()
        if not self.accept("}"):
            self.fail("';' or '}'")
        return body

    def function(self) -> Expr:
        """What follows `fn` or `def @name`."""
        scope = self.variables.mark()
        infers_inputs, self.infers_inputs = self.infers_inputs, False
        type_params = self.type_params()
        params: list[Expr] = []
        attrs: dict[str, Any] = {}
        self.expect("(")
        for _ in self.items(")"):
            if key := self.take(KEY):
                attrs[key[1]] = self.value()
            else:
                params.append(self._declaration())
                self.variables.bind(params[-1].name, params[-1])
        if type_params:
            attrs["type_params"] = type_params
        result = self.type() if self.accept("->") else UNKNOWN
        body = self._block()
        self.variables.leave(scope)
        self.infers_inputs = infers_inputs
        return syntax.function(params, body, result, attrs)

    def _if(self) -> Expr:
        """A chain of `else if` is read in a loop."""
        branches = []
        while True:
            self.expect("(")
            condition = self.body()
            self.expect(")")
            branches.append((condition, self._block()))
            self.need(_ELSE, "'else'")
            if not self.accept("if"):
                break
        result = self._block()
        for condition, then in reversed(branches):
            result = syntax.conditional(condition, then, result)
        return result

    def _match(self) -> Expr:
        complete = not self.accept("?")
        self.enter("expressions")
        subject = self._atom()
        self.depth -= 1
        self.expect("{")
        clauses = []
        for _ in self.items("}"):
            scope = self.variables.mark()
            variables: list[Expr] = []
            pattern = self._pattern(variables)
            self.expect("=>")
            clauses.append(Block(pattern, variables, self._block() if self.peek() == "{" else self.body()))
            self.variables.leave(scope)
        return syntax.match(subject, clauses, complete)

    def _pattern(self, variables: list[Expr]) -> str:
        if self.peek() == "%":
            variables.append(self._declaration())
            self.variables.bind(variables[-1].name, variables[-1])
            return f"%{variables[-1].name}"
        constructor = "" if self.peek() == "(" else self.need(IDENTIFIER, "a pattern")[0]
        self.enter("patterns")
        parts = [self._pattern(variables) for _ in self.items(")")] if self.accept("(") else []
        self.depth -= 1
        return syntax.pattern_text(constructor, parts)


def _literal_dtype(number: re.Match[str]) -> str:
    value = number_value(number)
    if isinstance(value, float):
        return f"float{number['bits'] or 32}"
    return f"int{number['bits'] or (32 if -(2**31) <= value < 2**31 else 64)}"
