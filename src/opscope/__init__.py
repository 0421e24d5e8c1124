"""Neural networks and compiler IR as a zoomable graph in a notebook.

The names in `__all__` are public. Every submodule but `examples` is private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from opscope import ir as _ir

if _TYPE_CHECKING:
    from opscope import examples
    from opscope.analysis.call_graph import CallGraph, call_graph
    from opscope.analysis.cost import Cost, cost
    from opscope.analysis.diff import Diff, diff
    from opscope.analysis.facts import operator_facts
    from opscope.analysis.query import find
    from opscope.analysis.spans import fill_spans, set_span
    from opscope.analysis.split import Split, split
    from opscope.export.dot import to_dot
    from opscope.export.flat_layout import layout
    from opscope.export.networkx import to_networkx
    from opscope.export.relayviz import to_relayviz
    from opscope.formats.tvm.passes import record_passes
    from opscope.ir import Graph, Model, Node, OpscopeError, Span, Value
    from opscope.loading import load
    from opscope.running.comparison import Comparison, compare
    from opscope.running.profile import Profile, profile
    from opscope.running.run import Run, run
    from opscope.widget.magic import load_ipython_extension as load_ipython_extension
    from opscope.widget.view import GraphView, show

__all__ = [
    "CallGraph",
    "Comparison",
    "Cost",
    "Diff",
    "Graph",
    "GraphView",
    "Model",
    "Node",
    "OpscopeError",
    "Profile",
    "Run",
    "Span",
    "Split",
    "Value",
    "call_graph",
    "compare",
    "cost",
    "diff",
    "examples",
    "fill_spans",
    "find",
    "layout",
    "load",
    "operator_facts",
    "profile",
    "record_passes",
    "run",
    "set_span",
    "show",
    "split",
    "to_dot",
    "to_networkx",
    "to_relayviz",
]

# Each name is imported on first use, so that a script which only loads a model never pays for Jupyter.
_NAMES_BY_MODULE = {
    "analysis.call_graph": ("CallGraph", "call_graph"),
    "analysis.cost": ("Cost", "cost"),
    "analysis.diff": ("Diff", "diff"),
    "analysis.facts": ("operator_facts",),
    "analysis.query": ("find",),
    "analysis.spans": ("fill_spans", "set_span"),
    "analysis.split": ("Split", "split"),
    "ir": ("Graph", "Model", "Node", "OpscopeError", "Span", "Value"),
    "loading": ("load",),
    "running.comparison": ("Comparison", "compare"),
    "running.profile": ("Profile", "profile"),
    "running.run": ("Run", "run"),
    "formats.tvm.passes": ("record_passes",),
    "export.flat_layout": ("layout",),
    "widget.magic": ("load_ipython_extension",),
    "widget.view": ("GraphView", "show"),
    "export.dot": ("to_dot",),
    "export.networkx": ("to_networkx",),
    "export.relayviz": ("to_relayviz",),
}


def _groups_around(model: "Model", node: "Node") -> tuple[str, ...]:
    from opscope.structure import structure_of

    # The formats register their tables.
    _import_module("opscope.formats")
    return structure_of(model).ids_around(node)


_ir.Model._groups_around = _groups_around

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "examples":
            return _import_module("opscope.examples")
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(_import_module(f"opscope.{module}"), name)
        raise AttributeError(f"module 'opscope' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__

    _import_module("opscope.widget.warm_up").when_idle()
