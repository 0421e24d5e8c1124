"""A diff in words, for its printed summary and for tooltips. Text from a model is not yet escaped here."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from opscope.analysis.diff.changes import Difference
from opscope.analysis.diff.labels import op_of, title
from opscope.analysis.diff.rewrites import Rewrite, operators_among
from opscope.ir import Node, Value
from opscope.ir.errors import shortened

_MOST_NAMED = 6
_LONGEST_VALUE = 200


def node_list(nodes: Sequence[Node]) -> str:
    """Like `conv2d, add, relu`, or for many nodes, `3 × Add, 2 × Mul, …`."""
    titles = [title(node) for node in operators_among(tuple(nodes)) or nodes]
    return ", ".join(titles) if len(titles) <= _MOST_NAMED else tally(titles)


def tally(texts: Iterable[str], most: int = _MOST_NAMED + 2) -> str:
    counts = Counter(texts).most_common()
    named = ", ".join(text if count == 1 else f"{count:,} × {text}" for text, count in counts[:most])
    return f"{named} and {sum(count for _, count in counts[most:]):,} more" if counts[most:] else named


def rewrite_text(rewrite: Rewrite) -> str:
    """The names of kernels are left out, so that a summary counts like rewrites together."""
    is_kernel_call = rewrite.kind == "lowered" and op_of(rewrite.after[-1])
    result = rewrite.after[-1].op if is_kernel_call else node_list(rewrite.after)
    return f"{node_list(rewrite.before)} → {result}"


def difference_row(difference: Difference) -> tuple[str, str, str]:
    """What changed, its old text and its new text. Neither text is empty."""
    kind, name, old, new = difference.kind, difference.name, difference.old, difference.new
    if isinstance(old, str) and isinstance(new, str) and "\n" in old + new:
        old, new = _first_changed_lines(old, new)
    return name if kind == "attribute" else f"{kind} {name}".rstrip(), _value_text(old), _value_text(new)


def _value_text(value: Any) -> str:
    if isinstance(value, Value):
        return f"{value.name or value.producer.id} ({title(value.producer)})"
    text = "none" if value is None else f"{value:.7g}" if isinstance(value, float) else str(value)
    return shortened(text, _LONGEST_VALUE) or '""'


def _first_changed_lines(old: str, new: str) -> tuple[str, str]:
    """Two scripts mostly start alike, so show them from where they part."""
    old_lines, new_lines = old.splitlines(), new.splitlines()
    same = next(
        (at for at, pair in enumerate(zip(old_lines, new_lines, strict=False)) if pair[0] != pair[1]),
        min(len(old_lines), len(new_lines)),
    )
    first, second = (
        " ".join(line.strip() for line in lines[same : same + 3]) for lines in (old_lines, new_lines)
    )
    return first, second
