"""A stored config as a network. Nothing in it is imported, evaluated or unmarshalled.

The config comes from a file, so any part may be of any type: `files` turns what that raises into an error.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import Any, NamedTuple

import numpy as np

from opscope.formats.keras import legacy
from opscope.formats.keras.network import (
    CUSTOM,
    OPERATION,
    Call,
    Layer,
    Literal,
    Network,
    Tensor,
    is_shape,
    leaves,
    mapped,
)
from opscope.formats.keras.operators import FAMILIES
from opscope.formats.keras.settings import attrs_of, plain
from opscope.formats.keras.storage import Shelf, numbered
from opscope.ir import OpscopeError, Shape
from opscope.ir.errors import quoted
from opscope.ir.limits import check_nesting, check_node_count

_MOST_RESULTS = 10_000
# What a call or a result costs to build, where an attribute or an operand costs one.
_BULK = 16
_KERAS_PACKAGES = ("keras", "tf_keras")


@dataclass(frozen=True)
class _Reference:
    """To a result of a layer's call."""

    layer: str
    call: int
    result: int
    shape: Shape | None = None
    dtype: str = ""


class _Part(NamedTuple):
    layer: Layer
    body: Network | None
    # What the file calls it, if it is used in several places and says so.
    shared_id: Any


def has_layers(entry: dict[str, Any]) -> bool:
    config = entry.get("config")
    if entry.get("class_name") == "Sequential":
        return True
    if not isinstance(config, dict) or not config.get("layers") or not isinstance(config["layers"], list):
        return False
    # A subclass of Sequential starts with an input.
    first = config["layers"][0]
    is_chain = entry.get("class_name") == "Pipeline" or "build_input_shape" in config
    return "output_layers" in config or (
        isinstance(first, dict) and (is_chain or first.get("class_name") == "InputLayer")
    )


class Wiring:
    def __init__(self, config_length: int) -> None:
        # By name and class.
        self._parts: dict[tuple[str, str], _Part] = {}
        self._bulks: dict[Network | None, int] = {None: 0}
        self._allowance = 4 * config_length + 2**21

    def _spend(self, bulk: int) -> None:
        self._allowance -= bulk
        if self._allowance < 0:
            raise OpscopeError("the Keras config describes far more than it holds")

    def _weighed(self, network: Network) -> Network:
        """A nested model is built anew for each call, so a short config can describe a huge graph."""
        bulk = len(network.outputs)
        for call in network.calls:
            bulk += _BULK * (1 + len(call.outputs)) + len(call.layer.attrs) + len(call.layer.weights)
            bulk += sum(1 for _ in leaves([call.args, call.kwargs])) + self._bulks[call.body]
        # The first call of each body is paid for.
        self._spend(bulk - sum(self._bulks[body] for body in {call.body for call in network.calls}))
        self._bulks[network] = bulk
        return network

    def network(self, entry: dict[str, Any], shelf: Shelf, depth: int = 0) -> Network:
        check_nesting(depth, "models")
        config = entry["config"]
        entries = config if isinstance(config, list) else config["layers"]
        check_node_count(len(entries))
        # A layer of the user's own need not put its name in its config.
        counts: Counter[str] = Counter()
        names = [
            _text(each.get("name") or each["config"].get("name") or numbered(each["class_name"], counts))
            for each in entries
        ]
        # Keras numbers the layers of each class as it saves them, and skips operations.
        layers = [
            (name, _text(each["class_name"]))
            for name, each in zip(names, entries, strict=True)
            if _domain(each) != OPERATION
        ]
        shelves = shelf.shelves_of(layers)
        by_name = dict(zip(names, entries, strict=True))
        if len(by_name) < len(entries) and "output_layers" in config:
            raise OpscopeError("two layers of one model have the same name")
        parts = {name: self._part(name, each, shelves.get(name), depth) for name, each in by_name.items()}
        if "output_layers" in config:
            return self._weighed(_functional(config, by_name, parts, self._spend))
        return self._weighed(_sequential(entry, entries, [parts[name] for name in names]))

    def _part(self, name: str, entry: dict[str, Any], shelf: Shelf | None, depth: int) -> _Part:
        config, op = entry["config"], _text(entry["class_name"])
        shared_id, earlier = entry.get("shared_object_id"), self._parts.get((name, op))
        # What several models share is stored with the first, whose entry may have no id.
        is_again = shared_id is not None or (shelf is not None and shelf.is_absent)
        if earlier and is_again and earlier.shared_id in (None, shared_id):
            if shelf is not None:
                # A legacy file stores its weights again.
                shelf.weights_of(earlier.layer)
            return earlier
        if has_layers(entry):
            part = _Part(Layer(name, op, "", {}), self.network(entry, shelf or Shelf(), depth + 1), shared_id)
        elif operation := legacy.operation_of(op, config):
            part = _Part(Layer(name, operation, OPERATION, {}), None, shared_id)
        else:
            layer = Layer(name, op.rpartition(">")[2], _domain(entry), attrs_of(config))
            layer.weights = shelf.weights_of(layer) if shelf else []
            for weight in layer.weights:
                weight.is_frozen = config.get("trainable") is False
            part = _Part(layer, None, shared_id)
        self._parts[name, op] = part
        return part


