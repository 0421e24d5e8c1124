"""A layer's serialized config as a node's attributes."""

from typing import Any

_SAID_ELSEWHERE = ("name", "trainable", "batch_input_shape", "layers", "input_layers", "output_layers")
# Of anything else that a layer holds, such as an initializer, the class says enough.
_WRAPPED = ("layer", "cell", "backward_layer")


def attrs_of(config: dict[str, Any]) -> dict[str, Any]:
    attrs: dict[str, Any] = {}
    for name, item in config.items():
        if name in _SAID_ELSEWHERE or item is None or item == {}:
            continue
        attrs[name] = plain(item)
        if name in _WRAPPED and isinstance(item, dict) and isinstance(item.get("config"), dict):
            attrs |= {f"{name}.{key}": part for key, part in attrs_of(item["config"]).items()}
    if isinstance(cells := config.get("cells"), list) and cells:
        # The result of stacked cells is that of the last.
        attrs["units"] = cells[-1]["config"].get("units")
    if config.get("output_shape_type") == "lambda":
        attrs["output_shape"] = "lambda"
    if config.get("function_type") == "lambda":
        # Keras 2 keeps the marshalled code in a list.
        attrs["function"] = "lambda"
    return attrs


def plain(item: Any) -> Any:
    if isinstance(item, list | tuple):
        return [plain(part) for part in item]
    if not isinstance(item, dict):
        return item
    kind, config = item.get("class_name"), item.get("config")
    if not isinstance(kind, str):
        return {key: plain(part) for key, part in item.items()}
    if kind == "__tuple__":
        return plain(config["value"] if isinstance(config, dict) else item.get("items", config))
    if kind in ("__numpy__", "__tensor__") and isinstance(config, dict):
        return config.get("value")
    if kind.endswith("Policy") and isinstance(config, dict):
        is_quantized = "mode" in config and "source_name" in config
        return (
            f"{config['mode']}_from_{config['source_name']}"
            if is_quantized
            else str(config.get("name", kind))
        )
    return config if kind == "function" and isinstance(config, str) else kind.strip("_")
