"""From a function or a module to a jaxpr, with what is known of each of its arguments and constants."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax

from opscope.formats.jax.closures import mentioned_by
from opscope.formats.jax.examples import argument_names, arguments_of, is_array
from opscope.formats.jax.modules import Modules, is_module, is_module_of
from opscope.formats.jax.spans import Spans
from opscope.formats.xla.arguments import (
    BUFFER,
    PARAMETER,
    Argument,
    Leaf,
    leaf_at,
    role_of_weight,
    told_apart,
)
from opscope.ir import OpscopeError
from opscope.ir.errors import printable, quoted

_LONGEST_MESSAGE = 600
# What follows these speaks of the function that opscope wraps round the user's.
_DETAILS = re.compile(r"\n\n|The error occurred while tracing")
_JITTED = ("PjitFunction", "JitWrapped", "_JitWrapper")
_NEEDS_VALUES = (jax.errors.ConcretizationTypeError, jax.errors.TracerArrayConversionError)


@dataclass
class Trace:
    name: str
    jaxpr: Any
    consts: list[Any]
    arguments: list[Argument]
    # For each argument: an array, or what only has its shape, or None.
    arrays: list[Any]
    result_paths: list[str]
    # The arrays that the function reaches by name and not as arguments, by id.
    captured: dict[int, Argument] = field(default_factory=dict)
    modules: Modules = field(default_factory=Modules)
    # A module also works out its next state, which nobody asked for.
    drops_unused: bool = False
    notes: list[str] = field(default_factory=list)
    # From the arrays that the jaxpr returns to the function's own result.
    rebuilt: Callable[[list[Any]], Any] = lambda results: results[0] if len(results) == 1 else results


def trace_of(source: Any, inputs: Any, needs_weights: bool = False) -> Trace:
    if type(source).__name__ in ("ClosedJaxpr", "Jaxpr", "Traced"):
        return _of_jaxpr(source.jaxpr if type(source).__name__ == "Traced" else source, inputs)
    if isinstance(source, type):
        raise OpscopeError(f"{quoted(source.__name__)} is a class: make a module of it, and show that")
    if type(source).__name__ == "Compiled":
        raise OpscopeError("a compiled function holds no StableHLO: show it as it was before `.compile()`")
    if not callable(source):
        raise OpscopeError(f"a {type(source).__name__} is no function, jaxpr or module that can be called")
    # `jit` changes nothing that is drawn, and would answer from its cache with no modules in it.
    while type(source).__name__ in _JITTED and hasattr(source, "__wrapped__"):
        source = source.__wrapped__
    name = _name_of(source)
    try:
        return _of_callable(name, source, inputs, needs_weights)
    except OpscopeError:
        raise
    except Exception as error:
        cause = printable(" ".join(_DETAILS.split(str(error))[0].split()), _LONGEST_MESSAGE)
        where = f" at {span}" if (span := Spans().of_error(error)) else ""
        advice = ""
        if inputs is None:
            advice = " Give example inputs, as in opscope.show(function, (x,))."
        elif isinstance(error, _NEEDS_VALUES):
            advice = " JAX traces with shapes alone: use jax.lax.cond, or pass that value as a Python number."
        message = (
            f"{quoted(name)} cannot be traced{where}: {type(error).__name__}: {cause.rstrip('.')}.{advice}"
        )
        raise OpscopeError(message) from error


def _name_of(source: Any) -> str:
    while isinstance(source := inspect.unwrap(source, stop=inspect.ismethod), partial):
        source = source.func
    owner = getattr(source, "__self__", source)
    if is_module(owner) or is_module_of(owner, "flax.linen"):
        return type(owner).__name__
    return str(getattr(source, "__name__", type(source).__name__)).strip("<>")


def _of_jaxpr(source: Any, inputs: Any) -> Trace:
    jaxpr = getattr(source, "jaxpr", source)
    info, count = jaxpr.debug_info, len(jaxpr.invars)
    paths = list(info.arg_names or ())
    paths = paths if len(paths) == count and all(paths) else [f"arg{place}" for place in range(count)]
    dtypes = (str(getattr(it.aval, "dtype", "")) for it in jaxpr.invars)
    arrays = [None] * count if inputs is None else jax.tree.leaves(inputs)
    if len(arrays) != count:
        raise OpscopeError(f"the jaxpr takes {count:,} arrays, and was given {len(arrays):,}")
    consts = list(getattr(source, "consts", None) or [None] * len(jaxpr.constvars))
    results = list(info.result_paths) if isinstance(info.result_paths, tuple) else []
    name = str(info.func_name).strip("<>") or "jaxpr"
    return Trace(name, jaxpr, consts, told_apart(list(map(leaf_at, paths, dtypes))), arrays, results)


class _Tree:
    """An argument as its arrays, and how to put others in their places. All else in it stays as it is."""

    def __init__(self, name: str, argument: Any) -> None:
        self._graph = None
        roles: list[str | None] = []
        if is_module_of(argument, "flax.nnx"):
            nnx = sys.modules["flax.nnx"]
            self._graph, argument = nnx.split(argument)
            for box in jax.tree.leaves(argument, is_leaf=lambda it: isinstance(it, nnx.Variable)):
                roles += [PARAMETER if isinstance(box, nnx.Param) else BUFFER] * len(jax.tree.leaves(box))
        flat, self._structure = jax.tree.flatten_with_path(argument)
        self._members = [member for _, member in flat]
        self.arrays = [member for member in self._members if is_array(member)]
        self.leaves = []
        for place, (path, member) in enumerate(flat):
            if is_array(member):
                dtype = str(member.dtype)
                keys = leaf_at(f"it{jax.tree_util.keystr(path)}", dtype).keys
                role = roles[place] if roles else None
                if is_module(argument):
                    role = role_of_weight(keys or (name,), dtype)
                self.leaves.append(Leaf(name, keys, dtype, role))

    def holding(self, arrays: Iterator[Any]) -> Any:
        members = [next(arrays) if is_array(member) else member for member in self._members]
        tree = jax.tree.unflatten(self._structure, members)
        return tree if self._graph is None else sys.modules["flax.nnx"].merge(self._graph, tree)


@dataclass
class _Call:
    function: Callable[..., Any]
    names: list[str]
    args: list[Any]
    kwargs: dict[str, Any]
    is_of_module: bool = False
    notes: list[str] = field(default_factory=list)


def _call_of(source: Any, inputs: Any, needs_weights: bool) -> _Call:
    """A module's weights become its first argument."""
    owner = getattr(source, "__self__", source)
    method = "__call__" if owner is source else source.__name__
    if is_module_of(owner, "flax.linen") and method not in ("init", "init_with_output"):
        return _call_of_linen(owner, "__call__" if method == "apply" else method, inputs, needs_weights)
    # Equinox's transformations are modules too.
    is_model = is_module(owner) and not hasattr(owner, "__wrapped__")
    signed = getattr(owner, method) if is_model else inspect.unwrap(source)
    args, kwargs = arguments_of(inputs, signed)
    names = argument_names(signed, len(args))
    if not is_model:
        return _Call(source, names, args, kwargs)

    def call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(module, method)(*args, **kwargs)

    return _Call(call, ["model", *names], [owner, *args], kwargs, is_of_module=True)


