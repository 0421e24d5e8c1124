"""SVG and PNG, with no browser."""

import warnings
from importlib.resources import files
from typing import Any

from opscope.export import engine
from opscope.export.fallback_fonts import BEYOND_INTER, with_scripts_apart
from opscope.ir import OpscopeError

_PREVIEW_WIDTH = 900
_TOOLBAR_HEIGHT = 40


def svg(document: bytes, state: dict[str, Any]) -> bytes:
    text: str = engine.call("picture", state, document=document)["svg"]
    return text.encode()


def png(document: bytes, state: dict[str, Any]) -> bytes:
    picture = engine.call("picture", state, document=document)
    if not picture["scale"]:
        raise OpscopeError(picture["warning"])
    if picture["warning"]:
        warnings.warn(picture["warning"], stacklevel=4)
    return _rasterized(picture["svg"], picture["scale"])


def preview(document: bytes, state: dict[str, Any]) -> bytes:
    """The first screen of the view."""
    viewport = {"width": _PREVIEW_WIDTH, "height": state["height"] - _TOOLBAR_HEIGHT}
    return _rasterized(engine.call("preview", state, viewport, document=document)["svg"], 1)


def _rasterized(svg: str, scale: float) -> bytes:
    # The font that the layout was measured with is a package, as a CI machine may have no font at all.
    # Looking through the system's fonts is slow, so only text beyond Latin, Greek and Cyrillic asks for them.
    font = files("fontpkg_inter").joinpath("files").joinpath("Inter[opsz,wght].ttf")
    is_covered = not BEYOND_INTER.search(svg)
    return engine.rasterize(
        svg_string=svg if is_covered else with_scripts_apart(svg),
        zoom=scale,
        font_files=[str(font)],
        skip_system_fonts=is_covered,
    )
