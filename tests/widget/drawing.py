"""What the browser would draw for a view, and the rules that every drawing keeps."""

import json
import zlib
from itertools import pairwise

import networkx as nx
import numpy as np

from opscope.ir.model import walk
from tests.probe import probe

# As in js/src/scene: `DRAWN`, and the height of a frame's title.
_DRAWN = 1 << 30
_HEADER = 26
_SLACK = 0.51


class Drawing:
    def __init__(self, view):
        self.model = view._pages[view._page_number(view.step)].model
        self.scene = probe.call("scene", view._state(), document=view._document)
        self.page = json.loads(zlib.decompress(view._document))[self.scene["page"]]
        self.boxes = self.scene["boxes"][1:]
        self.legend = self.scene["legend"]
        self.nodes = [self.model[id] for id in self.page["ids"]]
        self.values = [value for node in self.nodes for value in node.outputs]
        # A typed array arrives as an object. Box numbers count the root frame.
        self.box_number = dict(zip(self.nodes, self.scene["boxOf"].values(), strict=True))
        depths = zip(self.nodes, self.scene["sharedDepth"].values(), strict=True)
        self.unfolded = {node for node, depth in depths if depth == _DRAWN and self.box_number[node] >= 0}

    @property
    def titles(self):
        return [box["title"] for box in self.boxes]

    def titled(self, title):
        (box,) = [box for box in self.boxes if box["title"] == title]
        return box

    def keyed(self, key):
        """The first box of a group or stack: its closed one, if it has a callout too."""
        return next(box for box in self.boxes if box["key"] == key)

    @property
    def names(self):
        """For each box, the path of its group or stack, else its title."""
        return [box["key"] or box["title"] for box in self.boxes]

    def box_of(self, id):
        """The box that shows the node, or that hides it."""
        return self.scene["boxes"][self.box_number[self.model[id]]]

    def shows(self, id):
        box = self.box_of(id)
        return box["node"] >= 0 and self.nodes[box["node"]].id == id

    @property
    def callouts(self):
        """The titles in each callout, by its path."""
        boxes = self.scene["boxes"]
        inside = {
            boxes[panel]["key"]: boxes[panel + 1 : boxes[panel]["end"]] for panel in self.scene["panels"]
        }
        return {key: [box["title"] for box in held] for key, held in inside.items()}

    @property
    def overview(self):
        return self.titles[: self.scene["panels"][0] - 1] if self.scene["panels"] else self.titles

    def stand_ins(self, number):
        """For each panel from a box's own to the overview (0), the box that stands for it there."""
        panel = max((panel for panel in self.scene["panels"] if panel <= number), default=0)
        outer = self.stand_ins(self.scene["boxes"][panel]["callout"]["anchor"]) if panel else {}
        return {panel: number} | outer

    def parts(self, tail, head):
        """A line between two boxes, cut at the callouts that it leaves and enters."""
        tails, heads = self.stand_ins(tail), self.stand_ins(head)
        shared = max(tails.keys() & heads.keys())
        return [
            *((box, panel) for panel, box in tails.items() if panel > shared),
            (tails[shared], heads[shared]),
            *((panel, box) for panel, box in heads.items() if panel > shared),
        ]

    def lines(self):
        """Pairs of box numbers."""
        nets = self.scene["nets"]
        return [
            (nets[wire["net"]]["source"], wire["target"])
            for wire in self.scene["wires"]
            if wire["target"] >= 0
        ]

    def titled_lines(self):
        return [tuple(self.scene["boxes"][end]["title"] for end in line) for line in self.lines()]

    def points(self, wire):
        frame = self.scene["boxes"][wire["frame"]]
        return np.add(np.reshape(wire["route"]["points"], (-1, 2)), (frame["x"], frame["y"]))


def assert_sound(view):
    drawing = assert_tidy(view)
    _assert_lines_are_the_operands(drawing)
    return drawing


def assert_tidy(view):
    """The rules that also hold where the author has hidden nodes."""
    drawing = Drawing(view)
    _assert_boxes_keep_apart(drawing)
    _assert_lines_are_whole(drawing)
    _assert_lines_keep_clear(drawing)
    _assert_callouts_are_joined(drawing)
    return drawing


def _corners(rects):
    return np.array([(r["x"], r["y"], r["x"] + r["width"], r["y"] + r["height"]) for r in rects]).reshape(
        -1, 4
    )


def _meetings(first, second):
    """Pairs of rows whose insides meet. A row is left, top, right, bottom."""
    starts_before = first[:, None, :2] < second[None, :, 2:] - _SLACK
    ends_after = first[:, None, 2:] > second[None, :, :2] + _SLACK
    return np.argwhere((starts_before & ends_after).all(axis=2)).tolist()


