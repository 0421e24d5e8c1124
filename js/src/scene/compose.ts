// Sizes the items from the inside out, fits the overview and its callouts to the room, and places them from the
// outside in.

import type { Stepping } from "../graph/callouts";
import { getOrCreate } from "../graph/collections";
import { LEGIBLE } from "../graph/first-screen";
import { isGroup } from "../graph/hierarchy";
import { type Item, nodeOfItem } from "../graph/outline";
import type { Frame } from "../layout/level";
import { type Board, boardOf, type Panel, scaleIn } from "./board";
import { type Faces, ICON_ROOM, titleWidth } from "./faces";
import { addNote, bareFootprint, closedFootprint, type Footprint, outputTexts } from "./footprints";
import { calloutFrame } from "./headers";
import { type Arrangement, type Arranger, frameFor, labelsOf, type Occupant, routesWithin } from "./levels";
import {
  type Box,
  type Callout,
  type Face,
  inflated,
  type Label,
  type Net,
  type Point,
  type Rect,
  type Route,
  type Scene,
  type Size,
  type Tag,
  type Wire,
} from "./scene";
import { ownerOf, type Sheet, scopeDepthOf } from "./sheet";
import { withStubs } from "./stubs";
import { LINE_HEIGHT, measure, SMALL } from "./text";
import type { Line } from "./value-line";
import { type Piece, Wiring } from "./wiring";

export interface Style {
  faces: Faces;
  /** By item index. */
  notes: Map<number, string>;
  steppingOf: (callout: Item) => Stepping;
  isHorizontal: boolean;
  isFull: boolean;
  /** In pixels. */
  room: Size;
  /** A level may be wrapped into columns or folded into a U. */
  mayWrap: boolean;
}

/** The overview and some of the callouts, fitted to the room. */
export interface Plan {
  overview: Arrangement;
  board: Board;
  scale: number;
  isU: boolean;
}

/** Round a figure, in pixels. */
const MARGIN = 16;
/** A level stays straight while the figure can be shown this large. */
const STRAIGHT_SCALE = 0.85;
/** A chain that can be read straight is wrapped only for this much more scale. */
const WRAP_GAIN = 0.15;
/** A U tells so much that it is kept down to this scale. */
const U_SCALE = 0.6;
/** About how far a beam reaches above and below its anchor. */
const BEAM_SPREAD = 150;
/** What a callout may take of the room's breadth, and an open group of its length. */
const CALLOUT_SHARE = 0.6;
const FRAME_SHARE = 0.75;

export class Composition {
  readonly callouts: Item[];
  private readonly wiring: Wiring;
  private readonly faces: Face[];
  private readonly footprints: Footprint[] = [];
  private readonly arrangements: Arrangement[] = [];
  private readonly steppings = new Map<Item, Stepping>();
  private readonly saidAfter = new Map<Line, Map<string, Item>>();
  /** As the layout sees it: the flow runs along its height. */
  private readonly room: Size;

  constructor(
    private readonly sheet: Sheet,
    private readonly style: Style,
    private readonly arranger: Arranger,
  ) {
    const inside = (length: number) => Math.max(1, length - 2 * MARGIN);
    this.room = this.turned(inside(style.room.width), inside(style.room.height));
    this.callouts = sheet.items.filter((item) => item.anchor);
    this.wiring = new Wiring(sheet);
    this.faces = sheet.items.map((item) => style.faces.face(item));
    this.footprints.length = this.arrangements.length = sheet.items.length;
    for (const item of sheet.items.slice(1).reverse()) {
      const footprint = item.anchor
        ? this.measureCallout(item)
        : item.isOpen
          ? this.measureFrame(item)
          : this.measureBox(item);
      const note = style.notes.get(item.index);
      if (note) addNote(footprint, note, style.isHorizontal);
      this.footprints[item.index] = footprint;
    }
  }