def _call_of_linen(module: Any, method: str, inputs: Any, needs_weights: bool) -> _Call:
    variables, notes = None, []
    if module.scope is not None:
        module, variables = module.unbind()
    elif type(inputs) in (tuple, list) and inputs and _are_variables(inputs[0]):
        variables, inputs = inputs[0], tuple(inputs[1:])
        is_alone = len(inputs) == 1 and isinstance(inputs[0], Mapping)
        inputs = inputs[0] if is_alone else inputs
    signed = getattr(module, method)
    args, kwargs = arguments_of(inputs, signed)
    # Flax falls back on this stream for any other, such as dropout's.
    rngs = {"params": jax.random.key(0)}
    if variables is None:
        given = _Tree("", (args, kwargs))

        def initial(*arrays: Any) -> Any:
            args, kwargs = given.holding(iter(arrays))
            return module.init(rngs, *args, method=method, **kwargs)

        if needs_weights:
            variables = jax.jit(initial)(*map(_zeros_if_abstract, given.arrays))
        else:
            variables = jax.eval_shape(initial, *given.arrays)
        notes.append("The weights are freshly initialized: pass (variables, *inputs) to run with your own.")

    # A scan would hand back every collection that may change.
    state = sys.modules["flax.linen"].DenyList(("params", "intermediates"))

    def call(variables: Any, /, *args: Any, **kwargs: Any) -> Any:
        return module.apply(variables, *args, method=method, rngs=rngs, mutable=state, **kwargs)[0]

    return _Call(
        call, ["variables", *argument_names(signed, len(args))], [variables, *args], kwargs, True, notes
    )


