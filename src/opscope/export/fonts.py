"""Inter, the font that text is measured with, and the parts of it that an SVG carries.

The bundle holds the usual characters (scripts/make_font.py), so that a saved page can export them too.
"""

import base64
import io
import re
from functools import lru_cache
from html import unescape
from importlib.resources import files
from pathlib import Path

USUAL_CHARACTERS = "".join(map(chr, range(0x20, 0x7F))) + "×÷·…→←↑↓↗–−‹›“”±∞µ²³Δ"
WEIGHTS = (400, 600)
# Has the four signs that we print and Inter lacks.
BRACKETS = Path(__file__).with_name("brackets.ttf")
# As js/src/paint/svg-font.ts names it: the family that follows the bundle's own.
_RARE_FAMILY = "opscope-rare"
# Inter's shapes for small text, which browsers pick at these sizes.
_OPTICAL_SIZE = 14
_NAMES_AND_LICENCE = [0, 1, 2, 6, 13, 14]


def inter() -> Path:
    """It comes from a package, as a CI machine may have no font at all."""
    return Path(str(files("fontpkg_inter").joinpath("files").joinpath("Inter[opsz,wght].ttf")))


def with_rare_characters(svg: str) -> str:
    """Adds the letters, such as é or Cyrillic ones, that the bundle lacks and Inter has."""
    texts = unescape("".join(re.findall(r">([^<]*)</text>", svg)))
    rare = "".join(sorted(set(texts) - set(USUAL_CHARACTERS + "⌈⌉⌊⌋")))
    faces = "".join(
        f"@font-face{{font-family:{_RARE_FAMILY};font-weight:{weight};src:url({url})}}"
        for weight, url in (subset_urls(rare, "woff") if rare else {}).items()
    )
    return svg.replace("</style>", f"{faces}</style>", 1)


@lru_cache(maxsize=8)
def subset_urls(characters: str, flavor: str) -> dict[int, str]:
    """A data URL for each weight; none if Inter has none of the characters."""
    from fontTools import subset, ttLib
    from fontTools.varLib.instancer import instantiateVariableFont

    font = ttLib.TTFont(inter(), recalcTimestamp=False)
    if not set(map(ord, characters)) & set(font.getBestCmap()):
        return {}
    options = subset.Options(hinting=False, glyph_names=False, name_IDs=_NAMES_AND_LICENCE)
    options.drop_tables += ["GDEF", "GPOS", "GSUB", "STAT"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(text=characters)
    subsetter.subset(font)
    urls = {}
    for weight in WEIGHTS:
        instance = instantiateVariableFont(font, {"wght": weight, "opsz": _OPTICAL_SIZE})
        instance.flavor = flavor
        instance.save(content := io.BytesIO())
        urls[weight] = f"data:font/{flavor};base64,{base64.b64encode(content.getvalue()).decode()}"
    return urls
