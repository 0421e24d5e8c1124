"""`.keras` archives, legacy `.h5` files, files of weights alone, and the JSON of `model.to_json()`."""

import io
import lzma
import re
import struct
import zipfile
import zlib
from typing import Any

from opscope.formats.beside import path_beside
from opscope.formats.content import Content
from opscope.formats.documents import parsed_object
from opscope.formats.foreign import HDF5_SIGN
from opscope.formats.keras.graphs import build
from opscope.formats.keras.hdf5 import Hdf5, read_hdf5
from opscope.formats.keras.storage import Folder, Listing, Shelf
from opscope.formats.keras.wiring import Wiring, has_layers
from opscope.formats.stored import StoredFile
from opscope.formats.tensors.tree import NO_FLOW, in_natural_order, tree_of
from opscope.ir import Model, OpscopeError, Value
from opscope.ir.errors import printable
from opscope.ir.limits import MAX_DECOMPRESSED_BYTES, check_node_signs

_CONFIG, _WEIGHTS = "config.json", "model.weights.h5"
# The layers of a Sequential model have only the second.
_LAYER_SIGNS = (re.compile(r'"inbound_nodes"'), re.compile(r'"trainable"'))
# A model, its config, its list of layers.
_LEVELS_OF_A_MODEL = 3
# A member's header ends in the lengths of its name and of its extra field.
_MEMBER_HEADER = struct.Struct("<26xHH")
_ZIP_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    struct.error,
    EOFError,
    OSError,
    ValueError,
    RuntimeError,
)
_CONFIG_DAMAGE = (KeyError, IndexError, TypeError, ValueError, AttributeError, StopIteration, OverflowError)


def read_file(content: Content) -> Model:
    file = StoredFile.of(content)
    try:
        if HDF5_SIGN.match(content.data):
            stored = _whole(file)
            is_legacy = "model_config" in stored.attrs[""] or any(
                "weight_names" in it for it in stored.attrs.values()
            )
            text = stored.attrs[""].get("model_config")
            return _model(content, text, Listing.of(stored) if is_legacy else Folder.of(stored))
        if content.data.startswith(b"PK"):
            return _model(content, *_archive(file))
        return _model(content, content.text(), _weights_beside(content))
    except _CONFIG_DAMAGE as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise OpscopeError(f"the Keras config is damaged: {printable(cause, 200)}") from None


def _whole(file: StoredFile) -> Hdf5:
    with file.open() as opened:
        return read_hdf5(file, range(opened.seek(0, io.SEEK_END)))


def _weights_beside(config: Content) -> Shelf | None:
    """A model that was saved with `zipped=False` is a folder."""
    if config.name != _CONFIG or config.folder is None or not (config.folder / _WEIGHTS).exists():
        return None
    return Folder.of(
        _whole(StoredFile(path_beside(config.folder, _WEIGHTS, f"the weights are in {_WEIGHTS}")))
    )


def _archive(file: StoredFile) -> tuple[str, Shelf | None]:
    try:
        with file.open() as opened, zipfile.ZipFile(opened) as archive:
            if _CONFIG not in archive.namelist():
                raise OpscopeError(f"it is a zip archive with no {_CONFIG}, so not a Keras model")
            text = Content(_unpacked(archive, _CONFIG)).text()
            if _WEIGHTS not in archive.namelist():
                return text, None
            member = archive.getinfo(_WEIGHTS)
            if member.compress_type != zipfile.ZIP_STORED:
                return text, Folder.of(_whole(StoredFile(_unpacked(archive, _WEIGHTS))))
            opened.seek(member.header_offset)
            start = (
                member.header_offset
                + _MEMBER_HEADER.size
                + sum(_MEMBER_HEADER.unpack(opened.read(_MEMBER_HEADER.size)))
            )
    except _ZIP_DAMAGE as error:
        raise OpscopeError(
            f"it is a Keras archive that is damaged or cut off: {printable(str(error))}"
        ) from None
    return text, Folder.of(read_hdf5(file, range(start, start + member.file_size)))


def _unpacked(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    if member.file_size > MAX_DECOMPRESSED_BYTES:
        raise OpscopeError(
            f"its {name} unpacks to more than {MAX_DECOMPRESSED_BYTES:,} bytes, which is opscope's limit"
        )
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # Only of these does zipfile unpack no more than it is asked for.
        raise OpscopeError(
            f"its {name} is packed by another method than deflate: unpack it, and open the folder"
        )
    with archive.open(member) as opened:
        return opened.read(member.file_size + 1)


def _model(content: Content, text: Any, shelf: Shelf | None) -> Model:
    name = content.title or content.name
    if text is None:
        return _weights_alone(name, shelf, NO_FLOW, "it is an HDF5 file with no Keras model or weights in it")
    for sign in _LAYER_SIGNS:
        check_node_signs(sign, text)
    entry = parsed_object(text, "the Keras config", _LEVELS_OF_A_MODEL)
    if not has_layers(entry):
        why = f"{printable(entry['class_name'])} is a subclassed model, whose wiring is its code"
        advice = f"{why}: load it with Keras, and show it with example inputs"
        return _weights_alone(name, shelf, f"{NO_FLOW}, as {why}", advice)
    network = Wiring(len(text)).network(entry, shelf or Shelf())
    notices = [] if shelf else ["No weights are stored with this config, so none are counted"]
    return build(name or "model", network, shelf.unclaimed() if shelf else [], notices)


def _weights_alone(name: str, shelf: Shelf | None, notice: str, refusal: str) -> Model:
    weights = shelf.unclaimed() if shelf else []
    if not weights:
        raise OpscopeError(refusal)
    tensors = [Value(weight.role, weight.dtype, weight.shape, data=weight.data) for weight in weights]
    return tree_of(name or "weights", "state_dict", in_natural_order(tensors), notice=notice)
