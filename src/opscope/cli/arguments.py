"""The command's words, checked as far as they can be before a model is read."""

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from opscope.cli import terminal
from opscope.ir.errors import OpscopeError, quoted, suggestion

# Each is the flag and the keyword of `show` with that name.
VIEW_OPTIONS = (
    "expanded",
    "callouts",
    "function",
    "query",
    "color_by",
    "direction",
    "detail",
    "simplify",
    "theme",
)

_PICTURES = (".svg", ".png", ".pdf")
_DRAWINGS = (".html", *_PICTURES)
_EXPORTS = (".dot", ".json")
_SPELLINGS = {".htm": ".html", ".gv": ".dot"}

_RUNNABLE = "an ONNX or TFLite file"
_OF_A_RUN = ("largest", "min", "max", "mean", "deviation", "zeros", "nonfinite")

_OVERVIEW = """\
Draw a neural network or compiler IR. With no -o, open it in the browser.

commands, each with its own --help:
  info     print a model's inputs, outputs, operators and costs
  diff     tell what differs between two models
  split    cut a model into a pipeline of stages
  run      run a model, and summarize its values
  compare  run two models, and tell where their values part
  profile  time each operator of a model"""
_EXAMPLES = """\
examples:
  opscope model.onnx
  opscope model.onnx -o figure.svg --expand layers.0 --color-by macs
  opscope model.onnx -o slide.pdf --size 1920x1080
  opscope info model.onnx --dims batch=1,sequence=128
  opscope diff before.onnx after.onnx -o changes.html
  opscope split model.onnx --stages 4 --write-stages pipeline
  opscope compare float.onnx int8.onnx --inputs sample.npz -o errors.html

Write ./info for a model that is named like a command."""


class UsageError(Exception):
    """Words that the command does not take."""


# A name, then a size, or a shape whose sizes are parted by x or by commas, in brackets or not.
_SIZE_ENTRY = (
    r"\s*([^=,\s][^=,]*)=\s*[\[(]?\s*([0-9]{1,30}(?:\s*[xX×,]\s*[0-9]{1,30})*)\s*(?:,?\s*[\])])?\s*(?:,|$)"
)


class _Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, usage: str, description: str, epilog: str | None = None) -> None:
        super().__init__(
            prog,
            usage,
            description,
            epilog,
            formatter_class=argparse.RawTextHelpFormatter,
            allow_abbrev=False,
        )

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message.rstrip('.')}. See '{self.prog} --help'")

    def print_help(self, file: Any = None) -> None:
        terminal.say(self.format_help().rstrip())


class _PrintVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        terminal.say(f"opscope {version('opscope')}")
        parser.exit()


def parse(words: Sequence[str]) -> argparse.Namespace:
    """The result's `command` names a function of `commands`."""
    parsers = {"info": _info_parser, "diff": _diff_parser, "split": _split_parser}
    running = {"run": _run_parser, "compare": _compare_parser, "profile": _profile_parser}
    if not (words and words[0] in running and _names_only_a_file(words)):
        parsers |= running
    first = words[0] if words else ""
    command, rest = (first, words[1:]) if first in parsers else ("draw", words)
    parser = parsers.get(command, _draw_parser)()
    if command != "draw" and not rest and os.path.isfile(command):
        raise UsageError(f"'{command}' is a command. To open the file of that name, write ./{command}")
    arguments, unknown = parser.parse_known_args(rest, argparse.Namespace(command=command))
    if unknown:
        if command == "draw" and not os.path.exists(first) and (hint := suggestion(first, parsers)):
            raise UsageError(f"there is no command {quoted(first)}.{hint}")
        parser.error(f"unexpected {quoted(unknown[0])}")
    if "output" in arguments:
        _check_output(parser, arguments)
    return arguments


def _names_only_a_file(words: Sequence[str]) -> bool:
    """`opscope run -o x.svg` drew the file `run` before that was a command, and still does."""
    if not os.path.isfile(words[0]) or {"-h", "--help"}.intersection(words):
        return False
    try:
        return not _draw_parser().parse_known_args(words)[1]
    except UsageError:
        return False