def _levels(drawing):
    """Each frame, with the boxes, chips and notes directly inside it."""
    boxes = drawing.scene["boxes"]
    inside = {number: [] for number, box in enumerate(boxes) if box["shape"] == "frame"}
    for box in drawing.boxes:
        inside[box["parent"]] += filter(None, (box, box["chip"], box["note"]))
    return [(boxes[number], rects) for number, rects in inside.items()]


def _title_area(frame):
    """The triangle and the text, at the least that a character takes on average."""
    return {"x": frame["x"], "y": frame["y"], "width": 22 + 5 * len(frame["title"]), "height": _HEADER - 6}


def _assert_boxes_keep_apart(drawing):
    for frame, rects in _levels(drawing):
        corners, (outer,) = _corners(rects), _corners([frame])
        assert (corners[:, :2] >= outer[:2]).all(), frame["title"]
        assert (corners[:, 2:] <= outer[2:]).all(), frame["title"]
        assert [(rects[a], rects[b]) for a, b in _meetings(corners, corners) if a != b] == []
        if frame["parent"] >= 0:
            assert _meetings(_corners([_title_area(frame)]), corners) == [], frame["title"]


def _assert_lines_are_whole(drawing):
    """At right angles from the source, through each frame with no gap, to the target."""
    scene = drawing.scene
    corners = _corners(scene["boxes"])
    continued = {wire["previous"] for wire in scene["wires"]}

    def is_on(point, outside, box):
        """On the side of the box that faces the line's next point."""
        if scene["boxes"][box]["callout"]:
            return (corners[box, :2] < point).all() and (point < corners[box, 2:]).all()
        along = int(point[0] == outside[0])
        side = 2 * int(outside[along] > point[along])
        is_beside = corners[box, 1 - along] <= point[1 - along] <= corners[box, 3 - along]
        return is_beside and abs(point[along] - corners[box, side + along]) < _SLACK

    for number, wire in enumerate(scene["wires"]):
        points = drawing.points(wire)
        assert (np.diff(points, axis=0) == 0).any(axis=1).all(), points
        if wire["previous"] < 0:
            assert is_on(points[0], points[1], scene["nets"][wire["net"]]["source"])
        else:
            previous = scene["wires"][wire["previous"]]
            assert previous["net"] == wire["net"]
            assert np.abs(drawing.points(previous)[-1] - points[0]).max() < _SLACK
        assert is_on(points[-1], points[-2], wire["target"]) if wire["target"] >= 0 else number in continued


def _assert_lines_keep_clear(drawing):
    """Of boxes, chips, notes and titles, and of each other: only a bundle's values run along one stretch."""
    for frame, rects in _levels(drawing):
        wires = drawing.scene["wires"][frame["firstWire"] : frame["endWire"]]
        rows = {
            (wire["net"], *min(start, end), *max(start, end))
            for wire in wires
            for start, end in pairwise(drawing.points(wire).tolist())
        }
        # The lines of a bundle share a port. They are of one type.
        ends = {wire["net"]: set() for wire in wires}
        for wire in wires:
            kind = drawing.values[drawing.scene["nets"][wire["net"]]["values"][0]].type
            ends[wire["net"]] |= {(kind, *point) for point in drawing.points(wire)[[0, -1]].tolist()}
        table = np.array(sorted(rows)).reshape(-1, 5)
        nets, segments = table[:, 0], table[:, 1:]
        (outer,) = _corners([frame])
        assert (segments[:, :2] >= outer[:2]).all(), frame["title"]
        assert (segments[:, 2:] <= outer[2:]).all(), frame["title"]
        obstacles = [*rects, _title_area(frame)] if frame["parent"] >= 0 else rects
        assert [obstacles[hit] for _, hit in _meetings(segments, _corners(obstacles))] == []
        for axis, widening in enumerate(([-1, 0, 1, 0], [0, -1, 0, 1])):
            parallel = segments[:, axis] == segments[:, axis + 2]
            strips, owners = segments[parallel] + widening, nets[parallel]
            meeting = {(owners[a], owners[b]) for a, b in _meetings(strips, strips) if owners[a] != owners[b]}
            assert [pair for pair in meeting if not ends[pair[0]] & ends[pair[1]]] == []


