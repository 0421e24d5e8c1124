"""Relax, from TVM's live objects.

Objects are told apart by the name of their class, which moves between TVM's modules. They are
never passed to `save_json`, which can crash the process, and TVMScript is never run, as it is Python.
"""

from typing import Any

from opscope.formats.content import Content
from opscope.formats.options import Options
from opscope.formats.relax.fields import class_of, is_a, plain_attrs
from opscope.formats.relax.functions import FunctionReader
from opscope.formats.relax.kernels import read_kernel
from opscope.formats.relax.weights import weights_by_function
from opscope.ir import Graph, Model, Node, OpscopeError, build_model
from opscope.ir.evidence import NamedWeights

_IS_JSON = (
    "it is Relax saved as JSON, which only TVM can read. With the TVM version that saved it, run "
    "mod = tvm.ir.load_json(text) and pass mod to opscope"
)
_IS_SCRIPT = (
    "it is TVMScript, which is Python code, and opscope never runs a model's code. If you trust it, "
    "parse it with mod = tvm.script.from_source(text) and pass mod to opscope"
)


def read(source: Any, options: Options) -> Model:
    if isinstance(source, Content):
        raise OpscopeError(_IS_JSON if source.text().lstrip().startswith("{") else _IS_SCRIPT)
    params = options.example_inputs
    if isinstance(source, tuple) and len(source) == 2:
        if params is not None:
            raise OpscopeError("the params were given twice: pass (mod, params) or mod, params")
        source, params = source

    functions = _functions_of(source)
    weights = weights_by_function(functions, params)
    graphs = {
        name: read_kernel(name, function)
        for name, function in functions.items()
        if class_of(function) == "PrimFunc"
    }
    reader = FunctionReader(kernels=dict(graphs))
    for name, function in functions.items():
        if name not in graphs:
            graphs[name] = _read_function(reader, name, function, weights.get(name, {}))
    # A function that is shown without its module still links its calls, to empty graphs.
    absent = [Graph(name, {"external": True}) for name in reader.mentioned if name not in graphs]

    is_module = class_of(source) == "IRModule"
    model = build_model(
        "module" if is_module else next(iter(functions)),
        "relax",
        [*(graphs[name] for name in functions), *absent],
        attrs=plain_attrs(source.attrs) if is_module else {},
    )
    for name in weights:
        graph = model.functions[name]
        model._evidence.append(NamedWeights(graph, list(filter(_is_weight, graph.nodes)), "flattened"))
    return model


def _is_weight(node: Node) -> bool:
    """A weight parameter, or a member of one that packs them all."""
    source = node.inputs[0] if node.kind == "item" else None
    holder = node if source is None else source.producer
    return holder.kind == "constant" and holder.op == "param" and not node.outputs[0]._fields


def _functions_of(source: Any) -> dict[str, Any]:
    """By name: main, the other Relax functions, then kernels. That order decides `Model.main` and the ids."""
    if class_of(source) == "IRModule":
        named = [(str(variable.name_hint), function) for variable, function in source.functions_items()]
        return dict(sorted(named, key=lambda item: (class_of(item[1]) != "Function", item[0] != "main")))
    if is_a(source, "BaseFunc"):
        return {str(plain_attrs(source.attrs).get("global_symbol", "main")): source}
    if is_a(source, "Expr"):
        return {"main": source}
    raise OpscopeError(f"a {class_of(source)} is not Relax: give an IRModule, a function or an expression")


def _read_function(reader: FunctionReader, name: str, function: Any, weights: dict[int, Any]) -> Graph:
    if class_of(function) == "Function":
        return reader.read_function(name, function, weights)
    if is_a(function, "BaseFunc"):
        symbol = str(getattr(function, "global_symbol", name))
        return Graph(name, {**plain_attrs(function.attrs), "global_symbol": symbol, "external": True})
    return reader.read_expression(name, function)
