"""Names, types and comments as TVM's parser accepts them, which is less than its printer prints."""

import re

from opscope.formats.relay.text_values import parse_type
from opscope.formats.relay.types import NUMPY_NAMES, Type
from opscope.ir import Span

_RESERVED = re.compile(
    r"[^A-Za-z].*|inff.*|let|fn|def|if|else|type|match|extern|free_var|ref|ref_read|ref_write|True|False|"
)
_TVM_NAMES = {numpy_name: name for name, numpy_name in NUMPY_NAMES.items() if numpy_name != "bool"}


class Names:
    """Gives each name once."""

    def __init__(self) -> None:
        self._repeats: dict[str, int] = {}

    def new(self, wanted: str) -> str:
        stem = re.sub(r"\W", "_", wanted, flags=re.ASCII)
        name = stem = f"v{stem}" if _RESERVED.fullmatch(stem) else stem
        while name in self._repeats:
            self._repeats[stem] += 1
            name = f"{stem}_{self._repeats[stem]}"
        self._repeats[name] = 0
        return name


def annotation(text: str) -> str | None:
    """The type as an annotation. None if the parser has no syntax for it, and so must infer it."""
    return _spelled(parse_type(text))


def _spelled(type: Type) -> str | None:
    if type.kind in ("ref", "opaque") or type.text.startswith("fn ["):
        return None
    if type.shape is not None:
        dtype = _TVM_NAMES.get(type.dtype, type.dtype)
        if not type.shape and dtype.startswith(("int", "uint", "float", "bool")):
            return dtype
        return (
            f"Tensor[({', '.join(str(dim) if isinstance(dim, int) else '?' for dim in type.shape)}), {dtype}]"
        )
    parts = [spelled for part in type.parts if (spelled := _spelled(part))]
    if len(parts) < len(type.parts):
        return None
    if type.kind == "tuple":
        return f"({', '.join(parts)}{',' if len(parts) == 1 else ''})"
    if type.kind == "function":
        return f"fn ({', '.join(parts[:-1])}) -> {parts[-1]}"
    return f"{type.text.partition('[')[0]}[{', '.join(parts)}]" if parts else type.text


def comment(type: str, span: Span | None) -> str:
    """A span that was inherited is left out, as it would come back as the node's own."""
    parts = [f"ty={type}"] if type else []
    if span is not None and not span.inherited:
        parts.append(f"span={span.name}:{span.line or 0}:{span.column or 0}")
    # The parser nests comments, so neither mark may stand inside one.
    text = re.sub(r"(?<=/)(?=\*)|(?<=\*)(?=/)|[\r\n]", " ", " ".join(parts))
    return f" /* {text} */" if text else ""
