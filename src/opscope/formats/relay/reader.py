"""TVM's Relay, with no TVM: printed text, the JSON of `save_json`, and through that, live objects.

text  →  text_module  ↘
                        syntax  →  placement, graphs  →  Model
JSON  →  saved_json   ↗
"""

import re
import sys
from typing import Any

from opscope.formats.content import Content
from opscope.formats.options import Options
from opscope.formats.relay import saved_json, text_module
from opscope.formats.relay.graphs import to_model
from opscope.formats.relay.objects import read_table
from opscope.ir import Model, OpscopeError
from opscope.ir.limits import check_node_signs

# A call, a tuple or a list of parameters, in text and in JSON.
_NODE_SIGN = re.compile(r'\(%|"relay\.(?:Call|Tuple)"')
# A log that was written for a terminal.
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_JSON = re.compile(r'\s*(?=\{\s*")')
_JSON_AMONG_OTHER_LINES = re.compile(r'(?=\{\s*"root":)')


def read(source: Any, options: Options) -> Model:
    params = options.example_inputs
    if isinstance(source, tuple) and len(source) == 2:
        source, own_params = source
        params = own_params if params is None else params
    text, name = (source.text(), source.name) if isinstance(source, Content) else (_save_json(source), "")
    check_node_signs(_NODE_SIGN, text)
    has_metadata = "#[metadata]" in text or "METADATA:" in text
    if start := _JSON.match(text) or (None if has_metadata else _JSON_AMONG_OTHER_LINES.search(text)):
        table, end = read_table(text, start.end())
        if '"type_key"' in text[end:]:
            raise OpscopeError("the JSON holds more than one saved object: keep one")
        module = saved_json.read_module(table)
    else:
        module = text_module.read_module(_COLOUR_CODE.sub("", text))
    return to_model(module, name or "Relay module", params)


def _save_json(live: Any) -> str:
    # Whoever holds a Relay object has imported Relay. Without it, `save_json` may crash on Relax.
    if "tvm.relay" not in sys.modules or not any(
        cls.__module__.partition(".")[0] == "tvm" for cls in type(live).__mro__
    ):
        raise OpscopeError(f"a {type(live).__name__} is not a Relay module, function or expression")
    # `relay.split` and its like return a wrapper around their expression.
    return str(sys.modules["tvm"].ir.save_json(live.astuple() if hasattr(live, "astuple") else live))
