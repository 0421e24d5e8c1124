"""What a group does, told from what it holds."""

from collections import Counter, defaultdict
from dataclasses import replace

from opscope.ir import Node
from opscope.operators.facts import family
from opscope.operators.names import most_important
from opscope.operators.primitives import ask
from opscope.operators.titles import NAMES, added, is_depthwise, title, wording
from opscope.operators.vocabulary import ACTIVATIONS, NORMS
from opscope.structure.forms import Forms
from opscope.structure.groups import Child, Group, Label, Stack
from opscope.structure.loops import holds_layers
from opscope.structure.tree import Tree

_SUBLAYERS = frozenset({"attention", "mlp", "moe"})
_EMBEDDINGS = frozenset({"embedding", "position_embedding"})
_NORM_CLASSES = frozenset(NAMES[word] for word in NORMS)
_SHORT = {"mlp": "MLP", "moe": "Mixture of experts"}
_MOST_SUBLAYERS = 4
_MOST_LISTED = 3
_PATCH_CORNERS = 4
_MOST_DESCRIBED = 24
# By the windows of the convolutions on the way through: pointwise, depthwise or full.
_WITH_SKIP = {"pdp": "Inverted residual"}
_WITHOUT_SKIP = {"pdp": "Inverted bottleneck", "dp": "Separable conv", "pfp": "Bottleneck"}


def describe(tree: Tree, forms: Forms, group: Group) -> None:
    label = group.label
    is_told = group.kind in ("scope", "block") or holds_layers(tree, group)
    if label.is_recognised or not is_told or group.size < 2:
        return
    working = [unit for unit in tree.level(group).units if forms.contractions(unit)]
    if not working and group.class_name in _NORM_CLASSES:
        # Its statistics are used elsewhere too, as by a backward pass, so its arithmetic is no unit.
        group.label = Label("", group.class_name, family="normalization", is_atom=True)
        return
    if not label.concept and len(working) == 1 and isinstance(working[0], Group) and _tells_all(working[0]):
        group.label = working[0].label
        return
    if (
        group.bypass
        and len(working) == 1
        and isinstance(working[0], Group)
        and forms.word(working[0]) == "layer"
    ):
        # Attention and an MLP side by side share one skip.
        group.label = replace(working[0].label, tags=("residual",))
        return
    steps = _steps(tree, group)
    words = [forms.word(step) for step in steps]
    if _stacks_in(group) or not 0 < len(steps) <= _MOST_DESCRIBED:
        heading = label.title or ("" if group.name else "Block")
        detail, tint = label.detail or _counted(forms, group), _family(tree, forms, group)
        group.label = replace(label, title=heading, detail=detail, family=label.family or tint)
    elif not label.concept and not _EMBEDDINGS.isdisjoint(words) and _only_embeds(tree, forms, group):
        group.label = _as_embedding(words)
    elif not label.concept and len(steps) <= _MOST_LISTED and (layer := _only_layer(forms, steps)):
        tail = added(word for word in words[1:] if word in ACTIVATIONS | NORMS)
        group.label = Label("", layer.title, tail or layer.detail, layer.family, is_atom=True)
    elif not label.concept and words.count("slice") >= _PATCH_CORNERS and _merges_patches(words):
        group.label = Label("patch_merging", "Patch merging", family="pooling")
    elif sublayers := [step for step in steps if forms.word(step) in _SUBLAYERS]:
        group.label = _with_sublayers(tree, forms, group, steps, sublayers)
    elif label.concept in ("", "residual") and (kinds := _convolutions(tree, forms, steps)):
        group.label = _with_convolutions(forms, group, kinds)
    else:
        listed = label.detail or _listed(tree, [step for step in steps if forms.contractions(step)] or steps)
        heading = label.title or ("" if group.name else "Block")
        group.label = replace(
            label, title=heading, detail=listed, family=label.family or _family(tree, forms, group)
        )


def _tells_all(only: Group) -> bool:
    """Such as a residual block with its first norm outside the skip, or a router with its softmax."""
    return bool(only.bypass) or only.label.concept in ("router", "experts")


def _only_layer(forms: Forms, steps: list[Child]) -> Label | None:
    """That of a layer which nothing follows but its norm or activation."""
    first, *rest = steps
    is_plain = all(forms.word(step) in ACTIVATIONS | NORMS for step in rest)
    return first.label if isinstance(first, Group) and first.label.is_atom and is_plain else None


def _merges_patches(words: list[str]) -> bool:
    return [word for word in words if word != "slice" and word not in NORMS] == ["concat", "linear"]


def _only_embeds(tree: Tree, forms: Forms, group: Group) -> bool:
    """With no product but, at most, the convolution that cuts an image into patches."""
    return [tree.words[node] for node in forms.contractions(group)] in ([], ["conv"])


def _stacks_in(group: Group) -> list[Stack]:
    """Those of blocks, also in its plain modules."""
    stacked = {member for stack in group.stacks for member in stack.members}
    plain = (it for it in group.children if isinstance(it, Group) and it.label.concept in ("", "stage"))
    inner = (stack for module in plain if module not in stacked for stack in _stacks_in(module))
    return [*(stack for stack in group.stacks if not stack.label.is_atom), *inner]