def _assert_lines_are_the_operands(drawing):
    """Each operand between two boxes has its line, and there is no other. Worked out from the Model."""
    scene, box_number = drawing.scene, drawing.box_number
    nodes = list(walk(drawing.model.functions[scene["function"]]))
    stands_for, looked_through = _fused_boundaries(nodes)
    for loop, role in zip(drawing.nodes, drawing.page["roles"], strict=True):
        if role == 3 and loop.kind == "control":
            stands_for |= _ports_of_layers(loop)
            held = [node for region in loop.regions.values() for node in region.nodes]
            looked_through.update([loop], (node for node in held if node.kind in ("input", "output")))
    drawn = drawing.unfolded - looked_through

    def source(value):
        while value in stands_for:
            value = stands_for[value]
        return value

    passing = {node for node, kind in zip(drawing.nodes, drawing.page["plumbing"], strict=True) if kind == 1}
    data = {node for node, role in zip(drawing.nodes, drawing.page["roles"], strict=True) if role == 0}

    def link(value):
        """A line passes through plumbing that has no box."""
        origin = value
        while origin.producer in passing and origin.producer not in drawn:
            origin = next(
                it for it in map(source, filter(None, origin.producer.inputs)) if it.producer in data
            )
        return origin.producer, origin

    wanted = []
    for node in filter(drawn.__contains__, nodes):
        operands = [source(value) for value in node.inputs if value is not None]
        links = list(map(link, operands))
        for region in node.regions.values():
            links += [(end, end.inputs[0]) for end in region.nodes if end.kind == "output"]
        for tail, value in links:
            parts = drawing.parts(box_number[tail], box_number[node]) if tail in drawn else []
            wanted += [(start, value, end) for start, end in parts]

    def is_group(number):
        return bool(scene["boxes"][number]["key"])

    wanted = [(tail, value, head) for tail, value, head in wanted if tail != head or not is_group(head)]
    arrivals = [(scene["nets"][wire["net"]], wire) for wire in scene["wires"] if wire["target"] >= 0]
    found = [
        (net["source"], link(drawing.values[value])[1], wire["target"])
        for net, wire in arrivals
        for value in net["values"]
    ]
    assert set(wanted) <= set(found)
    assert {(tail, head) for tail, _, head in wanted} == set(drawing.lines())

    # Between operators there is one line for each operand, and they arrive in order, unless from the side.
    across = 1 if scene["isHorizontal"] else 0
    unordered = {wire["target"] for net, wire in arrivals if len(net["values"]) > 1}
    unordered |= {wire["target"] for _, wire in arrivals if np.ptp(drawing.points(wire)[-2:, across])}
    unordered |= {number for number, box in enumerate(scene["boxes"]) if box["shape"] == "junction"}
    arrivals.sort(key=lambda arrival: (arrival[1]["target"], drawing.points(arrival[1])[-1, across]))
    in_order = [
        (net["source"], link(drawing.values[net["values"][0]])[1], wire["target"]) for net, wire in arrivals
    ]
    assert [line for line in in_order if not is_group(line[2]) and line[2] not in unordered] == sorted(
        (line for line in wanted if not is_group(line[2]) and line[2] not in unordered),
        key=lambda line: line[2],
    )

    number = {node: index for index, node in enumerate(drawing.nodes)}
    if all(number[value.producer] < number[node] for node in nodes for value in node.inputs if value):
        inner = [(tail, head) for tail, head in drawing.lines() if head not in scene["panels"]]
        assert nx.is_directed_acyclic_graph(nx.DiGraph(inner))
        titles = [box["title"] for box in scene["boxes"]]
        backwards = [wire for wire in scene["wires"] if wire["isBack"]]
        assert [(titles[it["frame"]], titles[scene["nets"][it["net"]]["source"]]) for it in backwards] == []


def _assert_callouts_are_joined(drawing):
    """To a closed box that stands for them. What enters and leaves is named inside, clear of the boxes."""
    boxes = drawing.scene["boxes"]
    for panel in drawing.scene["panels"]:
        frame, callout = boxes[panel], boxes[panel]["callout"]
        anchor = boxes[callout["anchor"]]
        assert anchor["shape"] == "group"
        assert anchor["isStack"] or anchor["key"] == frame["key"]
        points = np.reshape(callout["tie"]["points"], (-1, 2))
        for point, (corners,) in ((points[0], _corners([anchor])), (points[-1], _corners([frame]))):
            assert (corners[:2] - _SLACK <= point).all()
            assert (point <= corners[2:] + _SLACK).all()
        words = [
            {"x": label["x"], "y": label["y"] - 6, "width": 5 * len(label["text"]), "height": 12}
            for label in frame["labels"]
        ]
        assert _meetings(_corners(words), _corners(boxes[panel + 1 : frame["end"]])) == []


def _ports_of_layers(loop):
    """Those of a loop over layers stand for its last operands and results."""
    stands_for = dict(zip(loop.outputs[::-1], loop.regions["body"].outputs[::-1], strict=False))
    for region in loop.regions.values():
        stands_for.update(zip(region.inputs[::-1], loop.inputs[::-1], strict=False))
    return stands_for


def _fused_boundaries(nodes):
    """Lines pass through a fused function: the values that stand for others, and the nodes with no box."""
    stands_for, looked_through = {}, set()
    for call in nodes:
        if call.kind == "call" and (body := call.regions.get("body")):
            ends = [node for node in body.nodes if node.kind in ("input", "output")]
            if len(ends) < len(body.nodes):
                stands_for.update(
                    zip([*body.inputs, *call.outputs], [*call.inputs, *body.outputs], strict=True)
                )
                looked_through.update([call, *ends])
    return stands_for, looked_through
