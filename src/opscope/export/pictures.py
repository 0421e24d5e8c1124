"""SVG, PNG and PDF, with no browser."""

import warnings
from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

from opscope.export import engine, fonts
from opscope.export.fallback_fonts import BEYOND_INTER, with_scripts_apart
from opscope.ir import OpscopeError
from opscope.ir.errors import WrongTypeError, printable

_PREVIEW_WIDTH = 1100
_TOOLBAR_HEIGHT = 40
# Fewer pixels are probably meant as inches, and more are beyond the limit of a PNG.
_SHORTEST_SIDE, _LONGEST_SIDE = 50, 8000
_PDF_PAGE = '#set page(width: auto, height: auto, margin: 0pt)\n#image(bytes(sys.inputs.svg), format: "svg")'


class Size(NamedTuple):
    """In pixels, of which SVG and PDF have 96 to the inch."""

    width: int
    height: int


def checked_size(size: object) -> Size:
    sides = list(size) if isinstance(size, Iterable) and not isinstance(size, str | bytes | set) else []
    if len(sides) != 2 or not all(isinstance(side, Real) for side in sides):
        raise WrongTypeError(
            f"size is a width and a height in pixels, such as (1920, 1080), not {printable(repr(size))}"
        )
    if not all(_SHORTEST_SIDE <= side <= _LONGEST_SIDE for side in sides):
        raise OpscopeError(
            f"size is in pixels, 96 to the inch, and each side must be from {_SHORTEST_SIDE} to "
            f"{_LONGEST_SIDE:,}, not {sides[0]} × {sides[1]}"
        )
    return Size(round(sides[0]), round(sides[1]))


def svg(document: bytes, state: dict[str, Any], size: Size | None = None) -> bytes:
    text = engine.call("svg", state, size and size._asdict(), document=document)
    return fonts.with_rare_characters(text).encode()


def png(document: bytes, state: dict[str, Any], size: Size | None = None) -> bytes:
    picture = engine.call("picture", state, size and size._asdict(), document=document)
    if size:
        return _rasterized(picture["svg"], 1)
    if not picture["scale"]:
        raise OpscopeError(picture["warning"])
    if picture["warning"]:
        warnings.warn(picture["warning"], stacklevel=4)
    return _rasterized(picture["svg"], picture["scale"])


def pdf(document: bytes, state: dict[str, Any], size: Size | None = None) -> bytes:
    text = engine.call("picture", state, size and size._asdict(), document=document)["svg"]
    is_covered = not BEYOND_INTER.search(text)
    return engine.typeset(
        source=_PDF_PAGE,
        sys_inputs={"svg": text if is_covered else with_scripts_apart(text)},
        font_paths=[str(fonts.inter().parent), str(fonts.BRACKETS.parent)],
        ignore_system_fonts=is_covered,
        # With no date in it, the same figure is the same file.
        timestamp=0,
        pdf_tags=False,
    )


def preview(document: bytes, state: dict[str, Any]) -> bytes:
    """The first screen of the view."""
    viewport = {"width": _PREVIEW_WIDTH, "height": state["height"] - _TOOLBAR_HEIGHT}
    return _rasterized(engine.call("preview", state, viewport, document=document)["svg"], 1)


def _rasterized(svg: str, scale: float) -> bytes:
    # Looking through the system's fonts is slow, so only text beyond Latin, Greek and Cyrillic asks for them.
    is_covered = not BEYOND_INTER.search(svg)
    return engine.rasterize(
        svg_string=svg if is_covered else with_scripts_apart(svg),
        zoom=scale,
        font_files=[str(fonts.inter()), str(fonts.BRACKETS)],
        skip_system_fonts=is_covered,
    )
