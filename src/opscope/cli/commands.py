"""One function for each command."""

import re
from argparse import Namespace
from pathlib import Path
from typing import Any

import opscope
from opscope.cli import files, terminal
from opscope.cli.arguments import VIEW_OPTIONS
from opscope.cli.browser import open_in_browser
from opscope.cli.summary import summary
from opscope.ir import Model
from opscope.ir.errors import printable, quoted

_LONGEST_PATH = 2000


def draw(arguments: Namespace) -> None:
    files.check_target(arguments.output, arguments.model)
    view = _view(arguments.model, arguments)
    path = arguments.output or files.temporary_page(arguments.model)
    view.save(path, arguments.size)
    _report(path)
    if not arguments.output and not open_in_browser(path):
        terminal.remark("no browser could be opened here. Open that file in one, or choose a file with -o")


def info(arguments: Namespace) -> None:
    terminal.say(summary(opscope.load(arguments.model), dict(arguments.dims)))


def diff(arguments: Namespace) -> None:
    files.check_target(arguments.output, arguments.before, arguments.after)
    changes = opscope.diff(arguments.before, arguments.after, weights=arguments.weights)
    _tell(changes, arguments, [])


def split(arguments: Namespace) -> None:
    files.check_target(arguments.output, arguments.model, made=arguments.write_stages)
    model = opscope.load(arguments.model)
    cuts = arguments.cut and [_cut(word, model) for word in arguments.cut]
    pipeline = opscope.split(model, cuts, stages=arguments.stages, dims=dict(arguments.dims))
    folder = arguments.write_stages
    _tell(pipeline, arguments, files.write_stages(pipeline, folder, arguments.model) if folder else [])


def run(arguments: Namespace) -> None:
    from opscope.cli.running import run_of

    files.check_target(arguments.output, arguments.model)
    try:
        result = run_of(arguments.model, arguments)
    except opscope.OpscopeError as error:
        if not hasattr(error, "run"):
            raise
        if arguments.output:
            _view(error.run, arguments).save(arguments.output)
            _report(arguments.output)
        raise opscope.OpscopeError(error.run._failure_text) from None
    _tell(result, arguments, [])


def compare(arguments: Namespace) -> None:
    from opscope.cli.running import inputs_of, run_of

    files.check_target(arguments.output, arguments.a, arguments.b)
    try:
        first, model = run_of(arguments.a, arguments), opscope.load(arguments.b)
        second = run_of(model, arguments, None if arguments.inputs else inputs_of(first, model))
    except opscope.OpscopeError as error:
        raise opscope.OpscopeError(error.run._failure_text) if hasattr(error, "run") else error from None
    _tell(opscope.compare(first, second), arguments, [])


def profile(arguments: Namespace) -> None:
    files.check_target(arguments.output, arguments.model)
    _tell(opscope.profile(arguments.model, arguments.inputs, trace_file=arguments.trace_file), arguments, [])


def _cut(word: str, model: Model) -> Any:
    """An id wins, as TensorFlow's look like `add:0` too."""
    if word in model:
        return word
    if counted := re.fullmatch(r"(.+):(\d{1,18})", word):
        return {"operator_name": counted[1], "operator_index": int(counted[2])}
    if any(word.lower() == node.op.lower() for node in model.nodes()):
        raise opscope.OpscopeError(f"say which {quoted(word)} to cut after, as in --cut {word}:0")
    return word


def _tell(result: object, arguments: Namespace, written: list[Path]) -> None:
    """Files come before any text, so that a reader who closes the pipe still gets them."""
    if arguments.output:
        _view(result, arguments).save(arguments.output, arguments.size)
        written = [*written, arguments.output]
    terminal.say(repr(result))
    for path in written:
        _report(path)


def _view(source: object, arguments: Namespace) -> "opscope.GraphView":
    options = {name: value for name in VIEW_OPTIONS if (value := getattr(arguments, name)) is not None}
    if "all" in options.get("expanded", ()):
        options["expanded"] = "all"
    if "dims" in arguments and arguments.dims:
        options["dims"] = dict(arguments.dims)
    view = opscope.show(source, **options)
    if view.query and not opscope.find(view.model, view.query):
        terminal.remark(f"warning: nothing matches {quoted(view.query)}")
    return view


def _report(path: Path) -> None:
    terminal.say(f"Wrote {printable(str(path), _LONGEST_PATH)}")
