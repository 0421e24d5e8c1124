"""A module or function as a Model: from a real run, or through export where that draws more."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from torch import fx, nn
from torch._subclasses.fake_tensor import FakeTensor

from opscope.formats.options import Options
from opscope.formats.pytorch.examples import Example, examples_of, tensors_in, title_of
from opscope.formats.pytorch.exporting import export
from opscope.formats.pytorch.programs import read_program
from opscope.formats.pytorch.recording import Recording, record
from opscope.ir import Model, OpscopeError
from opscope.ir.errors import FailedRunError, printable

_LINES_OF_MESSAGE = 8


def trace(source: Any, options: Options) -> Model:
    if options.trace == "eager" and options.dynamic_shapes is not None:
        raise OpscopeError('a real run has fixed sizes: leave out dynamic_shapes, or trace="eager"')
    if options.trace == "export" or options.dynamic_shapes is not None:
        return _exported(source, _examples_for_export(source, options.example_inputs), options.dynamic_shapes)
    recording = record(source, options.example_inputs)
    if options.trace == "auto" and (recording.is_worth_exporting or _is_symbolic(source)):
        try:
            return _with_remarks_of(recording, _exported(source, [recording.example], None))
        except OpscopeError:
            pass
    if recording.error is not None:
        raise _failed_run_error(source, recording, options.example_inputs) from recording.error
    return recording.model


def _is_symbolic(source: Any) -> bool:
    if not isinstance(source, nn.Module):
        return False
    return isinstance(source, fx.GraphModule) or any(
        isinstance(each, FakeTensor) for each in vars(source).values()
    )


def _examples_for_export(source: Any, inputs: Any) -> list[Example]:
    examples = [] if inputs is None else examples_of(source, inputs)
    # Only a run tells which guess fits, and which shapes are of integers.
    if inputs is None or (not tensors_in(inputs) and any(example.made_up for example in examples)):
        return [record(source, inputs).example]
    return examples


def _exported(source: Any, examples: list[Example], dynamic_shapes: Any) -> Model:
    errors = []
    for example in examples:
        try:
            program = export(source, example, dynamic_shapes)
        except OpscopeError as error:
            errors.append(error)
        else:
            model = read_program(program, source)
            model._remarks = replace(model._remarks, notices=example.notices)
            return model
    raise errors[0]


def _with_remarks_of(recording: Recording, exported: Model) -> Model:
    """Export holds for any values, so what these decided is left out. If they broke the run, that is said."""
    seen = recording.model._remarks
    if seen.failure is not None:
        is_there = seen.failure.node in exported
        is_there = is_there and exported[seen.failure.node].op == recording.model[seen.failure.node].op
        # A model on the meta device has no values to be wrong.
        if is_there and recording.has_values:
            exported._remarks = replace(exported._remarks, failure=seen.failure)
        return exported
    drawn = {
        node.scope[:depth]
        for node in exported.nodes()
        if node.kind == "op"
        for depth in range(len(node.scope) + 1)
    }
    idle = tuple(layer for layer in seen.idle_layers if layer.scope not in drawn)
    exported._remarks = replace(exported._remarks, idle_layers=idle)
    return exported


def _failed_run_error(source: Any, recording: Recording, inputs: Any) -> FailedRunError:
    found = recording.diagnosis
    assert found is not None
    headline = f"{title_of(source)} fails{f' in {found.layer}' if found.layer else ''} on these inputs"
    lines = [f"{headline}: {found.cause}." if found.cause else f"{headline}."]
    lines += [line for line in found.message.splitlines() if line.strip()][:_LINES_OF_MESSAGE]
    if found.span is not None:
        lines.append(f"At {found.span}: {found.span.text}")
    if isinstance(inputs, Mapping) and not tensors_in(inputs):
        lines.append(
            'The example inputs hold no torch.Tensor. Give tensors; a tokenizer needs return_tensors="pt".'
        )
    lines.append("opscope.show draws what ran before it, which is also this error's `model`.")
    return FailedRunError("\n".join(printable(line, limit=1000) for line in lines), recording.model)
