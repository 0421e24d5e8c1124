"""Writes the fonts that pictures use. It needs `pip install brotli`.

- js/src/paint/fonts.json has the part of Inter that every SVG carries. Inter is by The Inter Project Authors,
  under the SIL Open Font License 1.1, and each part holds that notice.
- src/opscope/export/brackets.ttf has the floor and ceiling signs of symbolic sizes, which Inter lacks.
"""

import base64
import json
from pathlib import Path

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

from opscope.export.fonts import BRACKETS, USUAL_CHARACTERS, subset_urls

# In thousandths of an em, to match Inter's square brackets.
WIDTH, STROKE, BOTTOM, TOP = 365, 82, -160, 760


def bracket(is_left: bool, is_ceiling: bool):
    stem, tip = (115, 320) if is_left else (WIDTH - 115, WIDTH - 320)
    corner, end = (TOP, BOTTOM) if is_ceiling else (BOTTOM, TOP)
    inner_x, inner_y = stem + (STROKE if is_left else -STROKE), corner + (-STROKE if is_ceiling else STROKE)
    pen = TTGlyphPen(None)
    pen.moveTo((stem, end))
    for point in ((stem, corner), (tip, corner), (tip, inner_y), (inner_x, inner_y), (inner_x, end)):
        pen.lineTo(point)
    pen.closePath()
    return pen.glyph()


def write_brackets() -> None:
    names = {ord(sign): f"uni{ord(sign):04X}" for sign in "⌈⌉⌊⌋"}
    glyphs = {".notdef": TTGlyphPen(None).glyph()}
    glyphs |= {name: bracket(chr(code) in "⌈⌊", chr(code) in "⌈⌉") for code, name in names.items()}
    font = FontBuilder(1000)
    font.setupHead(unitsPerEm=1000, created=0, modified=0)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap(names)
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics({name: (WIDTH, glyph.xMin) for name, glyph in glyphs.items()})
    font.setupHorizontalHeader(ascent=969, descent=-241)
    font.setupNameTable(
        {"familyName": "opscope brackets", "styleName": "Regular", "psName": "opscope-brackets"}
    )
    font.setupOS2(fsType=0, sTypoAscender=969, sTypoDescender=-241, usWinAscent=969, usWinDescent=241)
    font.setupPost()
    font.font.recalcTimestamp = False
    font.save(BRACKETS)


write_brackets()
fonts = {
    "inter": subset_urls(USUAL_CHARACTERS, "woff2"),
    "brackets": f"data:font/ttf;base64,{base64.b64encode(BRACKETS.read_bytes()).decode()}",
}
target = Path(__file__).parent.parent / "js" / "src" / "paint" / "fonts.json"
target.write_text(json.dumps(fonts, indent=2) + "\n", encoding="utf-8")
