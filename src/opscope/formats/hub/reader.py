"""A config as a model: `transformers` builds the module on the meta device, and PyTorch's reader draws it."""

from dataclasses import replace
from typing import Any

from opscope.formats.content import Content
from opscope.formats.documents import parsed_object
from opscope.formats.options import Options, import_framework
from opscope.ir import Model, OpscopeError


def read(source: Any, options: Options) -> Model:
    settings = parsed_object(source.text(), "the config") if isinstance(source, Content) else None
    if settings is None and not hasattr(source, "to_diff_dict"):
        raise OpscopeError(f"a {type(source).__name__} is not a transformers config")
    import_framework("torch", "hub")
    import_framework("transformers", "hub")
    from opscope.formats.hub import building, checkpoint
    from opscope.formats.pytorch.sources import read_object

    with building.contained():
        config = building.copy_of(source) if settings is None else building.config_of(settings)
        module, notices = building.empty_module(config)
        model = read_object(module, options)
    is_file = isinstance(source, Content)
    notices += checkpoint.attach(model, module, source.folder if is_file else None)
    model.name = source.title if is_file and source.title else model.name
    model._remarks = replace(model._remarks, notices=(*model._remarks.notices, *notices))
    return model
