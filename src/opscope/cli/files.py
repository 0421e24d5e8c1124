"""Where the command writes. It never writes over a model that it reads."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from opscope.formats.content import stem_of
from opscope.ir import OpscopeError

if TYPE_CHECKING:
    from opscope import Split

_LONGEST_STEM = 50


def check_target(target: Path | None, *models: Path | str, made: Path | None = None) -> None:
    """Refuses before the slow work. `made` is a folder that will exist by then."""
    if target is None:
        return
    if any(target.exists() and model.exists() and target.samefile(model) for model in map(Path, models)):
        raise OpscopeError(f"cannot write {target}: it is the model that is being read")
    if not target.parent.is_dir() and target.parent != made:
        raise OpscopeError(f"cannot write {target}: there is no folder {target.parent}")


def temporary_page(model: Path | str) -> Path:
    """In a new folder that only this user can read. It stays, as the browser reads it after we exit."""
    return Path(tempfile.mkdtemp(prefix="opscope-")) / f"{stem_of(Path(model).name)[:_LONGEST_STEM]}.html"


def write_stages(pipeline: "Split", folder: Path, model: Path) -> list[Path]:
    from opscope.export.saving import write_whole
    from opscope.formats import format_of

    stages = pipeline.runnable()
    format = format_of(pipeline.stages[0])
    paths = [folder / f"stage{number}.{format.name}" for number in range(len(stages))]
    wiring = folder / "connections.json"
    for path in (*paths, wiring):
        check_target(path, model, made=folder)
    if folder.exists() and not folder.is_dir():
        raise OpscopeError(f"cannot write the stages to {folder}: it is not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    for stage, path in zip(stages, paths, strict=True):
        write_whole(path, format.stage_bytes(stage, path))
    write_whole(wiring, json.dumps([asdict(each) for each in pipeline.connections], indent=2).encode())
    return [*paths, wiring]
