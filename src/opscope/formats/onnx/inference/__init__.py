"""The type of every value, from the inputs' types, with symbolic dimensions.

The common operators have rules here, which run once for each distinct case, so a repeated block costs a
look-up a node; the others go to onnx-shape-inference. A node that cannot be inferred loses only its own
shapes. No weight is read but inline ones of a few elements, and the work is at most linear in the model.
"""

from typing import TypeVar

from opscope.formats.onnx.inference.stored import is_hidden, shown
from opscope.formats.onnx.inference.walk import Inference
from opscope.formats.onnx.source import Source
from opscope.ir import Model, Node
from opscope.ir.expressions import names_in
from opscope.operators.resizing import carry_sizes

T = TypeVar("T")


def infer_types(model: Model) -> None:
    """Fill in the values of a model that was just read. A function's get what holds for all of its calls."""
    source: Source = model._source
    replaced = _write_types(model, Inference(model, trusts_stored=True))
    source.replaced_symbols.update(name for dim in replaced for name in names_in(dim))


def infer_again(model: Model) -> dict[Node, str]:
    if model._source is None:
        carry_sizes(model)
        return {}
    inference = Inference(model, trusts_stored=False)
    _write_types(model, inference)
    return inference.misfits


def _write_types(model: Model, inference: Inference) -> set[str]:
    """Gives the symbolic dimensions of the shapes that were replaced."""
    replaced = set()
    for value, facts in inference.infer().items():
        if value is None or facts is None:
            continue
        inferred, stored = facts[:3], (value.dtype, value.shape, value._type)
        if inferred != stored:
            replaced.add(value.shape)
            value.dtype, value.shape, value._type = shown(inferred, stored)
    model._taken = _agreed(inference.taken)
    model._turns = {id: turns for id, turns in _agreed(inference.turns).items() if not is_hidden(turns)}
    return {dim for shape in replaced for dim in shape or () if isinstance(dim, str)}


def _agreed(visits: dict[str, set[T | None]]) -> dict[str, T]:
    return {id: only for id, (only, *others) in visits.items() if only is not None and not others}
