"""What a file says, as plain data. Indices are as stored, and not yet checked."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opscope.ir import Quantization, Shape


@dataclass(frozen=True, slots=True)
class Level:
    """One axis of a sparse tensor: whole, or with `indices` in a segment for each node of the level above."""

    size: int
    segments: NDArray[Any] | None
    indices: NDArray[Any]


@dataclass(frozen=True, slots=True)
class Sparsity:
    traversal_order: list[int]
    # The axis that each axis of a block lies along.
    block_map: list[int]
    levels: list[Level]


@dataclass(frozen=True, slots=True)
class Stored:
    """Where a tensor's bytes are. With a `file`, that is beside the model, and `content` is None."""

    offset: int
    size: int
    content: NDArray[np.uint8] | None
    file: str = ""
    sparsity: Sparsity | None = None
    # A form of the bytes that opscope does not unpack.
    packing: str = ""


@dataclass(frozen=True, slots=True)
class Tensor:
    """`type` is the schema's name in lower case. `blocks` describes scales that are tensors themselves."""

    name: str
    type: str
    shape: Shape | None
    quantization: Quantization | None
    blocks: dict[str, Any]
    is_variable: bool
    stored: Stored | None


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
    folder: Path | None
