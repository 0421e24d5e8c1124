"""The traits of a view, and how they stay consistent with its model and with each other.

Every synced trait is mirrored by `State` in js/src/graph/state.ts. Those that start with `_` are for the wire.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anywidget
import traitlets

from opscope.ir import Graph, Model, OpscopeError
from opscope.ir.errors import UnknownNameError, printable, quoted, suggestion
from opscope.widget import engine, wire
from opscope.widget.page import Page
from opscope.widget.sources import pages_of
from opscope.widget.subjects import Subjects, as_list, as_path

_LEAST_HEIGHT = 160
_COLORINGS = ("family", "dtype", "scope", "span", "macs", "params", "memory", "overlay")


class OptionError(OpscopeError, traitlets.TraitError):
    """A value that a trait does not take."""


class _Choice(traitlets.Unicode[str, str]):
    """One of some words, the first by default. `aliases` are other spellings."""

    def __init__(self, *choices: str, **aliases: str) -> None:
        super().__init__(choices[0])
        self._choices = choices
        self._spellings = {word: word for word in choices} | aliases

    def validate(self, obj: Any, value: Any) -> str:
        if isinstance(value, str) and value in self._spellings:
            return self._spellings[value]
        choices = ", ".join(map(repr, self._choices))
        raise OptionError(f"{self.name} must be one of {choices}, not {printable(repr(value))}")


def _state(trait: Any) -> Any:
    return trait.tag(sync=True, state=True)


class ViewTraits(anywidget.AnyWidget):
    model: Any = traitlets.Any()
    expanded: Any = traitlets.Any()
    preview = traitlets.Bool(True)
    selected = _state(traitlets.Any([]))
    function = _state(traitlets.Any(""))
    step = _state(traitlets.Any(0))
    query = _state(traitlets.Unicode())
    color_by = _state(_Choice(*_COLORINGS, operator="family", op="family", source="span"))
    direction = _state(_Choice("top-down", "left-right", TB="top-down", LR="left-right"))
    detail = _state(_Choice("compact", "full"))
    theme = _state(_Choice("auto", "light", "dark"))
    height = _state(traitlets.Int(700, min=_LEAST_HEIGHT))

    _document = traitlets.Bytes().tag(sync=True)
    _expanded = _state(traitlets.Dict())
    _revealed = _state(traitlets.List())
    _folding = _state(traitlets.Bool(True))
    _near = _state(traitlets.Any())
    _trace = _state(traitlets.Any())
    _overlay = _state(traitlets.Any())
    _notes = _state(traitlets.List())
    _tour = _state(traitlets.Any([]))
    _tour_step = _state(traitlets.Int(-1))
    _focus = _state(traitlets.Any())

    _pages: list[Page]
    _subjects: Subjects
    _is_following = False

    @contextmanager
    def _following(self) -> Iterator[None]:
        """What is set in here follows from another change, and has no consequences of its own."""
        was_following, self._is_following = self._is_following, True
        try:
            with self.hold_sync():
                yield
        finally:
            self._is_following = was_following

    def _state(self) -> dict[str, Any]:
        return self.trait_values(state=True)

    def _ask(self, name: str, *arguments: Any, **changes: Any) -> Any:
        return engine.call(name, self._state() | changes, *arguments, document=self._document)

    def _page_number(self, step: str | int) -> int:
        return step if isinstance(step, int) else [page.name for page in self._pages].index(step)

    def _open(self, pages: list[Page], document: bytes) -> None:
        """Start again with new pages, and keep only how things are drawn."""
        self._pages = pages
        with self._following():
            self._document = document
            self._expanded, self._revealed, self._notes, self._tour, self._tour_step = {}, [], [], [], -1
            self._near = self._trace = self._overlay = self._focus = None
            if self.color_by == "overlay":
                self.color_by = "family"
            with self.hold_trait_notifications():
                self.step = pages[0].name if len(pages) > 1 else 0
                self._turn_to(pages[0].model, "", [])
            self._mirror_expansion()

    def _turn_to(self, model: Model, function: str, selected: list[str]) -> None:
        self._subjects = Subjects(model, lambda path: self._ask("members", path))
        self.model = model
        self.function = function if function in model.functions else model.main.name
        self.selected = selected

    @traitlets.validate("model")
    def _load_model(self, proposal: Any) -> Any:
        if self._is_following or proposal["value"] is self.model:
            return proposal["value"]
        # Loaded and encoded before anything changes, so that a bad source leaves the view as it was.
        pages = pages_of(proposal["value"])
        self._loaded = pages, wire.encode(pages)
        return pages[0].model

    @traitlets.observe("model")
    def _open_loaded(self, _: Any) -> None:
        if not self._is_following:
            self._open(*self.__dict__.pop("_loaded"))

    @traitlets.validate("selected")
    def _resolve_selection(self, proposal: Any) -> list[str]:
        if "selected" in self._property_lock:
            return list(proposal["value"])
        return self._subjects.ids([] if proposal["value"] is None else proposal["value"])

    @traitlets.validate("function")
    def _resolve_function(self, proposal: Any) -> str:
        given = proposal["value"]
        name = given.name if isinstance(given, Graph) else str(given)
        functions = self._pages[self._page_number(self.step)].model.functions
        for spelling in (name, name.removeprefix("@")):
            if spelling in functions:
                return spelling
        raise UnknownNameError(f"there is no function {quoted(name)}.{suggestion(name, functions)}")

    @traitlets.validate("step")
    def _check_step(self, proposal: Any) -> Any:
        step, names = proposal["value"], [page.name for page in self._pages]
        if (isinstance(step, int) and 0 <= step < len(names)) or step in names:
            return step
        known = ", ".join(map(quoted, names)) if len(names) > 1 else "this view has no steps"
        raise OptionError(f"there is no step {printable(repr(step))}: {known}")

    @traitlets.observe("step")
    def _follow_step(self, change: Any) -> None:
        if self._is_following:
            return
        before, after = self._page_number(change["old"]), self._page_number(change["new"])
        # The browser carries the selection itself, as it must with no kernel.
        selected = self.selected if "step" in self._property_lock else self._carried(before, after)
        with self._following():
            self._revealed, self._near = [], None
            self._turn_to(self._pages[after].model, self.function, selected)
            self._mirror_expansion()

    def _carried(self, before: int, after: int) -> list[str]:
        ids: list[str] = self.selected
        for page in self._pages[before + 1 : after + 1]:
            wanted = set(ids)
            ids = [new for old, new in page.carried if old in wanted]
        for page in reversed(self._pages[after + 1 : before + 1]):
            wanted = set(ids)
            ids = [old for old, new in page.carried if new in wanted]
        return ids

    # `expanded` mirrors one entry of `_expanded`. With no entry the first screen decides, and only the
    # view's own code knows that: it is asked when `expanded` is first read, which most views never are.

    def _expansion_key(self) -> str:
        return "near" if self._near else f"{self._page_number(self.step)}/{self.function}"

    @traitlets.default("expanded")
    def _present_expansion(self) -> Any:
        stated = self._expanded.get(self._expansion_key(), self._expanded.get("*"))
        return self._ask("reveal", [])["expanded"] if stated is None else stated

    @traitlets.observe("_expanded", "function", "_near")
    def _follow_place(self, _: Any) -> None:
        if not self._is_following:
            self._mirror_expansion()

    def _mirror_expansion(self) -> None:
        if self.trait_has_value("expanded") or self._expanded:
            with self._following():
                self.expanded = self._present_expansion()

    @traitlets.validate("expanded")
    def _check_expansion(self, proposal: Any) -> Any:
        given = proposal["value"]
        if self._is_following or (isinstance(given, str) and given == "all"):
            return given
        paths = [as_path(group) for group in as_list(given)] if given is not None else []
        self._check_groups(paths)
        return paths

    @traitlets.observe("expanded")
    def _state_expansion(self, change: Any) -> None:
        if self._is_following:
            return
        with self._following():
            stated = change["new"]
            self._expanded = (
                {"*": "all"} if stated == "all" else self._expanded | {self._expansion_key(): stated}
            )

    def _check_groups(self, paths: list[str], **changes: Any) -> None:
        found = self._ask("check", paths, **changes) if paths else {"unknown": []}
        for path in found["unknown"]:
            endings = {key.split(".", cut)[-1] for key in found["known"] for cut in range(key.count(".") + 1)}
            raise UnknownNameError(f"there is no group {quoted(path)}.{suggestion(path, endings)}")
