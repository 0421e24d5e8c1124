"""What Relay and Relax share: their operators, how their objects are told apart, and passes."""

import re

from opscope.formats.record import is_from

BINDING_ADVICE = "Bind them with load(mod, params)."
_WEIGHT_NAME = re.compile(r"(weight|bias|gamma|beta|_param_|(moving|running)_(mean|var))\d*$")


def is_named_as_weight(name: str) -> bool:
    """TVM's own example networks, and a module printed without its params, take weights as plain inputs."""
    return _WEIGHT_NAME.search(name) is not None


def dialect_of(source: object) -> str | None:
    """Importing TVM has loaded whichever of the two dialects its build has."""
    # TVM's importers return (mod, params).
    subject = source[0] if isinstance(source, tuple) and len(source) == 2 else source
    if not is_from(subject, "tvm"):
        return None
    functions = getattr(subject, "functions", None)
    parts = [subject] if functions is None else [function for _, function in functions.items()]
    return "relay" if any(type(part).__module__.startswith("tvm.relay") for part in parts) else "relax"