def _check_output(parser: _Parser, arguments: argparse.Namespace) -> None:
    output, is_draw = arguments.output, arguments.command == "draw"
    is_styled = any(getattr(arguments, option, None) is not None for option in VIEW_OPTIONS)
    if arguments.size and not (output and output.suffix.lower() in _PICTURES):
        parser.error(f"--size needs -o with one of {', '.join(_PICTURES)}")
    if output is None:
        if is_styled and not is_draw:
            parser.error("the drawing options need -o FILE")
        return
    suffix = _SPELLINGS.get(output.suffix.lower(), output.suffix.lower())
    # DOT and JSON have no place for the marks of a diff or the captions of a split.
    suffixes = _DRAWINGS + _EXPORTS if is_draw else _DRAWINGS
    if suffix not in suffixes:
        parser.error(f"cannot write {quoted(str(output))}: the suffix must be one of {', '.join(suffixes)}")
    if suffix in _EXPORTS and (is_styled or arguments.dims):
        parser.error(f"a {suffix} file holds the whole model, and takes no drawing options")


def _draw_parser() -> _Parser:
    usage = (
        "opscope MODEL [-o FILE] [drawing options]\n       opscope {info,diff,split,run,compare,profile} ..."
    )
    parser = _Parser("opscope", usage, _OVERVIEW, _EXAMPLES)
    _add_model(parser)
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="show the version and exit")
    _add_dims(parser)
    _add_drawing(parser, f"write this file instead: {', '.join(_DRAWINGS + _EXPORTS)}")
    return parser


def _info_parser() -> _Parser:
    parser = _Parser(
        "opscope info",
        "%(prog)s MODEL [--dims SIZES]",
        "Print a model's inputs, outputs, operators, functions and costs.",
    )
    _add_model(parser)
    _add_dims(parser)
    return parser


def _diff_parser() -> _Parser:
    parser = _Parser(
        "opscope diff",
        "%(prog)s BEFORE AFTER [--weights] [-o FILE [drawing options]]",
        "Tell what differs between two models. Names and order make no difference.",
    )
    parser.add_argument("before", metavar="BEFORE", type=_model, help="the earlier model")
    parser.add_argument("after", metavar="AFTER", type=_model, help="the later model")
    parser.add_argument("--weights", action="store_true", help="compare the weights' values too")
    _add_drawing(parser, f"draw the differences: {', '.join(_DRAWINGS)}")
    return parser


def _split_parser() -> _Parser:
    parser = _Parser(
        "opscope split",
        "%(prog)s MODEL (--stages N | --cut CUT) [options]",
        "Cut a model into a pipeline of stages, and print what each one costs.",
    )
    _add_model(parser)
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--stages", metavar="N", type=int, help="this many stages, with balanced work")
    where.add_argument(
        "--cut",
        action="append",
        help="cut after a node, by its id or as OPERATOR:INDEX\n(Add:0 is the first Add); may be repeated",
    )
    _add_dims(parser)
    parser.add_argument(
        "--write-stages", metavar="FOLDER", type=_path, help="write runnable stages, for ONNX and Relay"
    )
    _add_drawing(parser, f"draw the stages: {', '.join(_DRAWINGS)}")
    return parser


def _run_parser() -> _Parser:
    parser = _Parser(
        "opscope run",
        "%(prog)s MODEL [--inputs FILE] [options]",
        "Run a model once. Print its outputs' ranges, and where NaN or infinity first arises.",
    )
    parser.add_argument("model", metavar="MODEL", type=_model, help=_RUNNABLE)
    _add_inputs(parser)
    _add_labels(parser)
    _add_drawing(parser, f"draw the values: {', '.join(_DRAWINGS)}", _OF_A_RUN)
    return parser


def _compare_parser() -> _Parser:
    parser = _Parser(
        "opscope compare",
        "%(prog)s A B [--inputs FILE] [options]",
        "Run two models on the same inputs, and print the nodes of B that add most error.",
    )
    parser.add_argument("a", metavar="A", type=_model, help=f"the reference: {_RUNNABLE}")
    parser.add_argument("b", metavar="B", type=_model, help="the model to measure against it")
    _add_inputs(parser)
    _add_labels(parser)
    _add_drawing(parser, f"draw the errors: {', '.join(_DRAWINGS)}", ("added_error", "error", "cosine"))
    return parser