  /** A callout's size does not depend on the others, so any of them can be tried at little cost. */
  fit(callouts: Item[]): Plan {
    const [root] = this.sheet.items;
    const planFor = (room?: Size): Plan => {
      const overview = this.arrange(this.occupantsOf(root), this.wiring.ports[0].pieces, null, room);
      this.arrangements[0] = overview;
      const board = boardOf(
        [root, ...callouts].map((item, _, all) => this.panelOf(item, all)),
        this.room,
      );
      return { overview, board, scale: scaleIn(board, this.room), isU: overview.layout.shape === "u" };
    };
    const straight = planFor();
    if (!this.style.mayWrap) return straight;
    const taken = straight.board.width - straight.overview.layout.width;
    const planAt = (scale: number) =>
      planFor({
        width: Math.max(straight.overview.layout.width, this.room.width / scale - taken),
        height: this.room.height / STRAIGHT_SCALE,
      });
    let shaped = planAt(LEGIBLE);
    // Beside a broad callout there may be room for a second column only at a smaller scale.
    if (taken && shaped.overview === straight.overview && straight.scale < LEGIBLE - WRAP_GAIN)
      shaped = planAt(straight.scale + WRAP_GAIN);
    const isWorthIt = ["u", "towers"].includes(shaped.overview.layout.shape)
      ? shaped.scale >= Math.min(U_SCALE, straight.scale)
      : shaped.scale > straight.scale + (straight.scale < LEGIBLE ? 0 : WRAP_GAIN);
    return isWorthIt ? shaped : straight;
  }

  /** Of the overview's `candidates`, the first with the fewest boxes between it and the side that `callout` is on. */
  clearest(callouts: Item[], callout: Item, candidates: Item[]): Item {
    const { overview, board } = this.fit(callouts);
    this.arrangements[0] = overview;
    const way = Math.sign(board.corners[callouts.indexOf(callout) + 1].x - board.corners[0].x);
    const others = this.sheet.items
      .filter((item) => !item.isOpen && !item.panel.anchor)
      .map((item) => this.rectOf(item));
    const crossings = candidates.map((candidate) => {
      const { x, y, width } = this.rectOf(candidate);
      const isBeyond = (other: Rect) => (way > 0 ? other.x >= x + width : other.x + other.width <= x);
      return others.filter((other) => isBeyond(other) && Math.abs(other.y - y) < BEAM_SPREAD).length;
    });
    return candidates[crossings.indexOf(Math.min(...crossings))];
  }

  /** `plan` is for all the callouts. */
  place({ overview, board }: Plan): Pick<Scene, "width" | "height" | "boxes" | "panels" | "wires" | "nets"> {
    const origin = this.onPage(board.corners[0]);
    // The root is round everything, and the overview is one part of it.
    this.arrangements[0] = this.callouts.length
      ? { ...overview, routes: this.shifted(overview.routes, origin) }
      : overview;
    this.footprints[0] = bareFootprint(board.width, board.height, null, []);
    const nets: Net[] = [];
    const netByLine = new Map<Line, number>();
    const netOf = (line: Line) =>
      getOrCreate(netByLine, line, () => nets.push({ source: line.source.index, values: line.values, wires: [] }) - 1);
    const pieces = this.wiring.ports.flatMap((ports) => ports.pieces);
    const wireOf = new Map<Piece | null, number>(pieces.map((piece, index) => [piece, index]));
    const boxes: Box[] = [];
    const wires: Wire[] = [];
    for (const item of this.sheet.items) {
      const ports = this.wiring.ports[item.index];
      const lines = item.anchor ? [...ports.inputs, ...ports.outputs] : ports.outputs;
      const panel = item.anchor ? this.callouts.indexOf(item) + 1 : 0;
      const corner = panel
        ? this.onPage(board.corners[panel])
        : this.cornerOf(item, item.parent?.parent ? boxes[item.parent.index] : origin);
      const box = this.boxOf(item, corner, wires.length, (port) => netOf(lines[port]));
      if (panel) box.callout = this.calloutOf(item, board.ties[panel] as Callout["tie"]);
      boxes.push(box);
      const inside = this.arrangements[item.index];
      const around = item.parent && !item.anchor ? this.arrangements[item.parent.index] : undefined;
      const routes = inside ? routesWithin(around, this.positionOf(item), inside) : [];
      ports.pieces.forEach(({ line, previous, target, isBack, status }, edge) => {
        const net = netOf(line);
        const route = routes[edge];
        nets[net].wires.push(wires.length);
        wires.push({
          net,
          frame: item.index,
          route,
          previous: wireOf.get(previous) ?? -1,
          target: target?.index ?? -1,
          isBack,
          status,
        });
      });
    }
    const panels = this.callouts.map((item) => item.index);
    return { width: boxes[0].width, height: boxes[0].height, boxes, panels, wires, nets };
  }

