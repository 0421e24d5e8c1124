"""What the commands that run a model need beside their words."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import opscope
from opscope.ir import OpscopeError
from opscope.running.records import place_of


def run_of(model: Any, arguments: Namespace, inputs: Any = None) -> "opscope.Run":
    tokens, classes = (path and _lines(path) for path in (arguments.tokens, arguments.classes))
    return opscope.run(model, arguments.inputs or inputs, tokens=tokens, classes=classes)


def inputs_of(run: "opscope.Run", other: "opscope.Model") -> Any:
    """Its inputs as real numbers, for a model that may order or quantize them otherwise."""
    own = {value.producer.name: run._values[place_of(value)].numbers() for value in run.model.main.inputs}
    return own if own.keys() == {value.producer.name for value in other.main.inputs} else list(own.values())


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise OpscopeError(f"{path}: the labels are not UTF-8: save them as UTF-8") from None