def _profile_parser() -> _Parser:
    parser = _Parser(
        "opscope profile",
        "%(prog)s MODEL [--inputs FILE | --trace-file FILE] [options]",
        "Time each operator, and print the times by scope.",
    )
    parser.add_argument("model", metavar="MODEL", type=_model, help=_RUNNABLE)
    source = parser.add_mutually_exclusive_group()
    _add_inputs(source)
    source.add_argument(
        "--trace-file", metavar="FILE", type=_path, help="read the times from this JSON of a profiler"
    )
    _add_drawing(parser, f"draw the times: {', '.join(_DRAWINGS)}", ("time", "time_share"))
    return parser


def _add_inputs(parser: Any) -> None:
    parser.add_argument(
        "--inputs", metavar="FILE", type=_path, help="an .npz or .npy file (default: seeded random numbers)"
    )


def _add_labels(parser: _Parser) -> None:
    for flag, what in (("--tokens", "the input's tokens"), ("--classes", "the classes' names")):
        parser.add_argument(flag, metavar="FILE", type=_path, help=f"{what}, one on each line")


def _add_model(parser: _Parser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", type=_model, help="a model's file or folder, or hf://org/name"
    )


def _add_dims(parser: _Parser) -> None:
    parser.add_argument(
        "--dims",
        metavar="SIZES",
        type=_sizes,
        action="extend",
        default=[],
        help="of symbols or inputs, as in batch=1,image=1x3x48x160",
    )


def _add_drawing(parser: _Parser, output_help: str, series: Sequence[str] = ()) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", type=_path, help=output_help)
    add = parser.add_argument_group("drawing options").add_argument
    add(
        "--expand",
        dest="expanded",
        metavar="GROUP",
        action="append",
        help="open this group in place, or 'all'; may be repeated",
    )
    add(
        "--callout",
        dest="callouts",
        metavar="GROUP",
        action="append",
        help="open this group beside its box; may be repeated",
    )
    add("--size", metavar="WxH", type=_frame, help="arrange a picture to fill this, as in 1920x1080")
    add("--function", metavar="NAME", help="draw this function, not the main one")
    add("--query", metavar="SEARCH", help="highlight what this finds, as in 'op:Conv strides=2'")
    add(
        "--no-simplify",
        dest="simplify",
        action="store_false",
        default=None,
        help="draw the plumbing too, such as reshapes",
    )
    for flag, what, choices in (
        ("--color-by", "WHAT", (*series, "family", "dtype", "scope", "span", "macs", "params", "memory")),
        ("--direction", "WAY", ("top-down", "left-right")),
        ("--detail", "LEVEL", ("compact", "full")),
        ("--theme", "THEME", ("auto", "light", "dark")),
    ):
        add(flag, metavar=what, choices=choices, help=f"{choices[0]} (default), {', '.join(choices[1:])}")


def _frame(word: str) -> tuple[int, int]:
    from opscope.export.pictures import checked_size

    sides = re.fullmatch(r"\s*([0-9]{1,9})\s*[x×,]\s*([0-9]{1,9})\s*", word, re.I)
    if not sides:
        raise argparse.ArgumentTypeError(f"{quoted(word)} is not a size in pixels, such as 1920x1080")
    try:
        return checked_size((int(sides[1]), int(sides[2])))
    except OpscopeError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _model(word: str) -> Path | str:
    """A Path would lose one of an address's two slashes."""
    return word if "://" in word else _path(word)


def _path(word: str) -> Path:
    return Path(os.path.expanduser(word))


def _sizes(word: str) -> list[tuple[str, int | tuple[int, ...]]]:
    if not re.fullmatch(f"(?:{_SIZE_ENTRY})+", word):
        examples = "batch=1,sequence=128, or a shape like image=1x3x224x224"
        raise argparse.ArgumentTypeError(f"expected sizes like {examples}, not {quoted(word)}")
    entries = [(name.strip(), re.findall("[0-9]+", sizes)) for name, sizes in re.findall(_SIZE_ENTRY, word)]
    return [(name, int(sizes[0]) if len(sizes) == 1 else tuple(map(int, sizes))) for name, sizes in entries]