  private measureBox(item: Item): Footprint {
    const { faces, isFull, isHorizontal } = this.style;
    const ports = this.wiring.ports[item.index];
    const texts = outputTexts(this.sheet.subgraph.model, ports, isFull);
    // Branches that turn one input into one shape, as queries, keys and values do, say it once.
    const [source] = ports.inputs;
    const said =
      source && !isFull && texts.length === 1 && getOrCreate(this.saidAfter, source, () => new Map<string, Item>());
    if (said && getOrCreate(said, texts[0], () => item) !== item && said.get(texts[0])?.parent === item.parent)
      texts[0] = "";
    return closedFootprint(this.faces[item.index], ports, texts, faces.chip(item), isHorizontal);
  }

  private measureFrame(item: Item): Footprint {
    const { isHorizontal } = this.style;
    const face = this.faces[item.index];
    const ports = this.wiring.ports[item.index];
    const frame = frameFor(face, ports, isHorizontal);
    const room = { width: this.room.width / STRAIGHT_SCALE, height: (FRAME_SHARE * this.room.height) / STRAIGHT_SCALE };
    const occupants = this.occupantsOf(item);
    let arrangement = this.arrange(occupants, ports.pieces, frame);
    // Only the longest stretch of a chain of open groups wraps, or columns would nest in columns.
    const isInnermost = item.children.every((child) => !child.isOpen);
    if (arrangement.layout.height * FRAME_SHARE > room.height && isInnermost)
      arrangement = this.arrange(occupants, ports.pieces, frame, room);
    // In a room with no bounds nothing wraps, but towers still stand side by side.
    else if (!isInnermost)
      arrangement = this.arrange(occupants, ports.pieces, frame, { width: Infinity, height: Infinity });
    const { width, height, entryX, exitX } = arrangement.layout;
    this.arrangements[item.index] = arrangement;
    // The class is worth showing only where it costs no room.
    const headerRoom = entryX.reduce((a, b) => Math.min(a, b), width);
    if (!isHorizontal && ICON_ROOM + titleWidth(face) + 6 > headerRoom) face.suffix = "";
    return bareFootprint(width, height, entryX, exitX);
  }

  private measureCallout(item: Item): Footprint {
    const { isHorizontal, steppingOf } = this.style;
    const ports = this.wiring.ports[item.index];
    const { occupants, pieces, stubs } = withStubs(this.sheet, item, ports, this.occupantsOf(item), isHorizontal);
    const stepping = getOrCreate(this.steppings, item, () => steppingOf(item));
    const room = {
      width: (CALLOUT_SHARE * this.room.width) / LEGIBLE,
      height: this.room.height / LEGIBLE,
    };
    const frame = calloutFrame(this.faces[item.index], stepping.count, isHorizontal);
    const arrangement = this.arrange(occupants, pieces, frame, room);
    this.arrangements[item.index] = arrangement;
    const { width, height, x, y } = arrangement.layout;
    const footprint = bareFootprint(width, height, null, []);
    footprint.labels = stubs.flatMap(({ texts, position }, net): Label[] => {
      const corner = this.onPage({ x: x[position], y: y[position] });
      const { across, along } = occupants[position].footprint;
      const middle = corner.x + this.turned(across, along).width / 2;
      return texts.map((text, row) => ({
        x: middle - measure(text, SMALL) / 2,
        y: corner.y + (row + 0.5) * LINE_HEIGHT,
        text,
        net,
      }));
    });
    return footprint;
  }

  private occupantsOf(item: Item): Occupant[] {
    return item.children.map((child) => ({
      footprint: this.footprints[child.index],
      inputs: this.wiring.ports[child.index].inputs.length,
      hasFreeInputOrder: !child.isOpen && nodeOfItem(child) < 0,
      isJunction: this.faces[child.index].shape === "junction",
      inside: this.arrangements[child.index],
    }));
  }

  private arrange(occupants: Occupant[], pieces: Piece[], frame: Frame | null, room?: Size): Arrangement {
    const { isHorizontal, mayWrap } = this.style;
    const onPage = mayWrap && room ? this.turned(room.width, room.height) : undefined;
    return this.arranger.arrange(occupants, pieces, frame, isHorizontal, onPage);
  }

  /** Among the occupants of its level. In a callout, the entries come first. */
  private positionOf({ parent, position }: Item): number {
    return parent?.anchor ? position + this.wiring.ports[parent.index].inputs.length : position;
  }

