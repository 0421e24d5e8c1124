"""A module and example inputs to an ExportedProgram, or an error that says what to try."""

import re
import traceback
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from opscope.formats.pytorch.examples import Example, tensors_in, title_of
from opscope.formats.pytorch.provenance import is_model_code
from opscope.formats.pytorch.state import (
    bytes_restored,
    quiet,
    random_state_restored,
    ready_for_inference,
    tensors_held_by,
)
from opscope.formats.pytorch.tree import ModuleTree
from opscope.ir import OpscopeError
from opscope.ir.errors import printable

_LINES_OF_CAUSE = 8
_FOR_TORCH_DEVELOPERS = re.compile("TORCH_LOGS|TORCHDYNAMO_|debugging help|^Caused by|guard_or_false")
# A phrase in torch's message, and what to try then.
_ADVICE = (
    (
        "data-dependent",
        "The code branches on, or takes a size from, a tensor's values, which export does not know. "
        'Use torch.cond or torch.where there, or trace="eager" to draw one run',
    ),
    ("onstraints violated", "The model does not allow these dynamic_shapes: try torch.export.Dim.AUTO"),
    ("dynamic_shapes", "Give dynamic_shapes one entry for each example input, None for a static one"),
    (
        "not a known type",
        "Have forward return tensors, or tuples, lists and dicts of them. Leave a key-value cache off",
    ),
    ("numpy()", 'NumPy cannot be exported: use torch operators there, or trace="eager"'),
)
_GENERAL_ADVICE = 'With trace="eager" and no dynamic_shapes, it is drawn as far as it runs on these inputs'


def export(source: Any, example: Example, shapes: Any) -> ExportedProgram:
    """Neither the module nor the inputs are changed."""
    tree, args, kwargs = ModuleTree(source), example.args, example.kwargs
    if any(nn.parameter.is_lazy(weight.content) for weight in tree.weights.values()):
        raise OpscopeError(f"{title_of(source)} has lazy parameters with no shape yet: run it once first")
    module = source if isinstance(source, nn.Module) else _as_module(source, tree)
    on_meta = any(parameter.is_meta for parameter in tree.parameters())
    # Export swaps parameters and buffers for fakes, but really writes to any other tensor that it meets.
    swapped = {weight.content for weight in ModuleTree(module).registered}
    with (
        quiet(),
        random_state_restored(),
        bytes_restored([tensor for tensor in tensors_held_by(tree.parts()) if tensor not in swapped]),
        ready_for_inference(tree.parts(), on_meta),
    ):
        try:
            # A ShapesCollection knows the inputs by identity, so it must see them before they are copied.
            if hasattr(shapes, "dynamic_shapes"):
                shapes = shapes.dynamic_shapes(module, args, kwargs)
            copies = _copied((args, kwargs), on_meta)
            return torch.export.export(module, *copies, dynamic_shapes=shapes, strict=False)
        except Exception as error:  # The user's forward may raise anything.
            raise _export_error(source, (args, kwargs), error) from error


def _as_module(function: Any, tree: ModuleTree) -> nn.Module:
    """Export takes only modules, and knows only the layers that they hold."""
    module = nn.Module()
    for path, part in tree.modules.items():
        if path.isidentifier() and not hasattr(module, path):
            module.add_module(path, part)
    module.forward = function
    return module


def _copied(inputs: Any, on_meta: bool) -> Any:
    """Export takes one tensor that is given twice for one input, and knows no Mapping but dict."""

    def copy(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            return leaf.detach().to("meta" if on_meta else leaf.device, copy=True)
        return _copied(dict(leaf), on_meta) if isinstance(leaf, Mapping) else leaf

    return pytree.tree_map(copy, inputs)


def _export_error(source: Any, inputs: Any, error: Exception) -> OpscopeError:
    text = str(error)
    said = [line for line in text.splitlines() if line.strip() and not _FOR_TORCH_DEVELOPERS.search(line)]
    cause = [printable(line, limit=400) for line in said[:_LINES_OF_CAUSE]]
    lines = [f"torch.export could not trace {title_of(source)}. {type(error).__name__}:", *cause]
    # The first frame is our own call.
    frames = traceback.extract_tb(error.__traceback__)[1:]
    frame = next((f for f in reversed(frames) if is_model_code(f.filename) and f.name == "forward"), None)
    if frame is not None:
        lines.append(printable(f"At {frame.filename}:{frame.lineno}: {frame.line}", limit=1000))
    advice = next((advice for phrase, advice in _ADVICE if phrase in text), _GENERAL_ADVICE)
    if not any(map(tensors_in, inputs)):
        advice = (
            'The example inputs hold no torch.Tensor. Give tensors; a tokenizer needs return_tensors="pt"'
        )
    return OpscopeError("\n".join([*lines, f"{advice}."]))
