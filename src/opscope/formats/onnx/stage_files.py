"""A stage as a file."""

from pathlib import Path
from typing import Any

from onnx.external_data_helper import set_external_data

# A protobuf holds 2 GiB in all; the margin is for the graph.
_MOST_INLINE_BYTES = 2**31 - 2**27


def stage_bytes(stage: Any, path: Path) -> bytes:
    """Weights that do not fit go to a new file beside `path`."""
    weights = [tensor for tensor in stage.graph.initializer if tensor.HasField("raw_data")]
    if sum(len(tensor.raw_data) for tensor in weights) > _MOST_INLINE_BYTES:
        beside = path.with_name(f"{path.name}.data")
        # Never over an existing file, which may hold the weights of the model that is being read.
        with beside.open("xb") as file:
            for tensor in weights:
                # Shapes and axes must stay inline for inference.
                if len(data := tensor.raw_data) >= 1024:
                    set_external_data(tensor, beside.name, file.tell(), len(data))
                    file.write(data)
                    tensor.ClearField("raw_data")
    return bytes(stage.SerializeToString())
