"""Where a file's names are missing or mislead, the scopes and names that the groups take instead."""

from collections.abc import Iterator

from opscope.ir import Node, Scope
from opscope.ir.scopes import layer_of_path, without_wrappers, working_path
from opscope.operators.names import family_of_compound_name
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
    if sum(bool(node.scope) for node in operators) < len(operators) / 10:
        weights = [node for node in flow.function.nodes if flow.roles[node] is Role.CONSTANT]
        if found := scopes_for_groups(flow.function, weights):
            return found
    plain = {scope: without_wrappers(scope) for scope in {node.scope for node in flow.every_node}}
    changed = {scope for scope, mended in plain.items() if mended != scope}
    return {node: plain[node.scope] for node in flow.every_node if node.scope in changed} if changed else {}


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
