"""The traits of a view, and how they stay consistent with its model and with each other.

`State` in js/src/graph/state.ts mirrors every synced trait. Those that start with `_` are for the wire.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from numbers import Integral
from typing import Any, NoReturn

import anywidget
import traitlets

from opscope.export import engine
from opscope.ir import Graph, OpscopeError
from opscope.ir.errors import UnknownNameError, printable, quoted, suggestion
from opscope.pages import wire
from opscope.pages.page import Page
from opscope.pages.sources import pages_of
from opscope.structure.subjects import Subjects

_LEAST_HEIGHT = 160
_COLORINGS = ("family", "dtype", "scope", "span", "macs", "params", "memory", "overlay")


class OptionError(OpscopeError, traitlets.TraitError):
    """A value that a trait does not take."""


class _Text(traitlets.Unicode[str, str]):
    def error(self, obj: Any, value: Any, *_: Any, **__: Any) -> NoReturn:
        raise OptionError(f"{self.name} must be a string, not {printable(repr(value))}")


class _Switch(traitlets.Bool[bool, bool]):
    def error(self, obj: Any, value: Any, *_: Any, **__: Any) -> NoReturn:
        raise OptionError(f"{self.name} must be True or False, not {printable(repr(value))}")


class _Choice(traitlets.Unicode[str, str | bytes]):
    """One of some words, the first by default. `aliases` are other spellings."""

    def __init__(self, *choices: str, **aliases: str) -> None:
        super().__init__(choices[0])
        self._choices = choices
        self._aliases = aliases

    def validate(self, obj: Any, value: Any) -> str:
        return self._chosen(value, list(self._choices))

    def _chosen(self, value: Any, choices: list[str]) -> str:
        if isinstance(value, str) and (value in choices or value in self._aliases):
            return self._aliases.get(value, value)
        raise OptionError(
            f"{self.name} must be one of {', '.join(map(repr, choices))}, not {printable(repr(value))}"
        )


class _Coloring(_Choice):
    """Also the key of any series that the view's pages have."""

    def validate(self, obj: Any, value: Any) -> str:
        own = (key for page in getattr(obj, "_pages", ()) for key in page.series_keys)
        return self._chosen(value, list(dict.fromkeys([*self._choices, *own])))


class _Height(traitlets.Int[int, int | str]):
    """Pixels, also as other widgets spell them: "500px"."""

    def validate(self, obj: Any, value: Any) -> int:
        digits = str(value).removesuffix("px").removesuffix(".0")
        if not digits.isdecimal() or int(digits) < _LEAST_HEIGHT:
            raise OptionError(
                f"height must be a number of pixels, {_LEAST_HEIGHT} or more, not {printable(repr(value))}"
            )
        return int(digits)

    def __set__(self, obj: Any, value: Any) -> None:
        """A height that was chosen holds, even if it is the default and the model is small."""
        with obj._at_once():
            super().__set__(obj, value)
            obj._fits_height = False


class _Assigned(traitlets.Any):
    """Assigning to it calls the view's `_assign_NAME`. The view and the browser store with `set_trait`.

    Validators and observers would not do: they cannot tell the user's changes from those that follow.
    """

    def __set__(self, obj: Any, value: Any) -> None:
        getattr(obj, f"_assign_{self.name}")(value)


def _synced(trait: Any) -> Any:
    return trait.tag(sync=True, state=True)


