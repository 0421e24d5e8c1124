"""The data of an empty module's weights, from the safetensors that lie beside its config."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightRenaming

from opscope.formats.beside import path_beside
from opscope.formats.stored import StoredFile
from opscope.formats.tensors.safetensors_file import tensors_in
from opscope.ir import Model, OpscopeError, Value
from opscope.ir.constants import ExternalData
from opscope.ir.errors import printable, quoted


def attach(model: Model, module: Any, folder: Path | None) -> list[str]:
    """Gives notices of the files that cannot be read."""
    stored, notices = _stored_in(folder) if folder else ([], [])
    by_name = _by_module_name(module, stored) if stored else {}
    aliases: dict[int, list[str]] = defaultdict(list)
    held = dict(
        [*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)]
    )
    for name, tensor in held.items():
        aliases[id(tensor)].append(name)
    prefix = f"{module.base_model_prefix}."
    for node in model.nodes():
        value = node.outputs[0] if node.kind == "constant" else None
        if value is None or value.name not in held:
            continue
        # A checkpoint may have a head that the model lacks, or lack its head. It holds tied weights once.
        names = (
            it
            for name in aliases[id(held[value.name])]
            for it in (name, name.removeprefix(prefix), prefix + name)
        )
        found = next((by_name[name] for name in names if name in by_name), None)
        fits = found is not None and found.shape == value.shape
        value._data = (
            found._data if found and fits else ExternalData(partial(_refuse, value.name, bool(stored)))
        )
    return notices


def _stored_in(folder: Path) -> tuple[list[Value], list[str]]:
    whole = folder / "model.safetensors"
    tensors, notices = [], []
    for path in [whole] if whole.exists() else sorted(folder.glob("model*-of-*.safetensors")):
        try:
            tensors += tensors_in(StoredFile(path_beside(folder, path.name, "it is a link")))[0]
        except OpscopeError:
            notices.append(f"No statistics: {printable(path.name)} cannot be read")
    return tensors, notices[:1]


def _by_module_name(module: Any, stored: list[Value]) -> dict[str, Value]:
    """Checkpoints keep the names of the release that wrote them, and transformers knows today's."""
    renamings = [step for step in get_model_conversion_mapping(module) if isinstance(step, WeightRenaming)]
    by_name = {value.name: value for value in stored}
    for value in stored:
        name = value.name
        for renaming in renamings:
            name = renaming.rename_source_key(name)[0]
        by_name[name] = value
    return by_name


def _refuse(name: str, has_checkpoint: bool) -> NoReturn:
    if has_checkpoint:
        raise OpscopeError(
            f"the safetensors on disk hold no tensor with the name and shape of {quoted(name)}"
        )
    raise OpscopeError(f"{quoted(name)} has a shape but no data: the model's safetensors are not on disk")
