"""All that the rest of opscope knows of a format.

A format's `__init__` holds only its record and how it is recognised, as every format's is imported to
pick one. What does the work is named with `deferred`, and imported when it is first used.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from opscope.formats.content import Content
from opscope.formats.options import Options
from opscope.formats.runner import Runner
from opscope.ir import Model, Node


class Match(IntEnum):
    """How well a source fits a format. The best fit reads it; of equal ones, the first in `FORMATS`."""

    NONE = 0
    POSSIBLE = 1
    LIKELY = 2
    CERTAIN = 3


@dataclass(frozen=True)
class Format:
    name: str
    # As its users write it.
    title: str
    # The source is a Content or the framework's object.
    read: Callable[[Any, Options], Model]
    # Where its `operators.table.Table` is, as `module:name`.
    table: str
    # Neither may import a framework.
    match_content: Callable[[Content], Match] = lambda content: Match.NONE
    match_object: Callable[[object, Options], Match] = lambda source, options: Match.NONE
    # For a folder or an address, which is no file: whether the format knows it, and the file that it means.
    match_place: Callable[[str], Match] = lambda place: Match.NONE
    locate: Callable[[str], Content] | None = None
    # Whether models come as files, and as the framework's objects, for the advice on what cannot be read.
    has_files: bool = False
    has_objects: bool = False
    # One stage of a split, as something that the framework runs.
    write_stage: Callable[[Model], Any] | None = None
    # What to write for such a stage at a path. Unless a format says otherwise, its stages are text.
    stage_bytes: Callable[[Any, Path], bytes] = lambda stage, path: stage.encode()
    # Works out every shape again, in place, from those of the inputs. Gives the nodes that cannot take their
    # operands, and why. Without it, sizes are only put in for their symbols.
    infer_again: Callable[[Model], dict[Node, str]] | None = None
    # Whether that needs only the nodes, and so also serves a model from a RelayViz file.
    infers_from_nodes: bool = False
    # The names that the source gives to dimensions whose sizes were inferred instead.
    replaced_symbols: Callable[[Model], Collection[str]] = lambda model: ()
    runner: Runner | None = None
    # How to make weights that are inputs count as parameters.
    binding_advice: str = ""
    # Modules that a notebook imports while it is idle, so that the first `show` does not wait for them.
    preloads: tuple[str, ...] = ()


def deferred(target: str) -> Callable[..., Any]:
    """The function at `module:name`."""
    return lambda *arguments, **keywords: resolve_name(target)(*arguments, **keywords)


def certain_if(condition: object) -> Match:
    return Match.CERTAIN if condition else Match.NONE


def is_from(source: object, *packages: str) -> bool:
    """Whether the class of `source`, or one of its bases, is defined in one of the packages."""
    return any(str(cls.__module__).partition(".")[0] in packages for cls in type(source).__mro__)
