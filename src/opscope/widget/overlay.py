"""The user's own data as a series, ready to send."""

import warnings
from collections.abc import Mapping
from typing import Any, get_args

from opscope.ir import OpscopeError
from opscope.ir.errors import UnknownNameError, WrongTypeError, printable, quoted
from opscope.pages.series import GroupReading, Reading, Reduce, Series, encode_series
from opscope.structure.subjects import Subjects

_MOST_REPORTED = 5
_LONGEST_LABEL = 200


def overlay_state(
    data: Mapping[Any, Any], title: str, reduce: Reduce, subjects: Subjects
) -> dict[str, Any] | None:
    """The series with its own list of ids, as it serves every step. None if nothing has a reading.

    Warns of the keys that name nothing, and raises if no key fits.
    """
    # A pandas Series is no Mapping, but has all that is needed.
    if not hasattr(data, "items"):
        raise WrongTypeError(f"an overlay is a dict of node to number or label, not a {type(data).__name__}")
    if not isinstance(reduce, str) or reduce not in get_args(Reduce):
        choices = ", ".join(map(repr, get_args(Reduce)))
        raise OpscopeError(f"reduce must be one of {choices}, not {printable(repr(reduce))}")
    by_node: dict[str, Reading] = {}
    groups: list[GroupReading] = []
    unknown = []
    for key, item in data.items():
        reading = _reading(key, item)
        nodes = subjects.nodes_named(key) or subjects.sole_operator(key)
        members = [] if nodes else _groups_named(key, subjects)
        if not nodes and not members:
            unknown.append(key)
        elif reading is not None:
            by_node.update((node.id, reading) for node in nodes)
            groups += (GroupReading(ids, reading) for ids in members)
    if unknown and len(unknown) == len(data):
        raise OpscopeError(f"no key of the overlay is a node or a group of this model: {_listed(unknown)}")
    if unknown:
        fault = f"keys that name no node or group ({len(unknown):,})"
        warnings.warn(f"the overlay leaves out {fault}: {_listed(unknown)}", stacklevel=3)
    ids = list(dict.fromkeys([*by_node, *(id for group in groups for id in group.ids)]))
    series = Series("overlay", title, by_node, groups=groups, reduce=reduce)
    return encode_series(series, ids) | {"ids": ids} if ids else None


def _groups_named(key: Any, subjects: Subjects) -> list[list[str]]:
    """The ids in each. A path's ending, as `mlp` is, may fit many; a stack or a module's visits are one."""
    groups = subjects.groups_named(key) if isinstance(key, str) else []
    by_path: dict[str, list[str]] = {}
    for group in groups if all(f".{group.path}".endswith(f".{key}") for group in groups) else ():
        by_path.setdefault(group.path, []).extend(node.id for node in subjects.structure.nodes_in(group))
    try:
        return list(by_path.values()) if len(by_path) > 1 else [[node.id for node in subjects.nodes_of(key)]]
    except UnknownNameError:
        return []


def _reading(key: Any, item: Any) -> Reading | None:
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
