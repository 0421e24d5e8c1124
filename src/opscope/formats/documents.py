"""JSON that describes a model."""

import json
from typing import Any

from opscope.ir import OpscopeError
from opscope.ir.limits import MAX_NESTING, check_nesting


def parsed_object(text: str | bytes, what: str, levels: int = 1) -> dict[str, Any]:
    """`levels` is how many of JSON's one level of the model takes."""
    try:
        document = json.loads(text)
    except RecursionError:
        check_nesting(MAX_NESTING + 1, f"the parts of {what}")
    except ValueError as error:
        raise OpscopeError(f"{what} is not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise OpscopeError(f"{what} is not a JSON object")
    level: list[Any] = [document]
    depth = 0
    while level:
        check_nesting((depth := depth + 1) // levels, f"the parts of {what}")
        members = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for each in members for item in each if isinstance(item, dict | list)]
    return document
