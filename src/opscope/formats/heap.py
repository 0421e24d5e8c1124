"""Giving freed memory back while a model runs.

glibc cannot reuse an aligned block once small records lie on both sides of it, so a run that keeps no
tensor would still grow by about all of them.
"""

import ctypes
import platform
import time

# A large heap takes long to go through.
_LONGEST_SHARE_OF_TIME = 0.2


class Heap:
    def __init__(self, bytes_between: int = 2_000_000) -> None:
        self._bytes_between = bytes_between
        self._trim = ctypes.CDLL(None).malloc_trim if platform.libc_ver()[0] == "glibc" else None
        self._passed = 0
        self._started, self._spent = time.monotonic(), 0.0

    def passed(self, size: int) -> None:
        """A tensor of so many bytes was made."""
        self._passed += size
        now = time.monotonic()
        is_affordable = self._spent <= _LONGEST_SHARE_OF_TIME * (now - self._started)
        if self._trim and self._passed >= self._bytes_between and is_affordable:
            self._trim(0)
            self._passed, self._spent = 0, self._spent + time.monotonic() - now
