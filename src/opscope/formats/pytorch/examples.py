"""The ways to read what a user gives as inputs: arguments, keywords, shapes, arrays."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils import _pytree as pytree

from opscope.formats.pytorch.tree import ModuleTree
from opscope.ir import OpscopeError
from opscope.ir.errors import printable


@dataclass(frozen=True, eq=False)
class Example:
    """One way to call a model. Several are tried in turn, until one runs."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    # The tensors among them whose values and dtype we chose.
    made_up: tuple[torch.Tensor, ...] = ()
    is_guess: bool = False
    # If this fails too, its failure is more telling than those of the examples before it.
    is_likelier: bool = False

    @property
    def notices(self) -> tuple[str, ...]:
        count = len(tensors_in((self.args, self.kwargs)))
        return (f"Input{'s' * (count > 1)} assumed: {self.describe()}",) if self.is_guess else ()

    def describe(self) -> str:
        named = [*(("", value) for value in self.args), *self.kwargs.items()]
        texts = (
            f"{name} {'×'.join(map(str, each.shape))}" for name, value in named for each in tensors_in(value)
        )
        return ", ".join(text.strip() for text in texts)


class Maker:
    """Makes inputs that suit a model's weights, without touching the random state."""

    def __init__(self, source: Any) -> None:
        weight = next((each for each in ModuleTree(source).parameters() if each.is_floating_point()), None)
        self.has_weights = weight is not None
        is_usual = weight is not None and weight.dtype.itemsize > 1
        self.dtype = weight.dtype if weight is not None and is_usual else torch.get_default_dtype()
        # For a model on the meta device they have values all the same, which it may read.
        self.device = torch.device("cpu") if weight is None or weight.is_meta else weight.device
        self._generator = torch.Generator().manual_seed(0)

    def floats(self, *shape: int) -> torch.Tensor:
        # From 0 to 1, so that they may be probabilities, or be cast to indices.
        return torch.rand(shape, generator=self._generator, device="cpu").to(self.device, self.dtype)

    def integers(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(values, dtype=torch.long, device=self.device)

    def for_argument(self, name: str, shape: Any) -> torch.Tensor:
        if name == "attention_mask" or name.endswith("_ids"):
            return self.integers(np.full(tuple(shape), name != "token_type_ids"))
        return self.floats(*shape)

    def from_array(self, array: np.ndarray[Any, Any]) -> torch.Tensor:
        tensor = torch.from_numpy(array.copy()).to(self.device)
        # NumPy's floats are doubles unless its user took care.
        return tensor.to(self.dtype) if tensor.is_floating_point() and self.has_weights else tensor


def examples_of(source: Any, inputs: Any) -> list[Example]:
    """What is given is first taken as it is, so numbers that `forward` accepts are never a shape."""
    problems: list[str] = []
    literal = _bound(source, inputs, problems)
    examples = [literal] if literal else []
    leaves = pytree.tree_leaves(_as_dict(inputs), is_leaf=_is_shape)
    if any(map(_is_array, leaves)):
        converted = pytree.tree_map_only(_is_array, Maker(source).from_array, _as_dict(inputs))
        examples[:0] = filter(None, [_bound(source, converted, problems)])
    elif any(map(_is_shape, leaves)) and (shaped := _from_shapes(source, inputs, problems)):
        shaped = replace(shaped, is_likelier=not tensors_in(inputs))
        examples.insert(len(examples) if isinstance(source, nn.Module) or tensors_in(inputs) else 0, shaped)
    # Export takes no Mapping but dict, so a model may have been given one in place of any other.
    if literal and any(
        isinstance(leaf, Mapping) for leaf in pytree.tree_leaves((literal.args, literal.kwargs))
    ):
        examples.append(Example(*pytree.tree_map(_as_dict, (literal.args, literal.kwargs))))
    if not examples:
        raise OpscopeError(
            f"the example inputs do not fit {describe_call(source)}: {printable(problems[-1])}"
        )
    return [each for example in examples for each in (example, _with_decoder_input(source, example)) if each]


def with_integers(example: Example, positions: list[int]) -> Example | None:
    """With integers for the made-up floats at those positions among its tensors. None if there are none."""
    tensors, made_up = tensors_in((example.args, example.kwargs)), set(example.made_up)
    chosen = [tensor for at, tensor in enumerate(tensors) if at in positions and tensor in made_up]
    integers = {each: torch.ones_like(each, dtype=torch.long) for each in chosen if each.is_floating_point()}
    if not integers:
        return None
    args, kwargs, now_made_up = pytree.tree_map_only(
        torch.Tensor,
        lambda tensor: integers.get(tensor, tensor),
        (example.args, example.kwargs, example.made_up),
    )
    return replace(example, args=args, kwargs=kwargs, made_up=now_made_up)


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(_as_dict(value)) if isinstance(leaf, torch.Tensor)]


