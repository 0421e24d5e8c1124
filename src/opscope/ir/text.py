"""Attributes and counts as text. The view shows this text, and `find` searches it."""

from decimal import ROUND_HALF_UP, Context
from typing import Any

from opscope.ir.errors import shortened


def attribute_text(item: Any, limit: int | None = None) -> str:
    """`item` as a person would write it; with a `limit`, no longer than that and no slower either."""
    text = item if isinstance(item, str) else _nested_text(item, limit)
    return text if limit is None else shortened(text, limit)


def _nested_text(item: Any, limit: int | None) -> str:
    if isinstance(item, float):
        # Seven digits undo the widening of a float32: 1e-05, not 9.999999747378752e-06.
        return f"{item:.7g}"
    if hasattr(item, "tolist"):
        is_long = limit is not None and item.size > limit
        return _nested_text((item.flat[:limit] if is_long else item).tolist(), limit)
    if isinstance(item, list | tuple | dict):
        is_dict = isinstance(item, dict)
        parts, length = [], 0
        for key in item:
            if limit is not None and length > limit:
                break
            name = f"{repr(key) if key == '' else key}: " if is_dict else ""
            parts.append(name + _nested_text(item[key] if is_dict else key, limit))
            length += len(parts[-1]) + 2
        return f"{{{', '.join(parts)}}}" if is_dict else f"[{', '.join(parts)}]"
    if isinstance(item, int) and item.bit_length() > 1000:
        return hex(item)
    return str(item[:limit] if isinstance(item, str | bytes) else item)


def short_number(number: int) -> str:
    """A count, as in `5120`, `45.1M` and `6.74B`. Its twin is in js/src/graph/format.ts."""
    return _scaled(number, "", ("K", "M", "B", "T"))


def short_bytes(number: int) -> str:
    return _scaled(number, " B", (" KB", " MB", " GB", " TB"))


def _scaled(number: int, plain: str, suffixes: tuple[str, ...]) -> str:
    """Every digit below 10,000, and then three."""
    if abs(number) < 10_000:
        return f"{number}{plain}"
    rounded = Context(3, ROUND_HALF_UP).normalize(number)
    thousands = rounded.adjusted() // 3
    if thousands > len(suffixes):
        return f"{rounded:e}{plain}".replace("e+", "e")
    return f"{rounded.scaleb(-3 * thousands):f}{suffixes[thousands - 1]}"
