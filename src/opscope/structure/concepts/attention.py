"""A dot-product with the projections before it and after it."""

from contextlib import suppress
from dataclasses import replace
from heapq import heappop, heappush

from opscope.operators.reading import UnknownError
from opscope.operators.titles import NAMES
from opscope.operators.vocabulary import NORMS, PLUMBING, Heads
from opscope.structure.concepts.concept import Concept
from opscope.structure.concepts.dot_product import DotProduct, find_dot_products, sight_words
from opscope.structure.concepts.masks import Masks
from opscope.structure.concepts.steps import Step, Steps

_PROJECTIONS = ("linear", "conv")
# Between the two projections of a latent or a shortened key.
_BETWEEN = NORMS | {"l2norm", "slice", "split"}
# Between a projection and the dot-product: heads are cut apart, scaled, turned, and joined to a cache.
_PREPARES = _BETWEEN | {
    "rotary",
    "concat",
    "scatter",
    "gather",
    "repeat",
    "pad",
    "clip",
    "neg",
    "flip",
    "roll",
}
_PREPARES |= {"add", "sub", "mul", "div", "where", "sigmoid", "matmul", "einsum", *PLUMBING}
_KEEPS_TOKENS = NORMS | {"add", "slice", "gather", "pool", "conv", "pad", "mean", "mul", "rotary", "concat"}
_EXITS = ("output", "tuple")
_MOST_STEPS = 96


def find_attention(steps: Steps) -> None:
    masks = Masks(steps)
    heads_of: dict[Step | None, Heads] = {}
    for product in find_dot_products(steps, masks):
        heads_of[product.step] = product.heads
        adapting = masks.adapting(product.step, product.masks)
        masks.note_uses([*product.masks, *(value for step in adapting for value in step.values)])
        _with_projections(steps, product, adapting)
    for step in steps.having("attention"):
        if step.concept is None:
            _fused(steps, step, masks)
    for step in steps.having("concat"):
        _join_heads(steps, step)
        _join_windows(steps, step, [heads_of.get(arg) for arg in step.args])
    masks.name_builders()


def _join_heads(steps: Steps, concat: Step) -> None:
    """As in a textbook, each head may be an attention of its own, on the same tokens."""
    heads = [arg for arg in concat.args if arg and arg.word == "attention" and arg.concept]
    concepts = [head.concept for head in heads if head.concept]
    projection = concat.user
    if len(heads) < max(2, len(concat.args)) or projection is None or projection.word != "linear":
        return
    if len({(it.title, it.detail) for it in concepts}) > 1 or len({head.source for head in heads}) > 1:
        return
    sight = [word for word in concepts[0].detail.split(" · ") if word and word != "1 head"]
    if not any("heads" in word for word in sight):
        whole = replace(concepts[0], detail=" · ".join([f"{len(heads)} heads", *sight]))
        if steps.merge([*heads, concat, projection], "attention", whole, [*heads, projection]):
            for concept in concepts:
                concept.title, concept.tags = "Head", (*concept.tags, "parallel")


def _join_windows(steps: Steps, concat: Step, heads: list[Heads | None]) -> None:
    """The tokens may be cut into windows after the projections, each with a product of all heads."""
    first, projection = next(iter(heads), None), concat.user
    if first is None or not isinstance(first.count, int) or first.count < 2 or heads != [first] * len(heads):
        return
    if len(heads) > 1 and projection is not None and projection.word == "linear":
        products = [arg for arg in concat.args if arg]
        parts = _projected([*products, concat, projection])
        shared = {_first_projection(product.args[0], set(parts)) for product in products}
        if len(shared) == 1 and (query := shared.pop()):
            concept = _concept(first, is_cross=None)
            concept.detail += f" · in {len(products)} parts"
            steps.merge(parts, "attention", concept, [query, *products])


def _fused(steps: Steps, step: Step, masks: Masks) -> None:
    heads = Heads()
    with suppress(UnknownError):
        heads = steps.vocabulary.heads(steps.reading(step))
    concept = _concept(heads, is_cross=None)
    given = [
        value
        for arg, value in zip(step.args[1:], step.values[1:], strict=True)
        if arg and arg.concept is None
    ]
    after = step.user
    if (
        after is not None
        and after.word == "linear"
        and not steps.vocabulary.projects_result(steps.reading(step))
    ):
        steps.merge([step, after], "attention", concept, [step])
    else:
        steps.name(step, concept)
    masks.note_uses(given)


