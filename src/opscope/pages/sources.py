"""What `show` takes, as pages."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from opscope.analysis.dims import Dims, checked_dims
from opscope.formats import is_model_object
from opscope.ir import Model, OpscopeError
from opscope.ir.errors import FailedRunError
from opscope.loading import load
from opscope.pages.page import Page

_ANALYSES = "opscope.analysis."
_RESULTS_OF_RUNS = "opscope.running."


def pages_of(source: Any, example_inputs: Any = None, **load_options: Any) -> list[Page]:
    """Each analysis is imported only when it is shown."""
    if type(source).__module__.startswith(_ANALYSES) and not isinstance(source, Mapping):
        return [_page_of_analysis(source)]
    if type(source).__module__.startswith(_RESULTS_OF_RUNS):
        from opscope.pages.run_pages import page_of_result

        return [page_of_result(source)]
    if _is_steps(source):
        from opscope.pages.step_pages import step_pages

        return step_pages(source, lambda step: _as_far_as_it_runs(step, example_inputs, load_options))
    model = _as_far_as_it_runs(source, example_inputs, load_options)
    failure = model._remarks.failure
    summary = f"fails: {failure.cause or failure.message.splitlines()[0]}" if failure else ""
    return [Page(model, summary=summary)]


def _as_far_as_it_runs(source: Any, example_inputs: Any, load_options: dict[str, Any]) -> Model:
    try:
        return load(source, example_inputs, **load_options)
    except FailedRunError as error:
        partial: Model = error.model
        return partial


def give_dims(pages: list[Page], dims: Dims) -> None:
    """The first page must take all the sizes. A later step takes those that its pass has left it."""
    pages[0].dims = checked_dims(pages[0].model, dims)
    for page in pages[1:]:
        page.dims = {}
        for name, size in dims.items():
            with suppress(OpscopeError):
                page.dims |= checked_dims(page.model, {name: size})


def _is_steps(source: Any) -> bool:
    if not isinstance(source, Mapping) or isinstance(source, Model) or is_model_object(source):
        return False
    # A dict of weights is a mapping too, and `load` says what to do with it.
    return not any(hasattr(step, "dtype") and hasattr(step, "shape") for step in source.values())


def _page_of_analysis(result: object) -> Page:
    from opscope.analysis.call_graph import CallGraph
    from opscope.analysis.diff import Diff
    from opscope.analysis.split import Split
    from opscope.pages.call_graph_page import call_graph_page
    from opscope.pages.diff_page import diff_page
    from opscope.pages.split_page import split_page

    if isinstance(result, CallGraph):
        return call_graph_page(result)
    if isinstance(result, Split):
        return split_page(result)
    if isinstance(result, Diff):
        return diff_page(result)
    raise OpscopeError(
        f"a {type(result).__name__} cannot be drawn: print it, or show the model that it is about"
    )
