"""Whether a module's tensor is still what it was when the model was read."""

from typing import Any, NamedTuple

import torch

_SAMPLES = 16


class Stamp(NamedTuple):
    # Counts writes in place, as an optimizer's.
    version: int
    # A few elements, since a write through `.data` is not counted.
    samples: bytes


def stamp_of(content: Any) -> Stamp | None:
    if type(content) not in (torch.Tensor, torch.nn.Parameter) or content.is_meta:
        return None
    version = 0 if content.is_inference() else content._version
    is_plain = content.layout == torch.strided and not content.is_quantized and not content.is_nested
    if not (is_plain and content.is_cpu and content.is_contiguous() and content.numel()):
        return Stamp(version, b"")
    flat = content.detach().view(-1)
    samples = flat[:: max(1, len(flat) // _SAMPLES)].clone(memory_format=torch.contiguous_format)
    return Stamp(version, samples.resolve_conj().view(torch.uint8).numpy().tobytes())
