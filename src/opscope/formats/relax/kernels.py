"""A TIR kernel as a graph: what it reads, one node for its body, and what it writes."""

from typing import Any

from opscope.formats.options import import_framework
from opscope.formats.relax.fields import identity, plain_attrs
from opscope.formats.relax.types import typed_value
from opscope.ir import Graph, Node, Value, add_input, add_output


def read_kernel(name: str, function: Any) -> Graph:
    script = _script(name, function)
    graph = Graph(name, {**plain_attrs(function.attrs), "script": script})
    written = _written_buffers(function)
    results: list[Value] = []
    for parameter in function.params:
        value = typed_value(str(parameter.name), parameter.ty)
        if identity(parameter) in written:
            results.append(value)
        else:
            add_input(graph, value, id=f"{name}/{value.name}")
    body = Node("op", "prim_func", name, list(graph.inputs), results, {"script": script}, scope=())
    body.id = f"{name}/body"
    graph.nodes.append(body)
    for value in results:
        add_output(graph, value, id=f"{name}/{value.name}")
    return graph


def _script(name: str, function: Any) -> str:
    lines = str(function.script(name=name)).splitlines()
    return "\n".join(line for line in lines if not line.startswith("#")).strip()


def _written_buffers(function: Any) -> set[int]:
    written: set[int] = set()

    def note(store: Any) -> None:
        written.add(identity(store.buffer))

    tvm = import_framework("tvm", "tvm")
    import_framework("tvm_ffi", "tvm").structural_walk(function.body, (tvm.tirx.BufferStore, note))
    return written
