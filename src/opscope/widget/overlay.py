"""The user's own data on the nodes, ready to send."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

from opscope.ir import OpscopeError
from opscope.ir.errors import printable, quoted
from opscope.widget.subjects import Subjects

_MOST_REPORTED = 5
_LONGEST_LABEL = 200


def overlay_entries(data: Mapping[Any, Any], subjects: Subjects) -> list[tuple[str, float | str]]:
    """Warns of the keys that name no node and the numbers that cannot be drawn; raises if no key fits."""
    entries: dict[str, float | str] = {}
    unknown, unusable = [], []
    for key, item in data.items():
        nodes, reading = subjects.nodes_named(key), _reading(key, item)
        if not nodes:
            unknown.append(key)
        elif isinstance(reading, float) and not math.isfinite(reading):
            unusable.append(key)
        elif reading is not None:
            entries.update((node.id, reading) for node in nodes)
    if unknown and len(unknown) == len(data):
        raise OpscopeError(
            f"no key of the overlay is a node, an id or a name in this model: {_listed(unknown)}"
        )
    if unknown:
        warnings.warn(f"{len(unknown)} overlay keys name no node: {_listed(unknown)}", stacklevel=3)
    if unusable:
        warnings.warn(
            f"{len(unusable)} overlay values are NaN or infinite: {_listed(unusable)}", stacklevel=3
        )
    return list(entries.items())


def _reading(key: Any, item: Any) -> float | str | None:
    if item is None:
        return None
    if isinstance(item, str | bool):
        return str(item)[:_LONGEST_LABEL]
    try:
        return float(item)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        raise OpscopeError(
            f"the overlay's value for {_listed([key])} is neither a number nor a label: {printable(repr(item))}"
        ) from None


def _listed(keys: list[Any]) -> str:
    names = ", ".join(quoted(str(getattr(key, "id", key))) for key in keys[:_MOST_REPORTED])
    return names + (", …" if len(keys) > _MOST_REPORTED else "")