def _text(item: Any) -> str:
    if not isinstance(item, str):
        raise TypeError(f"a name is a {type(item).__name__}")
    return item.encode(errors="replace").decode()


def _domain(entry: dict[str, Any]) -> str:
    module = entry.get("module", "")
    if module == "":
        return _legacy_domain(_text(entry["class_name"]), entry["config"])
    if module is None or module.partition(".")[0] not in _KERAS_PACKAGES:
        return CUSTOM
    return OPERATION if ".ops" in module else ""


def _legacy_domain(op: str, config: Any) -> str:
    """Legacy files name no module. An operation has no `trainable`, nor has a layer that leaves it out."""
    if f"ops.{op}" in FAMILIES and "trainable" not in config:
        return OPERATION
    # Many write an `Attention` of their own.
    return CUSTOM if ">" in op or (op == "Attention" and "use_scale" not in config) else ""


def _shape(item: Any) -> Shape | None:
    """None for anything but one tensor's."""
    sizes = plain(item)
    return tuple(sizes) if isinstance(sizes, list) and is_shape(sizes) else None


def _input(config: dict[str, Any]) -> Tensor:
    dtype = plain(config.get("dtype"))
    return Tensor(
        _shape(config.get("batch_shape") or config.get("batch_input_shape")), _text(dtype or "float32")
    )


def _built_for(entry: dict[str, Any]) -> Shape | None:
    return _shape((entry.get("build_config") or {}).get("input_shape"))


def _sequential(model: dict[str, Any], entries: list[Any], parts: list[_Part]) -> Network:
    if not entries:
        raise OpscopeError("the model has no layers")
    has_input = entries[0]["class_name"] == "InputLayer"
    first = last = _input(entries[0]["config"])
    if first.shape is None:
        stated = model["config"].get("build_input_shape") if isinstance(model["config"], dict) else None
        first.shape = _shape(stated) or _built_for(model)
    calls, seen = [], set()
    for entry, part in list(zip(entries, parts, strict=True))[has_input:]:
        # A layer that is used twice was built for its first use.
        if "shared_object_id" not in entry and part.layer not in seen:
            last.built_for = _built_for(entry)
        seen.add(part.layer)
        calls.append(Call(part.layer, [last], {}, [last := Tensor()], part.body))
    name = parts[0].layer.name if has_input else "input"
    return Network({first: name}, calls, [("output", last)])


def _decoded(item: Any, is_legacy: bool) -> Any:
    """An argument, with references for its tensors."""
    if isinstance(item, list):
        if is_legacy and len(item) in (3, 4) and isinstance(item[0], str) and type(item[1]) is int:
            return item[2] if item[0] == "_CONSTANT_VALUE" else _reference(item[:3])
        return [_decoded(part, is_legacy) for part in item]
    if not isinstance(item, dict):
        return item
    kind, config = item.get("class_name"), item.get("config", {})
    if kind == "__keras_tensor__":
        return _reference(config["keras_history"], _shape(config["shape"]), _text(config["dtype"]))
    if kind in ("__tensor__", "__numpy__"):
        array = np.array(config["value"])
        if array.dtype.kind in "biuf":
            return Literal(array.astype(config["dtype"]) if config["dtype"] in np.sctypeDict else array)
    if kind == "__slice__":
        return slice(config.get("start"), config.get("stop"), config.get("step"))
    if kind == "__ellipsis__":
        return ...
    if kind == "__tuple__":
        return _decoded(config["value"] if "value" in config else item.get("items", config), is_legacy)
    return plain(item) if kind else {key: _decoded(part, is_legacy) for key, part in item.items()}


def _reference(history: Any, shape: Shape | None = None, dtype: str = "") -> _Reference:
    layer, call, result = history
    if type(call) is not int or type(result) is not int or not 0 <= result < _MOST_RESULTS:
        raise ValueError("a tensor's place is no number of a result")
    return _Reference(_text(layer), call, result, shape, dtype)