class ViewTraits(anywidget.AnyWidget):
    """An assignment is checked before anything changes, and observers hear of it once all has followed."""

    model: Any = _Assigned()
    expanded: Any = _Assigned()
    callouts: Any = _Assigned()
    preview = _Switch(True)
    selected = _synced(_Assigned())
    function = _synced(_Assigned())
    step = _synced(_Assigned())
    query = _synced(_Text())
    color_by = _synced(_Coloring(*_COLORINGS, operator="family", op="family", source="span"))
    direction = _synced(_Choice("top-down", "left-right", TB="top-down", LR="left-right"))
    detail = _synced(_Choice("compact", "full"))
    simplify = _synced(_Switch(True))
    theme = _synced(_Choice("auto", "light", "dark"))
    height = _synced(_Height(700))

    _document = traitlets.Bytes().tag(sync=True)
    _expanded = _synced(traitlets.Dict())
    _callouts = _synced(traitlets.Dict())
    _room = _synced(traitlets.Any())
    _fits_height = _synced(traitlets.Bool(True))
    _revealed = _synced(traitlets.List())
    _folding = _synced(traitlets.Bool(True))
    _near = _synced(traitlets.Any())
    _trace = _synced(traitlets.Any())
    _overlay = _synced(traitlets.Any())
    _notes = _synced(traitlets.List())
    _edits = _synced(traitlets.List())
    _pinned = _synced(traitlets.List())
    _tour = _synced(traitlets.Any())
    _tour_step = _synced(traitlets.Int(-1))
    _focus = _synced(traitlets.Any())

    _pages: list[Page]
    _subjects: Subjects
    # A program that never mentions callouts gets what it asks for in place, and nothing beside.
    _has_given_callouts = False

    @cached_property
    def _authored(self) -> dict[str, list[str]]:
        """The ids in each of the author's groups. `Subjects` holds this, and so need not hold the view."""
        return {}

    @traitlets.observe("_edits")
    def _follow_edits(self, _: Any) -> None:
        self._authored.clear()
        self._authored.update(
            (edit["text"], edit["nodes"]) for edit in self._edits if edit["kind"] == "group"
        )

    @contextmanager
    def _at_once(self) -> Iterator[None]:
        """The browser gets one message, and no observer sees half of the change."""
        with self.hold_sync(), self.hold_trait_notifications():
            yield

    def _state(self) -> dict[str, Any]:
        return dict(self.trait_values(state=True))

    def _ask(self, name: str, *arguments: Any, **changes: Any) -> Any:
        return engine.call(name, self._state() | changes, *arguments, document=self._document)

    def _page_number(self, step: str | int) -> int:
        """An unknown step is the first, as in the browser, whose message may be about an earlier model."""
        found = (number for number, page in enumerate(self._pages) if step in (number, page.name))
        return next(found, 0)

    def _open(self, pages: list[Page]) -> None:
        """Start again with new pages, and keep only how things are drawn."""
        document = wire.encode(pages)
        with self._at_once():
            self._pages = pages
            self._use_page(pages[0])
            self._document = document
            self._expanded, self._revealed, self._notes, self._tour, self._tour_step = {}, [], [], [], -1
            self._callouts, self._edits = {}, []
            self._pinned = []
            self._near = self._trace = self._overlay = self._focus = None
            if pages[0].color_by or self.color_by == "overlay" or self.color_by not in _COLORINGS:
                self.color_by = pages[0].color_by or "family"
            self._turn_to(pages[0].name if len(pages) > 1 else 0, "", [])

    def _turn_to(self, step: str | int, function: str, selected: list[str]) -> None:
        page = self._pages[self._page_number(step)]
        model = page.model
        self._use_page(page)
        self.set_trait("step", step)
        self.set_trait("function", function if function in model.functions else model.main.name)
        self.set_trait("selected", selected)

    # The browser sends these together, and an observer of any of them must find the step's model in place.
    @traitlets.observe("step", "function", "selected", "_expanded")
    def _follow_step(self, _: Any = None) -> None:
        self._use_page(self._pages[self._page_number(self.step)])

    def _use_page(self, page: Page) -> None:
        """This comes first in a change, so that a linked view has the model before it hears of its parts."""
        if (model := page.own_model or page.model) is not self.model:
            self._subjects = Subjects(page.model, page.structure, self._authored)
            self.set_trait("model", model)

    def _assign_model(self, source: Any) -> None:
        if source is not self.model:
            self._open(pages_of(source))

    def _assign_selected(self, given: Any) -> None:
        self.set_trait("selected", self._subjects.ids(given))

    def _assign_function(self, given: Any) -> None:
        name, functions = given.name if isinstance(given, Graph) else str(given), self.model.functions
        spelling = name if name in functions else name.removeprefix("@")
        if spelling not in functions:
            raise UnknownNameError(f"there is no function {quoted(name)}.{suggestion(name, functions)}")
        if spelling != self.function:
            with self._at_once():
                self._near = None
                self.set_trait("function", spelling)

    def _assign_step(self, step: Any) -> None:
        names = [page.name for page in self._pages]
        if isinstance(step, Integral) and -len(names) <= int(step) < len(names):
            step = int(step) % len(names)
        elif not isinstance(step, str) or step not in names:
            known = ", ".join(map(quoted, names)) if len(names) > 1 else "this view has no steps"
            raise OptionError(f"there is no step {printable(repr(step))}: {known}")
        before, after = self._page_number(self.step), self._page_number(step)
        with self._at_once():
            if before != after:
                self._revealed, self._near = [], None
            self._turn_to(step, self.function, self._carried(before, after))

    def _carried(self, before: int, after: int) -> list[str]:
        """The browser does the same for its own changes of step, as it must with no kernel."""
        ids: list[str] = self.selected
        for page in self._pages[before + 1 : after + 1]:
            wanted = set(ids)
            ids = [new for old, new in page.carried if old in wanted]
        for page in reversed(self._pages[after + 1 : before + 1]):
            wanted = set(ids)
            ids = [old for old, new in page.carried if new in wanted]
        return list(dict.fromkeys(ids))

    # `expanded` and `callouts` mirror one entry of `_expanded` and `_callouts`. With no entry the first
    # screen decides, and only the view's own code knows that: it is asked when they are first read, which in
    # most views they never are.

    def _expansion_key(self) -> str:
        return "near" if self._near else f"{self._page_number(self.step)}/{self.function}"

    def _stated_expansion(self) -> Any:
        return self._expanded.get(self._expansion_key(), self._expanded.get("*"))

    @traitlets.default("expanded")
    def _present_expansion(self) -> Any:
        stated = self._stated_expansion()
        if stated is None:
            return self._ask("opening")["expanded"]
        return stated if stated == "all" else list(stated)

    @traitlets.default("callouts")
    def _present_callouts(self) -> list[str]:
        stated = self._callouts.get(self._expansion_key())
        if stated is None and self._stated_expansion() is None:
            stated = self._ask("opening")["callouts"]
        return list(stated or [])

    @traitlets.observe(
        "_document",
        "_expanded",
        "_callouts",
        "_edits",
        "_near",
        "_room",
        "function",
        "step",
        "direction",
        "height",
        "simplify",
    )
    def _mirror_expansion(self, _: Any = None) -> None:
        if self.trait_has_value("expanded") or self._expanded:
            self.set_trait("expanded", self._present_expansion())
        if self.trait_has_value("callouts") or self._callouts:
            self.set_trait("callouts", self._present_callouts())

    def _take_opening(self, found: dict[str, Any]) -> None:
        with self._at_once():
            self._callouts = found["_callouts"]
            if self._stated_expansion() != "all":
                self._expanded = found["_expanded"]

    def _assign_expanded(self, given: Any) -> None:
        key = self._expansion_key()
        if given is None or (isinstance(given, str) and given == "all"):
            expanded, callouts = {} if given is None else {"*": "all"}, {}
        else:
            paths = self._group_paths(given)
            kept = self._callouts.get(key, []) if self._has_given_callouts else []
            expanded = self._expanded | {key: paths}
            callouts = self._callouts | {key: [path for path in kept if path not in paths]}
        with self._at_once():
            self._expanded, self._callouts = expanded, callouts

    def _assign_callouts(self, given: Any) -> None:
        key = self._expansion_key()
        if given is None:
            self._callouts = {place: paths for place, paths in self._callouts.items() if place != key}
        elif self._stated_expansion() is None:
            self._callouts = self._callouts | {key: self._group_paths(given)}
        else:
            # A group that moves beside is no longer open in place, and neither is what a closed callout held.
            self._take_opening(self._ask("beside", self._group_paths(given)))
        self._has_given_callouts = given is not None

    def _group_paths(self, groups: Any) -> list[str]:
        return self._subjects.paths(groups, self.function)
