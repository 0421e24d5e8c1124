"""What a file says, as plain data. Indices are as stored, and not yet checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opscope.ir import Quantization, Shape


@dataclass(frozen=True, slots=True)
class Tensor:
    """`type` is the schema's name in lower case. `packing` names a sparse or compressed form of `content`."""

    name: str
    type: str
    shape: Shape | None
    quantization: Quantization | None
    is_variable: bool
    content: NDArray[np.uint8] | None
    packing: str


@dataclass(frozen=True, slots=True)
class Operator:
    op: str
    is_custom: bool
    inputs: list[int]
    outputs: list[int]
    options: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Subgraph:
    name: str
    tensors: list[Tensor]
    operators: list[Operator]
    inputs: list[int]
    outputs: list[int]


@dataclass(frozen=True, slots=True)
class Signature:
    """`inputs` and `outputs` give a tensor's index for each of the names that callers use."""

    key: str
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


@dataclass(frozen=True, slots=True)
class File:
    subgraphs: list[Subgraph]
    signatures: list[Signature]
    attrs: dict[str, Any]
