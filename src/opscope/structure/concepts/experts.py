"""A mixture of experts: a router picks the top few, and their results are weighted and summed.

The experts may be one stack of weights, or a layer each that runs on all tokens or on its own.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from heapq import heappop, heappush
from itertools import islice

from opscope.ir import Node, Value
from opscope.operators.parameters import count_elements
from opscope.operators.reading import UnknownError
from opscope.operators.titles import NAMES
from opscope.operators.vocabulary import ACTIVATIONS
from opscope.structure.concepts.concept import Concept, Routing
from opscope.structure.concepts.constants import shape_of
from opscope.structure.concepts.feedforward import GATES
from opscope.structure.concepts.steps import Step, Steps, by_position

_SCORING = frozenset({"softmax", "sigmoid", "add", "mul", "div", "where", "sqrt", "softplus", "log_softmax"})
_ON_WEIGHTS = _SCORING | {"sum", "gather", "concat", "abs", "sub", "clip"}
_LAYERS = ("linear", "mlp")
_PRODUCTS = ("matmul", "einsum", "grouped_matmul")
_MOST_MEETINGS = 6
_STOPS = ("dot_product", "attention", "conv", "input", "moe", "control")
_MOST_STEPS_FOR_EACH = 48


def find_experts(steps: Steps) -> None:
    for step in steps.having("moe"):
        if step.concept is None:
            _fused(steps, step)
    # Where groups of experts are chosen first, the last choice is that of the experts.
    for choice in reversed([*steps.having("topk", "argmax", "max")]):
        if _chooses(choice):
            _spelled_out(steps, choice)


def _chooses(step: Step) -> bool:
    return step.word in ("topk", "argmax") or (step.word == "max" and len(step.node.outputs) == 2)


def _concept(routing: Routing, detail: str) -> Concept:
    title = f"{routing.count} experts, top {routing.chosen}"
    return Concept("moe", title, "linear", detail, ("mixture_of_experts",), is_atom=False, routing=routing)


def _router(scoring: str, chosen: int) -> Concept:
    return Concept("router", "Router", "linear", f"{scoring}, top {chosen}".removeprefix(", "))


def _params(steps: Steps, weights: list[Node]) -> int:
    return sum(count_elements(steps.model, node) or 0 for node in weights)


def _fused(steps: Steps, step: Step) -> None:
    with suppress(UnknownError):
        experts = steps.vocabulary.experts(steps.reading(step))
        params = _params(steps, steps.constants.weights_behind(experts.weights))
        concept = _concept(Routing(experts.count, experts.chosen, params), NAMES["moe"])
        scores = step.args[1]
        if scores is not None and scores.word == "linear" and scores.user is step and scores.concept:
            scores.concept.title, scores.concept.tags = "Router", ("router",)
            steps.merge([scores, step], "moe", concept, [step])
        else:
            steps.name(step, concept)


def _spelled_out(steps: Steps, choice: Step) -> None:
    scores = _scores_before(choice)
    if scores is None or scores.features is None or (tokens := scores.source) is None:
        return
    count, chosen = scores.features[1], _chosen(steps, choice)
    if shape_of(choice.values[0])[-1:] not in ((), (count,)) or not 0 < chosen < count:
        return
    meetings = _until_they_meet(scores, choice, _MOST_STEPS_FOR_EACH * (count + 2))
    # Tokens may be weighted before the experts, and then the paths meet early.
    for mixed in islice(meetings, _MOST_MEETINGS):
        router = _routing(scores, choice, mixed)
        rest = [step for step in _with_own_sources(mixed, tokens) if step not in router]
        layers, weights = _expert_layers(steps, rest, count)
        if layers and choice in router:
            break
    else:
        return
    if choice.word != "topk":
        chosen = min(count, sum(map(_chooses, router)))
    experts = _up_to(layers, rest)
    weighting = [step for step in rest if step not in experts]
    scoring = next((step.word for step in router if step.word in ("softmax", "sigmoid")), "")
    kind = _kind_of_experts(experts, layers, weights)
    groups = [
        (_router(scoring, chosen), [*router], [scores, choice]),
        (Concept("experts", f"experts × {count}", "linear", kind, is_atom=False), [*experts], layers),
        (Concept("weighted_sum", "Weighted sum", "elementwise"), weighting, weighting[-1:]),
    ]
    shared = _shared_expert(mixed[-1], tokens)
    routing = Routing(count, chosen, _params(steps, weights))
    concept = _concept(routing, NAMES["moe"] + ", and a shared one" * bool(shared))
    for inner, _, core in groups:
        inner.core = tuple(node for step in core for node in step.core)
    inner_nodes = [steps.nodes_of(members) for _, members, _ in groups]
    if steps.merge([*router, *rest, *shared], "moe", concept, [scores, choice, *layers], may_leak=True):
        for (inner, _, _), nodes in zip(groups, inner_nodes, strict=True):
            if nodes:
                steps.record(inner, nodes)


def _scores_before(choice: Step) -> Step | None:
    reached = [arg for arg in choice.args[:1] if arg]
    for step in reached:
        if step.word == "linear":
            return step
        if step.word in _SCORING and len(reached) < 12:
            reached += filter(None, step.args)
    return None


def _chosen(steps: Steps, choice: Step) -> int:
    if choice.word != "topk":
        return 1
    with suppress(UnknownError):
        return steps.vocabulary.chosen(steps.reading(choice))
    sizes = shape_of(choice.node.outputs[0])[-1:] if choice.node.outputs else ()
    return sizes[0] if sizes and isinstance(sizes[0], int) else 0


def _until_they_meet(scores: Step, choice: Step, most: int) -> Iterator[list[Step]]:
    """The steps that depend on the scores, up to each after the routing that all of them lead to."""
    found: list[Step] = []
    pending = [(scores.position, scores)]
    seen, has_tokens = {scores}, False
    while pending and len(found) < most:
        step = heappop(pending)[1]
        if step.word in _STOPS:
            break
        found.append(step)
        has_tokens |= step is not scores and any(arg is not None and arg not in seen for arg in step.args)
        if not pending and has_tokens and step.position > choice.position and not _goes_on(step, found):
            yield found
        for user in step.users:
            if user not in seen and not _leads_nowhere(user):
                seen.add(user)
                heappush(pending, (user.position, user))


def _leads_nowhere(step: Step) -> bool:
    """Scores are also handed out, for a loss that balances the load."""
    return not step.users or (step.word == "tuple" and all(not user.users for user in step.users))


def _goes_on(step: Step, found: list[Step]) -> bool:
    """Whether the experts are still at work, or their results are still to be weighted or summed."""
    user = step.user
    if step.word in ("split", "slice") or step.word in ACTIVATIONS:
        return True
    if step.word == "gather" and not any(it.word == "mul" for it in found[-3:]):
        return True
    if step.word in _PRODUCTS and user is not None and (user.word in ACTIVATIONS or user.word == "split"):
        return True
    if user is not None and user.word in _PRODUCTS and any(it.word in _PRODUCTS for it in found):
        return step.word not in ("add", "sum", "scatter")
    return user is not None and user.word in ("sum", "scatter") and step.word != "sum"


def _routing(scores: Step, choice: Step, mixed: list[Step]) -> dict[Step, None]:
    """From the scores to the chosen experts and their weights. Sorting the tokens is the experts' work."""
    found = {scores: None}
    for step in mixed[1:]:
        if all(arg is None or arg in found for arg in step.args):
            is_weight = step.word in _ON_WEIGHTS and step.args[0] and "float" in step.node.outputs[0].dtype
            if step.position <= choice.position or is_weight:
                found[step] = None
    return found


