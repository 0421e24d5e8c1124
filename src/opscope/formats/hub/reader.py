"""A config as a model: `transformers` builds the module on the meta device, and PyTorch's reader draws it."""

import inspect
from contextlib import suppress
from dataclasses import replace
from typing import Any

from opscope.formats.content import Content
from opscope.formats.documents import parsed_object
from opscope.formats.options import Options, import_framework
from opscope.ir import Model, OpscopeError
from opscope.ir.errors import FailedRunError

_TEXT = {"input_ids", "attention_mask", "decoder_input_ids"}
_MEDIA = {"pixel_values": "image", "input_features": "sound"}


def read(source: Any, options: Options) -> Model:
    settings = parsed_object(source.text(), "the config") if isinstance(source, Content) else None
    if settings is None and not hasattr(source, "to_diff_dict"):
        raise OpscopeError(f"a {type(source).__name__} is not a transformers config")
    import_framework("torch", "hub")
    import_framework("transformers", "hub")
    from opscope.formats.hub import building, checkpoint

    folder, title = (source.folder, source.title) if isinstance(source, Content) else (None, "")

    def finish(model: Model, *more: str) -> Model:
        unread = checkpoint.attach(model, module, folder)
        model.name = title or model.name
        model._remarks = replace(model._remarks, notices=(*model._remarks.notices, *notices, *more, *unread))
        return model

    with building.contained():
        config = building.copy_of(source) if settings is None else building.config_of(settings)
        module, notices = building.empty_module(config)
        try:
            model, more = _traced(module, options)
        except FailedRunError as error:
            finish(error.model)
            raise
        return finish(model, *more, *_left_out(model, module, options))


def _traced(module: Any, options: Options) -> tuple[Model, list[str]]:
    from opscope.formats.hub.building import with_random_weights
    from opscope.formats.pytorch.sources import read_object

    try:
        return read_object(module, options), []
    except OpscopeError:
        # The meta device has no values, and some models branch on theirs or take sizes from them.
        with suppress(OpscopeError):
            if (twin := with_random_weights(module)) is not None:
                return read_object(twin, options), ["Traced with random weights"]
        raise


def _left_out(model: Model, module: Any, options: Options) -> list[str]:
    """Where no image or sound that was tried fits, a model that also takes text is drawn with only that."""
    given = {value.name for value in model.main.inputs}
    if options.example_inputs is not None or not given <= _TEXT:
        return []
    takes = inspect.signature(module.forward).parameters
    return [f"Text only: no {what} that was tried fits" for name, what in _MEDIA.items() if name in takes]
