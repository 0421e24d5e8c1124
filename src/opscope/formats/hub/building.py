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
from transformers.models.auto.configuration_auto import CONFIG_MAPPING

from opscope.ir import OpscopeError
from opscope.ir.errors import printable, quoted

MOST_LAYERS = 10_000
MOST_MODULES = 200_000
_DEPTH = re.compile(r"(^|_)(layers?|depths?|blocks)$")
# Each may name a repository of kernels, which transformers would fetch and run.
_KERNELS = re.compile(r"_?(attn|experts)_implementation\w*")


@contextmanager
def contained() -> Iterator[None]:
    """Some configs name another repository, such as that of a backbone, which is then not asked for."""
    constants, logging = huggingface_hub.constants, transformers.utils.logging
    was_offline, verbosity = constants.HF_HUB_OFFLINE, logging.get_verbosity()
    constants.HF_HUB_OFFLINE = True
    logging.set_verbosity(logging.CRITICAL)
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
    return f"transformers {transformers.__version__} has no model of the type {quoted(str(kind))}: upgrade it"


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
    if isinstance(item, int) and item > MOST_LAYERS and _DEPTH.search(name):
        raise OpscopeError(f"{quoted(name)} is more than {MOST_LAYERS:,}, which is opscope's limit")
    return item


@contextmanager
def _failures_explained() -> Iterator[None]:
    try:
        yield
    except OpscopeError:
        raise
    except Exception as error:
        said = printable(" ".join(f"{type(error).__name__}: {error}".split()), 400)
        raise OpscopeError(f"transformers cannot build a model from this config ({said})") from error


def empty_module(config: Any) -> tuple[Any, list[str]]:
    """With notices of where it is not the model that the config names."""
    notices, made = [], count()

    def count_module(*_: Any) -> None:
        if next(made) > MOST_MODULES:
            raise OpscopeError(f"the model has more than {MOST_MODULES:,} modules, which is opscope's limit")

    hook = torch.nn.modules.module.register_module_module_registration_hook(count_module)
    with hook, _failures_explained(), torch.device("meta"), torch.random.fork_rng([]):
        if vars(config).pop("quantization_config", None):
            notices.append("Drawn without its quantization")
        named = next(iter(config.architectures or ()), "")
        kind = getattr(transformers, named, None)
        if isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel):
            return kind._from_config(config), notices
        if getattr(config, "auto_map", None) or type(config) not in transformers.MODEL_MAPPING:
            if getattr(config, "auto_map", None):
                raise OpscopeError(_needs_code())
            raise OpscopeError(
                f"transformers has no model for a {type(config).__name__}: set its `architectures`"
            )
        module = transformers.AutoModel.from_config(config, trust_remote_code=False)  # type: ignore[no-untyped-call]
        if named:
            notices.append(f"transformers has no {printable(named)}: drawn as {type(module).__name__}")
        return module, notices
