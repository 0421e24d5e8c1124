"""`load`: any source to a Model."""

import os
from typing import Any

from opscope import formats
from opscope.formats.options import Options
from opscope.formats.record import is_from
from opscope.ir import Model
from opscope.ir.collector import collector_paused
from opscope.ir.copying import copy_model
from opscope.ir.errors import FailedRunError, OpscopeError, quoted
from opscope.ir.inherit import inherit_spans_and_scopes

_TRACES = ("auto", "eager", "export")


def load(
    source: Any,
    example_inputs: Any = None,
    *,
    format: str | None = None,
    dynamic_shapes: Any = None,
    fill_spans: bool | None = None,
    trace: str = "auto",
) -> Model:
    """Read a model from a path, bytes, model text or a framework's object, which is left unchanged.

    `example_inputs` are what a PyTorch module or function is run on: tensors, arrays or shapes. For TVM the
    second argument is the params. `trace` is "eager" for a real run, or "export" for `torch.export`, which
    also takes `dynamic_shapes`. If the run fails, the error's `model` is the part that ran.

    The format comes from the content unless `format` names it. Nodes with no span or scope take their
    consumers', unless `fill_spans` is False, or is None with OPSCOPE_SPANFILLING=0.
    A Model is returned as it is, or as a filled copy with `fill_spans=True`. A view gives its model.
    """
    if trace not in _TRACES:
        raise OpscopeError(f"trace is {' or '.join(map(quoted, _TRACES))}, not {quoted(str(trace))}")
    if is_from(source, "opscope") and isinstance(getattr(source, "model", None), Model):
        source = source.model
    if isinstance(source, Model):
        if not fill_spans:
            return source
        model = copy_model(source)
    else:
        try:
            with collector_paused():
                model = formats.read(source, format, Options(example_inputs, dynamic_shapes, trace))
        except FailedRunError as error:
            completed(error.model, fill_spans)
            raise
    return completed(model, fill_spans)


def completed(model: Model, fill_spans: bool | None = None) -> Model:
    """A model as a reader or a runner made it, with what is done for every format."""
    while model._evidence:
        # Most models have none, and need not wait for the import.
        from opscope.structure.weights import assign_scopes

        assign_scopes(model._evidence.pop())
    if fill_spans or (fill_spans is None and os.environ.get("OPSCOPE_SPANFILLING") != "0"):
        inherit_spans_and_scopes(model)
    return model
