"""MLIR's parser, kept in a process of its own, and the constants that it reads on demand."""

import io
import json
import math
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from opscope.formats.options import import_framework
from opscope.formats.stablehlo import BYTECODE
from opscope.formats.stablehlo.records import Operation, Type
from opscope.ir import OpscopeError, limits
from opscope.ir.errors import printable

_LONGEST_MESSAGE = 400
_SPARE_BYTES, _BYTES_PER_BYTE = 2**31, 200
_SPARE_SECONDS, _BYTES_PER_SECOND = 60, 100_000
_PLACE = re.compile(r'(?:loc\()?"-":(\d+):(\d+)\)?')
_GENERIC_FORM = ". jaxlib lacks that dialect's own syntax: print the module with --mlir-print-op-generic"
_PREAMBLE = re.compile(r"Unable to parse module assembly:|error: |unknown: ")


class Parser:
    def __init__(self, data: bytes) -> None:
        self._data = data

    def module(self) -> tuple[Operation, list[Type]]:
        answer = json.loads(self._ask("describe"))
        if answer.get("limit") == "nodes":
            limits.check_node_count(limits.MAX_NODES + 1)
        if "limit" in answer:
            limits.check_nesting(limits.MAX_NESTING + 1, "regions or attributes")
        if "error" in answer:
            cause = _PLACE.sub(
                r"line \1, column \2", _PREAMBLE.sub("", answer["error"].partition("note:")[0])
            )
            advice = _GENERIC_FORM if "not found for custom op" in cause else ""
            raise OpscopeError(
                f"MLIR cannot parse it: {printable(' '.join(cause.split()), _LONGEST_MESSAGE)}{advice}"
            )
        return answer["module"], answer["types"]

    @cached_property
    def constants(self) -> dict[str, Any]:
        """All the large ones at once, as each question takes a parse."""
        with np.load(io.BytesIO(self._ask("constants")), allow_pickle=False) as arrays:
            return dict(arrays)

    def __getstate__(self) -> dict[str, Any]:
        return {"_data": self._data}

    def _ask(self, task: str) -> bytes:
        if sys.modules.get("jaxlib", True) is None or find_spec("jaxlib") is None:
            import_framework("jaxlib", "stablehlo")
        size = len(self._data)
        bounds = (limits.MAX_NODES, limits.MAX_NESTING, _SPARE_BYTES + _BYTES_PER_BYTE * size)
        command = [sys.executable, str(Path(__file__).with_name("child.py")), task, *map(str, bounds)]
        # The working folder may be the model's, and nothing in that is to be run.
        path = os.pathsep.join(folder for folder in sys.path if folder not in ("", ".", os.getcwd()))
        try:
            child = subprocess.run(
                command,
                input=self._data,
                capture_output=True,
                env=os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
                timeout=_SPARE_SECONDS + size / _BYTES_PER_SECOND,
            )
        except subprocess.TimeoutExpired:
            raise OpscopeError("MLIR's parser does not come to an end on it: it may be damaged") from None
        if child.returncode == 0:
            return child.stdout
        last_words = "".join(child.stderr.decode(errors="replace").strip().splitlines()[-1:])
        if last_words.startswith(("ImportError", "ModuleNotFoundError")):
            raise OpscopeError(f"{printable(last_words)}. Install opscope's 'stablehlo' extra again")
        cause = (
            "the bytecode is damaged"
            if self._data.startswith(BYTECODE)
            else "it is damaged or nested too deep"
        )
        raise OpscopeError(
            f"MLIR's parser gave up: {cause}" + (f" ({printable(last_words)})" if last_words else "")
        )


def _dtype(name: str) -> np.dtype[Any]:
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, name, name))


@dataclass(frozen=True)
class ConstantData:
    """A value's `data`: its `elements`, or the large constant of that `number`."""

    dtype: str
    shape: tuple[int, ...]
    elements: tuple[Any, ...] = ()
    parser: Parser | None = None
    number: int = 0

    def __call__(self) -> Any:
        try:
            array = self._flat().astype(_dtype(self.dtype), copy=False)
            is_splat = array.size == 1 < math.prod(self.shape)
            return np.broadcast_to(array.reshape(()), self.shape) if is_splat else array.reshape(self.shape)
        except (TypeError, ValueError, OverflowError) as error:
            raise OpscopeError(f"the constant cannot be read as {printable(self.dtype)}: {error}") from None

    def _flat(self) -> Any:
        if self.parser is None:
            return np.array(self.elements)
        found = self.parser.constants
        if f"bytes{self.number}" in found:
            return found[f"bytes{self.number}"].view(_dtype(self.dtype))
        if f"elements{self.number}" not in found:
            raise OpscopeError("the data of the constant was not stored with the module")
        return found[f"elements{self.number}"]
