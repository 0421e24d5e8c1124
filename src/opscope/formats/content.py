"""The bytes of a model, from a file, a buffer or a pasted string."""

import codecs
import errno
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from opscope.formats.foreign import HEAD_BYTES, NEVER_READ_WHOLE, SAFETENSORS_SIGN, TAIL_BYTES, refuse_foreign
from opscope.formats.gzipped import decompressed
from opscope.ir import OpscopeError

_FENCED = re.compile(r"(\s*)```.*(\n(?s:.*?))^```", re.M)
_NO_SUCH_FILE = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EINVAL)
_SUFFIX = re.compile(
    r"(?<=.)(\.(onnx|ort|tflite|lite|circle|relay|pt2?|txt|json|keras|h5|safetensors|gguf|mlir))?(\.gz)?$",
    re.I,
)


@dataclass(frozen=True)
class Content:
    """`name` is the file's, or empty. `folder` is where external weights may be, and nowhere else."""

    data: bytes
    name: str = ""
    folder: Path | None = None
    # Where the file is, if `data` holds only its two ends.
    whole_at: Path | None = None
    # The name of the folder or repository that the file stands for.
    title: str = ""

    @property
    def head(self) -> bytes:
        """How it starts, past a byte order mark and white space."""
        return self.data[:HEAD_BYTES].removeprefix(codecs.BOM_UTF8).lstrip()

    @property
    def is_text(self) -> bool:
        return b"\0" not in self.head

    @property
    def is_json(self) -> bool:
        return self.head.startswith(b"{")

    def text(self) -> str:
        try:
            return self.data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise OpscopeError(f"the text is not UTF-8 (at byte {error.start}): save it as UTF-8") from None


def is_binary(data: bytes) -> bool:
    """Whether the data starts with control characters that no text has."""
    return re.search(rb"[\x00-\x08\x0e-\x1a]", data[:HEAD_BYTES]) is not None


def unfenced(text: str) -> str:
    """What the Markdown fence at the start of `text` holds, on the lines that it had. Else `text`."""
    fenced = _FENCED.match(text)
    return fenced[1] + fenced[2] if fenced else text


def read_file(path: Path) -> Content:
    try:
        if path.is_dir():
            raise OpscopeError("this is a folder: name the model file in it")
        if not stat.S_ISREG(path.stat().st_mode):
            raise OpscopeError("it is a pipe or a device, not a file")
        with path.open("rb", buffering=0) as file:
            refuse_foreign(head := file.read(HEAD_BYTES))
            if any(sign.match(head) for sign in NEVER_READ_WHOLE):
                # Its two ends tell its format.
                file.seek(max(len(head), path.stat().st_size - TAIL_BYTES))
                return Content(head + file.readall(), path.name, path.absolute().parent, path.absolute())
            file.seek(0)
            data = file.readall()
    except (OSError, ValueError) as error:
        if isinstance(error, ValueError) or error.errno in _NO_SUCH_FILE:
            raise OpscopeError("there is no such file") from None
        raise OpscopeError(f"the file cannot be read: {error.strerror}") from None
    return Content(unpacked(data), path.name, path.absolute().parent)


def unpacked(data: bytes) -> bytes:
    """The data out of its gzip, and in UTF-8 if it is UTF-16, as Windows PowerShell's `>` writes."""
    data = decompressed(data)
    if SAFETENSORS_SIGN.match(data) or not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data
    try:
        return data.decode("utf-16").encode()
    except UnicodeDecodeError as error:
        raise OpscopeError(f"the UTF-16 text is damaged or cut off at byte {error.start}") from None


def stem_of(name: str) -> str:
    """A model's name less its file's suffix. Other dots stay, as in `llama-3.2.v1`."""
    return _SUFFIX.sub("", name)