def _arguments(node: Any) -> tuple[list[Any], dict[str, Any]]:
    if isinstance(node, dict) and "args" in node:
        return list(_decoded(node["args"], False)), dict(_decoded(node.get("kwargs", {}), False))
    # Keras 2 gives each tensor of the first argument a copy of the keyword arguments.
    first = (
        node
        if isinstance(node, list) and isinstance(node[0], str)
        else next(iter(node.values() if isinstance(node, dict) else node))
    )
    kwargs = first[3] if len(first) == 4 and isinstance(first[3], dict) else {}
    given = _decoded(node, True)
    return [given[0] if isinstance(given, list) and len(given) == 1 else given], dict(_decoded(kwargs, True))


def _references(item: Any) -> list[_Reference]:
    return [leaf for leaf in leaves(item) if isinstance(leaf, _Reference)]


def _functional(
    config: dict[str, Any], entries: dict[str, Any], parts: dict[str, _Part], spend: Callable[[int], None]
) -> Network:
    check_node_count(sum(len(entry["inbound_nodes"]) for entry in entries.values()))
    inputs = {
        name: _input(entry["config"])
        for name, entry in entries.items()
        if entry["class_name"] == "InputLayer"
    }
    calls: dict[tuple[str, int], Call] = {}
    for name, entry in entries.items():
        for number, node in enumerate(() if name in inputs else entry["inbound_nodes"]):
            args, kwargs = _arguments(node)
            if legacy.operation_of(entry["class_name"], entry["config"]):
                kwargs = legacy.renamed(kwargs)
            calls[name, number] = Call(parts[name].layer, args, kwargs, [], parts[name].body)
    starts, ends = (_decoded(config[side], True) for side in ("input_layers", "output_layers"))
    uses = {key: _references([call.args, call.kwargs]) for key, call in calls.items()}

    # A nested model's own construction counts as its first call: always in Keras 2, and in Keras 3 only
    # where a Functional one gives an output.
    is_legacy = any(isinstance(node, list) for entry in entries.values() for node in entry["inbound_nodes"])
    from_zero = {it.layer for each in (*uses.values(), _references(ends)) for it in each if it.call == 0}

    def source_of(reference: _Reference, is_end: bool = False) -> tuple[str, int]:
        name = reference.layer
        is_nested = name in parts and parts[name].body is not None
        if is_legacy:
            is_shifted = is_nested and name not in from_zero
        else:
            is_shifted = (
                is_nested and is_end and reference.call > 0 and "output_layers" in entries[name]["config"]
            )
        key = (name, reference.call - is_shifted)
        if name not in inputs and key not in calls:
            raise OpscopeError(f"the config uses a result of {quoted(name)}, which nothing defines")
        return key

    def tensor_of(item: Any, is_end: bool = False) -> Any:
        if not isinstance(item, _Reference):
            return item
        if item.layer in inputs:
            return inputs[item.layer]
        outputs = calls[source_of(item, is_end)].outputs
        spend(missing := max(0, item.result + 1 - len(outputs)))
        outputs += [Tensor() for _ in range(missing)]
        if item.dtype:
            outputs[item.result].shape, outputs[item.result].dtype = item.shape, item.dtype
        return outputs[item.result]

    order = _in_order(uses, source_of)
    for call in map(calls.__getitem__, order):
        call.args, call.kwargs = mapped(call.args, tensor_of), mapped(call.kwargs, tensor_of)
    names = sorted(ends) if isinstance(ends, dict) and len(ends) == len(_references(ends)) else None
    outputs = [
        (names[at] if names else "output", tensor_of(end, True)) for at, end in enumerate(_references(ends))
    ]
    return Network(
        {inputs[it.layer]: it.layer for it in _references(starts)}, [calls[key] for key in order], outputs
    )


def _in_order(
    uses: dict[tuple[str, int], list[_Reference]], source_of: Callable[[_Reference], tuple[str, int]]
) -> list[tuple[str, int]]:
    """That of the config, but for the later calls of a shared layer."""
    keys = list(uses)
    waiting = [{source_of(reference) for reference in uses[key]} & uses.keys() for key in keys]
    users = defaultdict(list)
    for at, sources in enumerate(waiting):
        for source in sources:
            users[source].append(at)
    ready, order = [at for at, sources in enumerate(waiting) if not sources], []
    while ready:
        order.append(key := keys[heappop(ready)])
        for user in users[key]:
            waiting[user].remove(key)
            if not waiting[user]:
                heappush(ready, user)
    if len(order) < len(keys):
        stuck = next(key for key, sources in zip(keys, waiting, strict=True) if sources)
        raise OpscopeError(f"the layers form a cycle, which {quoted(stuck[0])} is in or follows")
    return order
