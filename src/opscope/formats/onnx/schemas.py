"""The roles of an operator's inputs and outputs, from its schema."""

from collections.abc import Sequence
from functools import lru_cache

from onnx import defs

_LATEST = 2**31 - 1


@lru_cache(maxsize=4096)
def find_schema(op: str, domain: str, version: int | None) -> defs.OpSchema | None:
    """The schema in force at `version`, else the latest: a model may use an operator ahead of its opset."""
    for candidate in (version, _LATEST):
        if candidate is not None and 0 < candidate <= _LATEST and defs.has(op, candidate, domain):
            return defs.get_schema(op, candidate, domain)
    return None


def slot_names(parameters: Sequence[defs.OpSchema.FormalParameter], count: int) -> tuple[str, ...]:
    """One name a slot. Each slot of a variadic parameter has that parameter's name."""
    names = [parameter.name for parameter in parameters]
    variadic = parameters and parameters[-1].option == defs.OpSchema.FormalParameterOption.Variadic
    return tuple((names + [names[-1] if variadic else ""] * count)[:count])
