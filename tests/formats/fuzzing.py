"""What the tests of damaged files share. OPSCOPE_FUZZ=N tries N times as many mutants."""

import json
import os
from contextlib import suppress

import opscope
from opscope import OpscopeError
from opscope.pages.sources import pages_of
from opscope.pages.wire import encode

_TIMES = int(os.environ.get("OPSCOPE_FUZZ", "1"))
# Everything else that takes a model costs several times what loading does, so only some mutants go on.
_USED_ONE_IN = 4


def seeds(count):
    return range(count * _TIMES)


def read_mutant(source, seed, format=None):
    """The model, or None if the source was refused. Any error but an OpscopeError fails, with the seed."""
    try:
        model = None
        with suppress(OpscopeError):
            model = opscope.load(source, format=format)
        if model is not None:
            _check_values(model)
            if seed % _USED_ONE_IN == 0:
                _use(model)
    except Exception as error:
        raise AssertionError(f"the mutant of seed {seed} raised {error!r}") from error
    return model


def _check_values(model):
    for node in model.nodes():
        assert all(isinstance(text, str) for text in (node.id, node.op, *node.attrs, *node.scope))
        for value in node.outputs:
            assert isinstance(value.type, str)
            with suppress(OpscopeError):
                value.data()


def _use(model):
    encode(pages_of(model))
    opscope.to_dot(model).encode()
    json.dumps(opscope.to_relayviz(model), allow_nan=False)
    for result in (opscope.cost(model), opscope.call_graph(model), opscope.diff(model, model)):
        str(result).encode()
    with suppress(OpscopeError):
        stages = opscope.split(model, stages=2)
        str(stages).encode()
        stages.runnable()
