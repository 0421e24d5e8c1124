"""`operator_facts`: what is known of one operator, in the same terms for every format."""

from dataclasses import dataclass
from typing import Any

from opscope import operators
from opscope.ir import Node
from opscope.ir.errors import WrongTypeError
from opscope.loading import load


@dataclass(frozen=True)
class OperatorFacts:
    """`attrs` are the uniform attributes. `description` is the framework's own first sentence, or empty."""

    family: str
    attrs: dict[str, Any]
    description: str


def operator_facts(model: Any, node: Node | str) -> OperatorFacts:
    """The family, uniform attributes and description of a node, given as itself or by its id."""
    if not isinstance(node, Node | str):
        raise WrongTypeError(f"node must be a Node or an id, not {type(node).__name__}")
    model = load(model)
    # A Node may come from another reading of the same source, where it has the same id.
    found = model[node if isinstance(node, str) else node.id]
    return OperatorFacts(
        operators.family(model, found),
        operators.uniform_attrs(model, found),
        operators.description(model, found),
    )
