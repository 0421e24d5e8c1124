"""What `opscope info` prints."""

import re
import shlex
from collections import Counter
from textwrap import fill

import opscope
from opscope.analysis.dims import Dims
from opscope.ir import Model, Value
from opscope.ir.errors import printable, quoted

_MOST_LINES = 20
_MOST_OPERATORS = 40
_LONGEST_NAME = 48
_WIDTH = 100
_UNBREAKABLE_SPACE = "\xa0"


def summary(model: Model, dims: Dims) -> str:
    sections = {
        "Inputs": _values(model.main.inputs),
        "Outputs": _values(model.main.outputs),
        "Operators": _operators(model),
        "Functions": str(opscope.call_graph(model)).split("\n") if len(model.functions) > 1 else [],
    }
    return "\n\n".join(
        [
            f"{quoted(model.name)}: {printable(model.format)}, {len(model.nodes()):,} nodes",
            *("\n  ".join([title, *_shortened(lines)]) for title, lines in sections.items() if lines),
            _in_terms_of_flags(repr(opscope.cost(model, dims))),
        ]
    )


def _values(values: list[Value]) -> list[str]:
    names = [printable(value.name or value.producer.id, _LONGEST_NAME) for value in values]
    width = max(map(len, names), default=0)
    return [
        f"{name:{width}}  {printable(value.type) or '?'}" for name, value in zip(names, values, strict=True)
    ]


def _operators(model: Model) -> list[str]:
    counts = Counter(node.op for node in model.nodes() if node.kind in ("op", "control")).most_common()
    entries = [f"{count:,} {printable(op, _LONGEST_NAME)}" for op, count in counts[:_MOST_OPERATORS]]
    if len(counts) > _MOST_OPERATORS:
        entries.append(f"and {len(counts) - _MOST_OPERATORS:,} other kinds")
    text = ", ".join(entry.replace(" ", _UNBREAKABLE_SPACE) for entry in entries)
    return fill(text, _WIDTH, break_on_hyphens=False).replace(_UNBREAKABLE_SPACE, " ").splitlines()


def _shortened(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return lines if more <= 1 else [*lines[:_MOST_LINES], f"and {more:,} more lines"]


def _in_terms_of_flags(report: str) -> str:
    """The cost's notes give advice for Python."""

    def as_flag(found: re.Match[str]) -> str:
        return "--dims " + shlex.quote(",".join(f"{name}=1" for name in re.findall(r"'(.*?)': 1", found[1])))

    report = re.sub(r"dims=\{(.*)\}\.$", as_flag, report, flags=re.MULTILINE)
    for python, flags in (
        (", listed in .uncounted", ""),
        (" Bind them with load(mod, params).", ""),
        (": dims has no size", ": --dims has no size"),
    ):
        report = report.replace(python, flags)
    return report