def main_blocks(group: Group) -> tuple[str, list[Group]]:
    """The stacked blocks of the kind that is most of it, and their count, as `6 × Transformer layer`."""
    kinds: defaultdict[str, list[Group]] = defaultdict(list)
    for stack in _stacks_in(group):
        kinds[stack.label.title or stack.members[0].class_name or "Block"] += stack.members
    if not kinds:
        return "", []
    name, members = max(kinds.items(), key=lambda kind: sum(member.size for member in kind[1]))
    return f"{len(members)} × {name}", members


def _counted(forms: Forms, group: Group) -> str:
    count, members = main_blocks(group)
    has_more = sum(len(forms.contractions(member)) for member in members) < len(forms.contractions(group))
    return count and count + " + …" * has_more


def _as_embedding(words: list[str]) -> Label:
    heading = (
        "Patch embedding"
        if "conv" in words
        else "Embedding"
        if "embedding" in words
        else "Position embedding"
    )
    extras = ["position"] * ("position_embedding" in words and heading != "Position embedding")
    return Label(
        "embedding", heading, added([*extras, *(word for word in words if word in NORMS)]), "embedding"
    )


def _steps(tree: Tree, group: Group) -> list[Child]:
    """Its units, with those of the residual blocks and plain modules in it, less their skips."""
    steps: list[Child] = []
    for unit in tree.level(group).units:
        if isinstance(unit, Group) and unit.size > 1 and unit.label.concept in ("", "residual"):
            steps += _steps(tree, unit) if len(steps) <= _MOST_DESCRIBED else [unit]
        elif unit not in group.bypass:
            steps.append(unit)
    return steps


def _with_sublayers(
    tree: Tree, forms: Forms, group: Group, steps: list[Child], sublayers: list[Child]
) -> Label:
    words = [forms.word(step) for step in sublayers]
    names = [_SHORT.get(word) or _heading(tree, step) for word, step in zip(words, sublayers, strict=True)]
    is_alone = sum(len(forms.contractions(step)) for step in steps) == len(forms.contractions(sublayers[0]))
    if is_alone and group.bypass:
        inner = sublayers[0]
        tint = inner.label.family if isinstance(inner, Group) else family(tree.model, inner)
        return replace(group.label, title=_heading(tree, inner), detail="in a residual block", family=tint)
    is_layer = "attention" in words and len(sublayers) <= _MOST_SUBLAYERS and len(set(words)) > 1
    is_layer &= sum(len(forms.contractions(step)) for step in sublayers) > len(forms.contractions(group)) / 2
    if is_layer and group.label.concept in ("", "residual", "fork"):
        detail = " + ".join(
            name if at == 0 or name.isupper() else name.lower() for at, name in enumerate(names)
        )
        tags = (group.label.concept,) if group.label.concept else ()
        return Label("layer", "Transformer layer", detail.replace("mlp", "MLP"), tags=tags)
    listed = _listed(tree, [step for step in steps if forms.contractions(step)])
    return replace(group.label, title=group.label.title or ("" if group.name else "Block"), detail=listed)


def _convolutions(tree: Tree, forms: Forms, steps: list[Child]) -> str:
    """A letter for each convolution on the way through. Empty if there is any other product."""
    letters = ""
    for step in steps:
        if forms.word(step) != "squeeze_excitation":
            for node in forms.contractions(step):
                if tree.words[node] != "conv":
                    return ""
                window = ask(tree.model, node, lambda it, op: it.window(op)) or [0]
                letters += "d" if is_depthwise(tree.model, node) else "p" if max(window) == 1 else "f"
    return letters


def _with_convolutions(forms: Forms, group: Group, kinds: str) -> Label:
    label = replace(group.label, family="convolution")
    count = "Conv" if len(kinds) == 1 else f"{len(kinds)} convs"
    detail = f"{count}, one depthwise" if kinds.count("d") == 1 < len(kinds) else count
    if group.bypass or (forms.has_skip(group) and kinds in _WITH_SKIP):
        return replace(label, title=_WITH_SKIP.get(kinds, label.title), detail=detail)
    has_fork = any(forms.word(child) == "fork" for child in group.children)
    if has_fork and kinds in ("ppf", "pfp"):
        return replace(label, concept="fire", title="Fire module", detail="squeeze, then 2 branches")
    if not has_fork and kinds in _WITHOUT_SKIP:
        return replace(label, title=_WITHOUT_SKIP[kinds], detail=detail)
    if any(forms.word(child) == "concat" for child in group.children):
        detail = f"concat + {detail}"
    return replace(label, title="" if group.name else "Conv block", detail=detail)


def _heading(tree: Tree, step: Child) -> str:
    if isinstance(step, Group):
        if step.label.title or step.size > 1:
            return step.label.title or step.name
        step = next(node for node in step.nodes if node not in tree.plumbing)
    return wording(tree.model, step).heading or title(tree.model, step)


def _listed(tree: Tree, steps: list[Child]) -> str:
    counts = Counter(_heading(tree, step) for step in steps)
    names = [name if count == 1 else f"{count} {name}" for name, count in counts.items()]
    return " + ".join(names[:_MOST_LISTED]) + (" + …" if len(names) > _MOST_LISTED else "")


def _family(tree: Tree, forms: Forms, group: Group) -> str:
    """That of its products if they agree; with none, that of its most telling operator."""
    work: list[Node] = forms.contractions(group)
    if work:
        families = {family(tree.model, node) for node in work[:_MOST_DESCRIBED]}
        return families.pop() if len(families) == 1 else ""
    real = [node for node in group.nodes[:_MOST_DESCRIBED] if node not in tree.plumbing]
    return most_important(family(tree.model, node) for node in real) or ""
