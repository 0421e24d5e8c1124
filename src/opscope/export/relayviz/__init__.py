"""Any model as a RelayViz document, our stored format. docs/relayviz.md describes it."""

from typing import Any

from opscope.export.relayviz.entries import write_entries
from opscope.formats.relayviz.codec import encode
from opscope.formats.relayviz.spec import VERSION
from opscope.ir.collector import collector_paused
from opscope.loading import load


def to_relayviz(model: Any) -> dict[str, Any]:
    """Anything that `load` takes, as a dict of strict JSON that `load` reads back. Linear in the model.

    Constants of up to 1,024 elements are stored. Larger ones, and those in external files, are not opened.
    """
    model = load(model)
    main = model.main
    # Readers of version 1.0 take the last node for the root.
    graphs = [*(graph for graph in model.functions.values() if graph is not main), main]
    with collector_paused():
        nodes, index_of = write_entries(graphs)
    return {
        "format": "relayviz",
        "version": list(VERSION),
        "name": model.name,
        "source_format": model.format,
        "attrs": encode(model.attrs),
        "functions": [index_of[graph] for graph in model.functions.values()],
        "main": main.name,
        "scope_classes": [
            {"scope": list(scope), "class": name} for scope, name in model.scope_classes.items()
        ],
        "nodes": nodes,
    }
