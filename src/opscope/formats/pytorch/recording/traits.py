"""What the recorder needs to know of an operator, worked out once."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import fx

from opscope.operators.table import words

_READS = words("item is_nonzero _local_scalar_dense equal allclose")
# The tag `dynamic_output_shape` is missing from most operators that are composed of others.
_SIZED_BY_VALUES = words(
    """nonzero nonzero_numpy argwhere masked_select bincount unique_consecutive unique_dim _unique _unique2
    _pack_padded_sequence _pad_packed_sequence"""
)
_OVERLOADS_SIZED_BY_VALUES = words(
    """aten.where.default aten.repeat_interleave.Tensor aten.repeat_interleave.self_Tensor
    aten.tensor_split.tensor_indices_or_sections"""
)
_LAZY_VIEWS = words("conj _conj _neg_view adjoint mH matrix_H")


@dataclass(frozen=True, slots=True)
class Traits:
    # The stem of its nodes' names.
    name: str
    # Positions and names of the arguments that it writes to.
    written: tuple[tuple[int, str], ...]
    # It gives a Python number from a tensor's values.
    reads: bool
    may_be_sized_by_values: bool
    is_random: bool
    # Outside training it returns its operand, where export has a copy.
    is_dropout: bool
    # Its result is only flagged as conjugate or negative, and a real run copies it before the next use.
    is_lazy_view: bool
    # It is no part of the computation.
    is_ignored: bool


@cache
def traits_of(operator: Any) -> Traits:
    if isinstance(operator, torch._ops.HigherOrderOperator):
        return Traits(operator.__name__, (), False, False, False, False, False, False)
    name = operator.overloadpacket.__name__
    written = tuple(
        (at, slot.name)
        for at, slot in enumerate(operator._schema.arguments)
        # The schemas of normalization do not say that it updates its statistics in training.
        if (slot.alias_info is not None and slot.alias_info.is_write) or slot.name.startswith("running_")
    )
    return Traits(
        fx.Graph()._target_to_str(name),
        written,
        name in _READS,
        name in _SIZED_BY_VALUES
        or str(operator) in _OVERLOADS_SIZED_BY_VALUES
        or name in ("index", "one_hot"),
        torch.Tag.nondeterministic_seeded in operator.tags,
        name == "dropout",
        name in _LAZY_VIEWS,
        operator.namespace in ("profiler", "prim") or name == "_has_compatible_shallow_copy_type",
    )


def sizing_operands(traits: Traits, args: tuple[Any, ...]) -> list[torch.Tensor]:
    """The operands whose values decide the size of the result."""
    if traits.name == "index":
        return [each for each in args[1] if each is not None and each.dtype in (torch.bool, torch.uint8)]
    if traits.name == "one_hot" and args[1:] not in ((), (-1,)):
        return []
    tensors = [each for each in args if isinstance(each, torch.Tensor)]
    return tensors[:1] if traits.name == "bincount" else tensors[-1:]
