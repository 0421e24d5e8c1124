"""Sizes past which a model is refused. docs/limits.md states them for users."""

import re
from itertools import islice

from opscope.ir.errors import OpscopeError

MAX_NODES = 1_000_000
MAX_NESTING = 100
MAX_DECOMPRESSED_BYTES = 2**31


def check_node_count(count: int) -> None:
    if count > MAX_NODES:
        raise OpscopeError(f"the model has more than {MAX_NODES:,} nodes, which is opscope's limit")


def check_node_signs(sign: re.Pattern[str], text: str) -> None:
    """Refuse text before it is parsed, which takes a hundred times longer. Each `sign` stands for a node."""
    if len(text) > MAX_NODES:
        check_node_count(sum(1 for _ in islice(sign.finditer(text), MAX_NODES + 1)))


def check_nesting(depth: int, what: str = "regions") -> None:
    if depth > MAX_NESTING:
        raise OpscopeError(f"{what} are nested more than {MAX_NESTING} deep, which is opscope's limit")
