"""The module path in a weight's name: `layers.0.mlp.weight`, or flattened, `p_layers_0_mlp_weight`."""

import re
from collections import defaultdict
from collections.abc import Iterable

from opscope.ir import Scope
from opscope.ir.scopes import scope_from_parts, scope_from_path, scope_of_exported_path, without_wrappers

# torch.export marks parameters, buffers and constants so.
_EXPORT_PREFIX = re.compile(r"[pbc]_")
_TENSOR_NAME = re.compile(
    r"(.+)_(?:weight|bias|gamma|beta|kernel|scale|running|moving|num_batches|[wbW])(?:_.*)?"
)
# One letter is not a module: `c_attn` and `q_proj` stay whole, but `h_0` is a list and its index.
_WORD = re.compile(r"(?:[a-zA-Z]_(?=[a-zA-Z]))?[^_]+")
_CAFFE2_WEIGHT = re.compile(r"(.+?)(?:[_/]bn(?:/sc)?)?_(?:w|b|s|rm|riv|scale|bias|mean|var)_0(?:__SHAPE)?")
# res2_0_branch2a is the layer branch2a of block 0 of the stage res2.
_STAGE_BLOCK_LAYER = re.compile(r"(?<![^/])([A-Za-z]+\d+)_(\d+)[_/](?=[A-Za-z])")
_MODULE_WEIGHT = re.compile(r"([\w.]+)\.[A-Za-z]\w*")
_TENSORFLOW_WEIGHT = re.compile(r"(.+?)/(?:\w+/ReadVariableOp.*|\w+(?:/read)?(?::0)?)")
_LONGEST_NAME = 500


def scopes_in_any_spelling(names: list[str]) -> dict[str, Scope]:
    scopes = {name: scope for name in names if (scope := scope_of_path_name(name))}
    rest = scopes_of_flattened(name for name in names if name not in scopes and len(name) <= _LONGEST_NAME)
    return scopes | {name: without_wrappers(scope) for name, scope in rest.items()}


def scope_of_path_name(name: str) -> Scope:
    """Empty if the name tells none."""
    if len(name) > _LONGEST_NAME:
        return ()
    if caffe2 := _CAFFE2_WEIGHT.fullmatch(name):
        return scope_of_exported_path(_STAGE_BLOCK_LAYER.sub(r"\1.\2/", caffe2[1]))
    found = _MODULE_WEIGHT.fullmatch(name) or _TENSORFLOW_WEIGHT.fullmatch(name)
    return scope_of_exported_path(found[1]) if found else ()


def scopes_of_flattened(names: Iterable[str]) -> dict[str, Scope]:
    """The scope of each name that tells one."""
    names = list(names)
    prefix = 2 if all(_EXPORT_PREFIX.match(name) for name in names) else 0
    scopes: dict[str, Scope] = {}
    words: dict[str, tuple[str, ...]] = {}
    for name in names:
        if "/" in name or "." in name:
            module = name.rpartition("/" if "/" in name else ".")[0]
            scopes[name] = scope_from_path(module)
        elif match := _TENSOR_NAME.fullmatch(name, prefix):
            words[name] = tuple(_WORD.findall(match[1]))

    # An underscore may join words or modules. It joins modules where the names go different ways.
    followers: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for path in words.values():
        for length, word in enumerate((*path, "")):
            followers[path[:length]].add(word)
    for name, path in words.items():
        parts: list[str] = []
        for length, word in enumerate(path):
            if not parts or word.isdigit() or parts[-1].isdigit() or len(followers[path[:length]]) > 1:
                parts.append(word)
            else:
                parts[-1] += f"_{word}"
        scopes[name] = scope_from_parts(parts)
    return {name: scope for name, scope in scopes.items() if scope}
