"""Sizes past which a model is refused. docs/limits.md states them for users."""

from opscope.ir.errors import OpscopeError

MAX_NODES = 1_000_000
MAX_NESTING = 100
MAX_DECOMPRESSED_BYTES = 2**31


def check_node_count(count: int) -> None:
    if count > MAX_NODES:
        raise OpscopeError(f"the model has more than {MAX_NODES:,} nodes, which is opscope's limit")


def check_nesting(depth: int, what: str = "regions") -> None:
    if depth > MAX_NESTING:
        raise OpscopeError(f"{what} are nested more than {MAX_NESTING} deep, which is opscope's limit")
