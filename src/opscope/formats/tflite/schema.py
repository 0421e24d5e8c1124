"""The tables and enums of a format, from its published bindings."""

import re
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from opscope.formats.options import import_framework

_PACKAGES = {"tflite": "tflite", "circle": "circle_schema"}
# The `tflite` package stops at the schema of 2024. It serves on the systems that LiteRT is not built for.
_NEWEST = "ai_edge_litert.schema_py_generated"
_VECTOR_HELPER = re.compile("(AsNumpy|Length|IsNone)$")
# The bindings give an enum field as a bare number, and do not say which enum it is of.
_FIELDS_BY_ENUM = {
    "ActivationFunctionType": "fused_activation_function",
    "CombinerType": "combiner",
    "CustomOptionsFormat": "composite_attributes_format",
    "FullyConnectedOptionsWeightsFormat": "weights_format",
    "LSHProjectionType": "LSHProjectionOptions.type",
    "LSTMKernelType": "kernel_type",
    "MirrorPadMode": "MirrorPadOptions.mode",
    "Padding": "Conv2DOptions.padding Conv3DOptions.padding DepthwiseConv2DOptions.padding "
    "Pool2DOptions.padding TransposeConvOptions.padding",
    "ReduceWindowFunction": "reduce_function",
    "RngAlgorithm": "algorithm",
    "RoPEMode": "RoPEOptions.mode",
    "StablehloComparisonDirection": "comparison_direction",
    "StablehloComparisonType": "compare_type",
    "StablehloPrecisionConfig": "precision_config",
    "TensorType": "quantized_bias_type in_data_type out_data_type output_type out_type idx_out_type "
    "key_dtype value_dtype",
}
_ENUM_BY_FIELD = {field: enum for enum, fields in _FIELDS_BY_ENUM.items() for field in fields.split()}


@dataclass(frozen=True)
class Field:
    """`name` is the schema's, and `accessor` the bindings' method."""

    name: str
    accessor: str
    is_vector: bool
    enum: dict[int, str]


class Schema:
    def __init__(self, package: str) -> None:
        self._package = package
        self.enum = cache(self._enum)
        self.fields = cache(self._fields)

    def table(self, name: str) -> Any:
        """LiteRT has all its bindings in one module, and the others have a module for each."""
        return getattr(
            import_module(self._package if self._package == _NEWEST else f"{self._package}.{name}"), name
        )

    def _enum(self, name: str) -> dict[int, str]:
        return {code: label for label, code in vars(self.table(name)).items() if not label.startswith("_")}

    def _fields(self, table: str) -> list[Field]:
        methods = [name for name, member in vars(self.table(table)).items() if callable(member)]
        fields = []
        for accessor in methods:
            stem = _VECTOR_HELPER.sub("", accessor)
            if accessor != "Init" and (stem == accessor or stem not in methods):
                name = re.sub("(?<!^)(?=[A-Z])", "_", accessor).lower()
                enum = _ENUM_BY_FIELD.get(f"{table}.{name}") or _ENUM_BY_FIELD.get(name)
                fields.append(
                    Field(name, accessor, f"{accessor}Length" in methods, self.enum(enum) if enum else {})
                )
        return fields


@cache
def load_schema(format: str) -> Schema:
    if format == "tflite" and find_spec(_NEWEST.partition(".")[0]):
        return Schema(_NEWEST)
    package = import_framework(_PACKAGES[format], format)
    # circle_schema has a package for each version of the schema, and names the newest `circle`.
    return Schema((package.circle if format == "circle" else package).__name__)
