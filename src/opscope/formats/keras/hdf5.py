"""What an HDF5 file holds. h5py works in a child process, as a damaged file can crash or hang its library."""

import json
import math
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opscope.formats.options import import_framework
from opscope.formats.stored import Extent, StoredFile
from opscope.ir import OpscopeError
from opscope.ir.constants import ExternalData
from opscope.ir.errors import printable, quoted
from opscope.ir.limits import MAX_DECOMPRESSED_BYTES


@dataclass(frozen=True)
class Dataset:
    dtype: str
    shape: tuple[int, ...]
    data: ExternalData


@dataclass(frozen=True)
class Hdf5:
    # By the path of each group. The root's is empty.
    attrs: dict[str, dict[str, Any]]
    datasets: dict[str, Dataset]


def read_hdf5(file: StoredFile, within: range) -> Hdf5:
    """`within` is its place in the file, which may be an archive."""
    if find_spec("h5py") is None:
        import_framework("h5py", "keras")
    listing = json.loads(_ask(file, within))
    datasets = {}
    for name, found in listing["datasets"].items():
        shape, layout, offset = tuple(found["shape"]), found["layout"], found["offset"]
        read = (
            partial(_unpacked, file, within, name, layout, shape)
            if offset is None
            else Extent(file, within.start + offset, layout, shape)
        )
        datasets[name] = Dataset(found["dtype"], shape, file.data(read))
    return Hdf5(listing["attrs"], datasets)


def _ask(file: StoredFile, within: range, *name: str) -> bytes:
    script = Path(__file__).with_name("hdf5_child.py")
    variables = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path)),
        "HDF5_PLUGIN_PRELOAD": "::",
        # Each thread of the BLAS would take some of the child's bounded memory.
        "OPENBLAS_NUM_THREADS": "1",
    }
    with file.on_disk() as path:
        command = [sys.executable, str(script), str(path), str(within.start), str(within.stop), *name]
        child = subprocess.run(
            command, capture_output=True, stdin=subprocess.DEVNULL, env=variables, check=False
        )
    if child.returncode:
        _, is_said, cause = child.stderr.decode(errors="replace").rpartition("\nCause: ")
        cause = cause.strip() if is_said else "the HDF5 library crashed or stalled on it"
        raise OpscopeError(f"the HDF5 data is damaged or cannot be read: {printable(cause, 300)}")
    return child.stdout


def _unpacked(
    file: StoredFile, within: range, name: str, layout: str, shape: tuple[int, ...]
) -> NDArray[Any]:
    """An array that is compressed, or stored in pieces."""
    if math.prod(shape) * (2 if layout == "bfloat16" else np.dtype(layout).itemsize) > MAX_DECOMPRESSED_BYTES:
        raise OpscopeError(
            f"{quoted(name)} unpacks to more than {MAX_DECOMPRESSED_BYTES:,} bytes, which is opscope's limit"
        )
    file.check_unchanged()
    return Extent(StoredFile(_ask(file, within, name)), 0, layout, shape)()
