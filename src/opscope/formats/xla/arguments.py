"""Which of a function's arguments are weights. JAX passes them like any other, so their paths must tell."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from opscope.formats.xla.paths import TRANSPOSE
from opscope.ir import Graph, Value
from opscope.ir.builder import add_constant, add_input, add_output

PARAMETER, BUFFER = "Parameter", "Buffer"

_KEY = re.compile(r"""\[<flat index (\d+)>\]|\['([^']*)'\]|\["([^"]*)"\]|\[([^]]*)\]|\.?([^.[]+)""")
_PACKED = ("args", "kwargs", "")
_WEIGHTS = re.compile(r"(.*_)?(param(eter)?s?|weights|layers|blocks|variables|theta|model|net|state)", re.I)
_DATA = re.compile(r"(.*_)?(batch|inputs?|data|features|obs|carry|cache|[xy]s?)", re.I)
_LAYER_WEIGHT = re.compile(r"params|kernel|bias|weights?|embedding|[wb]\d*", re.I)
_UNLEARNED = re.compile(
    r"batch_stats|cache|opt(_state|imizer)?|grads?|rngs?|intermediates|(running|moving)_\w+"
)
_STATISTICS = ("mean", "var")
_COLLECTIONS = ("params", "batch_stats")


@dataclass(frozen=True)
class Leaf:
    """One array of an argument. `role` is PARAMETER, BUFFER, or empty for an input."""

    argument: str
    keys: tuple[str, ...]
    dtype: str
    # Where the framework tells it.
    role: str | None = None


@dataclass(frozen=True)
class Argument:
    name: str
    role: str


def keys_of(path: str) -> tuple[str, ...]:
    """Of a path as JAX prints it: `params['layers'][0].kernel`."""
    return tuple("".join(groups) for groups in _KEY.findall(path))


def leaf_at(path: str, dtype: str) -> Leaf:
    first, *keys = keys_of(path) or ("",)
    if first in _PACKED and keys:
        first = f"arg{keys.pop(0)}" if keys[0].isdigit() else keys.pop(0)
    # NNX keeps each array in a box.
    return Leaf(first, tuple(keys[:-1] if path.endswith((".value", ".raw_value")) else keys), dtype)


def told_apart(leaves: Sequence[Leaf]) -> list[Argument]:
    trees: dict[str, list[Leaf]] = defaultdict(list)
    for leaf in leaves:
        trees[leaf.argument].append(leaf)
    weights = {
        name for place, (name, tree) in enumerate(trees.items()) if _holds_weights(tree, place, len(trees))
    }
    roles = [_role(leaf) if leaf.argument in weights else "" for leaf in leaves]
    learned = {leaf.argument for leaf, role in zip(leaves, roles, strict=True) if role == PARAMETER}
    short = [
        weight_name(leaf.keys) if role and learned <= {leaf.argument} and _starts_with_name(leaf) else ""
        for leaf, role in zip(leaves, roles, strict=True)
    ]
    counts = Counter(short)
    return [
        Argument(name if name and counts[name] == 1 else ".".join((leaf.argument, *leaf.keys)), role)
        for leaf, name, role in zip(leaves, short, roles, strict=True)
    ]


def _starts_with_name(leaf: Leaf) -> bool:
    return not "".join(leaf.keys[:1]).isdigit()


def weight_name(keys: Sequence[str]) -> str:
    """Without Flax's collection, so that it is the path of its module."""
    return ".".join(keys[1:] if len(keys) > 1 and keys[0] in _COLLECTIONS else keys)


def _holds_weights(tree: list[Leaf], place: int, arguments: int) -> bool:
    name = tree[0].argument
    if tree[0].role is not None:
        return any(leaf.role for leaf in tree)
    if name in ("opt", "optimizer", "opt_state"):
        return True
    if _DATA.fullmatch(name) or not any("float" in leaf.dtype for leaf in tree):
        return False
    if not tree[0].keys:
        return bool(_WEIGHTS.fullmatch(name)) and name != "state" and arguments > 1
    is_first_of_several = place == 0 and arguments > 1
    has_layers = any(_LAYER_WEIGHT.fullmatch(key) for leaf in tree for key in leaf.keys)
    if name.endswith("state"):
        return has_layers
    return bool(_WEIGHTS.fullmatch(name)) or is_first_of_several or (has_layers and arguments > 1)


def _role(leaf: Leaf) -> str:
    return leaf.role or role_of_weight((leaf.argument, *leaf.keys), leaf.dtype)


def role_of_weight(path: Sequence[str], dtype: str) -> str:
    is_number = "float" in dtype or "complex" in dtype or dtype in ("int8", "int4")
    is_kept = path[-1] in _STATISTICS or any(map(_UNLEARNED.fullmatch, path))
    return PARAMETER if is_number and not is_kept else BUFFER


def add_argument(graph: Graph, value: Value, argument: Argument) -> None:
    value.name = argument.name
    if argument.role:
        add_constant(graph, value, argument.role)
    else:
        add_input(graph, value)


def add_results(graph: Graph, values: Sequence[Value], paths: Sequence[str]) -> None:
    """`logits` for `result['logits']`, and `grad.dense.kernel` for the gradient of that weight."""
    weights = {node.name for node in graph.nodes if node.op in (PARAMETER, BUFFER)}
    backward = {value for node in graph.nodes if TRANSPOSE in node.scope for value in node.outputs}
    for place, (value, path) in enumerate(zip(values, paths, strict=True)):
        keys = (
            leaf_at(f"it{path.removeprefix('result')}", "").keys
            if path.startswith("result")
            else keys_of(path)
        )
        endings = (".".join(keys[start:]) for start in range(len(keys)))
        weight = next((it for ending in endings for it in (ending, f"params.{ending}") if it in weights), "")
        name = ".".join(keys)
        if weight and value in backward:
            name = f"grad.{weight}"
        elif not keys or (len(keys) == 1 and name.isdigit()):
            name = "output" if len(values) == 1 else f"output_{place}"
        elif name in weights or keys[0].isdigit():
            name = f"output.{name}"
        add_output(graph, value, name=name)
