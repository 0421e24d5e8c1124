"""Where the command writes. It never writes over a model that it reads."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opscope.formats.content import stem_of
from opscope.ir import OpscopeError

if TYPE_CHECKING:
    from opscope import Split

# A protobuf holds 2 GiB in all; the margin is for the graph.
_MOST_INLINE_BYTES = 2**31 - 2**27
_LONGEST_STEM = 50


def check_target(target: Path | None, *models: Path, made: Path | None = None) -> None:
    """Refuses before the slow work. `made` is a folder that will exist by then."""
    if target is None:
        return
    if any(target.exists() and model.exists() and target.samefile(model) for model in models):
        raise OpscopeError(f"cannot write {target}: it is the model that is being read")
    if not target.parent.is_dir() and target.parent != made:
        raise OpscopeError(f"cannot write {target}: there is no folder {target.parent}")


def temporary_page(model: Path) -> Path:
    """In a new folder that only this user can read. It stays, as the browser reads it after we exit."""
    return Path(tempfile.mkdtemp(prefix="opscope-")) / f"{stem_of(model.name)[:_LONGEST_STEM]}.html"


def write_stages(pipeline: "Split", folder: Path, model: Path) -> list[Path]:
    from opscope.export.saving import write_whole

    stages = pipeline.runnable()
    paths = [
        folder / f"stage{number}.{'relay' if isinstance(stage, str) else 'onnx'}"
        for number, stage in enumerate(stages)
    ]
    wiring = folder / "connections.json"
    for path in (*paths, wiring):
        check_target(path, model, made=folder)
    if folder.exists() and not folder.is_dir():
        raise OpscopeError(f"cannot write the stages to {folder}: it is not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    for stage, path in zip(stages, paths, strict=True):
        write_whole(path, stage.encode() if isinstance(stage, str) else _onnx_bytes(stage, path))
    write_whole(wiring, json.dumps([asdict(each) for each in pipeline.connections], indent=2).encode())
    return [*paths, wiring]


def _onnx_bytes(stage: Any, path: Path) -> bytes:
    """Weights that do not fit go to a new file beside `path`."""
    from onnx.external_data_helper import set_external_data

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
