"""Recognises what a reader knows by name, from the arithmetic and the shapes. docs/concepts.md lists them.

Small things are found first and become single steps, in which the larger ones are then written.
"""

from opscope.operators.tables import table_of
from opscope.structure.concepts import (
    attention,
    averages,
    experts,
    feedforward,
    formulas,
    layers,
    positions,
    preparing,
    quantized,
    spelled,
)
from opscope.structure.concepts.concept import Concept, Routing
from opscope.structure.concepts.steps import Steps
from opscope.structure.flow import Flow

__all__ = ["Concept", "Routing", "find_concepts"]

_FINDERS = (
    layers.find_linear_layers,
    spelled.find_activations,
    formulas.find_formulas,
    averages.find_stored_statistics,
    averages.find_means,
    layers.find_single_operators,
    layers.name_channel_norms,
    layers.find_convolutions,
    layers.find_activated_norms,
    quantized.find_widened_pools,
    spelled.find_dropouts,
    layers.find_lora,
    positions.find_rotary,
    positions.find_embeddings,
    attention.find_attention,
    feedforward.find_mlps,
    experts.find_experts,
    quantized.add_conversions,
    layers.name_scales,
    preparing.find_preparations,
)


def find_concepts(flow: Flow) -> list[Concept]:
    """Any two are disjoint, or the earlier lies within the later."""
    if table_of(flow.model).is_drawn:
        return []
    steps = Steps(flow)
    for find in _FINDERS:
        find(steps)
    found = [concept for concept in steps.found if concept not in steps.withdrawn]
    return sorted(found, key=lambda concept: len(concept.nodes))