def _with_projections(steps: Steps, product: DotProduct, adapting: list[Step]) -> None:
    ending = _ending(product.step)
    parts = _projected([product.step, *ending])
    inside = set(parts)
    query, key = (_first_projection(side, inside) for side in (product.query, product.key))
    is_cached = product.key is not None and product.key.word == "input"
    if query is None or (key is None and not is_cached):
        return
    heads = product.heads
    width = ending[-1].features[0] if ending and ending[-1].features else None
    if width and isinstance(product.value_size, int) and product.value_size > 0:
        count, rest = divmod(width, product.value_size)
        if count != heads.count and not rest:
            heads = replace(heads, count=count, for_keys=None)
            # An einsum lets several queries share a value without repeating it.
            given = product.value.features[1] if product.value and product.value.features else width
            if given % product.value_size == 0 and 0 < given < width and width % given == 0:
                heads = replace(heads, for_keys=given // product.value_size)
    is_cross = key is None or (key is not query and _kin(query.source).isdisjoint(_kin(key.source)))
    is_cross = is_cross and not heads.is_causal
    core = [*dict.fromkeys([query, key or query]), product.step]
    steps.merge([*parts, *adapting], "attention", _concept(heads, is_cross), core, may_leak=True)


def _concept(heads: Heads, is_cross: bool | None) -> Concept:
    tags = {
        "cross_attention": is_cross,
        "self_attention": is_cross is False,
        "causal": heads.is_causal,
        "windowed": heads.window,
    }
    words = []
    if isinstance(heads.count, int):
        words.append(f"{heads.count} head" + "s" * (heads.count != 1))
        if isinstance(heads.for_keys, int) and heads.for_keys < heads.count:
            words[0] += f", {heads.for_keys} for keys and values"
            tags["grouped_query"] = True
    title = "Cross-attention" if is_cross else NAMES["attention"]
    detail = " · ".join(words + sight_words(heads))
    return Concept("attention", title, "attention", detail, tuple(filter(tags.get, tags)), is_atom=False)


def _ending(product: Step) -> list[Step]:
    """Up to the projection of the result, past a gate or a norm. Empty if there is none."""
    found: list[Step] = []
    step = product
    for _ in range(3):
        users = [user for user in step.users if not _is_exit(user)]
        if len(users) != 1:
            break
        found.append(step := users[0])
        if step.word in _PROJECTIONS:
            return found
        if step.word not in NORMS and step.word not in ("mul", "slice", "reshape"):
            break
    return []


def _is_exit(step: Step) -> bool:
    """Whether it only hands something to the caller, as a cache or as the weights of attention."""
    if step.word in ("concat", "slice", "mean"):
        return all(user.word in _EXITS for user in step.users)
    return step.word in _EXITS


def _projected(seeds: list[Step]) -> list[Step]:
    """The seeds, and the steps that serve only them and are or follow a projection."""
    inside = dict.fromkeys(seeds)
    # Those with a projection between them and the seeds.
    deep: set[Step] = set()
    pending: list[tuple[int, Step]] = []
    seen = set(seeds)

    def look_behind(step: Step) -> None:
        for arg in step.args:
            if arg is not None and arg not in seen:
                seen.add(arg)
                heappush(pending, (-arg.position, arg))

    for seed in seeds:
        look_behind(seed)
    while pending and len(inside) < _MOST_STEPS:
        step = heappop(pending)[1]
        word = step.word
        if word not in _PREPARES and word not in _PROJECTIONS:
            continue
        if not all(user in inside or _is_exit(user) for user in step.users):
            continue
        if any(user in deep or (user.word in _PROJECTIONS and user not in seeds) for user in step.users):
            # A projection straight before another is the end of some other layer.
            is_latent = word in _PROJECTIONS and all(user.word in _BETWEEN for user in step.users)
            if not is_latent and (
                word not in _BETWEEN or any(u in deep and u.word in _PROJECTIONS for u in step.users)
            ):
                continue
            deep.add(step)
        inside[step] = None
        look_behind(step)
    kept = set(seeds)
    for step in reversed([*inside][len(seeds) :]):
        if step.word in _PROJECTIONS or not kept.isdisjoint(step.args):
            kept.add(step)
    return [step for step in inside if step in kept]


def _first_projection(step: Step | None, inside: set[Step]) -> Step | None:
    """The earliest projection on the way back from a query or a key."""
    found = None
    while step is not None and step in inside:
        found = step if step.word in _PROJECTIONS else found
        step = next((arg for arg in step.args if arg in inside), None)
    return found


def _kin(step: Step | None) -> set[Step]:
    """A step, and those of which it is only a normalized, shortened or position-marked form."""
    found = [step] if step else []
    for it in found:
        if len(found) < 6 and it.word in _KEEPS_TOKENS:
            found += [arg for arg in it.args[:1] if arg] if it.word != "add" else _unmarked(it)
    return set(found)


def _unmarked(addition: Step) -> list[Step]:
    """Of tokens plus positions, the tokens: they alone are used elsewhere as they are, and come later."""
    args = [arg for arg in addition.args if arg]
    return [max(args, key=lambda arg: arg.position)] if args else []
