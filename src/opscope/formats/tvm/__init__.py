"""What Relay and Relax share: their operators, how their objects are told apart, and passes."""

from opscope.formats.record import is_from

BINDING_ADVICE = "Bind them with load(mod, params)."


def dialect_of(source: object) -> str | None:
    """Importing TVM has loaded whichever of the two dialects its build has."""
    # TVM's importers return (mod, params).
    subject = source[0] if isinstance(source, tuple) and len(source) == 2 else source
    if not is_from(subject, "tvm"):
        return None
    functions = getattr(subject, "functions", None)
    parts = [subject] if functions is None else [function for _, function in functions.items()]
    return "relay" if any(type(part).__module__.startswith("tvm.relay") for part in parts) else "relax"
