"""The TensorFlow functions that Keras 2 stores as layers, under the names that `keras.ops` has for them."""

from typing import Any

_OPERATIONS = {
    "AddV2": "Add",
    "Concat": "Concatenate",
    "ConcatV2": "Concatenate",
    "Getitem": "GetItem",
    "MatMul": "Matmul",
    "Mul": "Multiply",
    "Pow": "Power",
    "RealDiv": "TrueDivide",
    "Sub": "Subtract",
    "Swish": "Silu",
    "Truediv": "TrueDivide",
}
_ARGUMENTS = {"shape": "newshape", "perm": "axes", "slice_spec": "key"}


def operation_of(class_name: str, config: dict[str, Any]) -> str | None:
    """None for a real layer."""
    if class_name == "TensorFlowOpLayer":
        name = str(config["node_def"]["op"])
    elif class_name in ("TFOpLambda", "SlicingOpLambda"):
        name = str(config["function"]).rpartition(".")[2].removeprefix("reduce_").title().replace("_", "")
    else:
        return None
    return _OPERATIONS.get(name, name)


def renamed(keywords: dict[str, Any]) -> dict[str, Any]:
    named = {_ARGUMENTS.get(name, name): item for name, item in keywords.items() if name != "name"}
    if "slice_spec" in keywords:
        key = named["key"]
        named["key"] = [*map(_index, key if isinstance(key, list) else [key])]
    return named


def _index(item: Any) -> Any:
    return slice(item.get("start"), item.get("stop"), item.get("step")) if isinstance(item, dict) else item
