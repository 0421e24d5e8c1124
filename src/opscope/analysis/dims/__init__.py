"""A model's symbolic dimensions, the sizes that a user gives them, and the model at those sizes."""

from opscope.analysis.dims.assumed import assumed_dims, at_assumed_sizes, usual_dims
from opscope.analysis.dims.given import (
    MOST_NAMES_LISTED,
    Dims,
    brief_dims_text,
    checked_dims,
    dims_text,
    listed,
    symbols_of,
)
from opscope.analysis.dims.sizing import Sized, at_sizes, sized

__all__ = [
    "MOST_NAMES_LISTED",
    "Dims",
    "Sized",
    "assumed_dims",
    "at_assumed_sizes",
    "at_sizes",
    "brief_dims_text",
    "checked_dims",
    "dims_text",
    "listed",
    "sized",
    "symbols_of",
    "usual_dims",
]
