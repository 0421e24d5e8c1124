"""Sizes for the dimensions that StableHLO's types leave as `?`, from those of the inputs."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from opscope.formats.xla import geometry
from opscope.formats.xla.keys import key
from opscope.ir import Dim, Graph, Model, Node, Value, dims
from opscope.ir.constants import small_data
from opscope.ir.limits import MAX_NESTING
from opscope.operators.facts import family
from opscope.operators.reading import Reading, UnknownError

_LONGEST_SHAPE = 16
_ARITHMETIC = {"add": dims.add, "sub": dims.subtract, "mul": dims.multiply, "div": dims.divide_toward_zero}
_ARITHMETIC |= {"max": dims.maximum, "min": dims.minimum}
_SHAPE_SLOTS = {"dynamic_broadcast_in_dim": 1, "dynamic_reshape": 1, "dynamic_iota": 0}
_KEEP_SHAPE = ("convert_element_type", "dynamic_update_slice", "scatter", "rev", "sort", "Sharding")


def infer_again(model: Model) -> dict[Node, str]:
    fill_sizes(model)
    return {}


def fill_sizes(model: Model) -> None:
    if any(None in (value.shape or ()) for node in model.nodes() for value in node.outputs):
        _Sizes(model).fill(model.main)


def _learn(value: Value, sizes: Sequence[Dim] | None) -> None:
    if value.shape and sizes is not None and len(sizes) == len(value.shape):
        shape = tuple(told if own is None else own for own, told in zip(value.shape, sizes, strict=True))
        if shape != value.shape:
            value.shape, value._type = shape, ""


class _Sizes:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._callers = Counter([model.main.name, *(node.callee for node in model.nodes())])
        # The elements of the small integer tensors that shapes are computed in.
        self._contents: dict[Value, list[Dim]] = {}

    def fill(self, graph: Graph, depth: int = 0) -> None:
        for node in graph.nodes:
            if node.regions:
                self._fill_regions(node, depth + 1)
            elif node.callee and self._callers[node.callee] == 1 and depth < MAX_NESTING:
                self._fill_callee(node, self._model.functions[node.callee], depth + 1)
            op = Reading(self._model, node)
            # An operator of a dialect that is not checked may have any operands.
            with suppress(UnknownError, LookupError):
                for value in node.outputs:
                    if node.kind == "op" and None in (value.shape or ()):
                        _learn(value, self._shape(op))
                if len(node.outputs) == 1 and "int" in node.outputs[0].dtype:
                    self._contents[node.outputs[0]] = self._elements(op)[:_LONGEST_SHAPE]

    def _fill_callee(self, call: Node, callee: Graph, depth: int) -> None:
        """Only where it has one caller, as another may bring other sizes."""
        for value, operand in zip(callee.inputs, call.inputs, strict=False):
            _learn(value, operand.shape if operand else None)
        self.fill(callee, depth)
        for value, result in zip(call.outputs, callee.outputs, strict=False):
            _learn(value, result.shape)

    def _fill_regions(self, node: Node, depth: int) -> None:
        is_loop = key(node) == "while"
        for region in node.regions.values():
            for value in region.inputs if is_loop else ():
                for operand in filter(None, node.inputs[value.producer.attrs.get("slot", 0) :][:1]):
                    _learn(value, operand.shape)
            self.fill(region, depth)
        if is_loop:
            for value, source in zip(node.outputs, node.inputs, strict=False):
                _learn(value, source.shape if source else None)
        elif (
            key(node) == "cond"
            and len({tuple(it.shape for it in r.outputs) for r in node.regions.values()}) == 1
        ):
            for value, result in zip(node.outputs, next(iter(node.regions.values())).outputs, strict=False):
                _learn(value, result.shape)

    def _elements(self, op: Reading) -> list[Dim]:
        name = key(op.node)
        if (
            op.node.kind == "constant"
            and (data := small_data(op.node.outputs[0], _LONGEST_SHAPE)) is not None
        ):
            return list(data.ravel().tolist())
        if name == "get_dimension_size":
            return [op.dim(0, op.integer("dimension"))]
        operands = [self._contents[value] for value in op.node.inputs if value is not None]
        if name in ("reshape", "convert_element_type", "concatenate"):
            return [size for operand in operands for size in operand]
        if name in _ARITHMETIC and len(operands) == 2:
            return list(map(_ARITHMETIC[name], *operands))
        raise UnknownError("it is computed at run time")

    def _shape(self, op: Reading) -> Sequence[Dim] | None:
        name, spelled = key(op.node), op.node.op.partition(".")[2]
        if spelled in _SHAPE_SLOTS:
            return self._contents[op.operand(_SHAPE_SLOTS[spelled])]
        if spelled == "real_dynamic_slice":
            starts, ends, steps = (self._contents[op.operand(slot)] for slot in (1, 2, 3))
            return list(map(dims.divide_up, map(dims.subtract, ends, starts), steps))
        if name in _KEEP_SHAPE:
            return op.shape()
        if family(self._model, op.node) in ("elementwise", "activation"):
            shapes = [it.shape for it in op.node.inputs if it and it.shape]
            return [
                next((it for it in sizes if it is not None), None) for sizes in zip(*shapes, strict=False)
            ]
        if name == "dot_general":
            left, right = geometry.side(op, 0), geometry.side(op, 1)
            return [
                *geometry.sizes_at(left.shape, left.batch + left.free),
                *geometry.sizes_at(right.shape, right.free),
            ]
        if name == "transpose":
            return geometry.sizes_at(op.shape(), op.integers("permutation"))
        if name == "concatenate":
            sizes, axis = list(op.shape()), op.integer("dimension")
            for slot in range(1, len(op.node.inputs)):
                sizes[axis] = dims.add(sizes[axis], op.dim(slot, axis))
            return sizes
        if spelled == "reduce":
            return [size for axis, size in enumerate(op.shape()) if axis not in op.integers("dimensions")]
        if spelled == "reduce_window":
            return _slid(
                op, op.shape(), op.integers("window_dimensions"), "base_dilations", "window_dilations"
            )
        if spelled == "convolution":
            batch, _, *space = geometry.sizes_at(op.shape(), geometry.spec(op, "lhs"))
            batch = dims.divide(batch, op.integer("batch_group_count", 1))
            found = [batch, None, *_slid(op, space, geometry.kernel(op), "lhs_dilation", "rhs_dilation")]
            by_axis = dict(zip(geometry.spec(op, "out"), found, strict=False))
            return [by_axis[axis] for axis in range(len(found))]
        if name == "gather":
            picked = (it for axis, it in enumerate(op.shape(1)) if axis != op.integer("index_vector_dim"))
            kept = op.integers("offset_dims", [])
            sizes = list(
                self._contents[op.operand(2)] if spelled == "dynamic_gather" else op.integers("slice_sizes")
            )
            gone = op.integers("collapsed_slice_dims", []) + op.integers("operand_batching_dims", [])
            sliced = (it for axis, it in enumerate(sizes) if axis not in gone)
            return [next(sliced if axis in kept else picked, None) for axis in range(len(op.result()))]
        return None


def _slid(op: Reading, sizes: Sequence[Dim], window: list[int], spread: str, dilation: str) -> list[Dim]:
    """How many places a window takes along each axis."""
    ones = [1] * len(window)
    pads, strides = op.integers("padding", [0, 0] * len(window)), op.integers("window_strides", ones)
    found = []
    for axis, size in enumerate(sizes):
        last = dims.multiply(dims.subtract(size, 1), op.integers(spread, ones)[axis])
        spare = pads[2 * axis] + pads[2 * axis + 1] - (window[axis] - 1) * op.integers(dilation, ones)[axis]
        found.append(dims.add(dims.divide(dims.add(last, spare), strides[axis]), 1))
    return found
