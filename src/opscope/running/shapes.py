"""A model with the shapes that its values really had."""

from collections.abc import Mapping

from opscope.ir import Model
from opscope.ir.copying import copy_model
from opscope.running.records import Place


def with_shapes(
    model: Model, shapes: Mapping[Place, tuple[int, ...]], dtypes: Mapping[Place, str] | None = None
) -> Model:
    """A copy with the same ids, or the model itself if it has them all."""
    if all(place.value_in(model).shape == shape for place, shape in shapes.items()):
        return model
    copy = copy_model(model)
    for place, shape in shapes.items():
        value = place.value_in(copy)
        if value.shape != shape:
            value.shape, value._type = shape, ""
            value.dtype = value.dtype or (dtypes or {}).get(place, "")
    return copy
