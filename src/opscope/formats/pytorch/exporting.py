"""A module and example inputs to an ExportedProgram, or an error that says what to try."""

import inspect
import re
import traceback
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from opscope.formats.options import Options
from opscope.formats.pytorch.provenance import is_model_code
from opscope.formats.pytorch.state import quiet, random_state_restored, ready_for_inference
from opscope.ir import OpscopeError
from opscope.ir.errors import printable

_LINES_OF_CAUSE = 8
_FOR_TORCH_DEVELOPERS = re.compile("TORCH_LOGS|TORCHDYNAMO_|debugging help|^Caused by|guard_or_false")
# A phrase in torch's message, and what to try then.
_ADVICE = (
    (
        "data-dependent",
        "The code branches on, or takes a size from, a tensor's values, which export does not know. "
        "Use torch.cond or torch.where there, or show a submodule",
    ),
    ("onstraints violated", "The model does not allow these dynamic_shapes: try torch.export.Dim.AUTO"),
    ("dynamic_shapes", "Give dynamic_shapes one entry for each example input, None for a static one"),
    (
        "not a known type",
        "Have forward return tensors, or tuples, lists and dicts of them. Leave a key-value cache off",
    ),
    ("numpy()", "NumPy cannot be traced: use torch operators there, or show a submodule"),
)
_GENERAL_ADVICE = (
    "Check that the module runs on these inputs. If it does, show a submodule, or try "
    "opscope.show(torch.fx.symbolic_trace(module))"
)


def export(module: nn.Module, options: Options) -> ExportedProgram:
    """Neither the module nor the inputs are changed."""
    if any(nn.parameter.is_lazy(tensor) for tensor in (*module.parameters(), *module.buffers())):
        raise OpscopeError(
            f"{type(module).__name__} has lazy parameters with no shape yet: run it once first"
        )
    args, kwargs = _arguments(module, options.example_inputs)
    try:
        return _export(module, args, kwargs, options.dynamic_shapes)
    except OpscopeError:
        if options.dynamic_shapes is not None or not _lacks_decoder_input(module, args, kwargs):
            raise
    # A tokenizer gives only the encoder's inputs. One token stands for the first step of decoding.
    batch = next(leaf for leaf in pytree.tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor))
    first_step = torch.zeros(len(batch), 1, dtype=torch.long, device=batch.device)
    return _export(module, args, {**kwargs, "decoder_input_ids": first_step}, None)


def _lacks_decoder_input(module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    call = inspect.signature(module.forward).bind(*args, **kwargs)
    return (
        "decoder_input_ids" in call.signature.parameters
        and not {"decoder_input_ids", "decoder_inputs_embeds", "labels"} & call.arguments.keys()
        and _holds_tensor((args, kwargs))
    )


def _holds_tensor(inputs: Any) -> bool:
    return any(isinstance(leaf, torch.Tensor) for leaf in pytree.tree_leaves(inputs))


def _export(module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], shapes: Any) -> ExportedProgram:
    on_meta = any(parameter.is_meta for parameter in module.parameters())
    with quiet(), random_state_restored(), ready_for_inference(module, on_meta):
        try:
            # A ShapesCollection knows the inputs by identity, so it must see them before they are copied.
            if hasattr(shapes, "dynamic_shapes"):
                shapes = shapes.dynamic_shapes(module, args, kwargs)
            copies = _copied((args, kwargs), on_meta)
            return torch.export.export(module, *copies, dynamic_shapes=shapes, strict=False)
        except Exception as error:  # The user's forward may raise anything.
            raise _export_error(module, (args, kwargs), error) from error


def missing_inputs_error(module: nn.Module) -> OpscopeError:
    if hasattr(module, "main_input_name") and module.main_input_name == "input_ids":
        example = 'tokenizer("some text", return_tensors="pt")'
    else:
        example = "torch.randn(1, 3, 224, 224)"
    return OpscopeError(
        f"a PyTorch module has no graph until it is traced, so {_describe_forward(module)} needs example "
        f"inputs: a tensor, a tuple of arguments or a dict of keywords, as in opscope.show(model, {example})"
    )


def _arguments(module: nn.Module, inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The first reading of `inputs` that forward accepts: spread out, else as its one argument."""
    readings: list[tuple[tuple[Any, ...], dict[str, Any]]] = [((inputs,), {})]
    if isinstance(inputs, Mapping):
        readings.insert(0, ((), dict(inputs)))
    elif isinstance(inputs, tuple | list):
        readings.insert(0, (tuple(inputs), {}))
    if isinstance(inputs, tuple) and not hasattr(inputs, "_fields"):
        # A plain tuple always means the arguments; one of the wrong length is a mistake.
        readings.pop()
    signature = inspect.signature(module.forward)
    problems = []
    for args, kwargs in readings:
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            problems.append(str(error))
        else:
            return args, kwargs
    raise OpscopeError(f"the example inputs do not fit {_describe_forward(module)}: {printable(problems[0])}")


def _copied(inputs: Any, on_meta: bool) -> Any:
    """Export takes one tensor that is given twice for one input, and knows no Mapping but dict."""

    def copy(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            return leaf.detach().to("meta" if on_meta else leaf.device, copy=True)
        return _copied(dict(leaf), on_meta) if isinstance(leaf, Mapping) else leaf

    return pytree.tree_map(copy, inputs)


def _describe_forward(module: nn.Module) -> str:
    parameters = inspect.signature(module.forward).parameters
    return printable(f"{type(module).__name__}.forward({', '.join(parameters)})", limit=200)


def _export_error(module: nn.Module, inputs: Any, error: Exception) -> OpscopeError:
    text = str(error)
    said = [line for line in text.splitlines() if line.strip() and not _FOR_TORCH_DEVELOPERS.search(line)]
    cause = [printable(line, limit=400) for line in said[:_LINES_OF_CAUSE]]
    lines = [f"torch.export could not trace {type(module).__name__}. {type(error).__name__}:", *cause]
    # The first frame is our own call.
    frames = traceback.extract_tb(error.__traceback__)[1:]
    frame = next((f for f in reversed(frames) if is_model_code(f.filename) and f.name == "forward"), None)
    if frame is not None:
        lines.append(printable(f"At {frame.filename}:{frame.lineno}: {frame.line}", limit=1000))
    advice = next((advice for phrase, advice in _ADVICE if phrase in text), _GENERAL_ADVICE)
    if not _holds_tensor(inputs):
        advice = (
            'The example inputs hold no torch.Tensor. Give tensors; a tokenizer needs return_tensors="pt"'
        )
    return OpscopeError("\n".join([*lines, f"{advice}."]))
