"""JAX: functions, jaxprs, and the modules of Flax and Equinox."""

import sys
from collections.abc import Mapping
from types import ModuleType

from opscope.formats.jax.closures import mentioned_by
from opscope.formats.options import Options
from opscope.formats.record import Format, Match, deferred, is_from
from opscope.formats.runner import Runner

_PACKAGES = ("jax", "jaxlib", "flax", "equinox")
_JAXPRS = ("ClosedJaxpr", "Jaxpr", "Traced")


def _match_object(source: object, options: Options) -> Match:
    if "jax" not in sys.modules or is_from(source, "torch", "keras"):
        return Match.NONE
    if is_from(source, *_PACKAGES) or is_from(getattr(source, "__self__", None), *_PACKAGES):
        is_program = (
            callable(source) or type(source).__name__ in _JAXPRS or is_from(source, "flax", "equinox")
        )
        return Match.CERTAIN if is_program and not isinstance(source, Mapping) else Match.NONE
    if not callable(source):
        return Match.NONE
    if _is_ours(options.example_inputs):
        return Match.CERTAIN
    # NumPy arrays and shapes suit PyTorch too, so what the function mentions must tell.
    mentioned = [item for _, item in mentioned_by(source)]
    packages = {_package_of(item) for item in mentioned}
    if "torch" not in packages and (not packages.isdisjoint(_PACKAGES) or _is_ours(mentioned)):
        return Match.LIKELY
    return Match.POSSIBLE if options.example_inputs is not None else Match.NONE


def _package_of(item: object) -> str:
    name = item.__name__ if isinstance(item, ModuleType) else getattr(item, "__module__", "")
    return str(name).partition(".")[0]


def _is_ours(tree: object) -> bool:
    def is_ours(item: object) -> bool:
        return is_from(item, *_PACKAGES)

    try:
        return any(map(is_ours, sys.modules["jax"].tree.leaves(tree, is_leaf=is_ours)))
    except (TypeError, ValueError):
        return False  # A dict whose keys cannot be sorted is no tree.


FORMAT = Format(
    "jax",
    "JAX",
    read=deferred(f"{__name__}.reader:read"),
    table="opscope.formats.xla.operators:TABLE",
    match_object=_match_object,
    has_objects=True,
    runner=Runner(
        run=deferred(f"{__name__}.runner:run"), is_live=True, has_gradients=True, channels_last=True
    ),
    binding_advice="pass the weights as the first argument, in a dict",
)
