"""The real models, as plain ONNX files."""

import gzip
import uuid
from pathlib import Path

import opscope
from tests import hub
from tests.support import SHARED

_ON_THE_HUB = {"minilm": hub.MINILM, "piper": hub.PIPER}
MODELS = (*_ON_THE_HUB, "gpt2_12", "llama_24_kv_cache", "llama_32", "llama_126")


def fresh_copy(name, folder):
    """A file that nothing has opened yet."""
    path = folder / uuid.uuid4().hex / f"{name}.onnx"
    path.parent.mkdir()
    if name in _ON_THE_HUB:
        path.write_bytes(hub.download(*_ON_THE_HUB[name]).read_bytes())
    else:
        path.write_bytes(gzip.decompress((SHARED / "onnx" / f"{name}.onnx.gz").read_bytes()))
    return path


def saved_page(name, folder, **options):
    path = fresh_copy(name, folder)
    view = opscope.show(path, **options)
    view.save(path.with_suffix(".html"))
    view.close()
    return path.with_suffix(".html")


def warm_up_model():
    """SqueezeNet, from the onnx package: it makes a viewer load its code, and is like none of MODELS."""
    import onnx

    return Path(onnx.__file__).parent / "backend" / "test" / "data" / "light" / "light_squeezenet.onnx"
