"""The user's inputs as an array for each input of a model, or seeded random ones."""

import os
import re
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from opscope.analysis.dims import at_assumed_sizes, listed
from opscope.formats.runner import Array
from opscope.ir import Model, OpscopeError, Value
from opscope.ir.errors import WrongTypeError, printable, quoted, suggestion
from opscope.ir.notation import shape_text
from opscope.operators import primitive
from opscope.operators.vocabulary import PLUMBING
from opscope.running.summary import is_numeric, is_whole

_MASK = re.compile("mask", re.IGNORECASE)
_POSITIONS = re.compile("position", re.IGNORECASE)
_LENGTHS = re.compile(r"len(gth)?s?$", re.IGNORECASE)
_MOST_STEPS_TO_A_TABLE = 20


def read_arrays(path: str | os.PathLike[str]) -> dict[str, Array] | list[Array] | Array:
    """An .npz by name, or in order if it was saved with no names, or an .npy."""
    where = printable(os.fsdecode(path), 1000)
    try:
        stored = np.load(os.path.expanduser(path), allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return stored
        with stored:
            arrays = dict(stored)
    except OSError as error:
        raise OpscopeError(f"{where}: the inputs cannot be read: {error.strerror or error}") from None
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise OpscopeError(
            f"{where}: it is not an .npz or .npy file of plain arrays, as numpy.savez writes"
        ) from None
    return list(arrays.values()) if list(arrays) == [f"arr_{at}" for at in range(len(arrays))] else arrays


def feeds_of(model: Model, inputs: Any) -> dict[Value, Any]:
    """`inputs` is a mapping by name, a list or tuple in order, one array, or a file of them."""
    wanted = model.main.inputs
    if isinstance(inputs, str | os.PathLike):
        inputs = read_arrays(inputs)
    if hasattr(inputs, "keys"):
        given = _by_name(model, inputs)
    else:
        is_several = isinstance(inputs, list | tuple) and (len(wanted) != 1 or all(map(_is_array, inputs)))
        items = list(inputs) if is_several else [inputs]
        if len(items) != len(wanted):
            raise OpscopeError(f"{_signature(model)}, and was given {len(items):,}")
        given = dict(zip(wanted, items, strict=True))
    return {value: _fitted(value, given[value]) for value in wanted}


def _is_array(item: Any) -> bool:
    return hasattr(item, "__array__") and not isinstance(item, np.generic)


def _signature(model: Model) -> str:
    names = [value.producer.name for value in model.main.inputs]
    count = f"{len(names):,} input{'' if len(names) == 1 else 's'}"
    return f"{quoted(model.name)} takes {count}" + (f" ({listed(names)})" if names else "")


def _by_name(model: Model, inputs: Mapping[Any, Any]) -> dict[Value, Any]:
    values = {name: value for value in model.main.inputs for name in (value.name, value.producer.name)}
    for name in inputs.keys():  # noqa: SIM118 (not every holder of inputs is a dict)
        if name not in values:
            raise OpscopeError(
                f"{_signature(model)}, and none is {quoted(str(name))}.{suggestion(str(name), values)}"
            )
    given = {values[name]: inputs[name] for name in inputs.keys()}  # noqa: SIM118
    if missing := [value.producer.name for value in model.main.inputs if value not in given]:
        raise OpscopeError(f"{_signature(model)}, and was not given {listed(missing)}")
    return given


def _dtype(value: Value) -> np.dtype[Any]:
    import ml_dtypes

    try:
        return np.dtype(object if value.dtype == "string" else getattr(ml_dtypes, value.dtype, value.dtype))
    except TypeError:
        raise OpscopeError(
            f"the input {quoted(value.name)} is {value.type}, which has no NumPy form"
        ) from None


def _fitted(value: Value, item: Any) -> Any:
    """In the input's dtype, where that loses nothing but precision. Real numbers are quantized if it is."""
    if not value.dtype:
        return item
    what, dtype = f"the input {quoted(value.producer.name)}", _dtype(value)
    try:
        array = np.asarray(item.detach().cpu() if hasattr(item, "detach") else item)
    except (ValueError, TypeError) as error:
        raise WrongTypeError(f"{what} is not an array: {printable(str(error))}") from None
    if is_numeric(array) == (value.dtype == "string"):
        raise WrongTypeError(f"{what} takes {value.type}, not {printable(repr(item), 60)}")
    shape = value.shape
    if shape is not None and (
        len(shape) != array.ndim
        or any(isinstance(dim, int) and dim != size for dim, size in zip(shape, array.shape, strict=True))
    ):
        got = "×".join(map(str, array.shape)) or "a scalar"
        raise OpscopeError(f"{what} takes {shape_text(value) or 'a scalar'}, and got {got}")
    if array.dtype == dtype or not is_whole(np.empty(0, dtype)):
        return array.astype(dtype, order="C", copy=False)
    quantization = value.quantization
    if quantization and len(quantization.scale) == 1 and not is_whole(array):
        steps = np.round(array / quantization.scale[0]) + (quantization.zero_point or (0,))[0]
        return np.clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype, order="C")
    with np.errstate(invalid="ignore"):
        cast = array.astype(dtype, order="C")
    if not np.array_equal(cast, array):
        raise OpscopeError(f"{what} takes {value.dtype}, which cannot hold these {array.dtype.name} numbers")
    return cast


def random_feeds(model: Model) -> dict[Value, Any]:
    """Normal numbers; ones for a mask, rows that exist for an embedding, and zeros for other integers."""
    generator = np.random.default_rng(0)
    feeds: dict[Value, Any] = {}
    sized = at_assumed_sizes(model, None)[1].main.inputs
    for value, shape in zip(model.main.inputs, (it.shape for it in sized), strict=True):
        sizes = tuple(dim for dim in shape or () if isinstance(dim, int))
        if not value.dtype or sizes != shape:
            raise OpscopeError(
                f"opscope cannot make up the input {quoted(value.producer.name)}, "
                f"whose type is {printable(value.type) or 'unknown'}: give the inputs"
            )
        feeds[value] = np.asarray(_random(model, value, sizes, generator, feeds)).astype(_dtype(value))
    return feeds


def _random(
    model: Model,
    value: Value,
    shape: tuple[int, ...],
    generator: np.random.Generator,
    earlier: dict[Value, Any],
) -> Any:
    name, dtype = value.producer.name, _dtype(value)
    if value.dtype == "string":
        return np.full(shape, "text")
    if _MASK.search(name):
        return np.ones(shape)
    if not is_whole(np.empty(0, dtype)):
        return generator.standard_normal(shape)
    if value.quantization or value.dtype in ("uint8", "int8"):
        return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, endpoint=True)
    if _POSITIONS.search(name) and shape:
        return np.broadcast_to(np.arange(shape[-1]), shape)
    if _LENGTHS.search(name):
        return np.full(shape, next((it.shape[1] for it in earlier.values() if it.ndim > 1), 1))
    return generator.integers(0, _rows_picked_from(model, value) or 1, shape)


def _rows_picked_from(model: Model, indices: Value) -> int | None:
    reached = [indices]
    for value in reached:
        for node in value.consumers:
            word = primitive(model, node)
            tables = [it.shape for it in node.inputs if it and it is not value and len(it.shape or ()) == 2]
            if word in ("embedding", "gather") and tables and tables[0] and isinstance(tables[0][0], int):
                return tables[0][0]
            if word in PLUMBING and len(reached) < _MOST_STEPS_TO_A_TABLE:
                reached += node.outputs
    return None
