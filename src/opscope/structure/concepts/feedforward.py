"""Linear layers with activations between them, and the gated form."""

from opscope.operators.titles import NAMES
from opscope.operators.vocabulary import ACTIVATIONS
from opscope.structure.concepts.concept import Concept
from opscope.structure.concepts.patterns import data, either, match, op
from opscope.structure.concepts.steps import Step, Steps

GATES = {"silu": "SwiGLU", "gelu": "GeGLU", "relu": "ReGLU", "sigmoid": "GLU"}
_BETWEEN_LAYERS = ACTIVATIONS | {"square", "layernorm", "batchnorm", "activated_norm"}
_ACTIVATION = " ".join(ACTIVATIONS)

_BOTH = op("linear", data("x"), name="both")
_HALF = either(op("slice", op("split", _BOTH)), op("slice split", _BOTH))
_GATE = op(_ACTIVATION, op("linear", data("x")), name="gate")
_PRODUCT = either(
    op("mul", either(_GATE, op("square", _GATE, name="squared")), op("linear", data("x"))),
    op("mul", op(_ACTIVATION, _HALF, name="gate"), _HALF),
    op("glu", _BOTH),
)
_GATED = op("linear", either(_PRODUCT, op("layernorm rmsnorm", _PRODUCT)))


def find_mlps(steps: Steps) -> None:
    for last in reversed([*steps.having("linear")]):
        if last.word == "linear" and not _find_gated(steps, last):
            _find_plain(steps, last)


def _find_gated(steps: Steps, last: Step) -> bool:
    if (found := match(_GATED, last)) is None:
        return False
    gate = found.named.get("gate")
    name = GATES.get(gate.word, f"gated {NAMES[gate.word]}") if gate else "GLU"
    name = f"gated {NAMES[gate.word]}²" if gate and "squared" in found.named else name
    detail = _detail(name, [last])
    tags = ("gated_mlp", name.lower()) if name in GATES.values() else ("gated_mlp",)
    concept = Concept("mlp", "MLP", "linear", detail, tags, is_atom=False)
    layers = [step for step in dict.fromkeys(found.steps) if step.word == "linear"]
    return steps.merge(found.steps, "mlp", concept, layers) is not None


def _find_plain(steps: Steps, last: Step) -> None:
    parts, layers, names = [last], [last], []
    while link := _link_before(layers[-1]):
        parts += link
        layers.append(link[-1])
        names.append(_activation_name(link))
    if len(layers) > 1:
        activations = ", ".join(dict.fromkeys(reversed(names)))
        concept = Concept("mlp", "MLP", "linear", _detail(activations, layers[-2::-1]), is_atom=False)
        steps.merge(parts, "mlp", concept, layers[::-1])


def _link_before(layer: Step) -> list[Step]:
    """From a layer back to the one before it, through an activation and perhaps a norm. Empty if none."""
    link: list[Step] = []
    user = layer
    step: Step | None = layer.source
    while step is not None and step.user is user and len(link) < 4:
        link.append(step)
        if step.word == "linear":
            return link if _activation_name(link) else []
        if step.word not in _BETWEEN_LAYERS and not (step.concept and "depthwise" in step.concept.tags):
            break
        user = step
        step = step.source
    return []


def _activation_name(link: list[Step]) -> str:
    words = [step.activation or step.word for step in link]
    name = next((NAMES[word] for word in words if word in ACTIVATIONS), "")
    return f"{name}²" if name and "square" in words else name


def _detail(activation: str, later_layers: list[Step]) -> str:
    widths = [layer.features[0] for layer in later_layers if layer.features]
    if len(widths) != len(later_layers):
        return activation
    shown = str(widths[0]) if len(set(widths)) == 1 else ", ".join(map(str, widths))
    count = f"{len(widths) + 1} layers · " if len(widths) > 1 else ""
    return f"{count}{activation} · {shown} wide"
