"""A view in a notebook is two outputs: the widget, and after it a picture that the live widget hides.

In one output the picture would be lost with the kernel, as Jupyter prefers even a widget that is gone.
"""

import base64
import html
import inspect
import os
import sys
import time
import uuid
import warnings
from typing import Any

import traitlets
from IPython.display import publish_display_data

from opscope.export import pictures
from opscope.ir.errors import printable
from opscope.widget import lifetime
from opscope.widget.traits import ViewTraits

# Where the widget is not running, its output holds only "model not found", "Loading widget..." or the repr.
_HIDES_DEAD_WIDGET = (
    ".jp-OutputArea-child:has(+ .jp-OutputArea-child .opscope-picture)"
    ":not(:has(.opscope, .jupyter-widgets-error-widget)){display:none}"
)
# A slide of reveal.js is 700 pixels tall, and has a title or a cell's code as well.
_FITS_SLIDE = ".reveal img.opscope-picture{max-height:440px;margin:0}"
_FEW_CORES = 2
_HEAD_START_SECONDS = 0.2
_HINT = "A picture of the view. Run the cell to explore it."


class Displayed(ViewTraits):
    # Tells the view's own pictures from those of others. js/src/widget.ts hides the class that ends in it.
    _mark = traitlets.Unicode().tag(sync=True)

    def __init__(self) -> None:
        # With a number to start from, the browser counts its views.
        super().__init__(_mark=uuid.uuid4().hex[:12], _view_count=0)
        lifetime.loosen(self)

    def __del__(self, is_finalizing: Any = sys.is_finalizing) -> None:
        # At exit, ipywidgets may be gone already.
        if not is_finalizing():
            self.close()

    def _ipython_display_(self) -> None:
        if self.comm is None or not _takes_several_outputs():
            # IPython then asks for `_repr_mimebundle_`.
            raise NotImplementedError
        lifetime.hold_while_shown(self)
        _publish(*super()._repr_mimebundle_() or ())
        # The browser is drawing by now. On a small machine, making the picture would take a core from it.
        if self.preview and (os.cpu_count() or 1) <= _FEW_CORES:
            time.sleep(_HEAD_START_SECONDS)
        if picture := self._picture():
            _publish(_picture_output(picture, repr(self), self._mark))

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        lifetime.hold_while_shown(self)
        bundle = super()._repr_mimebundle_(**kwargs)
        if bundle and (picture := self._picture()):
            bundle[0]["image/png"] = picture
        return bundle

    def _picture(self) -> str | None:
        if not self.preview:
            return None
        try:
            return base64.b64encode(pictures.preview(self._document, self._state())).decode()
        except Exception as error:
            # The picture is an extra, from two native libraries: the view is shown whatever they do.
            warnings.warn(f"the view has no preview picture: {printable(repr(error))}", stacklevel=3)
            return None


_publish: Any = publish_display_data


def _picture_output(png_base64: str, description: str, mark: str) -> dict[str, str]:
    # Without "nostretch", Quarto's slides move the picture out of its cell.
    image = (
        f'<img class="opscope-picture opscope-picture-{mark} nostretch" style="max-width:100%"'
        f' title="{_HINT}" alt="{html.escape(description)}" src="data:image/png;base64,{png_base64}">'
    )
    return {"text/html": f"{image}<style>{_HIDES_DEAD_WIDGET}{_FITS_SLIDE}</style>", "image/png": png_base64}


def _takes_several_outputs() -> bool:
    """Whether IPython is formatting a cell's result or a plain `display`.

    A display with an id, `Output.append_display_data` and the like need one bundle. IPython does not say
    who asks, so this looks at the caller of its formatter.
    """
    frame: Any = inspect.currentframe()
    while frame and frame.f_code.co_name != "format":
        frame = frame.f_back
    caller = frame and frame.f_back
    if not caller:
        return False
    is_plain = not any(caller.f_locals.get(option) for option in ("display_id", "include", "exclude"))
    return is_plain and caller.f_code.co_name in ("compute_format_data", "display")
