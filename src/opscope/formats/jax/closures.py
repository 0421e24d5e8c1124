"""What a function refers to without being passed it."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType

LIBRARIES = ("jax", "jaxlib", "flax", "equinox")
_MOST_FUNCTIONS = 64


def mentioned_by(function: object) -> Iterator[tuple[str, object]]:
    """Each object with the name that it goes by, also through wrappers and the user's other functions."""
    functions, home = [function], None
    for current in functions:
        if isinstance(current, FunctionType) and not _is_library(current):
            home = home or current.__globals__
        for name, item in _mentioned_directly(current):
            yield name, item
            is_near = isinstance(item, FunctionType) and (not name or item.__globals__ is home)
            is_wrapper = isinstance(item, partial | MethodType) or _is_wrapper(item)
            is_new = len(functions) < _MOST_FUNCTIONS and not any(item is it for it in functions)
            if (is_near or is_wrapper) and is_new:
                functions.append(item)


def _is_wrapper(item: object) -> bool:
    return type(item).__module__.partition(".")[0] in LIBRARIES and hasattr(item, "__wrapped__")


def _is_library(function: FunctionType) -> bool:
    return str(function.__globals__.get("__name__")).partition(".")[0] in LIBRARIES


def _mentioned_directly(function: object) -> Iterator[tuple[str, object]]:
    if isinstance(function, partial):
        yield "", function.func
        yield from ((f"arg{place}", item) for place, item in enumerate(function.args))
        yield from function.keywords.items()
    elif isinstance(function, MethodType):
        yield from (("", function.__func__), ("self", function.__self__))
    elif isinstance(function, FunctionType) and not _is_library(function):
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # It is not assigned yet.
                yield name, cell.cell_contents
        codes = [function.__code__]
        for code in codes:
            codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
            yield from ((it, function.__globals__[it]) for it in code.co_names if it in function.__globals__)
    elif isinstance(function, FunctionType) or type(function).__name__ == "PjitFunction":
        # A transformation's own code tells that this is JAX.
        yield (
            "transformation",
            type(function) if not isinstance(function, FunctionType) else _home_of(function),
        )
        if (wrapped := getattr(function, "__wrapped__", None)) is not None:
            yield "", wrapped
    elif _is_wrapper(function):
        yield "", function.__wrapped__  # type: ignore[attr-defined]
    elif not isinstance(function, type):
        yield "", type(function).__call__


def _home_of(function: FunctionType) -> object:
    return __import__(function.__globals__["__name__"])
