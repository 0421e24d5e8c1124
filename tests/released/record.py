"""What a release does, as data. At a release, `python -m tests.released.record COMMIT` stores it."""

import argparse
import gzip
import hashlib
import inspect
import json
import sys
from pathlib import Path

import anywidget

import opscope
from opscope.cli import arguments
from tests.released.samples import IN_SHARED, OWN

FOLDER = Path(__file__).parent


def parameters_of(function):
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def signatures():
    inherited = set(dir(anywidget.AnyWidget)) - {"focus"}
    found = {f"examples.{name}": getattr(opscope.examples, name) for name in opscope.examples.__all__}
    for name in opscope.__all__:
        item = getattr(opscope, name)
        if inspect.isfunction(item) or name in ("GraphView", "Graph", "Node", "Span", "Value"):
            found[name] = item.__init__ if inspect.isclass(item) else item
        if inspect.isclass(item):
            for member in sorted(set(dir(item)) - (inherited if name == "GraphView" else set())):
                if member[0] != "_" and inspect.isfunction(method := getattr(item, member)):
                    found[f"{name}.{member}"] = method
    return {name: parameters_of(function) for name, function in found.items()}


def traits():
    view = opscope.show(opscope.examples.mlp())
    names = set(view.trait_names()) - set(anywidget.AnyWidget.class_trait_names()) - {"model", "expanded"}
    return {name: getattr(view, name) for name in sorted(names) if name[0] != "_"}


def flags():
    parsers = {
        command: getattr(arguments, f"_{command}_parser")() for command in ("draw", "info", "diff", "split")
    }
    return {
        f"{command} {flag}": list(action.choices or ())
        for command, parser in parsers.items()
        for action in parser._actions
        if not isinstance(action, argparse._HelpAction)
        for flag in action.option_strings or [action.dest]
    }


def places(model):
    """Each node's id and scope. PyTorch's assertions are no promise."""
    return [[node.id, list(node.scope)] for node in model.nodes() if "_assert" not in node.op]


def digest(data):
    """Third-party models leave only this in the repository."""
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()


def described(model):
    """All that a stored RelayViz file says of each node."""
    return [
        [node.id, node.kind, node.op, node.name, list(node.scope), str(node.span), sorted(node.attrs)]
        + [value and value.producer.id for value in node.inputs]
        + [value.type for value in node.outputs]
        for node in model.nodes()
    ]


def _sample(model):
    view = opscope.show(model, expanded="all")
    paths = view._ask("opening")["expanded"]
    return {"places": places(model), "by_scope": sorted(opscope.cost(model).by_scope), "groups": paths}


if __name__ == "__main__":
    folder = FOLDER / sys.argv[1]
    record = {
        "signatures": signatures(),
        "traits": traits(),
        "flags": flags(),
        "samples": {name: _sample(opscope.load(*make())) for name, make in OWN.items()},
        "shared": {name: digest(places(opscope.load(*make()))) for name, make in IN_SHARED.items()},
        "files": {path.name: digest(described(opscope.load(path))) for path in folder.glob("*.json.gz")},
    }
    (FOLDER / f"{sys.argv[1]}.json.gz").write_bytes(gzip.compress(json.dumps(record).encode(), mtime=0))
