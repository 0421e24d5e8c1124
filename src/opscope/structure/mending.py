"""Where a file's names are missing or mislead, the scopes and names that the groups take instead."""

from collections.abc import Iterator
from functools import partial

from opscope.ir import Model, Node, Scope
from opscope.ir.scopes import common_scope, layer_of_path, without_wrappers, working_path
from opscope.operators.facts import family
from opscope.operators.names import family_of_compound_name
from opscope.operators.primitives import primitive
from opscope.operators.tables import table_of
from opscope.structure.flow import Flow, Role
from opscope.structure.forms import Forms
from opscope.structure.groups import Group, Label
from opscope.structure.tree import Block, Tree
from opscope.structure.weights import scopes_for_groups

# The keys under which libraries keep the one member of a dict of modules.
_BLANK_NAMES = ("default",)
_CONCAT = Label("concat", "Concat", family="shape", is_atom=True, is_recognised=True)


def mended_scopes(flow: Flow) -> dict[Node, Scope]:
    """Those that differ from the nodes' own."""
    operators = [node for node in flow.nodes if node.kind == "op"]
    if name_of := table_of(flow.model).layer_name:
        return {node: (*node.scope, name) for node in operators if (name := name_of(node))}
    if sum(bool(node.scope) for node in operators) < len(operators) / 10:
        weights = [node for node in flow.function.nodes if flow.roles[node] is Role.CONSTANT]
        if found := scopes_for_groups(flow.function, weights):
            return found
    plain = {scope: without_wrappers(scope) for scope in {node.scope for node in flow.every_node}}
    changed = {scope for scope, mended in plain.items() if mended != scope}
    found = {node: plain[node.scope] for node in flow.every_node if node.scope in changed} if changed else {}
    for pool in filter(partial(_is_pool_with_lent_scope, flow), operators):
        found[pool] = common_scope(plain[flow.inputs[pool][0].scope], plain[pool.scope])
    return found


def _is_pool_with_lent_scope(flow: Flow, node: Node) -> bool:
    """A pool between two modules has no weight, so a reader gave it the scope of the one that follows."""
    sources, users = flow.inputs[node], flow.users[node]
    if (
        not node.scope
        or len(sources) != 1
        or sources[0].scope == node.scope
        or len(flow.users[sources[0]]) > 1
    ):
        return False
    is_lent = all(user.scope[: len(node.scope)] == node.scope for user in users) and node.span is None
    return is_lent and bool(users) and primitive(flow.model, node) == "pool"


def mend_groups(tree: Tree, forms: Forms) -> None:
    for group in tree.root.walk():
        if group.kind != "scope" or group.parent is None:
            continue
        if group.name in _BLANK_NAMES and len(group.parent.children) == 1:
            group.name = ""
        elif not group.class_name and (span := group.nodes[0].span) and ";" in span.name:
            _name_after_its_work(forms, group)
    for group in list(tree.root.walk()):
        _adopt_pools(tree, group)
        tree.wrap(group, _packed_concats(tree, group))


def lend_names(model: Model, groups: list[Group]) -> None:
    """A convolution that was found with its norm and activation goes by the name of its own module."""
    for group in groups:
        if group.kind == "block" and group.label.is_atom:
            names = [
                module.name
                for module in group.children
                if isinstance(module, Group) and module.kind == "scope"
                if any(family(model, node) == group.label.family for node in module.nodes)
            ]
            group.name = names[0] if len(names) == 1 else ""


def _name_after_its_work(forms: Forms, group: Group) -> None:
    """A converter calls a fused convolution after its last part, the activation."""
    work = forms.contractions(group)
    if (
        len(work) == 1
        and work[0].span
        and family_of_compound_name(group.name) in ("activation", "normalization")
    ):
        group.name = "".join(layer_of_path(working_path(work[0].span.name))[-1:]) or group.name


def _packed_concats(tree: Tree, group: Group) -> Iterator[Block]:
    """Where a concat takes one tuple, the two are one step."""
    for node in group.children:
        users = tree.flow.users[node] if isinstance(node, Node) and node.kind == "tuple" else []
        if len(users) == 1 and tree.words[users[0]] == "concat" and tree.home[users[0]] is group:
            yield Block([node, users[0]], _CONCAT)


def _adopt_pools(tree: Tree, group: Group) -> None:
    """A branch that only pools has no weight to tell its module, and belongs with its concat."""
    flow = tree.flow
    for pool in [
        child for child in group.children if isinstance(child, Node) and tree.words[child] == "pool"
    ]:
        users, sources = flow.users[pool], flow.inputs[pool]
        module = (
            tree.home[users[0]]
            if len(users) == 1 == len(sources) and tree.words[users[0]] == "concat"
            else group
        )
        is_guessed = module.parent is group and module.kind == "scope" and not module.class_name
        if is_guessed and any(module in tree.home[user].lineage() for user in flow.users[sources[0]]):
            tree.move(pool, module)
