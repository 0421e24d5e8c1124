"""From an address to a file on disk. This is the only place where opscope reaches the network."""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from opscope.formats.content import Content, read_file
from opscope.formats.hub import CONFIG, PREFIX
from opscope.formats.options import import_framework
from opscope.ir import OpscopeError
from opscope.ir.errors import printable, quoted

_ADDRESS = re.compile(
    r"(?P<repository>[\w.\-]+(?:/[\w.\-]+)?)(?:@(?P<revision>refs/pr/\d+|[^/]+))?(?:/(?P<path>.+))?"
)
_SUFFIX = re.compile(r"\.[A-Za-z]\w*")
_PICKLES = (".bin", ".pt", ".pth", ".ckpt", ".pkl")


def locate(place: str) -> Content:
    """A repository or a folder stands for its config, and gives it its name."""
    if not place.startswith(PREFIX):
        return replace(read_file(Path(place, CONFIG)), title=Path(place).resolve().name)
    address = _ADDRESS.fullmatch(place.removeprefix(PREFIX).strip().rstrip("/"))
    path = PurePosixPath(address["path"] or "") if address else None
    if address is None or path is None or path.is_absolute() or ".." in path.parts:
        raise OpscopeError(
            "an address is hf://org/name, hf://org/name@revision or hf://org/name/path/model.onnx"
        )
    repository, revision = address["repository"], address["revision"] and unquote(address["revision"])
    if path.suffix in _PICKLES:
        raise OpscopeError(f"it is a pickle, which opscope never opens: show {PREFIX}{repository} instead")
    if _SUFFIX.fullmatch(path.suffix):
        return read_file(_download(repository, str(path), revision))
    return replace(read_file(_download(repository, str(path / CONFIG), revision)), title=repository)


def _download(repository: str, file: str, revision: str | None) -> Path:
    hub = import_framework("huggingface_hub", "hub")
    try:
        return Path(hub.hf_hub_download(repository, file, revision=revision))
    except Exception as error:
        # The client's errors share no base, and some are those of whichever HTTP library it uses.
        raise OpscopeError(_explained(hub, error, repository, file, revision)) from None


def _explained(hub: Any, error: Exception, repository: str, file: str, revision: str | None) -> str:
    errors, log_in = hub.errors, "run `hf auth login`"
    if isinstance(error, errors.GatedRepoError):
        return f"the model is gated: ask for access on the hub's page of {repository}, then {log_in}"
    if isinstance(error, errors.RepositoryNotFoundError):
        return f"the hub has no model {quoted(repository)}: check the name or, if it is private, {log_in}"
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{repository} has no revision {quoted(revision or 'main')}"
    if isinstance(error, errors.HFValidationError):
        return f"{quoted(repository)} is not a name that a model can have"
    answer = getattr(error, "response", None)
    answer = getattr(error.__cause__, "response", None) if answer is None else answer
    if answer is not None and answer.status_code in (401, 403):
        return (
            f"the hub refuses {repository} (HTTP {answer.status_code}): if it is gated or private, {log_in}"
        )
    if isinstance(error, errors.LocalEntryNotFoundError | errors.OfflineModeIsEnabled) and answer is None:
        if isinstance(error.__cause__, errors.FileMetadataError):
            return "the answer is not the hub's: check HF_ENDPOINT, and any proxy"
        why = "HF_HUB_OFFLINE is set" if hub.constants.HF_HUB_OFFLINE else "the hub cannot be reached"
        return f"you are offline ({why}), and {quoted(file)} is not in the cache"
    if answer is not None and answer.status_code != 404:
        return f"the hub answered with HTTP {answer.status_code}: try again later"
    if answer is not None or isinstance(error, errors.EntryNotFoundError):
        example = f"{PREFIX}{repository}/{file.removesuffix(CONFIG)}model.onnx"
        advice = f": name a model file in it, as in {example}" if PurePosixPath(file).name == CONFIG else ""
        return f"the hub has no file {quoted(file)} in {repository}{advice}"
    return f"it cannot be fetched: {printable(str(error), 300)}"
