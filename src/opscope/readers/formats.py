"""The table of formats, and how a source's content or class picks one. No framework is imported to pick."""

import os
import re
from collections.abc import Mapping

from opscope.ir import OpscopeError
from opscope.readers.content import Content
from opscope.readers.foreign import PICKLE_OR_ZIP, refuse_foreign

# Each module has `read(source, options) -> Model`, where source is a Content or the framework's object.
READERS = {
    "onnx": "opscope.readers.onnx",
    "relay": "opscope.readers.relay",
    "relax": "opscope.readers.relax",
    "relayviz": "opscope.readers.relayviz",
    "pytorch": "opscope.readers.pytorch",
    "tflite": "opscope.readers.tflite",
    "circle": "opscope.readers.tflite",
    "networkx": "opscope.readers.networkx",
}

_FORMAT_BY_PACKAGE = {"onnx": "onnx", "onnx_ir": "onnx", "torch": "pytorch", "networkx": "networkx"}
FORMAT_BY_IDENTIFIER = {b"TFL3": "tflite", b"CIR0": "circle"}
_RELAY_SIGNS = (
    rb"#\[version|\bdef\s+@|\bfn\s*[(\[]|\bfree_var\s+%|\blet\s+%|%\w+\s*=|\w\(%"
    rb'|"b64ndarrays":'
    # Bare expressions, down to `zeros(shape=[2], dtype="int8")`, `add(1f, 2f)` and `%x + %y`.
    rb"|meta\[relay\.|/\* (?:ty|span)=|[(,]\s{0,80}%[A-Za-z]\w{0,99}\s{0,80}[,)]|\(shape=\["
    rb"|\A\s*type [A-Z]\w*(?:\[| \{)|\A\s*%[A-Za-z]\w*\s[-+*/<>=!]"
    rb"|\A\s*(?:[a-z][\w.]*\()+-?\d[\d.e+-]*(?:[fi]\d*)?(?:, .*)?\)\s*\Z"
)
# The tags of a ModelProto's fields, which may come in any order.
_MODEL_PROTO_TAGS = (
    *(bytes([tag]) for tag in b"\x08\x12\x1a\x22\x28\x32\x3a\x42\x72"),
    b"\xa2\x01",
    b"\xca\x01",
)
# A line that starts from a root, or ends in a suffix.
_PATH_SIGNS = re.compile(r"\A(?:/(?![/*])|\.{1,2}[/\\]|~|[A-Za-z]:[/\\])|\.[A-Za-z]\w{0,15}\Z")
_RELAYVIZ_SIGN = re.compile(rb'"format"\s*:\s*"relayviz"')
_TEXT_SIGNS = (
    # First, as an ONNX model's strings may quote code in any language.
    ("onnx", re.compile(rb"\A(?:\xef\xbb\xbf)?\s*(?:<\s*)?(?:ir_version|opset_import|producer_name)\s*[:{]")),
    ("relayviz", _RELAYVIZ_SIGN),
    ("relax", re.compile(rb"^[ \t]*@(I\.ir_module|R\.function|tvm\.script\.ir_module)", re.M)),
    ("onnx", re.compile(rb'\{\s*"irVersion"')),
    ("relay", re.compile(_RELAY_SIGNS)),
    ("onnx", re.compile(rb"\bir_version\s*:|\bgraph\s*\{|\)\s*=>\s*\(")),
)


def is_model_text(text: str) -> bool:
    """Whether a string is plainly a model and not a path."""
    if "\n" in text.strip():
        return True
    if _PATH_SIGNS.search(text.strip()) or os.path.exists(text):
        return False
    return bool(re.match(r'\ufeff?\s*\{\s*["}]', text) or _format_of_text(text.encode(errors="replace")))


def format_of_content(content: Content) -> str:
    data = content.data
    head = data[:4096].removeprefix(b"\xef\xbb\xbf").lstrip()
    if data[4:8] in FORMAT_BY_IDENTIFIER:
        return FORMAT_BY_IDENTIFIER[data[4:8]]
    refuse_foreign(data)
    if data.startswith(_MODEL_PROTO_TAGS) and is_binary(data):
        return "onnx"
    if PICKLE_OR_ZIP.match(data):
        return "pytorch"
    if not head and not data.removeprefix(b"\xef\xbb\xbf").strip():
        raise OpscopeError("it is empty")
    if head.startswith(b"{"):
        if _RELAYVIZ_SIGN.search(data):
            return "relayviz"
        if b'"root_index"' in data:
            return "relax"
        if b'"type_key"' in data:
            return "relay"
        if re.search(rb'"(?:ir_?[vV]ersion|opset_?[iI]mport|op_?[tT]ype)"\s*:', data):
            return "onnx"
    elif b"\0" not in head and (found := _format_of_text(data)):
        return found
    if b"\0" in head and not is_binary(rest := head.replace(b"\0", b"")) and _format_of_text(rest):
        raise OpscopeError("it is model text with NUL bytes in it, as UTF-16 has: save it as UTF-8")
    raise OpscopeError("it is in no format that opscope reads (ONNX, Relay, RelayViz, TFLite, Circle)")


def is_binary(data: bytes) -> bool:
    """Whether the data starts with control characters that no text has."""
    return re.search(rb"[\x00-\x08\x0e-\x1a]", data[:4096]) is not None


def _format_of_text(data: bytes) -> str | None:
    return next((name for name, sign in _TEXT_SIGNS if sign.search(data)), None)


def format_of_object(source: object) -> str:
    if is_relayviz_document(source):
        return "relayviz"
    # TVM's importers return (mod, params).
    subject = source[0] if isinstance(source, tuple) and len(source) == 2 else source
    packages = [cls.__module__.partition(".")[0] for cls in type(subject).__mro__]
    if "tvm" in packages:
        # Importing TVM has loaded whichever of the two dialects this build has.
        return "relax" if _is_relax(subject) else "relay"
    for package in packages:
        if package in _FORMAT_BY_PACKAGE and subject is source:
            return _FORMAT_BY_PACKAGE[package]
    if isinstance(source, Mapping) and any(type(v).__module__.startswith("torch") for v in source.values()):
        return "pytorch"  # A state dict, which that reader explains.
    raise OpscopeError(
        f"a {type(source).__name__} is not a model that opscope reads. Give a path, model text or bytes, "
        "or an ONNX, PyTorch, TVM or networkx object"
    )


def is_relayviz_document(source: object) -> bool:
    return (
        isinstance(source, Mapping)
        and isinstance(source.get("format"), str)
        and source["format"] == "relayviz"
    )


def _is_relax(subject: object) -> bool:
    functions = getattr(subject, "functions", None)
    parts = [subject] if functions is None else [function for _, function in functions.items()]
    return not any(type(part).__module__.startswith("tvm.relay") for part in parts)
