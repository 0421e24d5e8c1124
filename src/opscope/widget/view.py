"""`show`, and the widget that it returns."""

import base64
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from opscope.ir import Node, OpscopeError, Scope
from opscope.ir.errors import printable, quoted, suggestion
from opscope.ir.model import walk
from opscope.widget import engine, pictures, saving, wire
from opscope.widget.overlay import overlay_entries
from opscope.widget.sources import pages_of
from opscope.widget.subjects import as_path
from opscope.widget.tour import tour_step
from opscope.widget.traits import ViewTraits

_LOAD_OPTIONS = ("format", "dynamic_shapes", "fill_spans")
# Each of these depends on the ones before it.
_PLACE_OPTIONS = ("step", "function", "expanded", "selected")
_STYLE_OPTIONS = ("query", "color_by", "direction", "detail", "theme", "height", "preview", "layout")
_MOST_SUMMARIZED = 4


def show(source: Any, example_inputs: Any = None, **options: Any) -> "GraphView":
    """Draw a model in the notebook.

    `source` is anything that `load` takes, a call graph, a split, a diff, or steps: a dict of name to
    source. `options` are the keywords of `load` and the traits of `GraphView`.
    """
    return GraphView(source, example_inputs, **options)


class GraphView(ViewTraits):
    """A model as an interactive graph.

    Traits, which can be set, read, observed and linked: `model`, `selected` (node ids), `expanded` (paths of
    the open groups, or "all"), `function`, `step`, `query`, `color_by`, `direction`, `detail`, `theme`,
    `height` and `preview`.
    """

    _esm = f"{engine.bundle()}export default opscopeBundle().widget;"

    def __init__(self, model: Any, example_inputs: Any = None, **options: Any) -> None:
        known = (*_LOAD_OPTIONS, *_PLACE_OPTIONS, *_STYLE_OPTIONS)
        for name in options:
            if name not in known:
                raise TypeError(f"unknown option {quoted(name)}.{suggestion(name, known)}")
        pages = pages_of(
            model, example_inputs, **{key: options[key] for key in _LOAD_OPTIONS if key in options}
        )
        # The whole state is set before the comm opens, so that it travels once and a bad option opens none.
        self._open(pages, wire.encode(pages))
        for name in (*_PLACE_OPTIONS, *_STYLE_OPTIONS):
            if name in options:
                setattr(self, name, options[name])
        super().__init__()
        self.on_msg(GraphView._send_statistics)

    @property
    def selected_nodes(self) -> list[Node]:
        return [self.model[id] for id in self.selected if id in self.model]

    def focus(self, node: Node | str) -> None:
        """Bring a node or group to the centre, and open what hides it."""
        nodes = self._subjects.nodes_of(node)
        is_group = not self._subjects.nodes_named(node)
        with self.hold_sync():
            self._near = None
            self.function = self._function_of(nodes[0].id)
            found = self._ask("reveal", [] if is_group else [each.id for each in nodes])
            if is_group:
                found |= self._ask("uncover", str(node))
            self._revealed, self._expanded = found["revealed"], found["_expanded"]
            serial = self._focus["serial"] + 1 if self._focus else int.from_bytes(os.urandom(4), "big")
            self._focus = {"nodes": [each.id for each in nodes], "serial": serial}

    def expand(self, *groups: str | Scope) -> None:
        """Open groups and their ancestors. A path may leave out its start: `view.expand("layers.17")`."""
        paths = [as_path(group) for group in groups]
        if paths == ["all"]:
            self.expanded = "all"
            return
        self._check_groups(paths)
        if self.expanded != "all":
            stated = {self._expansion_key(): [*self.expanded, *paths]}
            self.expanded = self._ask("reveal", [], _expanded=stated)["expanded"]

    def overlay(self, data: Mapping[Any, Any] | None, title: str = "Overlay") -> None:
        """Colour the nodes by your own numbers or labels, keyed by node, id or name. None takes it away.

        A closed group shows its total. Keys that name no node give a warning.
        """
        entries = None if data is None else overlay_entries(data, self._subjects)
        with self.hold_sync():
            self._overlay = {"title": str(title), "entries": entries} if entries else None
            if entries or self.color_by == "overlay":
                self.color_by = "overlay" if entries else "family"

    def annotate(self, target: Node | str | Scope, text: str | None) -> None:
        """Pin a note to a node or group, in place of any that it has. None takes it away."""
        subject = as_path(target) if isinstance(target, tuple) else target
        nodes = self._subjects.nodes_of(subject)
        place = {"node": nodes[0].id} if self._subjects.nodes_named(subject) else {"group": subject}
        others = [note for note in self._notes if not place.items() <= note.items()]
        self._notes = [*others, place | {"text": str(text), "within": nodes[0].id}] if text else others

    def tour(self, steps: Iterable[str | Mapping[str, Any]] | None = None) -> None:
        """Start a tour. With no steps, it follows the execution order and shows how the shapes change.

        A step is a dict with `text`, and any of `nodes` (nodes or groups to highlight), `query` (more of
        them, by search) and `expand` (the groups that are open during the step). An empty list ends the tour.
        """
        resolved = []
        for number, step in enumerate([steps] if isinstance(steps, str | Mapping) else steps or [], start=1):
            try:
                resolved.append(tour_step(step, self.model, self._subjects, self._check_groups_beside))
            except OpscopeError as error:
                error.args = (f"step {number} of the tour: {error}",)
                raise
        with self.hold_sync():
            self._tour, self._tour_step = resolved, 0 if resolved or steps is None else -1

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the view as .html (interactive, self-contained), .svg or .png, or the model as .dot or .json."""
        saving.save(Path(os.path.expanduser(path)), self.model, self._document, self._state())

    def _function_of(self, id: str) -> str:
        node = self.model[id]
        return str(next(name for name, graph in self.model.functions.items() if node in walk(graph)))

    def _check_groups_beside(self, paths: list[str], ids: list[str]) -> None:
        self._check_groups(paths, function=self._function_of(ids[0]) if ids else self.function)

    def _send_statistics(self, message: dict[str, Any], _buffers: Any) -> None:
        from opscope.widget.statistics import statistics

        model = self._pages[min(message["page"], len(self._pages) - 1)].model
        if message["id"] in model:
            self.send({"request": message["request"], "answer": statistics(model[message["id"]].outputs[0])})

    def __repr__(self) -> str:
        graph = self.model.functions[self.function]

        def listed(values: list[Any]) -> str:
            texts = [
                printable(f"{value.name} {value.type}".strip(), 60) for value in values[:_MOST_SUMMARIZED]
            ]
            return ", ".join(texts) + (", …" if len(values) > _MOST_SUMMARIZED else "")

        summary = self._pages[self._page_number(self.step)].summary
        ends = f"; {listed(graph.inputs)} → {listed(graph.outputs)}" if graph.outputs and not summary else ""
        size = printable(summary) or f"{len(self.model.nodes()):,} nodes"
        return f"<GraphView of {quoted(self.model.name)}: {size}{ends}>"

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        bundle = super()._repr_mimebundle_(**kwargs)
        if bundle and self.preview:
            bundle[0]["image/png"] = base64.b64encode(
                pictures.preview(self._document, self._state())
            ).decode()
        return bundle
