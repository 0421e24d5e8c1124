"""Examples in Relay's text form."""

from importlib.resources import files


def recursion() -> str:
    """Relay text: `factorial` calls itself, `is_even` and `is_odd` each other, and nothing calls `unused`."""
    return _relay("recursion")


def compiler_passes() -> dict[str, str]:
    """A small convolutional network as TVM printed it at three steps: imported, simplified and fused."""
    return {step: _relay(step) for step in ("imported", "simplified", "fused")}


def _relay(name: str) -> str:
    return (files("opscope.examples") / "relay" / f"{name}.txt").read_text(encoding="utf-8")
