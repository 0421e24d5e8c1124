"""A model of the Hugging Face hub: by address, as a folder, or as a `transformers` config."""

import os
import re

from opscope.formats.content import Content
from opscope.formats.options import Options
from opscope.formats.record import Format, Match, certain_if, deferred, is_from

PREFIX = "hf://"
CONFIG = "config.json"
_KIND = re.compile(rb'"(model_type|pretrained_cfg)"\s*:')
_WRITER = re.compile(rb'"(architectures|transformers_version)"\s*:')


def _match_content(content: Content) -> Match:
    if content.title:
        # A folder's config is read whatever it holds, so that the error is about a config.
        return Match.LIKELY
    if not (content.is_json and _KIND.search(content.data)):
        return Match.NONE
    if content.name.endswith(CONFIG):
        return Match.LIKELY
    return Match.POSSIBLE if _WRITER.search(content.data) else Match.NONE


def _match_object(source: object, options: Options) -> Match:
    return certain_if(
        is_from(source, "transformers") and hasattr(source, "to_diff_dict") and hasattr(source, "model_type")
    )


FORMAT = Format(
    "transformers",
    "transformers",
    read=deferred(f"{__name__}.reader:read"),
    # What it reads becomes a PyTorch model.
    table="opscope.formats.pytorch.operators:TABLE",
    match_content=_match_content,
    match_object=_match_object,
    match_place=lambda place: certain_if(
        place.startswith(PREFIX) or os.path.isfile(os.path.join(place, CONFIG))
    ),
    locate=deferred(f"{__name__}.fetching:locate"),
    has_objects=True,
)
