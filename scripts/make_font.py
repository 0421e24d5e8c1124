"""Writes js/src/paint/inter.json, the part of Inter that every SVG carries. It needs `pip install brotli`.

Inter is by The Inter Project Authors, under the SIL Open Font License 1.1. Each part holds that notice.
"""

import json
from pathlib import Path

from opscope.export.fonts import USUAL_CHARACTERS, subset_urls

target = Path(__file__).parent.parent / "js" / "src" / "paint" / "inter.json"
target.write_text(json.dumps(subset_urls(USUAL_CHARACTERS, "woff2"), indent=2) + "\n", encoding="utf-8")
