"""Names for the leaves of nested inputs and outputs: `input_ids`, `logits`, `hidden_states.3`."""

from collections.abc import Iterator
from typing import Any

from torch.export import ExportedProgram
from torch.utils import _pytree as pytree


def input_names(program: ExportedProgram) -> list[str]:
    """One name for each flat user input; empty where the program does not record it."""
    args, kwargs = _children(program.call_spec.in_spec)
    signature = program.module_call_graph[0].signature
    known = (signature and signature.forward_arg_names) or []
    names: list[str] = []
    for position, spec in enumerate(_children(args)):
        names += paths(spec, known[position]) if position < len(known) else [""] * spec.num_leaves
    return [*names, *paths(kwargs, "")]


def output_names(spec: Any) -> list[str]:
    return list(paths(spec, "" if _field_names(spec) else "output"))


def leaf_names(results: Any) -> list[str]:
    return output_names(pytree.tree_structure(results))


def paths(spec: Any, prefix: str) -> Iterator[str]:
    if spec.is_leaf():
        yield prefix
        return
    children = _children(spec)
    if len(children) == 1 and prefix == "output":
        yield from paths(children[0], prefix)
        return
    for key, child in zip(_field_names(spec) or range(len(children)), children, strict=True):
        yield from paths(child, f"{prefix}.{key}" if prefix else str(key))


def _field_names(spec: Any) -> list[Any]:
    """A container's keys. Its context is a named tuple's class, the keys, or a list with the keys in it."""
    context = getattr(spec.context, "_fields", spec.context)
    if not isinstance(context, list | tuple):
        return []
    keys = next((part for part in context if isinstance(part, list)), context)
    return list(keys) if len(keys) == spec.num_children else []


def _children(spec: Any) -> list[Any]:
    return list(spec.children() if hasattr(spec, "children") else spec.children_specs)