  private panelOf(item: Item, panels: Item[]): Panel {
    const { width, height } = this.arrangements[item.index].layout;
    if (!item.anchor) return { width, height, margin: 0, parent: 0, anchor: { x: 0, y: 0, width, height } };
    const anchor = this.rectOf(item.anchor);
    const { marginAcross: margin, marginAlong } = this.footprints[item.index];
    return {
      width: width + margin,
      height: height + marginAlong,
      margin,
      parent: panels.indexOf(item.anchor.panel),
      anchor,
    };
  }

  /** Within its panel, on the layout's axes. */
  private rectOf(item: Item): Rect {
    const { across: width, along: height } = this.footprints[item.index];
    const rect = { x: 0, y: 0, width, height };
    for (let inner = item; inner !== inner.panel; inner = inner.parent as Item) {
      const { x, y } = this.arrangements[(inner.parent as Item).index].layout;
      rect.x += x[this.positionOf(inner)];
      rect.y += y[this.positionOf(inner)];
    }
    return rect;
  }

  private calloutOf(item: Item, { kind, points }: Callout["tie"]): Callout {
    const tie = { kind, points: this.style.isHorizontal ? points.map((_, at) => points[at ^ 1]) : points };
    return { anchor: (item.anchor as Item).index, tie, ...(this.steppings.get(item) as Stepping) };
  }

  private shifted(routes: Route[], { x, y }: Point): Route[] {
    const moved = (points: number[]) => points.map((at, index) => at + (index % 2 ? y : x));
    return routes.map((route) => ({
      ...route,
      points: moved(route.points),
      unshared: moved(route.unshared),
      bounds: { ...route.bounds, x: route.bounds.x + x, y: route.bounds.y + y },
    }));
  }

  /** From the layout's axes to the page's, or back. */
  private turned(across: number, along: number): Size {
    return this.style.isHorizontal ? { width: along, height: across } : { width: across, height: along };
  }

  private onPage({ x, y }: Point): Point {
    return this.style.isHorizontal ? { x: y, y: x } : { x, y };
  }

  private cornerOf(item: Item, frame: Point): Point {
    if (!item.parent) return { x: 0, y: 0 };
    const { x, y } = this.arrangements[item.parent.index].layout;
    const offset = this.onPage({ x: x[this.positionOf(item)], y: y[this.positionOf(item)] });
    return { x: frame.x + offset.x, y: frame.y + offset.y };
  }

  // Field by field: spreading the parts together is many times slower, and there can be 100,000 boxes.
  private boxOf(item: Item, { x, y }: Point, firstWire: number, netAt: (port: number) => number): Box {
    const footprint = this.footprints[item.index];
    const { across, along, marginAcross, marginAlong, chip, note } = footprint;
    const labels = item.isOpen
      ? footprint.labels
      : labelsOf(this.arrangements[(item.parent as Item).index], this.positionOf(item), footprint);
    const face = this.faces[item.index];
    const moved = (tag: Tag | null) =>
      tag && { x: x + tag.x, y: y + tag.y, width: tag.width, height: tag.height, lines: tag.lines };
    const [first] = item.members;
    const { width, height } = this.turned(across, along);
    const outer = this.turned(across + marginAcross, along + marginAlong);
    return {
      x,
      y,
      width,
      height,
      shape: face.shape,
      title: face.title,
      suffix: face.suffix,
      hasCaption: face.hasCaption,
      lines: face.lines,
      isRecord: face.isRecord,
      isStack: face.isStack,
      isAtom: face.isAtom,
      isFaint: face.isFaint,
      callee: face.callee,
      tint: face.tint,
      status: face.status,
      changes: face.changes,
      key: item.key,
      node: Math.max(nodeOfItem(item), ownerOf(item)),
      firstNode: isGroup(first) ? (first.nodes[0] ?? -1) : first,
      scopeDepth: scopeDepthOf(item),
      parent: item.parent?.index ?? -1,
      end: item.end,
      firstWire,
      endWire: firstWire + this.wiring.ports[item.index].pieces.length,
      callout: null,
      chip: moved(chip),
      note: moved(note),
      labels: labels.map((label) => ({ x: x + label.x, y: y + label.y, text: label.text, net: netAt(label.net) })),
      reach: inflated({ x, y, width: outer.width, height: outer.height }, 10),
    };
  }
}
