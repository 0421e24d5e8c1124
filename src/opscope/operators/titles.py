"""What a node is called: as its format spells it, and as a paper's figure would."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from opscope.ir import Model, Node, Value
from opscope.operators.facts import family
from opscope.operators.primitives import ask, fused_activation, operands, primitive, uniform_attr
from opscope.operators.tables import table_of

NAMES = {
    "relu": "ReLU",
    "relu6": "ReLU6",
    "leaky_relu": "LeakyReLU",
    "prelu": "PReLU",
    "elu": "ELU",
    "selu": "SELU",
    "gelu": "GELU",
    "silu": "SiLU",
    "mish": "Mish",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
    "hardsigmoid": "HardSigmoid",
    "hardswish": "HardSwish",
    "softplus": "Softplus",
    "clip": "Clip",
    "glu": "GLU",
    "softmax": "Softmax",
    "log_softmax": "LogSoftmax",
    "layernorm": "LayerNorm",
    "rmsnorm": "RMSNorm",
    "batchnorm": "BatchNorm",
    "groupnorm": "GroupNorm",
    "instancenorm": "InstanceNorm",
    "l2norm": "L2 normalize",
    "add_layernorm": "Add + LayerNorm",
    "add_rmsnorm": "Add + RMSNorm",
    "embedding_layernorm": "Embedding + LayerNorm",
    "linear": "Linear",
    "matmul": "MatMul",
    "embedding": "Embedding",
    "lstm": "LSTM",
    "gru": "GRU",
    "rnn": "RNN",
    "dot_product": "Scaled dot-product",
    "attention": "Attention",
    "rotary": "Rotary",
    "moe": "Mixture of experts",
    "concat": "Concat",
    "add": "Add",
    "mul": "Mul",
    "sub": "Sub",
    "div": "Div",
    "sum": "Sum",
    "topk": "Top-k",
    "slice": "Slice",
    "split": "Split",
    "pad": "Pad",
    "mean": "Mean",
    "resize": "Resize",
}
_MOST_LISTED = 3
_POOLS = {"max": "MaxPool", "av": "AvgPool", "sum": "SumPool"}
# `x2`, or a kernel's own parameter, tells less than the end of the weight's name.
_BLANK_SLOT = re.compile(r"|x\d|other|[lr]hs|.*\..*")


@dataclass(frozen=True)
class Wording:
    heading: str
    detail: str = ""


def title(model: Model, node: Node) -> str:
    """`conv2d` for `aten.conv2d.default`. An input, an output or a constant goes by its name."""
    return shared_title(model, node) or node.name or node.op or node.kind


def shared_title(model: Model, node: Node) -> str:
    """The title of all nodes like this one. Empty where each goes by its own name."""
    if node.kind in ("input", "output", "constant") or (node.kind == "call" and node.regions):
        return ""
    if node.kind == "item" and "index" in node.attrs:
        return f".{node.attrs['index']}"
    return table_of(model).vocabulary.short_name(node.callee or node.op)


def wording(model: Model, node: Node) -> Wording:
    """Like `Conv 3×3 / 2` and `+ ReLU6`. The heading is `shared_title` where a figure has no better word."""
    word = primitive(model, node)
    if word == "conv":
        heading = _convolution_heading(model, node)
    elif word == "pool":
        heading = _pool_heading(model, node)
    elif word == "gather" and family(model, node) == "embedding":
        heading = NAMES["embedding"]
    else:
        heading = NAMES.get(word, "")
    activation = fused_activation(model, node) if word else ""
    return Wording(heading or shared_title(model, node), added([activation]))


def added(words: Iterable[str]) -> str:
    """Like `+ BatchNorm + ReLU`."""
    return " ".join(f"+ {NAMES.get(word, word)}" for word in words if word)


def listed(model: Model, nodes: Iterable[Node]) -> str:
    """The most frequent operators, like `Mul, Add, cumsum, …`."""
    counts = Counter(wording(model, node).heading or title(model, node) for node in nodes)
    names = [name for name, _ in counts.most_common(_MOST_LISTED)]
    return ", ".join(names + ["…"] * (len(counts) > _MOST_LISTED))


def slot_roles(node: Node) -> list[str]:
    """The names of a node's operand slots, with those left empty that tell nothing."""
    return ["" if _BLANK_SLOT.fullmatch(name) else name for name in node.input_names]


def named_role(value: Value) -> str:
    """`weight` or `bias`, if a value's name ends so."""
    return "weight" if value.name.endswith("weight") else "bias" if value.name.endswith("bias") else ""


def is_depthwise(model: Model, node: Node) -> bool:
    """Whether a convolution has a group for each of its several input channels."""
    groups, layout = uniform_attr(model, node, "Num groups"), uniform_attr(model, node, "Data format")
    if not groups or groups < 2:
        return False
    data, weight, *_ = *operands(model, node, "conv"), None, None
    axis = (layout or "").find("C")
    if isinstance(data, Value) and data.shape and 0 <= axis < len(data.shape) == len(layout):
        channels = data.shape[axis]
        if isinstance(channels, int):
            return bool(channels == groups)
    return axis == 1 and isinstance(weight, Value) and (weight.shape or ())[1:2] == (1,)


def _convolution_heading(model: Model, node: Node) -> str:
    groups = uniform_attr(model, node, "Num groups") or 1
    if ask(model, node, lambda it, op: it.is_transposed(op)):
        name = "Transposed conv"
    elif ask(model, node, lambda it, op: it.is_separable(op)):
        name = "Separable conv"
    else:
        name = "Depthwise conv" if is_depthwise(model, node) else "Grouped conv" if groups > 1 else "Conv"
    window = ask(model, node, lambda it, op: it.window(op))
    heading = name + _sliding(model, node, window)
    dilations = ask(model, node, lambda it, op: it.dilations(op)) or [1]
    return heading if set(dilations) == {1} else f"{heading}, dilated {_steps(dilations)}"


def _pool_heading(model: Model, node: Node) -> str:
    spelling = (ask(model, node, lambda it, op: it.pooling(op)) or "").lower()
    name = next((name for sign, name in _POOLS.items() if sign in spelling), "")
    if not name:
        return ""
    if "adaptive" in spelling:
        sizes = ask(model, node, lambda _, op: op.integers("output_size"))
        return f"Global {name}" if sizes and set(sizes) == {1} else f"Adaptive {name}"
    if "global" in spelling:
        return f"Global {name}"
    window, data = uniform_attr(model, node, "Window size"), next(iter(node.inputs), None)
    shape = data.shape if data is not None else None
    if window and shape and max(window) > 1 and window in (list(shape[2:]), list(shape[1:-1])):
        result = node.outputs[0].shape if node.outputs else None
        if result and sum(size != 1 for size in result[1:]) < 2:
            return f"Global {name}"
    return name + _sliding(model, node, window)


def _sliding(model: Model, node: Node, window: list[int] | None) -> str:
    strides = uniform_attr(model, node, "Strides") or [1]
    # A single number would not read as a size.
    size = f"{'1d' * (len(window) == 1)} {'×'.join(map(str, window))}" if window else ""
    return size if set(strides) == {1} else f"{size} / {_steps(strides)}"


def _steps(steps: list[int]) -> str:
    return str(steps[0]) if len(set(steps)) == 1 else "×".join(map(str, steps))