def _with_own_sources(parts: list[Step], tokens: Step) -> list[Step]:
    """With the steps after `tokens` that serve only these: experts that run on every token."""
    inside = set(parts)
    seen = {arg for step in parts for arg in step.args if arg and arg not in inside}
    pending = sorted((-step.position, step) for step in seen)
    while pending:
        step = heappop(pending)[1]
        is_own = all(user in inside or _leads_nowhere(user) for user in step.users)
        if step.position > tokens.position and is_own and step.word not in _STOPS:
            inside.add(step)
            for arg in step.args:
                if arg is not None and arg not in seen and arg not in inside:
                    seen.add(arg)
                    heappush(pending, (-arg.position, arg))
    return sorted(inside, key=by_position)


def _expert_layers(steps: Steps, parts: list[Step], count: int) -> tuple[list[Step], list[Node]]:
    """The steps that apply the experts' weights, and those weights. Empty unless they divide by `count`."""
    weights = {
        step: steps.constants.weights_behind(value for node in step.nodes for value in node.inputs)
        for step in parts
    }
    layers = [step for step in parts if step.word in _LAYERS]
    if any(alike % count for alike in Counter(it.concept and it.concept.detail for it in layers).values()):
        return [], []
    if not layers:
        stacked = {
            step: [it for it in weights[step] if shape_of(it.outputs[0])[:1] == (count,)] for step in parts
        }
        if not any(len(shape_of(it.outputs[0])) > 2 for found in stacked.values() for it in found):
            return [], []
        weights = stacked
        layers = [step for step in parts if weights[step]]
    learned = list(dict.fromkeys(node for step in layers for node in weights[step]))
    # The weights of the chosen experts may be picked first, and applied after.
    appliers = (user for step in layers if step.word in ("gather", "embedding") for user in step.users)
    return sorted({*layers, *(it for it in appliers if it in weights)}, key=by_position), learned


def _up_to(layers: list[Step], parts: list[Step]) -> dict[Step, None]:
    wanted = set(layers)
    for step in reversed(parts):
        if not wanted.isdisjoint(step.users):
            wanted.add(step)
    return dict.fromkeys(step for step in parts if step in wanted)


def _kind_of_experts(experts: dict[Step, None], layers: list[Step], weights: list[Node]) -> str:
    if layers[0].concept is not None:
        return layers[0].concept.detail if layers[0].word == "mlp" else ""
    activation = next((step for step in experts if step.word in ACTIVATIONS), None)
    if activation is None:
        return ""
    gate = activation.user
    is_gated = gate is not None and gate.word == "mul" and None not in gate.args
    name = GATES.get(activation.word, "") if is_gated else NAMES[activation.word]
    result: Value = activation.node.outputs[0]
    width = shape_of(result)[-1:]
    stored = {size for node in weights for size in shape_of(node.outputs[0])[1:]}
    return f"{name} · {width[0]} wide" if name and width and width[0] in stored else name


def _shared_expert(result: Step, tokens: Step) -> list[Step]:
    """An MLP that every token goes through, and the addition of its result."""
    addition = result.user
    if addition is None or addition.word != "add":
        return []
    other = next((arg for arg in addition.args if arg is not result), None)
    if other is None or other.user is not addition or other.position <= tokens.position:
        return []
    parts = _with_own_sources([other], tokens)
    is_closed = all(arg is None or arg is tokens or arg in parts for step in parts for arg in step.args)
    return [*parts, addition] if is_closed and any(step.word == "mlp" for step in parts) else []
