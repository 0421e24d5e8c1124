"""How subgraphs refer to each other: as regions, which are copied into their operator, or as functions."""

from opscope.formats.tflite.records import File, Operator, Subgraph
from opscope.ir import OpscopeError
from opscope.ir.errors import printable
from opscope.ir.limits import check_nesting

_CALLEE_OPTIONS = {
    "CALL": "subgraph",
    "CALL_ONCE": "init_subgraph_index",
    "STABLEHLO_COMPOSITE": "decomposition_subgraph_index",
}
_REGION_SUFFIX = "_subgraph_index"
# Regions that share a subgraph each get a copy, which nesting could double at every level.
_MOST_COPIES = 10
_ALWAYS_ALLOWED_SIZE = 200_000


def callee_of(operator: Operator) -> int | None:
    return None if operator.is_custom else operator.options.get(_CALLEE_OPTIONS.get(operator.op, ""))


def regions_of(operator: Operator) -> dict[str, int]:
    """`cond` and `body` for WHILE, `then` and `else` for IF, and likewise for StableHLO's operators."""
    if operator.is_custom or operator.op in _CALLEE_OPTIONS:
        return {}
    options = operator.options
    regions = {
        key.removesuffix(_REGION_SUFFIX): options[key] for key in options if key.endswith(_REGION_SUFFIX)
    }
    regions.update(
        {f"branch_{at}": index for at, index in enumerate(options.get("branch_subgraph_indices", ()))}
    )
    return regions


def describe(position: int, operator: Operator, subgraph: int) -> str:
    return f"operator {position} ({printable(operator.op)}) of subgraph {subgraph}"


def function_indices(file: File) -> list[int]:
    """The subgraphs that are entry points, called, or used by nothing. Checks every link on the way."""
    entries = {0, *(signature.subgraph for signature in file.signatures)}
    held: list[list[int]] = [[] for _ in file.subgraphs]
    for signature in file.signatures:
        _check_index(file, signature.subgraph, f"the signature '{printable(signature.key)}'")
    for index, subgraph in enumerate(file.subgraphs):
        for position, operator in enumerate(subgraph.operators):
            callee, regions = callee_of(operator), regions_of(operator).values()
            for target in regions if callee is None else (callee,):
                _check_index(file, target, describe(position, operator, index))
            held[index] += regions
            if callee is not None:
                entries.add(callee)
    in_regions = {target for targets in held for target in targets}
    functions = [index for index in range(len(held)) if index in entries or index not in in_regions]
    _check_size(file, held, functions)
    return functions


def _check_index(file: File, index: int, user: str) -> None:
    if not 0 <= index < len(file.subgraphs):
        raise OpscopeError(f"{user} uses subgraph {index}, but there are {len(file.subgraphs)} subgraphs")


def _check_size(file: File, held: list[list[int]], functions: list[int]) -> None:
    stored = [_size(subgraph) for subgraph in file.subgraphs]
    expanded: dict[int, int] = {}

    def expand(index: int, outer: tuple[int, ...]) -> int:
        if index in outer:
            raise OpscopeError(f"subgraph {index} contains itself")
        check_nesting(len(outer))
        if index not in expanded:
            expanded[index] = stored[index] + sum(expand(inner, (*outer, index)) for inner in held[index])
        return expanded[index]

    sizes = [expand(index, ()) for index in range(len(held))]
    if sum(sizes[index] for index in functions) > max(_ALWAYS_ALLOWED_SIZE, _MOST_COPIES * sum(stored)):
        raise OpscopeError("its regions use the same subgraphs so often that they are past opscope's limit")


def _size(subgraph: Subgraph) -> int:
    slots = sum(1 + len(operator.inputs) + len(operator.outputs) for operator in subgraph.operators)
    return 1 + slots + len(subgraph.inputs) + len(subgraph.outputs)
