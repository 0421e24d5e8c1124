"""Text that Inter may not cover, for resvg and for Typst, which reads SVG with the same code.

For one missing character, resvg sets the whole line in the first system font that has it, often a wide serif.
A `tspan` with its own `y` is set alone, so the rest of the line stays in the font that it was measured with.
"""

import re
from functools import lru_cache
from html import unescape

from opscope.export import engine

_BEYOND = r"[^\x00-\u052f–…‹›“”−←↑→↓↗∞≈⌈⌉⌊⌋]"
# Spaces stay within a run, so that right-to-left words keep their order.
BEYOND_INTER = re.compile(rf"({_BEYOND}(?: ?{_BEYOND})*)")
_CJK = re.compile(r"[\u2e80-\ud7ff\uf900-\uffef]")
_CJK_FONTS = "'Noto Sans CJK SC', 'Source Han Sans SC', 'PingFang SC', 'Microsoft YaHei', Inter"
# As js/src/paint/svg-pen.ts writes it.
_TEXT = re.compile(
    r'<text x="(?P<x>[^"]*)" (?P<y>y="[^"]*") (?P<font>font-size="(?P<size>\d+)"[^>]*?) '
    r'text-anchor="(?P<anchor>\w+)"(?P<paint>[^>]*)>(?P<text>[^<]*)'
)
_SHARE_BEFORE_ANCHOR = {"start": 0, "middle": 0.5, "end": 1}


def with_scripts_apart(svg: str) -> str:
    return _TEXT.sub(_in_runs, svg)


def _in_runs(element: re.Match[str]) -> str:
    runs = BEYOND_INTER.split(element["text"])
    if len(runs) == 1:
        return element[0]
    # Each run would be anchored alone, so the line is set from its start.
    width = _width(unescape(element["text"]), int(element["size"]), "font-weight" in element["font"])
    start = float(element["x"]) - _SHARE_BEFORE_ANCHOR[element["anchor"]] * width
    spans = "".join(f"<tspan {element['y']}{_family(run)}>{run}</tspan>" for run in runs if run)
    return f'<text x="{start}" {element["y"]} {element["font"]}{element["paint"]}>{spans}'


def _family(run: str) -> str:
    return f' font-family="{_CJK_FONTS}"' if _CJK.search(run) else ""


@lru_cache(maxsize=4096)
def _width(text: str, size: int, is_bold: bool) -> float:
    return float(engine.call("measure", text, {"size": size, "isBold": is_bold}))
