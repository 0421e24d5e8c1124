"""Running a model for real, and drawing what it does.

The graph is the one that `torch.export` gives, with the same names, wherever export gives one of fixed
sizes and no regions. `modes` and `functions` get the calls, `recorder` puts them on a `tape`, and
`passes` makes a Model of that.
"""

import io
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any

import torch

from opscope.formats.pytorch.examples import Example, examples_of, missing_inputs_error, with_integers
from opscope.formats.pytorch.guessing import guesses
from opscope.formats.pytorch.recording.observer import Observer
from opscope.formats.pytorch.recording.passes import Manner, Recording, run_pass
from opscope.formats.pytorch.tree import uncompiled_module
from opscope.ir.order import post_order

__all__ = ["Observer", "Recording", "record"]

_INDEX_ROLES = ("indices", "index", "target")


def record(
    source: Any, inputs: Any, *, observer: Observer | None = None, grad: bool = False, keep_mode: bool = False
) -> Recording:
    """Run a module or function on `inputs`, in any form that `load` takes. A failure is in the result.

    With `grad`, the observer can go backward from what it sees. `keep_mode` leaves a module in training.
    """
    source = uncompiled_module(source)
    manner = Manner(True, grad or torch.is_grad_enabled(), grad, keep_mode)
    examples = examples_of(source, inputs) if inputs is not None else guesses(source, record)
    likeliest = None
    for example in examples:
        recording = _record_example(source, example, manner, observer or Observer())
        if recording.error is None:
            return _with_notices(recording)
        if likeliest is None or example.is_likelier:
            likeliest = recording
    if likeliest is None or inputs is None:
        tried = likeliest and likeliest.diagnosis and (likeliest.example, likeliest.diagnosis)
        note = f" With {tried[0].describe()}, it fails: {tried[1].cause or tried[1].message}" if tried else ""
        raise missing_inputs_error(source, note)
    return _with_notices(likeliest)


def _record_example(source: Any, example: Example, manner: Manner, observer: Observer) -> Recording:
    recording = run_pass(source, example, manner, observer)
    # What the model prints has been printed.
    with redirect_stdout(io.StringIO()):
        while better := with_integers(recording.example, _inputs_read_as_indices(recording)):
            recording = run_pass(source, better, manner, observer)
        if recording.diagnosis is None or recording.diagnosis.is_mismatch:
            return recording
        # It may need its own backward pass, or run only without gradients, or mind export's flags.
        backward = manner.can_go_backward or recording.uses_backward
        plain = replace(manner, like_export=False, has_gradients=backward, can_go_backward=backward)
        return run_pass(source, recording.example, plain, observer)


def _inputs_read_as_indices(recording: Recording) -> list[int]:
    """The positions of the inputs from which the failing operator has its indices, if those are floats."""
    model, failure = recording.model, recording.model._remarks.failure
    if failure is None or not recording.example.made_up:
        return []
    node = model[failure.node]
    roles = ("self",) if "one_hot" in node.op else _INDEX_ROLES
    indices = [
        value.producer
        for role, value in zip(node.input_names, node.inputs, strict=True)
        if role in roles and value is not None and "float" in value.dtype
    ]
    sources = set(post_order(model.main, indices))
    return [at for at, value in enumerate(model.main.inputs) if value.producer in sources]


def _with_notices(recording: Recording) -> Recording:
    remarks, example = recording.model._remarks, recording.example
    random = ("Random input values",) if example.made_up and remarks.decisions else ()
    recording.model._remarks = replace(remarks, notices=(*example.notices, *remarks.notices, *random))
    return recording
