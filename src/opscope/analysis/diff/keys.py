"""Items of the two models that have equal keys."""

from collections.abc import Hashable, Iterable

# An item of the earlier model, and one of the later.
Pair = tuple[int, int]
Keyed = Iterable[tuple[int, Hashable]]


def by_shared_key(olds: Keyed, news: Keyed) -> list[tuple[list[int], list[int]]]:
    """The items of each side, for each key that both sides have."""
    groups: dict[Hashable, tuple[list[int], list[int]]] = {}
    for item, key in olds:
        groups.setdefault(key, ([], []))[0].append(item)
    for item, key in news:
        if key in groups:
            groups[key][1].append(item)
    return [group for group in groups.values() if group[1]]


def unique_pairs(olds: Keyed, news: Keyed) -> list[Pair]:
    """The items whose key is on exactly one item of each side."""
    return [(old[0], new[0]) for old, new in by_shared_key(olds, news) if len(old) == len(new) == 1]
