"""Files that people mistake for a model, known by their first bytes, and what to do about each."""

import re

from opscope.ir import OpscopeError

HEAD_BYTES = 4096
# PyTorch's files. A zip archive lists its members, uncompressed, within so many bytes of its end.
PICKLE_OR_ZIP = re.compile(rb"\x80[\x02-\x05][^\0]|PK\x03\x04")
TAIL_BYTES = 65536
SAFETENSORS_SIGN = re.compile(rb'....\0\0\0\0\{\s*["}]', re.S)
GGUF_SIGN = re.compile(rb"GGUF")
HDF5_SIGN = re.compile(rb"\x89HDF\r\n")
# Files that are mostly weights, and may be larger than the memory.
NEVER_READ_WHOLE = (PICKLE_OR_ZIP, SAFETENSORS_SIGN, GGUF_SIGN, HDF5_SIGN)

_TEXT_START = rb"(?:\xef\xbb\xbf)?\s*"
_UNPACK = "unpack it first (of compressed files, opscope opens only gzip)"
_ADVICE = {
    _TEXT_START + rb"version https://git-lfs": (
        "a Git LFS pointer, not the model: run `git lfs pull` to fetch the model"
    ),
    _TEXT_START + rb"(?i:(?:<\?xml[^>]*>\s*)?(?:<!--[^>]*>\s*)?<(?:!doctype html|html|head|body)[\s>])": (
        "an HTML page, not a model: download the raw file"
    ),
    _TEXT_START + rb"<\?xml": "XML, not a model that opscope reads",
    _TEXT_START + rb"HloModule ": "XLA's HLO, not StableHLO: show the lowered function, or its `as_text()`",
    _TEXT_START + rb"(?:let \w+ = )?\{ lambda [^;]*;": "a printed jaxpr: show the jaxpr itself, not its text",
    rb"\x93NUMPY": "a NumPy array, not a model",
    rb"....ORTM": "in onnxruntime's own ORT format: open the ONNX file that it was made from",
    rb"....ET\d\d": "an ExecuTorch program: show the ExportedProgram that it was made from",
    rb"BZh\d1AY|\xfd7zXZ\0|\x28\xb5\x2f\xfd|7z\xbc\xaf": f"a compressed archive: {_UNPACK}",
    rb".{257}ustar[\0 ]": "a tar archive: unpack it, and open the model file in it",
}


def refuse_foreign(head: bytes) -> None:
    for sign, advice in _ADVICE.items():
        if re.match(sign, head[:HEAD_BYTES], re.S):
            raise OpscopeError(f"it is {advice}")


def refuse_archive(head: bytes) -> None:
    """For what no format has taken."""
    if head.startswith(b"PK\x03\x04"):
        raise OpscopeError(
            "it is a zip archive of no format that opscope reads: unpack it, and name the model in it"
        )
