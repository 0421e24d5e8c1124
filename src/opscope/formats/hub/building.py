"""A module with no weights from a config, by the classes that `transformers` itself has."""

import copy
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import huggingface_hub.constants
import torch
import transformers
from transformers.models.auto import modeling_auto
from transformers.models.auto.configuration_auto import CONFIG_MAPPING

from opscope.ir import OpscopeError
from opscope.ir.errors import printable, quoted

MOST_LAYERS = 10_000
MOST_LABELS = 1_000_000
MOST_MODULES = 200_000
MOST_RANDOM_WEIGHTS = 10**9
_MOST_BUFFER_ELEMENTS = 2**27
_SPREAD = 0.02
_DEPTH = re.compile(r"(^|_)(layers?|depths?|blocks)$")
_LABELS = ("num_labels", "num_classes")
# Each may name a repository of kernels, which transformers would fetch and run.
_KERNELS = re.compile(r"_?(attn|experts)_implementation\w*")


@contextmanager
def contained() -> Iterator[None]:
    """Some configs name another repository, such as that of a backbone, which is then not asked for."""
    constants, logging = huggingface_hub.constants, transformers.utils.logging
    was_offline, verbosity = constants.HF_HUB_OFFLINE, logging.get_verbosity()
    constants.HF_HUB_OFFLINE = True
    logging.set_verbosity(logging.log_levels["critical"])
    try:
        yield
    finally:
        constants.HF_HUB_OFFLINE = was_offline
        logging.set_verbosity(verbosity)


def config_of(settings: dict[str, Any]) -> Any:
    kind = settings.get("model_type") or ("timm_wrapper" if "pretrained_cfg" in settings else None)
    if not isinstance(kind, str) or kind not in CONFIG_MAPPING:
        raise OpscopeError(_why_unknown(settings, kind))
    plain = _checked(settings)
    with _failures_explained():
        return CONFIG_MAPPING[kind].from_dict(plain)


def copy_of(config: Any) -> Any:
    """Building a model writes in its config."""
    _checked(config.to_dict())
    twin = copy.deepcopy(config)
    if twin._attn_implementation not in ("eager", "sdpa"):
        twin._attn_implementation = None
    return twin


def _why_unknown(settings: dict[str, Any], kind: Any) -> str:
    if "auto_map" in settings:
        return _needs_code()
    if kind is None:
        return "the config has no 'model_type', so it is not that of a transformers model: name a model file"
    return (
        f"transformers {transformers.__version__} has no model of the type {quoted(str(kind))}: upgrade it "
        "or, if the model is another library's, name a model file"
    )


def _needs_code() -> str:
    return (
        "this model needs code from its repository, which opscope never runs. If you trust that code, "
        "build the model yourself with trust_remote_code=True, and show it"
    )


def _checked(item: Any, name: str = "") -> Any:
    if isinstance(item, dict):
        return {
            key: _checked(part, str(key)) for key, part in item.items() if not _KERNELS.fullmatch(str(key))
        }
    if isinstance(item, list):
        return [_checked(part, name) for part in item]
    # A config makes a list with an entry for each of these.
    most = MOST_LAYERS if _DEPTH.search(name) else MOST_LABELS if name in _LABELS else None
    if isinstance(item, int) and most is not None and item > most:
        raise OpscopeError(f"{quoted(name)} is more than {most:,}, which is opscope's limit")
    return item


@contextmanager
def _failures_explained() -> Iterator[None]:
    try:
        yield
    except OpscopeError:
        raise
    except Exception as error:
        said = printable(" ".join(f"{type(error).__name__}: {error}".split()), 400)
        if isinstance(error, ImportError):
            raise OpscopeError(f"transformers needs another package to build this model ({said})") from error
        raise OpscopeError(f"transformers cannot build a model from this config ({said})") from error


def empty_module(config: Any) -> tuple[Any, list[str]]:
    """With notices of where it is not the model that the config names."""
    made = count()

    def count_module(*_: Any) -> None:
        if next(made) > MOST_MODULES:
            raise OpscopeError(f"the model has more than {MOST_MODULES:,} modules, which is opscope's limit")

    hook = torch.nn.modules.module.register_module_module_registration_hook(count_module)
    with hook, _failures_explained(), torch.device("meta"), torch.random.fork_rng([]):
        kind, notices = _class_for(config)
        if vars(config).pop("quantization_config", None):
            notices.append("Drawn without its quantization")
        return kind._from_config(config), notices


def _class_for(config: Any) -> tuple[Any, list[str]]:
    named = next(iter(config.architectures or ()), "")
    has_code = any(str(key).startswith("AutoModel") for key in getattr(config, "auto_map", None) or ())
    if kind := _model_class(named):
        return kind, ["Drawn by transformers' own code, not the repository's"] if has_code else []
    if has_code:
        raise OpscopeError(_needs_code())
    # The plain model comes first. Some types have only one with a head.
    tables = (table for name, table in vars(modeling_auto).items() if name.endswith("_MAPPING_NAMES"))
    for table in (modeling_auto.MODEL_MAPPING_NAMES, *tables):
        names = table.get(config.model_type, "")
        if kind := _model_class(names if isinstance(names, str) else names[0]):
            notice = f"transformers has no {printable(named)}: drawn as {kind.__name__}"
            return kind, [notice] if named else []
    raise OpscopeError(f"transformers has no model for a {type(config).__name__}: set its `architectures`")


def _model_class(name: str) -> Any:
    kind = getattr(transformers, name, None)
    return kind if isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel) else None


def has_small_buffers(module: Any) -> bool:
    return sum(buffer.numel() for buffer in module.buffers()) <= _MOST_BUFFER_ELEMENTS


def with_real_buffers(kind: Any, config: Any) -> Any:
    """Its parameters are on the meta device, and all that it computes for itself is on the CPU."""

    def emptied(_module: Any, _name: str, parameter: Any) -> Any:
        if parameter is None or parameter.is_meta:
            return None
        return torch.nn.Parameter(parameter.detach().to("meta"), parameter.requires_grad)

    hook = torch.nn.modules.module.register_module_parameter_registration_hook(emptied)
    with hook, contained(), _failures_explained(), torch.device("cpu"), torch.random.fork_rng([]):
        return kind._from_config(copy.deepcopy(config))


def with_random_weights(empty: Any) -> Any:
    """A twin for a model that reads its weights' values to find its way. None if it is too large to run."""
    if sum(each.numel() for each in empty.parameters()) > MOST_RANDOM_WEIGHTS or not has_small_buffers(empty):
        return None
    config = copy.deepcopy(empty.config)
    # The kernel for all experts at once refuses rows that overlap.
    config._experts_implementation = "eager"
    module, generator = with_real_buffers(type(empty), config), torch.Generator().manual_seed(0)

    def filled(parameter: Any) -> Any:
        # Its rows overlap, so it takes next to no memory.
        numbers = torch.randn(sum(parameter.shape) + 1, generator=generator, device="cpu") * _SPREAD
        weight = numbers.to(parameter.dtype).as_strided(parameter.shape, (1,) * parameter.dim())
        return torch.nn.Parameter(weight, parameter.requires_grad)

    twins = {parameter: filled(parameter) for parameter in module.parameters()}
    for part in module.modules():
        for name, parameter in list(part.named_parameters(recurse=False, remove_duplicate=False)):
            setattr(part, name, twins[parameter])
    return module
