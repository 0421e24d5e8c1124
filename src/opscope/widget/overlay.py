"""The user's own data on the nodes, ready to send."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

from opscope.ir import OpscopeError
from opscope.ir.errors import WrongTypeError, printable, quoted
from opscope.widget.subjects import Subjects

_MOST_REPORTED = 5
_LONGEST_LABEL = 200


def overlay_entries(data: Mapping[Any, Any], subjects: Subjects) -> list[tuple[str, float | str]]:
    """Warns of the keys that name no node and the numbers that cannot be drawn; raises if no key fits."""
    # A pandas Series is no Mapping, but has all that is needed.
    if not hasattr(data, "items"):
        raise WrongTypeError(f"an overlay is a dict of node to number or label, not a {type(data).__name__}")
    entries: dict[str, float | str] = {}
    unknown, unusable = [], []
    for key, item in data.items():
        nodes = subjects.nodes_named(key) or subjects.sole_operator(key)
        reading = _reading(key, item)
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
    for keys, fault in ((unknown, "keys that name no node"), (unusable, "values that are NaN or infinite")):
        if keys:
            warnings.warn(f"the overlay leaves out {fault} ({len(keys):,}): {_listed(keys)}", stacklevel=3)
    return list(entries.items())


def _reading(key: Any, item: Any) -> float | str | None:
    try:
        # NumPy's and PyTorch's scalars, and their arrays of one element.
        plain = item.item() if hasattr(item, "item") else item
        if isinstance(plain, str | bool):
            return str(plain)[:_LONGEST_LABEL]
        return None if plain is None else float(plain)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        raise OpscopeError(
            f"the value for {_listed([key])} is neither a number nor a label: {printable(repr(item))}"
        ) from None


def _listed(keys: list[Any]) -> str:
    names = ", ".join(quoted(str(getattr(key, "id", key))) for key in keys[:_MOST_REPORTED])
    return names + (", …" if len(keys) > _MOST_REPORTED else "")