def _zeros_if_abstract(array: Any) -> Any:
    return jax.numpy.zeros(array.shape, array.dtype) if isinstance(array, jax.ShapeDtypeStruct) else array


def _are_variables(item: object) -> bool:
    return isinstance(item, Mapping) and (not item or isinstance(item.get("params"), Mapping))


def _of_callable(name: str, source: Any, inputs: Any, needs_weights: bool) -> Trace:
    call, modules = _call_of(source, inputs, needs_weights), Modules()
    names = [*call.names, *call.kwargs]
    trees = list(map(_Tree, names, [*call.args, *call.kwargs.values()]))
    arrays = [array for tree in trees for array in tree.arrays]
    mentioned = [] if call.is_of_module else _mentioned_weights(source)
    returned: list[_Tree] = []

    def flat(*tracers: Any) -> list[Any]:
        remaining = iter(tracers)
        given = [tree.holding(remaining) for tree in trees]
        holders = [pair for pair in (*zip(names, given, strict=True), *mentioned) if _has_module(pair[1])]
        for label, holder in holders:
            modules.add(holder, (label,) if len(holders) > 1 else ())
        keywords = dict(zip(call.kwargs, given[len(call.args) :], strict=True))
        returned.append(_Tree("result", call.function(*given[: len(call.args)], **keywords)))
        return returned[0].arrays

    with modules.watching():
        closed = jax.make_jaxpr(flat)(*arrays)
    arguments = told_apart([leaf for tree in trees for leaf in tree.leaves])
    paths = [".".join(("result", *leaf.keys)) for leaf in returned[0].leaves]
    return Trace(
        name,
        closed.jaxpr,
        list(closed.consts),
        arguments,
        arrays,
        paths,
        captured=_captured(mentioned),
        modules=modules,
        drops_unused=call.is_of_module,
        notes=call.notes,
        rebuilt=lambda results: returned[0].holding(iter(results)),
    )


def _has_module(tree: Any) -> bool:
    return any(map(is_module, jax.tree.leaves(tree, is_leaf=is_module)))


def _mentioned_weights(function: Any) -> list[tuple[str, Any]]:
    found = {}
    for name, item in mentioned_by(function):
        try:
            if any(map(is_array, jax.tree.leaves(item))):
                found[id(item)] = (name or "model", item)
        except (TypeError, ValueError):
            continue  # A dict whose keys cannot be sorted is no tree.
    return list(found.values())


def _captured(mentioned: list[tuple[str, Any]]) -> dict[int, Argument]:
    trees = [_Tree(name, item) for name, item in mentioned]
    leaves = [
        Leaf(it.argument, it.keys, it.dtype, it.role or role_of_weight((it.argument, *it.keys), it.dtype))
        for tree in trees
        for it in tree.leaves
    ]
    arrays = [array for tree in trees for array in tree.arrays]
    return dict(zip(map(id, arrays), told_apart(leaves), strict=True))
