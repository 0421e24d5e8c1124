"""The onnx package's own example of each operator, with every size of its data made a symbol."""

import warnings
from functools import cache

import numpy as np
import onnx

from tests.oracle.onnx_runtime import REFUSALS, Oracle

_MOST_SETTINGS = 16


@cache
def operator_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def with_open_sizes(case):
    """The model and its feeds. Short vectors after the first operand, such as axes, become constants."""
    proto, feeds = onnx.ModelProto.FromString(case.model.SerializeToString()), {}
    graph = proto.graph
    del graph.input[:]
    for slot, (info, given) in enumerate(zip(case.model.graph.input, case.data_sets[0][0], strict=True)):
        array = np.asarray(given)
        if slot and array.ndim <= 1 and array.size <= _MOST_SETTINGS:
            graph.initializer.append(onnx.numpy_helper.from_array(array, info.name))
        else:
            symbols = [f"size_{slot}_{axis}" for axis in range(array.ndim)]
            graph.input.append(
                onnx.helper.make_tensor_value_info(info.name, info.type.tensor_type.elem_type, symbols)
            )
            feeds[info.name] = array
    for info in graph.output:
        info.ClearField("type")
    proto.ir_version = min(max(proto.ir_version, 4), 11)
    return proto, feeds


def _is_plain(given):
    return isinstance(given, np.ndarray | np.generic) and given.dtype.kind in "fiub" and given.size > 0


def check_operators(cases, tally):
    for case in cases:
        if all(map(_is_plain, case.data_sets[0][0])):
            proto, feeds = with_open_sizes(case)
            try:
                Oracle(case.name, proto).check(feeds, tally)
            except REFUSALS:
                continue
