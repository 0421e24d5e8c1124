"""Opening a page, where there is a screen to open it on."""

import os
import sys
import webbrowser
from pathlib import Path


def open_in_browser(page: Path) -> bool:
    # With no display, webbrowser would start a text browser, which takes the terminal and draws nothing.
    has_display = sys.platform in ("darwin", "win32") or any(
        os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    )
    return has_display and webbrowser.open(page.absolute().as_uri())
