"""Which region of a function each expression belongs to.

Graph form does not say where a shared value is computed. As in TVM's own conversion to let form, it goes
in the innermost region that holds all its users. Linear in the function, with no recursion.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from opscope.formats.relay.syntax import Block, Expr
from opscope.formats.relay.types import UNKNOWN, Type
from opscope.ir import Graph, Value
from opscope.ir.limits import check_nesting

# A function with one of these is a unit of code, also where let form has given it a name.
_FUSION_ATTRS = ("Primitive", "Composite", "Compiler")


@dataclass(eq=False, slots=True, repr=False)
class Region:
    graph: Graph
    parent: Region | None = None
    depth: int = 0
    variables: dict[Expr, Value] = field(default_factory=dict)

    def find(self, variable: Expr) -> Value | None:
        region: Region | None = self
        while region is not None:
            if variable in region.variables:
                return region.variables[variable]
            region = region.parent
        return None

    def common(self, other: Region) -> Region:
        first = self
        while first is not other:
            if first.depth < other.depth:
                first, other = other, first
            assert first.parent is not None
            first = first.parent
        return first


class Placement:
    def __init__(self, function: Expr, graph: Graph) -> None:
        body = function.blocks[0]
        self.top = Region(graph)
        self._uses: Counter[Expr] = Counter()
        # Every expression, after its operands and what its blocks hold.
        self.order = self._post_order(body.body)
        # For a call of a function literal that has no other use, that literal.
        self.fused = self._fused_calls()
        self.fused_functions = set(self.fused.values())
        self.region_of: dict[Expr, Region] = {body.body: self.top}
        self.block_regions: dict[Block, Region] = {body: self.top}
        # The type that an annotation on a `let` or a function's result gives an expression.
        self.declared_types: dict[Expr, Type] = {body.body: body.result}
        for expr in reversed(self.order):
            self._place_parts(expr)

    def _post_order(self, root: Expr) -> list[Expr]:
        order = []
        self._uses[root] = 1
        path = [(root, iter(_parts(root)))]
        while path:
            for part in path[-1][1]:
                self._uses[part] += 1
                if self._uses[part] == 1:
                    path.append((part, iter(_parts(part))))
                    break
            else:
                order.append(path.pop()[0])
        return order

    def _fused_calls(self) -> dict[Expr, Expr]:
        fused = {}
        named: dict[Expr | None, Expr] = {}
        for expr in self.order:
            if expr.kind == "bind":
                value = expr.args[0]
                if value.kind == "function" and any(key in (value.attrs or ()) for key in _FUSION_ATTRS):
                    named[expr.var] = value
            elif expr.kind == "call":
                callee = expr.args[0]
                literal = named.get(callee, callee)
                if (
                    literal.kind == "function"
                    and self._uses[callee] == self._uses[literal] == 1
                    and len(literal.blocks[0].params) == len(expr.args) - 1
                ):
                    fused[expr] = literal
        return fused

    def _place_parts(self, expr: Expr) -> None:
        """All users of `expr` have been seen, so its own region is settled."""
        region = self.region_of[expr]
        for operand in expr.args:
            if operand not in self.fused_functions:
                self._use(operand, region)
        if expr in self.fused:
            self._use(self.fused[expr], region)
        declared = self.declared_types.get(expr, UNKNOWN)
        for block in expr.blocks:
            check_nesting(region.depth + 1)
            self.block_regions[block] = inner = Region(Graph(block.name), region, region.depth + 1)
            self._use(block.body, inner)
            self._declare(block.body, block.result if expr.kind == "function" else declared)
        if expr.kind == "let":
            self._declare(expr.args[1], declared)
        elif expr.var is not None:
            self._declare(expr.args[0], expr.var.type)

    def _use(self, expr: Expr, region: Region) -> None:
        earlier = self.region_of.setdefault(expr, region)
        if earlier is not region:
            self.region_of[expr] = earlier.common(region)

    def _declare(self, expr: Expr, type: Type) -> None:
        if type is not UNKNOWN:
            self.declared_types[expr] = type


def _parts(expr: Expr) -> list[Expr]:
    return [*expr.args, *(block.body for block in expr.blocks)]
