"""`show`, and the widget that it returns."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from opscope.export import engine, saving
from opscope.ir import Node, OpscopeError, Scope, Value
from opscope.ir.errors import WrongTypeError, printable, quoted, suggestion
from opscope.pages.series import Reduce
from opscope.pages.sources import give_dims, pages_of
from opscope.widget import lifetime
from opscope.widget.editing import Editable
from opscope.widget.overlay import overlay_state
from opscope.widget.statistics import statistics
from opscope.widget.tour import PLACE, tour_step, with_places

_LOAD_OPTIONS = ("format", "dynamic_shapes", "fill_spans", "trace")
# Each of these depends on the ones before it.
_PLACE_OPTIONS = ("step", "function", "expanded", "callouts", "selected")
_STYLE_OPTIONS = (
    "query",
    "color_by",
    "direction",
    "detail",
    "simplify",
    "theme",
    "height",
    "preview",
    "layout",
)
_MOST_SUMMARIZED = 4


def show(source: Any, example_inputs: Any = None, **options: Any) -> "GraphView":
    """Draw a model in the notebook.

    `source` is anything that `load` takes, a call graph, a split, a diff, a run, a comparison, a profile, or
    steps: a dict of name to source. `options` are the keywords of `load`, the traits of `GraphView`, and
    `dims`: the sizes at which MACs and memory are counted, as `cost` takes them.
    """
    return GraphView(source, example_inputs, **options)


class GraphView(Editable):
    """A model as an interactive graph.

    Traits, which can be set, read, observed and linked: `model`, `selected` (node ids), `expanded` (paths of
    the groups that are open in place, or "all"), `callouts` (those that are open beside their box),
    `function`, `step`, `query`, `color_by`, `direction`, `detail`, `simplify`, `theme`,
    `height` and `preview`.
    """

    _esm = engine.widget_module()

    def __init__(self, model: Any, example_inputs: Any = None, **options: Any) -> None:
        known = (*_LOAD_OPTIONS, "dims", *_PLACE_OPTIONS, *_STYLE_OPTIONS)
        for name in options:
            if name not in known:
                hint = suggestion(name, known) or f" The options are {', '.join(known)}."
                raise WrongTypeError(f"unknown option {quoted(name)}.{hint}")
        lifetime.free_dropped()
        # The comm opens first, so that the browser loads the view's code while the model is being read.
        super().__init__()
        self.on_msg(GraphView._answer)
        try:
            if options.get("preview", True):
                engine.start()
            with self.hold_sync():
                self._start(model, example_inputs, options)
        except BaseException:
            self.close()
            raise

    def _start(self, source: Any, example_inputs: Any, options: dict[str, Any]) -> None:
        pages = pages_of(
            source, example_inputs, **{key: options[key] for key in _LOAD_OPTIONS if key in options}
        )
        # A heat map is worth the time that exact sizes take.
        is_heat_map = options.get("color_by") in ("macs", "memory")
        if (dims := options.get("dims")) is not None or is_heat_map:
            give_dims(pages, {} if dims is None else dims)
        self._open(pages)
        for name in (*_PLACE_OPTIONS, *_STYLE_OPTIONS):
            if name in options:
                setattr(self, name, options[name])
        if pages[0].selected and options.keys().isdisjoint(_PLACE_OPTIONS):
            self.selected = list(pages[0].selected)
            self.focus(self.selected)

    @property
    def selected_nodes(self) -> list[Node]:
        return [self.model[id] for id in self.selected if id in self.model]

    def focus(self, node: Node | str | Scope | Iterable[Node | str]) -> None:
        """Bring a node, a list of them or a group to the centre, and open what hides it."""
        listed = self._subjects.listed(node)
        ids = self._subjects.ids(listed)
        if not ids:
            raise OpscopeError("there is nothing to focus on: give a node or a group")
        function = self._function_of(ids[0])
        is_group = len(listed) == 1 and not self._subjects.nodes_named(listed[0])
        question = ("uncover", self._subjects.as_path(listed[0])) if is_group else ("reveal", ids)
        found = self._ask(*question, function=function, _near=None)
        # A page may outlive its kernel, so the first serial must differ from the last that it saw.
        serial = self._focus["serial"] + 1 if self._focus else int.from_bytes(os.urandom(4), "big")
        with self._at_once():
            self._near, self.function = None, function
            self._revealed = found.get("revealed", self._revealed)
            self._take_opening(found)
            self._focus = {"nodes": ids, "serial": serial}

    def expand(self, *groups: str | Scope | Iterable[str | Scope]) -> None:
        """Open groups and their ancestors in place. A path may leave out its start, as "layers.17" does."""
        if groups == ("all",):
            self.expanded = "all"
            return
        paths = self._group_paths([group for given in groups for group in self._subjects.listed(given)])
        self._take_opening(self._ask("expand", paths, self._has_given_callouts))

    def overlay(self, data: Mapping[Any, Any] | None, title: str = "Overlay", reduce: Reduce = "sum") -> None:
        """Colour the view by your own numbers or labels, keyed by node or group. None takes it away.

        A closed group shows the number given for it, else the "sum", "max", "min" or "mean" of those inside.
        Keys that name nothing give a warning.
        """
        state = None if data is None else overlay_state(data, str(title), reduce, self._subjects)
        with self._at_once():
            self._overlay = state
            if state or self.color_by == "overlay":
                self.color_by = "overlay" if state else "family"

    def annotate(self, target: Node | str | Scope, text: str | None) -> None:
        """Pin a note to a node or group, in place of any that it has. None takes it away."""
        if isinstance(target, list):
            raise WrongTypeError("a note goes on one node or group, not on a list")
        nodes = self._subjects.nodes_of(target)
        place = (
            {"node": nodes[0].id}
            if self._subjects.nodes_named(target)
            else {"group": self._subjects.as_path(target)}
        )
        # A weight may be drawn with a consumer outside its own group.
        within = next((node for node in nodes if node.kind != "constant"), nodes[0]).id
        # Groups nest, so two that share a node and a size are one, however their paths are spelled.
        subject = {"within": within, "size": len(nodes) if "group" in place else 0}
        others = [note for note in self._notes if not subject.items() <= note.items()]
        self._notes = [*others, place | subject | {"text": str(text)}] if text else others

    def pin(self, target: Any, pinned: bool = True) -> None:
        """In the view of a run, draw the tensor of a node or group inside its box. False takes it away."""
        page = self._pages[self._page_number(self.step)]
        if page.gallery is None:
            raise OpscopeError(
                "only the view of a run has tensors to pin: opscope.show(opscope.run(model, inputs))"
            )
        pins = [page.gallery.pin(self.model, each, self.color_by) for each in self._subjects.listed(target)]
        others = [pin for pin in self._pinned if all(pin["node"] != new["node"] for new in pins)]
        self._pinned = others + pins if pinned else others

    def tour(self, steps: Iterable[str | Mapping[str, Any]] | None = None) -> None:
        """Start a tour. With no steps, it follows the execution order and shows how the shapes change.

        A step is a dict with `text`, and any of `nodes` (nodes or groups to highlight), `query` (more of
        them, by search) and `expand` (the groups that are open during the step). An empty list ends the tour.
        """
        resolved = []
        is_one = isinstance(steps, str | Mapping) or not isinstance(steps, Iterable | None)
        for number, step in enumerate([steps] if is_one else steps or [], start=1):
            try:
                resolved.append(tour_step(step, self.model, self._subjects, self._group_paths_beside))
            except OpscopeError as error:
                error.args = (f"step {number} of the tour: {error}",)
                raise
        # What a running tour has opened is no part of the next one.
        if not self._tour or self._tour_step < 0:
            self._before_tour = {name: getattr(self, name) for name in PLACE}
        start = self._before_tour | {"step": self.step}
        resolved = with_places(resolved, start, self._page_number(self.step), self._function_of)
        with self._at_once():
            self._tour, self._tour_step = resolved, 0 if resolved or steps is None else -1

    def save(self, path: str | os.PathLike[str], size: tuple[float, float] | None = None) -> None:
        """Write the view as .html (interactive, offline), .svg, .png or .pdf, or the model as .dot or .json.

        With `size`, a width and a height in pixels, a picture is arranged for that frame and fills it.
        """
        if not isinstance(path, str | os.PathLike):
            raise WrongTypeError(f'save takes a path, such as "model.svg", not a {type(path).__name__}')
        saving.save(Path(os.path.expanduser(path)), self.model, self._document, self._state(), size)

    def _group_paths_beside(self, groups: Any, ids: list[str]) -> list[str]:
        return self._subjects.paths(groups, self._function_of(ids[0]) if ids else self.function)

    def _answer(self, message: dict[str, Any], _buffers: Any) -> None:
        if "tensor" not in message:
            self._send_statistics(message)
        elif gallery := self._pages[self._page_number(message["page"])].gallery:
            self.send(
                {"request": message["request"], "answer": gallery.matrix(message["tensor"], message["at"])}
            )

    def _send_statistics(self, message: dict[str, Any]) -> None:
        model = self._pages[self._page_number(message["page"])].model
        values = model[message["id"]].outputs if message["id"] in model else ()
        answer = statistics(values[0]) if values else "No statistics: the model has no such weight."
        self.send({"request": message["request"], "answer": answer})

    def __repr__(self) -> str:
        graph = self.model.functions.get(self.function) or self.model.main
        summary = self._pages[self._page_number(self.step)].summary
        ends = (
            f"; {_listed(graph.inputs)} → {_listed(graph.outputs)}" if graph.outputs and not summary else ""
        )
        size = printable(summary) or f"{len(self.model.nodes()):,} nodes"
        return f"<GraphView of {quoted(self.model.name)}: {size}{ends}>"


def _listed(values: list[Value]) -> str:
    texts = [
        f"{printable(value.name, 30)} {printable(value.type, 50)}" for value in values[:_MOST_SUMMARIZED]
    ]
    return ", ".join(map(str.strip, texts)) + (", …" if len(values) > _MOST_SUMMARIZED else "")
