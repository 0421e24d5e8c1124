"""The data of an empty module's weights, from the safetensors that lie beside its config."""

import copy
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import torch
from numpy.typing import NDArray
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightConverter, WeightRenaming, dot_natural_key

from opscope.formats.beside import path_beside
from opscope.formats.content import read_file
from opscope.formats.hub.building import has_small_buffers, with_real_buffers
from opscope.formats.pytorch.tensors import numpy_form
from opscope.formats.stored import StoredFile
from opscope.formats.tensors.safetensors_file import shards_named_by, tensors_in
from opscope.ir import Model, OpscopeError, Value
from opscope.ir.constants import ExternalData, LiveData
from opscope.ir.errors import printable, quoted

_WHOLE = "model.safetensors"
_INDEX = f"{_WHOLE}.index.json"
_PLAIN_FLOATS = ("float16", "bfloat16", "float32", "float64")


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
    computed = held.keys() - module.state_dict().keys() if has_small_buffers(module) else set()
    buffers, prefix = _Buffers(type(module), module.config), f"{module.base_model_prefix}."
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
        if value.name in computed:
            value._data = ExternalData(partial(buffers.read, value.name))
        elif found := next((by_name[name] for name in names if name in by_name), None):
            read = partial(_fitted, found, value.name, value.dtype, value.shape)
            value._data = ExternalData(read, found.has_changed)
        else:
            value._data = ExternalData(partial(_refuse, value.name, bool(stored)))
    return notices


def _stored_in(folder: Path) -> tuple[list[Value], list[str]]:
    """In the order in which transformers looks. A folder may also hold the shards of an earlier save."""
    tensors, unread = [], []
    names = [_WHOLE] if (folder / _WHOLE).exists() else []
    if not names and (folder / _INDEX).exists():
        try:
            names = shards_named_by(read_file(path_beside(folder, _INDEX, "it is a link")))
        except OpscopeError:
            unread.append(_INDEX)
    for name in names or sorted(path.name for path in folder.glob("model*-of-*.safetensors")):
        try:
            tensors += tensors_in(StoredFile(path_beside(folder, name, "it is a link")))[0]
        except OpscopeError:
            unread.append(name)
    return tensors, [f"No statistics from {printable(name)}: it cannot be read" for name in unread[:1]]


@dataclass(frozen=True)
class _Part:
    """A stored tensor, and the converter's pattern that its name fits."""

    name: str
    dtype: str
    data: LiveData
    pattern: str = ""


@dataclass(frozen=True, eq=False)
class _Source:
    """What makes one weight. As it loads, transformers merges some tensors, such as a layer's experts."""

    parts: list[_Part]
    converter: Any = None
    config: Any = None
    # The converter's first result and the wanted one, which differ where it splits a tensor.
    first: str = ""
    name: str = ""

    def has_changed(self) -> bool:
        return any(part.data.has_changed() for part in self.parts)

    def read(self) -> NDArray[Any]:
        if self.converter is None:
            return self.parts[0].data()
        converter, arrays = copy.deepcopy(self.converter), [part.data() for part in self.parts]
        try:
            for part, array in zip(self.parts, arrays, strict=True):
                # As bytes, for torch takes none of ml_dtypes' types.
                flat = torch.from_numpy(array.flatten().view(np.uint8)).view(getattr(torch, part.dtype))
                converter.add_tensor(self.first, part.name, part.pattern, flat.reshape(array.shape))
            result = converter.convert(self.first, config=self.config)[self.name]
            return numpy_form(result[0] if isinstance(result, list) else result)
        except Exception as error:  # Each model brings its own conversions.
            raise OpscopeError(f"the safetensors on disk do not convert to {quoted(self.name)}") from error


def _by_module_name(module: Any, stored: list[Value]) -> dict[str, _Source]:
    """A checkpoint has the names and layout of the release that wrote it. transformers knows today's."""
    steps = get_model_conversion_mapping(module)
    renamings = [step for step in steps if isinstance(step, WeightRenaming)]
    converters = [step for step in steps if isinstance(step, WeightConverter)]
    as_stored, by_name = {}, dict[str, _Source]()
    for value in sorted(stored, key=lambda value: dot_natural_key(value.name)):
        assert isinstance(value._data, LiveData)
        name, part = value.name, _Part(value.name, value.dtype, value._data)
        as_stored[name] = _Source([part])
        for renaming in renamings:
            name = renaming.rename_source_key(name)[0]
        matches = ((each, *each.rename_source_key(name)) for each in converters)
        converter, first, pattern = next((it for it in matches if it[2] is not None), (None, name, None))
        if converter is None or pattern is None:
            by_name[name] = as_stored[value.name]
            continue
        for target in converter.target_patterns:
            name = first.replace(converter.target_patterns[0], target)
            source = by_name.setdefault(name, _Source([], converter, module.config, first, name))
            source.parts.append(replace(part, pattern=pattern))
    return as_stored | by_name


def _fitted(source: _Source, name: str, dtype: str, shape: Any) -> NDArray[Any]:
    import ml_dtypes  # Slow to import, and not needed to draw.

    if dtype in _PLAIN_FLOATS and (packed := [it for it in source.parts if it.dtype not in _PLAIN_FLOATS]):
        raise OpscopeError(f"{quoted(name)} is stored quantized, as {packed[0].dtype}: show that file itself")
    array = source.read()
    if array.shape != shape:
        _refuse(name, has_checkpoint=True)
    return array.astype(getattr(ml_dtypes, dtype, dtype), copy=False)


@dataclass(eq=False)
class _Buffers:
    """Those that a model computes from its config, such as rotary frequencies. No checkpoint has them."""

    kind: Any
    config: Any

    @cached_property
    def _by_name(self) -> dict[str, Any]:
        return dict(with_real_buffers(self.kind, self.config).named_buffers(remove_duplicate=False))

    def read(self, name: str) -> NDArray[Any]:
        if self._by_name[name].is_meta:
            _refuse(name, has_checkpoint=False)
        return numpy_form(self._by_name[name]).copy()


def _refuse(name: str, has_checkpoint: bool) -> NoReturn:
    if has_checkpoint:
        raise OpscopeError(
            f"the safetensors on disk hold no tensor with the name and shape of {quoted(name)}"
        )
    raise OpscopeError(f"{quoted(name)} has a shape but no data: the model's safetensors are not on disk")