def signature_of(source: Any) -> inspect.Signature:
    function = getattr(source, "forward", source)
    if (schema := getattr(function, "schema", None)) is not None:
        slots = schema.arguments[1:] if isinstance(source, nn.Module) else schema.arguments
        defaults = [
            slot.default_value if slot.has_default_value() else inspect.Parameter.empty for slot in slots
        ]
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        names = [slot.name.replace(".", "_") for slot in slots]
        return inspect.Signature(
            [inspect.Parameter(name, kind, default=each) for name, each in zip(names, defaults, strict=True)]
        )
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):  # Functions written in C++ have no signature.
        return inspect.signature(lambda *args, **kwargs: None)


def argument_names(source: Any, count: int) -> list[str]:
    """Of so many positional arguments, as export names them."""
    names: list[str] = []
    for name, parameter in signature_of(source).parameters.items():
        is_rest = parameter.kind is parameter.VAR_POSITIONAL
        names += [f"{name}_{at}" for at in range(count)] if is_rest else [name]
    return names[:count]


def title_of(source: Any) -> str:
    if isinstance(source, torch.jit.ScriptModule):
        return str(source.original_name)
    if isinstance(source, partial):
        return title_of(source.func)
    if isinstance(getattr(source, "__self__", None), nn.Module):
        return f"{title_of(source.__self__)}.{source.__name__}"
    if isinstance(source, torch.jit.ScriptFunction):
        return str(source.name)
    name = None if isinstance(source, nn.Module) else getattr(source, "__name__", None)
    return (name or type(source).__name__).strip("<>")


def describe_call(source: Any) -> str:
    name = f"{title_of(source)}.forward" if isinstance(source, nn.Module) else title_of(source)
    return printable(f"{name}({', '.join(signature_of(source).parameters)})", limit=200)


def missing_inputs_error(source: Any, note: str = "") -> OpscopeError:
    is_for_text = getattr(source, "main_input_name", None) == "input_ids"
    example = 'tokenizer("some text", return_tensors="pt")' if is_for_text else "(1, 3, 224, 224)"
    return OpscopeError(
        f"a PyTorch module has no graph until it runs, so {describe_call(source)} needs example inputs: a "
        f"tensor, a shape, a tuple of arguments or a dict of keywords, as in opscope.show(model, {example})."
        + printable(note, limit=400)
    )


def _bound(source: Any, inputs: Any, problems: list[str]) -> Example | None:
    """The first reading of `inputs` that the signature accepts: spread out, else as its one argument."""
    readings = [Example((inputs,), {})]
    if isinstance(inputs, Mapping):
        readings.insert(0, Example((), dict(inputs)))
    elif isinstance(inputs, tuple | list) and not isinstance(inputs, nn.utils.rnn.PackedSequence):
        readings.insert(0, Example(tuple(inputs), {}))
    if isinstance(inputs, tuple) and not hasattr(inputs, "_fields"):
        # A plain tuple always means the arguments; one of the wrong length is a mistake.
        readings.pop()
    signature = signature_of(source)
    refusals = []
    for reading in readings:
        try:
            signature.bind(*reading.args, **reading.kwargs)
        except TypeError as error:
            refusals.append(str(error))
        else:
            return reading
    problems.append(refusals[0])
    return None


def _from_shapes(source: Any, inputs: Any, problems: list[str]) -> Example | None:
    example = _bound(source, (inputs,) if _is_shape(inputs) else inputs, problems)
    if example is None:
        return None
    maker, made_up = Maker(source), []

    def filled(name: str, value: Any) -> Any:
        def tensor(leaf: Any) -> Any:
            if not _is_shape(leaf):
                return leaf
            if min(leaf) < 0:
                raise OpscopeError(f"{tuple(leaf)} is no shape: give each size, with 1 for the batch")
            made_up.append(maker.for_argument(name, leaf))
            return made_up[-1]

        return pytree.tree_map(tensor, value, is_leaf=_is_shape)

    try:
        args = tuple(map(filled, argument_names(source, len(example.args)), example.args))
        kwargs = {name: filled(name, value) for name, value in example.kwargs.items()}
    except (OpscopeError, RuntimeError, MemoryError, ValueError) as error:
        # Numbers that are arguments may be negative, or far too large for a shape.
        problems.append(str(error))
        return None
    return Example(args, kwargs, tuple(made_up))


def _with_decoder_input(source: Any, example: Example) -> Example | None:
    """A tokenizer gives only the encoder's inputs. One token stands for the first step of decoding."""
    call = signature_of(source).bind(*example.args, **example.kwargs)
    tensors = tensors_in((example.args, example.kwargs))
    if (
        "decoder_input_ids" not in call.signature.parameters
        or {"decoder_input_ids", "decoder_inputs_embeds", "labels"} & call.arguments.keys()
        or not tensors
        or not tensors[0].dim()
    ):
        return None
    first_step = torch.zeros(len(tensors[0]), 1, dtype=torch.long, device=tensors[0].device)
    return replace(example, kwargs={**example.kwargs, "decoder_input_ids": first_step}, is_likelier=True)


def _as_dict(inputs: Any) -> Any:
    return dict(inputs) if isinstance(inputs, Mapping) else inputs


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biufc"


def _is_shape(value: Any) -> bool:
    return (
        isinstance(value, tuple | list)
        and len(value) > 0
        and all(isinstance(size, int | np.integer) and not isinstance(size, bool) for size in value)
    )
