"""The module path in a weight's name: `layers.0.mlp.weight`, or flattened, `p_layers_0_mlp_weight`."""

import re
from collections import defaultdict
from collections.abc import Iterable

from opscope.ir import Scope
from opscope.ir.scopes import scope_from_parts, scope_from_path

# torch.export marks parameters, buffers and constants so.
_EXPORT_PREFIX = re.compile(r"[pbc]_")
_TENSOR_NAME = re.compile(
    r"(.+)_(?:weight|bias|gamma|beta|kernel|scale|running|moving|num_batches|[wbW])(?:_.*)?"
)
# One letter is not a module: `c_attn` and `q_proj` stay whole, but `h_0` is a list and its index.
_WORD = re.compile(r"(?:[a-zA-Z]_(?=[a-zA-Z]))?[^_]+")
_WEIGHT_NAME = re.compile(r"(weight|bias|gamma|beta|_param_|(moving|running)_(mean|var))\d*$")


def is_named_as_weight(name: str) -> bool:
    """TVM's own example networks, and a module printed without its params, take weights as plain inputs."""
    return _WEIGHT_NAME.search(name) is not None


def scopes_of_weights(names: Iterable[str]) -> dict[str, Scope]:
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
