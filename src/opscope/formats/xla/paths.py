"""Scopes from JAX's name stacks, such as `transpose(jvp(Net))/layers_0/query`."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from opscope.ir import Scope
from opscope.ir.limits import MAX_NESTING
from opscope.ir.scopes import scope_from_parts

FORWARD, BACKWARD = "forward", "backward"
# Until the whole model is read, these stand for the halves: a user's scope can have neither name.
JVP, TRANSPOSE = "jvp(", "transpose("

_PART = re.compile(r"\w+\(|[^/()]+")
_MACHINERY = re.compile(r"\bp?jit\([^()]*\)|\bwhile/(?:body|cond)\w*|\bcond/branch_\d+_fun")
_WRAPPERS = frozenset({"checkpoint", "closed_call", "core_call", "remat", "remat2", "shard_map"})
_RENAMED = {"rematted_computation": "recomputed"}
# A frame round one of these would cut through the norm or the attention that it is part of.
_FRAGMENTS = re.compile(
    r"_?(where|take|var|std|mean|einsum|silu|hard_\w+|relu6|softmax|dynamic_\w+_in_dim)"
    r"|_?(bernoulli|uniform|threefry\w*|tri[lu])"
)
_MOST_LOOSE_OPERATORS = 2


def within(outer: Scope, name_stack: str) -> Scope:
    """The scope of a name stack that starts in `outer`. What is differentiated twice has one half."""
    own = _scope_of(name_stack)
    if JVP in outer or TRANSPOSE in outer:
        own = tuple(part for part in own if part not in (JVP, TRANSPOSE))
    return (outer + own)[:MAX_NESTING]


@lru_cache(maxsize=4096)
def _scope_of(name_stack: str) -> Scope:
    found = _PART.findall(_MACHINERY.sub("", name_stack))
    half = TRANSPOSE if TRANSPOSE in found else JVP
    if half == TRANSPOSE and JVP in (rest := found[found.index(TRANSPOSE) + 2 :]):
        # The backward pass of a checkpoint repeats the stack that led to it.
        found = [*found[: found.index(TRANSPOSE) + 1], *rest[rest.index(JVP) :]]
    parts: list[str] = []
    for part in found:
        if part == half and half not in parts:
            parts.append(part)
        # An einsum names a scope after its equation, and Equinox one after each of its own classes.
        elif part.endswith("(") or "->" in part or part.startswith("eqx.") or part in _WRAPPERS:
            continue
        # Flax enters `dense.attend` or `dense._helper` for a method of `dense`.
        elif parts and parts[-1].startswith(f"{part}.") and not parts[-1][-1].isdigit():
            parts[-1] = part
        elif not (parts and part.startswith(f"{parts[-1]}.") and not part[-1].isdigit()):
            parts.append(_RENAMED.get(part, part))
    return scope_from_parts(parts)


class Calls:
    """The scopes of functions that are read in the place of their calls."""

    def __init__(self) -> None:
        self._counts: Counter[Scope] = Counter()

    def scope(self, outer: Scope, function: str, operators: int) -> Scope:
        """A function of next to no `operators`, or with no name, gets no scope of its own."""
        is_slight = operators <= _MOST_LOOSE_OPERATORS or _FRAGMENTS.fullmatch(function)
        name = function.strip("_<>")
        if is_slight or not name or name in _WRAPPERS or name == "lambda":
            return outer
        earlier = self._counts[(*outer, name)]
        self._counts[(*outer, name)] += 1
        return (*outer, f"{name}_{earlier}" if earlier else name)[:MAX_NESTING]


def with_halves(scopes: Iterable[Scope]) -> dict[Scope, Scope]:
    """Each scope as it is shown. With no backward half, there is no forward one."""
    distinct = set(scopes)
    has_both = any(TRANSPOSE in scope for scope in distinct)
    names = {JVP: FORWARD if has_both else "", TRANSPOSE: BACKWARD}
    return {scope: tuple(filter(None, (names.get(part, part) for part in scope))) for scope in distinct}
