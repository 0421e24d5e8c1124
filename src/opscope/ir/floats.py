"""Numbers that were stored as float32, as their author wrote them."""

import numpy as np

FLOAT32_MAX = float(np.finfo(np.float32).max)


def tidy(number: float) -> float:
    """The shortest decimal for a float32: 0.1, not 0.10000000149011612. Any other number is kept."""
    if not abs(number) <= FLOAT32_MAX or float(np.float32(number)) != number:
        return number
    return float(str(np.float32(number)))
